"""A robust baseline of one resident, from few days that may include days of illness."""

import numpy as np

from carelens.core.arrays import MAD_TO_SD, Doubles, Flags, Ints
from carelens.engines.weakness.measures import PRIOR_SDS

MIN_BASELINE_DAYS = 5
# The weight of the prior standard deviation, in days of the resident's data.
PRIOR_DAYS = 5
# The weekend and weekday offsets are shrunk to zero with this prior weight, in days.
WEEKEND_PRIOR_DAYS = 4
# Deviations are clipped at this many standard deviations, which limits the influence of
# days of illness.
CLIP_LIMIT_SD = 2.0
_CLIPPED_VARIANCE_FACTOR = 1.1


class WeaknessBaseline:
    """The deficits of each day relative to the days selected by `is_baseline`.

    Arrays have shape (days, measures), with NaN where a measure is unknown.
    """

    def __init__(
        self, log_ratios: Doubles, is_baseline: Flags, is_weekend: Flags
    ) -> None:
        is_known = ~np.isnan(log_ratios[is_baseline])
        day_count = is_known.sum(axis=0)
        values = np.where(is_known, log_ratios[is_baseline], 0)
        centre = _compute_masked_median(values, is_known)
        sd = _estimate_shrunk_sd(
            day_count
            * (MAD_TO_SD * _compute_masked_median(abs(values - centre), is_known)) ** 2,
            day_count,
        )
        for _ in range(2):
            clipped_deviations = _clip_deviations(values - centre, sd) * is_known
            centre = centre + clipped_deviations.sum(axis=0) / np.maximum(day_count, 1)
            sd = _estimate_shrunk_sd(
                _CLIPPED_VARIANCE_FACTOR * (clipped_deviations**2).sum(axis=0),
                day_count,
            )

        clipped_deviations = _clip_deviations(values - centre, sd) * is_known
        self.centres = np.tile(centre, (len(log_ratios), 1))
        for weekend_flag in (True, False):
            is_same_day_type = is_weekend[is_baseline] == weekend_flag
            effective_day_count = (
                is_known[is_same_day_type].sum(axis=0) + WEEKEND_PRIOR_DAYS
            )
            self.centres[is_weekend == weekend_flag] += (
                clipped_deviations[is_same_day_type].sum(axis=0) / effective_day_count
            )
        self.centres[:, day_count < MIN_BASELINE_DAYS] = np.nan
        # In standard deviations; positive means below the baseline.
        self.deficits: Doubles = (self.centres - log_ratios) / sd


def _clip_deviations(deviations: Doubles, sd: Doubles) -> Doubles:
    return np.clip(deviations, -CLIP_LIMIT_SD * sd, CLIP_LIMIT_SD * sd)


def _estimate_shrunk_sd(sum_of_squares: Doubles, day_count: Ints) -> Doubles:
    variance: Doubles = (PRIOR_DAYS * PRIOR_SDS**2 + sum_of_squares) / (
        PRIOR_DAYS + day_count
    )
    return np.sqrt(variance)


def _compute_masked_median(values: Doubles, is_known: Flags) -> Doubles:
    """Return each column's median over `is_known`, or zero if no value is known."""
    sorted_values = np.sort(np.where(is_known, values, np.inf), axis=0)
    day_count, columns = is_known.sum(axis=0), np.arange(values.shape[1])
    medians = (
        sorted_values[(day_count - 1) // 2, columns]
        + sorted_values[day_count // 2, columns]
    ) / 2
    return np.where(day_count > 0, medians, 0)
