"""The features of Table 2 in Chen et al., for each window of each record.

Differences from the paper: `motion` is a time-weighted mean per row instead of a sum
per second, so it is independent of the frame rate. A bout's length is measured over its
whole record, so a long pause counts as long in every window that it overlaps.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from carelens.core.arrays import Doubles, Flags, Floats, Ints, forward_fill
from carelens.core.clock import SECOND_US
from carelens.core.errors import InputError
from carelens.core.model_file import ModelFile
from carelens.core.serialization import JSON_LIST, STRINGS, add_field_path
from carelens.core.streams import OBJECT_PREFIX
from carelens.core.wall_clock import to_local_hours
from carelens.engines.weakness import catalogue
from carelens.engines.weakness.presence import MAX_VALUE, Presence

DEFAULT_WINDOW_S = 300
WINDOW_CHOICES_S = (30, 60, 120, 300, 600, 1200)
MIN_PAUSE_S = 1.0
# In floating point, ten steps of 0.1 s sum to slightly less than one second.
_ROUNDING_TOLERANCE_S = 1e-6
GOOD_WEATHER = frozenset({"clear", "fair", "cloudy", "overcast", "suitable", "sunny"})
MAX_OBJECTS = 20


@dataclass(frozen=True, eq=False)
class FeatureWindows:
    """The features of n windows. Every array has shape (n,).

    A feature that the log cannot support is absent from `features`. A feature that is
    undefined for one window, such as speed while moving in a still window, is NaN.
    """

    start_us: Ints
    record_start_us: Ints  # Start time of the window's record.
    duration_s: Floats
    activity: NDArray[np.str_]
    features: Mapping[str, Floats]

    def __len__(self) -> int:
        return len(self.start_us)

    def to_matrix(self, names: Sequence[str]) -> Floats:
        """Return a matrix of shape (n, len(names)), with NaN for absent features."""
        table = np.full((len(self), len(names)), np.nan, np.float32)
        for index, name in enumerate(names):
            if name in self.features:
                table[:, index] = self.features[name]
        return table

    def select_features(self, names: Collection[str]) -> Self:
        features = {
            name: self.features[name] for name in names if name in self.features
        }
        return replace(self, features=features)

    def to_file(
        self, kind: str, version: int, metadata: Mapping[str, Any]
    ) -> ModelFile:
        names = list(self.features)
        window_metadata = {"features": names, "activity": self.activity.tolist()}
        arrays = {
            "times": np.array([self.start_us, self.record_start_us]),
            "windows": np.vstack([self.duration_s, self.to_matrix(names).T]),
        }
        return ModelFile(kind, version, {**metadata, **window_metadata}, arrays)

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        times, table = file.read_array("times"), file.read_array("windows")
        names = file.read_field("features", STRINGS)
        with add_field_path("times"):
            start_us, record_start_us = times
        with add_field_path("windows"):
            duration_s, *columns = table
            features = dict(zip(names, columns, strict=True))
        activity = np.array(file.read_field("activity", JSON_LIST), str)
        return cls(start_us, record_start_us, duration_s, activity, features)

    def select_rows(self, rows: NDArray[Any]) -> FeatureWindows:
        return FeatureWindows(
            self.start_us[rows],
            self.record_start_us[rows],
            self.duration_s[rows],
            self.activity[rows],
            {name: values[rows] for name, values in self.features.items()},
        )


EMPTY_WINDOWS = FeatureWindows(
    np.zeros(0, np.int64),
    np.zeros(0, np.int64),
    np.zeros(0, np.float32),
    np.zeros(0, str),
    {},
)


def join_windows(parts: Sequence[FeatureWindows]) -> FeatureWindows:
    parts = [EMPTY_WINDOWS, *parts]
    names = list(dict.fromkeys(name for part in parts for name in part.features))
    table = np.concatenate([part.to_matrix(names) for part in parts])
    return FeatureWindows(
        np.concatenate([part.start_us for part in parts]),
        np.concatenate([part.record_start_us for part in parts]),
        np.concatenate([part.duration_s for part in parts]),
        np.concatenate([part.activity for part in parts]),
        dict(zip(names, table.T, strict=True)),
    )


def extract_window_features(
    presence: Presence, zone: tzinfo, *, window_s: int = DEFAULT_WINDOW_S
) -> FeatureWindows:
    """Split each record into windows of `window_s` and compute their features.

    Windows start at the start of the record. A remainder shorter than half of
    `window_s` is dropped.
    """
    if not WINDOW_CHOICES_S[0] <= window_s <= WINDOW_CHOICES_S[-1]:
        raise InputError(
            f"must be from 30 to 1200 seconds, got {window_s}", field="window"
        )
    solo_presence = presence.select_alone_rows()
    if presence.period_s or not len(solo_presence.rows):
        return EMPTY_WINDOWS
    segmentation = _Segmentation(solo_presence, window_s)
    features = dict(
        (
            *_extract_environment_features(segmentation, zone),
            *_extract_bout_features(segmentation),
            *_extract_body_features(segmentation),
            *_extract_speed_distribution(segmentation),
        )
    )
    labels = solo_presence.rows.texts.get("activity")
    windows = FeatureWindows(
        solo_presence.rows.time_us[segmentation.first_rows],
        segmentation.record_start_us[segmentation.first_rows],
        segmentation.window_seconds.astype(np.float32),
        np.full(len(segmentation.first_rows), "")
        if labels is None
        else labels[segmentation.first_rows].astype(str),
        {
            name: features[name].astype(np.float32)
            for name in catalogue.FEATURES | features
            if name in features and not np.isnan(features[name]).all()
        },
    )
    return windows.select_rows(
        segmentation.window_seconds >= window_s / 2 - _ROUNDING_TOLERANCE_S
    )


class _Segmentation:
    """Rows split into records and windows, with time-weighted sums per window."""

    def __init__(self, solo_presence: Presence, window_s: int) -> None:
        self.rows, self.row_seconds = solo_presence.rows, solo_presence.duration_s
        self.is_moving = solo_presence.rows.numbers["motion"] > 0
        self.record_starts = solo_presence.find_record_starts()
        self.record_start_us = forward_fill(
            solo_presence.rows.time_us, self.record_starts
        )
        window_number = (solo_presence.rows.time_us - self.record_start_us) // (
            window_s * SECOND_US
        )
        window_starts = self.record_starts | (np.diff(window_number, prepend=0) != 0)
        self.first_rows = np.flatnonzero(window_starts)
        self.window_index = np.cumsum(window_starts) - 1
        self.window_seconds = self.sum_by_window(self.row_seconds)
        self.moving_seconds = self.row_seconds * self.is_moving

    def sum_by_window(self, values: NDArray[Any]) -> Doubles:
        return np.add.reduceat(values, self.first_rows, dtype=np.float64)

    def compute_time_fraction(self, mask: Flags) -> Doubles:
        return self.sum_by_window(self.row_seconds * mask) / self.window_seconds

    def compute_weighted_mean(self, values: NDArray[Any], weights: Doubles) -> Doubles:
        if (is_missing := np.isnan(values)).any():
            values, weights = np.where(is_missing, 0, values), weights * ~is_missing
        with np.errstate(invalid="ignore"):
            return self.sum_by_window(values * weights) / self.sum_by_window(weights)

    def read_channel(self, name: str) -> Floats | None:
        """Return the body channel `name` with zero in still rows, or None if absent."""
        values = self.rows.numbers.get(name)
        if values is None or np.isnan(values).all():
            return None
        return np.where(self.is_moving, np.clip(values, 0, MAX_VALUE), np.float32(0))

    def compute_run_lengths_s(self, state: Flags) -> Doubles:
        """Return the duration of the run of equal `state` around each row."""
        first_rows = np.flatnonzero(self.record_starts | np.diff(state, prepend=False))
        lengths_s = (
            np.add.reduceat(self.row_seconds, first_rows) + _ROUNDING_TOLERANCE_S
        )
        return np.repeat(lengths_s, np.diff(first_rows, append=len(state)))


def _extract_environment_features(
    segmentation: _Segmentation, zone: tzinfo
) -> Iterator[tuple[str, Doubles]]:
    hours = to_local_hours(segmentation.rows.time_us[segmentation.first_rows], zone)
    yield "time_of_day", ((hours - 6) % 24 // 8).astype(float)
    if "luma" in segmentation.rows.numbers:
        yield (
            "luma",
            segmentation.compute_weighted_mean(
                segmentation.rows.numbers["luma"], segmentation.row_seconds
            ),
        )
    weather = segmentation.rows.texts.get("weather")
    if weather is not None and (has_weather := weather != "").any():
        weather_labels = forward_fill(weather, has_weather)[segmentation.first_rows]
        yield (
            "good_weather",
            np.array(
                [label.lower() in GOOD_WEATHER for label in weather_labels], float
            ),
        )
    objects = {
        name: segmentation.compute_weighted_mean(values, segmentation.row_seconds)
        for name, values in segmentation.rows.numbers.items()
        if name.startswith(OBJECT_PREFIX)
    }
    ranked_objects = sorted(objects, key=lambda name: -np.nansum(objects[name]))
    for name in sorted(ranked_objects[:MAX_OBJECTS]):
        yield name, objects[name]


def _extract_bout_features(
    segmentation: _Segmentation,
) -> Iterator[tuple[str, Doubles]]:
    """Yield the pause and movement features.

    Stillness shorter than MIN_PAUSE_S counts as part of the surrounding movement.
    """
    yield (
        "record_s",
        segmentation.compute_run_lengths_s(np.zeros_like(segmentation.is_moving))[
            segmentation.first_rows
        ],
    )
    is_paused = ~segmentation.is_moving & (
        segmentation.compute_run_lengths_s(segmentation.is_moving) >= MIN_PAUSE_S
    )
    yield "inactive_share", segmentation.compute_time_fraction(is_paused)
    yield (
        "movement_s",
        segmentation.sum_by_window(segmentation.row_seconds * ~is_paused),
    )
    yield "moving_share", segmentation.compute_time_fraction(segmentation.is_moving)
    pause_starts = is_paused & (
        segmentation.record_starts | np.diff(is_paused, prepend=False)
    )
    yield (
        "pauses_per_min",
        60 * segmentation.sum_by_window(pause_starts) / segmentation.window_seconds,
    )
    bout_s, step_s = (
        segmentation.compute_run_lengths_s(is_paused),
        np.median(segmentation.row_seconds),
    )
    for min_s, max_s in catalogue.BOUT_RANGES_S:
        if step_s <= 1.05 * min_s:
            in_range = (min_s <= bout_s) & (bout_s < max_s)
            for kind, state in (("pause", is_paused), ("move", ~is_paused)):
                yield (
                    catalogue.format_bout_feature(kind, min_s, max_s),
                    segmentation.compute_time_fraction(state & in_range),
                )


def _extract_body_features(
    segmentation: _Segmentation,
) -> Iterator[tuple[str, Doubles]]:
    names = [
        f"{region}{measure}"
        for region in ("", *catalogue.REGIONS)
        for measure in catalogue.BODY_MEASURES
    ]
    for name in ("motion", *names):
        if (values := segmentation.read_channel(name)) is not None:
            yield (
                name,
                segmentation.compute_weighted_mean(values, segmentation.row_seconds),
            )
            yield (
                f"{name}_moving",
                segmentation.compute_weighted_mean(values, segmentation.moving_seconds),
            )


def _extract_speed_distribution(
    segmentation: _Segmentation,
) -> Iterator[tuple[str, Doubles]]:
    if (channel := segmentation.read_channel("speed")) is None:
        return
    speed = channel.astype(np.float64)
    yield (
        "distance_per_5_min",
        300 * segmentation.compute_weighted_mean(speed, segmentation.row_seconds),
    )
    for suffix, weights in (
        ("", segmentation.row_seconds),
        ("_moving", segmentation.moving_seconds),
    ):
        deviation = (
            speed
            - segmentation.compute_weighted_mean(speed, weights)[
                segmentation.window_index
            ]
        )
        yield (
            f"speed_sd{suffix}",
            np.sqrt(segmentation.compute_weighted_mean(deviation**2, weights)),
        )
        is_counted = (weights > 0) & ~np.isnan(speed)
        quartile_means = _compute_quartile_means(
            channel[is_counted],
            segmentation.window_index[is_counted],
            len(segmentation.first_rows),
        )
        for quartile, means in enumerate(quartile_means.T, start=1):
            yield f"speed_q{quartile}{suffix}", means


def _compute_quartile_means(
    values: Floats, window_index: Ints, window_count: int
) -> Doubles:
    """Return the mean of each quartile of each window's values, shape (windows, 4)."""
    # Non-negative floats sort in the order of their bit patterns, so one integer sort
    # orders by window and then by value.
    keys = np.sort(window_index << 32 | np.abs(values).view(np.uint32))
    cumulative_sums = np.append(
        0, np.cumsum(keys.astype(np.uint32).view(np.float32), dtype=float)
    )
    counts = np.bincount(window_index, minlength=window_count)[:, None]
    edges = np.cumsum(counts, axis=0) - counts + counts * np.linspace(0, 1, 5)
    sums = np.diff(np.interp(edges, np.arange(len(cumulative_sums)), cumulative_sums))
    return np.where(counts >= 4, sums / np.maximum(counts / 4, 1), np.nan)
