from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carelens.core.errors import InputError
from carelens.engines.mobility.cohort import PatientCourse, analyse_cohort
from carelens.engines.mobility.dtw import compute_dtw_distances
from carelens.engines.mobility.evaluation import evaluate_predictions
from carelens.engines.mobility.features import (
    FeatureSet,
    extract_features,
    select_references,
)
from carelens.engines.mobility.grades import merge_rare_grades
from carelens.engines.mobility.model import MobilityModel
from carelens.engines.mobility.performance import MobilityVisit, TaskPerformance
from carelens.engines.mobility.preparation import prepare_recording
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.engines.mobility.training import ENSEMBLES, train_model

CHAIR, WALK, TUG = list(MobilityTask)[:3]


@cache
def simulate_visit(patient, frailty, seed=0, tasks=(CHAIR, WALK)):
    def simulate_performance(task):
        simulation = simulate_recording(
            task, frailty=frailty, seed=100 * patient + seed
        )
        return TaskPerformance.from_recording(
            prepare_recording(simulation.samples, task)
        )

    return MobilityVisit(
        str(patient), {task: [simulate_performance(task)] for task in tasks}
    )


def build_training_set():
    """Return visits and labels of 12 patients seen twice; odd ids are frail."""
    visits = [
        simulate_visit(n, 0.5 * (n % 2) + n / 60, seed)
        for n in range(12)
        for seed in (0, 1)
    ]
    return visits, ["frail" if int(visit.patient) % 2 else "fit" for visit in visits]


def build_healthy_references():
    return select_references([simulate_visit(n, 0) for n in (50, 51, 52)])


def compute_reference_dtw(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, 0] = 0
    for i, j in np.ndindex(len(a), len(b)):
        min_cost = min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
        cost[i + 1, j + 1] = min_cost + (float(a[i]) - float(b[j])) ** 2
    return cost[-1, -1] ** 0.5


@given(st.integers(1, 12), st.integers(1, 12), st.sampled_from([1, 53, 106]))
def test_dtw_equals_the_textbook_recurrence(n, m, series):
    rng = np.random.default_rng([n, m])
    first, second = (rng.normal(size=(k, series)).astype(np.float32) for k in (n, m))
    expected = [
        compute_reference_dtw(a, b) for a, b in zip(first.T, second.T, strict=True)
    ]
    assert compute_dtw_distances(first, second) == pytest.approx(expected, rel=1e-5)


def test_a_visit_has_106_distances_and_none_to_its_own_patient():
    references = select_references([simulate_visit(1, 0.5)])
    rows = extract_features(
        [simulate_visit(1, 0.5), simulate_visit(2, 0.5)], [CHAIR, WALK], references
    )[FeatureSet.DTW]
    assert np.isfinite(rows).sum(axis=1).tolist() == [0, 106]


@pytest.mark.parametrize("recipe", ENSEMBLES)
def test_each_configuration_learns_frailty_and_round_trips_through_bytes(recipe):
    trained_model = train_model(
        *build_training_set(),
        build_healthy_references(),
        ensembles={recipe: ENSEMBLES[recipe]},
    ).model
    model = MobilityModel.from_bytes(trained_model.to_bytes())
    held_out_visits = [simulate_visit(20, 0.05), simulate_visit(21, 0.6)]
    probabilities = model.predict(held_out_visits)
    assert [model.labels[n] for n in probabilities.argmax(axis=1)] == ["fit", "frail"]
    assert probabilities == pytest.approx(trained_model.predict(held_out_visits))


def test_it_works_with_no_references_and_with_a_task_missing():
    model = train_model(*build_training_set()).model
    assert model.evaluation.is_reliable
    probabilities = model.predict(
        [simulate_visit(21, 0.6, tasks=(WALK,)), simulate_visit(20, 0.1, 0, (CHAIR,))]
    )
    assert probabilities.argmax(axis=1).tolist() == [1, 0]
    assert not model.can_predict(simulate_visit(21, 0.6, tasks=(TUG,)))


def test_labels_that_only_tell_patients_apart_score_like_chance():
    """Each patient's visits are identical, so a fold that leaked would score 100%."""
    visits, rng = (
        [simulate_visit(n, 0.3) for n in range(12)] * 3,
        np.random.default_rng(0),
    )
    results = [
        train_model(visits, list(rng.permutation(["a", "b"] * 6)) * 3).model.evaluation
        for _ in range(10)
    ]
    assert np.mean([result.accuracy for result in results]) < 0.65
    assert sum(result.is_reliable for result in results) <= 1


@pytest.mark.parametrize(("patient_count", "is_trustworthy"), [(6, False), (8, True)])
def test_a_perfect_score_on_a_few_patients_is_not_enough(patient_count, is_trustworthy):
    classes = np.tile([0, 1], patient_count)
    result = evaluate_predictions(
        np.eye(2)[classes], classes, np.arange(patient_count).repeat(2)
    )
    assert (result.accuracy, result.majority_accuracy) == (1, 0.5)
    assert result.is_reliable is is_trustworthy


def test_training_on_a_single_label_is_rejected():
    with pytest.raises(InputError, match="different labels"):
        train_model(build_training_set()[0], ["fit"] * 24)


@pytest.mark.parametrize(
    ("counts", "labels"),
    [
        ((9, 9, 2, 1, 0), ["ECOG 0", "ECOG 1 or worse"]),
        ((1, 9, 9, 0, 0), ["ECOG 0 to 1", "ECOG 2 or worse"]),
        ((5, 5, 5, 5, 5), [f"ECOG {grade}" for grade in range(5)]),
        ((30, 4, 0, 0, 0), ["ECOG 0 or worse"]),
    ],
)
def test_rare_grades_join_their_neighbours(counts, labels):
    grades = np.arange(5).repeat(counts).tolist()
    bands = merge_rare_grades(grades, list(map(str, range(len(grades)))))
    assert [band.label for band in bands] == labels


def build_courses(patient_count):
    """Return patient courses in which the first four decline and lose weight.

    Hospital visits are uncorrelated with decline.
    """
    return [
        PatientCourse(
            simulate_visit(n, 0.1),
            simulate_visit(n, 0.7 if n < 4 else 0.1, 1),
            weight_change_pct=-2.5 if n < 4 else -1.5,
            ecog_changes={"physician": int(n < 4)},
            hospital_visits=n % 2,
        )
        for n in range(patient_count)
    ]


def test_the_cohort_separates_those_who_declined():
    cohort = analyse_cohort(build_courses(12))
    assert [member.group for member in cohort.members] == [2] * 4 + [1] * 8
    agreements = {
        agreement.second: agreement
        for agreement in cohort.agreements
        if agreement.first == "movement groups"
    }
    assert agreements["change in weight"].adjusted_rand_index == 1
    assert agreements["change in physician ECOG"].rand_index == 1
    assert agreements["unplanned hospital visits"].adjusted_rand_index < 0.1
    assert len(cohort.silhouettes) == 10 * 5
    assert sorted(cohort.dendrogram.order) == list(range(106))


def test_a_small_cohort_is_rejected():
    with pytest.raises(InputError, match="there are 5"):
        analyse_cohort(build_courses(5))
