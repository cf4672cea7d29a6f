"""NumPy array type aliases and array helpers shared by all engines."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]
type Doubles = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]

# Ratio of the standard deviation to the median absolute deviation of a normal
# distribution.
MAD_TO_SD = 1.48


def find_runs(flags: Flags) -> tuple[Ints, Ints]:
    """Return the start index and exclusive end index of each run of True."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def find_groups(keys: Ints) -> tuple[Ints, Ints]:
    """Return the start index and length of each run of equal `keys`."""
    start_indices = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
    return start_indices, np.diff(start_indices, append=len(keys))


def forward_fill(values: NDArray[Any], is_valid: Flags) -> NDArray[Any]:
    """Replace each invalid row of `values` with the last valid row before it.

    Rows before the first valid row take that row's value.
    """
    last_valid_indices = np.where(is_valid, np.arange(len(values)), is_valid.argmax())
    return values[np.maximum.accumulate(last_valid_indices)]


def sample_indices(row_count: int, max_count: int) -> Ints:
    """Return up to `max_count` evenly spaced indices in `range(row_count)`."""
    return np.linspace(0, row_count - 1, min(row_count, max_count)).astype(np.int64)


def compute_nan_mean(rows: Doubles) -> Doubles:
    """Return the mean of each column, ignoring NaN; NaN for an all-NaN column."""
    finite_counts = np.isfinite(rows).sum(axis=0)
    mean: Doubles = np.nansum(rows, axis=0) / np.where(
        finite_counts, finite_counts, np.nan
    )
    return mean
