"""Combine per-measure deficits into evidence of weakness, in standard deviations.

Deficits have shape (days, measures), oldest day first.
"""

import math

import numpy as np

from carelens.core.arrays import Doubles, Flags, Ints
from carelens.core.streams import Handedness
from carelens.engines.weakness.measures import IS_PATTERN_MEASURE, MEASURE_NAMES

# Weakness reduces the frequency of movement, its intensity, or most often both.
FREQUENCY_WEIGHTS = {"movement": 0.5, "moving": 0.6, "lively": 0.4, "stirred": 1.5}
INTENSITY_WEIGHTS = {
    "movement": 0.5,
    "peak": 2.0,
    "strength": 0.5,
    "speed_moving": 1.0,
    "speed_q4_moving": 0.5,
    "scale_moving": 0.5,
}
# The amount of movement varies too much to reveal a slow change; speed and range are
# more stable.
SLOWING_WEIGHTS = {"speed_moving": 1.0, "scale_moving": 1.0, "density_moving": 0.7}
# Weakness reduces the use of the non-dominant side first.
NON_DOMINANT_WEIGHTS = {"speed_moving": 1.0, "scale_moving": 0.5}
DIRECTION_PRIORS = np.array([0.85, 0.075, 0.075])
# The prior day-to-day correlation of two measures. The variance that it implies is
# corrected with the resident's baseline days.
PRIOR_CORRELATION = 0.55
PRIOR_DAYS = 20
# Ordinary days have heavy tails, so deficits are clipped: one extreme measure can
# neither dominate nor cancel the others.
DEFICIT_CLIP_RANGE = (-2.5, 2.5)

# Parameters of the two-state Markov chain that carries evidence over between days.
EPISODE_DEFICIT = 1.8
P_EPISODE_START = 0.04
P_EPISODE_CONTINUE = 0.75
CARRY_OVER_DAYS = 7
LOW_DAY_DEFICIT = 1.3

MIN_PATTERN_MEASURES = 3
PATTERN_SHRINKAGE = 0.15


def build_direction_weights(handedness: Handedness) -> Doubles:
    """Return weights of shape (3, measures), in the order of DIRECTION_PRIORS.

    The rows are: lower frequency and intensity, lower frequency, lower intensity.
    """
    direction_weights = np.array(
        [
            _to_weight_vector(FREQUENCY_WEIGHTS),
            _to_weight_vector(INTENSITY_WEIGHTS | _build_side_weights(handedness)),
        ]
    )
    return np.vstack([direction_weights.sum(axis=0), direction_weights])


def build_decline_weights(handedness: Handedness) -> Doubles:
    """Return weights of shape (2, measures) for the gradual-decline detector.

    The rows are: less movement overall, and slower and smaller movements.
    """
    slowing_weights = _to_weight_vector(
        SLOWING_WEIGHTS | _build_side_weights(handedness)
    )
    return np.vstack([build_direction_weights(handedness)[0], slowing_weights])


def _build_side_weights(handedness: Handedness) -> dict[str, float]:
    side = "left_" if handedness is Handedness.RIGHT else "right_"
    return {side + name: weight for name, weight in NON_DOMINANT_WEIGHTS.items()}


def _to_weight_vector(weight_by_name: dict[str, float]) -> Doubles:
    return np.array([weight_by_name.get(name, 0) for name in MEASURE_NAMES], float)


def project_deficits(
    deficits: Doubles, is_baseline: Flags, weights: Doubles
) -> Doubles:
    """Return the standardised deficit along each row of `weights`.

    The shape is (days, directions), with NaN where a day has no weighted measure.
    """
    active_weights = weights * ~np.isnan(deficits)[:, None]
    variance = (1 - PRIOR_CORRELATION) * (active_weights**2).sum(axis=2)
    variance += PRIOR_CORRELATION * active_weights.sum(axis=2) ** 2
    clipped_deficits = np.nan_to_num(np.clip(deficits, *DEFICIT_CLIP_RANGE))
    with np.errstate(invalid="ignore"):
        projections = clipped_deficits @ weights.T / np.sqrt(variance)
    baseline_squares = np.minimum(projections[is_baseline] ** 2, 2.5**2)
    baseline_variance = (PRIOR_DAYS + np.nansum(baseline_squares, axis=0)) / (
        PRIOR_DAYS + np.isfinite(baseline_squares).sum(axis=0)
    )
    z_scores: Doubles = projections / np.sqrt(baseline_variance)
    return z_scores


