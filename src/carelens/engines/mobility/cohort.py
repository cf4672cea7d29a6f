"""Group patients by how their movement changed between two visits.

Hasnain et al. (2018), sections 2.4 to 2.6: DTW between the visits, PCA, k-medoids, and
the Rand index against clinical groupings. The adjusted index is added, because the
unadjusted index is about 0.5 for random groupings.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
lazy import kmedoids
lazy from scipy.cluster.hierarchy import leaves_list, linkage
lazy from scipy.spatial.distance import pdist, squareform
lazy from sklearn.metrics import adjusted_rand_score, rand_score, silhouette_samples

from carelens.core.arrays import Doubles, Ints
from carelens.core.errors import InputError
from carelens.core.serialization import (
    BOOLEAN,
    INTEGER,
    JSON_LIST,
    NUMBER,
    STRING,
    Record,
    SequenceOf,
)
from carelens.engines.mobility.dtw import compute_dtw_distances
from carelens.engines.mobility.features import fit_standardiser
from carelens.engines.mobility.performance import MobilityVisit
from carelens.engines.mobility.series import SERIES_NAMES
from carelens.engines.mobility.tasks import MobilityTask

MIN_PATIENTS = 6
MAX_PATIENTS = 2000
MAX_GROUPS = 9
MAX_COMPONENTS = 10
# The paper's value. The silhouette score cannot select it, because it always favours
# one component.
DEFAULT_COMPONENTS = 3
STABLE_WEIGHT_PCT = 2.0
MOVEMENT_GROUPING = "movement groups"


@dataclass(frozen=True, eq=False)
class PatientCourse:
    """One patient's two visits and clinical changes.

    `ecog_changes` is keyed by rater.
    """

    before: MobilityVisit
    after: MobilityVisit
    weight_change_pct: float | None
    ecog_changes: Mapping[str, int]
    hospital_visits: int | None

    @property
    def tasks(self) -> list[MobilityTask]:
        return [
            task
            for task in MobilityTask
            if self.before.performances.get(task) and self.after.performances.get(task)
        ]


@dataclass(frozen=True)
class CohortMember:
    patient: str
    group: int
    is_medoid: bool
    silhouette: float
    component_1: float
    component_2: float


@dataclass(frozen=True)
class SilhouetteScore:
    components: int
    groups: int
    silhouette: float


@dataclass(frozen=True)
class GroupingAgreement:
    first: str
    second: str
    patients: int
    rand_index: float
    adjusted_rand_index: float


@dataclass(frozen=True)
class Dendrogram:
    """`merges` is SciPy's linkage; `order` lists the features from left to right."""

    features: list[str]
    order: list[int]
    merges: list[tuple[int, int, float]]


@dataclass(frozen=True)
class CohortResult:
    members: list[CohortMember]
    chosen: SilhouetteScore
    explained_variance: list[float]
    silhouettes: list[SilhouetteScore]
    agreements: list[GroupingAgreement]
    dendrogram: Dendrogram


_MEMBER_CODEC = Record(
    CohortMember,
    patient=("patient", STRING),
    group=("group", INTEGER),
    is_medoid=("is_medoid", BOOLEAN),
    silhouette=("silhouette", NUMBER),
    component_1=("component_1", NUMBER),
    component_2=("component_2", NUMBER),
)
_SILHOUETTE_CODEC = Record(
    SilhouetteScore,
    components=("components", INTEGER),
    groups=("groups", INTEGER),
    silhouette=("silhouette", NUMBER),
)
_AGREEMENT_CODEC = Record(
    GroupingAgreement,
    first=("first", STRING),
    second=("second", STRING),
    patients=("patients", INTEGER),
    rand_index=("rand_index", NUMBER),
    adjusted_rand_index=("adjusted_rand_index", NUMBER),
)
_DENDROGRAM_CODEC = Record(
    Dendrogram,
    features=("features", JSON_LIST),
    order=("order", JSON_LIST),
    merges=("merges", JSON_LIST),
)
COHORT_CODEC = Record(
    CohortResult,
    members=("members", SequenceOf(_MEMBER_CODEC)),
    chosen=("chosen", _SILHOUETTE_CODEC),
    explained_variance=("explained_variance", JSON_LIST),
    silhouettes=("silhouettes", SequenceOf(_SILHOUETTE_CODEC)),
    agreements=("agreements", SequenceOf(_AGREEMENT_CODEC)),
    dendrogram=("dendrogram", _DENDROGRAM_CODEC),
)


