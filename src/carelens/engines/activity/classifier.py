"""The classifier that maps a tick's features to label probabilities."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from carelens.core.arrays import Floats, Ints
from carelens.engines.activity.network import NeuralNetwork
from carelens.engines.activity.trees import BoostedTrees

# Weight of the trees in the mean of logits. The network is more accurate on new people.
_TREE_WEIGHT = 0.2
_MAX_Z_SCORE = 4
QUANTIZATION_STEP = 0.25  # In z-score units, so that a z-score fits in an int8.


@dataclass(frozen=True, eq=False)
class Scaler:
    mean: Floats
    std: Floats

    def __call__(self, features: Floats) -> Floats:
        """Return clipped z-scores of `features`; NaN becomes 0, the mean."""
        z_scores = features - self.mean
        z_scores /= self.std
        np.copyto(z_scores, 0, where=np.isnan(z_scores))
        return z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE, out=z_scores)


@dataclass(frozen=True, eq=False)
class ReplayBuffer:
    """A sample of training rows, replayed when the classifier is fine-tuned."""

    quantized_inputs: NDArray[np.int8]
    targets: Ints


@dataclass(frozen=True, eq=False)
class Prediction:
    """`probabilities` and `prototype_distance` are (tick, label); `novelty` is (tick,).

    `novelty` is the distance to the nearest exemplar of any label. `prototype_distance`
    is the distance to a label's nearest prototype in the network's hidden layer; it is
    large for a movement that only resembles the label.
    """

    labels: tuple[str, ...]
    probabilities: Floats
    prototype_distance: Floats
    novelty: Floats


@dataclass(frozen=True, eq=False)
class ActivityClassifier:
    """An ensemble of a neural network and boosted trees.

    `exemplars` are training rows restricted to `selected_features`. `prototypes` holds,
    for each label, training rows as unit vectors in the network's hidden layer.
    """

    labels: tuple[str, ...]
    scaler: Scaler
    network: NeuralNetwork
    trees: BoostedTrees
    selected_features: Ints
    exemplars: Floats
    prototypes: tuple[Floats, ...]
    replay_buffer: ReplayBuffer | None

    def drop_replay_buffer(self) -> ActivityClassifier:
        return replace(self, replay_buffer=None)

    def predict(self, features: Floats) -> Prediction:
        inputs = self.scaler(features)
        activations = self.network.compute_activations(inputs)
        logits = _TREE_WEIGHT * self.trees.compute_logits(inputs)
        logits += (1 - _TREE_WEIGHT) * self.network.compute_logits(activations)

        unit_vectors = normalise_rows(activations)
        cosines = [
            (label_prototypes @ unit_vectors.T).max(axis=0)
            for label_prototypes in self.prototypes
        ]
        prototype_distance = np.sqrt((2 - 2 * np.column_stack(cosines)).clip(0))

        is_measured = np.isfinite(features[:, self.selected_features]).astype(
            np.float32
        )
        selected_inputs = inputs[:, self.selected_features]
        partial_distances = (
            is_measured @ (self.exemplars**2).T - 2 * selected_inputs @ self.exemplars.T
        )
        min_squared_distance = partial_distances.min(axis=1) + (selected_inputs**2).sum(
            axis=1
        )
        novelty = np.sqrt(
            min_squared_distance.clip(0) / is_measured.sum(axis=1).clip(1)
        )
        return Prediction(
            self.labels, softmax(logits, axis=1), prototype_distance, novelty
        )


def normalise_rows(activations: Floats) -> Floats:
    norms = np.linalg.norm(activations, axis=1, keepdims=True)
    unit_vectors: Floats = activations / norms.clip(1e-6)
    return unit_vectors
