from dataclasses import replace

import numpy as np
import pytest

from carelens.core.clock import to_us
from carelens.core.samples import Samples
from carelens_services.platform.jobs.kinds import JobKind
from harness.visits import (
    BOTH_TASKS_SCRIPT,
    NO_SWEEPING_SCRIPT,
    NOW,
    VISIT_START,
    from_minutes,
    simulate_imu_samples,
)


def test_a_visit_done_as_planned_needs_nobody(visit_scenario):
    visit = visit_scenario.attend_visit(
        BOTH_TASKS_SCRIPT, tasks=["feeding", "sweeping", "medication"]
    )

    assert visit_scenario.get_task_values(visit, "outcome") == [
        "confirmed",
        "confirmed",
        "self_reported",
    ]
    assert (
        visit_scenario.list_review_ids()
        == visit_scenario.list_review_ids("lower")
        == []
    )
    [audit] = visit_scenario.coordinator.get(f"/visits/{visit}/audits")
    [evidence] = audit["result"]["witnesses"]
    assert evidence["covered_share"] > 0.95
    assert evidence["model_name"] == "The agency's model, version 1"


def test_a_skipped_task_goes_to_review_and_counts_against_nobody(visit_scenario):
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)

    assert visit_scenario.get_task_values(visit, "verdict") == ["confirmed", "not_seen"]
    assert visit_scenario.get_task_values(visit, "outcome") == [
        "confirmed",
        "in_review",
    ]
    assert visit_scenario.list_review_ids() == [visit]


def test_a_task_adds_up_across_interruptions(visit_scenario):
    visit = visit_scenario.attend_visit(
        [("feeding", 45), ("other", 210), ("feeding", 45)], tasks=["feeding"]
    )

    assert visit_scenario.get_task_values(visit, "verdict") == ["confirmed"]


def test_a_task_not_learned_yet_is_self_reported_and_stays_out_of_the_lists(
    visit_scenario,
):
    tasks, marks = ["wiping_desk", "company"], {"company": None}
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT, tasks=tasks, marks=marks)

    assert visit_scenario.get_task_values(visit, "outcome") == [
        "self_reported",
        "not_ticked",
    ]
    assert (
        visit_scenario.list_review_ids()
        == visit_scenario.list_review_ids("lower")
        == []
    )


def test_rows_that_arrive_after_the_audit_have_it_done_again_by_the_same_model(
    visit_scenario,
):
    visit = visit_scenario.attend_visit(None)
    assert visit_scenario.get_task_values(visit, "verdict") == ["no_data", "no_data"]
    assert (
        visit_scenario.list_review_ids(),
        visit_scenario.list_review_ids("lower"),
    ) == ([], [visit])

    visit_scenario.add_pool_model()
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(BOTH_TASKS_SCRIPT, VISIT_START)
    )
    visit_scenario.agency.run_jobs()

    assert visit_scenario.get_task_values(visit, "verdict") == [
        "confirmed",
        "confirmed",
    ]
    assert visit_scenario.list_review_ids("lower") == []
    assert list_model_versions(visit_scenario, visit) == ["version 1", "version 1"]

    visit_scenario.coordinator.post(f"/visits/{visit}/rescore")
    visit_scenario.agency.run_jobs()
    assert list_model_versions(visit_scenario, visit)[0] == "version 2"


def list_model_versions(visit_scenario, visit):
    audits = visit_scenario.coordinator.get(f"/visits/{visit}/audits")
    return [audit["result"]["witnesses"][0]["model_name"][-9:] for audit in audits]


def test_devices_lying_on_a_table_give_no_data(visit_scenario):
    samples, rng = (
        simulate_imu_samples(BOTH_TASKS_SCRIPT, VISIT_START),
        np.random.default_rng(0),
    )
    still_channels = {
        name: (
            9.81 * name.endswith(("acc_z", "gravity_z"))
            + rng.normal(0, 0.004, len(samples))
        ).astype(np.float32)
        for name in samples.numbers
    }
    visit_scenario.wearable.send_samples(replace(samples, numbers=still_channels))

    assert visit_scenario.get_task_values(
        visit_scenario.attend_visit(None), "verdict"
    ) == ["no_data", "no_data"]


def test_acceleration_in_g_is_named_and_never_scored(visit_scenario):
    samples = simulate_imu_samples(BOTH_TASKS_SCRIPT, VISIT_START)
    channels_in_g = {
        name: values / np.float32(9.81) for name, values in samples.numbers.items()
    }
    visit_scenario.wearable.send_samples(replace(samples, numbers=channels_in_g))
    visit = visit_scenario.attend_visit(None)

    assert visit_scenario.get_task_values(visit, "verdict") == ["no_data", "no_data"]
    assert "in g" in visit_scenario.get_task_values(visit, "explanation")[0]


def test_separate_devices_with_the_vests_clock_off_give_the_same_verdicts(
    visit_scenario,
):
    samples = simulate_imu_samples(NO_SWEEPING_SCRIPT, VISIT_START)
    for placement, offset_us in [
        ("chest", 2_400_000),
        ("left_wrist", 0),
        ("right_wrist", 70_000),
    ]:
        assignee = {"caregiver_id": visit_scenario.caregiver.id, "placement": placement}
        device_channels = {
            name.removeprefix(f"{placement}_"): values
            for name, values in samples.numbers.items()
            if name.startswith(placement)
        }
        visit_scenario.agency.add_device("imu", **assignee).send_samples(
            Samples(samples.time_us + offset_us, device_channels)
        )

    assert visit_scenario.get_task_values(
        visit_scenario.attend_visit(None), "verdict"
    ) == ["confirmed", "not_seen"]


