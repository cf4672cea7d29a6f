"""Erases the models that were trained on a person's data, and requests retraining."""

import json

from sqlalchemy import delete, select

from carelens_services.care.recognition.model_selection import request_training
from carelens_services.care.recognition.training_manifest import TrainingManifest
from carelens_services.health.assessments.models import (
    Assessment,
    CohortAnalysis,
    EcogTrainingStatus,
    Measurement,
    MobilityStatus,
)
from carelens_services.health.assessments.updates import request_updates
from carelens_services.organisation.people.models import Caregiver, Person
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.model_store.models import ModelKind, StoredModel
from carelens_services.reporting.status.rollback import list_derived_models

ERASED_SUMMARY = "Erased, as it had learned from someone whose data was erased."


def erase_trained_models(scope: TenantSession, person: Person) -> None:
    # A recording may have been used for training under another resident, and reassigned
    # since.
    measurement_ids = select(Measurement.id).join(
        Assessment, Assessment.id == Measurement.assessment_id
    )
    person_measurement_ids = measurement_ids.where(Assessment.resident_id == person.id)
    identifiers = [
        str(person.id),
        *(id.hex for id in scope.all(person_measurement_ids)),
    ]
    organisation_models = select(StoredModel).filter_by(
        subject_id=scope.organisation_id
    )
    affected_models = [
        model
        for model in scope.all(organisation_models)
        if _was_trained_on_any(model, identifiers)
    ]
    for model in affected_models:
        for affected_model in (model, *list_derived_models(scope, model)):
            _erase_model(affected_model)
    scope.session.flush()
    personal_model_ids = select(StoredModel.id).filter_by(subject_id=person.id)
    scope.session.execute(
        delete(StoredModel).where(StoredModel.id.in_(personal_model_ids))
    )
    if isinstance(person, Caregiver):
        request_training(scope)
        return
    uses_affected_model = EcogTrainingStatus.model_id.in_(
        [model.id for model in affected_models]
    )
    scope.session.execute(delete(EcogTrainingStatus).where(uses_affected_model))
    scope.session.execute(delete(CohortAnalysis))
    other_resident_ids = select(MobilityStatus.resident_id).where(
        MobilityStatus.resident_id != person.id
    )
    request_updates(scope, *(scope.all(other_resident_ids) if affected_models else ()))


def _was_trained_on_any(model: StoredModel, identifiers: list[str]) -> bool:
    manifest_json = json.dumps(model.trained_on)
    return any(identifier in manifest_json for identifier in identifiers)


def _erase_model(model: StoredModel) -> None:
    """Clear the model's content.

    The row is kept, so that no later model reuses a version that results cite.
    """
    empty_manifest = TrainingManifest(lessons={}).model_dump(mode="json")
    model.trained_on = (
        empty_manifest
        if model.kind in (ModelKind.ACTIVITY_POOL, ModelKind.ACTIVITY_PERSONAL)
        else {}
    )
    model.data, model.report, model.summary = b"", {}, ERASED_SUMMARY
    model.erased, model.published, model.withdrawn_at = True, False, None
