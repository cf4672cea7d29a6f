"""A recording as a stick figure, small enough to send to a browser."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from carelens.core.samples import Samples
from carelens.core.serialization import INTEGER, JSON_LIST, NUMBER, Record
from carelens.engines.mobility import skeleton as sk
from carelens.engines.mobility.levelling import level_body
from carelens.engines.mobility.skeleton import Body, UnusableRecordingError
from carelens.engines.mobility.tracking import track_bodies

_FRAME_STRIDE = 2
_LINES = [
    [sk.HEAD, sk.CHEST, sk.PELVIS],
    *(
        line
        for side in (0, 1)
        for line in (
            [sk.CHEST, sk.SHOULDERS[side], sk.ELBOWS[side], sk.WRISTS[side]],
            [sk.PELVIS, sk.HIPS[side], sk.KNEES[side], sk.ANKLES[side], sk.FEET[side]],
        )
    ),
]
_JOINTS = list(dict.fromkeys(joint for line in _LINES for joint in line))


@dataclass(frozen=True)
class SkeletonReplay:
    """A stick-figure animation.

    `frames_cm` is (frames, joints, 3), with the head as joint 0; `lines` are polylines
    of joint indices.
    """

    start_s: float
    rate_hz: float
    lines: list[list[int]]
    frames_cm: list[list[list[int]]]
    version: int = 1


REPLAY_CODEC = Record(
    SkeletonReplay,
    start_s=("start_s", NUMBER),
    rate_hz=("rate_hz", NUMBER),
    lines=("lines", JSON_LIST),
    frames_cm=("frames_cm", JSON_LIST),
    version=("version", INTEGER),
)


def build_replay(body: Body) -> SkeletonReplay:
    positions = body.positions[::_FRAME_STRIDE, _JOINTS]
    return SkeletonReplay(
        start_s=body.offset_s,
        rate_hz=sk.RATE_HZ / _FRAME_STRIDE,
        lines=[list(map(_JOINTS.index, line)) for line in _LINES],
        frames_cm=np.rint(100 * positions).astype(int).tolist(),
    )


def build_most_active_replay(samples: Samples) -> SkeletonReplay | None:
    """Return a replay of the body that moves furthest, or None if none was tracked.

    This is for recordings in which no task identifies the patient.
    """
    try:
        bodies = track_bodies(samples).bodies
    except UnusableRecordingError:
        return None
    body = max(bodies, key=lambda candidate: np.ptp(candidate.centre, axis=0).sum())
    with suppress(UnusableRecordingError):
        body = level_body(body)[0]
    return build_replay(body)
