"""Results by phone and by hand, and what counts as a change."""

from dataclasses import replace

import numpy as np
import pytest

from carelens.core.clock import to_us
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.health.assessments import estimates
from harness.mobility import AssessmentScenario, get_time_days_ago, simulate_motion_rows


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.fixture
def scenario(clock, agency):
    return AssessmentScenario(agency)


@pytest.fixture
def ada(scenario):
    return scenario.agency.add_resident()


@pytest.mark.parametrize(
    ("task", "usual_s", "slow_s", "source"),
    [
        ("tug", 9, 13, "STEADI"),
        ("walk_4m", 3.5, 5.5, "EWGSOP2"),
        ("chair_rises", 11, 16, "EWGSOP2"),
    ],
)
def test_a_timed_result_is_flagged_alerts_and_is_exported(
    scenario, ada, task, usual_s, slow_s, source
):
    usual_id = scenario.add_time(ada, usual_s, 20, task, by_stopwatch=True)
    slow_id = scenario.add_time(ada, slow_s, 0, task, by_stopwatch=True)

    assert scenario.get_assessment(usual_id)["review"]["flags"] == []
    assert source in scenario.get_assessment(slow_id)["review"]["flags"][0]["source"]
    assert scenario.list_alert_kinds() == ["mobility_decline"]
    bundle = scenario.clinician.get(f"/fhir/health?resident_id={ada}")
    resources = {
        entry["resource"]["id"]: entry["resource"] for entry in bundle["entry"]
    }
    assert resources[slow_id]["method"] == {"text": "Stopwatch"}
    expected_value = 4 / slow_s if task == "walk_4m" else slow_s
    assert resources[slow_id]["valueQuantity"]["value"] == pytest.approx(
        expected_value, abs=0.01
    )


@pytest.mark.parametrize(
    ("typed_s", "headline"), [(11, "First result"), (20, "Slower, by another method")]
)
def test_a_change_of_method_raises_no_alert(scenario, ada, typed_s, headline):
    phone_id = scenario.add_time(ada, None, 20, motion=simulate_motion_rows(8.5))
    typed_id = scenario.add_time(ada, typed_s)

    phases = scenario.get_assessment(phone_id)["measured"]["phases"]
    assert [phase["name"] for phase in phases] == [
        "rise",
        "walk",
        "turn",
        "return",
        "sit",
    ]
    assert scenario.get_assessment(typed_id)["review"]["headline"] == headline
    assert scenario.list_alerts() == []


def test_the_trials_of_one_visit_are_one_result(scenario, ada):
    first_ids = [
        scenario.add_time(ada, s, 10 - n / 300) for n, s in enumerate((8, 9, 14))
    ]
    assert scenario.list_alerts() == []
    assert {scenario.get_assessment(id)["review"]["summary"] for id in first_ids} == {
        "Did the timed up and go in 9.0 s (typed result), as the median of 3 trials. "
        "There is no like result to compare with yet."
    }

    review = scenario.get_assessment(scenario.add_time(ada, 9.5))["review"]
    assert (review["earlier"], review["changes"][0]["usual"]) == (1, 9)


def test_a_corrected_date_reorders_the_results(scenario, ada):
    scenario.add_time(ada, 9, 5)
    slow_id = scenario.add_time(ada, 14)
    assert scenario.list_alert_kinds() == ["mobility_decline"]

    path = f"/assessments/{slow_id}"
    scenario.clinician.patch(
        path, {"recorded_at": str(get_time_days_ago(-2))}, status=422
    )
    scenario.clinician.patch(path, {"recorded_at": str(get_time_days_ago(30))})

    assert scenario.list_alerts() == []


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"task": "tug"}, "duration_s"),
        ({"task": "tug", "duration_s": 0.2}, "duration_s"),
        ({"task": "chair_to_table", "duration_s": 9}, "task"),
        ({"task": "walk_4m", "motion": [[0] * 7]}, "task"),
    ],
)
def test_an_impossible_result_is_refused_by_field(scenario, ada, body, field):
    problem = scenario.clinician.post(
        "/assessments", {"resident_id": ada, **body}, status=422
    )

    assert problem["errors"][0]["field"] == field


def test_an_incomplete_recording_shows_its_parts_and_is_no_result(scenario, ada):
    start_us = to_us(get_time_days_ago(0))
    samples = simulate_recording(
        MobilityTask.TUG, frailty=0.2, seed=0, start_us=start_us
    ).samples
    scenario.kinect.send_samples(
        samples.select_rows(slice(0, 2 * len(samples) // 3)),
        task="tug",
        resident_id=ada,
    )

    [id] = scenario.list_assessment_ids()
    assessment = scenario.get_assessment(id)

    assert (assessment["state"], assessment["review"]) == ("refused", None)
    assert assessment["measured"]["measures"]["end_s"] is None
    page = scenario.clinician.get_page(f"/assessments/{id}")
    assert "missing: sit" in page
    assert "Walking speed" in page


def test_a_tenth_of_the_weight_lost_over_eighteen_months_alerts(scenario, ada):
    for age_days, weight_kg in ((545, 70), (360, 67), (180, 64), (0, 61)):
        scenario.add_record(ada, "weights", age_days, weight_kg=weight_kg)

    assert "from 70 to 61 kg" in scenario.list_alerts()[0]["summary"]


def test_a_grade_is_withheld_for_an_unfamiliar_recording_or_a_low_probability(
    scenario, ada, monkeypatch
):
    scenario.add_rated_residents()
    familiar_id = scenario.add_assessment(ada, 0.62, 3, "walk")
    assert scenario.get_assessment(familiar_id)["review"]["estimates"]

    start_us = to_us(get_time_days_ago(0))
    samples = simulate_recording(
        MobilityTask.WALK, frailty=0.1, seed=0, start_us=start_us
    ).samples
    noise = np.random.default_rng(0).normal(
        0, 0.04, (len(samples.numbers), len(samples))
    )
    numbers = {
        name: values + row.astype(np.float32)
        for (name, values), row in zip(samples.numbers.items(), noise, strict=True)
    }
    scenario.kinect.send_samples(
        replace(samples, numbers=numbers), task="walk", resident_id=ada
    )
    review = scenario.get_assessment(scenario.clinician.get("/assessments")[0]["id"])[
        "review"
    ]
    assert review["estimates"] == []
    assert "unlike those" in review["withheld"]["physician"]
    assert "No grade is given" in scenario.clinician.get_page(
        f"/residents/{ada}/mobility"
    )

    monkeypatch.setattr(estimates, "MIN_PROBABILITY", 1)
    scenario.clinician.post(f"/residents/{ada}/estimates")
    review = scenario.get_assessment(familiar_id)["review"]
    assert "cannot tell" in review["withheld"]["physician"]


def test_an_ecog_rating_has_an_interpretation(scenario, ada):
    scenario.add_rating(ada, 2)

    bundle = scenario.clinician.get(f"/fhir/health?resident_id={ada}")

    [rating] = [
        e["resource"]
        for e in bundle["entry"]
        if "valueCodeableConcept" in e["resource"]
    ]
    assert rating["interpretation"] == [rating["valueCodeableConcept"]]
    assert rating["interpretation"][0]["coding"][0]["code"] == "LA9624-3"
