"""The models and the assessments that need a person's action."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import aliased, joinedload

from carelens.core.clock import get_utc_now
from carelens.core.levels import Level
from carelens_services.health.assessments.models import (
    Assessment,
    AssessmentState,
    Measurement,
    MobilityStatus,
)
from carelens_services.organisation.people.models import ResidentStatus
from carelens_services.organisation.people.service import (
    get_local_today,
    list_residents,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.model_store.models import StoredModel

MAX_REPEAT_AGE = timedelta(days=30)


def list_unused_newest_models(scope: TenantSession) -> Sequence[StoredModel]:
    """Return each newest version that was rolled back, erased or not good enough."""
    newer = aliased(StoredModel)
    newer_versions = select(newer.id).where(
        newer.kind == StoredModel.kind,
        newer.subject_id == StoredModel.subject_id,
        newer.version > StoredModel.version,
    )
    query = select(StoredModel).where(~StoredModel.published, ~newer_versions.exists())
    is_rolled_back = StoredModel.withdrawn_at.is_not(None)
    return scope.all(
        query.order_by(is_rolled_back.desc(), StoredModel.created_at.desc())
    )


def list_assessments_to_repeat(scope: TenantSession) -> Sequence[Assessment]:
    """Return the recent unusable recordings that no later attempt has replaced."""
    later = aliased(Assessment)
    later_attempts = select(later.id).where(
        later.resident_id == Assessment.resident_id,
        later.task == Assessment.task,
        later.recorded_at > Assessment.recorded_at,
        ~later.discarded,
    )
    query = select(Assessment).where(
        Assessment.recorded_at > get_utc_now() - MAX_REPEAT_AGE,
        Assessment.resident_id.is_not(None),
        Assessment.measurement.has(Measurement.refusal.is_not(None)),
        ~later_attempts.exists(),
    )
    query = query.options(joinedload(Assessment.measurement))
    rows = scope.all(query.order_by(Assessment.recorded_at.desc()))
    return [row for row in rows if row.state is AssessmentState.REFUSED]


def list_mobility_concerns(scope: TenantSession) -> Sequence[MobilityStatus]:
    """Return the statuses at the levels alert and watch, in that order."""
    query = select(MobilityStatus).where(
        MobilityStatus.level.in_([Level.ALERT, Level.WATCH])
    )
    former_ids = [
        resident.id
        for resident in list_residents(scope)
        if resident.get_status(get_local_today(resident))
        in (ResidentStatus.DISCHARGED, ResidentStatus.DECEASED)
    ]
    query = query.where(MobilityStatus.resident_id.not_in(former_ids))
    return scope.all(
        query.order_by(MobilityStatus.level != Level.ALERT, MobilityStatus.day.desc())
    )
