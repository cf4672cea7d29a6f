"""A simulated phone in a pocket during an up and go, for the demo and for tests."""

import numpy as np

from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples
from carelens.engines.mobility.pocket import ACC_CHANNELS, GYRO_CHANNELS
from carelens.engines.mobility.skeleton import GRAVITY_M_S2

RATE_HZ = 60
REST_S = 2.0


def simulate_pocket_recording(duration_s: float, *, seed: int = 0) -> Samples:
    """Return a trial of `duration_s` between two rests, at a random orientation."""
    rng = np.random.default_rng(seed)
    time_s = np.arange(0, duration_s + 2 * REST_S, 1 / RATE_HZ)
    progress = (time_s - REST_S) / duration_s

    def compute_ramp(start: float, end: float) -> np.ndarray:
        return np.interp(progress, [start, end], [0, 1])

    walking = compute_ramp(0.1, 0.15) - compute_ramp(0.8, 0.85)
    tilt = 1.3 * (1 - compute_ramp(0.02, 0.14) + compute_ramp(0.84, 0.98))
    tilt += 0.3 * walking * np.sin(2 * np.pi * 8 * progress)
    yaw = np.pi * (compute_ramp(0.38, 0.5) + compute_ramp(0.74, 0.86))
    up = np.column_stack([np.zeros_like(tilt), np.cos(tilt), -np.sin(tilt)])
    gyro = np.gradient(yaw, time_s)[:, None] * up
    gyro[:, 0] += np.gradient(tilt, time_s)
    vibration = 0.02 + 0.5 * np.linalg.norm(gyro, axis=1, keepdims=True)
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    columns = np.hstack(
        [
            rng.normal(GRAVITY_M_S2 * up, vibration) @ rotation,
            rng.normal(gyro, 0.01) @ rotation,
        ]
    ).astype(np.float32)
    return Samples(
        (time_s * SECOND_US).astype(np.int64),
        dict(zip((*ACC_CHANNELS, *GYRO_CHANNELS), columns.T, strict=True)),
    )
