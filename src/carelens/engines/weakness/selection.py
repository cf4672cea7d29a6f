"""Select a window length, features, activities and a classifier from marked days.

Difference from Chen et al.: only the Bayesian network guides the search. Its log odds
are additive over features, so evaluating a subset needs no training. All three
classifiers are then compared on the selected subset. Every accuracy is cross-validated
with folds of whole days.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from carelens.core.arrays import Doubles
from carelens.engines.weakness import ranking
from carelens.engines.weakness.catalogue import is_behaviour_feature
from carelens.engines.weakness.classifiers import (
    ClassifierMethod,
    LabelledWindows,
    classify_windows,
    compute_balanced_accuracy,
    fit_network,
)
from carelens.engines.weakness.voting import compute_period_fractions, to_majority_votes

INNER_FOLDS = 3
TRIAL_TREE_COUNT = 30
MAX_FEATURES = 30
MIN_ACTIVITY_COVERAGE = 0.4
# A step must gain this much balanced accuracy, so that the search does not overfit.
MIN_ACCURACY_GAIN = 0.002


@dataclass(frozen=True)
class ModelSelection:
    window_s: int
    features: list[str]
    activities: list[str]
    method: ClassifierMethod
    feature_ranking: dict[str, float]
    activity_ranking: dict[str, float]

    def filter_examples(self, examples: LabelledWindows) -> LabelledWindows:
        return examples.select_rows(np.isin(examples.windows.activity, self.activities))


def select_model(examples_by_window_s: Mapping[int, LabelledWindows]) -> ModelSelection:
    log_odds_by_window_s = {
        length_s: _HeldOutLogOdds.from_examples(examples)
        for length_s, examples in examples_by_window_s.items()
    }
    window_s = max(
        log_odds_by_window_s,
        key=lambda length_s: log_odds_by_window_s[length_s].compute_record_accuracy(),
    )
    examples, log_odds = examples_by_window_s[window_s], log_odds_by_window_s[window_s]
    feature_ranking = ranking.rank_features(examples, list(log_odds.feature_log_odds))
    features = select_stepwise(
        list(feature_ranking)[:MAX_FEATURES], log_odds.compute_accuracy
    )
    activity_ranking = ranking.rank_activities(examples, features)

    def score_activities(activities: list[str]) -> float:
        mask = np.isin(examples.windows.activity, activities)
        coverage = float(mask.mean())
        if coverage <= MIN_ACTIVITY_COVERAGE:
            # Below any accuracy, and increasing with coverage.
            return coverage - 1
        is_weak = log_odds.sum_log_odds(features) > 0
        return float(compute_balanced_accuracy(examples.is_weak[mask], is_weak[mask]))

    activities = select_stepwise(list(activity_ranking), score_activities)
    selected_examples = examples.select_rows(
        np.isin(examples.windows.activity, activities)
    )
    method = max(
        ClassifierMethod,
        key=lambda candidate: _cross_validate_method(
            candidate, selected_examples, features
        ),
    )
    return ModelSelection(
        window_s, features, activities, method, feature_ranking, activity_ranking
    )


def select_stepwise(
    candidates: Sequence[str], score_subset: Callable[[list[str]], float]
) -> list[str]:
    """Run forward selection and backward elimination, and return the better subset.

    Each name in a subset is penalised by MIN_ACCURACY_GAIN, so a near tie goes to the
    smaller subset.
    """
    forward_subset = [max(candidates, key=lambda name: score_subset([name]))]
    while supersets := [
        [*forward_subset, name] for name in candidates if name not in forward_subset
    ]:
        if (
            score_subset(best_subset := max(supersets, key=score_subset))
            < score_subset(forward_subset) + MIN_ACCURACY_GAIN
        ):
            break
        forward_subset = best_subset
    backward_subset = list(candidates)
    while len(backward_subset) > 1:
        subsets = [
            [name for name in backward_subset if name != removed_name]
            for removed_name in backward_subset
        ]
        if score_subset(best_subset := max(subsets, key=score_subset)) < score_subset(
            backward_subset
        ):
            break
        backward_subset = best_subset
    return max(
        forward_subset,
        backward_subset,
        key=lambda subset: score_subset(subset) - MIN_ACCURACY_GAIN * len(subset),
    )


@dataclass(frozen=True, eq=False)
class _HeldOutLogOdds:
    """Each window's log odds of weakness, from networks trained without its day."""

    examples: LabelledWindows
    activity_log_odds: Doubles
    feature_log_odds: dict[str, Doubles]

    @classmethod
    def from_examples(cls, examples: LabelledWindows) -> Self:
        names = list(filter(is_behaviour_feature, examples.windows.features))
        log_odds = np.zeros((1 + len(names), len(examples.day_index)))
        for is_held_out in examples.split_folds(INNER_FOLDS):
            network = fit_network(examples.select_rows(~is_held_out), names)
            log_odds[:, is_held_out] = network.compute_log_odds(
                examples.windows.select_rows(is_held_out)
            )
        return cls(examples, log_odds[0], dict(zip(names, log_odds[1:], strict=True)))

    def sum_log_odds(self, features: list[str]) -> Doubles:
        return sum(
            (self.feature_log_odds[name] for name in features), self.activity_log_odds
        )

    def compute_accuracy(self, features: list[str]) -> float:
        return float(
            compute_balanced_accuracy(
                self.examples.is_weak, self.sum_log_odds(features) > 0
            )
        )

    def compute_record_accuracy(self) -> float:
        """Return the balanced accuracy per record.

        Unlike windows, records are the same for every window length.
        """
        ranked_features = sorted(
            self.feature_log_odds, key=lambda name: -self.compute_accuracy([name])
        )
        is_weak = self.sum_log_odds(ranked_features[: ranking.TOP_FEATURE_COUNT]) > 0
        record_ids = self.examples.windows.record_start_us
        is_weak_record = (
            to_majority_votes(
                compute_period_fractions(self.examples.is_weak, record_ids, record_ids)
            )
            == 1
        )
        return float(
            compute_balanced_accuracy(
                is_weak_record,
                compute_period_fractions(is_weak, record_ids, record_ids),
            )
        )


def _cross_validate_method(
    method: ClassifierMethod, examples: LabelledWindows, features: list[str]
) -> float:
    is_weak = np.zeros(len(examples.day_index), bool)
    for is_held_out in examples.split_folds(INNER_FOLDS):
        train_set, test_windows = (
            examples.select_rows(~is_held_out),
            examples.windows.select_rows(is_held_out),
        )
        is_weak[is_held_out] = classify_windows(
            method, train_set, features, test_windows, tree_count=TRIAL_TREE_COUNT
        )
    return float(compute_balanced_accuracy(examples.is_weak, is_weak))
