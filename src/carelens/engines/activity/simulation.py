"""Simulated wearable data for the demo and tests. It is no evidence of accuracy."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from carelens.core.arrays import Doubles
from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples
from carelens.core.streams import AXES, STANDARD_KIT, Placement
from carelens.engines.activity.catalogue import OTHER
from carelens.engines.activity.tracks import GRAVITY_M_S2

type Vector = tuple[float, float, float]
_OTHER_SEGMENT_S = 20


@dataclass(frozen=True)
class _Movement:
    """Each device's gravity direction, and its oscillation amplitude per axis."""

    frequency_hz: float
    lean_rad: float
    left_gravity: Vector
    left_amplitude: Vector
    right_gravity: Vector
    right_amplitude: Vector


_MOVEMENT_BY_TASK = {
    "sweeping": _Movement(0.8, 0.4, (6, -6, 3), (1, 2, 1), (-8, -4, 2), (1, 3, 2)),
    "thumping_legs": _Movement(2.1, 0.6, (3, -9, 1), (1, 5, 1), (-3, -9, 1), (1, 5, 1)),
    "feeding": _Movement(0.2, 0.2, (0, -5, -8), (0.2, 0.2, 0), (4, -7, 5), (1, 0.5, 1)),
    "slapping_back": _Movement(1.8, 0.2, (-3, -4, 8), (0, 0, 0), (5, -8, 0), (1, 1, 6)),
    "moving_objects": _Movement(
        1.5, 0, (3, -8, -4), (1, 1, 1), (-3, -8, -4), (1, 1, 1)
    ),
    "wiping_window": _Movement(1, -0.1, (9, -3, 1), (0.3, 0, 0), (9, -3, 2), (4, 2, 1)),
    "wiping_desk": _Movement(1.2, 0.5, (5, -1, 8), (0, 0.3, 0), (-4, -1, 9), (2, 4, 0)),
    "washing_face": _Movement(0.6, 0.3, (-5, -8, 0), (0, 0, 0), (6, -4, -6), (1, 1, 0)),
    "washing_clothes": _Movement(
        1.6, 0.7, (7, -4, 5), (4, 1, 1), (-7, -4, 5), (4, 1, 1)
    ),
}
_STANDING = _Movement(0.3, 0, (9, -2, 1), (0.2, 0, 0), (-9, -2, 1), (0.2, 0, 0))
_WALKING = _Movement(0.9, 0.05, (9, -2, 0), (1, 2, 0.5), (-9, -2, 0), (1, 2, 0.5))
_SITTING = _Movement(0.2, -0.2, (1, -3, 9), (0, 0.2, 0), (-1, -3, 9), (0, 0.3, 0.2))


def simulate_wearables(
    script: Sequence[tuple[str, float]],
    *,
    person_seed: int,
    seed: int,
    start_us: int,
    rate_hz: float = 5,
) -> Samples:
    """Simulate the paper's 27 channels and `activity` for a `script` of (task,
    seconds).

    `person_seed` determines a right-handed person's style, and `seed` the variation in
    this recording. A task outside the default catalogue gets a movement seeded by its
    name.
    """
    rng = np.random.default_rng([person_seed, seed])
    end_indices = np.rint(
        np.cumsum([seconds for _, seconds in script]) * rate_hz
    ).astype(int)
    sample_counts = np.diff(end_indices, prepend=0)
    segments = [np.empty((0, len(STANDARD_KIT), 3, 3))]
    for (task, _), sample_count in zip(script, sample_counts, strict=True):
        segment_length = (
            round(_OTHER_SEGMENT_S * rate_hz) if task == OTHER else max(sample_count, 1)
        )
        variant = int(rng.integers(3))
        for segment_index, start_index in enumerate(
            range(0, sample_count, segment_length)
        ):
            movement = _choose_movement(task, variant + segment_index)
            person_rng = np.random.default_rng([person_seed, zlib.crc32(task.encode())])
            time_s = (
                np.arange(min(segment_length, sample_count - start_index)) / rate_hz
            )
            segments.append(_simulate_movement(movement, time_s, person_rng, rng))
    signals = np.concatenate(segments).astype(np.float32)

    numbers = {}
    for device_index, placement in enumerate(STANDARD_KIT):
        gravity, linear, gyro = signals[:, device_index].transpose(1, 0, 2)
        sensors = {"acc": gravity + linear}
        if placement is not Placement.CHEST:
            sensors |= {"gravity": gravity, "linear": linear, "gyro": gyro}
        for sensor, values in sensors.items():
            for axis, column in zip(AXES, values.T, strict=True):
                numbers[f"{placement}_{sensor}_{axis}"] = column.round(3)
    elapsed_us = np.rint(np.arange(len(signals)) * SECOND_US / rate_hz)
    labels = np.repeat(np.array([task for task, _ in script], object), sample_counts)
    return Samples(
        start_us + elapsed_us.astype(np.int64), numbers, {"activity": labels}
    )


