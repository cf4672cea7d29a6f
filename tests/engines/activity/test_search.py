from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np
import pytest
import xgboost

from carelens.engines.activity.cuckoo import run_cuckoo_search, sample_levy_steps
from carelens.engines.activity.search import search_tree_settings, to_point, to_settings
from carelens.engines.activity.trees import (
    TreeSettings,
    build_quantile_matrix,
    compute_principal_components,
    select_features,
)
from carelens.engines.activity.trial_pruning import Trial, ValidationSplit, run_trial

POOR_SETTINGS = TreeSettings(learning_rate=0.05, max_depth=1, tree_count=10)


@dataclass
class Candidate:
    loss: float


def make_split(seed, *, is_informative=True):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(600, 4)).astype(np.float32)
    labels = (inputs[:, 0] * inputs[:, 1] + inputs[:, 2] > 0).astype(int)
    if not is_informative:
        inputs = rng.permutation(inputs)
    weights = np.ones(300, np.float32)
    training_matrix = build_quantile_matrix(inputs[:300], labels[:300], weights)
    validation_matrix = xgboost.DMatrix(inputs[300:], nthread=1)
    return ValidationSplit(training_matrix, validation_matrix, labels[300:], weights, 2)


def compute_mean_loss(settings):
    folds = [make_split(0), make_split(1)]
    parameters = settings.to_xgboost_parameters(2)
    return np.mean(
        [
            fold.compute_loss(
                xgboost.train(parameters, fold.training_matrix, settings.tree_count)
            )
            for fold in folds
        ]
    )


@pytest.fixture
def clock():
    """A fake clock that advances 5 ms per call, independent of machine load."""
    ticks = count()
    return lambda: next(ticks) / 200


def test_levy_steps_have_a_tail_with_exponent_one_and_a_half():
    step_sizes = np.abs(sample_levy_steps(400_000, np.random.default_rng(0)))
    assert np.log10(
        (step_sizes > 5).mean() / (step_sizes > 50).mean()
    ) == pytest.approx(1.5, abs=0.15)


def test_cuckoo_search_minimises_a_quadratic_within_the_unit_cube():
    def evaluate_point(point, _incumbent):
        assert ((point >= 0) & (point <= 1)).all()
        return Candidate(float(((point - 0.8) ** 2).sum()))

    start = np.zeros(4)
    best_candidates = run_cuckoo_search(
        evaluate_point, start, evaluate_point(start, None), np.random.default_rng(0)
    )
    losses = [candidate.loss for candidate in islice(best_candidates, 300)]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < 0.02


def test_the_search_improves_on_a_poor_start_within_its_time(clock):
    result = search_tree_settings(
        lambda _: [make_split(0), make_split(1)],
        time_budget_s=1,
        initial_settings=POOR_SETTINGS,
        clock=clock,
    )
    assert clock() < 1.03
    assert compute_mean_loss(result.settings) < 0.8 * compute_mean_loss(POOR_SETTINGS)
    losses = [step["loss"] for step in result.loss_curve]
    assert losses == sorted(losses, reverse=True)


def test_a_trial_reports_what_a_whole_fit_of_its_fewer_trees_gives():
    overfitting_settings = TreeSettings(learning_rate=0.8, max_depth=6, tree_count=200)
    trial = run_trial(
        overfitting_settings,
        [make_split(0), make_split(1)],
        Trial(POOR_SETTINGS),
        lambda: False,
    )
    assert trial.settings.tree_count < 100
    assert trial.loss == pytest.approx(compute_mean_loss(trial.settings))


def test_a_trial_that_is_worse_on_the_first_fold_is_not_scored_on_the_second():
    unlabelled_split = replace(make_split(1), labels=None)
    incumbent = Trial(TreeSettings(), (0.01, 9))
    assert (
        run_trial(
            POOR_SETTINGS, [make_split(0), unlabelled_split], incumbent, lambda: False
        ).losses
        == ()
    )


@pytest.mark.parametrize("settings", [POOR_SETTINGS, TreeSettings(use_pca=True)])
def test_settings_round_trip_through_their_search_point(settings):
    assert to_settings(to_point(settings)) == settings


def test_a_zero_time_budget_returns_the_initial_settings():
    assert (
        search_tree_settings(
            lambda _: [make_split(0)], time_budget_s=0, initial_settings=POOR_SETTINGS
        ).settings
        == POOR_SETTINGS
    )


@pytest.mark.parametrize("is_pca_better", [True, False])
def test_validation_decides_on_pca_and_each_feature_set_is_binned_once(
    is_pca_better, clock
):
    requested_pca_flags = []

    def build_splits(pca):
        requested_pca_flags.append(pca)
        return [make_split(0, is_informative=pca == is_pca_better)]

    start = replace(POOR_SETTINGS, learning_rate=0.3)
    assert (
        search_tree_settings(
            build_splits, time_budget_s=0.3, initial_settings=start, clock=clock
        ).settings.use_pca
        == is_pca_better
    )
    assert requested_pca_flags == [False, True]


def test_selection_and_pca_find_the_informative_feature():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(500, 200)).astype(np.float32)
    inputs[:, 77] *= 6
    assert select_features(inputs, (inputs[:, 31] > 0).astype(int))[0] == 31
    assert abs(compute_principal_components(inputs)[77, 0]) > 0.98