def test_either_caregivers_evidence_counts(visit_scenario):
    second_caregiver = visit_scenario.agency.add_caregiver("Sam Second")
    visit = visit_scenario.plan_visit(
        caregivers=[visit_scenario.caregiver, second_caregiver]
    )
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(NO_SWEEPING_SCRIPT, VISIT_START)
    )
    sweeping_samples = simulate_imu_samples(
        [("sweeping", 100), ("other", 200)], VISIT_START, person_seed=1
    )
    visit_scenario.agency.add_device(
        "imu", caregiver_id=second_caregiver.id
    ).send_samples(sweeping_samples)
    for caregiver in (visit_scenario.caregiver, second_caregiver):
        visit_scenario.post_check_event(
            visit, "check-in", VISIT_START, caregiver=caregiver
        )
        visit_scenario.post_check_event(
            visit, "check-out", VISIT_START + from_minutes(5), caregiver=caregiver
        )
    visit_scenario.agency.run_jobs()

    assert visit_scenario.get_task_values(visit, "verdict") == [
        "confirmed",
        "confirmed",
    ]
    [audit] = second_caregiver.get(f"/visits/{visit}/audits")
    assert [w["caregiver_id"] for w in audit["result"]["witnesses"]] == [
        second_caregiver.id
    ]
    attendances_by_id = {
        a["caregiver"]["id"]: a
        for a in second_caregiver.get(f"/visits/{visit}")["attendances"]
    }
    assert attendances_by_id[visit_scenario.caregiver.id]["checked_in_at"] is None


def get_windows_min(visit_scenario, visit):
    result = visit_scenario.coordinator.get(f"/visits/{visit}/audits")[0]["result"]
    windows_min = (
        np.array(result["witnesses"][0]["windows"]) - to_us(VISIT_START)
    ) / 60e6
    return windows_min.tolist()


def test_with_no_check_out_evidence_ends_at_the_next_check_in_or_an_hour_past(
    visit_scenario,
):
    first_visit, second_visit = (
        visit_scenario.plan_visit(),
        visit_scenario.plan_visit(VISIT_START + from_minutes(40)),
    )
    visit_scenario.post_check_event(first_visit, "check-in", VISIT_START)
    visit_scenario.agency.run_jobs()
    assert get_windows_min(visit_scenario, first_visit) == [[0, 90]]

    visit_scenario.post_check_event(
        second_visit, "check-in", VISIT_START + from_minutes(40)
    )
    visit_scenario.agency.run_jobs()

    assert (
        get_windows_min(visit_scenario, first_visit),
        get_windows_min(visit_scenario, second_visit),
    ) == ([[0, 40]], [[40, 130]])
    assert visit_scenario.get_visit(first_visit)["attendances"][0]["concerns"] == [
        "no_check_out"
    ]


def test_overlapping_time_counts_for_one_visit_and_the_other_is_uncertain(
    visit_scenario,
):
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(
            [("other", 120), *BOTH_TASKS_SCRIPT, ("other", 180)], VISIT_START
        )
    )
    outer_visit = visit_scenario.plan_visit()
    visit_scenario.post_check_event(outer_visit, "check-in", VISIT_START)
    visit_scenario.post_check_event(
        outer_visit, "check-out", VISIT_START + from_minutes(10)
    )
    visit_scenario.agency.run_jobs()
    assert visit_scenario.get_task_values(outer_visit, "verdict") == [
        "confirmed",
        "confirmed",
    ]

    inner_visit = visit_scenario.attend_visit(None, VISIT_START + from_minutes(2))

    assert get_windows_min(visit_scenario, outer_visit) == [[0, 2], [7, 10]]
    assert visit_scenario.get_task_values(inner_visit, "verdict") == [
        "confirmed",
        "confirmed",
    ]
    assert visit_scenario.get_task_values(outer_visit, "verdict") == [
        "uncertain",
        "uncertain",
    ]


def test_correcting_who_had_a_device_rescores_both_people(visit_scenario):
    visit = visit_scenario.attend_visit(BOTH_TASKS_SCRIPT)
    other_caregiver = visit_scenario.agency.add_caregiver("Sam Second")
    assignee = {"caregiver_id": other_caregiver.id, "starts_at": "2026-03-10T00:00"}
    visit_scenario.coordinator.post(
        f"/devices/{visit_scenario.wearable.id}/assignments", assignee
    )
    visit_scenario.agency.run_jobs()

    assert visit_scenario.get_task_values(visit, "verdict") == ["no_data", "no_data"]


@pytest.mark.parametrize(("is_sending", "expected_count"), [(True, 0), (False, 1)])
def test_a_wearable_is_expected_only_during_a_visit(
    visit_scenario, clock, is_sending, expected_count
):
    visit = visit_scenario.plan_visit(NOW)
    visit_scenario.post_check_event(visit, "check-in", NOW)
    clock.shift(from_minutes(12))
    if is_sending:
        visit_scenario.wearable.send_samples({"time": [], "channels": {}})
    visit_scenario.agency.run_jobs(JobKind.WATCH_VISITS)
    assert len(visit_scenario.coordinator.get("/alerts")) == expected_count

    clock.shift(from_minutes(90))
    visit_scenario.agency.run_jobs(JobKind.WATCH_VISITS)

    assert visit_scenario.coordinator.get("/alerts") == []
    assert visit_scenario.get_visit(visit)["stage"] == "over"
    assert visit_scenario.list_review_ids() == [visit]
