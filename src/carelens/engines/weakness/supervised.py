"""Train a classifier on days marked unwell or fine, and decide whether to use it.

Each marked day is evaluated by a classifier that was selected and trained without that
day, including the choice of window length and features.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, tzinfo
from typing import Any, Self

import numpy as np

from carelens.core.arrays import compute_nan_mean
from carelens.core.clock import HOUR_US
from carelens.core.levels import MIN_COVERAGE, DayLabel
from carelens.core.model_file import open_model_file
from carelens.core.serialization import (
    INLINE_ARRAY,
    INTEGER,
    JSON_OBJECT,
    NUMBER,
    STRINGS,
    ConverterCodec,
    add_field_path,
    make_enum_codec,
)
from carelens.engines.weakness.classifiers import (
    ClassifierMethod,
    LabelledWindows,
    classify_windows,
    compute_balanced_accuracy,
)
from carelens.engines.weakness.environment import EnvironmentEncoder
from carelens.engines.weakness.features import (
    WINDOW_CHOICES_S,
    FeatureWindows,
    extract_window_features,
    join_windows,
)
from carelens.engines.weakness.log import MotionLog
from carelens.engines.weakness.network import BayesianNetwork
from carelens.engines.weakness.presence import Presence
from carelens.engines.weakness.scoring import THRESHOLDS
from carelens.engines.weakness.selection import ModelSelection, select_model
from carelens.engines.weakness.voting import (
    MAJORITY,
    MIN_DAYS_PER_CLASS,
    compute_period_fractions,
    to_majority_votes,
)

KIND = "weakness classifier"
# Version 1 has no `selected_features`: its examples contain only the selected features.
FORMAT_VERSION = 2
OUTER_FOLDS = 5
MIN_DAY_WINDOWS = 3
# With so few days, a lower accuracy or a smaller gain could be due to chance.
MIN_ACCURACY = 0.8
MIN_ACCURACY_GAIN = 0.05
# An alert requires a weak fraction this far above that of every day marked fine.
ALERT_MARGIN = 0.1

_NETWORK_CODEC = ConverterCodec(
    (str,),
    lambda text: BayesianNetwork.from_bytes(b64decode(text)),
    lambda network: b64encode(network.to_bytes()).decode(),
)


@dataclass(frozen=True, eq=False)
class LabelledDay:
    day: date
    is_weak: bool
    windows_by_length: Mapping[int, FeatureWindows]

    @classmethod
    def from_presence(
        cls,
        day: date,
        label: DayLabel,
        presence: Presence,
        zone: tzinfo,
        network: BayesianNetwork,
    ) -> Self:
        windows_by_length = {
            window_s: _extract_labelled_windows(presence, zone, window_s, network)
            for window_s in WINDOW_CHOICES_S
        }
        return cls(day, label is DayLabel.UNWELL, windows_by_length)

    @property
    def window_choices(self) -> list[int]:
        """The window lengths that give this day at least MIN_DAY_WINDOWS windows."""
        items = self.windows_by_length.items()
        return [
            window_s for window_s, windows in items if len(windows) >= MIN_DAY_WINDOWS
        ]


@dataclass(frozen=True, eq=False)
class WeaknessClassifier:
    """A classifier that stores its examples and is fitted at each prediction.

    Fitting is fast and deterministic, and a forest or an SVM needs no pickle.
    """

    method: ClassifierMethod
    window_s: int
    activities: Sequence[str]
    features: Sequence[str]
    examples: LabelledWindows  # Contains `features` and the environment features.
    alert_fraction: float
    # The normal-only network, which infers each window's activity.
    network: BayesianNetwork

    def predict_weak_fraction(self, presence: Presence, zone: tzinfo) -> float | None:
        """Return the fraction of the day's records that are classified as weak.

        Return None if the selected activities have far fewer records than on an average
        training day, or if the log lacks any of `features`.
        """
        windows = _extract_labelled_windows(presence, zone, self.window_s, self.network)
        windows = windows.select_rows(np.isin(windows.activity, self.activities))
        windows = windows.select_features(self.examples.windows.features)
        features = list(self.features)
        record_ids = windows.record_start_us
        mean_record_count = len(set(self.examples.windows.record_start_us)) / len(
            set(self.examples.day_index)
        )
        has_too_few_records = len(set(record_ids)) < MIN_COVERAGE * mean_record_count
        if has_too_few_records or set(features) - set(windows.features):
            return None
        is_weak = classify_windows(self.method, self.examples, features, windows)
        return float(
            compute_period_fractions(is_weak, record_ids, np.zeros_like(record_ids))[0]
        )

    def to_bytes(self) -> bytes:
        examples = self.examples
        metadata = {
            "method": self.method,
            "window_s": self.window_s,
            "activities": self.activities,
            "selected_features": self.features,
            "examples": {
                "activities": examples.activities,
                "day": examples.day_index.tolist(),
                "weak": examples.is_weak.tolist(),
            },
            "alert_share": self.alert_fraction,
            "network": _NETWORK_CODEC.to_json(self.network),
        }
        return examples.windows.to_file(KIND, FORMAT_VERSION, metadata).to_bytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with open_model_file(content, KIND, FORMAT_VERSION) as file:
            windows, examples_json = (
                FeatureWindows.from_file(file),
                file.read_field("examples", JSON_OBJECT),
            )
            with add_field_path("examples"):
                examples = LabelledWindows(
                    windows,
                    tuple(
                        STRINGS.decode_field(examples_json, "activities", file.arrays)
                    ),
                    INLINE_ARRAY.decode_field(examples_json, "day", file.arrays),
                    INLINE_ARRAY.decode_field(examples_json, "weak", file.arrays),
                )
            return cls(
                file.read_field("method", make_enum_codec(ClassifierMethod)),
                file.read_field("window_s", INTEGER),
                file.read_field("activities", STRINGS),
                file.read_field(
                    "selected_features" if file.version > 1 else "features", STRINGS
                ),
                examples,
                file.read_field("alert_share", NUMBER),
                file.read_field("network", _NETWORK_CODEC),
            )


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """A trained classifier and its cross-validated accuracy.

    `accuracy` is balanced, keyed by method or "chosen" and then by "window", "record",
    "8 hours" or "day". `normal_only_accuracy` and `classifier_accuracy` are per day,
    over the days that have a normal-only score.
    """

    classifier: WeaknessClassifier
    selection: ModelSelection
    accuracy: dict[str, dict[str, float]]
    normal_only_accuracy: float
    classifier_accuracy: float
    feature_changes: dict[str, float]

    @property
    def should_publish(self) -> bool:
        is_accurate = self.accuracy["chosen"]["day"] >= MIN_ACCURACY
        return (
            is_accurate
            and self.classifier_accuracy
            >= self.normal_only_accuracy + MIN_ACCURACY_GAIN
        )


def train_classifier(
    days: Sequence[LabelledDay],
    network: BayesianNetwork,
    normal_only_scores: Mapping[date, float],
) -> TrainingResult | None:
    """Train and cross-validate a classifier on `days`.

    Return None unless each class has MIN_DAYS_PER_CLASS days with enough time alone in
    view. The classifier is compared with `normal_only_scores`, evaluated at the better
    of the watch and alert thresholds.
    """
    days = sorted((day for day in days if day.window_choices), key=lambda day: day.day)
    is_weak = np.array([day.is_weak for day in days], bool)
    if min(is_weak.sum(), (~is_weak).sum()) < MIN_DAYS_PER_CLASS:
        return None
    examples_by_window_s = {
        window_s: _build_examples(days, window_s, network)
        for window_s in WINDOW_CHOICES_S
        if window_s == WINDOW_CHOICES_S[0]
        or all(window_s in day.window_choices for day in days)
    }
    held_out_results = _collect_held_out_votes(examples_by_window_s)
    weak_fractions = np.full(len(days), MAJORITY)
    examples, votes = held_out_results["chosen"]
    weak_fractions[np.unique(examples.day_index)] = compute_period_fractions(
        votes, examples.windows.record_start_us, examples.day_index
    )
    selection = select_model(examples_by_window_s)
    selected_examples = selection.filter_examples(
        examples_by_window_s[selection.window_s]
    )
    stored_features = [
        *selection.features,
        *EnvironmentEncoder.from_windows(selected_examples.windows).features,
    ]
    classifier = WeaknessClassifier(
        selection.method,
        selection.window_s,
        selection.activities,
        selection.features,
        replace(
            selected_examples,
            windows=selected_examples.windows.select_features(stored_features),
        ),
        max(float(weak_fractions[~is_weak].max()), MAJORITY) + ALERT_MARGIN,
        network,
    )
    accuracy = {
        name: _compute_accuracies(*examples_and_votes)
        for name, examples_and_votes in held_out_results.items()
    }
    # A day with no windows in the selected activities counts as a tie, at chance level.
    accuracy["chosen"]["day"] = float(
        compute_balanced_accuracy(is_weak, to_majority_votes(weak_fractions))
    )
    scores = np.array([normal_only_scores.get(day.day, np.nan) for day in days])
    has_score = ~np.isnan(scores)
    return TrainingResult(
        classifier,
        selection,
        accuracy,
        max(
            float(
                compute_balanced_accuracy(
                    is_weak[has_score], scores[has_score] >= threshold
                )
            )
            for threshold in (THRESHOLDS.watch, THRESHOLDS.alert)
        ),
        float(
            compute_balanced_accuracy(
                is_weak[has_score], to_majority_votes(weak_fractions[has_score])
            )
        ),
        _compute_feature_changes(
            examples_by_window_s[selection.window_s], list(selection.feature_ranking)
        ),
    )


def train_classifier_from_log(log: MotionLog) -> TrainingResult | None:
    if log.network is None:
        return None
    days = [
        LabelledDay.from_presence(day, label, log.presences[day], log.zone, log.network)
        for day, label in log.day_labels.items()
        if day in log.presences
    ]
    results = log.score_dates(sorted(log.day_labels))
    scores = {
        result.date: result.score for result in results if result.score is not None
    }
    return train_classifier(days, log.network, scores)


def _build_activity_keys(network: BayesianNetwork) -> tuple[str, ...]:
    return tuple(str(index) for index in range(len(network.activities)))


def _extract_labelled_windows(
    presence: Presence, zone: tzinfo, window_s: int, network: BayesianNetwork
) -> FeatureWindows:
    """Return the windows, each labelled with its likeliest activity under `network`."""
    windows = extract_window_features(presence, zone, window_s=window_s)
    activity_indices = network.compute_posterior(windows)[:, 0].argmax(axis=1)
    return replace(
        windows, activity=np.array(_build_activity_keys(network))[activity_indices]
    )


def _build_examples(
    days: Sequence[LabelledDay], window_s: int, network: BayesianNetwork
) -> LabelledWindows:
    parts = [day.windows_by_length[window_s] for day in days]
    day_index = np.repeat(np.arange(len(days)), list(map(len, parts)))
    is_weak = np.array([day.is_weak for day in days])[day_index]
    return LabelledWindows(
        join_windows(parts), _build_activity_keys(network), day_index, is_weak
    )


def _collect_held_out_votes(
    examples_by_window_s: Mapping[int, LabelledWindows],
) -> dict[str, tuple[LabelledWindows, Any]]:
    """Return, for each method, all held-out windows and the vote for each window."""
    folds = {
        window_s: examples.split_folds(OUTER_FOLDS)
        for window_s, examples in examples_by_window_s.items()
    }
    test_sets: list[LabelledWindows] = []
    votes: dict[str, list[Any]] = {name: [] for name in (*ClassifierMethod, "chosen")}
    for fold in range(OUTER_FOLDS):
        train_sets = {
            window_s: examples_by_window_s[window_s].select_rows(~folds[window_s][fold])
            for window_s in folds
        }
        selection = select_model(train_sets)
        window_s = selection.window_s
        train_set = selection.filter_examples(train_sets[window_s])
        test_sets.append(
            selection.filter_examples(
                examples_by_window_s[window_s].select_rows(folds[window_s][fold])
            )
        )
        for method in ClassifierMethod:
            is_weak = classify_windows(
                method, train_set, selection.features, test_sets[-1].windows
            )
            votes[method].append(is_weak)
        votes["chosen"].append(votes[selection.method][-1])
    test_examples = LabelledWindows(
        join_windows([test_set.windows for test_set in test_sets]),
        test_sets[0].activities,
        np.concatenate([test_set.day_index for test_set in test_sets]),
        np.concatenate([test_set.is_weak for test_set in test_sets]),
    )
    return {
        str(name): (test_examples, np.concatenate(fold_votes))
        for name, fold_votes in votes.items()
    }


def _compute_accuracies(test_examples: LabelledWindows, votes: Any) -> dict[str, float]:
    record_ids, day_index = (
        test_examples.windows.record_start_us,
        test_examples.day_index,
    )
    # The key includes the day, because an 8-hour period can span two local days.
    periods = {
        "record": record_ids,
        "8 hours": day_index << 32 | record_ids // (8 * HOUR_US),
    }
    accuracy = {
        "window": float(compute_balanced_accuracy(test_examples.is_weak, votes))
    }
    for name, period_ids in (periods | {"day": day_index}).items():
        true_votes, predicted_votes = (
            to_majority_votes(compute_period_fractions(is_weak, record_ids, period_ids))
            for is_weak in (test_examples.is_weak, votes)
        )
        accuracy[name] = float(
            compute_balanced_accuracy(true_votes == 1, predicted_votes)
        )
    return accuracy


def _compute_feature_changes(
    examples: LabelledWindows, features: list[str]
) -> dict[str, float]:
    """Return each feature's relative change in mean from fine days to unwell days.

    Features without a finite change are omitted.
    """
    table, is_weak = (
        examples.windows.to_matrix(features).astype(float),
        examples.is_weak,
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        feature_changes = (
            compute_nan_mean(table[is_weak]) / compute_nan_mean(table[~is_weak]) - 1
        )
    return {
        name: float(change)
        for name, change in zip(features, feature_changes, strict=True)
        if np.isfinite(change)
    }
