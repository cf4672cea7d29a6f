"""ECOG grades as classes. A grade with too few examples is merged with a neighbour."""

from collections.abc import Sequence
from dataclasses import dataclass

WORST_GRADE = 4  # Grade 5 is death, so no assessment has it.
MIN_PATIENTS_PER_GRADE = 3
MIN_VISITS_PER_GRADE = 5


@dataclass(frozen=True)
class GradeBand:
    """The grades from `min_grade` (best) to `max_grade` (worst), inclusive."""

    min_grade: int
    max_grade: int

    def __contains__(self, grade: int) -> bool:
        return self.min_grade <= grade <= self.max_grade

    @property
    def label(self) -> str:
        if self.min_grade == self.max_grade:
            return f"ECOG {self.min_grade}"
        if self.max_grade == WORST_GRADE:
            return f"ECOG {self.min_grade} or worse"
        return f"ECOG {self.min_grade} to {self.max_grade}"


def merge_rare_grades(
    grades: Sequence[int], patients: Sequence[str]
) -> list[GradeBand]:
    """Return bands that cover all grades, best first.

    A single band means that there are too few ratings to train a model.
    """
    bands, min_grade = [], 0
    for max_grade in range(WORST_GRADE + 1):
        band = GradeBand(min_grade, max_grade)
        band_patients = [
            patient
            for patient, grade in zip(patients, grades, strict=True)
            if grade in band
        ]
        if (
            len(band_patients) >= MIN_VISITS_PER_GRADE
            and len(set(band_patients)) >= MIN_PATIENTS_PER_GRADE
        ):
            bands.append(band)
            min_grade = max_grade + 1
    return [*bands[:-1], GradeBand(bands[-1].min_grade if bands else 0, WORST_GRADE)]
