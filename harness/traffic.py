"""Sample data for each stream, posted to a platform running as real processes."""

import json
import os
import subprocess
import sys
from datetime import UTC, timedelta

import numpy as np

from carelens.core.clock import MINUTE_US, compute_day_bounds_us, get_utc_now, to_us
from carelens.core.samples import Samples, concatenate_samples
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.engines.weakness.simulation import SimulatedResident
from harness.agency import ApiClient, DeviceApiClient
from harness.visits import (
    ENROLMENT_SCRIPT,
    NO_SWEEPING_SCRIPT,
    from_minutes,
    simulate_imu_samples,
)

CLI_COMMAND = [sys.executable, "-m", "carelens_cli"]


def get_clean_environment():
    return {k: v for k, v in os.environ.items() if not k.startswith("CARELENS_")}


def create_first_admin(http, environment):
    args = ["org", "create", "Elm", "--timezone", "UTC", "--admin", "a@elm.example"]
    output = subprocess.check_output([*CLI_COMMAND, *args], env=environment)
    return ApiClient(http, json.loads(output)["token"])


def create_device(admin, stream, **assignee):
    device_json = admin.post("/devices", {"name": stream, "stream": stream, **assignee})
    return DeviceApiClient(admin.http, stream, **device_json)


def build_room_events(days):
    rooms = ["bedroom", "bathroom", "kitchen", "lounge"]
    events = [
        (
            compute_day_bounds_us(day, UTC)[0] + minute * MINUTE_US,
            rooms[minute // 25 % 4],
        )
        for day in days
        for minute in range(7 * 60, 22 * 60, 5 + day.day % 3)
    ]
    times, room_names = zip(*events, strict=True)
    return Samples(np.array(times), texts={"room": np.array(room_names, object)})


def send_home_streams(admin, resident_id):
    days = [
        (get_utc_now() - timedelta(days=age_days)).date()
        for age_days in range(17, 0, -1)
    ]
    simulated_resident = SimulatedResident(0, UTC)
    motion = concatenate_samples(
        [simulated_resident.simulate_day(day, {}) for day in days]
    )
    create_device(admin, "motion", resident_id=resident_id).send_samples(motion)
    create_device(admin, "rooms", resident_id=resident_id).send_samples(
        build_room_events(days)
    )
    walk = simulate_recording(
        MobilityTask.TUG,
        frailty=0,
        seed=0,
        start_us=to_us(get_utc_now() - from_minutes(9)),
    )
    create_device(admin, "skeleton", resident_id=resident_id).send_samples(
        walk.samples, task="tug"
    )


def send_enrolment_and_visit(admin, resident_id):
    caregiver_id = admin.post("/caregivers", {"name": "Cara"})["id"]
    wearable, start = (
        create_device(admin, "imu", caregiver_id=caregiver_id),
        get_utc_now() - from_minutes(60),
    )
    wearable.send_samples(
        simulate_imu_samples(ENROLMENT_SCRIPT, start - from_minutes(60), labelled=True)
    )
    wearable.send_samples(simulate_imu_samples(NO_SWEEPING_SCRIPT, start))
    return plan_attended_visit(admin, resident_id, caregiver_id, start)


def plan_attended_visit(admin, resident_id, caregiver_id, start):
    times = start.isoformat(), (start + from_minutes(5)).isoformat()
    plan = {"resident_id": resident_id, "caregiver_ids": [caregiver_id]}
    plan["tasks"] = [{"task": key, "min_minutes": 1} for key in ("feeding", "sweeping")]
    visit = admin.post("/visits", plan | {"starts_at": times[0], "ends_at": times[1]})
    decision = {"ruling": "attended", "reason": "no_phone"}
    decision |= {"checked_in_at": times[0], "checked_out_at": times[1]}
    admin.post(f"/visits/{visit['id']}/caregivers/{caregiver_id}/decisions", decision)
    return visit["id"]
