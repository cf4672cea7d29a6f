from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import select

from carelens_services.care.absences.models import Absence
from carelens_services.care.roster import service
from carelens_services.care.roster.schemas import AbsenceOut, NewAbsence
from carelens_services.organisation.http.access import CoordinatorSession
from carelens_services.organisation.http.list_responses import build_page_response
from carelens_services.platform.listing import Listing, ListQuery, make_row_serializer

router = APIRouter(prefix="/absences", tags=["visits"])
_LISTING = Listing(select(Absence), {"days": Absence.first_day}, "-days")


@router.get("", response_model=list[AbsenceOut])
def list_absences(
    request: Request,
    list_query: Annotated[ListQuery, Query()],
    scope: CoordinatorSession,
) -> Response:
    """Sorts: days."""
    return build_page_response(
        _LISTING, request, scope, list_query, make_row_serializer(AbsenceOut)
    )


@router.post("", status_code=201)
def add_absence(body: NewAbsence, scope: CoordinatorSession) -> AbsenceOut:
    """Moves or unassigns the caregiver's visits, also those that plans add later."""
    return AbsenceOut.model_validate(service.add_absence(scope, body))


@router.delete("/{absence_id}", status_code=204)
def delete_absence(absence_id: UUID, scope: CoordinatorSession) -> None:
    """Gives the caregiver back the visits that are still to come."""
    service.delete_absence(scope, scope.get(Absence, absence_id, lock=True))
