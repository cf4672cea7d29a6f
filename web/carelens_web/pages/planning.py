"""Care plans, the task catalogue and imports."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.care.imports.headers import PEOPLE, SCHEDULE
from carelens_services.care.imports.schemas import CODE_PAGE_LABELS
from carelens_services.care.plans.recurrence import WEEKDAYS, parse_weekdays
from carelens_services.care.plans.scheduling import HORIZON
from carelens_services.care.plans.schemas import PlanOut
from carelens_services.care.plans.service import list_resident_plans
from carelens_services.care.policy.service import get_visit_policy
from carelens_services.care.tasks.schemas import TaskFilter
from carelens_services.care.tasks.service import filter_tasks, get_task_catalogue
from carelens_services.care.visits.visibility import list_visits_between
from carelens_services.organisation.http.access import CoordinatorSession
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import (
    get_local_today,
    list_assignable_caregivers,
)
from carelens_services.platform.model_store.models import ModelKind
from carelens_services.platform.model_store.service import get_current_model
from carelens_web.rendering import render_page

router = APIRouter()


@router.get("/residents/{resident_id}/plans", name="plans_page")
def show_plans_page(
    request: Request, resident_id: UUID, scope: CoordinatorSession
) -> Response:
    resident = scope.get(Resident, resident_id)
    today = get_local_today(resident)
    plans = [
        PlanOut.model_validate(plan)
        for plan in list_resident_plans(scope, resident.id)
        if (plan.last_day or today) >= today
    ]
    nearby_visits = list_visits_between(
        scope, today - HORIZON / 4, today + HORIZON / 4, resident_id=resident.id
    )
    return render_page(
        request,
        "planning/plans.html",
        resident=resident,
        today=today,
        plans=plans,
        weekdays=WEEKDAYS,
        plan_weekdays={plan.id: parse_weekdays(plan.rrule) for plan in plans},
        visits=nearby_visits,
        caregivers=list_assignable_caregivers(scope),
        tasks=get_task_catalogue(scope),
    )


@router.get("/tasks", name="tasks_page")
def show_tasks_page(
    request: Request,
    list_query: Annotated[TaskFilter, Query()],
    scope: CoordinatorSession,
) -> Response:
    pool_model = get_current_model(
        scope, ModelKind.ACTIVITY_POOL, scope.organisation_id
    )
    tasks = get_task_catalogue(scope)
    return render_page(
        request,
        "planning/tasks.html",
        tasks=tasks,
        shown=filter_tasks(tasks, list_query),
        sort=list_query.sort,
        pool=pool_model,
        policy=get_visit_policy(scope),
    )


@router.get("/import", name="import_page")
def show_import_page(request: Request, _: CoordinatorSession) -> Response:
    return render_page(
        request,
        "planning/import.html",
        kinds={kind.name: kind for kind in (PEOPLE, SCHEDULE)},
        code_pages=CODE_PAGE_LABELS,
    )
