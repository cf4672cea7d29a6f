"""A day's measures in everyday units, for weekly charts."""

from dataclasses import dataclass

import numpy as np

from carelens.core.arrays import find_runs
from carelens.engines.home.active_time import count_active_slots
from carelens.engines.home.measures import compute_day_counts
from carelens.engines.home.occupancy import OUT, VISITED
from carelens.engines.home.sensors import RoomUse
from carelens.engines.home.summary import DAWN_MINUTE, SLOT_MINUTES, HomeDaySummary

# Rising starts an hour with at least this many slots outside the bedroom, which a visit
# to the toilet does not have.
_RISEN_SLOT_COUNT, _HOUR_SLOTS = 3, 60 // SLOT_MINUTES
# A shorter silence after an exit is more often a door opening than an outing.
_MIN_OUTING_SLOTS = 3


@dataclass(frozen=True)
class PlainMeasures:
    """A measure is None if the day's sensors could not observe it."""

    rise_minute: int | None
    outings: int | None
    night_bathroom_visits: int | None
    kitchen_minutes: int | None
    active_minutes: int | None


def compute_plain_measures(day: HomeDaySummary) -> PlainMeasures:
    """Measure `day`. A room without events or faults counts as unused."""
    counts = compute_day_counts(day)
    faulty_sensors = [fault.sensor for fault in day.faults]
    faulty_uses = {sensor.use for sensor in faulty_sensors}
    starts, ends = find_runs(day.locations == OUT)
    return PlainMeasures(
        _find_rise_minute(day),
        None
        if any(sensor.is_exit for sensor in faulty_sensors)
        else int((ends - starts >= _MIN_OUTING_SLOTS).sum()),
        None if RoomUse.BATHROOM in faulty_uses else counts.night_bathroom_visits,
        None if RoomUse.KITCHEN in faulty_uses else counts.kitchen_minutes,
        None
        if any(sensor.is_motion_sensor for sensor in faulty_sensors)
        else SLOT_MINUTES * count_active_slots(day),
    )


def _find_rise_minute(day: HomeDaySummary) -> int | None:
    bedrooms = {sensor.room for sensor in day.sensors if sensor.use is RoomUse.BEDROOM}
    is_living_area = np.array([room not in bedrooms for room in day.rooms], bool)
    is_up = day.is_room_active[is_living_area].any(axis=0)
    was_away_overnight = day.locations[DAWN_MINUTE // SLOT_MINUTES] == OUT
    is_up |= np.isin(day.locations, (OUT, VISITED))
    is_up[: DAWN_MINUTE // SLOT_MINUTES] = False
    next_hour_counts = np.convolve(is_up, np.ones(_HOUR_SLOTS))[_HOUR_SLOTS - 1 :]
    slots = np.flatnonzero(is_up & (next_hour_counts >= _RISEN_SLOT_COUNT))
    return (
        int(slots[0]) * SLOT_MINUTES if len(slots) and not was_away_overnight else None
    )
