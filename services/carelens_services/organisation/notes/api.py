from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.organisation.http.access import OfficeSession
from carelens_services.organisation.http.list_responses import build_page_response
from carelens_services.organisation.notes import service
from carelens_services.organisation.notes.schemas import NewNote, NoteOut
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.listing import ListQuery, make_row_serializer

router = APIRouter(prefix="/residents/{resident_id}/notes", tags=["people"])


@router.get("", response_model=list[NoteOut])
def list_notes(
    request: Request,
    resident_id: UUID,
    list_query: Annotated[ListQuery, Query()],
    scope: OfficeSession,
) -> Response:
    """The newest first. Only clinicians see what clinicians and admins wrote."""
    notes = service.build_note_listing(scope, scope.get(Resident, resident_id))
    return build_page_response(
        notes, request, scope, list_query, make_row_serializer(NoteOut)
    )


@router.post("", status_code=201)
def add_note(resident_id: UUID, body: NewNote, scope: OfficeSession) -> NoteOut:
    """It cannot be edited; correct it with another."""
    note = service.add_note(scope, scope.get(Resident, resident_id), body.text)
    return NoteOut.model_validate(note)
