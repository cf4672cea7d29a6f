"""Interval sets: sorted (n, 2) arrays of half-open intervals in microseconds."""

from collections.abc import Iterable

import numpy as np

from carelens.core.arrays import Flags, Ints
from carelens.core.clock import SECOND_US


def from_pairs(pairs: Iterable[tuple[int, int]]) -> Ints:
    """Build an interval set from (start, end) `pairs`, which may be unsorted or
    overlap.
    """
    return compute_union(np.array(list(pairs), np.int64).reshape(-1, 2))


def compute_union(*interval_sets: Ints, max_gap_us: int = 0) -> Ints:
    """Merge intervals that overlap, touch or are at most `max_gap_us` apart."""
    pairs = np.vstack([np.empty((0, 2), np.int64), *interval_sets])
    pairs = pairs[pairs[:, 1] > pairs[:, 0]]
    if not len(pairs):
        return pairs
    pairs = pairs[np.argsort(pairs[:, 0])]
    running_max_end = np.maximum.accumulate(pairs[:, 1])
    is_start = np.append(True, pairs[1:, 0] > running_max_end[:-1] + max_gap_us)
    return np.column_stack([pairs[is_start, 0], running_max_end[np.roll(is_start, -1)]])


def compute_complement(pairs: Ints, start_us: int, end_us: int) -> Ints:
    edges = np.concatenate([[start_us], pairs.ravel().clip(start_us, end_us), [end_us]])
    return compute_union(edges.reshape(-1, 2))


def contains_times(pairs: Ints, times_us: Ints) -> Flags:
    is_inside: Flags = np.searchsorted(pairs.ravel(), times_us, side="right") % 2 == 1
    return is_inside


def sum_seconds(pairs: Ints) -> float:
    return float((pairs[:, 1] - pairs[:, 0]).sum() / SECOND_US)


def compute_intersection(first: Ints, second: Ints) -> Ints:
    edges = np.union1d(first, second)
    segments = np.column_stack([edges[:-1], edges[1:]])
    return compute_union(
        segments[contains_times(first, edges[:-1]) & contains_times(second, edges[:-1])]
    )
