"""The stored summary of one day of room events."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, tzinfo
from functools import cached_property, reduce
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from carelens.core import intervals
from carelens.core.arrays import Doubles, Flags, Ints
from carelens.core.clock import HOUR_US, MINUTE_US, compute_day_bounds_us
from carelens.core.model_file import ModelFile, open_model_file
from carelens.core.samples import Samples, Span
from carelens.core.serialization import (
    BOOLEAN,
    DATE,
    INTEGER,
    STRING,
    STRINGS,
    Arrays,
    Nullable,
    Record,
    SequenceOf,
    make_enum_codec,
)
from carelens.core.streams import RoomEventKind
from carelens.core.wall_clock import to_local_hours, to_local_minutes
from carelens.engines.home.events import NO_ROOM, RoomEvents, list_rooms
from carelens.engines.home.faults import FaultKind, SensorFault
from carelens.engines.home.occupancy import (
    OUT,
    UNOBSERVED,
    VISITED,
    OccupancyTimeline,
    build_occupancy_timeline,
)
from carelens.engines.home.outages import find_outages
from carelens.engines.home.plan import HomePlan
from carelens.engines.home.sensors import RoomUse, Sensor, SensorKey, normalise_name

# Version 1 has no `offline_minutes`, and version 2 no `is_room_active` or
# `single_sensor_periods`.
KIND, VERSION = "home day", 3
SLOT_MINUTES, SLOT_COUNT = 10, 144
# The previous evening's events give the resident's location at the start of a day.
LOOK_BACK_US = 12 * HOUR_US
# Leaving the bedroom before this minute of the day does not count as getting up.
DAWN_MINUTE = 4 * 60
# Events in two rooms within this interval are evidence of a door between the rooms.
_MAX_DIRECT_MOVE_US = 2 * MINUTE_US
_MIN_INACTIVITY_US = 20 * MINUTE_US
_MIN_EVENTS = 10
_MIN_CONTACTS_PER_HOUR = 3
# With a longer outage a day is neither scored nor learned from.
_MAX_OFFLINE_MINUTES = 120
# A sensor that is unavailable for less of a day, as during a restart, is not faulty.
_MIN_UNAVAILABLE_S = 3600

_SENSOR_CODEC = Record(
    Sensor,
    name=("name", STRING),
    sent_as=("sent_as", make_enum_codec(RoomEventKind)),
    kind=("kind", make_enum_codec(RoomEventKind)),
    room=("room", STRING),
    use=("use", make_enum_codec(RoomUse)),
    ignored=("ignored", BOOLEAN),
)
_FAULT_CODEC = Record(
    SensorFault,
    sensor=("sensor", _SENSOR_CODEC),
    kind=("kind", make_enum_codec(FaultKind)),
    start_us=("start_us", INTEGER),
    end_us=("end_us", INTEGER),
)


@dataclass(frozen=True)
class HomeData:
    """All input data of one home over a period.

    `samples` and `activities` are in time order.
    """

    samples: Samples
    zone: tzinfo
    plan: HomePlan = field(default_factory=HomePlan)
    activities: Sequence[Span] = ()
    visits: Sequence[tuple[int, int]] = ()
    contacts_us: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    # When the hub's events were rejected because its clock was wrong.
    rejected_intervals: Sequence[tuple[int, int]] = ()
    # When the hub reported each sensor as unavailable, as interval sets.
    sensor_outages: Mapping[Sensor, Ints] = field(default_factory=dict)

    @cached_property
    def blind_intervals(self) -> Ints:
        """The intervals in which all of the hub's motion sensors were unavailable."""
        outages = [
            pairs
            for sensor, pairs in self.sensor_outages.items()
            if sensor.is_motion_sensor
        ]
        return reduce(
            intervals.compute_intersection, outages or [intervals.from_pairs([])]
        )

    @cached_property
    def heartbeats_us(self) -> Ints:
        """The contacts that show that movement would have been reported."""
        is_blind = intervals.contains_times(self.blind_intervals, self.contacts_us)
        return self.contacts_us[~is_blind]

    def build_timeline(self, start_us: int, end_us: int) -> OccupancyTimeline:
        visits = [
            (visit_start_us, visit_end_us)
            for visit_start_us, visit_end_us in self.visits
            if visit_start_us < end_us and visit_end_us > start_us
        ]
        samples = self.samples.slice_by_time(start_us, end_us)
        return build_occupancy_timeline(samples, self.zone, self.plan, end_us, visits)

    def build_day_timeline(
        self, day: date, until_us: int | None = None
    ) -> OccupancyTimeline:
        start_us, end_us = compute_day_bounds_us(day, self.zone)
        return self.build_timeline(start_us - LOOK_BACK_US, until_us or end_us)

    def clip_activity_spans(self, start_us: int, end_us: int) -> list[Span]:
        return [
            Span(
                max(span.start_us, start_us),
                min(span.end_us, end_us),
                normalise_name(span.label),
            )
            for span in self.activities
            if span.start_us < end_us and span.end_us > start_us
        ]


