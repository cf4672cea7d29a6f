"""Segment a task into phases, or raise an error if the recording is not that task.

The turn is detected from the path, because a Kinect does not swap left and right when a
person walks away, and it loses the legs close to the camera.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from carelens.core.arrays import Doubles, Flags
from carelens.engines.mobility import skeleton as sk
from carelens.engines.mobility.levelling import find_standing_frames
from carelens.engines.mobility.skeleton import Body, UnusableRecordingError
from carelens.engines.mobility.tasks import MobilityTask

MIN_WALK_M = 1.5
MIN_TRANSFER_M = 0.3
# Sitting on a chair lowers the trunk by more than any stoop or stride does.
SEATED_DROP_M = 0.15
SEAT_RADIUS_M = 0.7
# A recording that starts with the trunk this low has missed only the start of the rise.
MIN_RECORDED_RISE_M = 0.12
MIN_RETURN_M = 0.5
MAX_STILL_SPEED_M_S = 0.1
# A chest within this distance of its rest position is not leaning to rise or sit.
REST_TOLERANCE_M = 0.12
# The turn starts further from the far point than it ends, because people rotate while
# slowing down and leave already facing back.
TURN_START_OFFSET_M = 0.4
TURN_END_OFFSET_M = 0.12


class PhaseName(StrEnum):
    RISE = "rise"
    WALK = "walk"
    TURN = "turn"
    RETURN = "return"
    SIT = "sit"


@dataclass(frozen=True)
class Phase:
    """A range of a body's frames, from `start` to `end` inclusive."""

    start: int
    end: int

    @property
    def frames(self) -> slice:
        return slice(self.start, self.end + 1)

    @property
    def duration_s(self) -> float:
        return (self.end - self.start) / sk.RATE_HZ


type Phases = dict[PhaseName, Phase]


def merge_phases(phases: Phases) -> Phase:
    ordered_phases = list(phases.values())
    return Phase(ordered_phases[0].start, ordered_phases[-1].end)


def list_missing_phases(phases: Phases, task: MobilityTask) -> list[PhaseName]:
    if task is not MobilityTask.TUG:
        return []
    return [name for name in PhaseName if name not in phases]


def find_phases(body: Body, task: MobilityTask) -> Phases:
    """Return the phases in order. Each starts where the previous phase ends."""
    segmenter_by_task = {
        MobilityTask.WALK: _segment_walk,
        MobilityTask.WALK_4M: _segment_walk,
        MobilityTask.TUG: _segment_up_and_go,
        MobilityTask.CHAIR_TO_TABLE: _segment_chair_to_table,
    }
    if task not in segmenter_by_task:
        raise UnusableRecordingError(
            f"A Kinect does not measure {task.label}. Time the task with the stopwatch."
        )
    starts, end = segmenter_by_task[task](_Trajectory(body))
    edges = np.maximum.accumulate([*starts.values(), end]).tolist()
    return {name: Phase(*edges[i : i + 2]) for i, name in enumerate(starts)}


class _Trajectory:
    """The trunk signals from which all three tasks are segmented."""

    def __init__(self, body: Body) -> None:
        self.body = body
        centre = sk.smooth_gaussian(body.centre, 0.07)
        self.floor_position, self.height = sk.project_onto_floor(centre), centre[:, 1]
        self.chest = sk.smooth_gaussian(body.positions[:, sk.CHEST], 0.07)
        self.is_still = (
            sk.compute_norm(sk.compute_derivative(self.chest)) < MAX_STILL_SPEED_M_S
        )
        self.standing_height_m = float(
            np.median(self.height[find_standing_frames(body)])
        )
        pelvis_height = body.positions[:, sk.PELVIS, 1]
        self.is_low = (self.height < self.standing_height_m - SEATED_DROP_M) & (
            pelvis_height
            < np.median(pelvis_height[find_standing_frames(body)]) - SEATED_DROP_M / 2
        )
        self.is_seated = sk.remove_short_runs(self.is_low & self.is_still, 0.1)

    def compute_distance_from(self, frame: int) -> Doubles:
        return sk.compute_norm(self.floor_position - self.floor_position[frame])


_PhaseBoundaries = tuple[dict[PhaseName, int], int]


