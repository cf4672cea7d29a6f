"""The paper's comparison of classifiers, evaluated on held-out people."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import xgboost
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from carelens.core.arrays import Floats, Ints
from carelens.core.errors import InputError
from carelens.engines.activity import corpus
from carelens.engines.activity.augmentation import Bout, FeatureMatrix
from carelens.engines.activity.calibration import compute_confusion_matrix
from carelens.engines.activity.corpus import PersonRecording
from carelens.engines.activity.decoding import HsmmParameters, fit_hsmm
from carelens.engines.activity.fitting import TrainingSet
from carelens.engines.activity.recogniser import expand_labels
from carelens.engines.activity.search import search_tree_settings
from carelens.engines.activity.trees import TreeSettings
from carelens.engines.activity.validation import (
    group_rows_by_person,
    prepare_cross_validation,
)

_UNTUNED_TREE_COUNT = 100  # The default of XGBoost's classifier.


@dataclass(frozen=True, eq=False)
class ClassifierResult:
    """The result of one classifier on one person.

    `confusion_matrix` counts ticks by (true label, predicted label).
    """

    classifier: str
    is_enrolled: bool
    person: int
    confusion_matrix: Ints


@dataclass(frozen=True, eq=False)
class ClassifierComparison:
    labels: tuple[str, ...]
    results: Sequence[ClassifierResult]


def compare_classifiers(
    people: Sequence[PersonRecording],
    *,
    search_seconds: float,
    on_progress: Callable[[float], None] = lambda _: None,
) -> ClassifierComparison:
    """Test each classifier on the later bouts of each fold's people.

    Each is tested twice: without and with those people's earlier bouts in the training
    data. The parameter search uses only the other folds, and `search_seconds` is
    divided among the folds.
    """
    sessions = corpus.read_wear_sessions(people)
    window_config = corpus.derive_window_config(sessions)
    bouts, _ = corpus.extract_bouts(sessions, window_config)
    corpus.check_labels(bouts)
    labels = tuple(corpus.sum_seconds_by_label(bouts))
    folds, is_by_person = corpus.choose_folds(bouts, window_config.step_us)
    if not is_by_person:
        raise InputError("a comparison needs at least two people with tasks in common")
    results = []
    for fold_index, fold in enumerate(folds):
        test_people = {bout.person for bout in fold}
        training_bouts = [bout for bout in bouts if bout.person not in test_people]
        inner_folds, _ = corpus.choose_folds(training_bouts, window_config.step_us)
        inner_validation = prepare_cross_validation(inner_folds, labels, window_config)
        splits = inner_validation.make_split_builder(
            [
                inner_validation.build_training_set(held_out_fold=inner_fold)
                for inner_fold in inner_validation.folds
            ]
        )
        search_result = search_tree_settings(
            splits,
            time_budget_s=search_seconds / len(folds),
            initial_settings=TreeSettings(),
        )
        hsmm = fit_hsmm(training_bouts, labels, window_config.hop_us)
        enrolment_fold, test_fold = prepare_cross_validation(
            _split_enrolment_bouts(fold, window_config.step_us), labels, window_config
        ).folds
        for is_enrolled, training_folds in (
            (False, inner_validation.folds),
            (True, [*inner_validation.folds, enrolment_fold]),
        ):
            training_set = TrainingSet(
                group_rows_by_person(training_folds), labels, window_config
            )
            predictions_by_classifier = _predict_with_classifiers(
                training_set, search_result.settings, labels, hsmm, test_fold.visits
            )
            for name, predicted_codes in predictions_by_classifier:
                results += [
                    ClassifierResult(
                        name,
                        is_enrolled,
                        person,
                        compute_confusion_matrix(visit.targets, codes, len(labels)),
                    )
                    for person, visit, codes in zip(
                        test_fold.bouts_by_person,
                        test_fold.visits,
                        predicted_codes,
                        strict=True,
                    )
                ]
        on_progress((fold_index + 1) / len(folds))
    return ClassifierComparison(labels, results)


def fit_default_xgboost(rows: FeatureMatrix, label_count: int) -> xgboost.Booster:
    return xgboost.train(
        {"objective": "multi:softprob", "num_class": label_count, "nthread": 1},
        xgboost.DMatrix(rows.features, rows.targets, nthread=1),
        _UNTUNED_TREE_COUNT,
    )


def _split_enrolment_bouts(
    bouts: Sequence[Bout], step_us: int
) -> tuple[list[Bout], list[Bout]]:
    """Split each person's bouts of each label into a first third and the rest."""
    total_counts = Counter((bout.person, bout.label) for bout in bouts)
    running_counts = Counter[tuple[int, str]]()
    enrolment_bouts: list[Bout] = []
    test_bouts: list[Bout] = []
    for bout in bouts:
        key = bout.person, bout.label
        if total_counts[key] == 1:
            enrolment_part, test_part = bout.split_at(1 / 3, step_us)
            enrolment_bouts.append(enrolment_part)
            test_bouts.append(test_part)
        else:
            (
                enrolment_bouts
                if 3 * running_counts[key] < total_counts[key]
                else test_bouts
            ).append(bout)
        running_counts[key] += 1
    return enrolment_bouts, test_bouts


def _predict_with_classifiers(
    training_set: TrainingSet,
    settings: TreeSettings,
    labels: tuple[str, ...],
    hsmm: HsmmParameters,
    visits: Sequence[FeatureMatrix],
) -> Iterator[tuple[str, list[Ints]]]:
    """Yield each classifier's name and its predicted label codes for `visits`.

    As in the paper, its four classifiers share their inputs and label each tick
    independently.
    """
    classifier = training_set.fit(settings)
    projection, codes = (
        classifier.trees.projection,
        np.searchsorted(labels, training_set.labels),
    )
    training_rows = training_set.project_tree_rows(projection)
    scaled_inputs: list[Floats] = [
        classifier.scaler(visit.features) for visit in visits
    ]
    for name, estimator in (
        ("svm", SVC(class_weight="balanced")),
        (
            "random_forest",
            RandomForestClassifier(class_weight="balanced", random_state=0),
        ),
    ):
        estimator.fit(training_rows.features, training_rows.targets)
        yield (
            name,
            [codes[estimator.predict(inputs @ projection)] for inputs in scaled_inputs],
        )
    predict_untuned = fit_default_xgboost(training_rows, len(codes)).inplace_predict
    yield (
        "xgboost",
        [codes[predict_untuned(x @ projection).argmax(1)] for x in scaled_inputs],
    )
    yield (
        "cs_xgboost",
        [codes[classifier.trees.compute_logits(x).argmax(1)] for x in scaled_inputs],
    )
    predictions = [
        expand_labels(classifier.predict(visit.features), labels) for visit in visits
    ]
    yield (
        "carelens",
        [
            hsmm.smooth_probabilities(prediction.probabilities).argmax(1)
            for prediction in predictions
        ],
    )
