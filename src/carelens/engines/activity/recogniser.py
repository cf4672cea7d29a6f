"""Blending of pool and personal predictions, and their decoding over time."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from carelens.core.arrays import Floats, Ints, find_groups
from carelens.engines.activity.classifier import Prediction
from carelens.engines.activity.decoding import HsmmParameters

_PROBABILITY_FLOOR = 1e-4
# Midpoint and scale of the sigmoid that overrides the pool when a tick is closer to the
# caregiver's prototypes than to the pool's.
_ADVANTAGE_THRESHOLD, _ADVANTAGE_SCALE = 0.25, 0.04
_MAX_DISTANCE = 2  # Between two unit vectors.


@dataclass(frozen=True, eq=False)
class DecodedSequence:
    """Per tick: the decoded label code, and means over nearby ticks of the same run."""

    codes: Ints
    support: Floats
    prototype_distance: Floats
    novelty: Floats


def expand_labels(prediction: Prediction, labels: tuple[str, ...]) -> Prediction:
    """Return `prediction` over the superset `labels`, in that order."""
    columns = [labels.index(label) for label in prediction.labels]
    probabilities = np.zeros((len(prediction.novelty), len(labels)), np.float32)
    prototype_distance = np.full_like(probabilities, _MAX_DISTANCE)
    probabilities[:, columns] = prediction.probabilities
    prototype_distance[:, columns] = prediction.prototype_distance
    return Prediction(labels, probabilities, prototype_distance, prediction.novelty)


def blend_predictions(
    pool: Prediction, personal: Prediction, personal_weight: float
) -> Prediction:
    """Blend `pool` and `personal` by a weighted geometric mean over the enrolled
    labels.

    A task that the caregiver did not enrol keeps the pool's probability, except where
    the movement is closer to an enrolled label.
    """
    labels = tuple(sorted({*pool.labels, *personal.labels}))
    is_enrolled, is_new = (
        np.isin(labels, personal.labels),
        ~np.isin(labels, pool.labels),
    )
    pool, personal = expand_labels(pool, labels), expand_labels(personal, labels)
    pool_probabilities, personal_probabilities = (
        pool.probabilities,
        personal.probabilities,
    )
    pool_label_mass = 1 - personal_probabilities[:, is_new].sum(axis=1, keepdims=True)
    personal_advantage = pool.prototype_distance - personal.prototype_distance.min(
        axis=1, keepdims=True
    )
    unenrolled_probabilities = (
        pool_probabilities
        * ~is_enrolled
        * expit((_ADVANTAGE_THRESHOLD - personal_advantage) / _ADVANTAGE_SCALE)
    )
    # The personal classifier predicts an enrolled label even for a task it was not
    # trained on.
    unenrolled_probabilities *= np.maximum(
        pool_label_mass, expit(-personal_advantage / _ADVANTAGE_SCALE)
    )
    pool_probabilities = np.where(
        is_new, personal_probabilities, pool_probabilities * pool_label_mass
    )
    blended_probabilities = (pool_probabilities + _PROBABILITY_FLOOR) ** (
        1 - personal_weight
    ) * (personal_probabilities + _PROBABILITY_FLOOR) ** personal_weight
    blended_probabilities *= is_enrolled
    blended_probabilities *= (1 - unenrolled_probabilities.sum(1, keepdims=True)).clip(
        0
    ) / blended_probabilities.sum(1, keepdims=True)
    return Prediction(
        labels,
        blended_probabilities + unenrolled_probabilities,
        np.where(is_enrolled, personal.prototype_distance, pool.prototype_distance),
        np.minimum(pool.novelty, personal.novelty),
    )


def decode_sequence(prediction: Prediction, hsmm: HsmmParameters) -> DecodedSequence:
    """Decode the `prediction` for one gapless sequence of ticks.

    The smoothed probabilities are overconfident, because the errors of adjacent ticks
    are correlated. They set only the bout boundaries; support uses the unsmoothed ones.
    """
    codes = hsmm.smooth_probabilities(prediction.probabilities).argmax(axis=1)
    tick_indices = np.arange(len(codes))
    prototype_distance = prediction.prototype_distance[tick_indices, codes]
    columns = np.column_stack(
        [prediction.probabilities, prototype_distance, prediction.novelty]
    )
    cumulative_sums = np.vstack(
        [np.zeros(columns.shape[1]), columns.cumsum(0, dtype=float)]
    )
    run_starts, run_lengths = find_groups(codes)
    radius = round(float(np.median(hsmm.bout_ticks)) / 2)
    window_start = np.maximum(np.repeat(run_starts, run_lengths), tick_indices - radius)
    window_end = np.minimum(
        np.repeat(run_starts + run_lengths, run_lengths), tick_indices + radius + 1
    )
    means = (
        (cumulative_sums[window_end] - cumulative_sums[window_start])
        / (window_end - window_start)[:, None]
    ).astype(np.float32)
    return DecodedSequence(codes, means[:, :-2], means[:, -2], means[:, -1])