def _segment_walk(trajectory: _Trajectory) -> _PhaseBoundaries:
    distance = trajectory.compute_distance_from(0)
    if distance.max() < MIN_WALK_M:
        raise UnusableRecordingError(
            f"The recording shows only {distance.max():.1f} m of movement. "
            "Record at least 8 ft (2.4 m) of walking."
        )
    far_frame = _find_first_far_frame(distance)
    if (trajectory.is_seated & sk.remove_short_runs(trajectory.is_low, 0.7))[
        :far_frame
    ].any():
        raise UnusableRecordingError(
            "The person starts seated. Choose timed up and go if that was the task, "
            "or record the walk from standing."
        )
    radial_speed = sk.compute_derivative(sk.smooth_gaussian(distance, 0.1))
    # The rest threshold scales with walking speed, because a slow walker drops below
    # any fixed speed between steps.
    departure_frame, is_at_far_end = (
        _find_first_frame(distance > 0.25, after=0),
        distance > distance[far_frame] - 0.2,
    )
    walking_speed = np.quantile(
        np.abs(
            radial_speed[
                departure_frame : _find_first_frame(
                    is_at_far_end, after=departure_frame
                )
                + 1
            ]
        ),
        0.9,
    )
    is_resting = np.abs(radial_speed) < min(MAX_STILL_SPEED_M_S, 0.25 * walking_speed)
    start = _find_last_frame(is_resting, before=departure_frame)
    if distance[far_frame:].min() > distance[far_frame] / 2:
        arrival_frame = _find_first_frame(is_at_far_end, after=start)
        return {PhaseName.WALK: start}, _find_first_frame(
            is_resting, after=arrival_frame
        )
    return_frame = far_frame + _find_first_far_frame(
        distance[far_frame] - distance[far_frame:]
    )
    arrival_frame = _find_first_frame(
        distance < distance[return_frame] + 0.2, after=far_frame
    )
    starts = {PhaseName.WALK: start, **_find_turn_starts(distance, far_frame)}
    return starts, _find_first_frame(is_resting, after=arrival_frame)


def _segment_up_and_go(trajectory: _Trajectory) -> _PhaseBoundaries:
    """Return the phases that the recording has, which may not be all."""
    seat_frame = _find_seat_frame(trajectory)
    distance = trajectory.compute_distance_from(seat_frame or 0)
    distance[: seat_frame or 0] = 0
    has_walk = distance.max() >= MIN_WALK_M
    far_frame = _find_first_far_frame(distance)
    has_turn = (
        has_walk and distance[far_frame:].min() <= distance[far_frame] - MIN_RETURN_M
    )
    if seat_frame is None and not has_turn:
        raise UnusableRecordingError(
            "The recording shows neither a rise from a chair nor a walk and return. "
            "Check the task, and start recording while the person is seated."
        )
    is_on_seat = trajectory.is_low & (distance < SEAT_RADIUS_M)
    starts = {PhaseName.WALK: 0}
    if seat_frame is not None:
        seat_off_frame = _find_last_frame(
            is_on_seat,
            before=far_frame
            if has_walk
            else _find_first_frame(~trajectory.is_low, after=seat_frame),
        )
        start, upright_frame = _find_rise_frames(trajectory, seat_off_frame)
        starts = {PhaseName.RISE: start, PhaseName.WALK: upright_frame}
    if not has_turn:
        return starts, far_frame
    starts |= _find_turn_starts(distance, far_frame)
    if not is_on_seat[far_frame:].any():
        return starts, far_frame + int(distance[far_frame:].argmin())
    seated_frame = _find_first_frame(is_on_seat, after=far_frame)
    # The sit phase includes turning round in front of the chair.
    starts[PhaseName.SIT] = _find_first_frame(
        distance < distance[seated_frame] + 0.6, after=far_frame
    )
    return starts, _find_settled_frame(trajectory, seated_frame)


def _segment_chair_to_table(trajectory: _Trajectory) -> _PhaseBoundaries:
    if (seat_frame := _find_seat_frame(trajectory)) is None:
        raise UnusableRecordingError(
            "The recording does not show a rise from a chair. Check the task, and "
            "start recording while the person is seated."
        )
    distance = trajectory.compute_distance_from(seat_frame)
    positions = trajectory.body.positions
    thighs = sk.normalise_vectors(positions[:, sk.HIPS] - positions[:, sk.KNEES])
    is_sitting = sk.remove_short_runs(thighs[..., 1].mean(axis=1) < 0.65, 0.3)
    legs_below_hips = positions[:, sk.ANKLES, 1].max(axis=1) < trajectory.height - 0.4
    standing_frame = _find_first_frame(~trajectory.is_low, after=seat_frame)
    is_on_table = is_sitting & trajectory.is_still & (distance > MIN_TRANSFER_M)
    is_on_table[: _find_first_frame(~is_sitting, after=standing_frame)] = False
    is_on_table &= sk.remove_short_runs(is_sitting, 0.7) & legs_below_hips
    ends_in_chair = trajectory.is_low[-1] and distance[-1] < MIN_TRANSFER_M
    if not is_on_table.any() or (ends_in_chair and distance.max() > MIN_WALK_M):
        raise UnusableRecordingError(
            "The recording does not end with the person sitting on a table beside the "
            "chair. Check the task, and keep recording until they sit still."
        )
    table_frame = _find_first_frame(is_on_table, after=standing_frame)
    start, upright_frame = _find_rise_frames(
        trajectory,
        _find_last_frame(trajectory.is_low & (distance < 0.5), before=standing_frame),
    )
    starts = {
        PhaseName.RISE: start,
        PhaseName.WALK: upright_frame,
        PhaseName.SIT: _find_last_frame(
            thighs[..., 1].mean(axis=1) > 0.85, before=table_frame
        ),
    }
    return starts, _find_settled_frame(
        trajectory, _find_last_frame(~is_sitting, before=table_frame)
    )


