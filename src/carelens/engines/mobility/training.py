"""Select among the paper's classifiers and the additional ones by cross-validation.

Folds are split by patient. Scaling, PCA and component selection are fitted inside each
fold. The reported figures come from an outer loop that also repeats ensemble selection
and calibration. Hasnain et al. select components outside the folds.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from carelens.core.arrays import Doubles, Ints
from carelens.core.errors import InputError
from carelens.engines.mobility.ensemble import (
    EnsembleMember,
    MemberMethod,
    predict_probabilities,
)
from carelens.engines.mobility.evaluation import evaluate_predictions
from carelens.engines.mobility.features import (
    Features,
    FeatureSet,
    ReferenceSeries,
    extract_features,
    fit_standardiser,
)
from carelens.engines.mobility.fitting import fit_member
from carelens.engines.mobility.model import (
    MobilityModel,
    TrainingRange,
    calibrate_probabilities,
)
from carelens.engines.mobility.performance import MobilityVisit
from carelens.engines.mobility.tasks import MobilityTask

FOLD_COUNT = 5
MIN_FOLDS = 3
MAX_LABELS = 20
MAX_VISITS = 5000
# A task performed at a smaller fraction of the visits has too few examples and is
# excluded.
MIN_TASK_FRACTION = 0.2

_PAPER_MEMBERS = tuple(
    EnsembleMember(FeatureSet.DTW, method, component_count=10)
    for method in MemberMethod
)
_BODY_MEMBERS = (
    EnsembleMember(FeatureSet.BODY, MemberMethod.SVM),
    EnsembleMember(FeatureSet.BODY, MemberMethod.LOGISTIC),
)
_MEASURE_MEMBERS = (EnsembleMember(FeatureSet.MEASURES, MemberMethod.LOGISTIC),)
type Ensembles = Mapping[str, Sequence[EnsembleMember]]
PAPER_MIXTURE = "DTW: SVM, logistic and KNN mixture"
ENSEMBLES: Ensembles = {
    "body frame: SVM and logistic": _BODY_MEMBERS,
    "body frame: SVM": _BODY_MEMBERS[:1],
    "clinical measures: logistic": _MEASURE_MEMBERS,
    PAPER_MIXTURE: _PAPER_MEMBERS,
    "DTW: SVM": (EnsembleMember(FeatureSet.DTW, MemberMethod.SVM, component_count=10),),
    "DTW: logistic": (
        EnsembleMember(FeatureSet.DTW, MemberMethod.LOGISTIC, component_count=5),
    ),
    "all together": (*_BODY_MEMBERS, *_MEASURE_MEMBERS, *_PAPER_MEMBERS),
}
_INVERSE_TEMPERATURES = np.append(0, np.geomspace(0.1, 6, 30))


@dataclass(frozen=True, eq=False)
class MobilityTrainingResult:
    """A trained model and its cross-validated predictions.

    `held_out_probabilities` has each visit's prediction by a model trained without that
    visit's patient.
    """

    model: MobilityModel
    held_out_probabilities: Doubles | None


def train_model(
    visits: Sequence[MobilityVisit],
    labels: Sequence[str],
    references: Sequence[ReferenceSeries] = (),
    *,
    ensembles: Ensembles = ENSEMBLES,
) -> MobilityTrainingResult:
    class_names, classes = np.unique(labels, return_inverse=True)
    _validate_training_size(len(visits), len(class_names))
    tasks = [
        task
        for task in MobilityTask
        if np.mean([bool(visit.performances.get(task)) for visit in visits])
        >= MIN_TASK_FRACTION
    ]
    features = extract_features(visits, tasks, references)
    usable_ensembles = {
        name: members
        for name, members in ensembles.items()
        if all(np.isfinite(features[member.feature_set]).any() for member in members)
    }
    if not usable_ensembles:
        raise InputError("the recordings contain no usable features for training")
    patients = np.unique([visit.patient for visit in visits], return_inverse=True)[1]
    validation = _NestedCrossValidation(
        features, classes, _assign_folds(classes, patients), usable_ensembles
    )
    ensemble_name, inverse_temperature, held_out_probabilities = (
        next(iter(usable_ensembles)),
        1.0,
        None,
    )
    # The matrices are small, so more threads would only add synchronisation overhead.
    with threadpool_limits(1):
        if len(validation.fold_ids) >= MIN_FOLDS:
            ensemble_name, inverse_temperature = validation.select_ensemble(
                excluded_folds=()
            )
            held_out_probabilities = validation.predict_held_out()
        fitted_members = {
            member: fit_member(
                member, features[member.feature_set], classes, len(class_names)
            )
            for member in usable_ensembles[ensemble_name]
        }
    model = MobilityModel(
        labels=class_names.tolist(),
        tasks=tasks,
        references=references
        if any(member.feature_set is FeatureSet.DTW for member in fitted_members)
        else (),
        ensemble_name=ensemble_name,
        fitted_members=fitted_members,
        inverse_temperature=inverse_temperature,
        priors=validation.compute_priors(excluded_folds=()),
        evaluation=None
        if held_out_probabilities is None
        else evaluate_predictions(held_out_probabilities, classes, patients),
        training_range=TrainingRange(
            FeatureSet.BODY, *fit_standardiser(features[FeatureSet.BODY])
        ),
    )
    return MobilityTrainingResult(model, held_out_probabilities)


def _validate_training_size(visit_count: int, label_count: int) -> None:
    if not 2 <= label_count <= MAX_LABELS:
        message = (
            f"expected 2 to {MAX_LABELS} among the usable visits, got {label_count}"
        )
        raise InputError(message, field="different labels")
    if visit_count > MAX_VISITS:
        raise InputError(
            f"got {visit_count} visits, more than {MAX_VISITS}; train on the latest"
        )


def _assign_folds(classes: Ints, patients: Ints) -> Ints:
    """Return each visit's fold, grouped by patient and stratified by mean class."""
    mean_class = np.bincount(patients, classes) / np.bincount(patients)
    rank = np.argsort(np.argsort(mean_class, kind="stable"))
    folds: Ints = rank[patients] % FOLD_COUNT
    return folds


