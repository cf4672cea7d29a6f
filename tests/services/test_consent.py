import pytest

from carelens.core.clock import get_utc_now, to_us
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.formats.samples_csv import encode_samples_csv
from carelens_services.ingest.authentication import authenticate_devices
from carelens_services.ingest.parsing import parse_batch
from carelens_services.ingest.schemas import IngestOptions
from carelens_services.ingest.storage import store_batches
from carelens_services.platform.jobs.kinds import JobKind
from harness.visits import (
    BOTH_TASKS_SCRIPT,
    NO_SWEEPING_SCRIPT,
    NOW,
    VISIT_START,
    from_minutes,
    simulate_imu_samples,
)
from tests.support.home import HomeScenario, build_events, simulate_room_log, to_time_us
from tests.support.privacy import (
    count_samples,
    find_rows_containing,
    give_consent,
    withdraw_consent,
)


def send_and_count_accepted(camera, *datetimes):
    times = [sample_time.timestamp() for sample_time in datetimes]
    return camera.send_samples(
        {"time": times, "channels": {"motion": [1] * len(times)}}
    )["accepted"]


@pytest.fixture
def ada(clock, agency):
    return agency.add_resident()


def test_collection_stops_at_a_withdrawal_and_resumes_at_a_new_consent(
    agency, ada, clock
):
    path, camera = f"/residents/{ada}", agency.add_device("motion", resident_id=ada)
    assert agency.clinician.get(f"{path}/consent")["state"] == "missing"
    assert send_and_count_accepted(camera, NOW - from_minutes(9)) == 1

    withdraw_consent(agency, path)
    clock.shift(from_minutes(10))
    assert (
        send_and_count_accepted(camera, NOW - from_minutes(5), NOW + from_minutes(5))
        == 1
    )
    consent_body = {"given": True, "basis": "representative", "note": "Her son"}
    consent_status = agency.clinician.post(f"{path}/consent", consent_body)
    clock.shift(from_minutes(10))

    assert send_and_count_accepted(camera, NOW + from_minutes(6)) == 0
    assert send_and_count_accepted(camera, NOW + from_minutes(15)) == 1
    assert [
        (entry["given"], entry["basis"], entry["recorder"]["name"])
        for entry in consent_status["history"]
    ] == [
        (True, "representative", "Clinician"),
        (False, "spoken", "admin"),
    ]


def test_no_device_given_to_them_later_collects_and_theirs_can_be_handed_on(
    agency, ada, clock
):
    bob = agency.add_resident("Bob")
    ada_camera, bob_camera = (
        agency.add_device("motion", resident_id=resident_id)
        for resident_id in (ada, bob)
    )
    withdraw_consent(agency, f"/residents/{ada}")
    clock.shift(from_minutes(10))
    send_and_count_accepted(bob_camera, NOW + from_minutes(5))

    def assign_device(device, resident, status=None, **time_range):
        body = {"resident_id": resident, **time_range}
        agency.admin.post(f"/devices/{device.id}/assignments", body, status=status)

    device_body = {"name": "Another", "stream": "motion", "resident_id": ada}
    agency.admin.post("/devices", device_body, status=422)
    assign_device(bob_camera, ada, 409, starts_at=NOW.isoformat())
    assign_device(ada_camera, bob, 409, starts_at=NOW.isoformat())
    assign_device(bob_camera, ada)
    assign_device(ada_camera, bob)
    clock.shift(from_minutes(10))
    agency.run_jobs()

    assert [
        send_and_count_accepted(camera, NOW + from_minutes(15))
        for camera in (bob_camera, ada_camera)
    ] == [0, 1]
    assert send_and_count_accepted(ada_camera, NOW + from_minutes(5)) == 0
    assert count_samples(agency, bob_camera) == 1


def test_a_batch_in_flight_at_the_withdrawal_is_deleted(agency, ada, clock):
    camera = agency.add_device("motion", resident_id=ada)
    [stale_device] = authenticate_devices(agency.database, [camera.token])
    withdraw_consent(agency, f"/residents/{ada}")
    agency.run_jobs()

    body = f"time,motion\n{NOW.timestamp() - 60},1\n{NOW.timestamp() + 60},1\n"
    batch = parse_batch(agency.database, stale_device, body.encode(), IngestOptions())
    store_batches(agency.database, [batch])
    assert batch.response.accepted == 2
    agency.run_jobs()

    assert count_samples(agency, camera) == 1