@dataclass(frozen=True, eq=False)
class HomeDaySummary:
    """One day, for S sensors, R rooms and A labelled activities.

    Events during care visits are excluded unless a field says otherwise.
    """

    date: date
    sensors: tuple[Sensor, ...]
    faults: tuple[SensorFault, ...]
    activities: tuple[str, ...]
    rise_minute: int | None  # Minute of the first event outside the bedroom.
    # (S,) Time of the sensor's last valid event, visits included, or 0.
    last_event_us: Ints
    sensor_minutes: Ints  # (S, 24) Minutes with an event, by sensor and hour.
    room_minutes: Ints  # (24, R)
    out_minutes: Ints  # (24,)
    visited_minutes: Ints  # (24,)
    is_hub_online: Flags  # (24,) The hub contacted the server regularly in that hour.
    is_active: Flags  # (SLOT_COUNT,) Any sensor fired, visits included.
    # (SLOT_COUNT,) Main location, coded as in `OccupancyTimeline.locate_resident`.
    locations: Ints
    room_changes: Ints  # (SLOT_COUNT,)
    direct_moves: Ints  # (R, R) Counts of direct moves between rooms.
    # (n, 3) Inactivity at home: start minute, duration in minutes, room index.
    inactive_periods: Ints
    bathroom_stays: Ints  # (n, 2) Start minute, duration in minutes.
    activity_room_counts: Ints  # (R, A) Events in each room during each activity.
    activity_transitions: Ints  # (A, A)
    offline_minutes: int
    is_room_active: Flags  # (R, SLOT_COUNT) A motion sensor of the room fired.
    single_sensor_periods: Ints  # (n, 2) Start minute, duration in minutes.

    @cached_property
    def rooms(self) -> tuple[str, ...]:
        return list_rooms(self.sensors)

    @cached_property
    def has_data(self) -> bool:
        return bool(self.sensor_minutes.sum() >= _MIN_EVENTS) and not self.outage_reason

    @property
    def outage_reason(self) -> str | None:
        if self.offline_minutes <= _MAX_OFFLINE_MINUTES:
            return None
        return f"the hub sent no usable data for {self.offline_minutes / 60:.0f} hours"

    @cached_property
    def minutes_by_key(self) -> dict[SensorKey, int]:
        minutes = self.sensor_minutes.sum(axis=1).tolist()
        return dict(zip((sensor.key for sensor in self.sensors), minutes, strict=True))

    @cached_property
    def active_keys(self) -> frozenset[SensorKey]:
        """The sensors that fired, visits included."""
        return frozenset(
            sensor.key for sensor in compress(self.sensors, self.last_event_us)
        )

    @cached_property
    def hourly_minutes(self) -> Ints:
        """(24,) Minutes with an event, summed over the sensors."""
        return np.asarray(self.sensor_minutes.sum(axis=0))

    @cached_property
    def alone_fraction(self) -> Doubles:
        """(24,) The fraction of each hour at home without a caregiver."""
        return np.asarray(
            1 - np.minimum(self.out_minutes + self.visited_minutes, 60) / 60
        )

    def get_room_minutes(self, rooms: Sequence[str]) -> Doubles:
        """Return the minutes in each of `rooms` by hour, shape (24, len(rooms))."""
        return self.room_minutes @ build_selection_matrix(self.rooms, rooms)

    def to_bytes(self) -> bytes:
        metadata = {
            "date": DATE.to_json(self.date),
            "sensors": SequenceOf(_SENSOR_CODEC).to_json(self.sensors),
            "faults": SequenceOf(_FAULT_CODEC).to_json(self.faults),
            "activities": self.activities,
            "up_minute": self.rise_minute,
            "offline_minutes": self.offline_minutes,
        }
        arrays: Arrays = {
            "last_us": self.last_event_us,
            "counts": self.sensor_minutes,
            "room_minutes": self.room_minutes,
            "out_minutes": self.out_minutes,
            "visited_minutes": self.visited_minutes,
            "heard": self.is_hub_online,
            "active": self.is_active,
            "places": self.locations,
            "changes": self.room_changes,
            "moves": self.direct_moves,
            "silences": self.inactive_periods,
            "bathroom_stays": self.bathroom_stays,
            "seen_in": self.activity_room_counts,
            "follows": self.activity_transitions,
            "room_active": self.is_room_active,
            "single_sensor_periods": self.single_sensor_periods,
        }
        return ModelFile(KIND, VERSION, metadata, arrays).to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> HomeDaySummary:
        with open_model_file(data, KIND, VERSION) as file:
            sensors = tuple(file.read_field("sensors", SequenceOf(_SENSOR_CODEC)))
            return cls(
                date=file.read_field("date", DATE),
                sensors=sensors,
                faults=tuple(file.read_field("faults", SequenceOf(_FAULT_CODEC))),
                activities=tuple(file.read_field("activities", STRINGS)),
                rise_minute=file.read_field("up_minute", Nullable(INTEGER)),
                offline_minutes=file.read_field("offline_minutes", INTEGER)
                if file.version > 1
                else 0,
                last_event_us=file.read_array("last_us"),
                sensor_minutes=file.read_array("counts"),
                room_minutes=file.read_array("room_minutes"),
                out_minutes=file.read_array("out_minutes"),
                visited_minutes=file.read_array("visited_minutes"),
                is_hub_online=file.read_array("heard"),
                is_active=file.read_array("active"),
                locations=file.read_array("places"),
                room_changes=file.read_array("changes"),
                direct_moves=file.read_array("moves"),
                inactive_periods=file.read_array("silences"),
                bathroom_stays=file.read_array("bathroom_stays"),
                activity_room_counts=file.read_array("seen_in"),
                activity_transitions=file.read_array("follows"),
                is_room_active=file.read_array("room_active")
                if file.version > 2
                else _estimate_room_activity(file, sensors),
                single_sensor_periods=file.read_array("single_sensor_periods")
                if file.version > 2
                else np.zeros((0, 2), np.int64),
            )


