from datetime import datetime
from enum import StrEnum
from uuid import UUID

from pydantic import Field

from carelens.core.levels import Level
from carelens_services.health.checks.schemas import CheckRequestOut
from carelens_services.organisation.alerts.kinds import (
    AlertKind,
)
from carelens_services.organisation.alerts.models import (
    AlertOutcome,
    AlertState,
    Severity,
)
from carelens_services.organisation.people.models import ResidentStatus
from carelens_services.platform.schemas import NamedRef, Schema


class PriorityGroup(StrEnum):
    """The sections of a clinician's Today, in order."""

    ATTENTION = "attention"
    ANSWERED = "answered"
    CANNOT_SEE = "cannot_see"
    NOT_AT_HOME = "not_at_home"
    AS_USUAL = "as_usual"
    UNMONITORED = "unmonitored"


class CaseAlert(Schema):
    id: UUID
    kind: AlertKind
    severity: Severity
    state: AlertState
    summary: str
    page: str
    owner: NamedRef | None = None
    is_ongoing: bool = Field(description="Whether its finding still holds.")
    created_at: datetime
    snoozed_until: datetime | None
    closed_at: datetime | None
    outcome: AlertOutcome | None
    note: str


class StreamStatus(Schema):
    source: str = Field(description="weakness, home or mobility; empty for a mark.")
    group: PriorityGroup
    level: Level
    sentence: str
    is_urgent: bool = False
    obstacle: str = Field("", description="Why a flagged source also cannot see now.")


class ResidentPriority(Schema):
    """One resident's highest-priority result."""

    resident: NamedRef
    clinician_id: UUID | None
    level: Level = Field(description="`no_data` if we cannot see how they are today.")
    is_urgent: bool
    source: str = Field(description="weakness, home or mobility.")
    sentence: str
    page: str
    trend: list[float | None] = Field(description="The oldest first; null is a gap.")
    trend_of: str
    also: list[str] = Field(description="Other sources that are flagged too.")
    blind_spots: list[str] = Field(
        description="Sources that should have data and do not."
    )
    group: PriorityGroup
    status: ResidentStatus
    timezone: str
    streams: list[StreamStatus]
    alerts: list[CaseAlert] = Field(
        description="The open ones, and closed ones whose finding still holds."
    )
    requests: list[CheckRequestOut] = Field(description="Checks asked of caregivers.")
    flags: list[str] = Field(description="What stands without being a change.")


class ChecklistStep(Schema):
    title: str
    page: str
    is_done: bool


class Checklist(Schema):
    visits: list[ChecklistStep]
    health: list[ChecklistStep]
