"""Per-device sample tracks, and their resampling to an evenly spaced grid."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from carelens.core.arrays import Flags, Floats, Ints, find_groups
from carelens.core.clock import SECOND_US
from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.core.streams import AXES, Placement

GRAVITY_M_S2 = 9.81
# Wireless sensors often drop a second or two of samples. Only a longer interval is a
# gap.
MAX_SAMPLE_GAP_US = 5 * SECOND_US
# An arm can rotate within a second, so an older gravity sample is unusable.
_MAX_GRAVITY_AGE_US = SECOND_US
# No body-worn sensor reads more; larger values would only overflow the statistics.
_MAX_READING = 400
_DEVICE_NAMES = {
    Placement.CHEST: "vest",
    Placement.LEFT_WRIST: "left watch",
    Placement.RIGHT_WRIST: "right watch",
    Placement.POCKET: "pocket device",
    Placement.UPPER_ARM: "armband",
}

# After a gap this long, a device may have been put on again in another orientation.
SESSION_GAP_US = 30 * 60 * SECOND_US


@dataclass(frozen=True, eq=False)
class ImuTrack:
    """One device's samples. `values` is (n, 6): acceleration, then gyroscope or NaN."""

    time_us: Ints
    values: Floats

    def __len__(self) -> int:
        return len(self.time_us)

    def select_rows(self, rows: slice | Ints | Flags) -> ImuTrack:
        return ImuTrack(self.time_us[rows], self.values[rows])

    def slice_by_time(self, start_us: int, end_us: int) -> ImuTrack:
        return self.select_rows(
            slice(*np.searchsorted(self.time_us, [start_us, end_us]))
        )

    def shift_time(self, offset_us: int) -> ImuTrack:
        return ImuTrack(self.time_us + offset_us, self.values)

    def find_segments(self) -> Ints:
        """Return (n, 2): the half-open row range of each gapless segment."""
        gap_indices = np.flatnonzero(np.diff(self.time_us) > MAX_SAMPLE_GAP_US) + 1
        return np.column_stack(
            [np.append(0, gap_indices), np.append(gap_indices, len(self))]
        )

    def to_intervals(self, period_us: int | None = None) -> Ints:
        """Return the intervals that the samples cover, each lasting `period_us`."""
        segments = self.find_segments()
        period_us = period_us or round(SECOND_US / max(self.estimate_rate_hz(), 1)) or 1
        ends_us = self.time_us[segments[:, 1] - 1] + period_us
        return np.column_stack([self.time_us[segments[:, 0]], ends_us])

    def estimate_rate_hz(self) -> float:
        steps_us = np.diff(self.time_us)
        steps_us = steps_us[steps_us <= MAX_SAMPLE_GAP_US]
        return len(steps_us) * SECOND_US / max(int(steps_us.sum()), 1)


type TracksByPlacement = Mapping[Placement, ImuTrack]


def slice_tracks(
    tracks: TracksByPlacement, start_us: int, end_us: int
) -> dict[Placement, ImuTrack]:
    """Slice `tracks` to [start_us, end_us), omitting those with no sample in it."""
    sliced_tracks = {
        placement: track.slice_by_time(start_us, end_us)
        for placement, track in tracks.items()
    }
    return {
        placement: track for placement, track in sliced_tracks.items() if len(track)
    }


def read_tracks(samples: Samples) -> dict[Placement, ImuTrack]:
    """Return a track for each placement with acceleration, at its own sample times."""
    tracks = {}
    for placement in Placement:
        acceleration = _read_acceleration(samples, placement)
        rows = np.flatnonzero(np.isfinite(acceleration).all(axis=0))
        if not len(rows):
            continue
        time_us = samples.time_us[rows]
        values = np.full((len(rows), 6), np.nan, np.float32)
        values[:, :3] = acceleration[:, rows].T
        gyro = _read_sensor(samples, placement, "gyro")
        if len(gyro_rows := np.flatnonzero(np.isfinite(gyro).all(axis=0))):
            nearest_rows = gyro_rows[
                find_nearest_indices(samples.time_us[gyro_rows], time_us)
            ]
            is_near = (
                np.abs(samples.time_us[nearest_rows] - time_us) <= MAX_SAMPLE_GAP_US
            )
            values[is_near, 3:] = gyro[:, nearest_rows[is_near]].T
        values.clip(-_MAX_READING, _MAX_READING, out=values)
        tracks[placement] = ImuTrack(_interpolate_repeated_times(time_us), values)
    return tracks


