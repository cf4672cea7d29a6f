"""The resident's location over time: in a room, out, or with a caregiver."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

import numpy as np

from carelens.core import intervals
from carelens.core.arrays import Flags, Ints, find_runs
from carelens.core.clock import HOUR_US, MINUTE_US
from carelens.core.samples import Samples
from carelens.engines.home.events import NO_ROOM, RoomEvents, read_events
from carelens.engines.home.faults import SensorFault, remove_faulty_events
from carelens.engines.home.plan import HomePlan
from carelens.engines.home.sensors import RoomUse

OUT, VISITED, UNOBSERVED = -2, -3, -4
# A motion sensor near the exit may report this long after the door has shut.
_EXIT_SENSOR_LAG_US = MINUTE_US // 4
# An exit event followed by less inactivity than this is only a door opening.
MIN_OUTING_US = 10 * MINUTE_US
# Inactivity that starts this soon after an exit event may be an outing, so no limit is
# learned from it.
_DOOR_MARGIN_US = 10 * MINUTE_US
# A run of one sensor's events is notable once it has events in this many clock hours.
_MIN_RUN_HOURS = 4
# This many events in quick succession show a person who moves about, and end a run.
_BOUT_EVENT_COUNT, _MAX_BOUT_US = 6, 15 * MINUTE_US
# Caregivers enter before they check in and leave after they check out.
_VISIT_MARGIN_US = 10 * MINUTE_US
# How long after a room's last event the resident is assumed to be still in it.
_ROOM_TIMEOUT_US, _BEDROOM_TIMEOUT_US = 4 * HOUR_US, 12 * HOUR_US


@dataclass(frozen=True, eq=False)
class OccupancyTimeline:
    """The valid events up to `end_us`.

    Per-event arrays have one entry for each event.
    """

    events: RoomEvents
    faults: Sequence[SensorFault]
    visits: Sequence[tuple[int, int]]
    zone: tzinfo
    end_us: int
    sensor_count: int  # Of the whole home, including sensors without events.

    @cached_property
    def next_event_us(self) -> Ints:
        """The time of the event after each event; `end_us` for the last event."""
        return np.append(self.events.time_us, self.end_us)[1:]

    @cached_property
    def is_alone(self) -> Flags:
        return ~self._is_during_visit(self.events.time_us)

    @cached_property
    def is_departure(self) -> Flags:
        """True for an exit followed by inactivity.

        Exits during a care visit are excluded, because they may be the caregiver's.
        """
        time_us = self.events.time_us
        is_exit = self.events.mask_by_sensor(lambda sensor: sensor.is_exit)
        precedes_inactivity = self.next_event_us - time_us >= MIN_OUTING_US
        last_exit_us = np.maximum.accumulate(np.where(is_exit, time_us, -HOUR_US))
        is_candidate = (
            (time_us - last_exit_us <= _EXIT_SENSOR_LAG_US)
            & precedes_inactivity
            & self.is_alone
        )
        is_candidate &= (
            self.events.mask_by_sensor(lambda sensor: sensor.use is RoomUse.OTHER)
            | is_exit
        )
        # Indoor motion within two minutes of a return is not another departure.
        return_us = np.where(is_candidate, self.next_event_us, -HOUR_US)
        return_us = np.append(-HOUR_US, np.maximum.accumulate(return_us))[:-1]
        return np.asarray(
            is_candidate & (is_exit | (time_us - return_us > 2 * MINUTE_US))
        )

    @cached_property
    def is_possible_departure(self) -> Flags:
        """True shortly after an exit event, unless the resident has just come home."""
        time_us = self.events.time_us
        is_exit = self.events.mask_by_sensor(lambda sensor: sensor.is_exit)
        is_return = np.append(False, self.is_departure)[:-1]
        since_exit_us, since_return_us = (
            time_us - np.maximum.accumulate(np.where(mask, time_us, -HOUR_US))
            for mask in (is_exit & self.is_alone, is_return)
        )
        return np.asarray(
            (since_exit_us < _DOOR_MARGIN_US) & (since_return_us > _DOOR_MARGIN_US)
        )

    @cached_property
    def single_sensor_runs(self) -> list[tuple[int, int, int]]:
        """The long runs of sparse events that all come from one sensor.

        Each has its first and last event index, and the time when it became notable.
        """
        time_us = self.events.time_us
        is_continued = np.diff(self.events.sensor_index) == 0
        bout_us = time_us[_BOUT_EVENT_COUNT:] - time_us[:-_BOUT_EVENT_COUNT]
        is_continued[_BOUT_EVENT_COUNT - 1 :] &= bout_us > _MAX_BOUT_US
        first_rows, last_rows = find_runs(is_continued)
        is_long = time_us[last_rows] - time_us[first_rows] > 2 * HOUR_US
        runs = []
        for first_row, last_row in zip(
            first_rows[is_long].tolist(), last_rows[is_long].tolist(), strict=True
        ):
            run_us = time_us[first_row : last_row + 1]
            hour_start_rows = np.unique(run_us // HOUR_US, return_index=True)[1]
            if len(hour_start_rows) >= _MIN_RUN_HOURS:
                notable_us = int(run_us[hour_start_rows[_MIN_RUN_HOURS - 1]])
                runs.append((first_row, last_row, notable_us))
        return runs

    @cached_property
    def last_room_index(self) -> Ints:
        room_index = self.events.room_index
        motion_rows = np.where(room_index != NO_ROOM, np.arange(len(room_index)), 0)
        return room_index[np.maximum.accumulate(motion_rows)]

    @cached_property
    def bathroom_stays(self) -> tuple[Ints, Ints]:
        """The first and last event index of each bathroom stay.

        A stay lasts until the next event outside the bathroom.
        """
        is_in_bathroom = self.events.mask_by_sensor(
            lambda sensor: sensor.use is RoomUse.BATHROOM
        )
        first_rows, end_rows = find_runs(is_in_bathroom & self.is_alone)
        return first_rows, end_rows - 1

    def locate_resident(self, time_us: Ints) -> Ints:
        """Return a room index, OUT, VISITED or UNOBSERVED for each of `time_us`."""
        locations = np.full(len(time_us), UNOBSERVED)
        if len(self.events):
            last_rows = np.searchsorted(self.events.time_us, time_us, side="right") - 1
            is_in_bedroom = self.events.mask_by_sensor(
                lambda sensor: sensor.use is RoomUse.BEDROOM
            )[last_rows]
            timeout_us = np.where(is_in_bedroom, _BEDROOM_TIMEOUT_US, _ROOM_TIMEOUT_US)
            is_recent = time_us - self.events.time_us[last_rows] <= timeout_us
            has_room = (
                (last_rows >= 0)
                & is_recent
                & (self.last_room_index[last_rows] != NO_ROOM)
            )
            locations[has_room] = self.last_room_index[last_rows][has_room]
            locations[(last_rows >= 0) & self.is_departure[last_rows]] = OUT
        locations[self._is_during_visit(time_us)] = VISITED
        return locations

    def _is_during_visit(self, time_us: Ints) -> Flags:
        return intervals.contains_times(intervals.from_pairs(self.visits), time_us)


def build_occupancy_timeline(
    samples: Samples,
    zone: tzinfo,
    plan: HomePlan,
    end_us: int,
    visits: Sequence[tuple[int, int]] = (),
) -> OccupancyTimeline:
    events, faults = remove_faulty_events(read_events(samples, zone, plan))
    padded_visits = [
        (visit_start_us - _VISIT_MARGIN_US, visit_end_us + _VISIT_MARGIN_US)
        for visit_start_us, visit_end_us in visits
    ]
    sensor_count = max(
        len(events.sensors), sum(sensor.is_in_service for sensor in plan.sensors)
    )
    return OccupancyTimeline(
        events, faults, sorted(padded_visits), zone, end_us, sensor_count
    )
