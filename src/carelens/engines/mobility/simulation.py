"""Simulated Kinect recordings of the three tasks, for the demo and for tests.

They test that the stages work together, and are no evidence of accuracy on people.
"""

from dataclasses import dataclass

import numpy as np

from carelens.core.arrays import Doubles
from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples
from carelens.core.streams import JOINTS, SKELETON_CHANNELS
from carelens.engines.mobility import skeleton as sk
from carelens.engines.mobility.tasks import MobilityTask

_STILL_S = 0.8
_STANDING_HIP_M, _CHAIR_HIP_M, _TABLE_HIP_M = 0.9, 0.53, 0.8
_LEG_SEGMENT_M = 0.425  # The length of both thigh and shank.
_COURSE_LENGTHS_M = {MobilityTask.WALK: 2.44, MobilityTask.TUG: 3.0}


@dataclass(frozen=True, eq=False)
class SimulatedRecording:
    """A simulated recording, with the ground truth of its measures."""

    samples: Samples
    start_s: float
    end_s: float
    speed_m_s: float
    step_length_m: float


def simulate_recording(
    task: MobilityTask,
    *,
    frailty: float,
    seed: int,
    start_us: int = 0,
    tilt_deg: float = 8.0,
    size: float = 1.0,
) -> SimulatedRecording:
    """Simulate one recording of `task`.

    `frailty` ranges from 0 (fit) to 1 (barely walking); `size` 1 is a height of 1.7 m.
    """
    rng = np.random.default_rng(seed)
    speed_factor = rng.normal(1, 0.025)
    speed_m_s, step_length_m = (
        (1.25 - 0.9 * frailty) * speed_factor,
        (0.66 - 0.36 * frailty) * speed_factor**0.5,
    )
    animation = _build_animation(
        task, speed_m_s, duration_factor=(1 + 1.5 * frailty) / speed_factor, size=size
    )
    pose = animation.interpolate_poses()
    floor_position = np.column_stack([pose["x"], np.zeros(len(pose["x"])), pose["z"]])
    distance_m = np.append(
        0, np.cumsum(sk.compute_norm(np.diff(floor_position, axis=0)))
    )
    local_positions = size * _compute_joint_positions(
        pose, np.pi * distance_m / step_length_m, step_length_m / size, frailty
    )
    forward = np.column_stack(
        [np.sin(pose["heading"]), 0 * distance_m, -np.cos(pose["heading"])]
    )
    axes = np.stack(
        [np.cross(forward, sk.UP), np.tile(sk.UP, (len(distance_m), 1)), forward], 1
    )
    # The camera is 1 m above the floor.
    world_positions = floor_position[:, None] + local_positions @ axes - sk.UP
    cos, sin = np.cos(np.radians(tilt_deg)), np.sin(np.radians(tilt_deg))
    camera_positions = world_positions @ np.array(
        [[1, 0, 0], [0, cos, -sin], [0, sin, cos]]
    )
    camera_positions += rng.normal(0, 0.003, camera_positions.shape)
    columns = (
        camera_positions.round(3)
        .reshape(len(camera_positions), -1)
        .T.astype(np.float32)
    )
    time_us = start_us + np.arange(len(camera_positions)) * SECOND_US // sk.RATE_HZ
    samples = Samples(time_us, dict(zip(SKELETON_CHANNELS, columns, strict=True)))
    return SimulatedRecording(
        samples, _STILL_S, animation.duration_s - _STILL_S, speed_m_s, step_length_m
    )


class _KeyframeAnimation:
    """A sequence of key poses. `seated` ranges from 0 (standing) to 1 (seated)."""

    def __init__(self, **pose: float) -> None:
        self.times_s, self.keyframes = (
            [0.0],
            [{"x": 0, "heading": 0, "lean": 0, **pose}],
        )
        self.add_keyframe(_STILL_S)

    @property
    def duration_s(self) -> float:
        return self.times_s[-1]

    def add_keyframe(self, interval_s: float, **changes: float) -> None:
        self.times_s.append(self.duration_s + interval_s)
        self.keyframes.append(self.keyframes[-1] | changes)

    def interpolate_poses(self) -> dict[str, Doubles]:
        time_s = np.arange(0, self.duration_s, 1 / sk.RATE_HZ)
        return {
            name: sk.smooth_gaussian(
                np.interp(
                    time_s,
                    self.times_s,
                    [keyframe[name] for keyframe in self.keyframes],
                ),
                0.08,
            )
            for name in self.keyframes[0]
        }


