from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends

from carelens_services.care.recognition import enrolment, schemas
from carelens_services.care.recognition.training_manifest import load_labelled_intervals
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.http.access import VisitStaffSession
from carelens_services.organisation.people.models import Caregiver
from carelens_services.platform.errors import NotFoundError
from carelens_services.platform.schemas import to_utc
from carelens_services.telemetry.labels.models import LabelSource

router = APIRouter(prefix="/caregivers/{caregiver_id}", tags=["enrolment"])


def _get_enrolling_caregiver(caregiver_id: UUID, scope: VisitStaffSession) -> Caregiver:
    caregiver = scope.get(Caregiver, caregiver_id)
    if caregiver.user_id == scope.user.id or scope.user.may_act_as(Role.COORDINATOR):
        return caregiver
    raise NotFoundError("No such caregiver.")


EnrollingCaregiver = Annotated[
    Caregiver, Depends(_get_enrolling_caregiver, scope="function")
]


@router.get("/enrolment")
def read_enrolment(
    caregiver: EnrollingCaregiver, scope: VisitStaffSession
) -> schemas.EnrolmentProgress:
    """Whether their devices are sending, what is recorded and what is still missing."""
    return enrolment.build_enrolment_progress(scope, caregiver)


@router.post("/enrolment/take", status_code=201)
def start_recording(
    body: schemas.NewEnrolmentRecording,
    caregiver: EnrollingCaregiver,
    scope: VisitStaffSession,
) -> schemas.EnrolmentRecordingOut:
    recording = enrolment.start_recording(scope, caregiver, body.task)
    return schemas.EnrolmentRecordingOut.model_validate(recording)


@router.post("/enrolment/take/stop", status_code=201)
def stop_recording(
    caregiver: EnrollingCaregiver, scope: VisitStaffSession
) -> schemas.LabelOut:
    """Labels the time since the start, less three seconds at each end."""
    label = enrolment.stop_recording(scope, caregiver)
    return enrolment.to_label_schema(label, load_labelled_intervals(scope, caregiver))


@router.delete("/enrolment/take", status_code=204)
def discard_recording(caregiver: EnrollingCaregiver, scope: VisitStaffSession) -> None:
    if recording := enrolment.find_active_recording(scope, caregiver):
        scope.session.delete(recording)


@router.post("/labels", status_code=201)
def add_label(
    body: schemas.NewLabel, caregiver: EnrollingCaregiver, scope: VisitStaffSession
) -> schemas.LabelOut:
    """Adds an enrolment recording, for a client that times it itself."""
    zone = scope.user.organisation.zone
    start, end = to_utc(body.starts_at, zone), to_utc(body.ends_at, zone)
    label = enrolment.label_interval(
        scope, caregiver.id, body.task, start, end, LabelSource.ENROLMENT
    )
    return enrolment.to_label_schema(label, load_labelled_intervals(scope, caregiver))


@router.delete("/labels/{label_id}", status_code=204)
def remove_label(
    label_id: UUID, caregiver: EnrollingCaregiver, scope: VisitStaffSession
) -> None:
    enrolment.remove_label(scope, caregiver, label_id)
