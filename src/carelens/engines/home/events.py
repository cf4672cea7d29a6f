"""Room events indexed by sensor: the input format of the home engine."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from carelens.core.arrays import Flags, Ints
from carelens.core.samples import Samples
from carelens.core.wall_clock import to_local_minutes
from carelens.engines.home.plan import HomePlan
from carelens.engines.home.sensors import MAX_SENSORS, Sensor

NO_ROOM = -1


@dataclass(frozen=True, eq=False)
class RoomEvents:
    """Room events in time order. `minute_of_day` is in the resident's time zone."""

    sensors: tuple[Sensor, ...]
    time_us: Ints
    sensor_index: Ints
    minute_of_day: Ints

    def __len__(self) -> int:
        return len(self.time_us)

    @cached_property
    def rooms(self) -> tuple[str, ...]:
        return list_rooms(self.sensors)

    @cached_property
    def room_index(self) -> Ints:
        """Each event's index in `rooms`, or NO_ROOM for an exit or contact sensor."""
        room_indices = [
            self.rooms.index(sensor.room) if sensor.is_motion_sensor else NO_ROOM
            for sensor in self.sensors
        ]
        return np.array(room_indices, np.int64)[self.sensor_index]

    def mask_by_sensor(self, predicate: Callable[[Sensor], bool]) -> Flags:
        return np.array(list(map(predicate, self.sensors)), bool)[self.sensor_index]

    def select_rows(self, rows: NDArray[Any]) -> RoomEvents:
        return RoomEvents(
            self.sensors,
            self.time_us[rows],
            self.sensor_index[rows],
            self.minute_of_day[rows],
        )


def read_events(samples: Samples, zone: tzinfo, plan: HomePlan) -> RoomEvents:
    """Return the events of the counted sensors. `samples` must be in time order.

    Above MAX_SENSORS, only the sensors with the most events are read.
    """
    names = samples.texts["room"].tolist() if len(samples) else []
    kinds = samples.texts["kind"].tolist() if "kind" in samples.texts else None
    sources = list(zip(names, kinds or [""] * len(names), strict=True))
    top_sources = Counter(sources).most_common(MAX_SENSORS)
    sensor_by_source = {
        source: plan.resolve_sensor(*source) for source, _ in top_sources
    }
    sensors = tuple(
        sorted({sensor for sensor in sensor_by_source.values() if sensor.is_counted})
    )
    index_by_source = {
        source: sensors.index(sensor)
        for source, sensor in sensor_by_source.items()
        if sensor.is_counted
    }
    sensor_index = np.array(
        [index_by_source.get(source, -1) for source in sources], np.int64
    )
    retained_rows = np.flatnonzero(sensor_index >= 0)
    # Sort simultaneous events by sensor, so the order is independent of arrival order.
    retained_rows = retained_rows[
        np.lexsort((sensor_index[retained_rows], samples.time_us[retained_rows]))
    ]
    time_us = samples.time_us[retained_rows]
    return RoomEvents(
        sensors, time_us, sensor_index[retained_rows], to_local_minutes(time_us, zone)
    )


def list_rooms(sensors: Sequence[Sensor]) -> tuple[str, ...]:
    return tuple(sorted({sensor.room for sensor in sensors if sensor.is_motion_sensor}))


def format_minute_of_day(minute: int) -> str:
    return f"{minute // 60 % 24:02}:{minute % 60:02}"
