"""Simulated room events that start on a fixed Monday, and helpers to edit them."""

from datetime import datetime, time, timedelta

import numpy as np

from carelens.core.clock import DAY_US, from_us, get_utc_now, to_us
from carelens.core.samples import Samples, concatenate_samples
from carelens.engines.home.simulation import SimulatedHome
from carelens_services.platform.jobs.kinds import JobKind
from harness.motion import LONDON, get_day


def to_time_us(day_index, local_time):
    """Return `local_time` (such as "14:30") on day `day_index`, in microseconds."""
    return to_us(
        datetime.combine(get_day(day_index), time.fromisoformat(local_time), LONDON)
    )


def simulate_room_log(day_indices, options_by_day=None, *, seed=3):
    """Simulate room events. `options_by_day` maps a day index to simulation options."""
    home = SimulatedHome(seed, LONDON)
    return concatenate_samples(
        [
            home.simulate_day(get_day(n), **(options_by_day or {}).get(n, {}))
            for n in day_indices
        ]
    )


def simulate_step_totals(day_factors, rows_per_day):
    """Simulate about 4,000 steps a day, multiplied by each day's factor."""
    rng = np.random.default_rng(0)
    offsets_us = np.arange(rows_per_day) * (DAY_US // rows_per_day)
    is_awake = (offsets_us >= DAY_US // 3) | (rows_per_day == 1)
    totals = np.multiply(day_factors, rng.normal(4000, 300, len(day_factors)))
    steps = rng.poisson(np.outer(totals, is_awake / is_awake.sum()))
    midnights_us = np.array([to_time_us(n, "00:00") for n in range(len(day_factors))])
    time_us = (midnights_us[:, None] + offsets_us).ravel()
    return Samples(time_us, {"motion": steps.ravel().astype(np.float32)})


def build_events(room, times_us, kind="motion"):
    texts = {"room": room, "kind": kind}
    columns = {name: np.full(len(times_us), v, object) for name, v in texts.items()}
    return Samples(np.array(times_us, np.int64), texts=columns)


def merge_samples(*parts):
    return concatenate_samples(parts).sort_by_time()


def remove_events(samples, start_us, end_us, *rooms):
    is_removed = (samples.time_us >= start_us) & (samples.time_us < end_us)
    if rooms:
        is_removed &= np.isin(samples.texts["room"], rooms)
    return samples.select_rows(~is_removed)


class HomeScenario:
    """A resident with a room sensor hub, and a clock that the test controls."""

    def __init__(self, agency, time_machine, name="Ada Resident"):
        self.agency, self.time_machine = agency, time_machine
        time_machine.move_to(from_us(to_time_us(0, "00:00")))
        self.id = agency.add_resident(name)
        self.path = f"/residents/{self.id}"
        self.hub = agency.add_device("rooms", resident_id=self.id)

    def send_samples(self, samples, now_us):
        """Move the clock to just after `now_us` and send the earlier samples."""
        self.time_machine.move_to(from_us(now_us) + timedelta(seconds=1))
        self.hub.send_samples(samples.slice_by_time(0, now_us))
        self.agency.run_jobs()

    def advance_clock(self, until_us, *, heartbeat=True):
        """Move the clock to `until_us` and run the periodic home check."""
        self.time_machine.move_to(from_us(until_us))
        if heartbeat:
            self.hub.send_samples({})
        self.agency.run_jobs(JobKind.WATCH_HOMES)

    def send_events_until_still(self):
        """Stop movement at 10:00 on day 1, when the limit is still four hours."""
        stop_us = to_time_us(1, "10:00")
        earlier_events = simulate_room_log([0, 1]).slice_by_time(0, stop_us)
        last_event = build_events("lounge", [stop_us])
        self.send_samples(merge_samples(earlier_events, last_event), stop_us + 1)

    def report_sensors(self, *sensors, status=None):
        body = {"time": get_utc_now().isoformat(), "sensors": sensors}
        response = self.hub.post("/ingest/rooms/sensors", body, status=status)
        self.agency.run_jobs()
        return response

    def list_sensors(self):
        sensors = self.agency.coordinator.get(f"{self.path}/sensors")["sensors"]
        return {sensor["name"]: sensor for sensor in sensors}

    def correct_sensor(self, name, **settings):
        body = {"sensors": [self.list_sensors()[name] | settings]}
        self.agency.coordinator.patch(f"{self.path}/sensors", body)
        self.agency.run_jobs()

    def change_limit(self, limit, mode, minutes=None, **options):
        body = {"limit": limit, "mode": mode, "minutes": minutes}
        response = self.agency.clinician.patch(
            f"{self.path}/home/limits", body, **options
        )
        self.agency.run_jobs()
        return response

    def get_limit(self, name):
        limits = self.agency.clinician.get(f"{self.path}/home/limits")
        return next(limit for limit in limits if limit["limit"] == name)

    def post(self, path, body, **options):
        response = self.agency.admin.post(self.path + path, body, **options)
        self.agency.run_jobs()
        return response

    def assign_hub(self, resident_id, **time_range):
        body = {"resident_id": resident_id, **time_range}
        self.agency.admin.post(f"/devices/{self.hub.id}/assignments", body)
        self.agency.run_jobs()

    def get_status(self):
        return self.agency.clinician.get(f"{self.path}/handover")["status"]

    def get_home_status(self):
        return self.agency.clinician.get(f"{self.path}/home")

    def list_days(self, count):
        return self.agency.clinician.get(f"{self.path}/days/home?count={count}")

    def list_alerts(self):
        return {alert["kind"]: alert for alert in self.agency.admin.get("/alerts")}
