"""Clinical measures of one task. They need no labels and no other recording."""

from dataclasses import dataclass

import numpy as np

from carelens.core.arrays import Doubles, Flags, Ints, find_runs
from carelens.core.serialization import NUMBER, Nullable, Record
from carelens.engines.mobility import skeleton as sk
from carelens.engines.mobility.phases import Phase, PhaseName, Phases, merge_phases
from carelens.engines.mobility.skeleton import Body

# A smaller foot separation along the path is shuffling on the spot or tracking noise.
MIN_STEP_M = 0.06
ACCELERATION_DISTANCE_M = 0.25
MIN_PASS_M = 0.5
_CLOSING_STEP_S = 0.3
_RISE_ONSET_FRAMES, _RISE_ONSET_M = 6, 0.02


@dataclass(frozen=True)
class Measures:
    """The clinical measures of one task.

    A measure is None if the recording has no such phase or the legs were out of view.
    `start_s`, `turn_s` and `end_s` are instants, counted from the first frame.
    """

    start_s: float
    end_s: float | None = None
    duration_s: float | None = None
    turn_s: float | None = None
    rise_height_m: float | None = None
    gait_speed_m_s: float | None = None
    rise_time_s: float | None = None
    turn_time_s: float | None = None
    sit_time_s: float | None = None
    rise_peak_velocity_m_s: float | None = None
    rise_lean_deg: float | None = None
    cadence_steps_min: float | None = None
    step_length_m: float | None = None
    step_asymmetry_pct: float | None = None
    trunk_lean_deg: float | None = None
    sway_m: float | None = None
    distance_m: float | None = None


# The keys are also the columns of `mobility measure`.
MEASURES_CODEC = Record(
    Measures,
    start_s=("start_s", NUMBER),
    end_s=("end_s", Nullable(NUMBER)),
    duration_s=("duration_s", Nullable(NUMBER)),
    turn_s=("turn_s", Nullable(NUMBER)),
    rise_height_m=("rise_height_m", Nullable(NUMBER)),
    gait_speed_m_s=("gait_speed_m_s", Nullable(NUMBER)),
    rise_time_s=("rise_time_s", Nullable(NUMBER)),
    turn_time_s=("turn_time_s", Nullable(NUMBER)),
    sit_time_s=("sit_time_s", Nullable(NUMBER)),
    rise_peak_velocity_m_s=("rise_peak_velocity_m_s", Nullable(NUMBER)),
    rise_lean_deg=("rise_lean_deg", Nullable(NUMBER)),
    cadence_steps_min=("cadence_steps_min", Nullable(NUMBER)),
    step_length_m=("step_length_m", Nullable(NUMBER)),
    step_asymmetry_pct=("step_asymmetry_pct", Nullable(NUMBER)),
    trunk_lean_deg=("trunk_lean_deg", Nullable(NUMBER)),
    sway_m=("sway_m", Nullable(NUMBER)),
    distance_m=("distance_m", Nullable(NUMBER)),
)


@dataclass(frozen=True, eq=False)
class WalkPass:
    """A straight walking segment in body coordinates: sideways, up, forward."""

    positions: Doubles
    legs_in_view: Flags
    towards_camera: bool

    @property
    def progress_m(self) -> Doubles:
        progress: Doubles = self.positions[:, sk.TRUNK, 2].mean(axis=1)
        return progress

    @property
    def stride_m(self) -> Doubles:
        """How far the left ankle is ahead of the right."""
        left, right = self.positions[:, sk.ANKLES, 2].T
        return sk.smooth_gaussian(left - right, 0.05)


def compute_measures(
    body: Body, phases: Phases, *, is_complete: bool = True
) -> Measures:
    task_phase = merge_phases(phases)
    floor_position = sk.project_onto_floor(body.centre[task_phase.frames])
    values = {
        "start_s": body.get_frame_time_s(task_phase.start),
        "distance_m": sk.compute_norm(floor_position - floor_position[0]).max(),
    }
    if is_complete:
        values["end_s"] = body.get_frame_time_s(task_phase.end)
        values["duration_s"] = task_phase.duration_s
    if (rise := phases.get(PhaseName.RISE)) and not is_rise_cut_off(body, phases):
        values |= _measure_rise(body, rise, phases[PhaseName.WALK])
    if sit := phases.get(PhaseName.SIT):
        values["sit_time_s"] = sit.duration_s
    if turn := phases.get(PhaseName.TURN):
        values["turn_s"] = body.get_frame_time_s((turn.start + turn.end) / 2)
        values["turn_time_s"] = turn.duration_s
    if passes := find_straight_passes(body, phases):
        values |= _measure_gait(passes) | _measure_steps(passes)
    return Measures(**{name: float(value) for name, value in values.items()})


def is_rise_cut_off(body: Body, phases: Phases) -> bool:
    """Return whether the trunk is already going up in the recording's first frames."""
    rise, height = phases.get(PhaseName.RISE), body.centre[: _RISE_ONSET_FRAMES + 1, 1]
    return bool(rise and rise.start == 0 and height[-1] - height[0] > _RISE_ONSET_M)


