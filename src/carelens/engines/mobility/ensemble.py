"""The classifiers of a model's ensemble, stored as plain arrays once fitted."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.special import softmax

from carelens.core.arrays import Doubles
from carelens.engines.mobility.features import FeatureSet

# Z-scores are clipped, so that one tracking outlier cannot decide a prediction.
CLIP_SD = 3.0
NEIGHBOUR_COUNT = 5


class MemberMethod(StrEnum):
    SVM = "svm"
    LOGISTIC = "logistic"
    KNN = "knn"


@dataclass(frozen=True)
class EnsembleMember:
    """The configuration of one classifier.

    If `component_count` is set, PCA keeps that many components, those most correlated
    with the label.
    """

    feature_set: FeatureSet
    method: MemberMethod
    component_count: int | None = None


@dataclass(frozen=True, eq=False)
class FittedParameters:
    """A fitted member.

    Scores are `basis @ weights + bias`; the basis depends on the method.
    """

    centre: Doubles
    scale: Doubles
    projection: Doubles  # Empty without PCA.
    points: Doubles  # Training rows, for the SVM kernel and for KNN.
    weights: Doubles
    bias: Doubles


def predict_probabilities(
    member: EnsembleMember, parameters: FittedParameters, rows: Doubles
) -> Doubles:
    """Return uncalibrated class probabilities, shape (rows, classes)."""
    points = standardise_rows(rows, parameters.centre, parameters.scale)
    if member.component_count:
        points = points @ parameters.projection
    scores = (
        compute_basis(member.method, points, parameters.points) @ parameters.weights
        + parameters.bias
    )
    if member.method is MemberMethod.KNN:
        scores = np.log(scores + 0.5)
    probabilities: Doubles = softmax(scores, axis=1)
    return probabilities


def standardise_rows(rows: Doubles, centre: Doubles, scale: Doubles) -> Doubles:
    """Return clipped z-scores. A missing value becomes 0, which favours no class."""
    z_scores: Doubles = np.nan_to_num((rows - centre) / scale).clip(-CLIP_SD, CLIP_SD)
    return z_scores


def compute_basis(
    method: MemberMethod, points: Doubles, training_points: Doubles
) -> Doubles:
    if method is MemberMethod.LOGISTIC:
        return points
    squared_norms = (training_points**2).sum(axis=1)
    squared_distances = (
        (points**2).sum(axis=1)[:, None]
        + squared_norms
        - 2 * points @ training_points.T
    )
    if method is MemberMethod.SVM:
        kernel: Doubles = np.exp(
            -np.maximum(squared_distances, 0) / (squared_norms.mean() + 1e-9)
        )
        return kernel
    neighbour_mask: Doubles = np.zeros_like(squared_distances)
    np.put_along_axis(
        neighbour_mask,
        squared_distances.argsort(axis=1)[:, :NEIGHBOUR_COUNT],
        1,
        axis=1,
    )
    return neighbour_mask