def combine_directions(projections: Doubles) -> Doubles:
    """Combine the three directions into one score per day, as a likelihood mixture."""
    likelihoods = np.exp(EPISODE_DEFICIT * projections) @ DIRECTION_PRIORS
    combined_scores: Doubles = np.log(likelihoods) / EPISODE_DEFICIT
    return combined_scores


def score_pattern_change(deficits: Doubles, is_baseline: Flags) -> Doubles:
    """Return each day's two-sided anomaly score of the movement pattern.

    The score is a log Mahalanobis distance, standardised by the leave-one-out distances
    of the baseline days. It is NaN where there are too few measures or baseline days.
    """
    is_measured = IS_PATTERN_MEASURE & ~np.isnan(deficits[-1])
    points = np.clip(deficits[:, is_measured], -8, 8)
    is_complete = (
        np.isnan(points).mean(axis=1) < 0.5 if is_measured.any() else is_baseline
    )
    is_baseline = is_baseline & is_complete
    if (
        is_measured.sum() < MIN_PATTERN_MEASURES
        or is_baseline.sum() < MIN_PATTERN_MEASURES
    ):
        return np.full(len(deficits), np.nan)
    points = np.nan_to_num(points)
    baseline_points = np.clip(points[is_baseline], -3, 3)
    scatter = baseline_points.T @ baseline_points + (
        PATTERN_SHRINKAGE * len(baseline_points) + 2
    ) * np.eye(baseline_points.shape[1])
    inverse = np.linalg.inv(scatter)
    distances = ((points @ inverse) * points).sum(axis=1)
    distances[is_baseline] /= 1 - ((baseline_points @ inverse) * baseline_points).sum(
        axis=1
    )
    log_distances = np.log(distances + 1e-3)
    centre = np.median(log_distances[is_baseline])
    prior_squares = 10 * 0.45**2
    sum_of_squares = np.minimum((log_distances[is_baseline] - centre) ** 2, 1).sum()
    anomaly_scores = (log_distances - centre) / math.sqrt(
        (prior_squares + sum_of_squares) / (10 + is_baseline.sum())
    )
    return np.where(is_complete, anomaly_scores, np.nan)


def find_episode_days(daily_scores: Doubles) -> Flags:
    """Return a mask of the low days that are adjacent to another low day.

    An isolated low day is normal variation.
    """
    is_low = daily_scores > LOW_DAY_DEFICIT
    return np.asarray(
        is_low & (np.append(False, is_low[:-1]) | np.append(is_low[1:], False))
    )


def add_carry_over(daily_scores: Doubles, days_ago: Ints) -> float:
    """Return the last day's score plus the evidence carried over from earlier days.

    Up to a constant, the result is the log odds of a weakness episode. The carry-over
    is bounded, so the score falls as soon as the resident recovers.
    """
    score_by_age = dict(zip(days_ago.tolist(), daily_scores.tolist(), strict=True))
    probability = P_EPISODE_START
    for age_days in range(CARRY_OVER_DAYS, 0, -1):
        if not math.isnan(score := score_by_age.get(age_days, math.nan)):
            likelihood_ratio = math.exp(EPISODE_DEFICIT * (score - EPISODE_DEFICIT / 2))
            probability = (
                probability
                * likelihood_ratio
                / (probability * likelihood_ratio + 1 - probability)
            )
        probability = (
            probability * P_EPISODE_CONTINUE + (1 - probability) * P_EPISODE_START
        )
    carry_over = (
        _compute_log_odds(probability) - _compute_log_odds(P_EPISODE_START)
    ) / EPISODE_DEFICIT
    return float(daily_scores[-1] + carry_over)


def _compute_log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))
