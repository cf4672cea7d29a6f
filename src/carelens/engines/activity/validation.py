"""Cross-validation folds: their training sets and held-out predictions."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby

import numpy as np

from carelens.core.arrays import Floats
from carelens.core.streams import Placement
from carelens.engines.activity.augmentation import (
    Bout,
    FeatureMatrix,
    build_training_sequence,
    concatenate_matrices,
)
from carelens.engines.activity.calibration import HeldOutResult
from carelens.engines.activity.classifier import ActivityClassifier, Prediction
from carelens.engines.activity.corpus import sum_seconds_by_label
from carelens.engines.activity.decoding import HsmmParameters
from carelens.engines.activity.features import (
    WindowConfig,
    build_device_mask,
    map_features_to_sensors,
)
from carelens.engines.activity.fitting import TrainingSet
from carelens.engines.activity.recogniser import decode_sequence
from carelens.engines.activity.trial_pruning import ValidationSplit

_PASS_COUNT = 4  # One pass as recorded; the others are augmented.
# Beyond these limits, more rows cost more time and memory than their accuracy
# justifies.
_MAX_TRAINING_ROWS = 30_000
_MAX_TRAINING_VALUES = 19_000_000
_MAX_HELD_OUT_TICKS = 60_000

type Predictor = Callable[[Floats], Prediction]


@dataclass(frozen=True, eq=False)
class Fold:
    """The bouts of one fold, sorted by person.

    `sampling_rates` is the fraction of each label's ticks used for training, and
    `test_fraction` is the fraction of the bouts used for testing.
    """

    bouts: Sequence[Bout]
    labels: tuple[str, ...]
    window_config: WindowConfig
    sampling_rates: Mapping[str, float]
    test_fraction: float

    @cached_property
    def bouts_by_person(self) -> dict[int, list[Bout]]:
        return {
            person: list(person_bouts)
            for person, person_bouts in groupby(self.bouts, lambda bout: bout.person)
        }

    @cached_property
    def training_matrices(self) -> list[FeatureMatrix]:
        """The training rows of each person."""
        labels, window_config, rng = self.labels, self.window_config, self._create_rng()
        return [
            concatenate_matrices(
                [
                    build_training_sequence(
                        person_bouts,
                        labels,
                        window_config,
                        rng,
                        self.sampling_rates,
                        augment=pass_index > 0,
                    )
                    for pass_index in range(_PASS_COUNT)
                ]
            )
            for person_bouts in self.bouts_by_person.values()
        ]

    @cached_property
    def visits(self) -> list[FeatureMatrix]:
        """Each person's test bouts, concatenated into one continuous visit."""
        rng, visits = self._create_rng(), []
        for person_bouts in self.bouts_by_person.values():
            test_indices = rng.permutation(len(person_bouts))[
                : int(np.ceil(self.test_fraction * len(person_bouts)))
            ]
            bouts = [person_bouts[index] for index in np.sort(test_indices)]
            visits.append(
                build_training_sequence(bouts, self.labels, self.window_config, rng)
            )
        return visits

    def _create_rng(self) -> np.random.Generator:
        return np.random.default_rng([self.bouts[0].person, len(self.bouts)])


@dataclass(frozen=True, eq=False)
class CrossValidation:
    labels: tuple[str, ...]
    window_config: WindowConfig
    folds: Sequence[Fold]

    def build_training_set(
        self,
        *,
        held_out_fold: Fold | None,
        base_classifier: ActivityClassifier | None = None,
        use_replay: bool = False,
    ) -> TrainingSet:
        training_folds = [fold for fold in self.folds if fold is not held_out_fold]
        return TrainingSet(
            group_rows_by_person(training_folds),
            self.labels,
            self.window_config,
            base_classifier,
            use_replay=use_replay,
        )

    def make_split_builder(
        self, training_sets: Sequence[TrainingSet]
    ) -> Callable[[bool], list[ValidationSplit]]:
        def build_splits(use_pca: bool) -> list[ValidationSplit]:
            splits = [
                training_set.build_split(
                    concatenate_matrices(fold.visits), use_pca=use_pca
                )
                for training_set, fold in zip(training_sets, self.folds, strict=True)
            ]
            return [split for split in splits if split]

        return build_splits

    def predict_held_out(
        self,
        predictors: Sequence[Predictor],
        hsmm: HsmmParameters,
        device_sets: Sequence[Collection[Placement]],
    ) -> list[list[HeldOutResult]]:
        """Decode each fold's visits with its predictor, once for each device set.

        A set's results leave out the people who wore none of it, unless all did so.
        """
        window_config = self.window_config
        visits = [
            (predictor, visit)
            for predictor, fold in zip(predictors, self.folds, strict=True)
            for visit in fold.visits
        ]
        sensor_indices = map_features_to_sensors(window_config)
        worn_placements = [
            frozenset(
                window_config.sensors[index][0]
                for index in np.unique(
                    sensor_indices[np.isfinite(visit.features).any(axis=0)]
                )
            )
            for _, visit in visits
        ]

        @cache
        def decode_visit(index: int, placements: frozenset[Placement]) -> HeldOutResult:
            predictor, visit = visits[index]
            mask = build_device_mask(window_config, placements)
            features = np.where(mask, visit.features, np.float32(np.nan))
            return HeldOutResult(
                visit.targets, decode_sequence(predictor(features), hsmm)
            )

        results_by_device_set = []
        for device_set in device_sets:
            subsets = [worn.intersection(device_set) for worn in worn_placements]
            results_by_device_set.append(
                [
                    decode_visit(index, subset)
                    for index, subset in enumerate(subsets)
                    if subset or not any(subsets)
                ]
            )
        return results_by_device_set


def group_rows_by_person(folds: Sequence[Fold]) -> list[FeatureMatrix]:
    """Return the training rows of `folds`, one matrix per person.

    With folds by bout, one person's rows are spread over several folds.
    """
    matrices_by_person: dict[int, list[FeatureMatrix]] = {}
    for fold in folds:
        for person, matrix in zip(
            fold.bouts_by_person, fold.training_matrices, strict=True
        ):
            matrices_by_person.setdefault(person, []).append(matrix)
    return [concatenate_matrices(matrices) for matrices in matrices_by_person.values()]


def prepare_cross_validation(
    folds: Sequence[Sequence[Bout]],
    labels: tuple[str, ...],
    window_config: WindowConfig,
) -> CrossValidation:
    seconds = sum_seconds_by_label([bout for fold in folds for bout in fold])
    hop_s = window_config.hop_s
    # Allocate rows by the square root of each label's duration, so rare labels keep
    # their rows.
    max_row_count = min(
        _MAX_TRAINING_ROWS,
        _MAX_TRAINING_VALUES / len(map_features_to_sensors(window_config)),
    )
    rows_per_root = max_row_count / _PASS_COUNT / sum(map(np.sqrt, seconds.values()))
    sampling_rates = {
        label: rows_per_root * hop_s / label_seconds**0.5
        for label, label_seconds in seconds.items()
    }
    test_fraction = _MAX_HELD_OUT_TICKS * hop_s / sum(seconds.values())
    prepared_folds = [
        Fold(bouts, labels, window_config, sampling_rates, test_fraction)
        for bouts in folds
    ]
    return CrossValidation(labels, window_config, prepared_folds)