def _build_animation(
    task: MobilityTask, speed_m_s: float, duration_factor: float, size: float
) -> _KeyframeAnimation:
    if task is MobilityTask.WALK:
        animation = _KeyframeAnimation(z=4.2, hips=_STANDING_HIP_M, seated=0)
    else:
        animation = _KeyframeAnimation(z=4.5, hips=_CHAIR_HIP_M, seated=1)
        animation.add_keyframe(0.45 * duration_factor, lean=0.6, z=4.45)
        animation.add_keyframe(
            0.6 * duration_factor,
            lean=0,
            z=4.5 - 0.35 * size,
            hips=_STANDING_HIP_M,
            seated=0,
        )
    if task is MobilityTask.CHAIR_TO_TABLE:
        animation.add_keyframe(1.3 / speed_m_s, x=0.9, z=4.0, heading=np.pi / 2)
        animation.add_keyframe(0.7 * duration_factor, heading=0)
        animation.add_keyframe(
            0.7 * duration_factor, z=4.3, hips=_TABLE_HIP_M, seated=1, lean=0.3
        )
        animation.add_keyframe(0.4 * duration_factor, lean=0)
    else:
        start_z, far_z = (
            animation.keyframes[-1]["z"],
            animation.keyframes[0]["z"] - _COURSE_LENGTHS_M[task],
        )
        pass_duration_s = (start_z - far_z - 0.2) / speed_m_s
        animation.add_keyframe(pass_duration_s, z=far_z + 0.2)
        animation.add_keyframe(
            0.35 * duration_factor, z=far_z, x=0.1, heading=np.pi / 2
        )
        animation.add_keyframe(
            0.35 * duration_factor, z=far_z + 0.2, x=0.2, heading=np.pi
        )
        animation.add_keyframe(pass_duration_s, z=start_z, x=0)
    if task is MobilityTask.TUG:
        animation.add_keyframe(0.5 * duration_factor, heading=2 * np.pi)
        animation.add_keyframe(
            0.6 * duration_factor, z=4.45, hips=_CHAIR_HIP_M, seated=1, lean=0.5
        )
        animation.add_keyframe(0.4 * duration_factor, z=4.5, lean=0)
    animation.add_keyframe(_STILL_S)
    return animation


def _compute_joint_positions(
    pose: dict[str, Doubles], phase: Doubles, step_length_m: float, frailty: float
) -> Doubles:
    """Return joint positions relative to the floor under the pelvis.

    The axes are right, up and forward.
    """
    seated, zero = pose["seated"], np.zeros(len(phase))
    gait_weight = np.clip(sk.compute_derivative(phase) / 2, 0, 1) * (1 - seated) ** 4
    lean = pose["lean"] + 0.2 * frailty * (1 - seated)
    sway = (0.015 + 0.035 * frailty) * np.cos(phase) * gait_weight
    spine = np.column_stack([sway, np.cos(lean), np.sin(lean)])
    bounce = 0.02 * np.sin(phase) ** 2 * gait_weight
    pelvis = np.column_stack([sway / 2, pose["hips"] - bounce, zero])
    heights = {"SpineBase": 0, "SpineMid": 0.28, "SpineShoulder": 0.49, "Neck": 0.56}
    position_by_joint = {
        name: pelvis + height * spine for name, height in heights.items()
    }
    position_by_joint["Head"] = pelvis + 0.7 * spine
    for side, sign in (("Left", -1), ("Right", 1)):
        outward, swing = np.array([sign, 0.0, 0]), sign * np.sin(phase) * gait_weight
        lift = (
            (0.1 - 0.07 * frailty) * np.maximum(sign * np.cos(phase), 0) * gait_weight
        )
        foot_clearance_m = np.maximum(pose["hips"] - _CHAIR_HIP_M, 0) * seated**2
        hip = pelvis + 0.08 * outward
        ankle = 0.09 * outward + np.column_stack(
            [
                zero,
                0.08 + lift + foot_clearance_m,
                step_length_m / 2 * swing + 0.38 * seated,
            ]
        )
        arm = sk.normalise_vectors(
            np.column_stack([zero, zero - 1, 0.3 * seated - 0.3 * swing])
        )
        forearm = sk.normalise_vectors(arm + np.outer(0.2 + seated, [0, 0.4, 1]))
        shoulder = pelvis + 0.46 * spine + 0.18 * outward
        elbow = shoulder + 0.27 * arm + 0.04 * outward
        limbs = {
            "Hip": hip,
            "Knee": _compute_knee_position(hip, ankle),
            "Ankle": ankle,
            "Foot": ankle + np.array([0, -0.05, 0.12]),
            "Shoulder": shoulder,
            "Elbow": elbow,
            "Wrist": elbow + 0.24 * forearm,
            "Hand": elbow + 0.31 * forearm,
            "HandTip": elbow + 0.38 * forearm,
            "Thumb": elbow + 0.32 * forearm - 0.03 * outward,
        }
        position_by_joint |= {
            f"{name}{side}": position for name, position in limbs.items()
        }
    return np.stack([position_by_joint[name] for name in JOINTS], axis=1)


def _compute_knee_position(hip: Doubles, ankle: Doubles) -> Doubles:
    leg = ankle - hip
    bend_m = np.sqrt(np.maximum(_LEG_SEGMENT_M**2 - (sk.compute_norm(leg) / 2) ** 2, 0))
    bend_direction = sk.normalise_vectors(
        np.column_stack([0 * bend_m, leg[:, 2], -leg[:, 1]])
    )
    return hip + leg / 2 + bend_m[:, None] * bend_direction
