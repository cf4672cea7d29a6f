"""Spools a hub's events, the reports of its sensors, and heartbeats."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pydantic_core

from carelens.core.clock import get_utc_now
from carelens.core.samples import Samples
from carelens.core.streams import RoomEventKind, Stream
from carelens.edge.client import DeviceClient
from carelens.engines.home.sensors import MAX_SENSORS
from carelens.formats.layouts import MAX_TEXT_LENGTH

log = logging.getLogger(__name__)

HEARTBEAT_INTERVAL_S = 120
_BUSY_RETRY_S = 10
# The sensor's name, its kind and the time in microseconds.
type SensorEvent = tuple[str, RoomEventKind, int]


@dataclass(frozen=True)
class HubSensor:
    """One entry of `POST /api/v1/ingest/rooms/sensors`."""

    name: str
    kind: RoomEventKind
    hardware_id: str | None = None
    area: str | None = None
    outside_door: bool = False
    outdoor: bool = False
    available: bool = True
    battery_percent: float | None = None
    battery_low: bool = False
    last_seen: datetime | None = None


class Publisher:
    """Its methods raise SpoolFullError, so that a source keeps what was not spooled."""

    def __init__(self, client: DeviceClient) -> None:
        self._client = client
        self._sensors: list[HubSensor] = []
        self._heartbeat_due_s = -math.inf

    def add_events(self, events: Sequence[SensorEvent]) -> None:
        if events:
            names, kinds, times_us = zip(*events, strict=True)
            texts = {
                "room": np.array([name[:MAX_TEXT_LENGTH] for name in names], object),
                "kind": np.array([kind.value for kind in kinds], object),
            }
            self._client.add(Stream.ROOMS, Samples(np.array(times_us), texts=texts))

    def publish_sensors(self, sensors: Sequence[HubSensor]) -> None:
        """Report `sensors` if they changed or a heartbeat is due. Call it every second.

        A heartbeat says that movement would have been reported, so it needs an
        available motion sensor.
        """
        by_priority = sorted(
            sensors, key=lambda s: (s.kind is RoomEventKind.UNKNOWN, s.name)
        )
        sensors = [
            replace(s, name=s.name[:MAX_TEXT_LENGTH]) for s in by_priority[:MAX_SENSORS]
        ]
        has_changed = _strip_times(sensors) != _strip_times(self._sensors)
        could_see, can_see = map(_has_available_motion_sensor, (self._sensors, sensors))
        is_due = time.monotonic() >= self._heartbeat_due_s
        if not (has_changed or is_due):
            return
        if has_changed and len(by_priority) > MAX_SENSORS:
            log.warning(
                "only %d of %d sensors are reported", MAX_SENSORS, len(by_priority)
            )
        # During an outage, periodic reports and heartbeats would only fill the spool.
        is_idle = not self._client.spool.list_pending()
        if has_changed or is_idle:
            body = pydantic_core.to_json({"time": get_utc_now(), "sensors": sensors})
            self._client.spool.add(Stream.ROOMS, body, {}, is_sensor_report=True)
        if can_see and is_idle and (is_due or not could_see):
            self._client.add(Stream.ROOMS, Samples(np.zeros(0, np.int64)))
        self._sensors = sensors
        if is_due:
            delay_s = HEARTBEAT_INTERVAL_S if is_idle else _BUSY_RETRY_S
            self._heartbeat_due_s = time.monotonic() + delay_s

    def publish_disconnection(self) -> None:
        if self._sensors:
            self.publish_sensors([replace(s, available=False) for s in self._sensors])


def read_percent(value: object) -> float | None:
    """Return `value` as a percentage, or None if it is no number from 0 to 100."""
    try:
        percent = float(str(value))
    except ValueError:
        return None
    return percent if 0 <= percent <= 100 else None


def _has_available_motion_sensor(sensors: Sequence[HubSensor]) -> bool:
    return any(s.available and s.kind is RoomEventKind.MOTION for s in sensors)


def _strip_times(sensors: Sequence[HubSensor]) -> list[HubSensor]:
    return [replace(sensor, last_seen=None) for sensor in sensors]