def _estimate_room_activity(file: ModelFile, sensors: Sequence[Sensor]) -> Flags:
    """Assign each active slot of a version 1 or 2 file to the rooms of its hour."""
    sensor_rooms = [
        sensor.room if sensor.is_motion_sensor else "" for sensor in sensors
    ]
    selector = build_selection_matrix(list_rooms(sensors), sensor_rooms)
    is_used = (selector @ file.read_array("counts") > 0).repeat(
        SLOT_COUNT // 24, axis=1
    )
    return np.asarray(is_used & file.read_array("active"))


def build_selection_matrix(
    names: Sequence[str], target_names: Sequence[str]
) -> Doubles:
    """Return the 0/1 matrix that maps columns for `names` to `target_names`."""
    matches = [[name == target_name for target_name in target_names] for name in names]
    return np.array(matches, float).reshape(len(names), len(target_names))


def summarise_day(
    home: HomeData, day: date, timeline: OccupancyTimeline | None = None
) -> HomeDaySummary:
    """Summarise `day` up to the end of `timeline`, by default the end of the day."""
    timeline = timeline or home.build_day_timeline(day)
    start_us, events = compute_day_bounds_us(day, home.zone)[0], timeline.events
    is_today = events.time_us >= start_us
    resident_events = _deduplicate_by_minute(
        events.select_rows(is_today & timeline.is_alone)
    )
    motion_events = resident_events.select_rows(resident_events.room_index != NO_ROOM)
    is_room_change = np.diff(motion_events.room_index) != 0
    room_count = len(events.rooms)
    minutes_us = np.arange(start_us, timeline.end_us, MINUTE_US) + MINUTE_US // 2
    minute, location = (
        to_local_minutes(minutes_us, home.zone),
        timeline.locate_resident(minutes_us),
    )
    outages = find_outages(
        home.samples.slice_by_time(start_us - LOOK_BACK_US, timeline.end_us).time_us,
        home.contacts_us[home.contacts_us >= start_us - LOOK_BACK_US],
        timeline.end_us,
    )
    is_offline = intervals.contains_times(
        intervals.compute_union(
            outages, home.blind_intervals, intervals.from_pairs(home.rejected_intervals)
        ),
        minutes_us,
    )
    location[is_offline] = UNOBSERVED
    hour = minute // 60
    contacts_us = home.heartbeats_us[
        (home.heartbeats_us >= start_us) & (home.heartbeats_us < timeline.end_us)
    ]
    last_event_us = np.zeros(len(events.sensors), np.int64)
    np.maximum.at(
        last_event_us, events.sensor_index[is_today], events.time_us[is_today]
    )
    rise_minutes = events.minute_of_day[is_today & is_out_of_bed(events)]
    activities, activity_room_counts, activity_transitions = _count_activities(
        home.clip_activity_spans(start_us, timeline.end_us), motion_events
    )
    return HomeDaySummary(
        day,
        events.sensors,
        (
            *(fault for fault in timeline.faults if fault.end_us > start_us),
            *_find_unavailable_sensors(home, start_us, timeline.end_us),
        ),
        activities,
        rise_minute=int(rise_minutes[0]) if len(rise_minutes) else None,
        last_event_us=last_event_us,
        sensor_minutes=_count_indices(
            (len(events.sensors), 24),
            resident_events.sensor_index,
            resident_events.minute_of_day // 60,
        ),
        room_minutes=_count_indices(
            (24, room_count), hour[location >= 0], location[location >= 0]
        ),
        out_minutes=_count_indices((24,), hour[location == OUT]),
        visited_minutes=_count_indices((24,), hour[location == VISITED]),
        is_hub_online=_count_indices((24,), to_local_hours(contacts_us, home.zone))
        >= _MIN_CONTACTS_PER_HOUR,
        is_active=_count_indices(
            (SLOT_COUNT,), events.minute_of_day[is_today] // SLOT_MINUTES
        )
        > 0,
        locations=_compute_slot_locations(minute, location, events),
        room_changes=_count_indices(
            (SLOT_COUNT,),
            motion_events.minute_of_day[1:][is_room_change] // SLOT_MINUTES,
        ),
        direct_moves=_count_direct_moves(
            events.select_rows(
                is_today & timeline.is_alone & (events.room_index != NO_ROOM)
            )
        ),
        inactive_periods=_find_inactive_periods(timeline, start_us),
        bathroom_stays=_find_bathroom_stays(timeline, start_us),
        activity_room_counts=activity_room_counts,
        activity_transitions=activity_transitions,
        offline_minutes=int(is_offline.sum()),
        is_room_active=_count_indices(
            (room_count, SLOT_COUNT),
            motion_events.room_index,
            motion_events.minute_of_day // SLOT_MINUTES,
        )
        > 0,
        single_sensor_periods=_find_single_sensor_periods(timeline, start_us),
    )


