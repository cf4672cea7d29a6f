"""The three classifiers of Chen et al., which label windows as weak or normal."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from carelens.core.arrays import Doubles, Flags, Ints, sample_indices
from carelens.engines.weakness.features import FeatureWindows
from carelens.engines.weakness.network import BayesianNetwork, NetworkTrainer

# SVM training time is superlinear in the row count, and adjacent windows add little
# information.
MAX_TRAINING_WINDOWS = 1500
TREE_COUNT = 100


class ClassifierMethod(StrEnum):
    NETWORK = "Bayesian network"
    FOREST = "random forest"
    SVM = "support vector machine"


@dataclass(frozen=True, eq=False)
class LabelledWindows:
    """Windows of marked days. Each window's `activity` is one of `activities`."""

    windows: FeatureWindows
    activities: tuple[str, ...]
    day_index: Ints
    is_weak: Flags

    def select_rows(self, rows: NDArray[Any]) -> Self:
        windows = self.windows.select_rows(rows)
        return type(self)(
            windows, self.activities, self.day_index[rows], self.is_weak[rows]
        )

    def subsample_rows(self, max_count: int) -> Self:
        return self.select_rows(sample_indices(len(self.day_index), max_count))

    @property
    def has_both_classes(self) -> bool:
        return bool(self.is_weak.any() and not self.is_weak.all())

    def split_folds(self, fold_count: int) -> list[Flags]:
        """Return each fold's mask of held-out windows.

        Folds contain whole days and are stratified by class.
        """
        days, first_rows = np.unique(self.day_index, return_index=True)
        days_by_class = days[np.argsort(self.is_weak[first_rows], kind="stable")]
        return [
            np.isin(self.day_index, days_by_class[fold::fold_count])
            for fold in range(fold_count)
        ]


def classify_windows(
    method: ClassifierMethod,
    train_set: LabelledWindows,
    features: list[str],
    windows: FeatureWindows,
    *,
    tree_count: int = TREE_COUNT,
) -> Flags:
    """Fit `method` on `train_set` and return a mask of the weak `windows`.

    Both classes get equal priors, because the number of days marked in each class does
    not reflect its probability.
    """
    if not train_set.has_both_classes or not len(windows):
        return np.zeros(len(windows), bool)
    if method is ClassifierMethod.NETWORK:
        network = fit_network(train_set, features)
        normal_likelihood, weak_likelihood = (
            network.compute_posterior(windows).sum(axis=2) / network.p_health
        ).T
        return np.asarray(weak_likelihood > normal_likelihood)
    train_set = train_set.subsample_rows(MAX_TRAINING_WINDOWS)
    if not train_set.has_both_classes:
        return np.zeros(len(windows), bool)
    train_matrix, test_matrix = (
        np.hstack(
            [
                _compute_quantile_ranks(part, train_set.windows, features),
                _encode_activities(part, train_set),
            ]
        )
        for part in (train_set.windows, windows)
    )
    model = (
        SVC(class_weight="balanced")
        if method is ClassifierMethod.SVM
        else RandomForestClassifier(
            tree_count, min_samples_leaf=5, class_weight="balanced", random_state=0
        )
    )
    return np.asarray(model.fit(train_matrix, train_set.is_weak).predict(test_matrix))


def fit_network(train_set: LabelledWindows, features: list[str]) -> BayesianNetwork:
    health_one_hot = train_set.is_weak[:, None] == np.array([False, True])
    responsibilities = (
        health_one_hot[:, :, None]
        * _encode_activities(train_set.windows, train_set)[:, None]
    )
    return NetworkTrainer(train_set.windows, features, train_set.activities).fit(
        responsibilities
    )


def compute_balanced_accuracy(is_weak: Flags, votes: NDArray[Any]) -> Any:
    """Return the balanced accuracy along the last axis.

    An absent class counts as 0.5.
    """
    sensitivity, specificity = (
        (correct_votes[..., class_mask].sum(axis=-1) + 0.5 * (not class_mask.any()))
        / max(class_mask.sum(), 1)
        for correct_votes, class_mask in (
            (1.0 * votes, is_weak),
            (1.0 - votes, ~is_weak),
        )
    )
    return (sensitivity + specificity) / 2


def _encode_activities(windows: FeatureWindows, train_set: LabelledWindows) -> Doubles:
    return np.asarray(
        windows.activity[:, None] == np.array(train_set.activities), float
    )


def _compute_quantile_ranks(
    windows: FeatureWindows, train_windows: FeatureWindows, features: list[str]
) -> Doubles:
    """Return each value's quantile rank in `train_windows`; 0.5 for a missing value."""
    ranks = np.full((len(windows), len(features)), 0.5)
    columns = zip(
        windows.to_matrix(features).T, train_windows.to_matrix(features).T, strict=True
    )
    for index, (values, train_values) in enumerate(columns):
        train_values, is_known = (
            np.sort(train_values[~np.isnan(train_values)]),
            ~np.isnan(values),
        )
        if len(train_values):
            ranks[is_known, index] = np.searchsorted(
                train_values, values[is_known]
            ) / len(train_values)
    return ranks
