"""The contribution of each part of the activity classifier, on people it has not seen.

    python benchmarks/activity_ablation.py DIRECTORY [--folds 0 1 2]

DIRECTORY and the folds are as for activity.py. Each row is the macro F1 over windows
with one part removed, for each fold. The last two rows compare the trees with default
XGBoost on the same inputs, both without smoothing. There is no search.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.metrics import f1_score

from carelens.core.arrays import Floats
from carelens.core.streams import Stream
from carelens.engines.activity import corpus
from carelens.engines.activity.augmentation import Bout
from carelens.engines.activity.classifier import ActivityClassifier
from carelens.engines.activity.comparison import fit_default_xgboost
from carelens.engines.activity.decoding import fit_hsmm
from carelens.engines.activity.features import WindowConfig
from carelens.engines.activity.trees import TreeSettings
from carelens.engines.activity.validation import (
    CrossValidation,
    prepare_cross_validation,
)
from carelens.formats.recordings import read_recording


def evaluate_fold(
    bouts: Sequence[Bout], window_config: WindowConfig, fold_index: int
) -> Iterator[tuple[str, float]]:
    """Yield each variant's name and macro F1, on the labels that training has."""
    training_bouts = [bout for bout in bouts if bout.person % 3 != fold_index]
    labels = tuple(corpus.sum_seconds_by_label(training_bouts))
    test_bouts = [
        bout for bout in bouts if bout.person % 3 == fold_index and bout.label in labels
    ]
    hsmm = fit_hsmm(training_bouts, labels, window_config.hop_us)
    visits = (
        prepare_cross_validation([test_bouts], labels, window_config).folds[0].visits
    )
    targets = np.concatenate([visit.targets for visit in visits])

    def compute_f1(outputs: Iterable[Floats], *, smooth: bool = True) -> float:
        if smooth:
            outputs = map(hsmm.smooth_probabilities, outputs)
        codes = np.concatenate([rows.argmax(axis=1) for rows in outputs])
        return f1_score(targets, codes, labels=np.unique(targets), average="macro")

    def predict_visits(classifier: ActivityClassifier) -> list[Floats]:
        return [classifier.predict(visit.features).probabilities for visit in visits]

    def compute_refitted_f1(validation: CrossValidation) -> float:
        training_set = validation.build_training_set(held_out_fold=None)
        return compute_f1(predict_visits(training_set.fit(TreeSettings())))

    validation = prepare_cross_validation([training_bouts], labels, window_config)
    training_set = validation.build_training_set(held_out_fold=None)
    classifier = training_set.fit(TreeSettings())
    probabilities = predict_visits(classifier)
    yield "all parts", compute_f1(probabilities)
    with patch("carelens.engines.activity.classifier._TREE_WEIGHT", 0):
        yield "no trees", compute_f1(predict_visits(classifier))
    with patch("carelens.engines.activity.classifier._TREE_WEIGHT", 1):
        yield "no network", compute_f1(predict_visits(classifier))
    yield "no smoothing", compute_f1(probabilities, smooth=False)
    with patch("carelens.engines.activity.network._SUBJECT_OFFSET_SCALE", 0):
        yield "no shifts between people", compute_refitted_f1(validation)
    with patch("carelens.engines.activity.augmentation._ROTATION_SD_RAD", 0):
        validation = prepare_cross_validation([training_bouts], labels, window_config)
        yield "no random tilts", compute_refitted_f1(validation)

    trees = classifier.trees
    inputs = [classifier.scaler(visit.features) for visit in visits]
    yield "trees alone", compute_f1(map(trees.compute_logits, inputs), smooth=False)
    booster = fit_default_xgboost(
        training_set.project_tree_rows(trees.projection), len(labels)
    )
    outputs = [booster.inplace_predict(rows @ trees.projection) for rows in inputs]
    yield "default XGBoost alone", compute_f1(outputs, smooth=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--folds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    recordings = [
        read_recording(file, Stream.IMU, None).samples
        for file in sorted(options.directory.glob("*.csv*"))
    ]
    sessions = corpus.read_wear_sessions(
        [
            corpus.PersonRecording(samples, samples.find_spans("activity"))
            for samples in recordings
        ]
    )
    window_config = corpus.derive_window_config(sessions)
    bouts, _ = corpus.extract_bouts(sessions, window_config)
    scores = defaultdict(list)
    for fold_index in options.folds:
        for name, score in evaluate_fold(bouts, window_config, fold_index):
            scores[name].append(score)
    for name, values in scores.items():
        fold_values = " ".join(f"{value:.3f}" for value in values)
        print(f"{name}: {np.mean(values):.3f} ({fold_values})")


if __name__ == "__main__":
    main()
