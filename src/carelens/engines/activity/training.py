"""Training of an organisation's pool model and of each caregiver's personal model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from carelens.core.arrays import Floats
from carelens.core.clock import SECOND_US
from carelens.core.errors import InputError
from carelens.engines.activity import corpus
from carelens.engines.activity.augmentation import Bout
from carelens.engines.activity.calibration import (
    MIN_F1,
    Calibration,
    HeldOutResult,
    compute_held_out_f1,
    compute_macro_f1,
    estimate_review_fraction,
    fit_calibration,
    merge_calibrations,
)
from carelens.engines.activity.catalogue import MIN_BOUTS, MIN_SECONDS, OTHER
from carelens.engines.activity.classifier import ActivityClassifier, Prediction
from carelens.engines.activity.corpus import PersonRecording
from carelens.engines.activity.decoding import fit_hsmm
from carelens.engines.activity.features import (
    WindowConfig,
    map_features_to_sensors,
)
from carelens.engines.activity.model import ActivityModel, HeldOutClassifier
from carelens.engines.activity.recogniser import blend_predictions, expand_labels
from carelens.engines.activity.search import SearchResult, search_tree_settings
from carelens.engines.activity.trees import TreeSettings
from carelens.engines.activity.validation import (
    CrossValidation,
    prepare_cross_validation,
)

__all__ = ["PersonRecording", "personalise_model", "train_pool"]

# Weight of the personal classifier in the blend, if the pool reaches MIN_F1 on the
# caregiver. Otherwise the pool only supplies initial weights, because its replay buffer
# and its predictions would both be misleading.
_PERSONAL_WEIGHT = 0.7


def train_pool(
    people: Sequence[PersonRecording],
    *,
    search_seconds: float,
    on_progress: Callable[[float], None] | None = None,
) -> ActivityModel:
    """Train a pool model on `people`.

    It is validated by person, or by bout if the people have too few tasks in common.
    `on_progress` is called with the completed fraction of the work.
    """
    report_progress = on_progress or (lambda _: None)
    sessions = corpus.read_wear_sessions(people)
    window_config = corpus.derive_window_config(sessions)
    bouts, postures = corpus.extract_bouts(sessions, window_config)
    corpus.check_labels(bouts)
    seconds = corpus.sum_seconds_by_label(bouts)
    if all(round(seconds[task]) < MIN_SECONDS for task in seconds.keys() - {OTHER}):
        raise InputError(
            f"too little to learn from: a task needs {MIN_BOUTS} recordings and "
            f"{MIN_SECONDS} seconds in all"
        )
    labels, tasks = tuple(seconds), tuple(sorted(corpus.find_trainable_tasks(bouts)))
    folds, is_by_person = corpus.choose_folds(bouts, window_config.step_us)
    validation = prepare_cross_validation(folds, labels, window_config)
    training_sets = [
        validation.build_training_set(held_out_fold=fold) for fold in validation.folds
    ]
    report_progress(0.1)
    search_result = search_tree_settings(
        validation.make_split_builder(training_sets),
        time_budget_s=search_seconds,
        initial_settings=TreeSettings(),
        on_progress=lambda fraction: report_progress(0.1 + 0.6 * fraction),
    )
    classifiers: list[ActivityClassifier] = []
    for training_set in training_sets:
        classifiers.append(training_set.fit(search_result.settings))
        report_progress(0.7 + 0.2 * len(classifiers) / len(training_sets))
    pool_classifier = validation.build_training_set(held_out_fold=None).fit(
        search_result.settings
    )

    predictors = [
        partial(_predict_pool, labels, classifier) for classifier in classifiers
    ]
    hsmm = fit_hsmm(bouts, labels, window_config.hop_us)
    results_by_device_set = validation.predict_held_out(
        predictors, hsmm, window_config.device_sets
    )
    calibrations = _fit_calibrations(validation, results_by_device_set, tasks)
    held_out_classifiers = [
        HeldOutClassifier(corpus.compute_fingerprints(sessions), None)
    ]
    if is_by_person:
        held_out_classifiers = [
            HeldOutClassifier(
                corpus.compute_fingerprints(
                    [
                        session
                        for session in sessions
                        if session.person in fold.bouts_by_person
                    ]
                ),
                classifier,
            )
            for fold, classifier in zip(validation.folds, classifiers, strict=True)
        ]
    report = {
        "kind": "pool",
        "validation": "by_person" if is_by_person else "by_bout",
        **_compute_report_metrics(
            validation, results_by_device_set, calibrations[0], tasks
        ),
        **_summarise_training(bouts, search_result, pool_classifier, window_config),
    }
    report_progress(1)
    return ActivityModel(
        tasks=tasks,
        report=report,
        window_config=window_config,
        rates_hz=corpus.compute_device_rates(sessions),
        postures=postures,
        settings=search_result.settings,
        hsmm=hsmm,
        calibrations=calibrations,
        pool_classifier=pool_classifier,
        held_out_classifiers=tuple(held_out_classifiers),
    )


def personalise_model(
    pool_model: ActivityModel,
    person: PersonRecording | Sequence[PersonRecording],
    *,
    search_seconds: float,
) -> ActivityModel:
    """Fine-tune the network of `pool_model` for `person`, and fit personal trees.

    The result is compared with the pool on the person's held-out bouts. If the pool was
    trained on that person, the comparison uses the classifier of the fold that held
    them out. Recordings with unrelated clocks can be passed as separate
    `PersonRecording`s.
    """
    if pool_model.personal_classifier is not None:
        raise InputError(
            "cannot personalise a caregiver's personal model; use the pool model"
        )
    window_config = pool_model.window_config
    recordings = [person] if isinstance(person, PersonRecording) else person
    sessions = [
        replace(session, person=0) for session in corpus.read_wear_sessions(recordings)
    ]
    rates_hz = corpus.compute_device_rates(sessions)
    rates_hz = {
        placement: rate
        for placement, rate in rates_hz.items()
        if placement in window_config.placements
    }
    if not rates_hz:
        raise InputError(
            "the recording has none of the pool model's placements: "
            f"{', '.join(window_config.placements)}"
        )
    bouts, _ = corpus.extract_bouts(sessions, window_config, pool_model.postures)
    corpus.check_labels(bouts)
    labels = tuple(sorted({*pool_model.labels, *(bout.label for bout in bouts)}))
    tasks = tuple(sorted({*pool_model.tasks, *corpus.find_trainable_tasks(bouts)}))
    folds = corpus.build_folds_by_bout(bouts, window_config.step_us)
    validation = prepare_cross_validation(folds, labels, window_config)
    hsmm = pool_model.hsmm
    if labels != pool_model.labels:
        hsmm = fit_hsmm(bouts, labels, window_config.hop_us)
    enrolled_labels = sorted({bout.label for bout in bouts})

    if base_classifier := pool_model.get_held_out_classifier(
        corpus.compute_fingerprints(sessions)
    ):
        pool_predictors = [partial(_predict_pool, labels, base_classifier)] * len(folds)
        [pool_results] = validation.predict_held_out(
            pool_predictors, hsmm, [window_config.placements]
        )
        pool_f1 = compute_macro_f1(pool_results)
    # The pool was trained mostly on this person, so its report is of their held-out
    # bouts.
    else:
        pool_f1 = float(
            np.mean(
                [pool_model.report["f1"].get(label, 0) for label in enrolled_labels]
            )
        )
    is_pool_suitable = pool_f1 >= MIN_F1
    personal_weight = _PERSONAL_WEIGHT if is_pool_suitable else 1.0
    training_sets = [
        validation.build_training_set(
            held_out_fold=fold,
            base_classifier=base_classifier,
            use_replay=is_pool_suitable,
        )
        for fold in validation.folds
    ]
    search_result = search_tree_settings(
        validation.make_split_builder(training_sets),
        time_budget_s=search_seconds,
        initial_settings=pool_model.settings,
    )
    predictors = [
        partial(
            _predict_personal,
            labels,
            base_classifier,
            training_set.fit(search_result.settings),
            personal_weight,
        )
        for training_set in training_sets
    ]
    training_set = validation.build_training_set(
        held_out_fold=None,
        base_classifier=pool_model.pool_classifier,
        use_replay=is_pool_suitable,
    )
    personal_classifier = training_set.fit(search_result.settings)

    results_by_device_set = validation.predict_held_out(
        predictors, hsmm, window_config.device_sets
    )
    in_pool, is_enrolled = (
        np.isin(labels, pool_model.labels),
        np.isin(labels, enrolled_labels),
    )
    calibrations = tuple(
        merge_calibrations(personal_calibration, pool_calibration, in_pool, is_enrolled)
        for personal_calibration, pool_calibration in zip(
            _fit_calibrations(validation, results_by_device_set, tasks),
            pool_model.calibrations,
            strict=True,
        )
    )
    report = {
        "kind": "personal",
        "validation": "by_bout",
        "beats_pool": round(compute_macro_f1(results_by_device_set[0]), 3)
        >= round(pool_f1, 3),
        "pool_macro_f1": round(pool_f1, 3),
        "own_share": personal_weight,
        **_compute_report_metrics(
            validation, results_by_device_set, calibrations[0], tasks
        ),
        **_summarise_training(bouts, search_result, personal_classifier, window_config),
    }
    return replace(
        pool_model,
        tasks=tasks,
        report=report,
        rates_hz=rates_hz,
        settings=search_result.settings,
        hsmm=hsmm,
        calibrations=calibrations,
        pool_classifier=pool_model.pool_classifier.drop_replay_buffer(),
        held_out_classifiers=(),
        personal_classifier=personal_classifier.drop_replay_buffer(),
        personal_weight=personal_weight,
    )


def _predict_pool(
    labels: tuple[str, ...], pool_classifier: ActivityClassifier, features: Floats
) -> Prediction:
    return expand_labels(pool_classifier.predict(features), labels)


def _predict_personal(
    labels: tuple[str, ...],
    pool_classifier: ActivityClassifier | None,
    personal_classifier: ActivityClassifier,
    personal_weight: float,
    features: Floats,
) -> Prediction:
    prediction = personal_classifier.predict(features)
    if pool_classifier is not None:
        prediction = blend_predictions(
            pool_classifier.predict(features), prediction, personal_weight
        )
    return expand_labels(prediction, labels)


def _fit_calibrations(
    validation: CrossValidation,
    results_by_device_set: Sequence[Sequence[HeldOutResult]],
    tasks: Sequence[str],
) -> tuple[Calibration, ...]:
    task_codes = [validation.labels.index(task) for task in tasks]
    return tuple(
        fit_calibration(results, task_codes, validation.window_config.hop_s)
        for results in results_by_device_set
    )


def _compute_report_metrics(
    validation: CrossValidation,
    results_by_device_set: Sequence[Sequence[HeldOutResult]],
    calibration: Calibration,
    tasks: Sequence[str],
) -> dict[str, Any]:
    window_config, labels = validation.window_config, validation.labels
    task_codes = [labels.index(task) for task in tasks]
    f1 = compute_held_out_f1(results_by_device_set[0])
    review_fraction = estimate_review_fraction(
        results_by_device_set[0], calibration, task_codes, window_config.hop_s
    )
    return {
        "macro_f1": round(compute_macro_f1(results_by_device_set[0]), 3),
        "f1": {
            label: round(score, 3)
            for label, score in zip(labels, f1.tolist(), strict=True)
            if not np.isnan(score)
        },
        "macro_f1_by_devices": {
            "+".join(device_set): round(compute_macro_f1(results), 3)
            for device_set, results in zip(
                window_config.device_sets, results_by_device_set, strict=True
            )
        },
        "indistinct_tasks": [
            labels[code] for code in task_codes if calibration.f1[code] < MIN_F1
        ],
        "review_share": round(review_fraction, 3),
    }


def _summarise_training(
    bouts: Sequence[Bout],
    search_result: SearchResult,
    classifier: ActivityClassifier,
    window_config: WindowConfig,
) -> dict[str, Any]:
    gains = np.bincount(
        map_features_to_sensors(window_config), classifier.trees.compute_importances()
    )
    importance: dict[str, dict[str, float]] = {
        placement: {} for placement in window_config.placements
    }
    for (placement, sensor), gain in zip(
        window_config.sensors, gains.tolist(), strict=True
    ):
        importance[placement][sensor] = round(gain, 3)
    settings = search_result.settings
    return {
        "people": len({bout.person for bout in bouts}),
        "seconds": {
            label: round(seconds)
            for label, seconds in corpus.sum_seconds_by_label(bouts).items()
        },
        "rate_hz": round(SECOND_US / window_config.step_us, 1),
        "window_s": round(window_config.window * window_config.step_us / SECOND_US, 1),
        "pca": settings.use_pca,
        "parameters": {
            "learning_rate": settings.learning_rate,
            "gamma": settings.gamma,
            "depth": settings.max_depth,
            "trees": settings.tree_count,
        },
        "search_curve": search_result.loss_curve,
        "importance": importance,
    }
