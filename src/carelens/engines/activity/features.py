"""Movement features of each device, computed in windows centred on ticks.

A tick is one hop on an evenly spaced time grid.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy import fft

from carelens.core.arrays import Floats, Ints
from carelens.core.clock import SECOND_US
from carelens.core.streams import Placement
from carelens.engines.activity.tracks import (
    ImuTrack,
    TracksByPlacement,
    find_nearest_indices,
)

_TICKS_PER_BLOCK = 1024
_BAND_EDGES_HZ = (0.35, 0.7, 1.2, 1.8, 2.6, 3.8, 6.0)
_QUANTILES = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])
_CONTEXT_OFFSETS = (-2, -1, 1, 2)
_SLICE_COUNT = 8  # Each slice is a quarter of a window.
# About the sensor noise, so that still sensors give equal logarithms.
_NOISE_FLOOR = 0.02


@dataclass(frozen=True)
class WindowConfig:
    """A model's resampling step, its hop and window in steps, and its sensors."""

    step_us: int
    hop: int
    window: int
    sensors: tuple[tuple[Placement, str], ...]

    @property
    def hop_us(self) -> int:
        return self.hop * self.step_us

    @property
    def hop_s(self) -> float:
        return self.hop_us / SECOND_US

    @property
    def placements(self) -> tuple[Placement, ...]:
        return tuple(dict.fromkeys(placement for placement, _ in self.sensors))

    @property
    def device_sets(self) -> list[tuple[Placement, ...]]:
        """Every non-empty subset of `placements`, largest first."""
        sizes = range(len(self.placements), 0, -1)
        return [
            device_set for n in sizes for device_set in combinations(self.placements, n)
        ]


