"""Keeps upcoming visits consistent with their plans and with resident statuses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from uuid import UUID

from sqlalchemy import or_, select, tuple_

from carelens.core.clock import from_us, get_utc_now
from carelens_services.care.absences.cover import apply_cover, list_absences
from carelens_services.care.absences.models import Absence
from carelens_services.care.plans.models import CarePlan
from carelens_services.care.plans.recurrence import list_occurrences_since
from carelens_services.care.plans.schemas import PlanOut
from carelens_services.care.tasks.service import TaskCatalogue, get_task_catalogue
from carelens_services.care.visits import service as visits
from carelens_services.care.visits.models import ReviewEntry, Visit, VisitTask
from carelens_services.care.visits.states import Cancellation, Ruling
from carelens_services.care.visits.windows import MAX_VISIT_DURATION
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext

HORIZON = timedelta(days=28)
_ONE_DAY = timedelta(days=1)
_MIN_SHIFT_DURATION = timedelta(hours=4)


_PLAN_BATCH_SIZE = 50


@dataclass(frozen=True)
class _Staff:
    caregivers: Mapping[UUID, Caregiver]
    absences: Sequence[Absence]


def schedule_visits(context: JobContext) -> None:
    """Add visits for the days that have entered `HORIZON`. Most runs add none."""
    with context.open_read_scope() as scope:
        tasks = get_task_catalogue(scope)
        is_active = or_(
            CarePlan.last_day.is_(None),
            CarePlan.last_day >= (get_utc_now() - _ONE_DAY).date(),
        )
        plans = scope.all(select(CarePlan).where(is_active).order_by(CarePlan.id))
        outdated_plan_ids = _find_outdated_plan_ids(scope, tasks)
        missing_days = _find_missing_days(
            scope, plans, _load_plan_residents(scope, plans)
        )
    incomplete_plan_ids = [plan.id for plan in missing_days]
    for plan_id in (plan.id for plan in plans if plan.id in outdated_plan_ids):
        with context.open_write_scope() as scope:
            sync_plan_visits(scope, scope.get(CarePlan, plan_id, lock=True), tasks)
    for offset in range(0, len(incomplete_plan_ids), _PLAN_BATCH_SIZE):
        with context.open_write_scope() as scope:
            _add_missing_visits(
                scope, incomplete_plan_ids[offset : offset + _PLAN_BATCH_SIZE], tasks
            )


def refresh_visits(context: JobContext) -> None:
    """Update a resident's visits after a change to their status or time zone."""
    with context.open_final_scope() as scope:
        resident_plans = select(CarePlan).filter_by(resident_id=context.subject_id)
        plans = scope.all(
            resident_plans.order_by(CarePlan.id).with_for_update(key_share=True)
        )
        since = (from_us(context.start_us) - _ONE_DAY).date()
        unapproved_visits = select(Visit).filter_by(
            resident_id=context.subject_id, period_id=None
        )
        earliest = min(since, (get_utc_now() - _ONE_DAY).date())
        visits.lock_visits(scope, unapproved_visits.where(Visit.day >= earliest))
        for plan in plans:
            sync_plan_visits(scope, plan, get_task_catalogue(scope))
        for visit in scope.all(unapproved_visits.where(Visit.day >= since)):
            visits.apply_resident_status(visit)


def sync_plan_visits(scope: TenantSession, row: CarePlan, tasks: TaskCatalogue) -> None:
    """Create, update and remove visits to match the plan in `row`.

    Only visits that have not ended and that nobody has started are changed.
    """
    plan, resident = PlanOut.model_validate(row), scope.get(Resident, row.resident_id)
    staff = _load_staff(scope, [row])
    today = get_local_today(resident)
    plan_visits = select(Visit).where(
        Visit.plan_id == plan.id, (Visit.plan_day >= today) | (Visit.day >= today)
    )
    lock_query = plan_visits.order_by(Visit.id).with_for_update(key_share=True)
    existing_visits = {visit.plan_day: visit for visit in scope.all(lock_query)}
    for day in _list_upcoming_days(row, resident):
        visit = existing_visits.pop(day, None)
        if _is_upcoming(visit) if visit else _is_end_in_future(day, row, resident):
            visit = visit or visits.build_empty_visit(resident)
            _apply_plan(visit, day, plan, staff, tasks)
            scope.session.add(visit)
    for obsolete_visit in filter(_is_upcoming, existing_visits.values()):
        # A visit that was moved to another day no longer depends on its plan day.
        is_moved = (
            obsolete_visit.rearranged and obsolete_visit.day != obsolete_visit.plan_day
        )
        if is_moved and (
            row.successor_id or obsolete_visit.day <= (plan.last_day or date.max)
        ):
            continue
        if obsolete_visit.starts_at > get_utc_now() + _ONE_DAY:
            scope.session.delete(obsolete_visit)
        # Cancel, because the caregiver may be travelling and should see the reason.
        else:
            obsolete_visit.cancellation = (
                obsolete_visit.cancellation or Cancellation.PLAN_CHANGED
            )


