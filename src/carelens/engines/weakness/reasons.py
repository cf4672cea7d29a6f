"""The reasons for a day's score, worded for nurses."""

import numpy as np

from carelens.core.arrays import Doubles
from carelens.engines.decline import TREND_DAYS
from carelens.engines.weakness.baseline_comparison import BaselineComparison
from carelens.engines.weakness.measures import (
    MEASURE_NAMES,
    MEASURES,
    REPORTED_MEASURES,
)

MAX_REASONS = 3
MIN_RELATIVE_CHANGE = 0.05
# In standard deviations; a smaller deviation is not reported as a reason.
MIN_RELEVANCE_SD = 1.0
_DURATION_MEASURES = ("in_view", "moving")


def build_day_reasons(comparison: BaselineComparison, relevance: Doubles) -> list[str]:
    """Describe the last day's top measures by `relevance`, in standard deviations."""
    changes = comparison.compute_relative_changes(slice(-1, None))
    return [
        _format_change(MEASURE_NAMES[measure_index], changes[measure_index])
        + _format_duration_suffix(MEASURE_NAMES[measure_index], comparison)
        for measure_index in _select_top_measures(relevance, changes, MIN_RELEVANCE_SD)
    ]


def build_decline_reasons(
    comparison: BaselineComparison, weights: Doubles
) -> list[str]:
    trend_days = slice(-TREND_DAYS, None)
    changes = comparison.compute_relative_changes(trend_days)
    deficits = np.nan_to_num(comparison.deficits[trend_days]).mean(axis=0)
    parts = [
        f"{MEASURES[MEASURE_NAMES[measure_index]].label} "
        f"down {-changes[measure_index]:.0%}"
        for measure_index in _select_top_measures(deficits * (weights > 0), changes, 0)[
            :2
        ]
        if changes[measure_index] < 0
    ]
    headline = "gradual decline since the first weeks"
    return [f"{headline}: {' and '.join(parts)}" if parts else headline]


def _select_top_measures(
    relevance: Doubles, changes: Doubles, min_relevance: float
) -> list[int]:
    is_significant = (relevance > min_relevance) & (abs(changes) >= MIN_RELATIVE_CHANGE)
    measure_indices = np.flatnonzero(
        is_significant & np.isin(MEASURE_NAMES, REPORTED_MEASURES)
    )
    return sorted(
        measure_indices.tolist(), key=lambda measure_index: -relevance[measure_index]
    )[:MAX_REASONS]


def _format_change(name: str, change: float) -> str:
    direction = "below" if change < 0 else "above"
    return f"{MEASURES[name].label} {abs(change):.0%} {direction} usual"


def _format_duration_suffix(name: str, comparison: BaselineComparison) -> str:
    if name not in _DURATION_MEASURES:
        return ""
    observed_text, baseline_text = (
        _format_duration(table[-1, MEASURE_NAMES.index(name)])
        for table in (comparison.observed, comparison.expected)
    )
    return f" ({observed_text}, usually {baseline_text})"


def _format_duration(seconds: float) -> str:
    return f"{seconds / 3600:.1f} h" if seconds >= 5400 else f"{seconds / 60:.0f} min"
