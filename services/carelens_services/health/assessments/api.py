from functools import partial
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.health.assessments import (
    lists,
    records,
    schemas,
    service,
    trials,
)
from carelens_services.health.assessments.models import (
    Assessment,
    HospitalVisit,
    MobilityStatus,
    Rating,
    TherapyCycle,
    Weight,
)
from carelens_services.organisation.http.access import ClinicianSession
from carelens_services.organisation.http.list_responses import build_page_response
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.errors import NotFoundError
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job

router = APIRouter(tags=["mobility"])


@router.get("/assessments", response_model=list[schemas.AssessmentOut])
def list_assessments(
    request: Request,
    list_query: Annotated[lists.AssessmentFilter, Query()],
    scope: ClinicianSession,
) -> Response:
    """The newest first. Sorts: time, resident."""
    return build_page_response(
        lists.build_assessment_listing(list_query),
        request,
        scope,
        list_query,
        partial(map, service.serialize_assessment),
    )


@router.post("/assessments", status_code=201, name="add_unrecorded_assessment")
def add_assessment(
    body: schemas.NewAssessment, scope: ClinicianSession
) -> schemas.AssessmentOut:
    """A time, a phone's motion, or a task that the person could not do."""
    return service.serialize_assessment(trials.add_assessment(scope, body))


@router.get("/assessments/{assessment_id}")
def read_assessment(
    assessment_id: UUID, scope: ClinicianSession
) -> schemas.AssessmentOut:
    return service.serialize_assessment(scope.get(Assessment, assessment_id))


@router.patch("/assessments/{assessment_id}")
def change_assessment(
    assessment_id: UUID, body: schemas.AssessmentCorrection, scope: ClinicianSession
) -> schemas.AssessmentOut:
    """Assigns or corrects it, marks it as a healthy reference, or discards it."""
    assessment = scope.get(Assessment, assessment_id, lock=True)
    service.correct_assessment(scope, assessment, body)
    return service.serialize_assessment(assessment)


@router.get("/assessments/{assessment_id}/replay")
def read_replay(assessment_id: UUID, scope: ClinicianSession) -> dict[str, Any]:
    """The levelled skeleton, in centimetres."""
    measurement = scope.get(Assessment, assessment_id).measurement
    if not (measurement and measurement.replay):
        raise NotFoundError("This assessment has no replay.")
    return measurement.replay


@router.get("/residents/{resident_id}/mobility")
def read_standing(
    resident_id: UUID, scope: ClinicianSession
) -> schemas.MobilityStatusOut | None:
    """Null until there is an assessment, a rating or a weight."""
    status = scope.session.get(MobilityStatus, scope.get(Resident, resident_id).id)
    return schemas.MobilityStatusOut.model_validate(status) if status else None


@router.post("/residents/{resident_id}/estimates", status_code=202)
def estimate_again(resident_id: UUID, scope: ClinicianSession) -> None:
    """Has the current models judge past visits, which otherwise keep their estimate."""
    request_job(scope, JobKind.ESTIMATE_ECOG_AGAIN, scope.get(Resident, resident_id).id)


@router.get("/residents/{resident_id}/clinical-records")
def list_clinical_records(
    resident_id: UUID, scope: ClinicianSession
) -> schemas.RecordsOut:
    resident_records = records.read_records(scope, scope.get(Resident, resident_id).id)
    return schemas.RecordsOut.model_validate(resident_records)


@router.post("/residents/{resident_id}/ratings", status_code=201)
def add_rating(
    resident_id: UUID, body: schemas.NewRating, scope: ClinicianSession
) -> schemas.RatingOut:
    """Replaces this rater's grade of that day."""
    record = records.save_record(scope, resident_id, Rating, body)
    return schemas.RatingOut.model_validate(record)


@router.post("/residents/{resident_id}/weights", status_code=201)
def add_weight(
    resident_id: UUID, body: schemas.NewWeight, scope: ClinicianSession
) -> schemas.WeightOut:
    """Replaces that day's weight."""
    record = records.save_record(scope, resident_id, Weight, body)
    return schemas.WeightOut.model_validate(record)


@router.post("/residents/{resident_id}/hospital-visits", status_code=201)
def add_hospital_visit(
    resident_id: UUID, body: schemas.NewHospitalVisit, scope: ClinicianSession
) -> schemas.HospitalVisitOut:
    record = records.save_record(scope, resident_id, HospitalVisit, body)
    return schemas.HospitalVisitOut.model_validate(record)


@router.post("/residents/{resident_id}/therapy-cycles", status_code=201)
def add_therapy_cycle(
    resident_id: UUID, body: schemas.NewTherapyCycle, scope: ClinicianSession
) -> schemas.TherapyCycleOut:
    """Send the same therapy and first day again to add the last day."""
    record = records.save_record(scope, resident_id, TherapyCycle, body)
    return schemas.TherapyCycleOut.model_validate(record)


@router.delete("/clinical-records/{record_id}", status_code=204)
def remove_clinical_record(record_id: UUID, scope: ClinicianSession) -> None:
    records.remove_record(scope, record_id)


@router.get("/mobility/models")
def list_ecog_models(scope: ClinicianSession) -> list[schemas.EcogTrainingStatusOut]:
    """For each rater, the model in use or what is missing."""
    return service.list_training_statuses(scope)


@router.get("/mobility/cohort")
def read_cohort(scope: ClinicianSession) -> schemas.CohortOut:
    return service.get_cohort(scope)
