"""The baseline model of one home, learned from earlier days."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

import numpy as np

from carelens.core.arrays import Doubles
from carelens.core.levels import LEARNING_DAYS, RECENT_DAYS, History
from carelens.core.model_file import ModelFile, open_model_file
from carelens.core.serialization import (
    INTEGER,
    NUMBER,
    STRING,
    STRINGS,
    MappingOf,
    Nullable,
    Record,
    SequenceOf,
)
from carelens.engines.home import graphs
from carelens.engines.home.graphs import DualGraph, RoomGraph
from carelens.engines.home.limits import UrgentLimits, fit_urgent_limits
from carelens.engines.home.plan import HomePlan
from carelens.engines.home.sensors import MAX_SENSORS
from carelens.engines.home.summary import HomeDaySummary, build_selection_matrix

# Version 1 has no `single_sensor_minutes` or `absence_minutes`.
KIND, VERSION = "home", 2
# A sensor event identifies one room, so it needs far less smoothing than the paper's
# tau of 0.6.
TAU = 0.1
BETA = 0.6
# Self-loop weight: an activity usually continues, and the remaining weight goes to its
# successors.
_PERSISTENCE = 4
# A door is inferred from at least this many direct moves between two rooms, and at
# least this fraction of the moves of the less used room.
_MIN_DOOR_MOVES, _MIN_DOOR_MOVE_FRACTION = 3, 0.03
_MIN_ACTIVITY_EVENTS, _MAX_ACTIVITIES = 2, 200
_BLOCKS_PER_DAY = 4

_LIMITS_CODEC = Record(
    UrgentLimits,
    still_minutes=("still_minutes", MappingOf(STRING, NUMBER)),
    bathroom_minutes=("bathroom_minutes", NUMBER),
    night_bathroom_minutes=("night_bathroom_minutes", NUMBER),
    rise_deadline_minute=("up_by_minute", Nullable(INTEGER)),
    exit_hours=("exit_hours", SequenceOf(INTEGER)),
)


@dataclass(frozen=True, eq=False)
class HomeBaseline:
    """Two dual graphs over the same rooms, and the urgent limits.

    In `routine_graph` the activities are the 24 hours of a typical day, because
    activities inferred from the room sensors would always agree with those sensors.
    """

    rooms: tuple[str, ...]
    routine_graph: DualGraph
    activities: tuple[str, ...]
    activity_graph: DualGraph
    limits: UrgentLimits
    training_residuals: Doubles  # One for each training day.

    @cached_property
    def heat_kernel(self) -> Doubles:
        return self.routine_graph.rooms.compute_heat_kernel(TAU)

    def compute_filtered_error(
        self, graph: DualGraph, observed: Doubles, a: Doubles
    ) -> Doubles:
        """Return the semantic error, with both observation and expectation filtered.

        The paper filters only the observation, which gives every stay in one room a
        large residual.
        """
        return self.heat_kernel @ graph.compute_semantic_error(
            observed, graph.activities.T @ a
        )

    def compute_residual(self, day: HomeDaySummary) -> tuple[float, Doubles]:
        """Return the mean semantic residual of the day's quarters and each room's
        error.
        """
        minutes = day.get_room_minutes(self.rooms)
        observed_minutes = minutes.sum(axis=1)
        if not observed_minutes.any():
            return 0, np.zeros(len(self.rooms))
        observed = minutes.T / np.maximum(observed_minutes, 1)
        errors = (
            self.compute_filtered_error(self.routine_graph, observed, np.eye(24))
            * observed_minutes
            / observed_minutes.sum()
        )
        block_errors = errors.reshape(len(self.rooms), _BLOCKS_PER_DAY, -1).sum(axis=2)
        return float(np.linalg.norm(block_errors, axis=0).sum()), block_errors.sum(
            axis=1
        )

    def to_bytes(self) -> bytes:
        arrays = {
            "doors": self.routine_graph.rooms.adjacency,
            "stay": self.routine_graph.rooms.dwell_probability,
            "routine": self.routine_graph.mapping,
            "order": self.activity_graph.activities,
            "mapping": self.activity_graph.mapping,
            "wakefulness": self.limits.wakefulness,
            "disagreements": self.training_residuals,
        }
        metadata = {
            "rooms": self.rooms,
            "activities": self.activities,
            "limits": _LIMITS_CODEC.to_json(self.limits),
            "single_sensor_minutes": self.limits.single_sensor_minutes,
            "absence_minutes": self.limits.absence_minutes,
        }
        return ModelFile(KIND, VERSION, metadata, arrays).to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> HomeBaseline:
        with open_model_file(data, KIND, VERSION) as file:
            graph = RoomGraph(file.read_array("doors"), file.read_array("stay"))
            limits = file.read_field("limits", _LIMITS_CODEC)
            if file.version > 1:
                limits = replace(
                    limits,
                    single_sensor_minutes=file.read_field(
                        "single_sensor_minutes", NUMBER
                    ),
                    absence_minutes=file.read_field("absence_minutes", NUMBER),
                )
            return cls(
                tuple(file.read_field("rooms", STRINGS)),
                DualGraph(graph, _build_hour_matrix(), file.read_array("routine")),
                tuple(file.read_field("activities", STRINGS)),
                DualGraph(graph, file.read_array("order"), file.read_array("mapping")),
                replace(limits, wakefulness=file.read_array("wakefulness")),
                file.read_array("disagreements"),
            )


def select_training_days(
    day: date, history: History[HomeDaySummary], unwell_dates: Collection[date] = ()
) -> Sequence[HomeDaySummary]:
    """Return the days that train the baseline for `day`.

    The baseline is fitted at the end of the learning period, and again each Monday.
    """
    monday = day - timedelta(days=day.weekday())
    days = [summary for summary in history.recent if summary.date < monday][
        6 - RECENT_DAYS :
    ]
    if len(days) < LEARNING_DAYS:
        days = list(history.reference[:LEARNING_DAYS])
    return exclude_unwell_days(days, unwell_dates)


def exclude_unwell_days(
    days: Sequence[HomeDaySummary], unwell_dates: Collection[date]
) -> Sequence[HomeDaySummary]:
    """Return `days` without `unwell_dates`, or all `days` if too few would remain."""
    well_days = [day for day in days if day.date not in unwell_dates]
    return well_days if len(well_days) >= LEARNING_DAYS // 2 else days


def fit_home_baseline(days: Sequence[HomeDaySummary], plan: HomePlan) -> HomeBaseline:
    day_count_by_room = Counter(room for day in days for room in day.rooms)
    rooms = tuple(
        sorted(room for room, _ in day_count_by_room.most_common(MAX_SENSORS))
    )
    selection_matrices = [build_selection_matrix(day.rooms, rooms) for day in days]
    move_counts = np.sum(
        [
            selector.T @ day.direct_moves @ selector
            for day, selector in zip(days, selection_matrices, strict=True)
        ],
        0,
    )
    minutes = np.sum([day.get_room_minutes(rooms) for day in days], axis=0)
    exit_rate = move_counts.sum(axis=1) / np.maximum(minutes.sum(axis=0), 1)
    graph = RoomGraph(
        _infer_adjacency(rooms, move_counts, plan), np.clip(1 - exit_rate, 0.05, 0.999)
    )
    activities, activity_matrix, activity_room_counts = _fit_activity_graph(
        days, rooms, plan
    )
    baseline = HomeBaseline(
        rooms,
        DualGraph(graph, _build_hour_matrix(), graphs.build_room_mapping(minutes.T)),
        activities,
        DualGraph(
            graph, activity_matrix, graphs.build_room_mapping(activity_room_counts)
        ),
        fit_urgent_limits(days),
        np.zeros(0),
    )
    residuals = np.array([baseline.compute_residual(day)[0] for day in days], float)
    return replace(baseline, training_residuals=residuals)


def _infer_adjacency(
    rooms: Sequence[str], move_counts: Doubles, plan: HomePlan
) -> Doubles:
    if plan.doors is not None:
        has_door = [[frozenset({a, b}) in plan.doors for a in rooms] for b in rooms]
        return np.array(has_door, float).reshape(move_counts.shape)
    move_counts = move_counts + move_counts.T
    room_move_counts = move_counts.sum(axis=0)
    min_moves = np.maximum(
        _MIN_DOOR_MOVES,
        _MIN_DOOR_MOVE_FRACTION * np.minimum.outer(room_move_counts, room_move_counts),
    )
    return np.asarray(move_counts >= min_moves, float)


def _build_hour_matrix() -> Doubles:
    """Return the transition matrix of the 24 hours.

    Each hour has a directed edge to the next hour and undirected edges to both
    neighbours.
    """
    next_hour = np.roll(np.eye(24), 1, axis=1)
    return graphs.build_activity_matrix(
        next_hour, next_hour + next_hour.T, beta=0.2, persistence=2
    )


def _fit_activity_graph(
    days: Sequence[HomeDaySummary], rooms: Sequence[str], plan: HomePlan
) -> tuple[tuple[str, ...], Doubles, Doubles]:
    """Return the activity names, their transition matrix and their room weights.

    An activity is included if it has enough events or `plan` maps it to rooms.
    """
    event_counts: Counter[str] = Counter()
    for day in days:
        counts = day.activity_room_counts.sum(axis=0).tolist()
        event_counts.update(dict(zip(day.activities, counts, strict=True)))
    top_activities = event_counts.most_common(_MAX_ACTIVITIES)
    frequent_activities = {
        name for name, count in top_activities if count >= _MIN_ACTIVITY_EVENTS
    }
    names = tuple(sorted(frequent_activities | set(plan.rooms_by_activity)))
    transition_counts, activity_room_counts = (
        np.zeros((len(names),) * 2),
        np.zeros((len(rooms), len(names))),
    )
    for day in days:
        activity_selector = build_selection_matrix(day.activities, names)
        transition_counts += (
            activity_selector.T @ day.activity_transitions @ activity_selector
        )
        activity_room_counts += (
            build_selection_matrix(rooms, day.rooms)
            @ day.activity_room_counts
            @ activity_selector
        )
    for name, configured_rooms in plan.rooms_by_activity.items():
        activity_room_counts[:, names.index(name)] = build_selection_matrix(
            rooms, configured_rooms
        ).sum(axis=1)
    mapping = graphs.build_room_mapping(activity_room_counts)
    activity_matrix = graphs.build_activity_matrix(
        graphs.build_transition_matrix(transition_counts),
        graphs.build_transition_matrix(mapping.T @ mapping),
        beta=BETA,
        persistence=_PERSISTENCE,
    )
    return names, activity_matrix, activity_room_counts
