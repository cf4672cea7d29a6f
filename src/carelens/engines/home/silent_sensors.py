"""Find sensors that have been silent for longer than their history explains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from carelens.engines.home.faults import FaultKind, SensorFault
from carelens.engines.home.plan import HomePlan
from carelens.engines.home.sensors import RoomUse, Sensor
from carelens.engines.home.summary import HomeDaySummary

_MIN_ACTIVE_DAYS = 3
# One silent day is enough for a motion sensor that fired on this fraction of days, with
# at least this median of active minutes.
_MIN_REGULAR_DAY_FRACTION, _MIN_REGULAR_MINUTES = 0.9, 10
# Any other sensor needs a run of silent days that is at most this probable.
_MAX_RUN_PROBABILITY, _MIN_RUN_DAYS = 0.01, 2
# If the other sensors are below this fraction of their baseline, the cause may be the
# resident's behaviour.
_MIN_OTHER_EVENTS_FRACTION = 0.6


@dataclass(frozen=True)
class SilentSensors:
    """`dead` is explained by a fault; `unused` may be a change in the resident."""

    dead: list[SensorFault]
    unused: list[Sensor]


def find_silent_sensors(
    day: HomeDaySummary, earlier_days: Sequence[HomeDaySummary], plan: HomePlan
) -> SilentSensors:
    active_sensors = [
        sensor
        for sensor, last_event_us in zip(day.sensors, day.last_event_us, strict=True)
        if last_event_us
    ]
    explained_keys = {sensor.key for sensor in active_sensors}
    explained_keys |= {fault.sensor.key for fault in day.faults}
    candidates = {
        sensor.key: sensor
        for summary in earlier_days
        for sensor in summary.sensors
        if sensor.key not in explained_keys
    }
    silent_sensors = sorted(
        sensor
        for sensor in candidates.values()
        if plan.is_in_service(sensor) and _is_overdue(sensor, earlier_days)
    )
    if not silent_sensors:
        return SilentSensors([], [])
    baseline_minutes = np.median(
        [
            sum(summary.minutes_by_key.get(sensor.key, 0) for sensor in active_sensors)
            for summary in earlier_days
        ]
    )
    # A resident who keeps to the bedroom silences most rooms, and a fault only a few.
    is_resident_active = (
        day.sensor_minutes.sum() >= _MIN_OTHER_EVENTS_FRACTION * baseline_minutes
        and sum(sensor.is_motion_sensor for sensor in silent_sensors)
        <= sum(sensor.is_motion_sensor for sensor in active_sensors)
        and len(active_sensors) > 1
    )
    # A silent kitchen may mean missed meals, unless another of its sensors fired.
    was_kitchen_used = any(sensor.use is RoomUse.KITCHEN for sensor in active_sensors)
    dead_sensors = [
        sensor
        for sensor in silent_sensors
        if is_resident_active
        and (was_kitchen_used or sensor.use is not RoomUse.KITCHEN)
    ]
    last_events_us = day.last_event_us[day.last_event_us > 0]
    interval = int(last_events_us.min()), int(last_events_us.max())
    return SilentSensors(
        [SensorFault(sensor, FaultKind.DEAD, *interval) for sensor in dead_sensors],
        [sensor for sensor in silent_sensors if sensor not in dead_sensors],
    )


def _is_overdue(sensor: Sensor, earlier_days: Sequence[HomeDaySummary]) -> bool:
    """Return whether the silence of `sensor`, today included, is improbably long.

    Its rate is taken up to its last active day, so a dead sensor stays reported.
    """
    daily_minutes = np.array(
        [summary.minutes_by_key.get(sensor.key, 0) for summary in earlier_days]
    )
    has_fired = np.array([sensor.key in day.active_keys for day in earlier_days])
    if len(active_indices := np.flatnonzero(has_fired)) < _MIN_ACTIVE_DAYS:
        return False
    working_days = slice(active_indices[0], active_indices[-1] + 1)
    if (
        sensor.is_motion_sensor
        and has_fired[working_days].mean() >= _MIN_REGULAR_DAY_FRACTION
        and np.median(daily_minutes[working_days]) >= _MIN_REGULAR_MINUTES
    ):
        return True
    silent_probability = 1 - (len(active_indices) + 1) / (
        len(has_fired[working_days]) + 2
    )
    min_run_days = math.log(_MAX_RUN_PROBABILITY) / math.log(silent_probability)
    run_days = len(earlier_days) - int(active_indices[-1])
    return run_days >= max(_MIN_RUN_DAYS, min_run_days)
