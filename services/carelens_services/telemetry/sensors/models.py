from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from carelens.core import intervals
from carelens.core.arrays import Ints
from carelens.core.clock import LATEST_US, from_us, to_us
from carelens.core.streams import RoomEventKind
from carelens.engines.home.sensors import RoomUse, Sensor, SensorKey
from carelens_services.platform.database.tables import Id, TenantModel, make_foreign_key


class RoomSensor(TenantModel):
    """One sensor of a resident's home. `Sensor` describes its settings."""

    __tablename__ = "room_sensors"
    __table_args__ = (UniqueConstraint("resident_id", "name", "sent_as"),)

    id: Mapped[Id]
    resident_id: Mapped[UUID] = make_foreign_key("residents", index=False)
    name: Mapped[str]
    sent_as: Mapped[RoomEventKind]
    kind: Mapped[RoomEventKind]
    room: Mapped[str]
    use: Mapped[RoomUse]
    outdoor: Mapped[bool] = mapped_column(default=False)
    ignored: Mapped[bool] = mapped_column(default=False)
    removed: Mapped[bool] = mapped_column(default=False)
    # Whether staff saved the settings. A hub's report then no longer changes them.
    is_confirmed: Mapped[bool] = mapped_column(default=False)
    last_event_at: Mapped[datetime | None]

    # From the hub's last report. `hub_id` has no foreign key, so it outlives the hub.
    hub_id: Mapped[UUID | None]
    hardware_id: Mapped[str | None]
    reported_at: Mapped[datetime | None]
    last_seen_at: Mapped[datetime | None]
    battery_percent: Mapped[int | None]
    battery_low_since: Mapped[datetime | None]
    # [start_us, end_us] of each unavailable period. An ongoing one ends at LATEST_US.
    outages: Mapped[list[Any]] = mapped_column(default=list)

    @property
    def key(self) -> SensorKey:
        return self.name, self.sent_as

    @property
    def last_contact_at(self) -> datetime | None:
        return max(filter(None, (self.last_event_at, self.last_seen_at)), default=None)

    @property
    def unavailable_since(self) -> datetime | None:
        outages = self.get_outage_intervals()
        return from_us(int(outages[-1, 0])) if LATEST_US in outages else None

    def get_outage_intervals(self) -> Ints:
        """Return the outages. An event after the last report ends an ongoing one."""
        outages = intervals.from_pairs(self.outages)
        if (
            self.reported_at
            and self.last_event_at
            and self.last_event_at > self.reported_at
        ):
            return intervals.compute_union(outages.clip(max=to_us(self.reported_at)))
        return outages

    def to_engine_sensor(self) -> Sensor:
        return Sensor(
            self.name,
            self.sent_as,
            self.kind,
            self.room,
            self.use,
            self.ignored,
            self.outdoor,
            self.removed,
        )

    def apply_settings(self, sensor: Sensor) -> bool:
        """Copy the settings of `sensor`, and return whether any changed."""
        has_changed = (
            sensor != self.to_engine_sensor() or sensor.removed != self.removed
        )
        self.kind, self.room, self.use = sensor.kind, sensor.room, sensor.use
        self.outdoor, self.ignored = sensor.outdoor, sensor.ignored
        self.removed = sensor.removed
        return has_changed
