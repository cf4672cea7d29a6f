from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.care.plans import lists, service
from carelens_services.care.plans.models import CarePlan
from carelens_services.care.plans.preview import preview_change
from carelens_services.care.plans.schemas import (
    AffectedVisit,
    NewPlan,
    PlanFields,
    PlanOut,
)
from carelens_services.organisation.http.access import CoordinatorSession
from carelens_services.organisation.http.list_responses import build_page_response
from carelens_services.platform.listing import make_row_serializer

router = APIRouter(prefix="/plans", tags=["care plans"])


@router.get("", response_model=list[PlanOut])
def list_plans(
    request: Request,
    list_query: Annotated[lists.PlanFilter, Query()],
    scope: CoordinatorSession,
) -> Response:
    """Sorts: resident, time."""
    return build_page_response(
        lists.build_plan_listing(list_query),
        request,
        scope,
        list_query,
        make_row_serializer(PlanOut),
    )


@router.post("", status_code=201)
def add_plan(body: NewPlan, scope: CoordinatorSession) -> PlanOut:
    """Creates the plan's visits for the next four weeks, and none in the past."""
    return PlanOut.model_validate(service.add_plan(scope, body))


@router.put("/{plan_id}")
def change_plan(plan_id: UUID, body: PlanFields, scope: CoordinatorSession) -> PlanOut:
    """Updates the upcoming visits.

    A manually rearranged visit keeps its time and caregivers.
    """
    plan = scope.get(CarePlan, plan_id, lock=True)
    service.change_plan(scope, plan, body)
    return PlanOut.model_validate(plan)


@router.post("/{plan_id}/end")
def end_plan(plan_id: UUID, scope: CoordinatorSession) -> PlanOut:
    """Removes the upcoming visits. Past visits are kept."""
    plan = scope.get(CarePlan, plan_id, lock=True)
    service.end_plan(scope, plan)
    return PlanOut.model_validate(plan)


@router.post("/{plan_id}/preview")
def preview_plan_change(
    plan_id: UUID, body: PlanFields, scope: CoordinatorSession
) -> list[AffectedVisit]:
    """Lists the visits that a PUT of this body would affect. Changes nothing."""
    plan = scope.get(CarePlan, plan_id, lock=True)
    return preview_change(scope, plan, lambda: service.change_plan(scope, plan, body))


@router.post("/{plan_id}/end/preview")
def preview_plan_end(plan_id: UUID, scope: CoordinatorSession) -> list[AffectedVisit]:
    """Lists the visits that ending the plan would remove. Changes nothing."""
    plan = scope.get(CarePlan, plan_id, lock=True)
    return preview_change(scope, plan, lambda: service.end_plan(scope, plan))
