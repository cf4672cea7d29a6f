"""Find room events that contradict the activity, the doors or the other sensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from carelens.core.arrays import Doubles, Ints
from carelens.core.clock import HOUR_US, MINUTE_US, compute_day_bounds_us
from carelens.core.samples import Span
from carelens.core.wall_clock import to_local_hours
from carelens.engines.home.baseline import HomeBaseline
from carelens.engines.home.events import NO_ROOM, RoomEvents
from carelens.engines.home.graphs import DualGraph, compute_signed_fractions
from carelens.engines.home.occupancy import OccupancyTimeline
from carelens.engines.home.summary import (
    HomeData,
    HomeDaySummary,
    build_selection_matrix,
)

CONFLICT, JUMP = "conflict", "jump"
# A long activity span is checked in segments of this length.
_SEGMENT_US = 10 * MINUTE_US
# After filtering, the residual between two unconnected rooms is about 1.1.
_MIN_CONFLICT_RESIDUAL = 0.6
# A conflict requires a room whose probability, given the activity or the hour, is below
# these values.
_RARE_ROOM_FOR_ACTIVITY, _RARE_ROOM_FOR_HOUR = 0.05, 0.01
_MIN_CONFLICT_MINUTES, _MIN_CONFLICT_EVENTS = 30, 4
# After firing, a sensor has a cooldown in which it misses a person walking through.
_COOLDOWN_RANGE_US = MINUTE_US // 2, 5 * MINUTE_US
_OVERLAP_MARGIN_US = 5 * MINUTE_US


@dataclass(frozen=True)
class SensorInconsistency:
    """One inconsistency.

    `kind` is CONFLICT, JUMP or a FaultKind; `residual_fraction` is the fraction of
    `residual` due to `room`.
    """

    start_us: int
    end_us: int
    kind: str
    room: str
    description: str
    residual: float | None = None
    residual_fraction: float | None = None


def find_inconsistencies(
    home: HomeData,
    timeline: OccupancyTimeline,
    day: HomeDaySummary,
    baseline: HomeBaseline | None,
) -> list[SensorInconsistency]:
    """Return the sensor faults, conflicts and jumps of `day`.

    Only faults are returned if `baseline` is None or the resident does not live alone.
    """
    start_us = compute_day_bounds_us(day.date, home.zone)[0]
    faults = [
        SensorInconsistency(
            max(fault.start_us, start_us),
            fault.end_us,
            fault.kind,
            fault.sensor.room,
            fault.description,
        )
        for fault in day.faults
    ]
    if not (baseline and baseline.rooms and home.plan.lives_alone):
        return faults
    events = timeline.events
    is_known_room = events.mask_by_sensor(lambda sensor: sensor.room in baseline.rooms)
    is_retained = timeline.is_alone & (events.room_index != NO_ROOM) & is_known_room
    spans = home.clip_activity_spans(start_us, timeline.end_us)
    if spans:
        conflicts = list(
            _find_label_conflicts(events.select_rows(is_retained), spans, baseline)
        )
    else:
        conflicts = list(_find_routine_conflicts(home, day, baseline))
    jumps = [
        jump
        for jump in _find_jumps(timeline, np.flatnonzero(is_retained), baseline)
        if jump.start_us >= start_us
    ]
    # A single event in an unexpected room is a jump; a stay in that room is a conflict.
    conflicts = [
        conflict
        for conflict in conflicts
        if not (_is_instantaneous(conflict) and _overlaps_any(conflict, jumps))
    ]
    jumps = [
        jump for jump in _merge_adjacent(jumps) if not _overlaps_any(jump, conflicts)
    ]
    # A faulty sensor misses a person walking through its room, so drop the conflicts
    # and jumps that overlap a fault.
    non_faults = [
        inconsistency
        for inconsistency in (*_merge_adjacent(conflicts), *jumps)
        if not _overlaps_any(inconsistency, faults)
    ]
    return sorted(
        [*faults, *non_faults], key=lambda inconsistency: inconsistency.start_us
    )


def _find_label_conflicts(
    events: RoomEvents, spans: Sequence[Span], baseline: HomeBaseline
) -> Iterator[SensorInconsistency]:
    room_one_hot = build_selection_matrix(events.rooms, baseline.rooms)[
        events.room_index
    ]
    for span in spans:
        if span.label not in baseline.activities:
            continue
        activity_index = baseline.activities.index(span.label)
        for rows in _split_into_segments(events.time_us, span):
            observed = room_one_hot[rows].mean(axis=0)
            if conflict := _detect_conflict(
                baseline,
                baseline.activity_graph,
                activity_index,
                observed,
                _RARE_ROOM_FOR_ACTIVITY,
            ):
                room, residual, residual_fraction = conflict
                room_events_us = events.time_us[rows][
                    room_one_hot[rows, baseline.rooms.index(room)] > 0
                ]
                start_us, end_us = int(room_events_us[0]), int(room_events_us[-1]) + 1
                if start_us < span.start_us:
                    start_us, end_us = span.start_us, span.end_us
                description = f'in the {room} during "{span.label}"'
                yield SensorInconsistency(
                    start_us,
                    end_us,
                    CONFLICT,
                    room,
                    description,
                    residual,
                    residual_fraction,
                )


def _split_into_segments(time_us: Ints, span: Span) -> list[slice]:
    """Return a slice of event rows for each segment of `span` that has events.

    If `span` has no events, use the event just before it: a resident who sits still is
    in the last observed room.
    """
    edges_us = [*range(span.start_us, span.end_us, _SEGMENT_US), span.end_us]
    rows = np.searchsorted(time_us, edges_us).tolist()
    segments = [
        slice(first_row, end_row)
        for first_row, end_row in pairwise(rows)
        if end_row > first_row
    ]
    if segments or span.end_us - span.start_us < MINUTE_US:
        return segments
    has_recent_event = rows[0] and span.start_us - time_us[rows[0] - 1] <= _SEGMENT_US
    return [slice(rows[0] - 1, rows[0])] if has_recent_event else []


def _find_routine_conflicts(
    home: HomeData, day: HomeDaySummary, baseline: HomeBaseline
) -> Iterator[SensorInconsistency]:
    minutes = day.get_room_minutes(baseline.rooms)
    starts_us = np.arange(*compute_day_bounds_us(day.date, home.zone), HOUR_US)
    for start_us, hour in zip(
        starts_us.tolist(), to_local_hours(starts_us, home.zone), strict=True
    ):
        if minutes[hour].max() < _MIN_CONFLICT_MINUTES:
            continue
        observed = minutes[hour] / minutes[hour].sum()
        if conflict := _detect_conflict(
            baseline, baseline.routine_graph, hour, observed, _RARE_ROOM_FOR_HOUR
        ):
            room, residual, residual_fraction = conflict
            is_room_sensor = [sensor.room == room for sensor in day.sensors]
            if day.sensor_minutes[is_room_sensor, hour].sum() >= _MIN_CONFLICT_EVENTS:
                description = f"in the {room} at an hour when they hardly ever are"
                end_us = start_us + HOUR_US
                yield SensorInconsistency(
                    start_us,
                    end_us,
                    CONFLICT,
                    room,
                    description,
                    residual,
                    residual_fraction,
                )


def _detect_conflict(
    baseline: HomeBaseline,
    graph: DualGraph,
    activity_index: int,
    observed: Doubles,
    rare_probability: float,
) -> tuple[str, float, float] | None:
    """Return the conflicting room, the semantic residual and the room's fraction of it.

    Return None if `observed` is consistent with the activity.
    """
    a = np.eye(1, len(graph.activities), activity_index)[0]
    error = baseline.compute_filtered_error(graph, observed, a)
    is_rare_room = graph.mapping[:, activity_index] < rare_probability
    residual = float(np.linalg.norm(error))
    if residual < _MIN_CONFLICT_RESIDUAL or observed[is_rare_room].sum() < 0.5:
        return None
    room_index = int((observed * is_rare_room).argmax())
    return (
        baseline.rooms[room_index],
        residual,
        float(compute_signed_fractions(error)[room_index]),
    )


def _find_jumps(
    timeline: OccupancyTimeline, rows: Ints, baseline: HomeBaseline
) -> Iterator[SensorInconsistency]:
    """Yield the arrivals in a room that has no door to the previous room."""
    events, graph = timeline.events, baseline.routine_graph
    x = build_selection_matrix(events.rooms, baseline.rooms)[events.room_index[rows]]
    time_us, room_index = events.time_us[rows], x.argmax(axis=1)
    period_ids: Ints = (
        np.cumsum(timeline.is_departure | ~timeline.is_alone)[rows]
        - timeline.is_departure[rows]
    )
    repeat_intervals_us = np.diff(time_us)[np.diff(room_index) == 0]
    cooldown_us = np.clip(
        np.quantile(np.append(repeat_intervals_us, _COOLDOWN_RANGE_US[1]), 0.05),
        *_COOLDOWN_RANGE_US,
    )
    is_unreachable = graph.rooms.movement_matrix[room_index[:-1], room_index[1:]] == 0
    for i in np.flatnonzero(is_unreachable & (np.diff(period_ids) == 0)) + 1:
        cooldown_rooms = room_index[
            np.searchsorted(time_us, time_us[i] - cooldown_us) : i
        ]
        adjacency = graph.rooms.adjacency
        if (
            adjacency[room_index[i - 1], cooldown_rooms]
            * adjacency[cooldown_rooms, room_index[i]]
        ).any():
            continue
        error = graph.compute_movement_error(baseline.heat_kernel @ x[i], x[i - 1])
        previous_room, current_room = (
            baseline.rooms[room_index[i - 1]],
            baseline.rooms[room_index[i]],
        )
        yield SensorInconsistency(
            int(time_us[i]),
            int(time_us[i]) + 1,
            JUMP,
            current_room,
            f"in the {current_room} straight from the {previous_room}, "
            "with no door between them",
            float(np.linalg.norm(error)),
            float(compute_signed_fractions(error)[room_index[i]]),
        )


def _is_instantaneous(inconsistency: SensorInconsistency) -> bool:
    return inconsistency.end_us - inconsistency.start_us == 1


def _overlaps_any(
    inconsistency: SensorInconsistency, others: Sequence[SensorInconsistency]
) -> bool:
    return any(
        inconsistency.start_us - _OVERLAP_MARGIN_US < other.end_us
        and other.start_us < inconsistency.end_us + _OVERLAP_MARGIN_US
        for other in others
    )


def _merge_adjacent(
    inconsistencies: Sequence[SensorInconsistency],
) -> list[SensorInconsistency]:
    """Merge a jump with the return jump, and a conflict with its next segment."""
    merged_items: list[SensorInconsistency] = []
    for inconsistency in inconsistencies:
        is_continuation = merged_items and (
            inconsistency.kind == JUMP or inconsistency.room == merged_items[-1].room
        )
        if (
            is_continuation
            and inconsistency.start_us - merged_items[-1].end_us <= _SEGMENT_US
        ):
            merged_items[-1] = replace(merged_items[-1], end_us=inconsistency.end_us)
        else:
            merged_items.append(inconsistency)
    return merged_items
