"""Planning, changing and cancelling visits."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from uuid import UUID

from sqlalchemy import Select, select

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_services.care.tasks.schemas import PlannedTask
from carelens_services.care.tasks.service import (
    TaskCatalogue,
    get_task_catalogue,
    validate_planned_tasks,
)
from carelens_services.care.visits.models import (
    ApprovalPeriod,
    Attendance,
    LateUnassignment,
    Visit,
    VisitTask,
)
from carelens_services.care.visits.schemas import NewVisit, VisitChange
from carelens_services.care.visits.states import Cancellation, Ruling
from carelens_services.care.visits.status import list_review_entries
from carelens_services.care.visits.windows import MAX_VISIT_DURATION
from carelens_services.organisation.accounts.models import Organisation
from carelens_services.organisation.people.models import (
    Caregiver,
    Resident,
    ResidentStatus,
)
from carelens_services.organisation.people.service import check_not_left
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError
from carelens_services.platform.schemas import to_utc

_LOCKED_MESSAGE = "is in an approved period. Reopen the period first."


def add_visit(scope: TenantSession, new_visit: NewVisit) -> Visit:
    visit = draft_visit(scope, new_visit, get_task_catalogue(scope))
    check_day_is_open(scope, visit.day)
    return scope.add(visit)


def draft_visit(
    scope: TenantSession, new_visit: NewVisit, tasks: TaskCatalogue
) -> Visit:
    """Build a visit without storing it or checking it against the approved periods."""
    resident = scope.get(Resident, new_visit.resident_id)
    validate_planned_tasks(tasks, new_visit.tasks)
    visit = build_empty_visit(resident)
    set_times(visit, new_visit.starts_at, new_visit.ends_at)
    _assign_caregivers(scope, visit, new_visit.caregiver_ids)
    set_tasks(visit, tasks, new_visit.tasks)
    apply_resident_status(visit)
    return visit


def change_visit(scope: TenantSession, visit: Visit, change: VisitChange) -> None:
    check_unlocked(visit)
    previous_times = visit.starts_at, visit.ends_at
    starts_at = to_utc(change.starts_at or visit.starts_at, visit.resident.zone)
    set_times(
        visit,
        starts_at,
        change.ends_at or starts_at + (previous_times[1] - previous_times[0]),
    )
    if visit.has_history and previous_times != (visit.starts_at, visit.ends_at):
        raise ConflictError(
            "Someone has attended or reviewed this visit, so its planned time stays. "
            "Add another visit instead."
        )
    check_day_is_open(scope, visit.day)
    if change.caregiver_ids is not None:
        previous_count = len(visit.attendances)
        _assign_caregivers(scope, visit, change.caregiver_ids)
        added_count = len(visit.attendances) - previous_count
        visit.vacancy_count = max(visit.vacancy_count - max(added_count, 0), 0)
    visit.rearranged = True
    apply_resident_status(visit)


def cancel_visit(visit: Visit, note: str) -> None:
    check_unlocked(visit)
    if visit.has_history:
        raise ConflictError(
            "Someone has attended or reviewed this visit, so it cannot be cancelled. "
            "Excuse it with a decision instead."
        )
    visit.cancellation, visit.cancellation_note = Cancellation.COORDINATOR, note


def restore_visit(visit: Visit) -> None:
    check_unlocked(visit)
    if visit.cancellation is not Cancellation.COORDINATOR:
        raise ConflictError("Only a visit that was cancelled by hand can be restored.")
    visit.cancellation, visit.cancellation_note = None, ""
    apply_resident_status(visit)


def apply_resident_status(visit: Visit) -> None:
    """Cancel or restore `visit`: no visit is expected while the resident is not at
    home.

    A status has a day but no time. A visit missed on the day that the resident left
    therefore stays for review, and one that has ended on the day of their return stays
    cancelled.
    """
    resident, has_ended = visit.resident, visit.ends_at <= get_utc_now()
    is_away = resident.get_status(visit.day) is not ResidentStatus.HOME
    was_home_day_before = (
        resident.get_status(visit.day - timedelta(days=1)) is ResidentStatus.HOME
    )
    if visit.cancellation is None:
        if is_away and not (visit.has_history or (has_ended and was_home_day_before)):
            visit.cancellation = Cancellation.NOT_AT_HOME
    elif visit.cancellation is Cancellation.NOT_AT_HOME:
        is_due = not is_away and (was_home_day_before or not has_ended)
        if is_due:
            visit.cancellation, visit.was_reinstated = None, has_ended


def check_unlocked(visit: Visit) -> None:
    if visit.period_id:
        raise ConflictError(f"This visit {_LOCKED_MESSAGE}")


def build_empty_visit(resident: Resident) -> Visit:
    return Visit(
        organisation_id=resident.organisation_id,
        resident=resident,
        place=resident.address,
    )


def load_caregivers(
    scope: TenantSession, caregiver_ids: Sequence[UUID]
) -> list[Caregiver]:
    if len(set(caregiver_ids)) < len(caregiver_ids):
        raise InputError("names one caregiver twice", field="caregiver_ids")
    return [scope.get(Caregiver, id) for id in caregiver_ids]


def _assign_caregivers(
    scope: TenantSession, visit: Visit, caregiver_ids: Sequence[UUID]
) -> None:
    caregivers = load_caregivers(scope, caregiver_ids)
    check_not_left(caregivers, visit.starts_at, "caregiver_ids")
    set_caregivers(visit, caregivers)


def set_times(visit: Visit, starts_at: datetime, ends_at: datetime) -> None:
    zone = visit.resident.zone
    starts_at, ends_at = to_utc(starts_at, zone), to_utc(ends_at, zone)
    if not starts_at < ends_at <= starts_at + MAX_VISIT_DURATION:
        raise InputError(
            "must be after the start "
            f"({starts_at.astimezone(zone):%d %b %H:%M}), within 24 hours",
            field="ends_at",
        )
    visit.starts_at, visit.ends_at = starts_at, ends_at
    visit.day = starts_at.astimezone(zone).date()


def set_caregivers(visit: Visit, caregivers: Sequence[Caregiver]) -> None:
    for removed_attendance in [
        attendance
        for attendance in visit.attendances
        if attendance.caregiver not in caregivers
    ]:
        entries = list_review_entries(visit, removed_attendance)
        if removed_attendance.checked_in_at or (
            entries and entries[-1].ruling is not Ruling.MISTAKEN
        ):
            name = removed_attendance.caregiver.name
            raise ConflictError(f"{name}'s part in this visit is already on record.")
        visit.attendances.remove(removed_attendance)
        if visit.starts_at < get_utc_now() + MAX_VISIT_DURATION:
            ids = {
                "organisation_id": visit.organisation_id,
                "caregiver_id": removed_attendance.caregiver_id,
            }
            visit.late_unassignments.append(LateUnassignment(**ids))
    retained_ids = {attendance.caregiver_id for attendance in visit.attendances}
    visit.attendances += [
        Attendance(
            organisation_id=visit.organisation_id,
            caregiver=caregiver,
            caregiver_id=caregiver.id,
            assigned_at=get_utc_now() if visit.id else None,
        )
        for caregiver in caregivers
        if caregiver.id not in retained_ids
    ]


def restore_late_unassignment(visit: Visit, caregiver: Caregiver) -> None:
    """Reassign `caregiver` if they were unassigned late.

    Delivered care counts even if the visit has since been reassigned.
    """
    assigned_caregivers = [attendance.caregiver for attendance in visit.attendances]
    was_unassigned = any(
        unassignment.caregiver_id == caregiver.id
        for unassignment in visit.late_unassignments
    )
    if was_unassigned and caregiver not in assigned_caregivers:
        check_unlocked(visit)
        set_caregivers(visit, [*assigned_caregivers, caregiver])
        # They were due at the planned time, so they get no allowance as cover.
        visit.attendances[-1].assigned_at = None


def set_tasks(
    visit: Visit, tasks: TaskCatalogue, planned_tasks: Sequence[PlannedTask]
) -> None:
    existing_tasks = {row.task: row for row in visit.tasks}
    visit.tasks = [
        existing_tasks.get(planned_task.task)
        or VisitTask(organisation_id=visit.organisation_id, task=planned_task.task)
        for planned_task in planned_tasks
    ]
    for row, planned_task in zip(visit.tasks, planned_tasks, strict=True):
        for name, value in describe_planned_task(tasks, planned_task).items():
            setattr(row, name, value)


def describe_planned_task(
    tasks: TaskCatalogue, planned_task: PlannedTask
) -> dict[str, object]:
    """Return the columns that a VisitTask copies from the catalogue and the plan."""
    task = tasks[planned_task.task]
    return {
        "name": task.name,
        "sensed": task.sensed,
        "essential": task.essential,
        "min_seconds": round(planned_task.min_minutes * 60),
    }


def select_approved_periods(first_day: date, last_day: date) -> Select[ApprovalPeriod]:
    """Select the approved periods that overlap `first_day` to `last_day`."""
    return select(ApprovalPeriod).where(
        ApprovalPeriod.reopened_at.is_(None),
        ApprovalPeriod.first_day <= last_day,
        ApprovalPeriod.last_day >= first_day,
    )


def lock_visits(scope: TenantSession, visits: Select[Visit]) -> Sequence[UUID]:
    """Lock `visits` and return their ids.

    Locking in one statement, in id order, prevents deadlocks.
    """
    ids = visits.with_only_columns(Visit.id).order_by(None).order_by(Visit.id)
    return scope.all(ids.with_for_update(key_share=True, of=Visit))


def lock_approvals(scope: TenantSession) -> None:
    """Block approvals until commit, so that a check against the approved periods stays
    valid.
    """
    lock_options = {"key_share": True}
    scope.session.get(Organisation, scope.organisation_id, with_for_update=lock_options)


def check_day_is_open(scope: TenantSession, day: date) -> None:
    if day <= get_utc_now().date():
        lock_approvals(scope)
    if scope.first(select_approved_periods(day, day)):
        raise ConflictError(f"{day} {_LOCKED_MESSAGE}")
