"""Per-resident time limits. Exceeding a limit raises an urgent event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from carelens.core.arrays import Doubles, Flags, Ints
from carelens.engines.home.summary import SLOT_COUNT, SLOT_MINUTES, HomeDaySummary

DAY_MINUTES = 24 * 60
WAKING_START_MINUTE, WAKING_END_MINUTE = 8 * 60, 22 * 60
_SLOT_START_MINUTES = np.arange(SLOT_COUNT) * SLOT_MINUTES
# An inactive minute has full weight in slots where the resident's activity reaches
# _ACTIVE_QUANTILE, and _ASLEEP_WEIGHT in slots where the resident is usually asleep.
_ACTIVE_QUANTILE, _ASLEEP_WEIGHT, _SMOOTHING_SLOTS = 0.6, 0.01, 13
# A rare value is one that the resident exceeds on one day in twenty.
_RARE_FRACTION = 0.05
_MAX_STILL_MINUTES = 900
# In some homes no sensor detects the walk back to bed, which looks like a long bathroom
# stay. The first limit is therefore in waking minutes, and the second on the clock.
_BATHROOM_MINUTES_RANGE, _BATHROOM_FACTOR = (60, 8 * 60), 2
_NIGHT_BATHROOM_MINUTES_RANGE, _NIGHT_BATHROOM_FACTOR = (270, 12 * 60), 3
_SINGLE_SENSOR_MINUTES_RANGE, _SINGLE_SENSOR_FACTOR = (300, 1200), 1.5
_BEDTIME_MINUTE, _MORNING_MINUTE = 21 * 60, 6 * 60
_RISE_MARGIN_MINUTES, _RISE_DEADLINE_RANGE = 150, (8 * 60, 14 * 60)
# After most night exits the resident is seen indoors again within this time.
NIGHT_EXIT_MINUTES = 50
# An exit may have been a visitor's, so an outing also has a limit. It is doubled for a
# resident who has been out for all of the hour that starts at _NIGHT_AWAY_HOUR.
_ABSENCE_MINUTES, _NIGHT_AWAY_HOUR = 12 * 60, 3


class LimitName(StrEnum):
    STILLNESS = "stillness"
    SINGLE_SENSOR = "single_sensor"
    RISING = "rising"
    BATHROOM = "bathroom"
    NIGHT_BATHROOM = "night_bathroom"
    NIGHT_EXIT = "night_exit"
    ABSENCE = "absence"


@dataclass(frozen=True)
class StillnessRule:
    """The limit is `factor` times the inactivity exceeded on `day_fraction` of days.

    benchmarks/home_tihm.py selects the defaults, and measures that choice in folds.
    """

    day_fraction: float = 0.2
    factor: float = 2.2
    min_minutes: float = 130
    room_weight: float = 0.3  # Of the last room's own durations, against the home's.


DEFAULT_STILLNESS_RULE = StillnessRule()


def _build_default_wakefulness() -> Doubles:
    is_awake = (_SLOT_START_MINUTES >= WAKING_START_MINUTE) & (
        _SLOT_START_MINUTES < WAKING_END_MINUTE
    )
    return np.where(is_awake, 1, _ASLEEP_WEIGHT)


@dataclass(frozen=True, eq=False)
class UrgentLimits:
    """One resident's limits. The defaults apply until the baseline is learned."""

    wakefulness: Doubles = field(default_factory=_build_default_wakefulness)  # (SLOTS,)
    # Inactivity limit in waking minutes, by the last observed room; the key "" is the
    # default for other rooms.
    still_minutes: dict[str, float] = field(default_factory=lambda: {"": 240})
    bathroom_minutes: float = 60
    night_bathroom_minutes: float = 180
    rise_deadline_minute: int | None = 11 * 60
    # Hours in which the resident regularly goes out.
    exit_hours: tuple[int, ...] = ()
    single_sensor_minutes: float = 360
    absence_minutes: float = _ABSENCE_MINUTES
    # A clinician's limits, in minutes; None switches one off. RISING is a minute of the
    # day. STILLNESS and SINGLE_SENSOR count the default waking hours.
    overrides: Mapping[LimitName, int | None] = field(default_factory=dict)

    def is_off(self, name: LimitName) -> bool:
        return name in self.overrides and self.overrides[name] is None

    def compute_deadline(
        self, name: LimitName, minute: ArrayLike, learned_minutes: ArrayLike
    ) -> Doubles:
        """Return the clock minute at which a limit in waking minutes is reached."""
        if override := self.overrides.get(name):
            return UrgentLimits().add_waking_minutes(minute, override)
        return self.add_waking_minutes(minute, learned_minutes)

    def get_bathroom_limits(self, minute: Ints) -> Doubles:
        night_limit, day_limit = self.night_bathroom_minutes, self.bathroom_minutes
        return np.where(is_sleep_time(minute), night_limit, day_limit)

    def compute_waking_minutes(self, minute: ArrayLike) -> Doubles:
        """Return waking minutes from midnight to `minute`, which may be days later."""
        day_count, minute_of_day = np.divmod(minute, DAY_MINUTES)
        clock_minutes, cumulative_waking = self._build_waking_curve()
        return np.asarray(
            day_count * cumulative_waking[-1]
            + np.interp(minute_of_day, clock_minutes, cumulative_waking)
        )

    def add_waking_minutes(
        self, minute: ArrayLike, waking_minutes: ArrayLike
    ) -> Doubles:
        """Return the clock minute at which `waking_minutes` have passed since `minute`.

        This is the inverse of `compute_waking_minutes`.
        """
        clock_minutes, cumulative_waking = self._build_waking_curve()
        day_count, minute_of_day = np.divmod(
            np.add(self.compute_waking_minutes(minute), waking_minutes),
            cumulative_waking[-1],
        )
        return np.asarray(
            day_count * DAY_MINUTES
            + np.interp(minute_of_day, cumulative_waking, clock_minutes)
        )

    def _build_waking_curve(self) -> tuple[Doubles, Doubles]:
        cumulative_waking = np.append(0, np.cumsum(self.wakefulness) * SLOT_MINUTES)
        return np.append(_SLOT_START_MINUTES, DAY_MINUTES).astype(
            float
        ), cumulative_waking