def resample_track(track: ImuTrack, step_us: int) -> ImuTrack:
    """Return the nearest sample at each multiple of `step_us`, outside gaps.

    Averaging or interpolating would attenuate fast movement by an amount that depends
    on the device's rate and phase.
    """
    segments = track.find_segments()
    first_steps = (track.time_us[segments[:, 0]] + step_us // 2) // step_us
    last_steps = (track.time_us[segments[:, 1] - 1] + step_us // 2) // step_us
    grid_us = step_us * _concatenate_ranges(first_steps, last_steps + 1)
    return ImuTrack(grid_us, track.values[find_nearest_indices(track.time_us, grid_us)])


def find_unit_fault(placement: Placement, track: ImuTrack) -> str | None:
    """Return why `track` is clearly not acceleration in m/s² with gravity, or None."""
    magnitudes = np.linalg.norm(track.values[:, :3], axis=1)
    lower_quartile, median = np.quantile(magnitudes, [0.25, 0.5])
    device_name = format_device_name(placement)
    if 0.7 < lower_quartile <= median < 1.6:
        return f"the {device_name}'s acceleration is in g, where m/s² is due"
    if not GRAVITY_M_S2 / 3 < median < GRAVITY_M_S2 * 4:
        return (
            f"the {device_name}'s acceleration is typically "
            f"{median:.2g}, where m/s² with "
            "gravity would be about 9.8"
        )
    return None


def check_units(tracks: TracksByPlacement) -> None:
    for placement, track in tracks.items():
        if fault := find_unit_fault(placement, track):
            raise InputError(fault, field=f"{placement}_acc")


def format_device_name(placement: Placement) -> str:
    return _DEVICE_NAMES[placement]


def find_nearest_indices(times_us: Ints, query_times_us: Ints) -> Ints:
    """Return the index of the nearest of the sorted `times_us` for each query time."""
    return np.searchsorted((times_us[1:] + times_us[:-1]) // 2, query_times_us)


def _concatenate_ranges(starts: Ints, stops: Ints) -> Ints:
    """Return the concatenation of `arange(start, stop)` for every pair."""
    counts = stops - starts
    offsets = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    indices: Ints = np.arange(counts.sum()) + offsets
    return indices


def _read_sensor(samples: Samples, placement: Placement, sensor: str) -> Floats:
    """Return an array of shape (3, n), or (3, 0) if an axis of `sensor` is missing."""
    channels = [f"{placement}_{sensor}_{axis}" for axis in AXES]
    if not all(name in samples.numbers for name in channels):
        return np.empty((3, 0), np.float32)
    return np.stack([samples.numbers[name] for name in channels])


def _read_acceleration(samples: Samples, placement: Placement) -> Floats:
    """Return `acc`, or where it is missing, `linear` plus the nearest `gravity`."""
    acceleration = _read_sensor(samples, placement, "acc")
    if acceleration.size and np.isfinite(acceleration).all():
        return acceleration
    gravity = _read_sensor(samples, placement, "gravity")
    linear = _read_sensor(samples, placement, "linear")
    rows = np.flatnonzero(np.isfinite(gravity).all(axis=0))
    if not linear.size or not len(rows):
        return acceleration
    nearest_rows = rows[find_nearest_indices(samples.time_us[rows], samples.time_us)]
    is_near = (
        np.abs(samples.time_us[nearest_rows] - samples.time_us) <= _MAX_GRAVITY_AGE_US
    )
    reconstructed = np.where(is_near, linear + gravity[:, nearest_rows], np.nan)
    return (
        np.where(np.isfinite(acceleration), acceleration, reconstructed)
        if acceleration.size
        else reconstructed
    )


def _interpolate_repeated_times(time_us: Ints) -> Ints:
    """Space samples with equal timestamps evenly up to the next distinct timestamp."""
    start_indices, counts = find_groups(time_us)
    if len(start_indices) in (1, len(time_us)):
        return time_us
    periods_us = np.diff(time_us[start_indices])
    median_period_us = min(int(np.median(periods_us)), MAX_SAMPLE_GAP_US)
    periods_us = np.append(
        np.where(periods_us > MAX_SAMPLE_GAP_US, median_period_us, periods_us),
        median_period_us,
    )
    index_in_group = np.arange(len(time_us)) - np.repeat(start_indices, counts)
    interpolated_us: Ints = time_us + index_in_group * np.repeat(
        periods_us // counts, counts
    )
    return interpolated_us