def _find_unavailable_sensors(
    home: HomeData, start_us: int, end_us: int
) -> Iterator[SensorFault]:
    for sensor, outages in home.sensor_outages.items():
        overlap = intervals.compute_union(outages.clip(start_us, end_us))
        if intervals.sum_seconds(overlap) >= _MIN_UNAVAILABLE_S:
            interval = int(overlap.min()), int(overlap.max())
            yield SensorFault(sensor, FaultKind.UNAVAILABLE, *interval)


def _find_single_sensor_periods(timeline: OccupancyTimeline, start_us: int) -> Ints:
    """Return the runs of one sensor's events that ended from `start_us` on."""
    events = timeline.events
    periods = [
        (events.minute_of_day[first], (end_us - events.time_us[first]) // MINUTE_US)
        for first, last, _ in timeline.single_sensor_runs
        if start_us <= (end_us := timeline.next_event_us[last]) < timeline.end_us
    ]
    return np.array(periods, np.int64).reshape(-1, 2)


def is_out_of_bed(events: RoomEvents) -> Flags:
    """Return a mask of the events outside the bedroom from DAWN_MINUTE onwards."""
    is_outside_bedroom = events.mask_by_sensor(
        lambda sensor: sensor.use is not RoomUse.BEDROOM
    )
    return (events.minute_of_day >= DAWN_MINUTE) & is_outside_bedroom


def _count_indices(shape: tuple[int, ...], *indices: NDArray[Any]) -> Ints:
    counts = np.zeros(shape, np.int64)
    np.add.at(counts, indices, 1)
    return counts


def _compute_slot_locations(minute: Ints, location: Ints, events: RoomEvents) -> Ints:
    """Return the main location in each slot.

    Bedroom minutes are down-weighted, so that short trips at night remain visible.
    """
    shape = SLOT_COUNT, len(events.rooms) - UNOBSERVED
    minutes = _count_indices(
        shape, minute // SLOT_MINUTES, location - UNOBSERVED
    ).astype(float)
    bedrooms = list_rooms(
        [sensor for sensor in events.sensors if sensor.use is RoomUse.BEDROOM]
    )
    minutes[:, [events.rooms.index(room) - UNOBSERVED for room in bedrooms]] /= (
        SLOT_MINUTES
    )
    return np.asarray(minutes.argmax(axis=1) + UNOBSERVED)


def _deduplicate_by_minute(events: RoomEvents) -> RoomEvents:
    """Keep one event per sensor and minute.

    Counts are then independent of the retrigger interval of the sensor model.
    """
    keys = events.time_us // MINUTE_US * len(events.sensors) + events.sensor_index
    return events.select_rows(np.sort(np.unique(keys, return_index=True)[1]))


def _count_direct_moves(motion_events: RoomEvents) -> Ints:
    room_index, room_count = motion_events.room_index, len(motion_events.rooms)
    is_direct_move = (np.diff(room_index) != 0) & (
        np.diff(motion_events.time_us) <= _MAX_DIRECT_MOVE_US
    )
    return _count_indices(
        (room_count, room_count),
        room_index[:-1][is_direct_move],
        room_index[1:][is_direct_move],
    )


def _find_inactive_periods(timeline: OccupancyTimeline, start_us: int) -> Ints:
    """Return the inactive periods at home ended by an event from `start_us` on."""
    duration_us = timeline.next_event_us - timeline.events.time_us
    ends_today = (timeline.next_event_us >= start_us) & (
        timeline.next_event_us < timeline.end_us
    )
    is_retained = (
        ends_today
        & (duration_us >= _MIN_INACTIVITY_US)
        & ~timeline.is_departure
        & ~timeline.is_possible_departure
    )
    columns = (
        timeline.events.minute_of_day,
        duration_us // MINUTE_US,
        timeline.last_room_index,
    )
    return np.column_stack(columns)[is_retained]


def _find_bathroom_stays(timeline: OccupancyTimeline, start_us: int) -> Ints:
    first_rows, last_rows = timeline.bathroom_stays
    stay_start_us = timeline.events.time_us[first_rows]
    duration_minutes = (timeline.next_event_us[last_rows] - stay_start_us) // MINUTE_US
    return np.column_stack(
        [timeline.events.minute_of_day[first_rows], duration_minutes]
    )[stay_start_us >= start_us]


def _count_activities(
    spans: Sequence[Span], motion_events: RoomEvents
) -> tuple[tuple[str, ...], Ints, Ints]:
    names = tuple(sorted({span.label for span in spans}))
    activity_indices = np.array([names.index(span.label) for span in spans], np.int64)
    activity_room_counts = np.zeros((len(motion_events.rooms), len(names)), np.int64)
    for span, activity_index in zip(spans, activity_indices, strict=True):
        first_row, end_row = np.searchsorted(
            motion_events.time_us, [span.start_us, span.end_us]
        )
        np.add.at(
            activity_room_counts[:, activity_index],
            motion_events.room_index[first_row:end_row],
            1,
        )
    return (
        names,
        activity_room_counts,
        _count_indices(
            (len(names), len(names)), activity_indices[:-1], activity_indices[1:]
        ),
    )
