"""Detect stuck and flapping sensors, whose events are not caused by a person."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from carelens.core import intervals
from carelens.core.arrays import Ints, find_runs
from carelens.core.clock import HOUR_US, MINUTE_US, SECOND_US
from carelens.engines.home.events import RoomEvents
from carelens.engines.home.sensors import Sensor

# Flapping: an event every two seconds for five minutes, a rate that no person sustains.
_FLAPPING_EVENT_COUNT, _FLAPPING_WINDOW_US = 150, 5 * MINUTE_US
# Stuck: the sensor fires periodically or continuously. A person who paces triggers it
# irregularly, with occasional gaps of over three minutes.
_PERIOD_TOLERANCE_US, _MAX_PERIOD_US = 3 * SECOND_US, 10 * MINUTE_US
_MIN_PERIODIC_RUN, _MIN_PERIODIC_EVENTS, _MIN_PERIODIC_US = 5, 12, 30 * MINUTE_US
_MAX_CONTINUOUS_GAP_US, _MIN_CONTINUOUS_US = 3 * MINUTE_US, 2 * HOUR_US
# Real movement in the room interrupts a stuck sensor's period, so fault intervals
# closer than this are merged.
_MERGE_GAP_US = 30 * MINUTE_US


class FaultKind(StrEnum):
    STUCK = "stuck"
    FLAPPING = "flapping"
    DEAD = "dead"
    UNAVAILABLE = "unavailable"


_DESCRIPTIONS = {
    FaultKind.STUCK: "is stuck: it fired without a break",
    FaultKind.FLAPPING: "is flapping: it fired faster than anyone moves",
    FaultKind.DEAD: "is probably dead: it stayed silent while the others fired",
    FaultKind.UNAVAILABLE: "is unavailable: the hub has lost contact with it",
}


@dataclass(frozen=True)
class SensorFault:
    sensor: Sensor
    kind: FaultKind
    start_us: int
    end_us: int

    @property
    def description(self) -> str:
        return f"the {self.sensor.name} sensor {_DESCRIPTIONS[self.kind]}"


def remove_faulty_events(events: RoomEvents) -> tuple[RoomEvents, list[SensorFault]]:
    """Return the events outside fault intervals, and the faults in time order."""
    faults: list[SensorFault] = []
    is_valid = np.ones(len(events), bool)
    for sensor_index, sensor in enumerate(events.sensors):
        rows = np.flatnonzero(events.sensor_index == sensor_index)
        for kind, find_intervals in (
            (FaultKind.FLAPPING, _find_flapping_intervals),
            (FaultKind.STUCK, _find_stuck_intervals),
        ):
            rows = rows[is_valid[rows]]
            if len(rows) <= _MIN_PERIODIC_EVENTS:
                break
            time_us = events.time_us[rows]
            fault_intervals = find_intervals(time_us)
            is_valid[rows[intervals.contains_times(fault_intervals, time_us)]] = False
            faults += [
                SensorFault(sensor, kind, *interval)
                for interval in fault_intervals.tolist()
            ]
    return events.select_rows(is_valid), sorted(
        faults, key=lambda fault: fault.start_us
    )


def _find_flapping_intervals(time_us: Ints) -> Ints:
    is_flapping = (
        time_us[_FLAPPING_EVENT_COUNT:] - time_us[:-_FLAPPING_EVENT_COUNT]
        <= _FLAPPING_WINDOW_US
    )
    first_rows, end_rows = find_runs(is_flapping)
    return _merge_intervals(
        _build_intervals(time_us, first_rows, end_rows + _FLAPPING_EVENT_COUNT - 1)
    )


def _find_stuck_intervals(time_us: Ints) -> Ints:
    gaps_us = np.diff(time_us)
    is_periodic = (np.abs(np.diff(gaps_us)) <= _PERIOD_TOLERANCE_US) & (
        gaps_us[1:] <= _MAX_PERIOD_US
    )
    first_rows, end_rows = find_runs(is_periodic)
    is_long_run = end_rows - first_rows >= _MIN_PERIODIC_RUN
    periodic_times_us = time_us[1:-1][is_periodic]
    periodic_intervals = intervals.from_pairs(
        (start_us, end_us)
        for start_us, end_us in _merge_intervals(
            _build_intervals(
                time_us, first_rows[is_long_run], end_rows[is_long_run] + 1
            )
        )
        if end_us - start_us > _MIN_PERIODIC_US
        and _is_mostly_periodic(periodic_times_us, time_us, start_us, end_us)
    )
    first_rows, end_rows = find_runs(gaps_us <= _MAX_CONTINUOUS_GAP_US)
    is_long_run = time_us[end_rows] - time_us[first_rows] >= _MIN_CONTINUOUS_US
    return _merge_intervals(
        periodic_intervals,
        _build_intervals(time_us, first_rows[is_long_run], end_rows[is_long_run]),
    )


def _is_mostly_periodic(
    periodic_times_us: Ints, time_us: Ints, start_us: int, end_us: int
) -> bool:
    """Return whether periodic events cover enough of `start_us` to `end_us`.

    Two short periodic runs separated by a pause are attributed to a person.
    """
    interval_times_us = time_us[(time_us >= start_us) & (time_us < end_us)]
    is_periodic = np.isin(interval_times_us[1:], periodic_times_us)
    periodic_us = np.diff(interval_times_us)[is_periodic].sum()
    return bool(
        is_periodic.sum() >= _MIN_PERIODIC_EVENTS
        and periodic_us >= 2 / 3 * _MIN_PERIODIC_US
    )


def _build_intervals(time_us: Ints, first_rows: Ints, last_rows: Ints) -> Ints:
    return np.column_stack([time_us[first_rows], time_us[last_rows] + 1])


def _merge_intervals(*fault_intervals: Ints) -> Ints:
    return intervals.compute_union(*fault_intervals, max_gap_us=_MERGE_GAP_US - 1)
