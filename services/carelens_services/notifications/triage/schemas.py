from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import AwareDatetime, Field

from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.alerts.models import (
    AlertOutcome,
    AlertState,
    Severity,
)
from carelens_services.platform.outbox.models import Topic
from carelens_services.platform.schemas import EXAMPLE_ID, NamedRef, Note, Schema


class AlertClosure(Schema):
    outcome: AlertOutcome
    note: Note = ""

    example = {"outcome": "confirmed", "note": "Chest infection; the GP has visited."}


class AlertAssignment(Schema):
    user_id: UUID | None = Field(
        None,
        description="None gives it back to the responsible clinician, or the team.",
    )

    example = {"user_id": EXAMPLE_ID}


class Snooze(Schema):
    minutes: int = Field(ge=1, le=7 * 24 * 60)
    note: Note = ""

    example = {"minutes": 60, "note": "The GP calls back after lunch."}


class CaseAnswer(Schema):
    alert_ids: list[UUID] = Field(min_length=1, max_length=50)
    action: Literal["acknowledge", "take", "snooze", "close"]
    shown_at: AwareDatetime | None = Field(
        None,
        description="When you read them. If one has worsened since, the answer is 409.",
    )
    minutes: int = Field(60, ge=1, le=7 * 24 * 60, description="For `snooze`.")
    outcome: AlertOutcome | None = Field(None, description="For `close`.")
    note: Note = ""

    example = {"alert_ids": [EXAMPLE_ID], "action": "acknowledge"}


class AlertOut(Schema):
    id: UUID
    subject_id: UUID
    subject: str = Field(
        "", description="The resident's, device's or caregiver's name."
    )
    kind: str
    audience: Role
    severity: Severity
    state: AlertState
    summary: str
    page: str
    owner: NamedRef | None = Field(
        None, description="The assignee, or else the responsible clinician."
    )
    assignee_id: UUID | None
    created_at: datetime
    started_at: datetime
    last_true_at: datetime
    is_ongoing: bool = Field(description="Whether its finding held at the last check.")
    timezone: str = Field("", description="The resident's, or else the organisation's.")
    acknowledged_at: datetime | None
    acknowledged_by: UUID | None
    snoozed_until: datetime | None
    closed_at: datetime | None
    closed_by: UUID | None
    outcome: AlertOutcome | None
    note: str


class AlertEventOut(Schema):
    at: datetime
    topic: Topic
    user_id: UUID | None = Field(description="None for what Carelens did.")
    detail: str
