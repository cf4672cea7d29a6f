"""Temporal smoothing of per-tick probabilities with a model of bout durations."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numba
import numpy as np

from carelens.core.arrays import Doubles, Floats
from carelens.core.clock import SECOND_US
from carelens.engines.activity.augmentation import Bout
from carelens.engines.activity.catalogue import OTHER

# A bout passes through this many stages, which makes very brief bouts unlikely.
_STAGE_COUNT = 3
_PROBABILITY_FLOOR = 1e-3  # Prevents a single tick from excluding a label.
# Caps the expected duration: enrolment bouts last minutes, but a visit's bouts are
# interrupted.
_MAX_BOUT_S = 90
# In long bouts the errors of adjacent ticks are correlated, so each tick is
# down-weighted.
_FULL_WEIGHT_BOUT_S = 4
_WEIGHT_RANGE = (0.25, 1.2)
# Training up-weights rare labels, which extends tasks into adjacent pauses. This prior
# on `other` compensates.
_OTHER_ODDS = 2.0


@dataclass(frozen=True, eq=False)
class HsmmParameters:
    """A hidden semi-Markov model over labels.

    `bout_ticks` is each label's typical duration, `transitions[a, b]` the probability
    that label b follows label a, `prior_odds` each label's prior, and
    `observation_weight` the weight of one tick relative to an independent observation.
    """

    bout_ticks: Doubles
    transitions: Doubles
    prior_odds: Doubles
    observation_weight: float

    def smooth_probabilities(self, probabilities: Floats) -> Doubles:
        """Return each tick's posterior label probabilities given the whole sequence."""
        likelihood = (
            probabilities * self.prior_odds + _PROBABILITY_FLOOR
        ) ** self.observation_weight
        exit_rates = np.minimum(_STAGE_COUNT / self.bout_ticks, 0.9)
        posteriors: Doubles = _run_forward_backward(
            likelihood, exit_rates, self.transitions
        )
        return posteriors


def fit_hsmm(
    bouts: Sequence[Bout], labels: tuple[str, ...], hop_us: int
) -> HsmmParameters:
    """Estimate label durations and transitions from `bouts`.

    Of the transitions, only the frequency of `other` between tasks is estimated: the
    order of the tasks would only reflect the enrolment script.
    """
    durations_by_label: dict[str, list[float]] = {label: [] for label in labels}
    for bout in bouts:
        durations_by_label[bout.label].append(bout.seconds)
    task_median_s = np.median([bout.seconds for bout in bouts if bout.label != OTHER])
    label_medians_s = np.array(
        [
            np.median(durations_s or [task_median_s])
            for durations_s in durations_by_label.values()
        ]
    )
    is_other = np.array(labels) == OTHER
    labels_after_task = [
        next_bout.label
        for previous_bout, next_bout in pairwise(bouts)
        if previous_bout.label not in (OTHER, next_bout.label)
    ]
    pause_count = labels_after_task.count(OTHER)
    pause_odds = (
        (len(labels) - 2)
        * (pause_count + 1)
        / (len(labels_after_task) - pause_count + 1)
    )
    transitions = (1 - np.eye(len(labels))) * np.where(is_other, max(pause_odds, 1), 1)
    return HsmmParameters(
        bout_ticks=np.minimum(label_medians_s, _MAX_BOUT_S) * SECOND_US / hop_us,
        transitions=transitions / transitions.sum(axis=1, keepdims=True),
        prior_odds=np.where(is_other, _OTHER_ODDS, 1),
        observation_weight=float(
            np.clip(_FULL_WEIGHT_BOUT_S / task_median_s, *_WEIGHT_RANGE)
        ),
    )


@numba.njit(cache=True)
def _run_forward_backward(
    likelihood: Doubles, exit_rates: Doubles, transitions: Doubles
) -> Doubles:
    tick_count, label_count = likelihood.shape
    last_stage = _STAGE_COUNT - 1
    forward = np.empty((tick_count, label_count, _STAGE_COUNT))
    state = np.ones((label_count, _STAGE_COUNT))
    for tick in range(tick_count):
        total = 0.0
        for label in range(label_count):
            inflow = 0.0
            for previous_label in range(label_count):
                inflow += (
                    state[previous_label, last_stage]
                    * exit_rates[previous_label]
                    * transitions[previous_label, label]
                )
            for stage in range(_STAGE_COUNT):
                outflow = state[label, stage] * exit_rates[label]
                mass = state[label, stage] - outflow + inflow
                forward[tick, label, stage] = mass * likelihood[tick, label]
                total += forward[tick, label, stage]
                inflow = outflow
        for label in range(label_count):
            for stage in range(_STAGE_COUNT):
                state[label, stage] = forward[tick, label, stage] / total

    posteriors = np.zeros((tick_count, label_count))
    state[:] = 1.0
    weighted_backward = np.empty((label_count, _STAGE_COUNT))
    for tick in range(tick_count - 1, -1, -1):
        total = 0.0
        for label in range(label_count):
            for stage in range(_STAGE_COUNT):
                posteriors[tick, label] += (
                    forward[tick, label, stage] * state[label, stage]
                )
                weighted_backward[label, stage] = (
                    state[label, stage] * likelihood[tick, label]
                )
                total += weighted_backward[label, stage]
        scale = posteriors[tick].sum()
        for label in range(label_count):
            posteriors[tick, label] /= scale
            next_value = 0.0
            for next_label in range(label_count):
                next_value += (
                    transitions[label, next_label] * weighted_backward[next_label, 0]
                )
            for stage in range(last_stage, -1, -1):
                stage_value = weighted_backward[label, stage]
                state[label, stage] = (
                    stage_value + exit_rates[label] * (next_value - stage_value)
                ) / total
                next_value = stage_value
    return posteriors
