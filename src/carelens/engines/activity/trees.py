"""XGBoost on a few dozen inputs: selected features, or principal components."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray
lazy from sklearn.utils.extmath import randomized_svd

from carelens.core.arrays import Floats, Ints

# More inputs make XGBoost slower without improving its accuracy on new people.
INPUT_COUNT = 48
BIN_COUNT = 32
_RIDGE_PENALTY = 0.1


@dataclass(frozen=True)
class TreeSettings:
    """The paper's four hyperparameters, and whether to apply its PCA step."""

    learning_rate: float = 0.25
    gamma: float = 0.1
    max_depth: int = 4
    tree_count: int = 30
    use_pca: bool = False

    def to_xgboost_parameters(self, label_count: int) -> dict[str, Any]:
        return {
            "objective": "multi:softprob",
            "num_class": label_count,
            "eta": self.learning_rate,
            "gamma": self.gamma,
            "max_depth": self.max_depth,
            "max_bin": BIN_COUNT,
            "colsample_bynode": 0.25,
            "min_child_weight": 2,
            "nthread": 1,  # A worker runs one job per core.
            "disable_default_eval_metric": True,
        }


@dataclass(frozen=True, eq=False)
class BoostedTrees:
    """`projection` is (feature, input); `booster_bytes` is XGBoost's UBJSON."""

    projection: Floats
    booster_bytes: NDArray[np.uint8]

    @cached_property
    def _booster(self) -> xgboost.Booster:
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.booster_bytes))

    def compute_logits(self, inputs: Floats) -> Floats:
        margins = self._booster.inplace_predict(
            inputs @ self.projection, predict_type="margin"
        )
        return np.asarray(margins, np.float32)

    def compute_importances(self) -> Floats:
        """Return each feature's fraction of the total gain of all splits."""
        gain_by_input = np.zeros(self.projection.shape[1], np.float32)
        for name, gain in self._booster.get_score(importance_type="total_gain").items():
            gain_by_input[int(name.removeprefix("f"))] = gain
        importances: Floats = (
            self.projection**2 @ gain_by_input / max(float(gain_by_input.sum()), 1e-9)
        )
        return importances


def build_quantile_matrix(
    inputs: Floats, labels: Ints, weights: Floats
) -> xgboost.DMatrix:
    return xgboost.QuantileDMatrix(
        inputs, labels, weight=weights, max_bin=BIN_COUNT, nthread=1
    )


def fit_trees(
    projection: Floats,
    training_matrix: xgboost.DMatrix,
    settings: TreeSettings,
    label_count: int,
) -> BoostedTrees:
    booster = xgboost.train(
        settings.to_xgboost_parameters(label_count),
        training_matrix,
        settings.tree_count,
    )
    return BoostedTrees(projection, np.frombuffer(booster.save_raw("ubj"), np.uint8))


def compute_principal_components(inputs: Floats) -> Floats:
    """Return the (feature, component) principal axes of the standardised `inputs`."""

    components: Floats = randomized_svd(inputs, INPUT_COUNT, n_iter=3, random_state=0)[
        2
    ]
    return np.ascontiguousarray(components.T)


def select_features(inputs: Floats, labels: Ints) -> Ints:
    """Select INPUT_COUNT features by forward selection for a ridge regression on
    `labels`.
    """
    targets = (labels[:, None] == np.unique(labels)).astype(np.float32)
    targets = (targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-6)
    residual_covariance = inputs.T @ targets / len(inputs)
    variance = np.einsum("ij,ij->j", inputs, inputs) / len(inputs) + _RIDGE_PENALTY
    factors = np.zeros((INPUT_COUNT, inputs.shape[1]), np.float32)
    selected_indices: list[int] = []
    for factor in factors:
        gains = (residual_covariance**2).sum(axis=1) / variance
        gains[selected_indices] = -1
        selected_indices.append(best_index := int(gains.argmax()))
        scale = np.sqrt(variance[best_index])
        covariance = inputs[:, best_index].copy() @ inputs / len(inputs)
        factor[:] = (covariance - factors[:, best_index] @ factors) / scale
        residual_covariance -= np.outer(factor, residual_covariance[best_index] / scale)
        variance = np.maximum(variance - factor**2, _RIDGE_PENALTY)
    return np.array(selected_indices)
