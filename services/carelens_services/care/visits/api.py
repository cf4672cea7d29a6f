from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import select

from carelens_services.care.visits import (
    attendance,
    lists,
    schemas,
    service,
    visibility,
)
from carelens_services.care.visits.models import Visit
from carelens_services.care.visits.schemas import VisitOut
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.http.access import (
    CaregiverSession,
    CoordinatorSession,
    VisitStaffSession,
)
from carelens_services.organisation.http.list_responses import build_page_response
from carelens_services.organisation.people.models import Caregiver
from carelens_services.organisation.people.service import get_current_caregiver
from carelens_services.platform.errors import NotFoundError

router = APIRouter(prefix="/visits", tags=["visits"])


@router.get("", response_model=list[VisitOut])
def list_visits(
    request: Request,
    list_query: Annotated[lists.VisitFilter, Query()],
    scope: VisitStaffSession,
) -> Response:
    """A caregiver gets only their own. Sorts: time, resident, caregiver."""
    if not scope.user.may_act_as(Role.COORDINATOR):
        list_query.caregiver_id = get_current_caregiver(scope).id
    return build_page_response(
        lists.build_visit_listing(list_query),
        request,
        scope,
        list_query,
        lambda rows: [visibility.to_visit_schema(scope, row) for row in rows],
    )


@router.post("", status_code=201)
def add_visit(body: schemas.NewVisit, scope: CoordinatorSession) -> VisitOut:
    """Adds one visit, past or future. Use a care plan for recurring visits."""
    return visibility.to_visit_schema(scope, service.add_visit(scope, body))


@router.get("/{visit_id}")
def read_visit(visit_id: UUID, scope: VisitStaffSession) -> VisitOut:
    return visibility.to_visit_schema(
        scope, visibility.get_visible_visit(scope, visit_id)
    )


@router.get("/{visit_id}/audits")
def list_audits(visit_id: UUID, scope: VisitStaffSession) -> list[schemas.AuditOut]:
    """Every result that the visit has had, with its evidence. The newest first."""
    return visibility.list_visible_audits(
        scope, visibility.get_visible_visit(scope, visit_id)
    )


@router.patch("/{visit_id}")
def change_visit(
    visit_id: UUID, body: schemas.VisitChange, scope: CoordinatorSession
) -> VisitOut:
    """Reassigns, unassigns or moves the visit.

    Changing only the start keeps its duration.
    """
    visit = scope.get(Visit, visit_id, lock=True)
    service.change_visit(scope, visit, body)
    return visibility.to_visit_schema(scope, visit)


@router.post("/{visit_id}/cancellation")
def cancel_visit(
    visit_id: UUID, body: schemas.CancellationRequest, scope: CoordinatorSession
) -> VisitOut:
    visit = scope.get(Visit, visit_id, lock=True)
    service.cancel_visit(visit, body.note)
    return visibility.to_visit_schema(scope, visit)


@router.delete("/{visit_id}/cancellation")
def restore_visit(visit_id: UUID, scope: CoordinatorSession) -> VisitOut:
    visit = scope.get(Visit, visit_id, lock=True)
    service.restore_visit(visit)
    return visibility.to_visit_schema(scope, visit)


@router.post("/{visit_id}/rescore", status_code=202)
def rescore_visit(visit_id: UUID, scope: CoordinatorSession) -> VisitOut:
    """Audits the visit with the newest model that was not trained on it."""
    visit = scope.get(Visit, visit_id, lock=True)
    service.check_unlocked(visit)
    visit.rescore_requested = True
    attendance.request_audit(scope, visit)
    return visibility.to_visit_schema(scope, visit)


@router.post("/{visit_id}/check-in")
def check_in(
    visit_id: UUID, body: schemas.LocatedClientEvent, scope: CaregiverSession
) -> VisitOut:
    """Idempotent: the first check-in is kept."""
    visit, caregiver = _lock_visit_for_caregiver(scope, visit_id)
    service.restore_late_unassignment(visit, caregiver)
    scope.session.flush()
    caregiver_attendance = visibility.get_attendance(visit, caregiver.id)
    attendance.check_in(scope, visit, caregiver_attendance, body)
    return visibility.to_visit_schema(scope, visit)


@router.post("/{visit_id}/check-out")
def check_out(
    visit_id: UUID, body: schemas.LocatedClientEvent, scope: CaregiverSession
) -> VisitOut:
    visit, caregiver = _lock_visit_for_caregiver(scope, visit_id)
    attendance.check_out(
        scope, visit, visibility.get_attendance(visit, caregiver.id), body
    )
    return visibility.to_visit_schema(scope, visit)


@router.put("/{visit_id}/tasks/{task}/mark")
def mark_task(
    visit_id: UUID, task: str, body: schemas.SelfReportEvent, scope: CaregiverSession
) -> VisitOut:
    visit = scope.get(Visit, visit_id, lock=True)
    caregiver_attendance = visibility.get_attendance(
        visit, get_current_caregiver(scope).id
    )
    visit_task = visibility.get_visit_task(visit, task)
    attendance.mark_task(scope, visit, caregiver_attendance, visit_task, body)
    return visibility.to_visit_schema(scope, visit)


def _lock_visit_for_caregiver(
    scope: UserSession, visit_id: UUID
) -> tuple[Visit, Caregiver]:
    if scope.first(select(Visit.id).filter_by(id=visit_id)) is None:
        raise NotFoundError("No such visit.")
    caregiver = get_current_caregiver(scope)
    return attendance.lock_visit_and_neighbours(
        scope, visit_id, caregiver.id
    ), caregiver
