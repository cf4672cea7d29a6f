"""Detection of wearable data that repeats: a looped clip, or a replayed recording.

Each burst of movement gets a locality-sensitive key. Equal keys propose a copy, and a
comparison of the samples decides. Neither step depends on the device's axes or clock.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import shake_128
from operator import itemgetter

import numpy as np
from scipy import ndimage

from carelens.core.arrays import Doubles, Flags, Ints
from carelens.core.clock import SECOND_US
from carelens.engines.activity.tracks import ImuTrack, resample_track

# The length that two recordings must share. People repeat a movement for less.
MATCH_US = 20 * SECOND_US
_LEAD_US = 4 * SECOND_US  # The part of it that precedes the burst.
_STEP_US = SECOND_US // 20
_CHANGE_US = 2 * SECOND_US // 5
_COMPARED_STEPS = np.arange(-_LEAD_US, MATCH_US - _LEAD_US, _STEP_US) // _STEP_US
# The least effective duration of movement in the compared part. One change of posture
# lasts less, and equals any other of its size under some rotation.
_MIN_MOVEMENT_US = 2 * SECOND_US
_KEY_BITS = 44
# A key describes the intensity at these steps after its burst.
_KEY_STEPS = np.arange(10, 250, 5)
# A stored burst is the strongest within the first radius. A query uses the second, so
# that it still includes that burst if noise has made a neighbour stronger.
_STORED_RADIUS_STEPS, _QUERY_RADIUS_STEPS = 70, 30
# A query also tries every value of this many bits, those that noise would flip first.
_PROBED_BITS = 4
# Below this change in acceleration, a device is still and a copy shows nothing.
_MIN_CHANGE_M_S2 = 0.01
# The fraction of their variance by which copies may differ. It is the larger one where
# noise of _MAX_NOISE_VARIANCE explains it; vigorous rhythmic movement differs by more.
_MISMATCH_RANGE = (0.005, 0.05)
_MAX_NOISE_VARIANCE = 0.03
_ALIGNMENTS_US = np.arange(-100_000, 100_001, 10_000)
# The best few candidates are always compared, and the others if they have _MIN_VOTES.
_MIN_CANDIDATES, _MAX_CANDIDATES = 3, 24
_MIN_VOTES = 1
_TIMES_PER_CANDIDATE = 3


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """`keys[i]` describes the movement that follows `times_us[i]`."""

    times_us: Ints
    keys: Ints

    def list_pairs(self) -> list[tuple[int, int]]:
        """Return each (key, time)."""
        return list(zip(self.keys.tolist(), self.times_us.tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class MovementSignal:
    """The change in one device's acceleration, as a function of continuous time."""

    track: ImuTrack

    def compute_change(self, times_us: Ints) -> Doubles:
        """Return the mean acceleration after each time minus the mean before it."""
        knots_us, integral = self._integral
        edges_us = np.add.outer([-_CHANGE_US, 0, _CHANGE_US], times_us)
        before, centre, after = np.stack(
            [np.interp(edges_us, knots_us, axis) for axis in integral], axis=-1
        )
        change: Doubles = (after - 2 * centre + before) / _CHANGE_US
        return change

    def _covers(self, starts_us: Ints, length_us: int) -> Flags:
        """Return whether gapless data covers `length_us` from each of `starts_us`."""
        bounds_us = self._intervals
        rows = (np.searchsorted(bounds_us[:, 0], starts_us, "right") - 1).clip(0)
        is_covered: Flags = (bounds_us[rows, 0] + 2 * _CHANGE_US <= starts_us) & (
            starts_us + length_us + 2 * _CHANGE_US <= bounds_us[rows, 1]
        )
        return is_covered

    @cached_property
    def stored_fingerprints(self) -> Fingerprints:
        times_us, projections = self._project_bursts(_STORED_RADIUS_STEPS)
        return Fingerprints(times_us, _pack_signs(projections))

    @cached_property
    def query_fingerprints(self) -> Fingerprints:
        times_us, projections = self._project_bursts(_QUERY_RADIUS_STEPS)
        weak_bits = 1 << np.argsort(np.abs(projections), axis=1)[:, :_PROBED_BITS]
        subsets = np.indices([2] * _PROBED_BITS).reshape(_PROBED_BITS, -1)
        keys = _pack_signs(projections)[:, None] ^ (weak_bits @ subsets)
        return Fingerprints(np.repeat(times_us, keys.shape[1]), keys.ravel())

    @cached_property
    def _intervals(self) -> Ints:
        return self.track.to_intervals()

    @cached_property
    def _integral(self) -> tuple[Doubles, Doubles]:
        values = np.ascontiguousarray(self.track.values[:, :3].T, float)
        areas = (values[:, 1:] + values[:, :-1]) / 2 * np.diff(self.track.time_us)
        integral = np.pad(areas.cumsum(axis=1), ((0, 0), (1, 0)))
        return self.track.time_us.astype(float), integral

    @cached_property
    def _intensity(self) -> tuple[Ints, Doubles]:
        grid_us = resample_track(self.track, _STEP_US).time_us
        magnitude = np.linalg.norm(self.compute_change(grid_us), axis=1)
        magnitude *= self._covers(grid_us, 0)
        return grid_us, ndimage.gaussian_filter1d(magnitude, 5)

    def _project_bursts(self, radius_steps: int) -> tuple[Ints, Doubles]:
        """Return the time of each burst, and one random projection for each key bit."""
        grid_us, intensity = self._intensity
        is_peak = intensity == ndimage.maximum_filter1d(intensity, 2 * radius_steps + 1)
        rows = np.flatnonzero(is_peak & (intensity > _MIN_CHANGE_M_S2))
        rows = rows[self._covers(grid_us[rows] - _LEAD_US, MATCH_US)]
        energies = intensity[np.add.outer(rows, _COMPARED_STEPS)] ** 2
        moving_steps = energies.sum(axis=1) ** 2 / (energies**2).sum(axis=1)
        rows = rows[moving_steps * _STEP_US >= _MIN_MOVEMENT_US]
        # The vertex of a parabola locates the peak between two steps.
        before, peak, after = intensity[np.add.outer([-1, 0, 1], rows)]
        positions = rows + (after - before) / (2 * (2 * peak - before - after) + 1e-12)
        windows = np.interp(
            np.add.outer(positions, _KEY_STEPS), np.arange(len(intensity)), intensity
        )
        windows -= windows.mean(axis=1, keepdims=True)
        return grid_us[rows], windows @ _build_projection()


