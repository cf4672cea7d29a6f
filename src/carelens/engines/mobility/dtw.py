"""Dynamic time warping of many series at once."""

import numba
import numpy as np

from carelens.core.arrays import Doubles, Floats

# A constant width lets the compiler vectorise the inner loop.
_LANE_COUNT = 56


def compute_dtw_distances(first: Floats, second: Floats) -> Doubles:
    """Return the exact DTW distance between corresponding columns of the inputs.

    `first` has shape (n, series) and `second` has shape (m, series). A distance is the
    square root of the summed squared differences along the optimal path.
    """
    series_count = first.shape[1]
    costs = [
        _compute_warp_costs(
            _pad_to_lane_count(first[:, start : start + _LANE_COUNT]),
            _pad_to_lane_count(second[:, start : start + _LANE_COUNT]),
        )
        for start in range(0, series_count, _LANE_COUNT)
    ]
    return np.sqrt(np.concatenate(costs)[:series_count], dtype=np.float64)


def _pad_to_lane_count(series: Floats) -> Floats:
    padded_series = np.zeros((len(series), _LANE_COUNT), np.float32)
    padded_series[:, : series.shape[1]] = series
    return padded_series


@numba.njit(cache=True, nogil=True, fastmath={"nnan", "nsz", "contract"})
def _compute_warp_costs(first: Floats, second: Floats) -> Floats:
    """Return the DTW cost of each of _LANE_COUNT series.

    The loop is vectorised across series, because within one series each cell depends on
    the previous cell.
    """
    row = np.full((len(second), _LANE_COUNT), np.inf, np.float32)
    diagonal = np.zeros(_LANE_COUNT, np.float32)
    left = np.empty(_LANE_COUNT, np.float32)
    for i in range(len(first)):
        for lane in range(_LANE_COUNT):
            left[lane] = np.inf
            diagonal[lane] = np.inf if i else 0
        for j in range(len(second)):
            for lane in range(_LANE_COUNT):
                above = row[j, lane]
                difference = first[i, lane] - second[j, lane]
                min_cost = min(min(above, diagonal[lane]), left[lane])
                left[lane] = row[j, lane] = min_cost + difference * difference
                diagonal[lane] = above
    return left
