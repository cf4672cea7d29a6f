"""Simulated motion logs that start on a fixed Monday."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from carelens.core.samples import concatenate_samples
from carelens.engines.weakness.simulation import (
    SimulatedResident,
    make_weakness_effects,
)

LONDON = ZoneInfo("Europe/London")
FIRST_DAY = date(2026, 1, 5)
VERY_WEAK_EFFECTS = make_weakness_effects(0.7)


def get_day(day_index):
    return FIRST_DAY + timedelta(days=day_index)


def get_morning(day_index):
    return datetime.combine(get_day(day_index), time(9), UTC)


def simulate_motion_log(day_indices, effects=None, *, seed=17, **resident_options):
    """Simulate a motion log for `day_indices`. `effects` is keyed by day index."""
    simulated_resident = SimulatedResident(seed, LONDON, **resident_options)
    return concatenate_samples(
        [
            simulated_resident.simulate_day(get_day(n), (effects or {}).get(n))
            for n in day_indices
        ]
    )


def set_constant_channels(samples, **channels):
    constant_channels = {
        n: np.full(len(samples), v, np.float32) for n, v in channels.items()
    }
    return replace(samples, numbers={**samples.numbers, **constant_channels})


def set_health_label(samples, label):
    return replace(samples, texts={"health": np.full(len(samples), label, object)})


class WeaknessScenario:
    """A resident with a camera. Methods that change data also run the pending jobs."""

    def __init__(self, agency, time_machine, name="Ada Resident"):
        self.agency, self.time_machine = agency, time_machine
        self.move_to_day(0)
        self.id = agency.add_resident(name)
        self.path = f"/residents/{self.id}"
        self.camera = agency.add_device("motion", resident_id=self.id)

    def move_to_day(self, day_index):
        self.time_machine.move_to(get_morning(day_index))
        return self

    def send_samples(self, samples):
        self.camera.send_samples(samples)
        self.agency.run_jobs()

    def post(self, path, body, **options):
        response = self.agency.clinician.post(self.path + path, body, **options)
        self.agency.run_jobs()
        return response

    def mark_days(self, first_index, last_index, mark_days, **options):
        day_range = {
            "first_day": str(get_day(first_index)),
            "last_day": str(get_day(last_index)),
        }
        return self.post("/marks", {**day_range, "mark": mark_days}, **options)

    def list_days(self, count):
        return self.agency.clinician.get(f"{self.path}/days/weakness?count={count}")

    def list_levels(self, count):
        return [day_result["level"] for day_result in self.list_days(count)]

    def list_alerts(self):
        return self.agency.clinician.get("/alerts")
