"""Pushes from a phone or its watch in the Sensor Logger app's format."""

import io
import random
import zipfile
from datetime import timedelta
from uuid import UUID

import numpy as np
import polars as pl
import pytest

from carelens.core.clock import SECOND_US, to_us
from carelens.core.streams import Stream
from carelens_services.telemetry.devices.person_data import read_person_samples
from harness.agency import open_agency
from harness.visits import (
    BOTH_TASKS_SCRIPT,
    ENROLMENT_SCRIPT,
    NO_SWEEPING_SCRIPT,
    VISIT_START,
    VisitScenario,
    simulate_imu_samples,
)

VISIT_START_NS = to_us(VISIT_START) * 1000
# The sensor's name in the app, its simulated channel, and its lag in nanoseconds.
SENSORS = [
    ("accelerometer", "linear", 0),
    ("gravity", "gravity", 3_000_100),
    ("gyroscope", "gyro", 7_000_200),
]


@pytest.fixture
def agency(tmp_path, sqlite_url, clock):
    """Runs the test on SQLite only; other tests cover storage on both databases."""
    with open_agency(tmp_path, sqlite_url) as opened_agency:
        yield opened_agency


def build_reading(name, x, y, z, time=VISIT_START_NS):
    return {"name": name, "time": time, "values": {"z": z, "y": y, "x": x}}


def build_wrist_motion(gravity_z, acceleration_z):
    measures = ("acceleration", "gravity", "rotationRate")
    values = {f"{measure}{axis}": 0 for measure in measures for axis in "XYZ"}
    values |= {"gravityZ": gravity_z, "accelerationZ": acceleration_z}
    values |= {"rotationRateZ": 0.5}
    return {"name": "wrist motion", "time": VISIT_START_NS, "values": values}


def push_readings(device, *readings, scheme="", status=200):
    body = {"messageId": 1, "sessionId": "s", "deviceId": "d", "payload": readings}
    headers = {"Authorization": f"{scheme}{device.token}"}
    return device.post("/ingest/imu", body, headers=headers, status=status)


def fetch_stored_samples(agency, device):
    return pl.read_csv(io.StringIO(agency.admin.get(f"/devices/{device.id}/samples")))


def add_wearable(agency, placement):
    caregiver_id = agency.caregiver.id
    return agency.add_device("imu", caregiver_id=caregiver_id, placement=placement)