def _find_seat_frame(trajectory: _Trajectory) -> int | None:
    """Return the first seated frame that a rise follows, if there is one.

    It is frame 0 if the recording starts during the rise.
    """
    seated_frame = _find_first_frame(trajectory.is_seated, after=0)
    start_drop_m = trajectory.standing_height_m - trajectory.height[0]
    if (
        start_drop_m > MIN_RECORDED_RISE_M
        and not trajectory.is_low[:seated_frame].all()
    ):
        return 0
    return (
        None
        if trajectory.is_low[seated_frame:].all() or not trajectory.is_seated.any()
        else seated_frame
    )


def _find_first_far_frame(distance: Doubles) -> int:
    """Return the frame at the far end of the first lap."""
    near_max_frame = _find_first_frame(distance >= 0.8 * distance.max(), after=0)
    return_frame = _find_first_frame(
        distance < 0.5 * distance.max(), after=near_max_frame
    )
    return int(distance[: return_frame + 1].argmax())


def _find_turn_starts(distance: Doubles, far_frame: int) -> dict[PhaseName, int]:
    return {
        PhaseName.TURN: _find_last_frame(
            distance < distance[far_frame] - TURN_START_OFFSET_M, before=far_frame
        ),
        PhaseName.RETURN: _find_first_frame(
            distance < distance[far_frame] - TURN_END_OFFSET_M, after=far_frame
        ),
    }


def _find_rise_frames(trajectory: _Trajectory, seat_off_frame: int) -> tuple[int, int]:
    """Return the frame of the first forward lean and the first upright frame.

    Consecutive failed attempts are part of the rise.
    """
    is_resting = _find_resting_frames(
        trajectory,
        trajectory.is_seated & (np.arange(len(trajectory.is_low)) <= seat_off_frame),
    )
    is_settled = sk.remove_short_runs(is_resting, 0.3)
    start = _find_last_frame(
        is_settled if is_settled.any() else is_resting, before=seat_off_frame
    )
    rise_height_m = trajectory.standing_height_m - trajectory.height[start]
    near_standing_frame = _find_first_frame(
        trajectory.height > trajectory.standing_height_m - 0.2 * rise_height_m,
        after=seat_off_frame,
    )
    has_slowed = sk.compute_derivative(trajectory.height) < MAX_STILL_SPEED_M_S / 2
    return start, _find_first_frame(has_slowed, after=near_standing_frame)


def _find_settled_frame(trajectory: _Trajectory, seated_frame: int) -> int:
    """Return the first frame after `seated_frame` with the trunk upright at rest."""
    is_near_seat = trajectory.compute_distance_from(seated_frame) < SEAT_RADIUS_M
    is_after_sitting = np.arange(len(is_near_seat)) >= seated_frame
    has_stayed = is_after_sitting & (np.cumsum(is_after_sitting & ~is_near_seat) == 0)
    return _find_first_frame(
        _find_resting_frames(trajectory, has_stayed & trajectory.is_still),
        after=seated_frame,
    )


def _find_resting_frames(trajectory: _Trajectory, candidate_mask: Flags) -> Flags:
    """Return the frames of `candidate_mask` with the trunk upright, not paused bent."""
    if not candidate_mask.any():
        return candidate_mask
    upright_height_m = np.quantile(trajectory.chest[candidate_mask, 1], 0.7)
    rest_position = np.median(
        trajectory.chest[candidate_mask & (trajectory.chest[:, 1] >= upright_height_m)],
        axis=0,
    )
    return candidate_mask & (
        sk.compute_norm(trajectory.chest - rest_position) < REST_TOLERANCE_M
    )


def _find_first_frame(mask: Flags, *, after: int) -> int:
    """Return the first True frame from `after` on, or the last frame if none."""
    matches = np.flatnonzero(mask[after:])
    return after + int(matches[0]) if len(matches) else len(mask) - 1


def _find_last_frame(mask: Flags, *, before: int) -> int:
    """Return the last True frame up to `before`, or frame 0 if none."""
    matches = np.flatnonzero(mask[: before + 1])
    return int(matches[-1]) if len(matches) else 0
