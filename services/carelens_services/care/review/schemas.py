from calendar import monthrange
from datetime import date, datetime
from enum import StrEnum, auto
from typing import Literal, Self
from uuid import UUID

from pydantic import Field, model_validator

from carelens_services.care.visits.states import Ruling, TaskOutcome
from carelens_services.platform.listing import FormatQuery
from carelens_services.platform.schemas import (
    EXAMPLE_ID,
    Day,
    Explanation,
    Name,
    Note,
    Schema,
    Timestamp,
)

MAX_PERIOD_DAYS = 366


class Decision(Schema):
    reason: Name = Field(description="The key of a reason in the visit policy.")
    note: Note = Field("", description="Needed when the reason is `other`.")
    audit_id: int | None = Field(
        None, description="The result that was looked at. Refused if there is a newer."
    )


class TaskDecision(Decision):
    ruling: Literal[Ruling.DONE, Ruling.PARTLY_DONE, Ruling.NOT_DONE, Ruling.EXCUSED]
    stretch_starts_at: Timestamp | None = Field(
        None, description="With its end, marks time that becomes a training label."
    )
    stretch_ends_at: Timestamp | None = None
    stretch_task: Name | None = Field(
        None, description="What was being done then. Default: this task, if done."
    )
    stretch_caregiver_id: UUID | None = Field(None, description="If two attended.")

    example = {"ruling": "done", "reason": "resident_or_family_confirmed"}


class AttendanceDecision(Decision):
    ruling: Literal[
        Ruling.ATTENDED, Ruling.LATE, Ruling.MISSED, Ruling.EXCUSED, Ruling.MISTAKEN
    ] = Field(description="`mistaken` takes their check-in away, and so does `missed`.")
    checked_in_at: Timestamp | None = None
    checked_out_at: Timestamp | None = None

    example = {
        "ruling": "attended",
        "reason": "forgot_to_tap",
        "checked_out_at": "2027-03-01T09:30",
    }


class UnassignedVisitDecision(Decision):
    ruling: Literal[Ruling.MISSED, Ruling.EXCUSED]

    example = {"ruling": "missed", "reason": "emergency"}


class Dispute(Schema):
    task: Name | None = Field(None, description="Default: your times on this visit.")
    note: Explanation

    example = {"task": "feeding", "note": "I helped with the whole meal."}


class BulkAcceptance(Schema):
    visit_ids: list[UUID] = Field(min_length=1, max_length=500)

    example = {"visit_ids": [EXAMPLE_ID]}


class SampleRequest(Schema):
    size: int = Field(5, ge=1, le=100, description="The number of visits to look at.")

    example = {"size": 5}


class SampleReport(Schema):
    """What coordinators decided on the tasks that were drawn at random."""

    upheld: int
    not_upheld: int = Field(description="Decided as not done or partly done.")
    excused: int
    waiting: int


class DayRange(Schema):
    first_day: Day
    last_day: Day

    example = {"first_day": "2027-03-01", "last_day": "2027-03-07"}

    @classmethod
    def from_month(cls, day: date) -> Self:
        """Return the calendar month that contains `day`."""
        day_count = monthrange(day.year, day.month)[1]
        return cls(first_day=day.replace(day=1), last_day=day.replace(day=day_count))

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if not 0 <= (self.last_day - self.first_day).days < MAX_PERIOD_DAYS:
            raise ValueError(
                f"last_day ({self.last_day}) must be on or after first_day "
                f"({self.first_day}), and within a year of it"
            )
        return self


class ReopenRequest(Schema):
    reason: Explanation

    example = {"reason": "A visit was left out"}


class ApprovalPeriodOut(Schema):
    id: UUID
    first_day: date
    last_day: date
    approved_by: UUID
    approved_at: datetime
    reopened_by: UUID | None
    reopened_at: datetime | None
    reopening_reason: str | None


class CompletionGrouping(StrEnum):
    CAREGIVER = auto()
    RESIDENT = auto()
    TASK = auto()
    WEEK = auto()


class CompletionQuery(DayRange, FormatQuery):
    by: CompletionGrouping = CompletionGrouping.CAREGIVER


class CompletionReport(Schema):
    key: str = Field(description="An id, a task's key or a week's Monday.")
    name: str
    completed: int
    failed: int = Field(description="Only what a coordinator has confirmed.")
    share: float | None = Field(description="Completed, of completed and failed.")
    outcomes: dict[TaskOutcome, int]
    evidence_share: float | None = Field(
        description="Confirmed by sensors, of completed."
    )


class HoursQuery(DayRange, FormatQuery):
    by: Literal["caregiver", "resident", "week"] = "caregiver"


class HoursReport(Schema):
    """Visits that are over. A visit with two caregivers counts once for each."""

    key: str = Field(description="An id or a week's Monday.")
    name: str
    visits: int
    planned_minutes: float
    delivered_minutes: float = Field(description="From check-in to check-out.")
    missed: int
    late: int
    short: int
    missed_in_review: int
    late_in_review: int
    short_in_review: int
    supported: int
    unverified: int
    contradicted: int


class CaregiverFigures(Schema):
    hours: HoursReport
    completion: CompletionReport