def fit_urgent_limits(
    days: Sequence[HomeDaySummary], rule: StillnessRule = DEFAULT_STILLNESS_RULE
) -> UrgentLimits:
    limits = UrgentLimits(_estimate_wakefulness(days))

    def compute_rare_value(values: ArrayLike) -> float:
        return _compute_tail_value(values, _RARE_FRACTION * len(days))

    def fit_limit(values: ArrayLike, factor: float, bounds: tuple[int, int]) -> float:
        return float(np.clip(factor * compute_rare_value(values), *bounds))

    stays = np.concatenate([day.bathroom_stays for day in days])
    runs = np.concatenate([day.single_sensor_periods for day in days])
    rise_minutes = [day.rise_minute for day in days if day.rise_minute is not None]
    rise_deadline = np.clip(
        compute_rare_value(rise_minutes) + _RISE_MARGIN_MINUTES, *_RISE_DEADLINE_RANGE
    )
    out_minutes = np.array([day.out_minutes for day in days])
    is_exit_hour = (out_minutes > 0).mean(axis=0) >= 2 * _RARE_FRACTION
    has_slept_away = (out_minutes[:, _NIGHT_AWAY_HOUR] >= 60).any()
    return UrgentLimits(
        limits.wakefulness,
        _fit_still_minutes(days, limits, rule),
        fit_limit(
            _count_waking_minutes(stays, limits),
            _BATHROOM_FACTOR,
            _BATHROOM_MINUTES_RANGE,
        ),
        fit_limit(
            stays[is_sleep_time(stays[:, 0]), 1],
            _NIGHT_BATHROOM_FACTOR,
            _NIGHT_BATHROOM_MINUTES_RANGE,
        ),
        int(rise_deadline)
        if len(rise_minutes) >= (1 - 2 * _RARE_FRACTION) * len(days)
        else None,
        tuple(np.flatnonzero(is_exit_hour).tolist()),
        fit_limit(
            _count_waking_minutes(runs, limits),
            _SINGLE_SENSOR_FACTOR,
            _SINGLE_SENSOR_MINUTES_RANGE,
        ),
        _ABSENCE_MINUTES * (2 if has_slept_away else 1),
    )


def is_sleep_time(minute: Ints) -> Flags:
    return (minute >= _BEDTIME_MINUTE) | (minute < _MORNING_MINUTE)


def _estimate_wakefulness(days: Sequence[HomeDaySummary]) -> Doubles:
    active_fraction = np.mean([day.is_active for day in days], axis=0)
    radius = _SMOOTHING_SLOTS // 2
    active_fraction = np.mean(
        [np.roll(active_fraction, shift) for shift in range(-radius, radius + 1)],
        axis=0,
    )
    active_level = max(np.quantile(active_fraction, _ACTIVE_QUANTILE), _RARE_FRACTION)
    return np.asarray(
        np.minimum(active_fraction / active_level, 1) ** 3 + _ASLEEP_WEIGHT
    )


def _fit_still_minutes(
    days: Sequence[HomeDaySummary], limits: UrgentLimits, rule: StillnessRule
) -> dict[str, float]:
    """Return each room's inactivity limit in waking minutes."""
    waking_minutes = _count_waking_minutes(
        np.concatenate([day.inactive_periods for day in days]), limits
    )
    rooms = np.concatenate(
        [np.array([*day.rooms, ""])[day.inactive_periods[:, 2]] for day in days]
    )
    rank = rule.day_fraction * len(days)
    home_tail_minutes = _compute_tail_value(waking_minutes, rank)
    tail_by_room = {
        room: (1 - rule.room_weight) * home_tail_minutes
        + rule.room_weight * _compute_tail_value(waking_minutes[rooms == room], rank)
        for room in sorted({"", *rooms.tolist()})
    }
    return {
        room: float(
            np.clip(rule.factor * minutes, rule.min_minutes, _MAX_STILL_MINUTES)
        )
        for room, minutes in tail_by_room.items()
    }


def _count_waking_minutes(periods: Ints, limits: UrgentLimits) -> Doubles:
    """`periods` has a row for each period, with its start minute and duration."""
    start_minutes, end_minutes = periods[:, 0], periods[:, 0] + periods[:, 1]
    return limits.compute_waking_minutes(end_minutes) - limits.compute_waking_minutes(
        start_minutes
    )


def _compute_tail_value(values: ArrayLike, rank: float) -> float:
    """Return the `rank`-th largest of `values`, or 0 if there are fewer."""
    index = max(1, round(rank))
    return float(np.sort(np.append(np.zeros(index), values))[-index])
