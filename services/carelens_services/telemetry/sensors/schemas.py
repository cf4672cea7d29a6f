from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, Field

from carelens.core.clock import EARLIEST_US, LATEST_US, from_us
from carelens.core.streams import RoomEventKind
from carelens.engines.home.sensors import MAX_SENSORS, RoomUse, Sensor, normalise_name
from carelens_services.platform.schemas import Name, Schema

NormalisedName = Annotated[Name, AfterValidator(normalise_name)]
HubTime = Annotated[
    AwareDatetime, Field(gt=from_us(EARLIEST_US), lt=from_us(LATEST_US))
]
# Removed sensors keep their records.
MAX_RECORDS = 10 * MAX_SENSORS


class SensorSetting(Schema):
    name: NormalisedName = Field(description="The `room` of its events.")
    sent_as: RoomEventKind = Field(RoomEventKind.MOTION, description="Their `kind`.")
    room: NormalisedName
    use: RoomUse
    kind: RoomEventKind
    ignored: bool = False
    outdoor: bool = Field(False, description="Its events are not the resident's.")
    removed: bool = Field(False, description="Past events count; no more are expected.")

    def to_engine_sensor(self) -> Sensor:
        return Sensor(**self.model_dump(include=set(SensorSetting.model_fields)))


class SensorSettings(Schema):
    example = {
        "sensors": [
            {"name": "pir 2", "room": "wc", "use": "bathroom", "kind": "motion"}
        ]
    }

    sensors: list[SensorSetting] = Field(max_length=MAX_RECORDS)


class ReportedSensor(Schema):
    name: NormalisedName = Field(description="The `room` of its events.")
    kind: RoomEventKind = Field(description="Their `kind`.")
    hardware_id: Name | None = Field(None, description="Unchanged by a rename.")
    area: Name | None = Field(None, description="The hub's name for its room.")
    outside_door: bool = False
    outdoor: bool = False
    available: bool = True
    battery_percent: float | None = Field(None, ge=0, le=100)
    battery_low: bool = False
    last_seen: HubTime | None = None


class SensorReport(Schema):
    """All of a hub's sensors. One that it no longer lists becomes unavailable."""

    time: HubTime
    sensors: list[ReportedSensor] = Field(max_length=MAX_SENSORS)
