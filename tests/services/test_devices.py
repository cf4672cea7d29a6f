from datetime import timedelta
from itertools import pairwise
from uuid import UUID

from carelens.core.clock import EARLIEST_US, LATEST_US
from carelens.core.streams import Stream
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.devices.person_data import read_person_samples

START_S = 1_767_225_600  # 2026-01-01, midnight UTC


def test_samples_belong_to_whoever_had_the_device_at_the_time(agency):
    ann, bob = (agency.add_caregiver(name).id for name in ("Ann", "Bob"))
    watch = agency.add_device("imu", caregiver_id=ann, placement="right_wrist")
    watch.send_samples(
        {
            "time": [START_S, START_S + 60, START_S + 120],
            "channels": {"acc_x": [1, 2, 3]},
        }
    )
    time_range = {"starts_at": "2026-01-01T00:01", "ends_at": "2026-01-01T00:02"}
    assignee = {"caregiver_id": bob, "placement": "left_wrist"}
    device = agency.admin.post(
        f"/devices/{watch.id}/assignments", assignee | time_range
    )

    def read_channels(person_id):
        with agency.open_scope() as scope:
            samples = read_person_samples(
                scope, UUID(person_id), Stream.IMU, EARLIEST_US, LATEST_US
            )
        return {name: values.tolist() for name, values in samples.numbers.items()}

    assert read_channels(ann) == {"right_wrist_acc_x": [1, 3]}
    assert read_channels(bob) == {"left_wrist_acc_x": [2]}
    assert all(
        a["ends_at"] == b["starts_at"] for a, b in pairwise(device["assignments"])
    )


def test_an_interval_closed_to_collection_refuses_samples(agency):
    camera = agency.add_device("motion")
    with agency.open_scope() as scope:
        scope.get(Device, UUID(camera.id)).assignments[0].refuses_samples = True

    response = camera.send_samples({"time": [START_S], "channels": {"motion": [1]}})
    assert (response["accepted"], response["rejected"]) == (0, 1)
    agency.admin.post(f"/devices/{camera.id}/assignments", {}, status=409)


def test_a_silent_camera_has_one_alert_until_it_sends_and_a_kinect_none(clock, agency):
    resident = agency.add_resident()
    camera = agency.add_device("motion", resident_id=resident)
    agency.add_device("skeleton", resident_id=resident)
    for _ in range(3):
        clock.shift(timedelta(hours=3))
        agency.run_jobs(JobKind.WATCH_DEVICES)
    assert [alert["subject_id"] for alert in agency.coordinator.get("/alerts")] == [
        camera.id
    ]

    camera.send_samples({})
    agency.run_jobs(JobKind.WATCH_DEVICES)
    assert agency.coordinator.get("/alerts") == []


def test_a_closed_episode_never_reopens(clock, agency):
    agency.add_device("motion", resident_id=agency.add_resident())
    clock.shift(timedelta(hours=3))
    agency.run_jobs(JobKind.WATCH_DEVICES)
    [alert] = agency.coordinator.get("/alerts")
    agency.clinician.post(
        f"/alerts/{alert['id']}/close", {"outcome": "confirmed"}, status=403
    )
    agency.coordinator.post(f"/alerts/{alert['id']}/close", {"outcome": "confirmed"})

    clock.shift(timedelta(hours=3))
    agency.run_jobs(JobKind.WATCH_DEVICES)
    assert agency.coordinator.get("/alerts") == []