def has_loop(signal: MovementSignal) -> bool:
    """Return whether `signal` repeats a part of itself."""
    stored, query = signal.stored_fingerprints, signal.query_fingerprints
    # One time for each key keeps the number of matches linear in the length.
    time_by_key = dict(reversed(stored.list_pairs()))
    matches = [
        (None, time_us, time_by_key[key])
        for key, time_us in query.list_pairs()
        if abs(time_by_key.get(key, time_us) - time_us) > SECOND_US
    ]
    return any(
        is_copy(signal, time_us, signal, source_us)
        for candidates in group_candidates(matches)
        for _, time_us, source_us in candidates
    )


def group_candidates[Source](
    matches: Iterable[tuple[Source, int, int]],
) -> list[list[tuple[Source, int, int]]]:
    """Return the few (source, time, source time) `matches` that are worth comparing.

    They are grouped by source and offset in time, which a copy's matches share. Each
    burst divides one vote among its matches: a plain one, such as a step in intensity,
    matches hundreds of unrelated bursts and is no reason to read any of them.
    """
    matches = sorted(matches, key=itemgetter(2))
    match_counts = Counter(time_us for _, time_us, _ in matches)
    groups: dict[tuple[Source, int], list[tuple[Source, int, int]]] = {}
    for source, time_us, source_us in matches:
        offset_s = round((time_us - source_us) / SECOND_US)
        groups.setdefault((source, offset_s), []).append((source, time_us, source_us))

    def count_votes(group: list[tuple[Source, int, int]]) -> float:
        return sum(1 / match_counts[time_us] for _, time_us, _ in group)

    ranked = sorted(groups.values(), key=count_votes, reverse=True)[:_MAX_CANDIDATES]
    return [
        group[:: math.ceil(len(group) / _TIMES_PER_CANDIDATE)]
        for rank, group in enumerate(ranked)
        if rank < _MIN_CANDIDATES or count_votes(group) >= _MIN_VOTES
    ]


def is_copy(
    signal: MovementSignal, time_us: int, source: MovementSignal, source_us: int
) -> bool:
    """Return whether `signal` at `time_us` equals `source` at `source_us`.

    They are compared for MATCH_US, and may differ by a rotation and by slight noise.
    """
    offsets_us = np.arange(0, MATCH_US, 2 * _STEP_US) - _LEAD_US
    change = signal.compute_change(time_us + offsets_us)
    source_changes = source.compute_change(
        source_us + np.add.outer(_ALIGNMENTS_US, offsets_us)
    )
    # The singular values sum to the covariance under the best rotation or reflection.
    covariances = np.linalg.svdvals(change.T @ source_changes)
    variances = np.linalg.svdvals(change) ** 2 + np.linalg.svdvals(source_changes) ** 2
    residuals, variance = variances - 2 * covariances, variances.sum(axis=1)
    limit = np.clip(
        _MAX_NOISE_VARIANCE * len(change), *np.outer(_MISMATCH_RANGE, variance)
    )
    # Two rides in a lift agree along one axis only.
    has_equal_minor_axes = 2 * residuals[:, 1:].sum(axis=1) <= variances[:, 1:].sum(
        axis=1
    )
    return bool(((residuals.sum(axis=1) < limit) & has_equal_minor_axes).any())


def get_compared_interval(time_us: int) -> tuple[int, int]:
    """Return the interval of samples that `is_copy` reads for a burst at `time_us`."""
    start_us = time_us - _LEAD_US
    return start_us - 2 * _CHANGE_US, start_us + MATCH_US + 2 * _CHANGE_US


def _pack_signs(projections: Doubles) -> Ints:
    keys: Ints = (projections > 0) @ (1 << np.arange(_KEY_BITS))
    return keys


@cache
def _build_projection() -> Doubles:
    """Return fixed random directions. NumPy's generators vary by version."""
    random_bytes = shake_128(b"carelens fingerprints 1").digest(
        len(_KEY_STEPS) * _KEY_BITS
    )
    entries = np.frombuffer(random_bytes, np.uint8).astype(np.float64) - 127.5
    return entries.reshape(-1, _KEY_BITS)
