"""Sends a visit to review when its audit job has stopped after its last attempt."""

from sqlalchemy import select

from carelens_services.care.visits.models import Visit
from carelens_services.care.visits.states import Stage
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import MAX_ATTEMPTS, Job, JobState


def flag_failed_audits(scope: TenantSession) -> None:
    exhausted_jobs = (
        select(Job)
        .join(Visit, Visit.id == Job.subject_id)
        .where(Job.kind == JobKind.AUDIT_VISIT, Job.attempts >= MAX_ATTEMPTS)
        .where(Visit.stage == Stage.CHECKING)
        .order_by(Visit.id)
    )
    for job in scope.all(exhausted_jobs):
        if job.state is JobState.FAILED:
            scope.get(Visit, job.subject_id, lock=True).has_audit_failed = True
