"""A neural network with one hidden layer, trained to tolerate missing devices.

It uses all features. scikit-learn's MLP has no dropout, and can resume from stored
weights only through pickle.
"""

from dataclasses import dataclass

import numba
import numpy as np
from scipy.special import softmax

from carelens.core.arrays import Floats, Ints

_HIDDEN_UNITS = 128
BATCH_SIZE = 128
_MASK_COUNT = 1024
_INPUT_DROPOUT = 0.2
_HIDDEN_DROPOUT = 0.3
# A new person may differ more than the few people in the training data do.
_SUBJECT_OFFSET_SCALE = 2
_LABEL_SMOOTHING = 0.05
_LEARNING_RATE = 5e-3
_WEIGHT_DECAY = 0.1
_WARM_UP_STEPS = 20


@dataclass(frozen=True, eq=False)
class NeuralNetwork:
    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats

    def compute_activations(self, inputs: Floats) -> Floats:
        activations: Floats = np.maximum(
            inputs @ self.hidden_weights + self.hidden_bias, 0
        )
        return activations

    def compute_logits(self, activations: Floats) -> Floats:
        logits: Floats = activations @ self.output_weights + self.output_bias
        return logits


def initialise_network(
    input_count: int, label_count: int, rng: np.random.Generator
) -> NeuralNetwork:
    hidden_weights = (
        rng.standard_normal((input_count, _HIDDEN_UNITS), np.float32) / input_count**0.5
    )
    output_weights = 0.01 * rng.standard_normal(
        (_HIDDEN_UNITS, label_count), np.float32
    )
    return NeuralNetwork(
        hidden_weights,
        np.zeros(_HIDDEN_UNITS, np.float32),
        output_weights,
        np.zeros(label_count, np.float32),
    )


def fit_network(
    initial_network: NeuralNetwork,
    inputs: Floats,
    labels: Ints,
    sample_weights: Floats,
    *,
    outage_masks: Floats,
    subject_offsets: Floats,
    step_count: int,
    rng: np.random.Generator,
) -> NeuralNetwork:
    """Train a copy of `initial_network` with AdamW.

    Each row of `outage_masks` marks the inputs that remain in an outage. Each row of
    `subject_offsets` is a difference between people; adding these at random to the
    inputs of every label makes the network invariant to them.
    """
    network = NeuralNetwork(*(array.copy() for array in vars(initial_network).values()))
    parameters = list(vars(network).values())
    momenta = [np.zeros_like(array) for array in parameters]
    variances = [np.zeros_like(array) for array in parameters]
    input_masks = _sample_dropout_masks(inputs.shape[1], _INPUT_DROPOUT, rng)
    input_masks *= outage_masks[rng.integers(len(outage_masks), size=_MASK_COUNT)]
    input_offsets = subject_offsets[
        rng.integers(len(subject_offsets), size=_MASK_COUNT)
    ]
    input_offsets *= _SUBJECT_OFFSET_SCALE * rng.standard_normal(
        (_MASK_COUNT, 1), np.float32
    )
    hidden_masks = _sample_dropout_masks(len(network.hidden_bias), _HIDDEN_DROPOUT, rng)
    label_count = len(network.output_bias)
    targets = np.eye(label_count, dtype=np.float32) * (1 - _LABEL_SMOOTHING)
    targets += _LABEL_SMOOTHING / label_count
    sampling_weights = sample_weights / sample_weights.sum(dtype=np.float64)
    batches = rng.choice(
        len(labels),
        (step_count, BATCH_SIZE),
        p=sampling_weights / sampling_weights.sum(),
    )

    for step, rows in enumerate(batches, start=1):
        mask_start = rng.integers(_MASK_COUNT - BATCH_SIZE)
        batch = inputs[rows]
        batch += input_offsets[mask_start : mask_start + BATCH_SIZE]
        batch *= input_masks[mask_start : mask_start + BATCH_SIZE]
        pre_activations = batch @ network.hidden_weights + network.hidden_bias
        gate = (pre_activations > 0) * hidden_masks[
            mask_start : mask_start + BATCH_SIZE
        ]
        activations = pre_activations * gate
        error = softmax(
            activations @ network.output_weights + network.output_bias, axis=1
        )
        error = (error - targets[labels[rows]]) / BATCH_SIZE
        hidden_error = error @ network.output_weights.T * gate
        gradients = [
            batch.T @ hidden_error,
            hidden_error.sum(0),
            activations.T @ error,
            error.sum(0),
        ]
        learning_rate = (
            _LEARNING_RATE
            * min(1, step / _WARM_UP_STEPS)
            * (1 - step / (step_count + 1))
        )
        learning_rate *= (1 - 0.99**step) ** 0.5
        for arrays in zip(parameters, gradients, momenta, variances, strict=True):
            parameter, gradient, momentum, variance = (
                array.ravel() for array in arrays
            )
            _apply_adamw_step(
                parameter, gradient, momentum, variance, np.float32(learning_rate)
            )
    return network


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _apply_adamw_step(
    parameter: Floats,
    gradient: Floats,
    momentum: Floats,
    variance: Floats,
    learning_rate: np.float32,
) -> None:
    """Update `parameter`, `momentum` and `variance` in one float32 pass.

    As separate NumPy operations, the update takes as long as the rest of a training
    step.
    """
    decay_factor = np.float32(1 - learning_rate * _WEIGHT_DECAY)
    for i in range(len(parameter)):
        # The offset keeps an inactive unit's state from decaying into slow denormal
        # numbers.
        adjusted_gradient = gradient[i] + np.float32(1e-15)
        momentum[i] += np.float32(0.1) * (adjusted_gradient - momentum[i])
        variance[i] += np.float32(0.01) * (
            adjusted_gradient * adjusted_gradient - variance[i]
        )
        step = momentum[i] / (np.sqrt(variance[i]) + np.float32(1e-8))
        parameter[i] = decay_factor * parameter[i] - learning_rate * step


def _sample_dropout_masks(
    width: int, dropout_rate: float, rng: np.random.Generator
) -> Floats:
    is_retained = rng.random((_MASK_COUNT, width), np.float32) > dropout_rate
    return is_retained.astype(np.float32) / (1 - dropout_rate)
