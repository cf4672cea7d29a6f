from datetime import date
from enum import StrEnum

from pydantic import Field

from carelens.core.levels import Level
from carelens_services.organisation.notes.schemas import NoteOut
from carelens_services.platform.schemas import NamedRef, Schema
from carelens_services.reporting.today.schemas import (
    CaseAlert,
    ResidentPriority,
)


class EventCategory(StrEnum):
    """The rows of the timeline, in order."""

    WEAKNESS = "Weakness"
    HOME = "Home"
    MOBILITY = "Mobility"
    CONCERNS = "Reported"
    MARKS = "Marked"
    ECOG = "Rated ECOG"
    WEIGHT = "Weight, kg"
    HOSPITAL = "Hospital"
    THERAPY = "Therapy"
    VISITS = "Visits"
    NOTES = "Notes"
    WHEREABOUTS = "Whereabouts"


class TimelineEvent(Schema):
    category: EventCategory
    day: date
    text: str
    level: Level | None = None
    figure: str = Field("", description="A grade or a weight, for a chart to print.")


class Handover(Schema):
    """Only clinicians get health results and clinical notes."""

    resident: NamedRef
    first_day: date
    last_day: date
    status: ResidentPriority | None
    alerts: list[CaseAlert] = Field(description="All open ones, snoozed too.")
    closed_alerts: list[CaseAlert] = Field(description="Of the last seven days.")
    events: list[TimelineEvent]
    recent_events: list[TimelineEvent] = Field(
        description="Those of the last seven days that are not routine, newest first."
    )
    notes: list[NoteOut]
