"""A simulated resident of a five-room flat, for the demo and the tests."""

from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo
from random import Random

import numpy as np

from carelens.core.clock import MINUTE_US, to_us
from carelens.core.samples import Samples

HALL, FRIDGE, DOOR = "hallway", "fridge", "front door"
_KIND_BY_SENSOR = {FRIDGE: "contact", DOOR: "exit"}
# The minimum and maximum interval between motion events, in minutes, by room.
_EVENT_GAP_RANGE_BY_ROOM = {
    "lounge": (2, 16),
    "kitchen": (1, 3),
    "bathroom": (1, 3),
    "bedroom": (2, 9),
}
_ASLEEP_EVENT_GAP_RANGE = 20, 110


@dataclass(frozen=True)
class SimulatedHome:
    """A flat whose rooms all adjoin the hallway.

    Events are deterministic for a given `seed` and date.
    """

    seed: int
    zone: tzinfo

    def simulate_day(
        self, day: date, *, restless: float = 0, dead: str = ""
    ) -> Samples:
        """Return the room events of `day`, without those of the sensor named `dead`.

        `restless`, from 0 to 1, adds pacing and bathroom visits to the night.
        """
        resident_rng, builder = (
            Random(self.seed),
            _DayBuilder(Random(f"{self.seed} {day}")),
        )
        rise_minute, bedtime_minute = (
            resident_rng.uniform(6.5, 8) * 60,
            resident_rng.uniform(21.5, 22.5) * 60,
        )
        builder.add_night(rise_minute + builder.random.uniform(-20, 25), restless)
        for meal_minute in (rise_minute + 25, 12.5 * 60, 18 * 60):
            builder.add_idle_time(meal_minute + builder.random.uniform(-15, 15))
            builder.add_stay("bathroom", 4, 14)
            builder.add_stay("kitchen", 15, 30)
            if meal_minute == 12.5 * 60 and builder.random.random() < 0.4:
                builder.add_outing()
        builder.add_idle_time(bedtime_minute + builder.random.uniform(-20, 20))
        builder.add_stay("bathroom", 6, 14)
        builder.add_sleep(24 * 60)
        rows = sorted(
            row for row in builder.events if row[1] != dead and row[0] < 24 * 60
        )
        minutes, rooms = zip(*rows, strict=True)
        # Times are offsets from noon, so wall-clock times hold on daylight saving
        # transitions.
        noon_us = to_us(datetime.combine(day, time(12), self.zone))
        seconds = np.round((np.array(minutes) - 12 * 60) * 60).astype(np.int64)
        kinds = [_KIND_BY_SENSOR.get(room, "motion") for room in rooms]
        texts = {"room": np.array(rooms, object), "kind": np.array(kinds, object)}
        return Samples(noon_us + seconds * MINUTE_US // 60, texts=texts)


class _DayBuilder:
    def __init__(self, random: Random) -> None:
        self.random, self.minute, self.room = random, 0.0, "bedroom"
        self.events: list[tuple[float, str]] = []

    def add_night(self, end_minute: float, restless: float) -> None:
        trip_count = self.random.choice((0, 1, 1, 2)) + round(5 * restless)
        for trip_index in range(trip_count):
            self.add_sleep(
                70 + 270 * (trip_index + self.random.random() / 2) / trip_count
            )
            self.add_stay("bathroom", 2, 5)
            for _ in range(round(5 * restless)):
                self.add_stay("kitchen" if self.room == "lounge" else "lounge", 2, 4)
        self.add_sleep(end_minute)
        self.add_stay("bathroom", 5, 12)

    def add_idle_time(self, end_minute: float) -> None:
        while (remaining_minutes := end_minute - self.minute) > 5:
            self.add_stay(
                "lounge", min(remaining_minutes, 25), min(remaining_minutes, 70)
            )
            if end_minute - self.minute > 20:
                room = self.random.choice(("kitchen", "bathroom", "bedroom"))
                self.add_stay(room, 3, 10)

    def add_outing(self) -> None:
        self._trigger_sensors(HALL, DOOR)
        self.minute += self.random.uniform(30, 70)
        self._trigger_sensors(DOOR)
        self.room = DOOR

    def add_sleep(self, end_minute: float) -> None:
        self._simulate_room_stay("bedroom", end_minute, _ASLEEP_EVENT_GAP_RANGE)

    def add_stay(self, room: str, min_minutes: float, max_minutes: float) -> None:
        end_minute = self.minute + self.random.uniform(min_minutes, max_minutes)
        self._simulate_room_stay(room, end_minute, _EVENT_GAP_RANGE_BY_ROOM[room])

    def _simulate_room_stay(
        self, room: str, end_minute: float, gap_range: tuple[int, int]
    ) -> None:
        if room != self.room:
            self._trigger_sensors(HALL, room, *[FRIDGE] * (room == "kitchen"))
            self.room = room
        while (minute := self.minute + self.random.uniform(*gap_range)) < end_minute:
            self.minute = minute
            self.events.append((minute, room))
        self.minute = max(self.minute, end_minute)

    def _trigger_sensors(self, *sensors: str) -> None:
        for sensor in sensors:
            self.minute += self.random.uniform(0.1, 0.3)
            self.events.append((self.minute, sensor))
