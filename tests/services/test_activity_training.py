from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from harness.visits import (
    BOTH_TASKS_SCRIPT,
    ENROLMENT_SCRIPT,
    NOW,
    VISIT_START,
    VisitScenario,
    from_minutes,
    simulate_imu_samples,
)

LAST_WEEK = VISIT_START - timedelta(days=7)


@pytest.fixture
def visit_scenario(clock, agency):
    return VisitScenario(agency)


def list_model_versions(visit_scenario):
    models = visit_scenario.agency.admin.get("/models")
    return sorted((m["kind"], m["version"]) for m in models if "activity" in m["kind"])


def enrol_caregiver(
    visit_scenario, name, person_seed, transform=lambda samples: samples
):
    caregiver = visit_scenario.agency.add_caregiver(name)
    samples = transform(
        simulate_imu_samples(ENROLMENT_SCRIPT, LAST_WEEK, person_seed, labelled=True)
    )
    visit_scenario.agency.add_device("imu", caregiver_id=caregiver.id).send_samples(
        samples
    )
    return caregiver


def test_labels_train_a_pool_and_own_models_and_one_more_retrains_only_its_own(
    visit_scenario,
):
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(ENROLMENT_SCRIPT, LAST_WEEK, labelled=True)
    )
    enrol_caregiver(visit_scenario, "Sam Second", 1)
    enrol_caregiver(visit_scenario, "Tess Third", 2)
    visit_scenario.agency.run_jobs()
    assert list_model_versions(visit_scenario) == [("activity", 1)] * 3 + [
        ("activity_pool", 1)
    ]

    visit_scenario.wearable.send_samples(
        simulate_imu_samples(
            [("feeding", 30)], LAST_WEEK + from_minutes(60), labelled=True
        )
    )
    visit_scenario.agency.run_jobs()

    assert list_model_versions(visit_scenario) == [("activity", 1)] * 3 + [
        ("activity", 2),
        ("activity_pool", 1),
    ]
    assert visit_scenario.get_task_values(
        visit_scenario.attend_visit(BOTH_TASKS_SCRIPT), "verdict"
    ) == ["confirmed", "confirmed"]


def test_a_visit_waits_for_the_first_model_and_is_never_part_of_its_training(
    visit_scenario,
):
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(BOTH_TASKS_SCRIPT, VISIT_START, labelled=True)
    )
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(ENROLMENT_SCRIPT, LAST_WEEK, labelled=True)
    )
    visit_scenario.agency.run_jobs()

    visit = visit_scenario.attend_visit(None)

    newest_result, first_result = (
        a["result"] for a in visit_scenario.coordinator.get(f"/visits/{visit}/audits")
    )
    assert [finding["verdict"] for finding in first_result["findings"]] == [None, None]
    assert (
        newest_result["witnesses"][0]["model_name"] == "The agency's model, version 2"
    )
    assert visit_scenario.get_task_values(visit, "verdict") == [
        "confirmed",
        "confirmed",
    ]


def test_one_persons_faulty_device_is_reported_and_blocks_no_other_training(
    visit_scenario,
):
    def convert_to_g(samples):
        scaled_channels = {k: v / np.float32(9.81) for k, v in samples.numbers.items()}
        return replace(samples, numbers=scaled_channels)

    visit_scenario.wearable.send_samples(
        simulate_imu_samples(ENROLMENT_SCRIPT, LAST_WEEK, labelled=True)
    )
    faulty_caregiver = enrol_caregiver(visit_scenario, "Sam Second", 1, convert_to_g)
    visit_scenario.agency.run_jobs()

    [alert] = visit_scenario.coordinator.get("/alerts")
    assert alert["subject_id"] == faulty_caregiver.id
    assert "in g" in alert["summary"]
    assert list_model_versions(visit_scenario) == [("activity_pool", 1)]


def test_a_task_that_devices_label_joins_the_catalogue(visit_scenario):
    visit_scenario.wearable.send_samples(
        simulate_imu_samples([("Brushing Hair", 20)], LAST_WEEK, labelled=True)
    )
    visit_scenario.agency.run_jobs()

    tasks = {
        task["key"]: task["name"] for task in visit_scenario.coordinator.get("/tasks")
    }
    assert tasks["brushing_hair"] == "Brushing hair"
    assert list_model_versions(visit_scenario) == []


def test_enrolment_counts_a_recording_once_its_samples_have_arrived(
    visit_scenario, clock
):
    caregiver, path = (
        visit_scenario.caregiver,
        f"/caregivers/{visit_scenario.caregiver.id}",
    )
    caregiver.post(f"{path}/enrolment/take", {"task": "medication"}, status=422)
    caregiver.post(f"{path}/enrolment/take", {"task": "feeding"})
    caregiver.post(f"{path}/enrolment/take/stop", status=409)
    clock.move_to(NOW + from_minutes(1))
    label = caregiver.post(f"{path}/enrolment/take/stop")

    def get_enrolment_status():
        enrolment = caregiver.get(f"{path}/enrolment")
        [feeding] = [task for task in enrolment["tasks"] if task["task"] == "feeding"]
        return feeding["recordings"], enrolment["wearables"][0]["is_sending"]

    assert get_enrolment_status() == (0, False)
    visit_scenario.wearable.send_samples(simulate_imu_samples([("feeding", 60)], NOW))
    assert get_enrolment_status() == (1, True)
    visit_scenario.agency.add_caregiver("Sam Second").get(
        f"{path}/enrolment", status=404
    )
    caregiver.delete(f"{path}/labels/{label['id']}")
    assert get_enrolment_status() == (0, True)


def test_a_rolled_back_model_stays_out_of_use_until_it_is_restored(visit_scenario):
    visit_scenario.add_pool_model()
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(ENROLMENT_SCRIPT, LAST_WEEK, labelled=True)
    )
    visit_scenario.agency.run_jobs()
    admin = visit_scenario.agency.admin
    newest_model_id = admin.get("/models?kind=activity_pool")[0]["id"]

    def list_published_flags():
        visit_scenario.agency.run_jobs()
        return [model["published"] for model in admin.get("/models?kind=activity_pool")]

    admin.post(f"/models/{newest_model_id}/rollback")
    assert list_published_flags() == [False, True]
    admin.delete(f"/models/{newest_model_id}/rollback")
    assert list_published_flags() == [True, True]
