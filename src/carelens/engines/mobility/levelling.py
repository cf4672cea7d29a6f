"""Correct the camera's tilt, so that y is up and the floor is at y = 0.

Hasnain et al. rotate about the camera's x axis. Here the up vector is estimated from
the body alone, so both pitch and roll are corrected and the result is independent of
them.
"""

from dataclasses import replace

import numpy as np

from carelens.core.arrays import Doubles, Flags
from carelens.engines.mobility import skeleton as sk
from carelens.engines.mobility.skeleton import Body, UnusableRecordingError

MAX_TILT_DEG = 40
ANKLE_HEIGHT_M = 0.08
# A path with less variance than this (about 0.5 m long) gives a poor estimate of the
# floor's slope.
SHORT_PATH_VARIANCE_M2 = 0.02


def level_body(body: Body) -> tuple[Body, float]:
    """Return `body` in level coordinates, and the corrected tilt in degrees."""
    up = _estimate_up_vector(body)
    tilt_deg = float(np.degrees(np.arccos(np.clip(up[1], -1, 1))))
    if tilt_deg > MAX_TILT_DEG:
        raise UnusableRecordingError(
            f"The person appears {tilt_deg:.0f}° from upright. Stand the camera level, "
            "check that y points up, and record again."
        )
    lateral_axis = sk.normalise_vectors(np.array([1.0, 0, 0]) - up[0] * up)
    positions = body.positions @ np.column_stack(
        [lateral_axis, up, np.cross(lateral_axis, up)]
    )
    body = replace(body, positions=positions)
    ankle_heights_m = positions[find_standing_frames(body)][:, sk.ANKLES, 1]
    floor_height_m = np.median(ankle_heights_m.min(axis=1)) - ANKLE_HEIGHT_M
    return replace(body, positions=positions - floor_height_m * sk.UP), tilt_deg


def find_standing_frames(body: Body, up: Doubles = sk.UP) -> Flags:
    """Return a mask of the frames of standing or walking with the legs in view."""
    legs = body.positions[:, [sk.PELVIS]] - body.positions[:, sk.ANKLES]
    leg_extension_m = (legs @ up).max(axis=1)
    # One second of standing is enough for this quantile, regardless of the time seated.
    max_extension_m = np.quantile(
        leg_extension_m, max(0.97, 1 - sk.RATE_HZ / len(leg_extension_m))
    )
    is_standing: Flags = leg_extension_m >= max_extension_m - 0.17 * abs(
        max_extension_m
    )
    return is_standing


def _estimate_up_vector(body: Body) -> Doubles:
    """Estimate the unit up vector in camera coordinates.

    It assumes that a standing person's trunk is above the feet, and that the walking
    path is horizontal.
    """
    positions, centre = body.positions, body.centre
    spine = sk.normalise_vectors(
        np.mean(positions[:, sk.CHEST] - positions[:, sk.PELVIS], axis=0)
    )
    is_standing = find_standing_frames(body, spine)
    feet_to_centre = centre - positions[:, sk.ANKLES].mean(axis=1)
    balance_axis = sk.normalise_vectors(feet_to_centre[is_standing].mean(axis=0))
    path = centre[is_standing] - centre[is_standing].mean(axis=0)
    variances, directions = np.linalg.eigh(path.T @ path / len(path))
    heading = directions[:, -1]
    path_weight = variances[-1] ** 2 / (variances[-1] ** 2 + SHORT_PATH_VARIANCE_M2**2)
    return sk.normalise_vectors(
        balance_axis - path_weight * (balance_axis @ heading) * heading
    )
