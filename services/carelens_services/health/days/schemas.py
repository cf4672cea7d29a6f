from datetime import date
from typing import Any
from uuid import UUID

from pydantic import Field

from carelens.core.levels import DayLabel, Level
from carelens_services.platform.listing import FormatQuery
from carelens_services.platform.schemas import Day, Name, Schema


class DaysQuery(FormatQuery):
    until: Day | None = None
    count: int = Field(56, ge=1, le=1000)


class DayOut(Schema):
    day: date
    level: Level
    score: float | None = Field(None, description="Higher is worse.")
    coverage: float | None = Field(None, description="The share of the usual data.")
    reasons: list[str] = Field([], description="In plain words.")
    details: dict[str, Any] = Field({}, description="The engine's evidence.")
    model_version: int | None = None
    mark: DayLabel | None = None


class NewMark(Schema):
    first_day: Day
    last_day: Day | None = Field(None, description="If more than one day is meant.")
    mark: DayLabel | None = Field(None, description="None takes a mark away.")

    example = {"first_day": "2027-03-01", "mark": "unwell"}


class NewRestart(Schema):
    since: Day
    reason: Name

    example = {"since": "2027-03-01", "reason": "Camera moved"}


class RestartOut(NewRestart):
    id: UUID
