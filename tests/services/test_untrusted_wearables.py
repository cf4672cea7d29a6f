"""Visits whose wearable data is replayed, looped or timed by a wrong clock."""

from dataclasses import replace

import numpy as np
import pytest

from carelens.core.clock import MINUTE_US, SECOND_US, from_us, to_us
from carelens_services.platform.jobs.kinds import JobKind
from harness.agency import open_agency
from harness.visits import (
    BOTH_TASKS_SCRIPT,
    ENROLMENT_SCRIPT,
    VISIT_START,
    VisitScenario,
    from_minutes,
    simulate_imu_samples,
)
from tests.engines.activity.simulated_data import loop_samples, transform_channels

LATER_START = VISIT_START + from_minutes(180)
CONFIRMED, NO_DATA = ["confirmed"] * 2, ["no_data"] * 2


@pytest.fixture
def scenario(tmp_path, sqlite_url, clock):
    """A visit scenario on SQLite only."""
    with open_agency(tmp_path, sqlite_url) as agency:
        visit_scenario = VisitScenario(agency)
        visit_scenario.add_pool_model()
        yield visit_scenario


def attend_with_samples(scenario, samples, start):
    time_us = samples.time_us - samples.time_us[0] + to_us(start)
    scenario.wearable.send_samples(replace(samples, time_us=time_us, texts={}))
    return scenario.attend_visit(None, start)


def get_result(scenario, visit_id):
    [attendance] = scenario.get_visit(visit_id)["attendances"]
    return scenario.get_task_values(visit_id, "verdict"), attendance["concerns"]


def test_a_trimmed_noisy_replay_goes_to_review_and_its_original_stays(visit_scenario):
    rng, samples = (
        np.random.default_rng(0),
        simulate_imu_samples(BOTH_TASKS_SCRIPT, VISIT_START),
    )
    original = attend_with_samples(visit_scenario, samples, VISIT_START)
    noisy_samples = transform_channels(
        samples.select_rows(slice(37, None)),
        "",
        lambda _, values: rng.normal(values, 0.05),
    )
    replay = attend_with_samples(visit_scenario, noisy_samples, LATER_START)
    visit_scenario.coordinator.post(f"/visits/{original}/rescore")
    visit_scenario.agency.run_jobs()

    assert get_result(visit_scenario, original) == (CONFIRMED, [])
    assert get_result(visit_scenario, replay) == (NO_DATA, ["repeated_data"])
    assert visit_scenario.list_review_ids() == [replay]
    assert visit_scenario.get_visit(replay)["grade"] == "unverified"


def test_a_replay_into_an_earlier_visit_is_not_confirmed(scenario):
    samples = simulate_imu_samples(BOTH_TASKS_SCRIPT, VISIT_START)
    attend_with_samples(scenario, samples, LATER_START)
    replay = attend_with_samples(scenario, samples, VISIT_START)

    assert get_result(scenario, replay) == (NO_DATA, ["repeated_data"])
    scenario.post_decision(replay, None, "missed")
    assert scenario.list_review_ids().count(replay) == 0


def test_an_enrolment_sent_as_a_visit_is_not_confirmed(scenario):
    enrolment = simulate_imu_samples(
        ENROLMENT_SCRIPT, VISIT_START - from_minutes(600), labelled=True
    )
    scenario.wearable.send_samples(enrolment)
    scenario.agency.run_jobs()

    visit = attend_with_samples(scenario, enrolment, VISIT_START)

    assert get_result(scenario, visit) == (NO_DATA, ["repeated_data"])


def test_a_looped_clip_goes_to_review(scenario):
    samples = simulate_imu_samples([("feeding", 5)], VISIT_START)
    visit = attend_with_samples(scenario, loop_samples(samples, 60), VISIT_START)

    assert get_result(scenario, visit) == (NO_DATA, ["repeated_data"])


def test_equal_samples_at_two_homes_confirm_neither_visit(scenario):
    first_visit = scenario.attend_visit(BOTH_TASKS_SCRIPT)
    agency = scenario.agency
    scenario.caregiver = agency.add_caregiver("Dana Reyes")
    scenario.resident_id = agency.add_resident(address="9 Oak Lane")
    scenario.wearable = agency.add_device("imu", caregiver_id=scenario.caregiver.id)
    second_visit = scenario.attend_visit(BOTH_TASKS_SCRIPT)

    for visit in (first_visit, second_visit):
        assert get_result(scenario, visit) == (NO_DATA, ["repeated_data"])


def push_minutes(scenario, clock, samples, arrival_us):
    """Post each minute of `samples` at `arrival_us(the end of that minute)`."""
    for start_us in range(samples.time_us[0], samples.time_us[-1], MINUTE_US):
        clock.move_to(from_us(arrival_us(start_us + MINUTE_US)))
        scenario.wearable.send_samples(
            samples.slice_by_time(start_us, start_us + MINUTE_US)
        )


@pytest.mark.parametrize(
    ("lag_minutes", "expected_text"),
    [
        (60, "about 60 minutes slow"),
        (5, "about 5 minutes slow"),
        (-3, "about 3 minutes fast"),
    ],
)
def test_a_live_watch_with_a_wrong_clock_gives_no_data_and_an_alert(
    scenario, clock, lag_minutes, expected_text
):
    # By the watch's clock the visit has no task: they were done at another time.
    samples = simulate_imu_samples([("other", 480)], VISIT_START)
    push_minutes(
        scenario, clock, samples, lambda end_us: end_us + lag_minutes * MINUTE_US
    )
    visit = scenario.attend_visit(None)
    scenario.agency.run_jobs(JobKind.WATCH_VISITS)

    assert get_result(scenario, visit) == (NO_DATA, [])
    assert expected_text in scenario.get_task_values(visit, "explanation")[0]
    assert expected_text in scenario.coordinator.get_page(
        f"/devices/{scenario.wearable.id}"
    )


def test_a_backlog_that_arrives_an_hour_late_is_audited(scenario, clock):
    samples = simulate_imu_samples(BOTH_TASKS_SCRIPT, VISIT_START)
    # One batch a second, across the boundary between two contact slots.
    first_arrival_us = to_us(VISIT_START) + 60 * MINUTE_US - 3 * SECOND_US
    push_minutes(
        scenario,
        clock,
        samples,
        lambda end_us: first_arrival_us + (end_us - to_us(VISIT_START)) // 60,
    )

    assert get_result(scenario, scenario.attend_visit(None)) == (CONFIRMED, [])
