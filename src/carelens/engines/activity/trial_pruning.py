"""Evaluation of one search trial on the folds, with early pruning."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import xgboost
from scipy.special import log_softmax

from carelens.core.arrays import Floats, Ints
from carelens.engines.activity.trees import TreeSettings

_TREES_PER_CHECK = 10
# Minimum relative loss reduction for which ten more trees justify their inference time.
_MIN_RELATIVE_GAIN = 0.001


@dataclass(frozen=True, eq=False)
class ValidationSplit:
    """One fold, binned once for all trials."""

    training_matrix: xgboost.DMatrix
    held_out_matrix: xgboost.DMatrix
    labels: Ints
    weights: Floats
    label_count: int

    def compute_loss(self, booster: xgboost.Booster) -> float:
        logits = booster.predict(self.held_out_matrix, output_margin=True)
        log_probabilities = log_softmax(logits, axis=1)[
            np.arange(len(logits)), self.labels
        ]
        return float(-np.average(log_probabilities, weights=self.weights))


@dataclass(frozen=True)
class Trial:
    """`losses` has one value per fold, and is empty for a pruned trial."""

    settings: TreeSettings
    losses: tuple[float, ...] = ()

    @property
    def loss(self) -> float:
        return fmean(self.losses) if self.losses else math.inf


def run_trial(
    settings: TreeSettings,
    splits: Sequence[ValidationSplit],
    incumbent: Trial,
    is_expired: Callable[[], bool],
) -> Trial:
    """Evaluate `settings` on one fold, then two, and so on.

    The trial is pruned once it is no better than `incumbent` on the same folds. The
    tree count is reduced to the point at which the loss stops decreasing.
    """
    curves = [_LearningCurve(settings, split) for split in splits]
    tree_count = None
    for fold_count in range(1, len(curves) + 1):
        incumbent_loss = fmean(incumbent.losses[:fold_count] or [math.inf])
        tree_count = _find_best_tree_count(
            curves[:fold_count], settings.tree_count, incumbent_loss, is_expired
        )
        if tree_count is None:
            break
    if tree_count is None:
        return Trial(settings)
    losses = tuple(curve.compute_loss(tree_count) for curve in curves)
    return Trial(replace(settings, tree_count=tree_count), losses)


class _LearningCurve:
    """A fold's loss by tree count. Trees are added incrementally, on demand."""

    def __init__(self, settings: TreeSettings, split: ValidationSplit) -> None:
        self._split = split
        self._losses: dict[int, float] = {}
        # The booster caches its predictions for these matrices and evaluates only new
        # trees.
        self._booster = xgboost.Booster(
            settings.to_xgboost_parameters(split.label_count),
            [split.training_matrix, split.held_out_matrix],
        )

    def compute_loss(self, tree_count: int) -> float:
        if tree_count not in self._losses:
            for iteration in range(max(self._losses, default=0), tree_count):
                self._booster.update(self._split.training_matrix, iteration)
            self._losses[tree_count] = self._split.compute_loss(self._booster)
        return self._losses[tree_count]


def _find_best_tree_count(
    curves: Sequence[_LearningCurve],
    max_tree_count: int,
    incumbent_loss: float,
    is_expired: Callable[[], bool],
) -> int | None:
    """Return the tree count, up to `max_tree_count`, at which the mean loss levels off.

    Return None if the loss is not projected to fall below `incumbent_loss`, or if
    `is_expired()`.
    """
    best_tree_count, best_loss = None, math.inf
    for tree_count in (
        *range(_TREES_PER_CHECK, max_tree_count, _TREES_PER_CHECK),
        max_tree_count,
    ):
        if is_expired():
            return None
        loss = fmean(curve.compute_loss(tree_count) for curve in curves)
        if loss > best_loss * (1 - _MIN_RELATIVE_GAIN):
            break
        # A tree's gain decreases roughly with the square of its index.
        projected_gain = (
            (best_loss - loss)
            * tree_count
            / _TREES_PER_CHECK
            * (1 - tree_count / max_tree_count)
        )
        if loss - projected_gain > incumbent_loss:
            return None
        best_tree_count, best_loss = tree_count, loss
    return best_tree_count if best_loss < incumbent_loss else None
