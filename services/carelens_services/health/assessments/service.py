"""Listing, adding and correcting assessments, and reading what workers made of them."""

from collections.abc import Collection, Sequence
from datetime import datetime
from uuid import UUID

from sqlalchemy import Select, and_, or_, select

from carelens.core.clock import MAX_CLOCK_LEAD, get_utc_now
from carelens.core.errors import InputError
from carelens_services.health.assessments import schemas
from carelens_services.health.assessments.models import (
    Assessment,
    AssessmentCompletion,
    AssessmentMethod,
    AssessmentState,
    CohortAnalysis,
    EcogTrainingStatus,
    MobilityStatus,
    Rater,
)
from carelens_services.health.assessments.updates import request_updates
from carelens_services.organisation.accounts.service import get_organisation
from carelens_services.organisation.people.consent import check_consent
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.schemas import to_utc

IS_WAITING = and_(
    ~Assessment.discarded,
    or_(
        Assessment.task.is_(None),
        and_(Assessment.resident_id.is_(None), ~Assessment.is_reference),
    ),
)
# A change to one of these fields makes a new result, which may notify again.
_RESULT_FIELDS = {"resident_id", "task", "completion"}


def select_assessments() -> Select[Assessment]:
    return select(Assessment).order_by(
        Assessment.recorded_at.desc(), Assessment.created_at.desc()
    )


def list_resident_assessments(
    scope: TenantSession, resident_id: UUID
) -> Sequence[Assessment]:
    """Return the resident's assessments that are not discarded, oldest first."""
    query = select_assessments().filter_by(resident_id=resident_id, discarded=False)
    return scope.all(query)[::-1]


def serialize_assessment(assessment: Assessment) -> schemas.AssessmentOut:
    response = schemas.AssessmentOut.model_validate(assessment)
    if (measurement := assessment.measurement) and measurement.result:
        response.measured = schemas.MeasurementResult.model_validate(measurement.result)
    if measurement and assessment.state is AssessmentState.REFUSED:
        response.refusal = measurement.refusal
    return response


def change_assessment(
    scope: TenantSession, assessment: Assessment, change: schemas.AssessmentChange
) -> None:
    if change.resident_id:
        scope.get(Resident, change.resident_id)
    if assessment.chunk_id and change.resident_id != assessment.resident_id:
        recorded_at = assessment.recorded_at
        check_consent(scope, change.resident_id, recorded_at, field="resident_id")
    earlier_resident_id = assessment.resident_id
    changes = {
        name: value
        for name in schemas.AssessmentChange.model_fields
        if (value := getattr(change, name)) not in (None, getattr(assessment, name))
    }
    for name, value in changes.items():
        setattr(assessment, name, value)
    if changes.keys() & _RESULT_FIELDS:
        assessment.changed_at, assessment.review = get_utc_now(), None
    if assessment.discarded:
        assessment.review = None
    scope.session.flush()
    scope.session.refresh(assessment, ["measurement"])
    _check_assessment(assessment)
    if assessment.chunk_id and assessment.measurement is None:
        request_job(scope, JobKind.MEASURE_ASSESSMENT, assessment.id)
    request_updates(scope, earlier_resident_id, assessment.resident_id)


def correct_assessment(
    scope: TenantSession,
    assessment: Assessment,
    correction: schemas.AssessmentCorrection,
) -> None:
    if correction.recorded_at:
        resident_id = correction.resident_id or assessment.resident_id
        owner = (
            scope.get(Resident, resident_id) if resident_id else get_organisation(scope)
        )
        recorded_at = to_utc(correction.recorded_at, owner.zone)
        # A form sends the unchanged time back without its seconds.
        if recorded_at != assessment.recorded_at.replace(second=0, microsecond=0):
            check_not_future(recorded_at)
            if assessment.chunk_id:
                check_consent(scope, resident_id, recorded_at, field="recorded_at")
            assessment.recorded_at = recorded_at
            assessment.changed_at, assessment.review = get_utc_now(), None
    change_assessment(scope, assessment, correction)


def check_not_future(recorded_at: datetime) -> None:
    if recorded_at > get_utc_now() + MAX_CLOCK_LEAD:
        raise InputError("is in the future", field="recorded_at")


def list_training_statuses(scope: TenantSession) -> list[schemas.EcogTrainingStatusOut]:
    rows = {row.rater: row for row in scope.all(select(EcogTrainingStatus))}
    return [
        schemas.EcogTrainingStatusOut.model_validate(
            rows.get(rater) or {"rater": rater}
        )
        for rater in Rater
    ]


def get_cohort(scope: TenantSession) -> schemas.CohortOut:
    stored = scope.first(select(CohortAnalysis.result))
    return schemas.CohortOut.model_validate(stored or {})


def _check_assessment(assessment: Assessment) -> None:
    completed = assessment.completion is AssessmentCompletion.COMPLETED
    if completed and not (assessment.chunk_id or assessment.measurement):
        message = (
            "has no recording or time for this task; discard it and enter the result "
            "again"
        )
        raise InputError(message, field="completion")
    is_kinect = assessment.method is AssessmentMethod.KINECT
    if assessment.is_reference and not (completed and is_kinect):
        message = "only a completed Kinect recording can be a healthy reference"
        raise InputError(message, field="is_reference")


def list_waiting(scope: TenantSession, limit: int) -> tuple[Sequence[Assessment], int]:
    """Return the newest recordings that lack a task or a resident, and their total."""
    waiting = select_assessments().where(IS_WAITING)
    return scope.all(waiting.limit(limit)), scope.count(waiting)


def get_mobility_statuses(
    scope: TenantSession, resident_ids: Collection[UUID]
) -> dict[UUID, MobilityStatus]:
    rows = scope.all(
        select(MobilityStatus).where(MobilityStatus.resident_id.in_(resident_ids))
    )
    return {row.resident_id: row for row in rows}