def push_shuffled(phone, script, start):
    """Push `script` in shuffled messages, split differently for each sensor.

    One message is sent twice.
    """
    samples, rng = simulate_imu_samples(script, start), random.Random(0)
    messages = []
    for name, sensor, lag_ns in SENSORS:
        columns = [samples.numbers[f"right_wrist_{sensor}_{a}"].tolist() for a in "xyz"]
        times = (samples.time_us * 1000 + lag_ns).tolist()
        readings = [
            build_reading(name, *row) for row in zip(*columns, times, strict=True)
        ]
        size = rng.randrange(150, 400)
        messages += [
            readings[offset : offset + size] for offset in range(0, len(times), size)
        ]
    rng.shuffle(messages)
    merged_messages = [
        messages.pop() + messages.pop() for _ in range(len(messages) // 3)
    ]
    for message in [*messages, *merged_messages, messages[0]]:
        assert push_readings(phone, *message)["rejected"] == 0


def enrol_caregiver(visit_scenario, phone, clock):
    agency = visit_scenario.agency
    agency.admin.delete(f"/devices/{visit_scenario.wearable.id}/key")
    path = f"/caregivers/{visit_scenario.caregiver.id}/enrolment"
    start_time = current_time = VISIT_START - timedelta(days=7)
    for task, seconds in ENROLMENT_SCRIPT:
        clock.move_to(current_time)
        visit_scenario.caregiver.post(f"{path}/take", {"task": task})
        clock.move_to(current_time := current_time + timedelta(seconds=seconds))
        visit_scenario.caregiver.post(f"{path}/take/stop")
    clock.move_to(VISIT_START + timedelta(days=1))
    push_shuffled(phone, ENROLMENT_SCRIPT, start_time)
    agency.run_jobs()
    return {
        t["task"]: t["recordings"] for t in visit_scenario.caregiver.get(path)["tasks"]
    }


def test_pushes_in_any_order_give_an_enrolment_and_right_verdicts(agency, clock):
    visit_scenario, phone = VisitScenario(agency), add_wearable(agency, "right_wrist")
    recording_counts = enrol_caregiver(visit_scenario, phone, clock)
    assert (recording_counts["feeding"], recording_counts["sweeping"]) == (2, 2)

    verdicts = []
    for script, start in [
        (BOTH_TASKS_SCRIPT, VISIT_START),
        (NO_SWEEPING_SCRIPT, VISIT_START + timedelta(hours=2)),
    ]:
        push_shuffled(phone, script, start)
        verdicts.append(
            visit_scenario.get_task_values(
                visit_scenario.attend_visit(None, start), "verdict"
            )
        )

    assert verdicts == [["confirmed", "confirmed"], ["confirmed", "not_seen"]]


@pytest.mark.parametrize("scheme", ["", "Bearer "])
def test_gravity_is_added_and_a_null_drops_only_itself(agency, scheme):
    phone = add_wearable(agency, "chest")

    response = push_readings(
        phone,
        build_reading("accelerometer", 1, 0, 0.5),
        build_reading("gravity", 0, 0, 9.75),
        build_reading("magnetometer", 40, 0, 0),
        build_reading("gyroscope", None, 2, 3, VISIT_START_NS + 5_000_000),
        scheme=scheme,
    )

    assert (response["accepted"], response["rejected"]) == (1, 1)
    assert fetch_stored_samples(agency, phone).select(
        "time", "acc_z", "gyro_y"
    ).rows() == [
        (VISIT_START.timestamp(), 10.25, None),
        (VISIT_START.timestamp() + 0.005, None, 2),
    ]


@pytest.mark.parametrize("raw_values", [(-1, -0.5), (9.80665, 4.903325)])
def test_a_watch_reads_the_same_in_g_with_ios_signs_as_standardised(agency, raw_values):
    watch = add_wearable(agency, "left_wrist")
    push_readings(watch, build_wrist_motion(*raw_values))

    row = fetch_stored_samples(agency, watch).select("acc_z", "gyro_z").row(0)
    assert np.allclose(row, (1.5 * 9.80665, 0.5))


@pytest.mark.parametrize(
    ("placement", "expected_gyro"),
    [("chest", 3), ("pocket", 3), ("upper_arm", 0.5), ("left_wrist", 0.5)],
)
def test_a_phone_and_its_watch_are_not_mixed(agency, placement, expected_gyro):
    device = add_wearable(agency, placement)

    response = push_readings(
        device, build_wrist_motion(-1, 0), build_reading("gyroscope", 1, 2, 3)
    )

    assert response["rejected"] == 1
    assert "turn" in response["causes"][0]
    assert fetch_stored_samples(agency, device)["gyro_z"].to_list() == [expected_gyro]


@pytest.mark.parametrize("order", [1, -1])
def test_a_phones_readings_are_not_attributed_to_its_watch(agency, order):
    watch = add_wearable(agency, "left_wrist")
    phone_readings = [
        build_reading("gyroscope", 1, 2, s, VISIT_START_NS + s * 10**9)
        for s in (-9, 0, 9, 400)
    ]
    for message in [phone_readings, [build_wrist_motion(-1, 0)]][::order]:
        push_readings(watch, *message)

    def read_gyro_z(from_s, to_s):
        bounds = (
            to_us(VISIT_START) + seconds * SECOND_US for seconds in (from_s, to_s)
        )
        with agency.open_scope() as scope:
            samples = read_person_samples(
                scope, UUID(agency.caregiver.id), Stream.IMU, *bounds
            )
        return list(samples.numbers.get("left_wrist_gyro_z", []))

    assert read_gyro_z(-600, 600) == [0.5, 400]
    assert read_gyro_z(-600, -1) == read_gyro_z(1, 60) == []


def test_late_watch_data_invalidates_a_verdict_based_on_its_phone(agency, clock):
    visit_scenario, phone = VisitScenario(agency), add_wearable(agency, "right_wrist")
    enrol_caregiver(visit_scenario, phone, clock)
    push_shuffled(phone, NO_SWEEPING_SCRIPT, VISIT_START)
    visit = visit_scenario.attend_visit(None, VISIT_START)
    assert visit_scenario.get_task_values(visit, "verdict") == ["confirmed", "not_seen"]

    push_readings(
        phone, build_wrist_motion(-1, 0) | {"time": VISIT_START_NS - 60 * 10**9}
    )
    agency.run_jobs()

    assert visit_scenario.get_task_values(visit, "verdict") == ["no_data", "no_data"]


def test_the_apps_test_is_a_heartbeat_and_bad_pushes_are_refused_by_cause(agency):
    phone = add_wearable(agency, "chest")

    assert push_readings(phone, {"name": "test"}) == {
        "accepted": 0,
        "rejected": 0,
        "causes": [],
    }
    assert agency.admin.get(f"/devices/{phone.id}")["last_contact_at"] is not None
    push_readings(phone, scheme="x", status=401)
    non_numeric_problem = push_readings(
        phone, build_reading("gravity", "up", 0, 0), status=499
    )
    assert "the numbers x, y, z" in non_numeric_problem
    no_placement_problem = push_readings(
        add_wearable(agency, None), build_reading("gravity", 0, 0, 9), status=499
    )
    assert "placement" in no_placement_problem


@pytest.mark.parametrize(
    ("reading", "expected_text"),
    [
        (build_reading("magnetometer", 40, 0, 0), "turn on Accelerometer"),
        (build_wrist_motion(-1, 0), "turn the watch's sensors off"),
        (build_reading("gravity", 0, 0, 9, time=10**12), "clock"),
    ],
)
def test_a_push_that_stores_nothing_gets_text_that_the_app_shows(
    agency, reading, expected_text
):
    phone = add_wearable(agency, "pocket")

    assert expected_text in push_readings(phone, reading, status=499)
    assert agency.admin.get(f"/devices/{phone.id}")["last_sample_at"] is None


def test_an_iphones_zip_fills_the_gap_in_its_pushes_with_the_same_signs(agency):
    phone, archive = add_wearable(agency, "right_wrist"), io.BytesIO()
    times_ns = [VISIT_START_NS + index * 10**8 for index in range(3)]
    z_by_sensor = {"accelerometer": -0.25, "gravity": -9.75}
    for time_ns in times_ns[::2]:
        push_readings(
            phone,
            *(build_reading(name, 0, 0, z, time_ns) for name, z in z_by_sensor.items()),
        )
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(
            "Metadata.csv", "recording time,platform,standardisation\nx,ios,false"
        )
        for name, z in z_by_sensor.items():
            rows = "".join(f"{time_ns},0,{z},0,0\n" for time_ns in times_ns)
            file.writestr(f"{name.title()}.csv", f"time,seconds_elapsed,z,y,x\n{rows}")

    phone.send_samples(archive.getvalue())

    assert fetch_stored_samples(agency, phone)["acc_z"].to_list() == [-10] * 3


def test_the_device_page_shows_the_last_reported_battery_level(agency):
    phone = add_wearable(agency, "upper_arm")

    def get_page():
        return agency.coordinator.get_page(f"/devices/{phone.id}")

    assert "battery was" not in get_page()
    push_readings(phone, {"name": "battery", "values": {"batteryLevel": 0.57}})
    push_readings(phone, {"name": "battery", "values": {"batteryLevel": -1}})
    assert "battery was at 57%" in get_page()
    phone.send_samples({}, battery=0)
    assert "battery was at 0%" in get_page()
