"""Training of a classifier: its network, trees, exemplars and prototypes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import xgboost

from carelens.core.arrays import Floats, Ints
from carelens.engines.activity.augmentation import FeatureMatrix, concatenate_matrices
from carelens.engines.activity.classifier import (
    QUANTIZATION_STEP,
    ActivityClassifier,
    ReplayBuffer,
    Scaler,
    normalise_rows,
)
from carelens.engines.activity.features import WindowConfig, build_outage_masks
from carelens.engines.activity.network import (
    BATCH_SIZE,
    NeuralNetwork,
    fit_network,
    initialise_network,
)
from carelens.engines.activity.trees import (
    TreeSettings,
    build_quantile_matrix,
    compute_principal_components,
    fit_trees,
    select_features,
)
from carelens.engines.activity.trial_pruning import ValidationSplit

_MAX_TREE_ROWS = 4000
_MAX_HELD_OUT_ROWS = 2000
_EXEMPLAR_COUNT = 600
_PROTOTYPES_PER_LABEL = 150
_REPLAY_BUFFER_ROWS = 1500
_EPOCHS, _FINE_TUNING_EPOCHS = 15, 6
_MIN_STEPS, _MAX_STEPS = 100, 3000
# Up-weights rare labels. It is below 1 so that they do not outweigh `other`.
_CLASS_WEIGHT_EXPONENT = 0.7


class TrainingSet:
    """Training rows, prepared once for the parameter search and the final fit.

    `person_matrices` has one matrix per person. With a `base_classifier`, its network
    is fine-tuned and its scaler is reused. `use_replay` adds the rows of its replay
    buffer whose labels occur in this set.
    """

    def __init__(
        self,
        person_matrices: Sequence[FeatureMatrix],
        label_names: Sequence[str],
        window_config: WindowConfig,
        base_classifier: ActivityClassifier | None = None,
        *,
        use_replay: bool = False,
    ) -> None:
        rows = concatenate_matrices(person_matrices)
        present_codes, self._targets = np.unique(rows.targets, return_inverse=True)
        self._codes = np.full(len(label_names), -1)
        self._codes[present_codes] = np.arange(len(present_codes))
        self.labels = tuple(label_names[code] for code in present_codes)
        self._base_classifier = base_classifier
        self._scaler = (
            base_classifier.scaler if base_classifier else _fit_scaler(rows.features)
        )
        self._inputs = self._scaler(rows.features)
        person_indices = np.repeat(
            np.arange(len(person_matrices)),
            [len(matrix.targets) for matrix in person_matrices],
        )
        self._subject_offsets = compute_subject_offsets(
            self._inputs, self._targets, person_indices
        )
        if use_replay and base_classifier and base_classifier.replay_buffer:
            codes = self._codes[
                [label_names.index(label) for label in base_classifier.labels]
            ]
            targets = codes[base_classifier.replay_buffer.targets]
            inputs = base_classifier.replay_buffer.quantized_inputs[
                targets >= 0
            ] * np.float32(QUANTIZATION_STEP)
            self._inputs = np.vstack([self._inputs, inputs])
            self._targets = np.append(self._targets, targets[targets >= 0])
        self._outage_masks = build_outage_masks(window_config)
        self._rng = np.random.default_rng(0)
        self._tree_row_indices = self._rng.permutation(len(self._targets))[
            :_MAX_TREE_ROWS
        ]
        self._projection_cache: dict[bool, tuple[Floats, xgboost.DMatrix]] = {}

    def build_split(
        self, held_out_rows: FeatureMatrix, *, use_pca: bool
    ) -> ValidationSplit | None:
        """Pair this set with `held_out_rows`; return None if they share no label."""
        rows = np.flatnonzero(self._codes[held_out_rows.targets] >= 0)
        if not len(rows):
            return None
        rows = rows[:: len(rows) // _MAX_HELD_OUT_ROWS + 1]
        projection, training_matrix = self._get_projection(use_pca)
        inputs = self._scaler(held_out_rows.features[rows]) @ projection
        targets = self._codes[held_out_rows.targets[rows]]
        held_out_matrix = xgboost.DMatrix(inputs, nthread=1)
        return ValidationSplit(
            training_matrix,
            held_out_matrix,
            targets,
            _compute_sample_weights(targets),
            len(self.labels),
        )

    def project_tree_rows(self, projection: Floats) -> FeatureMatrix:
        """Return the trees' training rows, projected, for fitting other classifiers."""
        return FeatureMatrix(
            self._tree_inputs @ projection, self._targets[self._tree_row_indices]
        )

    def fit(self, settings: TreeSettings) -> ActivityClassifier:
        epochs = _FINE_TUNING_EPOCHS if self._base_classifier else _EPOCHS
        step_count = np.clip(
            epochs * len(self._targets) // BATCH_SIZE, _MIN_STEPS, _MAX_STEPS
        )
        network = fit_network(
            self._build_initial_network(),
            self._inputs,
            self._targets,
            _compute_sample_weights(self._targets),
            outage_masks=self._outage_masks,
            subject_offsets=self._subject_offsets,
            step_count=int(step_count),
            rng=self._rng,
        )
        trees = fit_trees(
            *self._get_projection(settings.use_pca), settings, len(self.labels)
        )
        exemplars = self._inputs[
            np.ix_(self._tree_row_indices[:_EXEMPLAR_COUNT], self._selected_features)
        ]
        replay_indices = self._tree_row_indices[:_REPLAY_BUFFER_ROWS]
        quantized_inputs = np.rint(
            self._inputs[replay_indices] / QUANTIZATION_STEP
        ).astype(np.int8)
        replay_buffer = ReplayBuffer(quantized_inputs, self._targets[replay_indices])
        return ActivityClassifier(
            labels=self.labels,
            scaler=self._scaler,
            network=network,
            trees=trees,
            selected_features=self._selected_features,
            exemplars=exemplars,
            prototypes=tuple(
                self._sample_prototypes(network, code)
                for code in range(len(self.labels))
            ),
            replay_buffer=replay_buffer,
        )

    def _sample_prototypes(self, network: NeuralNetwork, code: int) -> Floats:
        rows = self._rng.choice(
            np.flatnonzero(self._targets == code), _PROTOTYPES_PER_LABEL
        )
        return normalise_rows(network.compute_activations(self._apply_outages(rows)))

    def _apply_outages(self, rows: Ints) -> Floats:
        mask_indices = self._rng.integers(len(self._outage_masks), size=len(rows))
        return self._inputs[rows] * self._outage_masks[mask_indices]

    def _build_initial_network(self) -> NeuralNetwork:
        new_network = initialise_network(
            self._inputs.shape[1], len(self.labels), self._rng
        )
        if self._base_classifier is None:
            return new_network
        base_network = self._base_classifier.network
        for column, label in enumerate(self.labels):
            if label in self._base_classifier.labels:
                source_column = self._base_classifier.labels.index(label)
                new_network.output_weights[:, column] = base_network.output_weights[
                    :, source_column
                ]
                new_network.output_bias[column] = base_network.output_bias[
                    source_column
                ]
        return NeuralNetwork(
            base_network.hidden_weights,
            base_network.hidden_bias,
            new_network.output_weights,
            new_network.output_bias,
        )

    @cached_property
    def _tree_inputs(self) -> Floats:
        return self._apply_outages(self._tree_row_indices)

    @cached_property
    def _selected_features(self) -> Ints:
        return select_features(self._tree_inputs, self._targets[self._tree_row_indices])

    def _get_projection(self, use_pca: bool) -> tuple[Floats, xgboost.DMatrix]:
        if use_pca not in self._projection_cache:
            if use_pca:
                projection = compute_principal_components(self._tree_inputs)
            else:
                columns = np.arange(self._inputs.shape[1])
                projection = (columns[:, None] == self._selected_features).astype(
                    np.float32
                )
            rows = self.project_tree_rows(projection)
            training_matrix = build_quantile_matrix(
                rows.features, rows.targets, _compute_sample_weights(rows.targets)
            )
            self._projection_cache[use_pca] = projection, training_matrix
        return self._projection_cache[use_pca]


