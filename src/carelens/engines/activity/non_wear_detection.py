"""Non-wear detection: a device that lies on a table, or that a machine moves."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from carelens.core import intervals
from carelens.core.arrays import Doubles, Ints, find_groups
from carelens.core.clock import SECOND_US
from carelens.engines.activity.tracks import ImuTrack

_BLOCK_US = 5 * SECOND_US
# Sensor noise on a table stays below about 5 mg; a resting wrist rarely does for long.
_MAX_STILL_SD_M_S2 = 0.06
_MIN_STILL_US = 60 * SECOND_US
# Within a minute, a person's posture or vigour varies by more than this.
_STEADY_BLOCK_US, _STEADY_BLOCK_COUNT = 10 * SECOND_US, 6
_MAX_STEADY_TILT_SD_M_S2, _MAX_STEADY_LOG_AMPLITUDE_SD = 0.12, 0.04
_MIN_MOVING_SD_M_S2 = 0.3


def detect_non_wear(track: ImuTrack) -> Ints:
    """Return the intervals in which all axes are still for at least _MIN_STILL_US.

    If the whole track is still, return its intervals regardless of their duration.
    """
    starts_us, _, variance = _compute_block_moments(track, _BLOCK_US)
    is_still = variance.max(axis=1) < _MAX_STILL_SD_M_S2**2
    starts_us = starts_us[is_still]
    still_intervals = intervals.compute_union(
        np.column_stack([starts_us, starts_us + _BLOCK_US])
    )
    if is_still.all():
        return still_intervals
    return still_intervals[
        still_intervals[:, 1] - still_intervals[:, 0] >= _MIN_STILL_US
    ]


def detect_mechanical_motion(track: ImuTrack) -> Ints:
    """Return the intervals of movement with a constant tilt and amplitude."""
    starts_us, mean, variance = _compute_block_moments(track, _STEADY_BLOCK_US)
    if len(starts_us) < _STEADY_BLOCK_COUNT:
        return intervals.compute_union()
    amplitudes = np.sqrt(variance.sum(axis=1).clip(1e-6))
    amplitude_runs = sliding_window_view(amplitudes, _STEADY_BLOCK_COUNT)
    tilt_variance = sliding_window_view(mean, _STEADY_BLOCK_COUNT, axis=0).var(axis=2)
    is_steady = (
        (amplitude_runs.min(axis=1) > _MIN_MOVING_SD_M_S2)
        & (np.log(amplitude_runs).std(axis=1) < _MAX_STEADY_LOG_AMPLITUDE_SD)
        & (tilt_variance.sum(axis=1) < _MAX_STEADY_TILT_SD_M_S2**2)
    )
    run_starts_us = starts_us[: len(is_steady)][is_steady]
    return intervals.compute_union(
        np.add.outer(run_starts_us, [0, _STEADY_BLOCK_COUNT * _STEADY_BLOCK_US])
    )


def _compute_block_moments(
    track: ImuTrack, block_us: int
) -> tuple[Ints, Doubles, Doubles]:
    """Return each block's start, and the mean and variance of its acceleration."""
    block_indices = track.time_us // block_us
    start_indices, counts = find_groups(block_indices)
    values = track.values[:, :3].astype(float)
    mean = np.add.reduceat(values, start_indices) / counts[:, None]
    variance = np.add.reduceat(values**2, start_indices) / counts[:, None] - mean**2
    return block_indices[start_indices] * block_us, mean, variance