def test_no_recording_of_them_comes_by_a_shared_kinect_or_an_upload(agency, ada, clock):
    kinect = agency.add_device("skeleton")
    withdraw_consent(agency, f"/residents/{ada}")
    clock.shift(from_minutes(10))
    walk = simulate_recording(
        MobilityTask.WALK, frailty=0.2, seed=1, start_us=to_us(NOW + from_minutes(1))
    ).samples

    kinect.send_samples(walk, 422, resident_id=ada)
    upload_path = f"/assessments/upload?resident_id={ada}&task=walk"
    agency.clinician.post(upload_path, content=encode_samples_csv(walk), status=422)
    assert "chunks" not in find_rows_containing(agency, str(agency.id))

    give_consent(agency, f"/residents/{ada}")
    kinect.send_samples(walk)
    [unassigned_assessment] = agency.clinician.get("/assessments")
    agency.clinician.patch(
        f"/assessments/{unassigned_assessment['id']}", {"resident_id": ada}, status=422
    )


def test_closed_sensors_raise_no_alert_then_or_once_they_are_open_again(
    agency, time_machine
):
    ada = HomeScenario(agency, time_machine)
    agency.add_device("motion", resident_id=ada.id)
    ada.send_samples(simulate_room_log([0, 1]), to_time_us(1, "10:00"))
    withdraw_consent(agency, ada.path)

    ada.advance_clock(to_time_us(2, "12:00"), heartbeat=False)
    agency.run_jobs(JobKind.WATCH_DEVICES, JobKind.CLOSE_DAYS)
    assert ada.list_alerts() == {}
    give_consent(agency, ada.path)
    ada.advance_clock(to_time_us(2, "12:30"))
    agency.run_jobs(JobKind.WATCH_DEVICES)
    assert ada.list_alerts() == {}

    ada.send_samples(
        build_events("lounge", [to_time_us(2, "12:40")]), to_time_us(2, "12:41")
    )
    ada.advance_clock(to_time_us(2, "18:00"))
    assert list(ada.list_alerts()) == ["stillness"]
    assert [day["level"] for day in ada.list_days(2)] == ["learning", "no_data"]
    withdraw_consent(agency, ada.path)
    ada.advance_clock(to_time_us(2, "19:00"))
    assert ada.list_alerts()["stillness"]["severity"] == "urgent"


def test_a_caregivers_own_withdrawal_puts_no_visit_on_any_list(visit_scenario, clock):
    visit = visit_scenario.plan_visit(NOW)
    visit_scenario.post_check_event(visit, "check-in", NOW)
    clock.shift(from_minutes(3))
    visit_scenario.caregiver.post("/me/consent", {"given": False})
    clock.shift(from_minutes(20))
    visit_scenario.agency.run_jobs(JobKind.WATCH_VISITS)
    visit_scenario.wearable.send_samples(simulate_imu_samples(NO_SWEEPING_SCRIPT, NOW))
    visit_scenario.mark_task(visit, "sweeping", at=None)
    visit_scenario.post_check_event(visit, "check-out", get_utc_now())
    visit_scenario.agency.run_jobs()

    assert visit_scenario.get_task_values(visit, "outcome") == [
        "confirmed",
        "self_reported",
    ]
    assert (
        visit_scenario.list_review_ids()
        == visit_scenario.list_review_ids("lower")
        == visit_scenario.coordinator.get("/alerts")
        == []
    )
    give_consent(
        visit_scenario.agency, f"/caregivers/{visit_scenario.caregiver.id}", status=403
    )
    assert (
        visit_scenario.caregiver.post("/me/consent", {"given": True})["state"]
        == "given"
    )


def test_nothing_is_inferred_or_shown_of_a_caregivers_time_between_visits(
    visit_scenario,
):
    def get_result_keys():
        keys_by_table = find_rows_containing(
            visit_scenario.agency, str(visit_scenario.agency.id)
        )
        raw_tables = ("chunks", "contacts", "jobs", "audit_entries")
        return {
            table: keys
            for table, keys in keys_by_table.items()
            if table not in raw_tables
        }

    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)
    keys_before = get_result_keys()

    for start in (VISIT_START - from_minutes(5), VISIT_START + from_minutes(5)):
        visit_scenario.wearable.send_samples(
            simulate_imu_samples(BOTH_TASKS_SCRIPT, start)
        )
    visit_scenario.agency.run_jobs()
    visit_scenario.coordinator.post(f"/visits/{visit}/rescore")
    visit_scenario.agency.run_jobs()

    assert get_result_keys() == keys_before
    assert visit_scenario.get_task_values(visit, "verdict") == ["confirmed", "not_seen"]
    visit_scenario.coordinator.get(
        f"/devices/{visit_scenario.wearable.id}/samples", status=403
    )