def find_straight_passes(body: Body, phases: Phases) -> list[WalkPass]:
    """Return the walk and return passes, without acceleration and deceleration."""
    passes = []
    for name in filter(phases.__contains__, (PhaseName.WALK, PhaseName.RETURN)):
        frames = phases[name].frames
        floor_position = sk.project_onto_floor(body.centre[frames])
        if (
            sk.compute_norm(floor_position[-1] - floor_position[0])
            < MIN_PASS_M + 2 * ACCELERATION_DISTANCE_M
        ):
            continue
        forward = sk.normalise_vectors(floor_position[-1] - floor_position[0])
        progress = (floor_position - floor_position[0]) @ forward
        speed = np.abs(sk.compute_derivative(sk.smooth_gaussian(progress, 0.15)))
        is_at_speed = speed > 0.7 * np.median(speed)
        first_frame = np.argmax(is_at_speed | (progress > ACCELERATION_DISTANCE_M))
        trailing_frame_count = np.argmax(
            (is_at_speed | (progress < progress[-1] - ACCELERATION_DISTANCE_M))[::-1]
        )
        steady_frames = slice(first_frame, len(floor_position) - trailing_frame_count)
        axes = np.column_stack([np.cross(sk.UP, forward), sk.UP, forward])
        towards_camera = bool(
            sk.compute_norm(floor_position[-1]) < sk.compute_norm(floor_position[0])
        )
        positions = body.positions[frames][steady_frames] @ axes
        in_view = find_visible_leg_frames(body)[frames][steady_frames]
        if len(positions) > sk.RATE_HZ // 3:
            passes.append(WalkPass(positions, in_view, towards_camera))
    return sorted(passes, key=lambda walk_pass: not walk_pass.towards_camera)


def find_visible_leg_frames(body: Body) -> Flags:
    """Return a mask of the frames with reliably tracked legs.

    Close to the camera, a Kinect reports false leg positions, folded above the floor.
    """
    lower_ankle_m = body.positions[:, sk.ANKLES, 1].min(axis=1)
    in_view: Flags = body.is_tracked[:, sk.ANKLES].all(axis=1) & (
        abs(lower_ankle_m) < 0.25
    )
    return ~sk.remove_short_runs(~in_view, 0.2)


def _measure_rise(body: Body, rise: Phase, walk: Phase) -> dict[str, float]:
    height = sk.smooth_gaussian(body.centre[:, 1], 0.07)
    spine = (body.positions[:, sk.CHEST] - body.positions[:, sk.PELVIS])[rise.frames]
    return {
        "rise_time_s": rise.duration_s,
        "rise_height_m": np.median(height[walk.frames][: sk.RATE_HZ // 2])
        - height[rise.start],
        "rise_peak_velocity_m_s": sk.compute_derivative(height)[rise.frames].max(),
        "rise_lean_deg": np.degrees(np.arccos(sk.normalise_vectors(spine)[:, 1].min())),
    }


def _measure_gait(passes: list[WalkPass]) -> dict[str, float]:
    distance_m = sum(
        walk_pass.progress_m[-1] - walk_pass.progress_m[0] for walk_pass in passes
    )
    duration_s = sum(len(walk_pass.positions) - 1 for walk_pass in passes) / sk.RATE_HZ
    # A Kinect fits a front-facing skeleton to a person seen from behind, so posture is
    # measured on the pass towards the camera.
    front_positions = passes[0].positions
    spine = front_positions[:, sk.CHEST] - front_positions[:, sk.PELVIS]
    return {
        "gait_speed_m_s": distance_m / duration_s,
        "trunk_lean_deg": np.degrees(np.median(np.arctan2(spine[:, 2], spine[:, 1]))),
        "sway_m": float(np.std(sk.detrend_path(front_positions[:, sk.CHEST, 0]))),
    }


def _measure_steps(passes: list[WalkPass]) -> dict[str, float]:
    step_lengths_m, step_times_s, asymmetries = [], [], []
    for walk_pass in passes:
        strikes = find_heel_strikes(walk_pass)
        for start, end in zip(*find_runs(walk_pass.legs_in_view), strict=True):
            visible_strikes = strikes[(strikes >= start) & (strikes < end)]
            step_lengths_m += np.diff(walk_pass.progress_m[visible_strikes]).tolist()
            step_times_s += (np.diff(visible_strikes) / sk.RATE_HZ).tolist()
            if walk_pass is passes[0]:
                asymmetries += _list_asymmetries(walk_pass, visible_strikes)
    if len(step_times_s) < 2:
        return {}
    values = {
        "cadence_steps_min": 60 * len(step_times_s) / sum(step_times_s),
        "step_length_m": sum(step_lengths_m) / len(step_lengths_m),
    }
    if asymmetries:
        values["step_asymmetry_pct"] = abs(float(np.median(asymmetries)))
    return values


def _list_asymmetries(walk_pass: WalkPass, strikes: Ints) -> list[float]:
    """Return by what percentage each left step is longer than the right, or shorter.

    A step is compared with both its neighbours, which cancels a steady slowing. The
    step that closes the pass is left out, because it is shortened to stop or turn.
    """
    strikes = strikes[strikes < len(walk_pass.positions) - _CLOSING_STEP_S * sk.RATE_HZ]
    spans_m = walk_pass.stride_m[strikes]
    steps_m, neighbours_m = spans_m[1:-1], (spans_m[:-2] + spans_m[2:]) / 2
    return list(200 * (steps_m + neighbours_m) / np.abs(steps_m - neighbours_m))


def find_heel_strikes(walk_pass: WalkPass) -> Ints:
    """Return the frames of maximum foot separation, alternating left and right."""
    stride = walk_pass.stride_m
    low, high = np.quantile(stride, [0.1, 0.9])
    min_reversal_m = max(MIN_STEP_M, 0.3 * (high - low))
    strikes, extreme_frame, direction = [], 0, 1.0 if stride[1] > stride[0] else -1.0
    for frame, value in enumerate(stride):
        change = direction * (value - stride[extreme_frame])
        if change > 0:
            extreme_frame = frame
        elif change < -min_reversal_m:
            strikes.append(extreme_frame)
            extreme_frame, direction = frame, -direction
    if direction * (stride[extreme_frame] - stride[-1]) > MIN_STEP_M / 2:
        strikes.append(extreme_frame)
    return np.array([frame for frame in strikes if frame > 2], np.intp)
