"""Tuning XGBoost by cuckoo search, on held-out folds and within a time budget."""

import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from carelens.engines.activity.cuckoo import Point, run_cuckoo_search
from carelens.engines.activity.trees import TreeSettings
from carelens.engines.activity.trial_pruning import Trial, ValidationSplit, run_trial

_MIN_LEARNING_RATE, _MAX_TREE_COUNT = 0.05, 200
# Learning rate, gamma, depth and tree count, each searched on a log scale.
_LOG_LOWER_BOUNDS = np.log([_MIN_LEARNING_RATE, 0.01, 1, 10])
_LOG_UPPER_BOUNDS = np.log([0.8, 10, 8, _MAX_TREE_COUNT])
# The search stops after this many consecutive trials without improvement.
_MAX_STALE_TRIALS = 40
_TARGET_LOSS = 0.05
# Three variations of the best settings are evaluated before any Lévy flight, each with
# up to _MAX_TREE_COUNT trees: unchanged, with PCA toggled, and with half the learning
# rate.
_INITIAL_VARIATIONS: Sequence[Callable[[TreeSettings], TreeSettings]] = (
    lambda settings: settings,
    lambda settings: replace(settings, use_pca=not settings.use_pca),
    lambda settings: replace(
        settings,
        learning_rate=round(max(settings.learning_rate / 2, _MIN_LEARNING_RATE), 3),
    ),
)


@dataclass(frozen=True)
class SearchResult:
    settings: TreeSettings
    loss_curve: list[dict[str, Any]]


def to_settings(point: Point) -> TreeSettings:
    """Convert a unit cube `point` to settings. Its last coordinate selects PCA."""
    values = np.exp(
        _LOG_LOWER_BOUNDS + point[:-1] * (_LOG_UPPER_BOUNDS - _LOG_LOWER_BOUNDS)
    )
    learning_rate, gamma, max_depth, tree_count = values.tolist()
    use_pca = bool(point[-1] > 0.5)
    return TreeSettings(
        round(learning_rate, 3),
        round(gamma, 3),
        round(max_depth),
        round(tree_count),
        use_pca,
    )


def to_point(settings: TreeSettings) -> Point:
    *values, use_pca = astuple(settings)
    return np.append(
        (np.log(values) - _LOG_LOWER_BOUNDS) / (_LOG_UPPER_BOUNDS - _LOG_LOWER_BOUNDS),
        0.25 + use_pca / 2,
    )


def search_tree_settings(
    get_splits: Callable[[bool], Sequence[ValidationSplit]],
    *,
    time_budget_s: float,
    initial_settings: TreeSettings,
    seed: int = 0,
    on_progress: Callable[[float], None] = lambda _: None,
    clock: Callable[[], float] = time.monotonic,
) -> SearchResult:
    """Return the best settings found within `time_budget_s`.

    The result is never worse than `initial_settings`, which is returned if no trial
    finishes. `get_splits(use_pca)` returns the folds with selected features or
    principal components.
    """
    start_time = clock()
    get_splits = cache(get_splits)
    loss_curve: list[dict[str, Any]] = []

    def is_expired() -> bool:
        return clock() - start_time >= time_budget_s

    def evaluate_settings(settings: TreeSettings, incumbent: Trial) -> Trial:
        if is_expired():
            return Trial(settings)
        return run_trial(settings, get_splits(settings.use_pca), incumbent, is_expired)

    def record_progress(best_trial: Trial) -> None:
        elapsed_s = clock() - start_time
        loss_curve.append(
            {"seconds": round(elapsed_s, 2), "loss": round(best_trial.loss, 4)}
        )
        on_progress(min(elapsed_s / time_budget_s, 1))

    best_trial = evaluate_settings(initial_settings, Trial(initial_settings))
    if not best_trial.losses:
        return SearchResult(initial_settings, loss_curve)
    record_progress(best_trial)
    for variation in _INITIAL_VARIATIONS:
        if best_trial.loss > _TARGET_LOSS:
            candidate_trial = evaluate_settings(
                replace(variation(best_trial.settings), tree_count=_MAX_TREE_COUNT),
                best_trial,
            )
            record_progress(
                best_trial := min(
                    best_trial, candidate_trial, key=lambda trial: trial.loss
                )
            )
    cuckoo_trials = run_cuckoo_search(
        lambda point, incumbent: evaluate_settings(to_settings(point), incumbent),
        to_point(replace(best_trial.settings, tree_count=_MAX_TREE_COUNT)),
        best_trial,
        np.random.default_rng(seed),
    )
    stale_trial_count = 0
    while (
        not is_expired()
        and stale_trial_count < _MAX_STALE_TRIALS
        and best_trial.loss > _TARGET_LOSS
    ):
        next_best_trial = next(cuckoo_trials)
        stale_trial_count = (
            stale_trial_count + 1 if next_best_trial is best_trial else 0
        )
        record_progress(best_trial := next_best_trial)
    return SearchResult(best_trial.settings, loss_curve)
