"""Fit an ensemble member with scikit-learn, which prediction does not need."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from carelens.core.arrays import Doubles, Ints
from carelens.engines.mobility.ensemble import (
    EnsembleMember,
    FittedParameters,
    MemberMethod,
    compute_basis,
    standardise_rows,
)
from carelens.engines.mobility.features import fit_standardiser

SVM_C = 3.0
_ABSENT_CLASS_PROBABILITY = 1e-4


def fit_member(
    member: EnsembleMember, rows: Doubles, classes: Ints, class_count: int
) -> FittedParameters:
    """Fit `member` with balanced class weights.

    Calibration restores the class priors.
    """
    centre, scale = fit_standardiser(rows)
    points = standardise_rows(rows, centre, scale)
    one_hot = np.eye(class_count)[classes]
    projection = np.empty((0, 0))
    if member.component_count:
        projection = _select_components(points, one_hot, member.component_count)
        points = points @ projection
    is_class_present = one_hot.any(axis=0)
    balanced_weights = (
        one_hot
        / np.maximum(one_hot.sum(axis=0), 1)
        * len(rows)
        / is_class_present.sum()
    )
    basis = compute_basis(member.method, points, points)
    weights = np.zeros((basis.shape[1], class_count))
    bias = np.where(is_class_present, 0, np.log(_ABSENT_CLASS_PROBABILITY))
    if member.method is MemberMethod.KNN:
        weights, bias = balanced_weights, np.zeros(class_count)
    elif is_class_present.sum() > 1:
        fit_method = _fit_svm if member.method is MemberMethod.SVM else _fit_logistic
        weights[:, is_class_present], bias[is_class_present] = fit_method(
            basis, classes, balanced_weights.sum(axis=1)
        )
    if member.method is MemberMethod.LOGISTIC:
        points = np.empty((0, 0))
    return FittedParameters(centre, scale, projection, points, weights, bias)


def _select_components(
    points: Doubles, one_hot: Doubles, component_count: int
) -> Doubles:
    """Return the projection onto the top `component_count` principal components.

    Components are ranked by point-biserial correlation with the labels, and scaled to
    unit variance.
    """
    scores, singular_values, axes = np.linalg.svd(points - points.mean(axis=0), False)
    # Exclude the last 1% of the variance: it is noise and could rank first by chance.
    preceding_variance = np.cumsum(singular_values**2) - singular_values**2
    signal_indices = np.flatnonzero(
        preceding_variance <= 0.99 * (singular_values**2).sum()
    )
    centred_labels = one_hot - one_hot.mean(axis=0)
    correlation = (
        scores[:, signal_indices].T
        @ centred_labels
        / (np.linalg.norm(centred_labels, axis=0) + 1e-9)
    )
    top_indices = signal_indices[
        np.argsort(-np.abs(correlation).max(axis=1))[:component_count]
    ]
    projection: Doubles = (
        axes[top_indices].T
        * np.sqrt(len(points))
        / (singular_values[top_indices] + 1e-9)
    )
    return projection


def _fit_svm(
    kernel: Doubles, classes: Ints, sample_weights: Doubles
) -> tuple[Doubles, Doubles]:
    """Fit one-vs-rest SVMs. A margin of 1 is scaled to odds of about e⁴."""
    labels = np.unique(classes)
    dual_coefficients, bias = (
        np.zeros((len(classes), len(labels))),
        np.zeros(len(labels)),
    )
    for column, label in enumerate(labels):
        svm = SVC(C=SVM_C, kernel="precomputed").fit(
            kernel, classes == label, sample_weights
        )
        dual_coefficients[svm.support_, column], bias[column] = (
            svm.dual_coef_[0],
            svm.intercept_[0],
        )
    return 2 * dual_coefficients, 2 * bias


def _fit_logistic(
    points: Doubles, classes: Ints, sample_weights: Doubles
) -> tuple[Doubles, Doubles]:
    # The regularisation strength grows with the number of non-constant features.
    penalty = max(1.0, points.any(axis=0).sum() / 15)
    model = LogisticRegression(alpha=penalty, max_iter=1000, tol=1e-3)
    model.fit(points, classes, sample_weights)
    if len(model.classes_) == 2:
        signs = np.array([-0.5, 0.5])
        return model.coef_.T * signs, model.intercept_ * signs
    return model.coef_.T, model.intercept_
