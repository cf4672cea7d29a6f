"""The decline detector of the weakness and home engines.

A drop is two days running far below a lagged baseline. A rolling baseline adapts to a
slow decline, so a trend compares the last two weeks with the baseline's first four,
which stay fixed until a clinician restarts it.
"""

import math
from dataclasses import dataclass

import numpy as np

from carelens.core.arrays import MAD_TO_SD, Doubles, Flags, Ints
from carelens.core.levels import Level

# In robust standard deviations, on both days.
ALERT_DROP = 2.2
# A drop is at watch level once it has lasted this many days, unless the amount halves
# again.
_LASTING_DAYS = 4
# Days at under half of the upper quartile belong to an earlier drop, not the baseline.
_MAX_BASELINE_DEFICIT = math.log(2)
# The latest days stay out of a drop's baseline, unless too few others would remain.
_LAG_DAYS, _MIN_LAGGED_DAYS, _MIN_BASELINE_DAYS = 7, 10, 5
# Two days count as consecutive up to this far apart, if those between have no value.
_MAX_GAP_DAYS = 3
TREND_DAYS = 14
MIN_REFERENCE_DAYS = 14
# Consecutive days are correlated, so the standard error is inflated by this factor.
AUTOCORRELATION_FACTOR = 1.25
# In standard errors. A decline alerts each time the trend passes a further step, and is
# at watch level between steps.
WATCH_TREND = 2.0
ALERT_TREND = 2.2
ALERT_TREND_STEP = 2.0
# Days are clipped to this distance from the median, because a few days of illness are
# covered by the daily score and are not a trend.
DAY_CLIP_LIMIT = 1.5


@dataclass(frozen=True)
class Drop:
    """`fraction` is the mean of the two days as a fraction of the baseline."""

    score: float
    fraction: float
    level: Level


@dataclass(frozen=True)
class Trend:
    score: float
    level: Level


def find_drop(
    log_amounts: Doubles, is_well: Flags, days_ago: Ints, *, prior_sd: float
) -> Drop | None:
    """Score the smaller deficit of the last two days, or return None with too few days.

    Arrays have shape (days,), oldest first. `log_amounts` is NaN where it is unknown.
    """
    known_rows = np.flatnonzero(~np.isnan(log_amounts))
    rows = known_rows[:-1][is_well[known_rows[:-1]]]
    if len(rows) < _MIN_BASELINE_DAYS or np.isnan(log_amounts[-1]):
        return None
    if days_ago[known_rows[-2]] > _MAX_GAP_DAYS:
        return None
    lagged_count = max(_MIN_LAGGED_DAYS, int((days_ago[rows] > _LAG_DAYS).sum()))
    values = log_amounts[rows[:lagged_count]]
    values = values[values > np.quantile(values, 0.75) - _MAX_BASELINE_DEFICIT]
    centre, sd = estimate_baseline(values, prior_sd)
    deficits = centre - log_amounts[known_rows[-_LASTING_DAYS:]]
    score, level = float(deficits[-2:].min() / sd), Level.NORMAL
    if score >= ALERT_DROP:
        is_lasting = deficits.min() / sd >= ALERT_DROP
        has_deepened = deficits[-2:].min() - deficits[:-2].max() >= math.log(2)
        level = Level.WATCH if is_lasting and not has_deepened else Level.ALERT
    return Drop(score, float(np.exp(-deficits[-2:]).mean()), level)


def estimate_baseline(values: Doubles, prior_sd: float) -> tuple[float, float]:
    """Return the median, and a robust standard deviation pooled with `prior_sd`."""
    centre = float(np.median(values))
    personal_sd = MAD_TO_SD * float(np.median(np.abs(values - centre)))
    return centre, math.sqrt((personal_sd**2 + prior_sd**2) / 2)


def find_trend(deficits: Doubles, is_reference: Flags) -> Trend | None:
    """Return the largest trend among the columns, or None with too few days.

    `deficits` has shape (days, directions), in standard deviations below the reference
    days, which come first.
    """

    def compute_trend_until(end_index: int) -> float:
        return max(
            _compute_trend(daily_scores, is_reference[:end_index])
            for daily_scores in deficits[:end_index].T
        )

    if (trend := compute_trend_until(len(deficits))) == -math.inf:
        return None
    earlier_trends = map(compute_trend_until, range(TREND_DAYS, len(deficits)))
    if trend >= ALERT_TREND and _count_alert_steps(trend) > _count_alert_steps(
        max([0, *earlier_trends])
    ):
        return Trend(trend, Level.ALERT)
    return Trend(trend, Level.WATCH if trend >= WATCH_TREND else Level.NORMAL)


def _compute_trend(daily_scores: Doubles, is_reference: Flags) -> float:
    """Return the rise in deficit in standard errors, or -inf with too few days."""
    is_known = ~np.isnan(daily_scores)
    daily_scores, is_reference = daily_scores[is_known], is_reference[is_known]
    reference_scores = daily_scores[:-TREND_DAYS][is_reference[:-TREND_DAYS]]
    if len(reference_scores) < MIN_REFERENCE_DAYS:
        return -math.inf
    standard_error = AUTOCORRELATION_FACTOR * math.sqrt(
        1 / TREND_DAYS + 1 / len(reference_scores)
    )
    return (
        _compute_clipped_mean(daily_scores[-TREND_DAYS:])
        - _compute_clipped_mean(reference_scores)
    ) / standard_error


def _compute_clipped_mean(daily_scores: Doubles) -> float:
    median = np.median(daily_scores)
    return float(
        np.clip(daily_scores, median - DAY_CLIP_LIMIT, median + DAY_CLIP_LIMIT).mean()
    )


def _count_alert_steps(trend: float) -> int:
    return max(0, 1 + math.floor((trend - ALERT_TREND) / ALERT_TREND_STEP))
