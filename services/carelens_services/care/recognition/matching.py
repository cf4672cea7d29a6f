"""Finds the visits and labels that new or reassigned wearable data affects."""

from uuid import UUID

from carelens.core.clock import from_us
from carelens.core.streams import Stream
from carelens_services.care.recognition.model_selection import (
    request_training,
    select_caregiver_models,
)
from carelens_services.care.recognition.training_manifest import TrainingManifest
from carelens_services.care.visits.windows import list_attendances_during
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.telemetry.labels.models import LabelKind
from carelens_services.telemetry.labels.service import list_labels


def match_wearable_data(context: JobContext) -> None:
    """Handle a change of assignment or handedness. Routing handles new samples."""
    with context.open_final_scope() as scope:
        request_wearable_jobs(
            scope, context.subject_id, context.start_us, context.end_us
        )


def request_wearable_jobs(
    scope: TenantSession, caregiver_id: UUID, start_us: int, end_us: int
) -> None:
    """Request the audits and the training that the samples in this interval affect."""
    for attendance in list_attendances_during(
        scope, caregiver_id, from_us(start_us), from_us(end_us)
    ):
        request_job(scope, JobKind.AUDIT_VISIT, attendance.visit_id)
    labels = list_labels(
        scope, caregiver_id, Stream.IMU, LabelKind.ACTIVITY, start_us, end_us
    )
    # Reassigning a device also moves its labels, so check those that the model was
    # trained on.
    if not labels and (
        latest_model := scope.first(select_caregiver_models(scope, caregiver_id))
    ):
        trained_intervals = TrainingManifest.model_validate(
            latest_model.trained_on
        ).lessons.get(caregiver_id)
        labels = trained_intervals.bouts if trained_intervals else []
    if any(label.start_us < end_us and label.end_us > start_us for label in labels):
        request_training(scope)