def _find_outdated_plan_ids(
    scope: TenantSession, tasks: TaskCatalogue
) -> set[UUID | None]:
    """Return the ids of plans with a visit whose address or task has changed, or whose
    check-in was undone.
    """
    upcoming_plan_ids = (
        select(Visit.plan_id)
        .where(
            Visit.starts_at > get_utc_now() - MAX_VISIT_DURATION,
            Visit.ends_at > get_utc_now(),
        )
        .distinct()
    )
    copied_columns = tuple_(
        VisitTask.task, VisitTask.name, VisitTask.sensed, VisitTask.essential
    )
    catalogue_values = [
        (task.key, task.name, task.sensed, task.essential) for task in tasks.values()
    ]
    outdated_conditions = (
        Visit.resident.has(Resident.address != Visit.place),
        Visit.tasks.any(copied_columns.not_in(catalogue_values)),
        Visit.statements.any(ReviewEntry.ruling == Ruling.MISTAKEN),
    )
    return {
        id
        for condition in outdated_conditions
        for id in scope.all(upcoming_plan_ids.where(condition))
    }


def _load_plan_residents(
    scope: TenantSession, plans: Sequence[CarePlan]
) -> dict[UUID, Resident]:
    resident_filter = Resident.id.in_({plan.resident_id for plan in plans})
    return {
        resident.id: resident
        for resident in scope.all(select(Resident).where(resident_filter))
    }


def _find_missing_days(
    scope: TenantSession, plans: Sequence[CarePlan], residents: Mapping[UUID, Resident]
) -> dict[CarePlan, list[date]]:
    """Return the upcoming days without a visit, by plan.

    Plans with no such day are omitted.
    """
    plan_filter = Visit.plan_id.in_([plan.id for plan in plans])
    existing_query = select(Visit.plan_id, Visit.plan_day).where(
        plan_filter, Visit.plan_day >= (get_utc_now() - _ONE_DAY).date()
    )
    existing_keys = set(scope.session.execute(existing_query))
    missing_days = defaultdict(list)
    for plan in plans:
        resident = residents[plan.resident_id]
        for day in _list_upcoming_days(plan, resident):
            if (plan.id, day) not in existing_keys and _is_end_in_future(
                day, plan, resident
            ):
                missing_days[plan].append(day)
    return missing_days


def _add_missing_visits(
    scope: TenantSession, plan_ids: Sequence[UUID], tasks: TaskCatalogue
) -> None:
    plan_query = select(CarePlan).where(CarePlan.id.in_(plan_ids)).order_by(CarePlan.id)
    plans = scope.all(plan_query.with_for_update(key_share=True))
    staff = _load_staff(scope, plans)
    residents, new_visits = _load_plan_residents(scope, plans), []
    for row, days in _find_missing_days(scope, plans, residents).items():
        plan = PlanOut.model_validate(row)
        for day in days:
            new_visits.append(visits.build_empty_visit(residents[plan.resident_id]))
            _apply_plan(new_visits[-1], day, plan, staff, tasks)
    scope.session.add_all(new_visits)


def _load_staff(scope: TenantSession, plans: Sequence[CarePlan]) -> _Staff:
    absences = list_absences(scope, (get_utc_now() - _ONE_DAY).date())
    ids = {UUID(id) for plan in plans for id in plan.caregiver_ids}
    ids.update(absence.cover_id for absence in absences if absence.cover_id)
    caregivers = scope.all(select(Caregiver).where(Caregiver.id.in_(ids)))
    return _Staff({caregiver.id: caregiver for caregiver in caregivers}, absences)


def _apply_plan(
    visit: Visit,
    day: date,
    plan: PlanOut,
    staff: _Staff,
    tasks: TaskCatalogue,
) -> None:
    visit.plan_id, visit.plan_day, visit.place = plan.id, day, visit.resident.address
    if not visit.rearranged:
        start, end = _compute_visit_times(day, plan, visit.resident.zone)
        # Keep an existing visit's time if the new time has passed, or nobody would
        # attend.
        if end > get_utc_now() or visit.id is None:
            visits.set_times(visit, start, end)
        working_ids = [
            id
            for id in apply_cover(staff.absences, plan.caregiver_ids, day)
            if not staff.caregivers[id].left_at
        ]
        visits.set_caregivers(visit, [staff.caregivers[id] for id in working_ids])
        visit.vacancy_count = len(plan.caregiver_ids) - len(working_ids)
    visits.set_tasks(visit, tasks, plan.tasks)
    if visit.cancellation is Cancellation.PLAN_CHANGED:
        visit.cancellation = None
    visits.apply_resident_status(visit)


def _list_upcoming_days(plan: CarePlan, resident: Resident) -> list[date]:
    today = get_local_today(resident)
    horizon = min(today + HORIZON, plan.last_day or date.max)
    return list_occurrences_since(
        today, plan.rrule, plan.first_day, horizon, plan.start_time, resident.zone
    )


def _is_end_in_future(day: date, plan: CarePlan, resident: Resident) -> bool:
    return _compute_visit_times(day, plan, resident.zone)[1] > get_utc_now()


def _compute_visit_times(
    day: date, plan: CarePlan | PlanOut, zone: tzinfo
) -> tuple[datetime, datetime]:
    """Return the UTC start and end of the plan's visit on `day`.

    Across a daylight saving change, a visit of at least `_MIN_SHIFT_DURATION` keeps its
    wall-clock end time.
    """
    local_start, duration = (
        datetime.combine(day, plan.start_time, zone),
        timedelta(minutes=plan.minutes),
    )
    start = local_start.astimezone(UTC)
    end = (
        (local_start + duration).astimezone(UTC)
        if duration >= _MIN_SHIFT_DURATION
        else start + duration
    )
    return start, min(end, start + MAX_VISIT_DURATION)


def _is_upcoming(visit: Visit) -> bool:
    return visit.ends_at > get_utc_now() and not (visit.has_history or visit.period_id)
