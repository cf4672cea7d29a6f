"""Rank features and activities by six scores and three aggregations (Chen et al., 3.4).

Score matrices have shape (methods, candidates); higher is more discriminative.
"""

import numpy as np
from scipy.stats import rankdata

from carelens.core.arrays import Doubles, compute_nan_mean
from carelens.engines.weakness.classifiers import (
    ClassifierMethod,
    LabelledWindows,
    classify_windows,
    compute_balanced_accuracy,
)
from carelens.engines.weakness.network import BIN_COUNT, NetworkTrainer

# Each classifier is fitted on each single feature, so these sizes are small.
MAX_RANKING_WINDOWS = 600
RANKING_TREE_COUNT = 8
TOP_FEATURE_COUNT = 5
CONSENSUS_FRACTION = 1 / 4


def rank_features(examples: LabelledWindows, features: list[str]) -> dict[str, float]:
    """Return each feature's score from 0 to 3, the most discriminative first."""
    accuracies = [_evaluate_methods(examples, [feature]) for feature in features]
    scores = np.vstack(
        [np.transpose(accuracies), compute_filter_scores(examples, features)]
    )
    return _sort_by_score(features, aggregate_rankings(scores))


def rank_activities(examples: LabelledWindows, features: list[str]) -> dict[str, float]:
    """Rank activities by how well `features` separate the two classes within each."""
    scores = np.zeros((len(examples.activities), 6))
    for index, activity in enumerate(examples.activities):
        activity_examples = examples.select_rows(examples.windows.activity == activity)
        if activity_examples.has_both_classes:
            top_feature_scores = np.sort(
                compute_filter_scores(activity_examples, features)
            )[:, -TOP_FEATURE_COUNT:].mean(axis=1)
            scores[index] = [
                *_evaluate_methods(activity_examples, features),
                *top_feature_scores,
            ]
    return _sort_by_score(list(examples.activities), aggregate_rankings(scores.T))


def compute_filter_scores(examples: LabelledWindows, features: list[str]) -> Doubles:
    """Return each feature's Fisher ratio, mutual information and correlation merit."""
    table, is_weak = (
        examples.windows.to_matrix(features).astype(float),
        examples.is_weak,
    )
    centred_values = np.nan_to_num(table - compute_nan_mean(table))
    z_scores = centred_values / np.maximum(centred_values.std(axis=0), 1e-12)
    mean_difference = z_scores[is_weak].mean(axis=0) - z_scores[~is_weak].mean(axis=0)
    fisher_ratio = mean_difference**2 / (
        z_scores[is_weak].var(axis=0) + z_scores[~is_weak].var(axis=0) + 1e-9
    )

    bins = NetworkTrainer(examples.windows, features, examples.activities).bins
    counts = [
        np.bincount(2 * feature_bins + is_weak, minlength=2 * BIN_COUNT + 2)
        for feature_bins in bins.T
    ]
    joint = np.reshape(counts, (len(features), -1, 2)) / len(is_weak) + 1e-12
    marginal_product = joint.sum(axis=1, keepdims=True) * joint.sum(
        axis=2, keepdims=True
    )
    mutual_information = (joint * np.log(joint / marginal_product)).sum(axis=(1, 2))

    relevance = abs(mean_difference) * is_weak.std()  # The correlation with the class.
    redundancy = abs(z_scores.T @ z_scores / len(is_weak)).mean(axis=1)
    return np.array(
        [fisher_ratio, mutual_information, relevance / np.maximum(redundancy, 1e-9)]
    )


def aggregate_rankings(scores: Doubles) -> Doubles:
    """Sum the Borda count, normalised average and consensus, each scaled to 0-1."""
    ranks = rankdata(scores, axis=1)
    candidate_count = scores.shape[1]
    in_top = ranks > candidate_count - max(
        1, round(CONSENSUS_FRACTION * candidate_count)
    )
    aggregates = [
        ranks.sum(axis=0),
        _scale_to_unit_range(scores).mean(axis=0),
        in_top.sum(axis=0),
    ]
    total_scores: Doubles = _scale_to_unit_range(np.array(aggregates)).sum(axis=0)
    return total_scores


def _evaluate_methods(examples: LabelledWindows, features: list[str]) -> list[float]:
    """Return the balanced accuracy of each classifier method on held-out days."""
    examples = examples.subsample_rows(MAX_RANKING_WINDOWS)
    is_held_out = examples.split_folds(2)[0]
    train_set, test_set = (
        examples.select_rows(~is_held_out),
        examples.select_rows(is_held_out),
    )
    return [
        compute_balanced_accuracy(
            test_set.is_weak,
            classify_windows(
                method,
                train_set,
                features,
                test_set.windows,
                tree_count=RANKING_TREE_COUNT,
            ),
        )
        for method in ClassifierMethod
    ]


def _scale_to_unit_range(scores: Doubles) -> Doubles:
    shifted_scores = scores - scores.min(axis=1, keepdims=True)
    scaled_scores: Doubles = shifted_scores / np.maximum(
        np.ptp(scores, axis=1)[:, None], 1e-12
    )
    return scaled_scores


def _sort_by_score(names: list[str], scores: Doubles) -> dict[str, float]:
    order = np.argsort(-scores, kind="stable")
    return {names[index]: float(scores[index]) for index in order}