def compute_subject_offsets(
    inputs: Floats, targets: Ints, person_indices: Ints
) -> Floats:
    """Return each person's mean input per label, minus the mean over all people."""
    offsets = []
    for code in np.unique(targets):
        rows = np.flatnonzero(targets == code)
        rows_by_person = [
            rows[person_indices[rows] == person_index]
            for person_index in np.unique(person_indices[rows])
        ]
        means = np.array(
            [inputs[person_rows].mean(axis=0) for person_rows in rows_by_person]
        )
        offsets.append(means - means.mean(axis=0))
    return np.concatenate(offsets)


def _fit_scaler(features: Floats) -> Scaler:
    """Fit a scaler.

    A feature with no measurement gets infinite `std`, so scales to 0.
    """
    is_measured = np.isfinite(features)
    counts = is_measured.sum(axis=0, dtype=np.float32)
    mean = features.sum(axis=0, where=is_measured) / counts.clip(1)
    variance = ((features - mean) ** 2).sum(axis=0, where=is_measured) / counts.clip(1)
    std = np.where(counts > 0, np.sqrt(variance) + 1e-3, np.inf)
    return Scaler(mean, std.astype(np.float32))


def _compute_sample_weights(targets: Ints) -> Floats:
    weights = np.bincount(targets)[targets] ** -_CLASS_WEIGHT_EXPONENT
    return np.asarray(weights / weights.mean(), np.float32)
