"""Compare a sequence of days with a baseline: the input of both detectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from carelens.core.arrays import Doubles, Flags
from carelens.core.levels import MIN_COVERAGE
from carelens.engines.weakness.baseline import WeaknessBaseline
from carelens.engines.weakness.measures import (
    MEASURE_NAMES,
    RATIO_OFFSET,
    MeasureTotals,
    RateComparison,
)
from carelens.engines.weakness.summary import WeaknessDaySummary

IN_VIEW_INDEX = MEASURE_NAMES.index("in_view")
_SATURDAY = 5


@dataclass(frozen=True, eq=False)
class BaselineComparison:
    """Days compared with a baseline.

    Matrices have shape (days, measures), with NaN where a day lacks the measure.
    """

    is_baseline: Flags
    # Each day's time with a working sensor, as a fraction of the baseline.
    sensor_coverage: Doubles
    # Each day's time alone in view, as a fraction of the baseline.
    alone_coverage: Doubles
    deficits: Doubles
    observed: Doubles
    expected: Doubles

    def compute_relative_changes(self, day_slice: slice) -> Doubles:
        """Return each measure's change over `day_slice`: -0.18 is 18% lower."""
        is_known = ~np.isnan(self.deficits[day_slice])
        observed = np.sum(self.observed[day_slice], axis=0, where=is_known)
        expected = np.sum(self.expected[day_slice], axis=0, where=is_known)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(expected > 0, observed / expected - 1, np.nan)


def compare_with_baseline(
    days: Sequence[WeaknessDaySummary],
    daily_totals: Sequence[MeasureTotals],
    is_baseline: Flags,
) -> BaselineComparison:
    rate_comparison = RateComparison(daily_totals, is_baseline)
    sensor_coverage, alone_coverage = (
        rate_comparison.compute_coverage("in_view"),
        rate_comparison.compute_coverage("movement"),
    )
    coverage = np.tile(alone_coverage[:, None], len(MEASURE_NAMES))
    coverage[:, IN_VIEW_INDEX] = sensor_coverage
    log_ratios = np.where(coverage >= MIN_COVERAGE, rate_comparison.log_ratios, np.nan)
    is_weekend = np.array([day.date.weekday() >= _SATURDAY for day in days])
    baseline = WeaknessBaseline(log_ratios, is_baseline, is_weekend)
    # A partly observed day has a higher variance, so its deficits are down-weighted.
    coverage_weights = np.sqrt(np.minimum(coverage / 0.8, 1))
    return BaselineComparison(
        is_baseline,
        sensor_coverage,
        alone_coverage,
        baseline.deficits * coverage_weights,
        rate_comparison.observed,
        rate_comparison.expected * (np.exp(baseline.centres) - RATIO_OFFSET),
    )
