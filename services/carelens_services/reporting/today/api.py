from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from carelens_services.organisation.http.access import (
    ClinicianSession,
    CoordinatorSession,
)
from carelens_services.organisation.http.list_responses import build_list_response
from carelens_services.platform.listing import FormatQuery
from carelens_services.reporting.today.checklist import build_checklist
from carelens_services.reporting.today.priorities import rank_residents
from carelens_services.reporting.today.schemas import Checklist, ResidentPriority
from carelens_services.reporting.today.trends import add_trends

router = APIRouter(tags=["today"])


@router.get("/needs", response_model=list[ResidentPriority])
def list_needs(
    request: Request,
    list_query: Annotated[FormatQuery, Query()],
    scope: ClinicianSession,
) -> Response:
    """Everyone who is at home or has an open alert, the most pressing first."""
    priorities = rank_residents(scope)
    add_trends(scope, priorities)
    return build_list_response(request, list_query, priorities)


@router.get("/checklist")
def read_checklist(scope: CoordinatorSession) -> Checklist:
    """The steps from an empty organisation to its first result."""
    return build_checklist(scope)
