"""Clock synchronisation of one person's devices by cross-correlating their movement."""

from itertools import combinations

import numpy as np
from scipy import fft, ndimage

from carelens.core.arrays import Doubles
from carelens.core.clock import MINUTE_US, SECOND_US
from carelens.core.streams import Placement
from carelens.engines.activity.tracks import ImuTrack, TracksByPlacement

_BIN_US = SECOND_US // 4
# Slow trends correlate at many lags, so only bursts are correlated.
_TREND_BINS = 40
_SYNC_TOLERANCE_BINS = 4  # The trunk and an arm may start moving 1 s apart.
_PEAK_RADIUS_BINS = 20
_MIN_CORRELATION = 0.12
# Minimum ratio of the peak to the correlation at any other lag.
_MIN_PEAK_RATIO = 1.6
_MIN_BINS = 120
# Below this lag, the choice of reference clock has little effect on a visit's audit.
_NEGLIGIBLE_LAG_US = MINUTE_US


def synchronise_clocks(
    tracks: TracksByPlacement,
) -> tuple[dict[Placement, ImuTrack], set[Placement]]:
    """Return `tracks` on a common clock, and the placements with an ambiguous clock.

    A clock is ambiguous if it differs from another by minutes and no third device shows
    which is correct. A device is corrected if the other two agree with each other.
    """
    synchronised_tracks, ambiguous_placements = dict(tracks), set[Placement]()
    if len(tracks) < 2:
        return synchronised_tracks, ambiguous_placements
    start_us = min(int(track.time_us[0]) for track in tracks.values())
    end_us = max(int(track.time_us[-1]) for track in tracks.values())
    bin_count = (end_us - start_us) // _BIN_US + 1
    burst_signals = {
        placement: _compute_burst_signal(tracks[placement], start_us, bin_count)
        for placement in Placement
        if placement in tracks
    }
    lags_us = {
        (a, b): _estimate_lag_us(burst_signals[a], burst_signals[b])
        for a, b in combinations(burst_signals, 2)
    }
    trusted_placements = {
        placement
        for pair, lag_us in lags_us.items()
        if lag_us == 0
        for placement in pair
    }
    offsets_us = dict.fromkeys(tracks, 0)
    for (first, second), lag_us in reversed(lags_us.items()):
        if not lag_us or {first, second} <= trusted_placements:
            continue
        if (
            not trusted_placements & {first, second}
            and abs(lag_us) >= _NEGLIGIBLE_LAG_US
        ):
            ambiguous_placements |= {first, second}
        elif first in trusted_placements:
            offsets_us[second] = offsets_us[first] + lag_us
            trusted_placements.add(second)
        else:
            offsets_us[first] = offsets_us[second] - lag_us
            trusted_placements |= {first, second}
    for placement, offset_us in offsets_us.items():
        synchronised_tracks[placement] = tracks[placement].shift_time(offset_us)
    return synchronised_tracks, ambiguous_placements - trusted_placements


def _compute_burst_signal(track: ImuTrack, start_us: int, bin_count: int) -> Doubles:
    """Return each bin's log activity minus its local mean; zero in gaps."""
    acceleration_change = np.abs(np.diff(track.values[:, :3], axis=0)).sum(axis=1)
    bin_indices = (track.time_us[1:] - start_us) // _BIN_US
    counts = np.bincount(bin_indices, minlength=bin_count)
    has_data = (counts > 0).astype(float)
    log_activity = np.log(
        np.bincount(bin_indices, acceleration_change, bin_count) / np.maximum(counts, 1)
        + 0.1
    )

    def compute_moving_mean(width: int) -> Doubles:
        weighted_mean: Doubles = ndimage.uniform_filter1d(
            log_activity * has_data, width
        )
        data_fraction: Doubles = ndimage.uniform_filter1d(has_data, width)
        return weighted_mean / (data_fraction + 1e-9)

    return np.where(
        counts > 0, compute_moving_mean(3) - compute_moving_mean(_TREND_BINS), 0
    )


def _estimate_lag_us(first: Doubles, second: Doubles) -> int | None:
    """Return how far the clock of `first` is ahead of the clock of `second`.

    Return None if the cross-correlation has no distinct peak.
    """
    energy = np.sqrt((first @ first) * (second @ second))
    if len(first) < _MIN_BINS or energy < 1e-6:
        return None
    fft_size = fft.next_fast_len(2 * len(first), real=True)
    spectrum = fft.rfft(first, fft_size) * fft.rfft(second, fft_size).conj()
    correlation = fft.fftshift(fft.irfft(spectrum, fft_size)) / energy
    lags = np.arange(fft_size) - fft_size // 2
    peak_index = int(correlation.argmax())
    lag = int(lags[peak_index])
    is_within_tolerance = np.abs(lags) <= _SYNC_TOLERANCE_BINS
    is_off_peak = np.abs(lags - lag) > _PEAK_RADIUS_BINS
    if not is_within_tolerance[peak_index]:
        is_off_peak |= lags == 0
    if correlation[peak_index] < max(
        _MIN_CORRELATION, _MIN_PEAK_RATIO * correlation[is_off_peak].max()
    ):
        return None
    return 0 if is_within_tolerance[peak_index] else lag * _BIN_US
