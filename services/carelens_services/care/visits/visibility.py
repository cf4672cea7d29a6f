"""Visit queries, and the parts of a visit that a user may see."""

from collections.abc import Iterator, Sequence
from datetime import date
from uuid import UUID

from sqlalchemy import Select, select
from sqlalchemy.orm import lazyload, selectinload

from carelens_services.care.visits.models import Attendance, Audit, Visit, VisitTask
from carelens_services.care.visits.schemas import AttendanceOut, AuditOut, VisitOut
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.organisation.people.service import get_current_caregiver
from carelens_services.platform.database.batches import stream_rows
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import NotFoundError


def select_visits_between(
    first_day: date,
    last_day: date,
    *,
    resident_id: UUID | None = None,
    caregiver_id: UUID | None = None,
) -> Select[Visit]:
    query = select(Visit).where(Visit.day.between(first_day, last_day))
    if resident_id:
        query = query.filter_by(resident_id=resident_id)
    if caregiver_id:
        query = query.where(Visit.attendances.any(caregiver_id=caregiver_id))
    return query.order_by(Visit.starts_at, Visit.id)


def stream_visits(scope: TenantSession, query: Select[Visit]) -> Iterator[Visit]:
    """Yield the visits in batches, for exports.

    Residents and caregivers are loaded once, not per batch.
    """
    people = [scope.all(select(Resident)), scope.all(select(Caregiver))]
    yield from stream_rows(
        scope,
        query,
        lazyload(Visit.resident),
        selectinload(Visit.attendances).lazyload(Attendance.caregiver),
    )
    # Referenced until here, because the session's identity map holds rows weakly.
    del people


def get_visible_visit(scope: UserSession, visit_id: UUID) -> Visit:
    """Return the visit.

    A coordinator may see any visit, and a caregiver only their own.
    """
    visit = scope.get(Visit, visit_id)
    if not scope.user.may_act_as(Role.COORDINATOR):
        get_attendance(visit, get_current_caregiver(scope).id)
    return visit


def list_visible_audits(scope: UserSession, visit: Visit) -> list[AuditOut]:
    """Return the visit's audits, newest first.

    A caregiver does not get a colleague's evidence.
    """
    rows = select(Audit).filter_by(visit_id=visit.id).order_by(Audit.id.desc())
    audits = [AuditOut.model_validate(row) for row in scope.all(rows)]
    hidden_ids = _find_colleague_ids(scope, visit)
    for result in (audit.result for audit in audits):
        result.witnesses = [
            evidence
            for evidence in result.witnesses
            if evidence.caregiver_id not in hidden_ids
        ]
    return audits


def to_visit_schema(scope: UserSession, visit: Visit) -> VisitOut:
    """Convert `visit` to its response schema.

    A caregiver gets a colleague's name, but not their times or disputes.
    """
    scope.session.flush()
    visit_out, hidden_ids = (
        VisitOut.model_validate(visit),
        _find_colleague_ids(scope, visit),
    )
    visit_out.attendances = [
        AttendanceOut(caregiver=attendance.caregiver)
        if attendance.caregiver.id in hidden_ids
        else attendance
        for attendance in visit_out.attendances
    ]
    visit_out.statements = [
        entry
        for entry in visit_out.statements
        if entry.caregiver_id not in hidden_ids
        and (entry.ruling or not hidden_ids or entry.user_id == scope.user.id)
    ]
    return visit_out


def _find_colleague_ids(scope: UserSession, visit: Visit) -> set[UUID]:
    if scope.user.may_act_as(Role.COORDINATOR):
        return set()
    caregivers = [attendance.caregiver for attendance in visit.attendances]
    return {
        caregiver.id for caregiver in caregivers if caregiver.user_id != scope.user.id
    }


def get_attendance(visit: Visit, caregiver_id: UUID) -> Attendance:
    for attendance in visit.attendances:
        if attendance.caregiver_id == caregiver_id:
            return attendance
    raise NotFoundError("No such visit for this caregiver.")


def get_visit_task(visit: Visit, key: str) -> VisitTask:
    for task in visit.tasks:
        if task.task == key:
            return task
    raise NotFoundError("No such task on this visit.")


def list_visits_between(
    scope: TenantSession,
    first_day: date,
    last_day: date,
    *,
    resident_id: UUID | None = None,
    caregiver_id: UUID | None = None,
) -> Sequence[Visit]:
    return scope.all(
        select_visits_between(
            first_day, last_day, resident_id=resident_id, caregiver_id=caregiver_id
        )
    )


def find_adjacent_days(
    scope: TenantSession, first_day: date, last_day: date
) -> tuple[date | None, date | None]:
    """Return the nearest days with visits before `first_day` and after `last_day`."""
    days = select(Visit.day)
    return (
        scope.first(days.where(Visit.day < first_day).order_by(Visit.day.desc())),
        scope.first(days.where(Visit.day > last_day).order_by(Visit.day)),
    )
