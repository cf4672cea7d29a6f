"""Urgent events, which are reported immediately instead of with the daily score.

Each is a deadline that passed before the next sensor event. The same code therefore
gives the active events, the past events and the time of the next check.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, tzinfo
from enum import StrEnum
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from carelens.core.arrays import Doubles, Flags, Ints
from carelens.core.clock import (
    DAY_US,
    LATEST_US,
    MINUTE_US,
    list_dates,
    to_local_date,
    to_us,
)
from carelens.core.wall_clock import to_local_minutes
from carelens.engines.home.limits import (
    DAY_MINUTES,
    NIGHT_EXIT_MINUTES,
    WAKING_START_MINUTE,
    LimitName,
    UrgentLimits,
    is_sleep_time,
)
from carelens.engines.home.occupancy import OccupancyTimeline
from carelens.engines.home.sensors import RoomUse
from carelens.engines.home.summary import DAWN_MINUTE, is_out_of_bed

_NIGHT_START_MINUTE, _NIGHT_END_MINUTE = 23 * 60, 6 * 60
# The stillness limit is multiplied by this overnight, as the resident may sleep late.
_OVERNIGHT_FACTOR = 2


class UrgentEventKind(StrEnum):
    STILLNESS = "stillness"
    NO_MORNING_MOVEMENT = "no_morning_movement"
    LONG_BATHROOM_STAY = "long_bathroom_stay"
    NIGHT_EXIT = "night_exit"
    LONG_ABSENCE = "long_absence"
    SINGLE_SENSOR = "single_sensor"


KIND_BY_LIMIT = {
    LimitName.STILLNESS: UrgentEventKind.STILLNESS,
    LimitName.SINGLE_SENSOR: UrgentEventKind.SINGLE_SENSOR,
    LimitName.RISING: UrgentEventKind.NO_MORNING_MOVEMENT,
    LimitName.BATHROOM: UrgentEventKind.LONG_BATHROOM_STAY,
    LimitName.NIGHT_BATHROOM: UrgentEventKind.LONG_BATHROOM_STAY,
    LimitName.NIGHT_EXIT: UrgentEventKind.NIGHT_EXIT,
    LimitName.ABSENCE: UrgentEventKind.LONG_ABSENCE,
}


@dataclass(frozen=True)
class UrgentEvent:
    """An event that is active from `due_us` to `ended_us`.

    `ended_us` is None until a sensor event ends it. For LimitName.SINGLE_SENSOR, `room`
    is the name of that sensor.
    """

    limit: LimitName
    room: str
    since_us: int
    due_us: int
    ended_us: int | None

    @property
    def kind(self) -> UrgentEventKind:
        return KIND_BY_LIMIT[self.limit]

    def covers_event(self, later: UrgentEvent) -> bool:
        """Return whether this event's alert makes one for `later` redundant.

        A complete silence is never redundant after a run of one sensor's events.
        """
        end_us = self.ended_us or LATEST_US
        is_late_morning = later.limit is LimitName.RISING and not later.room
        if is_late_morning:
            return later.due_us <= end_us
        is_silence = self.limit is not LimitName.SINGLE_SENSOR and bool(self.room)
        return (
            is_silence or later.kind in (self.kind, UrgentEventKind.SINGLE_SENSOR)
        ) and ((later.ended_us or LATEST_US) <= end_us)


def find_urgent_events(
    timeline: OccupancyTimeline, limits: UrgentLimits
) -> list[UrgentEvent]:
    """Return the urgent events of `timeline`, sorted by `due_us`.

    The result includes pending events, which become active unless a sensor fires before
    `due_us`.
    """
    if not len(timeline.events):
        return []
    events = chain(
        _find_inactivity(timeline, limits),
        _find_long_bathroom_stays(timeline, limits),
        _find_abnormal_outings(timeline, limits),
        _find_late_mornings(timeline, limits),
        _find_single_sensor_runs(timeline, limits),
    )
    urgent_events: list[UrgentEvent] = []
    for event in sorted(events, key=lambda event: event.due_us):
        if not limits.is_off(event.limit) and not any(
            earlier.covers_event(event) for earlier in urgent_events
        ):
            urgent_events.append(event)
    return urgent_events


def measure_event(event: UrgentEvent, end_us: int, zone: tzinfo) -> float:
    """Return the lowest override of `event.limit` that allows it up to `end_us`."""
    start_minute = to_local_minutes(np.array([event.since_us]), zone)[0]
    end_minute = start_minute + (end_us - event.since_us) / MINUTE_US
    match event.limit:
        case LimitName.RISING:
            return float(end_minute - DAY_MINUTES * (start_minute >= _NIGHT_END_MINUTE))
        case LimitName.STILLNESS | LimitName.SINGLE_SENSOR:
            waking = UrgentLimits().compute_waking_minutes([start_minute, end_minute])
            return float(waking[1] - waking[0])
        case _:
            return float(end_minute - start_minute)


def _find_inactivity(
    timeline: OccupancyTimeline, limits: UrgentLimits
) -> Iterator[UrgentEvent]:
    """Yield the inactive periods that exceed their limit.

    A care visit counts as activity, so the timer restarts when the visit ends.
    """
    since_us = timeline.events.time_us.copy()
    limit_by_room = limits.still_minutes
    rooms = (*timeline.events.rooms, "")
    room_minutes = np.array(
        [limit_by_room.get(room, limit_by_room[""]) for room in rooms], float
    )[timeline.last_room_index]

    def compute_deadlines() -> tuple[Ints, Flags]:
        minute = to_local_minutes(since_us, timeline.zone)
        due_minute, is_morning = _compute_inactivity_deadlines(
            limits, minute, room_minutes
        )
        return _add_minutes(since_us, due_minute - minute), is_morning

    for start_us, end_us in timeline.visits:
        is_interrupted = (since_us < end_us) & (compute_deadlines()[0] > start_us)
        since_us[is_interrupted] = end_us
    due_us, is_morning = compute_deadlines()
    for limit, mask in (
        (LimitName.STILLNESS, ~is_morning),
        (LimitName.RISING, is_morning),
    ):
        last_rows = np.flatnonzero(mask & ~timeline.is_departure)
        yield from _find_missed_deadlines(
            timeline, limit, last_rows, since_us[last_rows], due_us[last_rows]
        )


def _compute_inactivity_deadlines(
    limits: UrgentLimits, minute: Ints, room_minutes: Doubles
) -> tuple[Doubles, Flags]:
    """Return the due minutes, and a mask of those that the RISING limit sets.

    If one of the two limits is off, the other takes over when its hours begin.
    """
    due_minute = limits.compute_deadline(LimitName.STILLNESS, minute, room_minutes)
    is_overnight = (
        (minute < _NIGHT_END_MINUTE)
        | (due_minute > DAY_MINUTES + DAWN_MINUTE)
        | limits.is_off(LimitName.STILLNESS)
    )
    midnight = np.where(minute < _NIGHT_END_MINUTE, 0, DAY_MINUTES)
    morning_due: ArrayLike
    if limits.is_off(LimitName.RISING):
        morning_due = limits.compute_deadline(
            LimitName.STILLNESS, midnight + WAKING_START_MINUTE, room_minutes
        )
    elif rise_minute := limits.overrides.get(LimitName.RISING):
        morning_due = midnight + rise_minute
    else:
        morning_due = np.maximum(
            limits.add_waking_minutes(minute, _OVERNIGHT_FACTOR * room_minutes),
            midnight + _NIGHT_END_MINUTE,
        )
    is_morning = is_overnight & (not limits.is_off(LimitName.RISING))
    return np.where(is_overnight, morning_due, due_minute), is_morning


def _find_single_sensor_runs(
    timeline: OccupancyTimeline, limits: UrgentLimits
) -> Iterator[UrgentEvent]:
    """Yield the long periods in which only one sensor fires.

    A curtain, a heater or a person who cannot get up resets the stillness timer.
    """
    events = timeline.events

    def compute_due_us(since_us: int) -> int:
        minute = to_local_minutes(np.array([since_us]), timeline.zone)[0]
        due_minute = limits.compute_deadline(
            LimitName.SINGLE_SENSOR, minute, limits.single_sensor_minutes
        )
        return since_us + int((due_minute - minute) * MINUTE_US)

    runs = timeline.single_sensor_runs if timeline.sensor_count > 1 else []
    for first_row, last_row, notable_us in runs:
        since_us = int(events.time_us[first_row])
        for start_us, end_us in timeline.visits:
            if since_us < end_us and compute_due_us(since_us) > start_us:
                since_us = end_us
        due_us = max(notable_us, compute_due_us(since_us))
        is_open = last_row == len(events) - 1
        ended_us = None if is_open else int(timeline.next_event_us[last_row])
        if ended_us is None or ended_us > due_us:
            name = events.sensors[events.sensor_index[first_row]].name
            yield UrgentEvent(LimitName.SINGLE_SENSOR, name, since_us, due_us, ended_us)


def _find_late_mornings(
    timeline: OccupancyTimeline, limits: UrgentLimits
) -> Iterator[UrgentEvent]:
    """Yield the mornings with no event outside the bedroom by the deadline.

    Bedroom events do not count, because a resident who cannot get up may still move in
    bed.
    """
    events = timeline.events
    rise_minute = limits.overrides.get(LimitName.RISING, limits.rise_deadline_minute)
    if rise_minute is None or all(
        sensor.use is RoomUse.BEDROOM for sensor in events.sensors
    ):
        return
    out_of_bed_us = events.time_us[is_out_of_bed(events)]
    first_date, last_date = (
        to_local_date(time_us, timeline.zone)
        for time_us in (events.time_us[0], timeline.end_us)
    )
    for day in list_dates(first_date, last_date):
        dawn_us, due_us = (
            to_us(datetime.combine(day, time(*divmod(minute, 60)), timeline.zone))
            for minute in (DAWN_MINUTE, rise_minute)
        )
        previous_row = np.searchsorted(events.time_us, dawn_us) - 1
        if previous_row < 0 or dawn_us - events.time_us[previous_row] > DAY_US:
            continue
        was_visited = any(
            start_us < due_us and end_us > dawn_us
            for start_us, end_us in timeline.visits
        )
        ended_us = next(iter(out_of_bed_us[out_of_bed_us >= dawn_us].tolist()), None)
        if not (
            was_visited
            or timeline.is_departure[previous_row]
            or (ended_us or due_us) < due_us
        ):
            yield UrgentEvent(LimitName.RISING, "", dawn_us, due_us, ended_us)


def _find_long_bathroom_stays(
    timeline: OccupancyTimeline, limits: UrgentLimits
) -> Iterator[UrgentEvent]:
    first_rows, last_rows = timeline.bathroom_stays
    since_us = timeline.events.time_us[first_rows]
    minute = timeline.events.minute_of_day[first_rows]
    learned_minutes = np.minimum(
        limits.add_waking_minutes(minute, limits.bathroom_minutes) - minute,
        limits.night_bathroom_minutes,
    )
    for limit, is_eligible in (
        (LimitName.BATHROOM, ~is_sleep_time(minute)),
        (LimitName.NIGHT_BATHROOM, is_sleep_time(minute)),
    ):
        due_us = _add_minutes(since_us, limits.overrides.get(limit) or learned_minutes)
        is_eligible &= ~timeline.is_departure[last_rows]
        for start_us, _ in timeline.visits:
            is_eligible &= (start_us < since_us) | (start_us > due_us)
        yield from _find_missed_deadlines(
            timeline,
            limit,
            last_rows[is_eligible],
            since_us[is_eligible],
            due_us[is_eligible],
        )


def _find_abnormal_outings(
    timeline: OccupancyTimeline, limits: UrgentLimits
) -> Iterator[UrgentEvent]:
    minute, time_us = timeline.events.minute_of_day, timeline.events.time_us
    is_night = (minute >= _NIGHT_START_MINUTE) | (minute < _NIGHT_END_MINUTE)
    # A clinician's limit applies whatever the resident's habits are.
    if LimitName.NIGHT_EXIT not in limits.overrides:
        is_night &= ~np.isin(minute // 60, limits.exit_hours)
    is_night &= not limits.is_off(LimitName.NIGHT_EXIT)
    for limit, mask, learned_minutes in (
        (LimitName.NIGHT_EXIT, is_night, NIGHT_EXIT_MINUTES),
        (LimitName.ABSENCE, ~is_night, limits.absence_minutes),
    ):
        last_rows = np.flatnonzero(mask & timeline.is_departure)
        since_us = time_us[last_rows]
        due_us = _add_minutes(since_us, limits.overrides.get(limit) or learned_minutes)
        if limit is LimitName.ABSENCE and limit not in limits.overrides:
            due_us = _postpone_until_risen(due_us, limits, timeline.zone)
        yield from _find_missed_deadlines(timeline, limit, last_rows, since_us, due_us)


def _postpone_until_risen(due_us: Ints, limits: UrgentLimits, zone: tzinfo) -> Ints:
    """Move early deadlines to the time of rising, since a visitor may have left."""
    minute = to_local_minutes(due_us, zone)
    rise_minute = limits.rise_deadline_minute or WAKING_START_MINUTE
    is_early = (minute >= DAWN_MINUTE) & (minute < rise_minute)
    return _add_minutes(due_us, (rise_minute - minute) * is_early)


def _add_minutes(time_us: Ints, minutes: ArrayLike) -> Ints:
    return np.asarray(time_us + np.multiply(minutes, MINUTE_US).astype(np.int64))


def _find_missed_deadlines(
    timeline: OccupancyTimeline,
    limit: LimitName,
    last_rows: Ints,
    since_us: Ints,
    due_us: Ints,
) -> Iterator[UrgentEvent]:
    """Yield an event for each of `last_rows` with no later sensor event by `due_us`."""
    is_open = last_rows == len(timeline.events) - 1
    rooms = (*timeline.events.rooms, "")
    for i in np.flatnonzero(is_open | (timeline.next_event_us[last_rows] > due_us)):
        ended_us = None if is_open[i] else int(timeline.next_event_us[last_rows[i]])
        room = rooms[timeline.last_room_index[last_rows[i]]]
        yield UrgentEvent(limit, room, int(since_us[i]), int(due_us[i]), ended_us)