def choose_window_config(
    rate_hz: float, bout_s: float, sensors: tuple[tuple[Placement, str], ...]
) -> WindowConfig:
    """Choose a window that grows with `bout_s`: from 1 s to at most 6 s."""
    step_us = round(SECOND_US / np.clip(round(rate_hz * 2) / 2, 5, 25))
    window_s = float(np.clip(0.6 * np.sqrt(bout_s), 1, 6))
    window = max(6, round(window_s * SECOND_US / step_us))
    return WindowConfig(
        step_us, max(1, window // (5 if window_s < 3 else 3)), window, sensors
    )


def compute_ticks(tracks: TracksByPlacement, window_config: WindowConfig) -> Ints:
    """Return the start time of every hop in which any track has data."""
    hops = [
        np.unique(track.time_us // window_config.hop_us) for track in tracks.values()
    ]
    hop_indices: Ints = np.unique(np.concatenate([np.empty(0, np.int64), *hops]))
    return hop_indices * window_config.hop_us


def extract_features(
    tracks: TracksByPlacement, ticks_us: Ints, window_config: WindowConfig
) -> Floats:
    """Return features of shape (tick, feature), grouped by sensor.

    A sensor's features are NaN where it has no data.
    """
    empty_features = np.empty(
        (0, len(map_features_to_sensors(window_config))), np.float32
    )
    return np.concatenate(
        [empty_features, *iter_feature_blocks(tracks, ticks_us, window_config)]
    )


def iter_feature_blocks(
    tracks: TracksByPlacement, ticks_us: Ints, window_config: WindowConfig
) -> Iterator[Floats]:
    """Yield the rows of `extract_features` in blocks of _TICKS_PER_BLOCK.

    Blocks fit in the CPU cache and bound the memory use.
    """
    sensor_indices = map_features_to_sensors(window_config)
    centres_us = ticks_us + window_config.hop_us // 2
    sensor_inputs = []
    for sensor_index, (placement, sensor) in enumerate(window_config.sensors):
        track = tracks.get(placement)
        if track and sensor == "gyro":
            track = track.select_rows(np.isfinite(track.values[:, 3]))
        if track:
            rows = find_nearest_indices(track.time_us, centres_us)
            has_sample = (
                np.abs(track.time_us[rows] - centres_us)
                <= (window_config.hop_us + 1) // 2
            )
            columns = slice(
                *np.searchsorted(sensor_indices, [sensor_index, sensor_index + 1])
            )
            signals = _compute_signals(track, sensor)
            sensor_inputs.append(
                (columns, signals, track.find_segments(), rows, has_sample)
            )
    for block_start in range(0, len(ticks_us), _TICKS_PER_BLOCK):
        block = slice(block_start, block_start + _TICKS_PER_BLOCK)
        features = np.full(
            (len(ticks_us[block]), len(sensor_indices)), np.nan, np.float32
        )
        for columns, signals, segments, rows, has_sample in sensor_inputs:
            if len(centre_rows := rows[block][has_sample[block]]):
                sensor_features = _extract_sensor_features(
                    signals, segments, centre_rows, window_config
                )
                features[has_sample[block], columns] = sensor_features
        yield features


@cache
def map_features_to_sensors(window_config: WindowConfig) -> Ints:
    """Return, for each feature, the index of its sensor in `window_config.sensors`."""
    dummy_track = ImuTrack(np.zeros(1, np.int64), np.ones((1, 6), np.float32))
    feature_counts = [
        _extract_sensor_features(
            _compute_signals(dummy_track, sensor),
            dummy_track.find_segments(),
            dummy_track.time_us,
            window_config,
        ).shape[1]
        for _, sensor in window_config.sensors
    ]
    return np.repeat(np.arange(len(feature_counts)), feature_counts)


def build_device_mask(
    window_config: WindowConfig, placements: Collection[Placement]
) -> Floats:
    """Return a mask that is 1 for the features of `placements` and 0 elsewhere."""
    sensor_mask = np.array(
        [placement in placements for placement, _ in window_config.sensors], np.float32
    )
    return sensor_mask[map_features_to_sensors(window_config)]


def build_outage_masks(window_config: WindowConfig) -> Floats:
    """Return (case, feature) masks that simulate missing sensors in training.

    The full mask is repeated so that uniform sampling gives the intended proportions.
    """
    full_mask, *subset_masks = [
        build_device_mask(window_config, device_set)
        for device_set in window_config.device_sets
    ]
    no_gyro_mask = np.array(
        [sensor == "acc" for _, sensor in window_config.sensors], np.float32
    )
    outage_masks = [*subset_masks, no_gyro_mask[map_features_to_sensors(window_config)]]
    return np.array([full_mask] * (len(outage_masks) + 4) + outage_masks)


def _extract_sensor_features(
    signals: Floats, segments: Ints, centre_rows: Ints, window_config: WindowConfig
) -> Floats:
    """Return one sensor's (tick, feature) array for windows at `centre_rows`."""
    bounds = segments[np.searchsorted(segments[:, 1], centre_rows, side="right")]
    short_windows = _extract_windows(signals, centre_rows, bounds, window_config.window)
    long_windows = _extract_windows(
        signals, centre_rows, bounds, 3 * window_config.window
    )
    rate_hz = SECOND_US / window_config.step_us
    long_mean, long_centred = _centre_windows(long_windows)
    columns = _compute_time_features(
        short_windows, *_centre_windows(short_windows)
    ) + _compute_time_features(long_windows, long_mean, long_centred)
    columns += _compute_spectral_features(long_centred, rate_hz)
    columns += _compute_slice_features(
        signals[:3], centre_rows, bounds, window_config.window
    )
    for offset in _CONTEXT_OFFSETS:
        context_rows = centre_rows + offset * window_config.window
        context_windows = _extract_windows(
            signals[:4], context_rows, bounds, window_config.window
        )
        mean, centred = _centre_windows(context_windows)
        columns += [
            mean,
            _compute_floored_log(np.sqrt(_compute_mean_product(centred, centred))),
        ]
    return np.concatenate(columns, dtype=np.float32).T


def _compute_signals(track: ImuTrack, sensor: str) -> Floats:
    """Return an array of shape (signal, sample) for `sensor`.

    The signals are the three axes, their magnitude and, for a gyroscope, the rotation
    rate about the vertical. The last two are independent of the device's orientation.
    """
    acceleration = track.values[:, :3].T
    magnitude = np.linalg.norm(acceleration, axis=0)
    if sensor == "acc":
        return np.vstack([acceleration, magnitude])
    gyro = track.values[:, 3:].T
    yaw_rate = (gyro * acceleration).sum(axis=0) / (magnitude + _NOISE_FLOOR)
    return np.vstack([gyro, np.linalg.norm(gyro, axis=0), yaw_rate])


def _extract_windows(
    signals: Floats, centre_rows: Ints, bounds: Ints, length: int
) -> Floats:
    """Return windows of shape (signal, tick, sample), kept within `bounds`."""
    segment_start, segment_end = bounds.T
    start = np.maximum(
        np.minimum(centre_rows - length // 2, segment_end - length), segment_start
    )
    rows = np.minimum(start[:, None] + np.arange(length), segment_end[:, None] - 1)
    windows: Floats = signals.take(rows, axis=1)
    return windows


def _compute_time_features(
    windows: Floats, mean: Floats, centred: Floats
) -> list[Floats]:
    length = windows.shape[2]
    squares = centred * centred
    std = np.sqrt(_compute_mean(squares))
    scale = std + _NOISE_FLOOR
    ranks = np.rint(_QUANTILES * (length - 1)).astype(int)
    quantiles = np.sort(windows, axis=2)[..., ranks]
    absolute_differences = np.abs(np.diff(windows, axis=2))
    ramp = np.linspace(-1, 1, length, dtype=np.float32)
    skew = np.divide(_compute_mean_product(squares, centred), scale * scale * scale)
    next_axes = [1, 2, 0]
    covariance = _compute_mean_product(centred[:3], centred[next_axes])
    return [
        mean,
        _compute_floored_log(std),
        *np.moveaxis(quantiles[..., [0, 1, 3, 5, 6]], 2, 0),
        _compute_floored_log(quantiles[..., 4] - quantiles[..., 2]),
        _compute_floored_log(_compute_mean(absolute_differences)),
        _compute_floored_log(np.sort(absolute_differences, axis=2)[..., length // 4]),
        np.arcsinh(skew),
        centred @ ramp / length / scale,
        np.divide(covariance, scale[:3] * scale[next_axes]),
    ]


def _compute_slice_features(
    signals: Floats, centre_rows: Ints, bounds: Ints, window: int
) -> list[Floats]:
    """Return features of consecutive slices, to locate a movement's edges."""
    length = max(window // 4, 2)
    slices = _extract_windows(signals, centre_rows, bounds, _SLICE_COUNT * length)
    slices = slices.reshape(len(signals), len(centre_rows), _SLICE_COUNT, length)
    mean, centred = _centre_windows(slices)
    mean_differences = np.arcsinh(np.diff(mean, axis=2))
    log_std = _compute_floored_log(
        np.sqrt(_compute_mean(centred * centred).sum(axis=0))
    )
    return [*np.moveaxis(mean_differences, 2, 0), log_std.T]


def _compute_spectral_features(centred: Floats, rate_hz: float) -> list[Floats]:
    length = centred.shape[2]
    taper = (np.hanning(length + 2)[1:-1] / length).astype(np.float32)
    spectrum = fft.rfft(centred * taper, axis=2)[..., 1:]
    power = spectrum.real**2 + spectrum.imag**2 + 1e-7
    frequencies = fft.rfftfreq(length, 1 / rate_hz)[1:].astype(np.float32)
    band_indices = np.searchsorted(_BAND_EDGES_HZ, frequencies)
    in_band = (band_indices[:, None] == np.unique(band_indices)).astype(np.float32)
    total_power = _compute_mean(power) * len(frequencies)
    power_fractions = power / total_power[..., None]
    # The phase between axes distinguishes circular from linear movement, and its
    # direction.
    quadrature = np.vecdot(spectrum[[1, 2, 0]], spectrum[:3]).imag
    return [
        *np.moveaxis(_compute_floored_log(np.sqrt(power @ in_band)), 2, 0),
        np.log(frequencies[power.argmax(axis=2)]),
        power_fractions @ np.log(frequencies),
        -np.vecdot(power_fractions, np.log(power_fractions)),
        quadrature / np.sqrt(total_power[:3] * total_power[[1, 2, 0]]),
    ]


def _compute_mean(windows: Floats) -> Floats:
    """Return the mean along the last axis.

    For such short rows a matrix product is several times faster than `np.mean`.
    """
    length = windows.shape[-1]
    sums: Floats = windows.reshape(-1, length) @ np.ones(length, np.float32)
    sums /= length
    return sums.reshape(windows.shape[:-1])


def _compute_mean_product(first: Floats, second: Floats) -> Floats:
    means: Floats = np.vecdot(first, second) / first.shape[-1]
    return means


def _centre_windows(windows: Floats) -> tuple[Floats, Floats]:
    """Return each window's mean, and the windows with their means subtracted."""
    mean = _compute_mean(windows)
    return mean, windows - mean[..., None]


def _compute_floored_log(values: Floats) -> Floats:
    logarithms: Floats = np.log(values + _NOISE_FLOOR)
    return logarithms
