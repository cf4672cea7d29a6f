"""The stored summary of one local day of a motion log: the only input of scoring."""

from dataclasses import dataclass
from datetime import date, tzinfo
from enum import StrEnum
from typing import Self

import numpy as np

from carelens.core.arrays import Doubles
from carelens.core.clock import MINUTE_US, compute_day_bounds_us
from carelens.core.model_file import open_model_file
from carelens.core.samples import Samples
from carelens.core.serialization import (
    BOOLEAN,
    DATE,
    INLINE_ARRAY,
    INTEGER,
    NUMBER,
    Nullable,
    Record,
    make_enum_codec,
)
from carelens.core.wall_clock import to_local_hours
from carelens.engines.weakness.features import FeatureWindows, extract_window_features
from carelens.engines.weakness.obstruction import count_obstructed_minutes
from carelens.engines.weakness.presence import DAY_S, Presence
from carelens.engines.weakness.voting import ClassifierVote

KIND = "weakness day"
# Version 1 has no `obstructed_minutes`, and version 2 no `period_kind`.
FORMAT_VERSION = 3
# With its view blocked for longer, a day is neither scored nor learned from.
MAX_OBSTRUCTED_MINUTES = 120
MIN_MONITORED_S = 30 * 60
# A day's peak is the mean of this top fraction of its minutes with movement.
PEAK_FRACTION = 0.02
MIN_PEAK_MINUTES = 3


class PeriodKind(StrEnum):
    """What a row of the day's log covers."""

    MINUTE = "minute"  # Or less.
    HOUR = "hour"  # The total of a part of the day.
    DAY = "day"


@dataclass(frozen=True, eq=False)
class HourlyTotals:
    """Totals for each local hour; every array has shape (24,)."""

    monitored_s: Doubles
    in_view_s: Doubles  # With one or more people in view.
    alone_s: Doubles
    moving_s: Doubles
    movement: Doubles  # `motion` × seconds.
    active_period_s: Doubles  # Time alone in half hours with any movement.


@dataclass(frozen=True, eq=False)
class WeaknessDaySummary:
    """One day's summary. `vote` is None unless a classifier was in use on that day."""

    date: date
    has_data: bool
    hourly_totals: HourlyTotals
    peak: float
    windows: FeatureWindows
    vote: ClassifierVote | None = None
    obstructed_minutes: int = 0
    period_kind: PeriodKind = PeriodKind.MINUTE

    @property
    def outage_reason(self) -> str | None:
        if self.obstructed_minutes <= MAX_OBSTRUCTED_MINUTES:
            return None
        hours = self.obstructed_minutes / 60
        return f"the camera's view was blocked or dark for {hours:.0f} waking hours"

    def to_bytes(self) -> bytes:
        metadata = {
            "date": self.date.isoformat(),
            "has_data": self.has_data,
            "peak": self.peak,
            "vote": Nullable(_VOTE_CODEC).to_json(self.vote),
            "hours": _HOURLY_TOTALS_CODEC.to_json(self.hourly_totals),
            "obstructed_minutes": self.obstructed_minutes,
            "period_kind": self.period_kind.value,
        }
        return self.windows.to_file(KIND, FORMAT_VERSION, metadata).to_bytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with open_model_file(content, KIND, FORMAT_VERSION) as file:
            return cls(
                file.read_field("date", DATE),
                file.read_field("has_data", BOOLEAN),
                file.read_field("hours", _HOURLY_TOTALS_CODEC),
                file.read_field("peak", NUMBER),
                FeatureWindows.from_file(file),
                file.read_field("vote", Nullable(_VOTE_CODEC)),
                file.read_field("obstructed_minutes", INTEGER)
                if file.version > 1
                else 0,
                file.read_field("period_kind", make_enum_codec(PeriodKind))
                if file.version > 2
                else PeriodKind.MINUTE,
            )


_HOURLY_TOTALS_CODEC = Record(
    HourlyTotals,
    monitored_s=("watched_s", INLINE_ARRAY),
    in_view_s=("in_view_s", INLINE_ARRAY),
    alone_s=("alone_s", INLINE_ARRAY),
    moving_s=("moving_s", INLINE_ARRAY),
    movement=("movement", INLINE_ARRAY),
    active_period_s=("stirred_s", INLINE_ARRAY),
)
_VOTE_CODEC = Record(
    ClassifierVote,
    weak_fraction=("share", NUMBER),
    alert_fraction=("alert_share", NUMBER),
    model_version=("model_version", INTEGER),
)


