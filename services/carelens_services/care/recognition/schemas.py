from datetime import datetime
from uuid import UUID

from pydantic import Field

from carelens.core.streams import Placement
from carelens_services.platform.schemas import Name, Schema, Timestamp
from carelens_services.telemetry.labels.models import LabelSource


class NewEnrolmentRecording(Schema):
    task: Name = Field(description="A key from the catalogue, or `other`.")

    example = {"task": "feeding"}


class NewLabel(NewEnrolmentRecording):
    starts_at: Timestamp
    ends_at: Timestamp

    example = {
        "task": "feeding",
        "starts_at": "2027-03-01T09:00",
        "ends_at": "2027-03-01T09:01",
    }


class EnrolmentRecordingOut(Schema):
    task: str
    started_at: datetime


class LabelOut(Schema):
    id: UUID
    task: str
    starts_at: datetime
    seconds: int
    source: LabelSource
    has_samples: bool


class WearableOut(Schema):
    name: str
    placement: Placement | None
    last_sample_at: datetime | None
    is_sending: bool


class TaskProgress(Schema):
    task: str
    name: str
    technique: str
    recordings: int
    seconds: int
    is_enough: bool
    is_learned: bool = Field(description="By the model that would audit them now.")


class EnrolmentProgress(Schema):
    wearables: list[WearableOut]
    tasks: list[TaskProgress]
    take: EnrolmentRecordingOut | None = Field(
        description="The recording that is running."
    )
    latest_labels: list[LabelOut]
    model: str | None
    model_summary: str | None
