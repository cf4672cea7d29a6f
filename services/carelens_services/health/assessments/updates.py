"""The work that follows any change to a resident's assessments or clinical records."""

from uuid import UUID

from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job

# A visit's recordings and ratings come in together, and one training serves them all.
DEBOUNCE_S = 10


def request_updates(scope: TenantSession, *resident_ids: UUID | None) -> None:
    for resident_id in sorted(filter(None, set(resident_ids))):
        request_job(scope, JobKind.REVIEW_MOBILITY, resident_id)
    for kind in (JobKind.TRAIN_ECOG_MODELS, JobKind.TRAIN_COHORT_GROUPS):
        request_job(scope, kind, scope.organisation_id, delay_s=DEBOUNCE_S)
