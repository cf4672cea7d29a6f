from datetime import datetime
from enum import StrEnum
from uuid import UUID

from pydantic import Field

from carelens_services.health.assessments.schemas import (
    NewTrial,
    OfflineSubmission,
    TimedPhase,
)
from carelens_services.health.checks.models import CheckKind, SoftSign
from carelens_services.platform.schemas import EXAMPLE_ID, Note, Schema


class NewConcern(OfflineSubmission):
    visit_id: UUID
    signs: list[SoftSign] = Field([], max_length=len(SoftSign))
    has_fallen: bool = False
    is_as_usual: bool = Field(
        False, description="Answers a request, and alerts nobody."
    )
    note: Note = ""

    example = {"visit_id": EXAMPLE_ID, "signs": ["sleepy", "eating_less"]}


class ConcernReceipt(Schema):
    id: UUID


class ConcernOut(Schema):
    id: UUID
    author_id: UUID
    signs: list[SoftSign]
    has_fallen: bool
    is_as_usual: bool
    note: str
    observed_at: datetime


class NewVisitTrial(NewTrial, OfflineSubmission):
    visit_id: UUID

    example = {"visit_id": EXAMPLE_ID, "task": "tug", "duration_s": 11.4}


class TrialReceipt(Schema):
    """What the caregiver timed, with no comparison, flag or score."""

    id: UUID
    refusal: str | None = Field(description="What to redo.")
    phases: list[TimedPhase]


class NewCheckRequest(Schema):
    kind: CheckKind

    example = {"kind": "tug"}


class RequestState(StrEnum):
    WAITING = "waiting"
    OVERDUE = "overdue"
    ANSWERED = "answered"


class CheckRequestOut(Schema):
    id: UUID
    kind: CheckKind
    state: RequestState
    created_at: datetime
    due_at: datetime = Field(
        description="The end of the next visit, or a week on if none is planned."
    )
    has_visit: bool
    answer: str = ""
    assessment_id: UUID | None = None
