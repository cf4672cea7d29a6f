"""Selects the stored model for a caregiver's intervals, excluding models trained on
them.
"""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Select, select

from carelens.core import intervals
from carelens_services.care.recognition.training_manifest import (
    TrainingManifest,
    as_intervals,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.model_store.models import ModelKind, StoredModel
from carelens_services.platform.model_store.service import get_current_model

# The delay debounces bursts of labels. It is short while there is no model, because a
# user is waiting.
FIRST_TRAINING_DELAY_S = 4
RETRAINING_DELAY_S = 60


def request_training(scope: TenantSession) -> None:
    has_pool = (
        get_current_model(scope, ModelKind.ACTIVITY_POOL, scope.organisation_id)
        is not None
    )
    delay_s = RETRAINING_DELAY_S if has_pool else FIRST_TRAINING_DELAY_S
    request_job(scope, JobKind.TRAIN_POOL_MODEL, scope.organisation_id, delay_s=delay_s)


def select_caregiver_models(
    scope: TenantSession, caregiver_id: UUID
) -> Select[StoredModel]:
    """Select the caregiver's published personal models and the published pool models,
    newest first.
    """
    return (
        select(StoredModel)
        .where(
            StoredModel.published,
            StoredModel.kind.in_(
                [ModelKind.ACTIVITY_POOL, ModelKind.ACTIVITY_PERSONAL]
            ),
        )
        .where(StoredModel.subject_id.in_([caregiver_id, scope.organisation_id]))
        .order_by(StoredModel.created_at.desc())
    )


def choose_model(
    scope: TenantSession,
    caregiver_id: UUID,
    windows: Sequence[tuple[int, int]],
    previous_model_id: UUID | None,
) -> StoredModel | None:
    """Return the first model that was not trained on `windows`, or None.

    `previous_model_id` is preferred even if it was rolled back, because past visits are
    rescored only on request.
    """
    previous_models = (
        [scope.get(StoredModel, previous_model_id)] if previous_model_id else []
    )
    previous_models = [model for model in previous_models if not model.erased]
    for model in (
        *previous_models,
        *scope.all(select_caregiver_models(scope, caregiver_id)),
    ):
        if not _was_trained_on(scope, model, caregiver_id, windows):
            return model
    return None


def format_model_name(model: StoredModel) -> str:
    model_label = (
        "The agency's model"
        if model.kind == ModelKind.ACTIVITY_POOL
        else "Their own model"
    )
    return f"{model_label}, version {model.version}"


def _was_trained_on(
    scope: TenantSession,
    model: StoredModel,
    caregiver_id: UUID,
    windows: Sequence[tuple[int, int]],
) -> bool:
    manifest = TrainingManifest.model_validate(model.trained_on)
    if labelled_intervals := manifest.lessons.get(caregiver_id):
        overlap = intervals.compute_intersection(
            labelled_intervals.to_intervals(), as_intervals(windows)
        )
        if len(overlap):
            return True
    pool = scope.get(StoredModel, manifest.pool_id) if manifest.pool_id else None
    return bool(pool and _was_trained_on(scope, pool, caregiver_id, windows))
