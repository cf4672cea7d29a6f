"""The 53 series of a task, after Hasnain et al. (2018), section 2.3."""

import numpy as np

from carelens.core.arrays import Floats
from carelens.core.streams import JOINTS
from carelens.engines.mobility import skeleton as sk
from carelens.engines.mobility.phases import Phase
from carelens.engines.mobility.skeleton import Body

# The hands and feet are excluded because they are too noisy.
_JOINTS = sorted(
    [*sk.TRUNK, sk.NECK, sk.HEAD, *sk.SHOULDERS, *sk.ELBOWS, *sk.HIPS, *sk.KNEES]
)
_QUANTITIES = ("speed", "acceleration", "kinetic energy", "potential energy")
SERIES_NAMES = (
    *(f"{JOINTS[joint]} {quantity}" for quantity in _QUANTITIES for joint in _JOINTS),
    "sagittal angle",
)


def compute_kinematic_series(body: Body, task_phase: Phase) -> Floats:
    """Return the series in the order of SERIES_NAMES, shape (frames, 53).

    The paper's z axis is the y axis here.
    """
    positions = body.positions[:, _JOINTS]
    velocity = sk.compute_derivative(positions)
    speed = sk.compute_norm(velocity)
    acceleration = sk.compute_norm(sk.compute_derivative(velocity))
    potential_energy = sk.GRAVITY_M_S2 * (
        positions[..., 1] - positions[task_phase.start, :, 1]
    )
    pelvis = body.positions[:, sk.PELVIS]
    heading = sk.normalise_vectors(
        sk.project_onto_floor(sk.compute_derivative(sk.smooth_gaussian(pelvis, 0.2)))
    )
    spine = sk.normalise_vectors(body.positions[:, sk.NECK] - pelvis)
    sagittal_angle = np.arccos(np.clip((heading * spine).sum(axis=1), -1, 1))
    series = np.column_stack(
        [speed, acceleration, speed**2 / 2, potential_energy, sagittal_angle]
    )
    return series[task_phase.frames].astype(np.float32)
