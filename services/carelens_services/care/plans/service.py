"""Creating, changing and ending care plans."""

from collections.abc import Sequence
from datetime import date, timedelta
from uuid import UUID

from sqlalchemy import select, update

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_services.care.plans.models import CarePlan
from carelens_services.care.plans.recurrence import (
    build_weekly_rule,
    has_occurrence,
    iter_occurrences,
    normalise_rule,
)
from carelens_services.care.plans.scheduling import sync_plan_visits
from carelens_services.care.plans.schemas import NewPlan, PlanFields, PlanOut
from carelens_services.care.tasks.service import (
    get_task_catalogue,
    validate_planned_tasks,
)
from carelens_services.care.visits.models import Visit
from carelens_services.care.visits.service import load_caregivers
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import (
    check_not_left,
    get_local_today,
)
from carelens_services.platform.database.tenancy import TenantSession

_ONE_DAY = timedelta(days=1)


def list_resident_plans(scope: TenantSession, resident_id: UUID) -> Sequence[CarePlan]:
    resident_plans = select(CarePlan).filter_by(resident_id=resident_id)
    return scope.all(resident_plans.order_by(CarePlan.start_time, CarePlan.created_at))


def add_plan(scope: TenantSession, new_plan: NewPlan) -> CarePlan:
    plan = store_plan(scope, new_plan)
    sync_plan_visits(scope, plan, get_task_catalogue(scope))
    return plan


def store_plan(scope: TenantSession, new_plan: NewPlan) -> CarePlan:
    """Store the plan without visits. The next SCHEDULE_VISITS job creates them."""
    plan = CarePlan(resident_id=new_plan.resident_id)
    _set_plan_fields(scope, plan, new_plan)
    return scope.add(plan)


def change_plan(scope: TenantSession, plan: CarePlan, fields: PlanFields) -> None:
    """Change the plan from `fields.first_day`.

    If that is a later day, a predecessor plan keeps the present terms until then.
    """
    today = get_local_today(scope.get(Resident, plan.resident_id))
    predecessor = scope.first(
        select(CarePlan).filter_by(successor_id=plan.id).with_for_update(key_share=True)
    )
    previous_first_day, first_day = plan.first_day, fields.first_day or plan.first_day
    if previous_first_day <= today < first_day:
        predecessor = _insert_predecessor(scope, plan, predecessor)
    _set_plan_fields(scope, plan, fields)
    _check_ends_before_successor(scope, plan)
    tasks = get_task_catalogue(scope)
    if predecessor and first_day != previous_first_day:
        _move_boundary(scope, predecessor, plan, previous_first_day)
        sync_plan_visits(scope, predecessor, tasks)
    sync_plan_visits(scope, plan, tasks)


def _insert_predecessor(
    scope: TenantSession, plan: CarePlan, earlier_plan: CarePlan | None
) -> CarePlan:
    terms = PlanOut.model_validate(plan).model_dump(
        include={
            "resident_id",
            "rrule",
            "first_day",
            "last_day",
            "start_time",
            "minutes",
        }
    )
    predecessor = scope.add(
        CarePlan(
            **terms,
            caregiver_ids=plan.caregiver_ids,
            tasks=plan.tasks,
            successor_id=plan.id,
        )
    )
    if earlier_plan:
        earlier_plan.successor_id = predecessor.id
    return predecessor


def _move_boundary(
    scope: TenantSession,
    predecessor: CarePlan,
    plan: CarePlan,
    previous_first_day: date,
) -> None:
    """End `predecessor` on the day before `plan` begins, and give each its visits."""
    if plan.first_day < predecessor.first_day:
        message = (
            f"must not be before {predecessor.first_day}, when the earlier terms began"
        )
        raise InputError(message, field="first_day")
    last_day = plan.first_day - _ONE_DAY
    was_adjacent = predecessor.last_day == previous_first_day - _ONE_DAY
    predecessor.last_day = (
        last_day if was_adjacent else min(last_day, predecessor.last_day or last_day)
    )
    for source, target, day_filter in (
        (plan, predecessor, Visit.plan_day <= last_day),
        (predecessor, plan, Visit.plan_day > last_day),
    ):
        scope.session.execute(
            update(Visit)
            .where(Visit.plan_id == source.id, day_filter)
            .values(plan_id=target.id)
        )


def _check_ends_before_successor(scope: TenantSession, plan: CarePlan) -> None:
    successor = scope.get(CarePlan, plan.successor_id) if plan.successor_id else None
    if successor and (plan.last_day or date.max) >= successor.first_day:
        message = f"must be before {successor.first_day}, when the changed terms begin"
        raise InputError(message, field="last_day")


def end_plan(scope: TenantSession, plan: CarePlan) -> None:
    """End the plan, and any change of it that was to begin later."""
    today = get_local_today(scope.get(Resident, plan.resident_id))
    if plan.successor_id:
        end_plan(scope, scope.get(CarePlan, plan.successor_id, lock=True))
    plan.last_day, plan.successor_id = (
        min(today - _ONE_DAY, plan.last_day or today),
        None,
    )
    sync_plan_visits(scope, plan, get_task_catalogue(scope))


def _set_plan_fields(scope: TenantSession, plan: CarePlan, fields: PlanFields) -> None:
    resident = scope.get(Resident, plan.resident_id)
    caregivers = load_caregivers(scope, fields.caregiver_ids)
    check_not_left(caregivers, get_utc_now(), "caregiver_ids")
    validate_planned_tasks(get_task_catalogue(scope), fields.tasks)
    if not (fields.rrule or fields.weekdays):
        raise InputError("choose at least one day, or give a rule", field="weekdays")
    plan.rrule = normalise_rule(
        fields.rrule or build_weekly_rule(list(fields.weekdays))
    )
    plan.first_day = fields.first_day or plan.first_day or get_local_today(resident)
    plan.last_day, plan.start_time = fields.last_day, fields.start_time
    plan.minutes = fields.minutes
    plan.caregiver_ids = [str(id) for id in fields.caregiver_ids]
    plan.tasks = [task.model_dump() for task in fields.tasks]
    days = iter_occurrences(
        plan.rrule, plan.first_day, plan.last_day, plan.start_time, resident.zone
    )
    if not has_occurrence(plan.rrule, plan.first_day) or next(days, None) is None:
        raise InputError("gives no visit between the first and last day", field="rrule")
