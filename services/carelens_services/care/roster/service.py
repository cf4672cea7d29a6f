"""Recording and deleting absences."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Select, select

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_services.care.absences.cover import (
    find_working_caregiver_id,
    list_absences,
)
from carelens_services.care.absences.models import Absence
from carelens_services.care.plans.models import CarePlan
from carelens_services.care.plans.scheduling import sync_plan_visits
from carelens_services.care.roster.schemas import NewAbsence
from carelens_services.care.tasks.service import get_task_catalogue
from carelens_services.care.visits.models import Visit
from carelens_services.care.visits.service import (
    load_caregivers,
    lock_visits,
    set_caregivers,
)
from carelens_services.care.visits.visibility import (
    get_attendance,
    select_visits_between,
)
from carelens_services.organisation.people.models import Caregiver
from carelens_services.organisation.people.service import check_not_left
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError


def add_absence(scope: TenantSession, new_absence: NewAbsence) -> Absence:
    """Record the absence, and give the caregiver's visits to the cover or to nobody.

    A visit that has ended, or that the caregiver has begun, is not changed.
    """
    caregiver = scope.get(Caregiver, new_absence.caregiver_id, lock=True)
    if new_absence.cover_id == caregiver.id:
        raise InputError("must be another caregiver", field="cover_id")
    if new_absence.cover_id:
        cover = scope.get(Caregiver, new_absence.cover_id)
        check_not_left([cover], get_utc_now(), "cover_id")
    days = new_absence.first_day, new_absence.last_day
    absences = list_absences(scope, *days)
    for other in absences:
        if other.caregiver_id == caregiver.id:
            raise ConflictError(
                f"{caregiver.name} is off already "
                f"from {other.first_day} to {other.last_day}."
            )
    absence = scope.add(Absence(**new_absence.model_dump()))
    changed_ids = []
    for visit in _lock_open_visits(
        scope, select_visits_between(*days, caregiver_id=caregiver.id)
    ):
        if not get_attendance(visit, caregiver.id).checked_in_at:
            cover_id = find_working_caregiver_id(
                [*absences, absence], caregiver.id, visit.day
            )
            replace_caregiver(scope, visit, caregiver.id, cover_id)
            changed_ids.append(str(visit.id))
    absence.visit_ids = changed_ids
    return absence


def delete_absence(scope: TenantSession, absence: Absence) -> None:
    """Give the caregiver back the coming visits, unless they were reassigned since."""
    days = absence.first_day, absence.last_day
    absences = list_absences(scope, *days)
    changed_visits = select_visits_between(*days).where(
        Visit.id.in_(map(UUID, absence.visit_ids))
    )
    for visit in _lock_open_visits(scope, changed_visits):
        assigned_ids = [attendance.caregiver_id for attendance in visit.attendances]
        cover_id = find_working_caregiver_id(absences, absence.caregiver_id, visit.day)
        if visit.has_history or absence.caregiver_id in assigned_ids:
            continue
        if visit.vacancy_count:
            replace_caregiver(scope, visit, None, absence.caregiver_id)
        elif cover_id in assigned_ids:
            replace_caregiver(scope, visit, cover_id, absence.caregiver_id)
    scope.session.delete(absence)
    # Plans may have generated further visits with the cover since it was recorded.
    is_covered = Visit.attendances.any(caregiver_id=absence.cover_id) | (
        Visit.vacancy_count > 0
    )
    plan_ids = select(Visit.plan_id).where(Visit.day.between(*days), is_covered)
    tasks = get_task_catalogue(scope)
    plans = select(CarePlan).where(CarePlan.id.in_(plan_ids)).order_by(CarePlan.id)
    for plan in scope.all(plans.with_for_update(key_share=True)):
        sync_plan_visits(scope, plan, tasks)


def _lock_open_visits(scope: TenantSession, query: Select[Visit]) -> Sequence[Visit]:
    open_visits = query.where(Visit.ends_at > get_utc_now(), Visit.period_id.is_(None))
    lock_visits(scope, open_visits)
    return scope.all(open_visits)


def replace_caregiver(
    scope: TenantSession, visit: Visit, old_id: UUID | None, new_id: UUID | None
) -> None:
    previous_ids = [attendance.caregiver_id for attendance in visit.attendances]
    if new_id and scope.get(Caregiver, new_id).left_at:
        new_id = None
    ids = [id for id in dict.fromkeys([*previous_ids, new_id]) if id and id != old_id]
    set_caregivers(visit, load_caregivers(scope, ids))
    visit.vacancy_count += len(previous_ids) - len(ids)