class _NestedCrossValidation:
    """Nested cross-validation whose inner folds are the remaining outer folds.

    A fit without folds a and b then serves both loops, which halves the work.
    """

    def __init__(
        self, features: Features, classes: Ints, folds: Ints, ensembles: Ensembles
    ) -> None:
        self.features, self.classes, self.folds = features, classes, folds
        self.ensembles = ensembles
        self.fold_ids: list[int] = np.unique(folds).tolist()
        self.class_count = int(classes.max()) + 1
        self._predict_cached = cache(self._fit_and_predict)

    def predict_held_out(self) -> Doubles:
        probabilities = np.empty((len(self.classes), self.class_count))
        for fold in self.fold_ids:
            ensemble_name, inverse_temperature = self.select_ensemble(
                excluded_folds=[fold]
            )
            predictions = self._predict_ensemble(ensemble_name, fold, excluded_folds=())
            priors = self.compute_priors(excluded_folds=[fold])
            probabilities[self.folds == fold] = calibrate_probabilities(
                predictions, inverse_temperature, priors
            )
        return probabilities

    def select_ensemble(self, *, excluded_folds: Collection[int]) -> tuple[str, float]:
        """Return the ensemble name and inverse temperature with the lowest log loss.

        The loss is computed on the folds that are not in `excluded_folds`.
        """
        folds = [fold for fold in self.fold_ids if fold not in excluded_folds]
        true_classes = np.concatenate(
            [self.classes[self.folds == fold] for fold in folds]
        )
        # Platt's smoothed targets prevent overconfidence after n correct predictions.
        smoothing = 1 / (len(true_classes) / self.class_count + 2)
        targets = (1 - smoothing) * np.eye(self.class_count)[true_classes]
        targets += smoothing / self.class_count
        losses = []
        for ensemble_name in self.ensembles:
            predictions = np.vstack(
                [
                    self._predict_ensemble(ensemble_name, fold, excluded_folds)
                    for fold in folds
                ]
            )
            probabilities = calibrate_probabilities(
                predictions,
                _INVERSE_TEMPERATURES[:, None, None],
                self.compute_priors(excluded_folds),
            )
            losses.append(-(targets * np.log(probabilities + 1e-12)).sum(axis=(1, 2)))
        ensemble_index, temperature_index = divmod(
            int(np.argmin(losses)), len(_INVERSE_TEMPERATURES)
        )
        return list(self.ensembles)[ensemble_index], float(
            _INVERSE_TEMPERATURES[temperature_index]
        )

    def compute_priors(self, excluded_folds: Collection[int]) -> Doubles:
        training_classes = self.classes[~np.isin(self.folds, list(excluded_folds))]
        counts = np.bincount(training_classes, minlength=self.class_count) + 1.0
        priors: Doubles = counts / counts.sum()
        return priors

    def _predict_ensemble(
        self, ensemble_name: str, fold: int, excluded_folds: Collection[int]
    ) -> Doubles:
        held_out_folds = frozenset([fold, *excluded_folds])
        predictions = [
            self._predict_cached(member, held_out_folds)
            for member in self.ensembles[ensemble_name]
        ]
        mean_predictions: Doubles = np.mean(predictions, axis=0)[self.folds == fold]
        return mean_predictions

    def _fit_and_predict(
        self, member: EnsembleMember, held_out_folds: frozenset[int]
    ) -> Doubles:
        rows, is_training = (
            self.features[member.feature_set],
            ~np.isin(self.folds, list(held_out_folds)),
        )
        parameters = fit_member(
            member, rows[is_training], self.classes[is_training], self.class_count
        )
        return predict_probabilities(member, parameters, rows)