def summarise_day(presence: Presence, day: date, zone: tzinfo) -> WeaknessDaySummary:
    if presence.period_s:
        return _summarise_totals(presence, day, zone)
    hourly_totals, peak = _compute_totals_and_peak(presence, day, zone)
    obstructed_minutes = count_obstructed_minutes(presence, zone)
    has_data = (
        hourly_totals.monitored_s.sum() >= MIN_MONITORED_S
        and not _is_sensor_stuck(presence)
        and obstructed_minutes <= MAX_OBSTRUCTED_MINUTES
    )
    return WeaknessDaySummary(
        day,
        bool(has_data),
        hourly_totals,
        peak,
        extract_window_features(presence, zone),
        obstructed_minutes=obstructed_minutes,
    )


def _summarise_totals(
    presence: Presence, day: date, zone: tzinfo
) -> WeaknessDaySummary:
    """Summarise totals by spreading each evenly over the minutes of its period.

    A day whose totals are all 0 has no data, as the tracker may not have been worn.
    """
    start_us, end_us = compute_day_bounds_us(day, zone)
    totals, is_daily = presence.rows.numbers["motion"], presence.period_s == DAY_S
    minute_count = (
        (end_us - start_us) // MINUTE_US if is_daily else presence.period_s // 60
    )
    first_us = np.array([start_us]) if is_daily else presence.rows.time_us
    time_us = (first_us[:, None] + np.arange(minute_count) * MINUTE_US).ravel()
    minutes = Samples(
        time_us, {"motion": totals.repeat(minute_count) / np.float32(minute_count)}
    )
    minutes = minutes.select_rows(time_us < end_us)
    hourly_totals, peak = _compute_totals_and_peak(
        Presence(
            minutes, np.full(len(minutes), 60.0), np.ones(len(minutes), np.float32)
        ),
        day,
        zone,
    )
    return WeaknessDaySummary(
        day,
        bool(
            totals.any()
            and hourly_totals.monitored_s.sum() >= MIN_MONITORED_S
            and (is_daily or not _is_sensor_stuck(presence))
        ),
        hourly_totals,
        peak,
        extract_window_features(presence, zone),
        period_kind=PeriodKind.DAY if is_daily else PeriodKind.HOUR,
    )


def _is_sensor_stuck(presence: Presence) -> bool:
    """Return whether `motion` has one constant positive value all day."""
    motion = presence.rows.numbers["motion"]
    return bool(motion.min() == motion.max() > 0)


def _compute_totals_and_peak(
    presence: Presence, day: date, zone: tzinfo
) -> tuple[HourlyTotals, float]:
    start_us, end_us = compute_day_bounds_us(day, zone)
    hour_of_minute = to_local_hours(np.arange(start_us, end_us, MINUTE_US), zone)
    minute_of_row = np.clip(
        (presence.rows.time_us - start_us) // MINUTE_US, 0, len(hour_of_minute) - 1
    )
    motion = presence.rows.numbers.get("motion", np.zeros(0))

    def sum_by_minute(values: Doubles) -> Doubles:
        return np.bincount(minute_of_row, values, len(hour_of_minute)).astype(float)

    row_alone_s = presence.duration_s * (presence.person_count == 1)
    alone_s, movement = sum_by_minute(row_alone_s), sum_by_minute(row_alone_s * motion)
    half_hour = np.arange(len(hour_of_minute)) // 30

    def sum_by_hour(values: Doubles) -> Doubles:
        return np.bincount(hour_of_minute, values, 24).astype(float)

    hourly_totals = HourlyTotals(
        monitored_s=sum_by_hour(sum_by_minute(presence.duration_s)),
        in_view_s=sum_by_hour(
            sum_by_minute(presence.duration_s * (presence.person_count > 0))
        ),
        alone_s=sum_by_hour(alone_s),
        moving_s=sum_by_hour(sum_by_minute(row_alone_s * (motion > 0))),
        movement=sum_by_hour(movement),
        active_period_s=sum_by_hour(
            alone_s * (np.bincount(half_hour, movement) > 0)[half_hour]
        ),
    )
    # Divide by at least 60 s, so that a partly observed minute is not overweighted.
    minute_strengths = np.sort((movement / np.maximum(alone_s, 60))[movement > 0])
    peak_minute_count = max(
        MIN_PEAK_MINUTES, round(PEAK_FRACTION * len(minute_strengths))
    )
    return hourly_totals, float(
        minute_strengths[-peak_minute_count:].sum() / peak_minute_count
    )
