"""What ingest calls for each Kinect recording. Keep it light to import."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.health.assessments.models import Assessment
from carelens_services.organisation.people.consent import check_consent
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job


def add_recording(
    scope: TenantSession,
    *,
    chunk_id: int,
    recorded_at: datetime,
    resident_id: UUID | None,
    task: MobilityTask | None,
) -> Assessment:
    """Add an assessment.

    A resent recording only fills in a missing task or resident.
    """
    check_consent(scope, resident_id, recorded_at, get_utc_now(), field="resident_id")
    assessment = scope.first(select(Assessment).filter_by(chunk_id=chunk_id))
    if assessment is None:
        assessment = scope.add(Assessment(chunk_id=chunk_id, recorded_at=recorded_at))
    if not (assessment.resident_id and assessment.task):
        assessment.resident_id = assessment.resident_id or resident_id
        assessment.task = assessment.task or task
        request_job(scope, JobKind.MEASURE_ASSESSMENT, assessment.id)
    return assessment