def analyse_cohort(
    courses: Sequence[PatientCourse],
    *,
    components: int = DEFAULT_COMPONENTS,
    groups: int | None = None,
) -> CohortResult:
    """Cluster `courses` by their change in movement.

    If `groups` is None, use the group count with the highest silhouette score.
    """

    if not MIN_PATIENTS <= len(courses) <= MAX_PATIENTS:
        raise InputError(
            f"a cohort takes {MIN_PATIENTS} to {MAX_PATIENTS} patients who did the "
            f"same task at two visits; there are {len(courses)}"
        )
    changes, features = _compute_standardised_changes(courses)
    scores, singular_values, _ = np.linalg.svd(changes, full_matrices=False)
    points = scores * singular_values
    max_groups = min(MAX_GROUPS, len(courses) // 2)
    if groups and groups > max_groups:
        raise InputError(
            f"this cohort allows at most {max_groups}, got {groups}", field="groups"
        )
    components = min(components, len(singular_values))
    results = {}
    for component_count in {
        *range(1, min(MAX_COMPONENTS, len(singular_values)) + 1),
        components,
    }:
        distances = squareform(pdist(points[:, :component_count]))
        for group_count in range(2, max_groups + 1):
            labels, medoids = _fit_k_medoids(distances, group_count)
            sample_silhouettes = np.zeros(len(labels))
            if len(set(labels)) > 1:
                sample_silhouettes = silhouette_samples(
                    distances, labels, metric="precomputed"
                )
            results[
                SilhouetteScore(
                    component_count, group_count, float(sample_silhouettes.mean())
                )
            ] = labels, medoids, sample_silhouettes
    best_option = max(
        (
            option
            for option in results
            if option.components == components and groups in (None, option.groups)
        ),
        key=lambda option: option.silhouette,
    )
    labels, medoids, sample_silhouettes = results[best_option]
    # Number the groups by the medoid's change: group 1 changed least.
    medoid_changes = changes[medoids].mean(axis=1)
    group_numbers = np.argsort(np.argsort(medoid_changes))[labels] + 1
    members = [
        CohortMember(
            course.before.patient,
            int(group_numbers[i]),
            i in medoids,
            float(sample_silhouettes[i]),
            *points[i, :2].tolist(),
        )
        for i, course in enumerate(courses)
    ]
    return CohortResult(
        members=members,
        chosen=best_option,
        explained_variance=(singular_values**2 / (singular_values**2).sum())[
            :MAX_COMPONENTS
        ].tolist(),
        silhouettes=list(results),
        agreements=_compute_agreements(courses, group_numbers.tolist()),
        dendrogram=_build_dendrogram(changes, features),
    )


def _compute_standardised_changes(
    courses: Sequence[PatientCourse],
) -> tuple[Doubles, list[str]]:
    """Return the standardised DTW distances, (patients, series), and the series names.

    A task that a patient lacks is imputed with the mean distance.
    """
    distances = np.full((len(courses), len(MobilityTask), len(SERIES_NAMES)), np.nan)
    for row, course in zip(distances, courses, strict=True):
        for task in course.tasks:
            row[list(MobilityTask).index(task)] = compute_dtw_distances(
                course.before.performances[task][-1].series,
                course.after.performances[task][-1].series,
            )
    table = distances.reshape(len(courses), -1)
    centre, scale = fit_standardiser(table)
    if not (has_variance := np.isfinite(scale)).any():
        raise InputError("all patients changed alike, so there are no groups to find")
    names = [f"{task.label}: {name}" for task in MobilityTask for name in SERIES_NAMES]
    changes = np.nan_to_num((table - centre) / scale)[:, has_variance]
    return changes, [names[column] for column in np.flatnonzero(has_variance)]


def _fit_k_medoids(distances: Doubles, group_count: int) -> tuple[Ints, Ints]:

    result = kmedoids.fasterpam(
        distances, group_count, init="build", n_cpu=1, random_state=0
    )
    return result.labels.astype(np.intp), result.medoids.astype(np.intp)


def _compute_agreements(
    courses: Sequence[PatientCourse], groups: Sequence[int]
) -> list[GroupingAgreement]:

    groupings: dict[str, dict[int, int]] = {MOVEMENT_GROUPING: dict(enumerate(groups))}
    for patient, course in enumerate(courses):
        for name, group in _assign_clinical_groups(course).items():
            groupings.setdefault(name, {})[patient] = group
    agreements = []
    for first, second in combinations(groupings, 2):
        common_patients = groupings[first].keys() & groupings[second].keys()
        label_pair = [
            [groupings[name][patient] for patient in common_patients]
            for name in (first, second)
        ]
        # Skip a grouping with a single group, for which agreement is not meaningful.
        if len(common_patients) >= MIN_PATIENTS and all(
            len(set(labels)) > 1 for labels in label_pair
        ):
            rand_indices = (
                float(rand_score(*label_pair)),
                float(adjusted_rand_score(*label_pair)),
            )
            agreements.append(
                GroupingAgreement(first, second, len(common_patients), *rand_indices)
            )
    return agreements


def _assign_clinical_groups(course: PatientCourse) -> dict[str, int]:
    groups = {}
    if (change := course.weight_change_pct) is not None:
        groups["change in weight"] = int(change > STABLE_WEIGHT_PCT) - int(
            change < -STABLE_WEIGHT_PCT
        )
    for rater, grade_change in course.ecog_changes.items():
        groups[f"change in {rater} ECOG"] = int(np.sign(grade_change))
    if course.hospital_visits is not None:
        groups["unplanned hospital visits"] = min(course.hospital_visits, 2)
    return groups


def _build_dendrogram(changes: Doubles, features: list[str]) -> Dendrogram:

    tree = linkage(changes.T, method="average")
    merges = [(int(left), int(right), float(height)) for left, right, height, _ in tree]
    return Dendrogram(features, leaves_list(tree).tolist(), merges)
