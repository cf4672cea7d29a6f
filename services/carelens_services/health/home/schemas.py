from datetime import date, datetime
from enum import StrEnum
from typing import Self

from pydantic import Field, model_validator

from carelens.engines.home.faults import FaultKind
from carelens.engines.home.limits import LimitName
from carelens.engines.home.plan import HomePlan
from carelens.engines.home.sensors import MAX_SENSORS
from carelens.engines.home.urgent import UrgentEventKind
from carelens_services.platform.schemas import Schema
from carelens_services.telemetry.sensors.schemas import (
    MAX_RECORDS,
    NormalisedName,
    SensorSetting,
)


class Door(Schema):
    between: list[NormalisedName] = Field(min_length=2, max_length=2)

    @model_validator(mode="after")
    def _check_rooms_differ(self) -> Self:
        if self.between[0] == self.between[1]:
            raise ValueError("a door joins two different rooms")
        return self


class ActivityRooms(Schema):
    name: NormalisedName
    rooms: list[NormalisedName] = Field(min_length=1, max_length=MAX_SENSORS)


class FloorPlan(Schema):
    """What staff know of a home. Whatever is left out is guessed or learned."""

    example = {
        "sensors": [
            {"name": "pir 2", "room": "wc", "use": "bathroom", "kind": "motion"}
        ],
        "doors": [{"between": ["hall", "wc"]}, {"between": ["hall", "kitchen"]}],
        "pet": True,
    }

    sensors: list[SensorSetting] = Field([], max_length=MAX_RECORDS)
    doors: list[Door] = Field([], max_length=MAX_RECORDS, description="All, or none.")
    activities: list[ActivityRooms] = Field([], max_length=MAX_SENSORS)
    shared: bool = Field(False, description="Someone else lives here too.")
    pet: bool = False

    def to_engine_plan(self) -> HomePlan:
        return HomePlan(
            tuple(sensor.to_engine_sensor() for sensor in self.sensors),
            frozenset(frozenset(door.between) for door in self.doors) or None,
            {activity.name: tuple(activity.rooms) for activity in self.activities},
            self.shared,
            self.pet,
        )


class SettingSource(StrEnum):
    NAME = "name"
    HUB = "hub"
    STAFF = "staff"


class SensorOut(SensorSetting):
    last_fired_at: datetime | None = None
    fault: FaultKind | None = None
    fault_words: str = ""
    faulty_since: datetime | None = None
    source: SettingSource = SettingSource.NAME
    last_contact_at: datetime | None = None
    battery_percent: int | None = None
    battery_low_since: datetime | None = None
    available: bool | None = Field(None, description="None if no hub reports it.")


class InstalledSensor(SensorOut):
    is_tested: bool = Field(description="It has fired since the walk test began.")


class ReadinessCheck(Schema):
    is_met: bool
    words: str


class InstallationOut(Schema):
    is_ready: bool
    checks: list[ReadinessCheck]
    walk_test_at: datetime | None
    sensors: list[InstalledSensor]


class LimitMode(StrEnum):
    LEARNED = "learned"
    FIXED = "fixed"
    OFF = "off"


class LimitChange(Schema):
    example = {"limit": "stillness", "mode": "fixed", "minutes": 240}

    limit: LimitName
    mode: LimitMode
    minutes: int | None = Field(
        None, description="For `fixed`. For `rising`, minutes after midnight."
    )


class LimitOut(LimitChange):
    words: str = Field(description="The limit that applies now.")
    learned_words: str
    false_alarm_count: int = Field(description="That `proposed_minutes` would prevent.")
    proposed_minutes: int | None


class WeekOut(Schema):
    """Means of the week's days with data, except `rise_minute`, which is a median."""

    monday: date
    day_count: int
    rise_minute: float | None = Field(description="Minutes after midnight.")
    outings: float | None = Field(description="None without an outside door sensor.")
    night_bathroom_visits: float | None
    kitchen_minutes: float | None
    active_minutes: float | None


class RoomOut(Schema):
    name: str
    minutes: int
    usual_minutes: int | None = Field(description="In the same hours of a usual day.")
    share: float | None = Field(
        description="Of the day's disagreement with the routine; below 0 for less time."
    )


class InconsistencyOut(Schema):
    at: datetime
    kind: str
    room: str
    words: str


class UrgentEventOut(Schema):
    kind: UrgentEventKind
    words: str


class HomeStateOut(Schema):
    looked_at: datetime
    whereabouts: str
    concerns: list[UrgentEventOut] = Field(
        description="Urgent findings that still hold."
    )
    day: date = Field(description="Of `rooms`: today, or the last day with events.")
    rooms: list[RoomOut]
    off_routine: bool
    doors: list[Door]
    activities: list[ActivityRooms]
    findings: list[InconsistencyOut] = Field(
        description="Of that day and the one before."
    )
    sensors: list[SensorOut]
    limits: list[str] = Field(description="What would raise an urgent alert.")
    model_version: int | None
