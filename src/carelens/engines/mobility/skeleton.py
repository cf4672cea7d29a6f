"""One body at a constant frame rate, and the geometry helpers of all stages."""

from dataclasses import dataclass

import numpy as np

from carelens.core.arrays import Doubles, Flags, find_runs
from carelens.core.streams import JOINTS

RATE_HZ = 30
GRAVITY_M_S2 = 9.81
UP = np.array([0.0, 1.0, 0.0])


def get_joint_indices(*names: str) -> list[int]:
    return [JOINTS.index(name) for name in names]


def get_joint_pair(name: str) -> list[int]:
    return get_joint_indices(f"{name}Left", f"{name}Right")


PELVIS, SPINE_MID, CHEST, NECK, HEAD = get_joint_indices(
    "SpineBase", "SpineMid", "SpineShoulder", "Neck", "Head"
)
SHOULDERS, ELBOWS, WRISTS = (
    get_joint_pair("Shoulder"),
    get_joint_pair("Elbow"),
    get_joint_pair("Wrist"),
)
HIPS, KNEES, ANKLES, FEET = (
    get_joint_pair("Hip"),
    get_joint_pair("Knee"),
    get_joint_pair("Ankle"),
    get_joint_pair("Foot"),
)
TRUNK = [PELVIS, SPINE_MID, CHEST]


class UnusableRecordingError(Exception):
    """A readable recording that cannot be measured. The message says what to redo."""


@dataclass(frozen=True, eq=False)
class Body:
    """One tracked person. `positions` is (frames, 25, 3) in metres, with no gaps.

    `is_tracked` (frames, 25) is False where a position was interpolated. Frame 0 is
    `offset_s` after the first frame of the recording.
    """

    positions: Doubles
    is_tracked: Flags
    offset_s: float

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def centre(self) -> Doubles:
        """The mean of the trunk joints: the most stable point of a Kinect skeleton."""
        centre: Doubles = self.positions[:, TRUNK].mean(axis=1)
        return centre

    def get_frame_time_s(self, frame: float) -> float:
        return self.offset_s + frame / RATE_HZ


def compute_norm(vectors: Doubles) -> Doubles:
    norms: Doubles = np.linalg.norm(vectors, axis=-1)
    return norms


def normalise_vectors(vectors: Doubles) -> Doubles:
    unit_vectors: Doubles = vectors / np.maximum(compute_norm(vectors), 1e-9)[..., None]
    return unit_vectors


def project_onto_floor(vectors: Doubles) -> Doubles:
    projections: Doubles = vectors * (1 - UP)
    return projections


def compute_derivative(values: Doubles) -> Doubles:
    derivative: Doubles = np.gradient(values, 1 / RATE_HZ, axis=0)
    return derivative


def smooth_gaussian(values: Doubles, sigma_s: float) -> Doubles:
    """Apply Gaussian smoothing over time, preserving the slope at both ends."""
    radius = int(np.ceil(3 * sigma_s * RATE_HZ))
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma_s * RATE_HZ)) ** 2)
    padding = [(radius, radius)] + [(0, 0)] * (values.ndim - 1)
    padded_values = np.pad(values, padding, mode="reflect", reflect_type="odd")
    windows = np.lib.stride_tricks.sliding_window_view(
        padded_values, len(weights), axis=0
    )
    smoothed_values: Doubles = windows @ (weights / weights.sum())
    return smoothed_values


def detrend_path(path: Doubles) -> Doubles:
    """Return the residuals of `path` after subtracting a quadratic fit."""
    powers = np.vander(np.linspace(-1, 1, len(path)), 3)
    residuals: Doubles = path - powers @ np.linalg.lstsq(powers, path)[0]
    return residuals


def remove_short_runs(mask: Flags, min_duration_s: float) -> Flags:
    """Return `mask` without its runs of True shorter than `min_duration_s`."""
    filtered_mask = np.zeros_like(mask)
    for start, end in zip(*find_runs(mask), strict=True):
        filtered_mask[start:end] = end - start >= min_duration_s * RATE_HZ
    return filtered_mask
