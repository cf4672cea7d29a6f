from datetime import date, time
from enum import StrEnum, auto
from typing import Annotated, Literal
from uuid import UUID

from pydantic import AfterValidator, Field

from carelens_services.care.tasks.schemas import PlannedTask, PlannedTasks
from carelens_services.care.visits.schemas import CaregiverIds
from carelens_services.platform.schemas import EXAMPLE_ID, Day, Name, Schema


def _validate_naive_time(value: time) -> time:
    if value.tzinfo:
        raise ValueError("is in the resident's time zone, so it takes no offset")
    return value


class PlanFields(Schema):
    rrule: Name | None = Field(None, examples=["FREQ=WEEKLY;BYDAY=MO,TH"])
    weekdays: list[Literal["MO", "TU", "WE", "TH", "FR", "SA", "SU"]] = Field(
        [], description="A short way to give a weekly rule. `rrule` wins."
    )
    first_day: Day | None = Field(
        None,
        description="Default: today. In a change, the old terms hold until then.",
    )
    last_day: Day | None = None
    start_time: Annotated[time, AfterValidator(_validate_naive_time)]
    minutes: int = Field(ge=1, le=24 * 60)
    caregiver_ids: CaregiverIds
    tasks: PlannedTasks = []

    example = {
        "weekdays": ["MO", "TH"],
        "start_time": "09:00",
        "minutes": 30,
        "caregiver_ids": [EXAMPLE_ID],
        "tasks": [{"task": "feeding", "min_minutes": 10}],
    }


class NewPlan(PlanFields):
    resident_id: UUID

    example = {**PlanFields.example, "resident_id": EXAMPLE_ID}


class PlanOut(Schema):
    id: UUID
    resident_id: UUID
    rrule: str
    first_day: date
    last_day: date | None
    start_time: time
    minutes: int
    caregiver_ids: list[UUID]
    tasks: list[PlannedTask]


class VisitEffect(StrEnum):
    ADDED = auto()
    CHANGED = auto()
    REMOVED = auto()
    # Arranged by hand, so it keeps its own time and caregivers.
    KEPT = auto()


class AffectedVisit(Schema):
    day: date
    effect: VisitEffect
    is_arranged_by_hand: bool
    before: str | None
    after: str | None
