"""Unpublishing a model, so that the previous version is used, and restoring it."""

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens_services.care.recognition.model_selection import request_training
from carelens_services.health.assessments.models import (
    RATER_BY_MODEL_KIND,
    EcogTrainingStatus,
    MobilityStatus,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.model_store.models import ModelKind, StoredModel
from carelens_services.platform.model_store.service import get_current_model


def can_roll_back(model: StoredModel) -> bool:
    """Return whether `model` supports rollback.

    Other kinds derive from a resident's baseline, which a clinician restarts.
    """
    return (
        model.kind
        in (
            ModelKind.ACTIVITY_POOL,
            ModelKind.ACTIVITY_PERSONAL,
            ModelKind.WEAKNESS_CLASSIFIER,
        )
        or model.kind in RATER_BY_MODEL_KIND
    )


def has_rolled_back_model(scope: TenantSession, kind: ModelKind) -> bool:
    query = select(StoredModel.id).filter_by(kind=kind, erased=False)
    return scope.first(query.where(StoredModel.withdrawn_at.is_not(None))) is not None


def roll_back_model(scope: TenantSession, model: StoredModel) -> None:
    """Unpublish `model` and the models derived from it.

    Past results are kept. Only new data trains the model again.
    """
    if not can_roll_back(model):
        raise ConflictError("Restart the resident's baseline to replace this model.")
    if not model.published:
        raise ConflictError("This version is not in use.")
    for affected_model in (model, *list_derived_models(scope, model)):
        if affected_model.published:
            affected_model.published, affected_model.withdrawn_at = False, get_utc_now()
    _apply_model_change(scope, model)


def restore_model(scope: TenantSession, model: StoredModel) -> None:
    if model.withdrawn_at is None:
        raise ConflictError("This version was not rolled back.")
    for affected_model in (model, *list_derived_models(scope, model)):
        if affected_model.withdrawn_at:
            affected_model.published, affected_model.withdrawn_at = True, None
    _apply_model_change(scope, model)


def list_derived_models(scope: TenantSession, model: StoredModel) -> list[StoredModel]:
    pool_id = StoredModel.trained_on["pool_id"].as_string()
    personal_models = select(StoredModel).filter_by(kind=ModelKind.ACTIVITY_PERSONAL)
    return list(scope.all(personal_models.where(pool_id == str(model.id))))


def _apply_model_change(scope: TenantSession, model: StoredModel) -> None:
    if model.kind == ModelKind.ACTIVITY_POOL:
        request_training(scope)
    if rater := RATER_BY_MODEL_KIND.get(model.kind):
        active_model = get_current_model(scope, model.kind, model.subject_id)
        for training_status in scope.all(
            select(EcogTrainingStatus).filter_by(rater=rater)
        ):
            training_status.model_id = active_model.id if active_model else None
            training_status.explanation = (
                active_model.summary if active_model else "An admin rolled it back."
            )
        for resident_id in scope.all(select(MobilityStatus.resident_id)):
            request_job(scope, JobKind.REVIEW_MOBILITY, resident_id)
