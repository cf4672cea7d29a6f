from datetime import timedelta
from uuid import UUID

from fastapi import APIRouter

from carelens.core.clock import get_utc_now
from carelens_services.health.assessments.schemas import NewAssessment
from carelens_services.health.assessments.service import serialize_assessment
from carelens_services.health.assessments.trials import add_assessment
from carelens_services.health.checks import concerns, requests, schemas
from carelens_services.organisation.http.access import (
    CaregiverSession,
    ClinicianSession,
)
from carelens_services.organisation.people.models import Resident

router = APIRouter(tags=["checks"])
_LISTED_DURATION = timedelta(days=366)


@router.post("/me/concerns", status_code=201)
def add_concern(
    body: schemas.NewConcern, scope: CaregiverSession
) -> schemas.ConcernReceipt:
    """Reports on the resident of one of your visits. A fall raises an urgent alert."""
    return schemas.ConcernReceipt(id=concerns.add_concern(scope, body).id)


@router.post("/me/trials", status_code=201)
def add_trial(
    body: schemas.NewVisitTrial, scope: CaregiverSession
) -> schemas.TrialReceipt:
    """Records a mobility test of the resident of one of your visits."""
    resident_id = concerns.get_visited_resident_id(scope, body.visit_id)
    new = NewAssessment(
        resident_id=resident_id, **body.model_dump(exclude={"visit_id"})
    )
    assessment = serialize_assessment(add_assessment(scope, new))
    return schemas.TrialReceipt(
        id=assessment.id,
        refusal=assessment.refusal,
        phases=assessment.measured.phases if assessment.measured else [],
    )


@router.get("/residents/{resident_id}/concerns")
def list_concerns(
    resident_id: UUID, scope: ClinicianSession
) -> list[schemas.ConcernOut]:
    """Those of the last year, newest first."""
    resident = scope.get(Resident, resident_id)
    rows = concerns.list_concerns(scope, resident.id, get_utc_now() - _LISTED_DURATION)
    return list(map(schemas.ConcernOut.model_validate, rows))


@router.get("/residents/{resident_id}/check-requests")
def list_check_requests(
    resident_id: UUID, scope: ClinicianSession
) -> list[schemas.CheckRequestOut]:
    """Those that are not closed, oldest first."""
    resident = scope.get(Resident, resident_id)
    return requests.list_open_requests(scope, [resident.id])[resident.id]


@router.post("/residents/{resident_id}/check-requests", status_code=201)
def add_check_request(
    resident_id: UUID, body: schemas.NewCheckRequest, scope: ClinicianSession
) -> schemas.CheckRequestOut:
    """Asks for a test or the checklist at the resident's next visit."""
    return requests.add_request(scope, resident_id, body.kind)


@router.delete("/check-requests/{request_id}", status_code=204)
def close_check_request(request_id: UUID, scope: ClinicianSession) -> None:
    """Cancels it, or marks its answer as read."""
    requests.close_request(scope, request_id)