def _choose_movement(task: str, variant: int) -> _Movement:
    if task == OTHER:
        return (_STANDING, _WALKING, _SITTING)[variant % 3]
    if task in _MOVEMENT_BY_TASK:
        return _MOVEMENT_BY_TASK[task]
    rng = np.random.default_rng(zlib.crc32(task.encode()))
    left_gravity, right_gravity = map(tuple, rng.normal(0, 5, (2, 3)))
    left_amplitude, right_amplitude = map(tuple, rng.uniform(0, 5, (2, 3)))
    frequency_hz, lean_rad = rng.uniform(0.3, 2), rng.uniform(0, 0.6)
    return _Movement(
        frequency_hz,
        lean_rad,
        left_gravity,
        left_amplitude,
        right_gravity,
        right_amplitude,
    )


def _simulate_movement(
    movement: _Movement,
    time_s: Doubles,
    person_rng: np.random.Generator,
    rng: np.random.Generator,
) -> Doubles:
    """Return signals of shape (sample, device, gravity | linear | gyro, axis)."""
    arm_amplitudes = np.array(
        [movement.left_amplitude, movement.right_amplitude], float
    )
    amplitude = np.vstack([0.15 * arm_amplitudes.mean(axis=0), arm_amplitudes])
    amplitude *= person_rng.lognormal(0, 0.15, (3, 3)) * rng.lognormal(0, 0.07, (3, 3))
    chest_gravity = GRAVITY_M_S2 * np.array(
        [0, np.cos(movement.lean_rad), -np.sin(movement.lean_rad)]
    )
    mean_gravity = np.array(
        [chest_gravity, movement.left_gravity, movement.right_gravity], float
    )
    mean_gravity += person_rng.normal(0, 0.7, (3, 3)) + rng.normal(0, 0.3, (3, 3))
    frequency_hz = (
        movement.frequency_hz * person_rng.lognormal(0, 0.07) * rng.lognormal(0, 0.03)
    )

    time = time_s[:, None, None]
    drift = np.sin(rng.uniform(0.2, 0.9, (3, 3)) * time + rng.uniform(0, 7, (3, 3)))
    # Intensity varies for all devices together, as it does in real recordings.
    knots = np.arange(0, time_s[-1] + 4, 2)
    intensity = np.interp(time, knots, rng.lognormal(0, 0.3, len(knots)))
    phase = 2 * np.pi * frequency_hz * time + drift + np.array([0, 0.8, 1.6])
    gravity = mean_gravity + 0.6 * drift
    gravity *= GRAVITY_M_S2 / np.linalg.norm(gravity, axis=2, keepdims=True)
    noise = rng.normal(0, 1, (2, len(time_s), 3, 3))
    linear = intensity * (
        amplitude * np.sin(phase) + (0.1 + 0.1 * amplitude) * noise[0]
    )
    gyro = intensity * (
        0.4 * np.roll(amplitude, 1, axis=1) * np.cos(phase) + 0.05 * noise[1]
    )
    return np.stack([gravity, linear, gyro], axis=2)
