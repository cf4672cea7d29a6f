"""A model's accuracy on held-out patients, and whether its estimates may be shown."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from carelens.core.arrays import Doubles, Ints
from carelens.core.serialization import INTEGER, NUMBER, Record

# One-sided. Stricter than the conventional 95%, because the folds share training data
# and every new rating repeats the test.
CONFIDENCE = 0.99
# With fewer patients, even a gain for every patient is not significant in a sign test.
MIN_PATIENTS = 7


@dataclass(frozen=True)
class ModelEvaluation:
    """Cross-validated metrics.

    `gain_lower_bound` is a lower confidence bound on the accuracy gain over the
    majority-class baseline.
    """

    visit_count: int
    patient_count: int
    accuracy: float
    balanced_accuracy: float
    majority_accuracy: float
    gain_lower_bound: float
    calibration_error: float

    @property
    def is_reliable(self) -> bool:
        return self.patient_count >= MIN_PATIENTS and self.gain_lower_bound > 0


EVALUATION_CODEC = Record(
    ModelEvaluation,
    visit_count=("visits", INTEGER),
    patient_count=("patients", INTEGER),
    accuracy=("accuracy", NUMBER),
    balanced_accuracy=("balanced_accuracy", NUMBER),
    majority_accuracy=("majority_accuracy", NUMBER),
    gain_lower_bound=("least_gain", NUMBER),
    calibration_error=("calibration_error", NUMBER),
)


def evaluate_predictions(
    held_out_probabilities: Doubles, classes: Ints, patients: Ints
) -> ModelEvaluation:
    """Compute the metrics of `held_out_probabilities`.

    The confidence bound is computed over patients, because one patient's visits are not
    independent.
    """
    is_correct = held_out_probabilities.argmax(axis=1) == classes
    is_majority_class = classes == np.bincount(classes).argmax()
    visit_gains = is_correct.astype(float) - is_majority_class
    patient_gains = np.bincount(patients, visit_gains) / np.bincount(patients)
    margin = (
        stdtrit(len(patient_gains) - 1, CONFIDENCE)
        * patient_gains.std(ddof=1)
        / len(patient_gains) ** 0.5
    )
    confidence = held_out_probabilities.max(axis=1)
    confidence_bins = np.minimum(confidence * 10, 9).astype(int)
    return ModelEvaluation(
        visit_count=len(classes),
        patient_count=len(patient_gains),
        accuracy=float(is_correct.mean()),
        balanced_accuracy=float(
            np.mean(
                [is_correct[classes == label].mean() for label in np.unique(classes)]
            )
        ),
        majority_accuracy=float(is_majority_class.mean()),
        gain_lower_bound=float(min(patient_gains.mean(), visit_gains.mean()) - margin),
        calibration_error=float(
            np.abs(np.bincount(confidence_bins, confidence - is_correct)).sum()
            / len(classes)
        ),
    )
