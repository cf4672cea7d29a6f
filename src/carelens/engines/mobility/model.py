"""A trained model: calibrated probabilities for a visit, and serialisation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from carelens.core.arrays import Doubles
from carelens.core.model_file import ModelFile, open_model_file
from carelens.core.serialization import (
    INLINE_ARRAY,
    INTEGER,
    NUMBER,
    STRING,
    STRINGS,
    Arrays,
    Nullable,
    Pair,
    Record,
    SequenceOf,
    make_enum_codec,
)
from carelens.engines.mobility.ensemble import (
    CLIP_SD,
    EnsembleMember,
    FittedParameters,
    MemberMethod,
    predict_probabilities,
)
from carelens.engines.mobility.evaluation import EVALUATION_CODEC, ModelEvaluation
from carelens.engines.mobility.features import (
    FeatureSet,
    ReferenceSeries,
    extract_features,
)
from carelens.engines.mobility.performance import MobilityVisit
from carelens.engines.mobility.tasks import MobilityTask

_KIND, _VERSION = "mobility", 2
_TASK_CODEC = make_enum_codec(MobilityTask)
_MEMBER_CODEC = Record(
    EnsembleMember,
    feature_set=("view", make_enum_codec(FeatureSet)),
    method=("method", make_enum_codec(MemberMethod)),
    component_count=("components", Nullable(INTEGER)),
)
_MEMBERS_CODEC = SequenceOf(_MEMBER_CODEC)


def calibrate_probabilities(
    predictions: Doubles, inverse_temperature: Doubles | float, priors: Doubles
) -> Doubles:
    """Apply temperature scaling.

    With `inverse_temperature` 0 the result is `priors`.
    """
    scores = inverse_temperature * np.log(predictions + 1e-9) + np.log(priors)
    probabilities: Doubles = softmax(scores, axis=-1)
    return probabilities


@dataclass(frozen=True, eq=False)
class TrainingRange:
    """The mean and standard deviation of each feature among the training visits."""

    feature_set: FeatureSet
    centre: Doubles
    scale: Doubles


@dataclass(frozen=True, eq=False)
class MobilityModel:
    """A trained ensemble.

    `evaluation` is None if there were too few patients for cross-validation.
    """

    labels: Sequence[str]
    tasks: Sequence[MobilityTask]
    references: Sequence[ReferenceSeries]
    ensemble_name: str
    fitted_members: dict[EnsembleMember, FittedParameters]
    inverse_temperature: float
    priors: Doubles
    evaluation: ModelEvaluation | None
    training_range: TrainingRange

    def compute_novelty(self, visit: MobilityVisit) -> float:
        """Return the share of the visit's features outside the training range."""
        expected = self.training_range
        features = extract_features([visit], self.tasks, self.references)
        z_scores = (
            features[expected.feature_set][0] - expected.centre
        ) / expected.scale
        z_scores = z_scores[np.isfinite(z_scores) & np.isfinite(expected.scale)]
        return float(np.mean(np.abs(z_scores) > CLIP_SD)) if len(z_scores) else 1.0

    def can_predict(self, visit: MobilityVisit) -> bool:
        return any(visit.performances.get(task) for task in self.tasks)

    def predict(self, visits: Sequence[MobilityVisit]) -> Doubles:
        """Return calibrated probabilities, shape (visits, labels)."""
        if not visits:
            return np.empty((0, len(self.labels)))
        features = extract_features(visits, self.tasks, self.references)
        predictions = [
            predict_probabilities(member, parameters, features[member.feature_set])
            for member, parameters in self.fitted_members.items()
        ]
        return calibrate_probabilities(
            np.mean(predictions, axis=0), self.inverse_temperature, self.priors
        )

    def to_bytes(self) -> bytes:
        metadata = {
            "labels": list(self.labels),
            "tasks": list(self.tasks),
            "references": [
                [reference.patient, reference.task] for reference in self.references
            ],
            "recipe": self.ensemble_name,
            "experts": _MEMBERS_CODEC.to_json(list(self.fitted_members)),
            "sharpness": self.inverse_temperature,
            "priors": self.priors.tolist(),
            "evaluation": Nullable(EVALUATION_CODEC).to_json(self.evaluation),
            "range_view": self.training_range.feature_set,
        }
        arrays: Arrays = {
            "range_centre": self.training_range.centre,
            "range_scale": self.training_range.scale,
        }
        for index, parameters in enumerate(self.fitted_members.values()):
            arrays |= {
                f"expert_{index}_centre": parameters.centre,
                f"expert_{index}_scale": parameters.scale,
                f"expert_{index}_projection": parameters.projection,
                f"expert_{index}_points": parameters.points,
                f"expert_{index}_weights": parameters.weights,
                f"expert_{index}_bias": parameters.bias,
            }
        for index, reference in enumerate(self.references):
            arrays[f"reference_{index}"] = reference.series
        return ModelFile(_KIND, _VERSION, metadata, arrays).to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> MobilityModel:
        with open_model_file(data, _KIND, _VERSION) as file:
            members = file.read_field("experts", _MEMBERS_CODEC)
            references = file.read_field(
                "references", SequenceOf(Pair(STRING, _TASK_CODEC))
            )
            return cls(
                labels=list(file.read_field("labels", STRINGS)),
                tasks=list(file.read_field("tasks", SequenceOf(_TASK_CODEC))),
                references=[
                    ReferenceSeries(
                        patient, task, file.read_array(f"reference_{index}")
                    )
                    for index, (patient, task) in enumerate(references)
                ],
                ensemble_name=file.read_field("recipe", STRING),
                fitted_members={
                    member: _read_parameters(file, index)
                    for index, member in enumerate(members)
                },
                inverse_temperature=file.read_field("sharpness", NUMBER),
                priors=file.read_field("priors", INLINE_ARRAY),
                evaluation=file.read_field("evaluation", Nullable(EVALUATION_CODEC)),
                training_range=_read_training_range(file, members[0]),
            )


def _read_training_range(file: ModelFile, member: EnsembleMember) -> TrainingRange:
    """Version 1 has only the range of each member's own features."""
    if file.version == 1:
        parameters = _read_parameters(file, 0)
        return TrainingRange(member.feature_set, parameters.centre, parameters.scale)
    return TrainingRange(
        file.read_field("range_view", make_enum_codec(FeatureSet)),
        file.read_array("range_centre"),
        file.read_array("range_scale"),
    )


def _read_parameters(file: ModelFile, index: int) -> FittedParameters:
    return FittedParameters(
        centre=file.read_array(f"expert_{index}_centre"),
        scale=file.read_array(f"expert_{index}_scale"),
        projection=file.read_array(f"expert_{index}_projection"),
        points=file.read_array(f"expert_{index}_points"),
        weights=file.read_array(f"expert_{index}_weights"),
        bias=file.read_array(f"expert_{index}_bias"),
    )
