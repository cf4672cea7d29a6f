"""Simulated caregiver recordings and device faults."""

from dataclasses import replace
from functools import cache

import numpy as np

from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples, concatenate_samples
from carelens.core.streams import AXES, IMU_SENSORS
from carelens.engines.activity.simulation import simulate_wearables
from carelens.engines.activity.training import PersonRecording, train_pool

START_US = 1_750_000_000 * SECOND_US
TASKS = ("feeding", "sweeping", "wiping_desk", "wiping_window")
HELD_OUT_PERSON = 5
# Sweeping is completed, feeding is shorter than planned and wiping is skipped.
SCRIPT = [
    ("other", 40),
    ("sweeping", 100),
    ("other", 40),
    ("feeding", 25),
    ("other", 40),
]


def simulate_caregiver(script=SCRIPT, *, person=HELD_OUT_PERSON, seed=1, rate_hz=5):
    return simulate_wearables(
        script, person_seed=person, seed=seed, start_us=START_US, rate_hz=rate_hz
    )


def to_person(samples):
    return PersonRecording(samples, samples.find_spans("activity"))


def simulate_enrolment(person, tasks=TASKS):
    script = [(task, 40) for task in (*tasks, "other", "other")] * 2
    return simulate_caregiver(script, person=person, seed=0)


@cache
def get_pool_model():
    return train_pool(
        [to_person(simulate_enrolment(person)) for person in range(3)], search_seconds=0
    )


def transform_channels(samples, prefix, transform):
    """Apply `transform(name, values)` to each channel that starts with `prefix`."""
    numbers = {
        name: np.asarray(transform(name, values), np.float32)
        if name.startswith(prefix)
        else values
        for name, values in samples.numbers.items()
    }
    return replace(samples, numbers=numbers)


def select_channels(samples, *prefixes):
    numbers = {
        name: values
        for name, values in samples.numbers.items()
        if name.startswith(prefixes)
    }
    return Samples(samples.time_us, numbers)


def shift_vest_clock(samples, seconds):
    vest = select_channels(samples, "chest")
    vest = replace(vest, time_us=vest.time_us + round(seconds * SECOND_US))
    return concatenate_samples(
        [select_channels(samples, "left", "right"), vest]
    ).sort_by_time()


def simulate_non_wear(samples, prefix):
    rng = np.random.default_rng(0)

    def make_stationary_signal(name, values):
        mean = 9.81 if name.endswith(("acc_z", "gravity_z")) else 0
        return mean + rng.normal(0, 0.02, len(values))

    return transform_channels(samples, prefix, make_stationary_signal)


def mirror_samples(samples):
    """Return left-handed `samples`: swap the wrists and reflect the x axis."""
    numbers = {}
    for name, values in samples.numbers.items():
        side, suffix = name.split("_", 1)
        side = {"left": "right", "right": "left"}.get(side, side)
        is_negated = name.endswith("_x") != ("gyro" in name)
        numbers[f"{side}_{suffix}"] = -values if is_negated else values
    return replace(samples, numbers=numbers)


def loop_samples(samples, count):
    """Return `count` copies of the evenly spaced `samples`, end to end."""
    step_us = samples.time_us[1] - samples.time_us[0]
    return replace(
        samples.select_rows(np.tile(np.arange(len(samples)), count)),
        time_us=samples.time_us[0] + step_us * np.arange(count * len(samples)),
    )


def rotate_device(samples, placement, frame):
    """Express one device in other axes. Angular velocity is a pseudovector."""
    numbers = dict(samples.numbers)
    for sensor in IMU_SENSORS:
        names = [f"{placement}_{sensor}_{axis}" for axis in AXES]
        if names[0] in numbers:
            sign = np.linalg.det(frame) if sensor == "gyro" else 1
            values = sign * np.array(frame) @ [numbers[name] for name in names]
            numbers |= zip(names, values.astype(np.float32), strict=True)
    return replace(samples, numbers=numbers)


def move_device(samples, placement, new_placement):
    """Return only the device at `placement`, as if it were worn at `new_placement`."""
    numbers = select_channels(samples, placement).numbers
    return replace(
        samples,
        numbers={
            name.replace(placement, new_placement): numbers[name] for name in numbers
        },
    )
