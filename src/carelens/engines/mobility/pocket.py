"""Time an up and go from a phone in a trouser pocket, at any orientation.

The thigh tilts when the person stands, and turns about the vertical at the far end.
Windows and thresholds are fractions of the trial's own duration and angular speed, so
a slow trial is segmented like a fast one.
"""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from carelens.core.arrays import Doubles, Flags, Ints, find_runs
from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples
from carelens.engines.mobility import skeleton as sk
from carelens.engines.mobility.measures import Measures
from carelens.engines.mobility.phases import Phase, PhaseName, Phases, merge_phases
from carelens.engines.mobility.skeleton import UnusableRecordingError
from carelens.engines.mobility.tracking import MAX_DURATION_S, MAX_GAP_S, MIN_RATE_HZ

ACC_CHANNELS = tuple(f"pocket_acc_{axis}" for axis in "xyz")
GYRO_CHANNELS = tuple(f"pocket_gyro_{axis}" for axis in "xyz")
# The thigh is at rest below a fraction of its movement while walking. Averaging the
# times for several fractions is steadier than any one of them.
_START_FRACTIONS = (0.07, 0.1, 0.13, 0.17)
_END_FRACTIONS = (0.1, 0.13, 0.17, 0.22, 0.3)
_MAX_STILL_SPEED_RAD_S = 0.25
_MIN_STANDING_TILT_RAD = np.radians(12)
_MIN_TURN_RAD, _TURN_MARGIN_RAD = np.radians(120), np.radians(20)
_MIN_PASS_FRACTION = 0.1
_MIN_UPRIGHT_S = 2.0
_MAX_ATTEMPT_GAP_S = 3.0
_MAX_SEAT_COUNT = 20
# Faster than a thigh can swing, so the values are probably in degrees.
_MAX_WALKING_SPEED_RAD_S = 8


@dataclass(frozen=True, eq=False)
class _ThighMotion:
    """`up` is the unit vector against gravity, in the phone's axes."""

    up: Doubles
    gyro: Doubles
    acc: Doubles

    def compute_tilt_rad(self, reference: Doubles) -> Doubles:
        tilt: Doubles = np.arccos(np.clip(self.up @ reference, -1, 1))
        return tilt


def find_pocket_phases(samples: Samples) -> Phases:
    """Return the phases, or raise UnusableRecordingError naming the missing part."""
    motion = _resample_motion(samples)
    speed = sk.smooth_gaussian(sk.compute_norm(motion.gyro), 0.1)
    still_starts, still_ends = find_runs(
        sk.remove_short_runs(speed < _MAX_STILL_SPEED_RAD_S, 0.5)
    )
    candidates, errors = [], []
    rest_frames = ((still_starts + still_ends) // 2)[:_MAX_SEAT_COUNT].tolist()
    for seat_frame in (0, *rest_frames):
        try:
            candidates.append((seat_frame, _segment_from_seat(motion, seat_frame)))
        except UnusableRecordingError as error:
            errors.append(error)
    if not candidates:
        raise errors[0]
    # A rest may also be before the phone is pocketed, or a pause while standing. The
    # seat is the rest that is most like the end of the task.
    end_up = motion.up[candidates[0][1][PhaseName.SIT].end]
    return max(candidates, key=lambda candidate: motion.up[candidate[0]] @ end_up)[1]


def compute_pocket_measures(phases: Phases) -> Measures:
    task_phase, turn = merge_phases(phases), phases[PhaseName.TURN]
    return Measures(
        start_s=task_phase.start / sk.RATE_HZ,
        end_s=task_phase.end / sk.RATE_HZ,
        duration_s=task_phase.duration_s,
        turn_s=(turn.start + turn.end) / 2 / sk.RATE_HZ,
        rise_time_s=phases[PhaseName.RISE].duration_s,
        turn_time_s=turn.duration_s,
        sit_time_s=phases[PhaseName.SIT].duration_s,
    )


def _resample_motion(samples: Samples) -> _ThighMotion:
    time_s = (samples.time_us - samples.time_us[:1]) / SECOND_US
    if not len(time_s) or not _MIN_UPRIGHT_S < time_s[-1] <= MAX_DURATION_S:
        raise UnusableRecordingError(
            f"The recording must last from {_MIN_UPRIGHT_S:g} seconds to "
            f"{MAX_DURATION_S // 60} minutes. Record one task, with times in seconds."
        )
    grid_s = np.arange(int(time_s[-1] * sk.RATE_HZ) + 1) / sk.RATE_HZ
    columns = []
    for name in (*ACC_CHANNELS, *GYRO_CHANNELS):
        values = samples.numbers.get(name, np.full(len(samples), np.nan))
        is_valid = np.isfinite(values)
        if is_valid.sum() < MIN_RATE_HZ * time_s[-1]:
            raise UnusableRecordingError(
                f"{name} has fewer than {MIN_RATE_HZ} values a second. Use a "
                "phone with "
                "an accelerometer and a gyroscope, or use the stopwatch."
            )
        if np.diff(time_s[is_valid]).max() > MAX_GAP_S:
            raise UnusableRecordingError(
                "The phone stopped recording during the task. Keep its screen on and "
                "record again."
            )
        columns.append(np.interp(grid_s, time_s[is_valid], values[is_valid]))
    acc, gyro = np.column_stack(columns[:3]), np.column_stack(columns[3:])
    if not 0.7 < np.median(sk.compute_norm(acc)) / sk.GRAVITY_M_S2 < 1.4:
        raise UnusableRecordingError("Acceleration must be in m/s², with gravity.")
    if np.quantile(sk.compute_norm(gyro), 0.75) > _MAX_WALKING_SPEED_RAD_S:
        raise UnusableRecordingError("Angular speed must be in rad/s.")
    active_s = (sk.compute_norm(gyro) > _MAX_STILL_SPEED_RAD_S).sum() / sk.RATE_HZ
    gravity = sk.smooth_gaussian(acc, float(np.clip(0.03 * active_s, 0.25, 1)))
    return _ThighMotion(sk.normalise_vectors(gravity), gyro, acc)


def _segment_from_seat(motion: _ThighMotion, seat_frame: int) -> Phases:
    tilt = motion.compute_tilt_rad(motion.up[seat_frame])
    attempts = np.column_stack(find_runs(tilt > _MIN_STANDING_TILT_RAD))
    tilt[:seat_frame] = 0
    starts, _ = find_runs(
        sk.remove_short_runs(tilt > _MIN_STANDING_TILT_RAD, _MIN_UPRIGHT_S)
    )
    if not len(starts):
        raise UnusableRecordingError(
            "The phone did not sense a rise from a chair. Put it deep in a front "
            "trouser pocket, start seated, and record again."
        )
    rise_frame = int(starts[0])
    # Angular speed about the vertical. An inverted sign does not affect its size.
    yaw = np.cumsum((motion.gyro * motion.up).sum(axis=1)) / sk.RATE_HZ
    turned = np.abs(yaw - yaw[rise_frame])
    turned[:rise_frame] = 0
    turn_frame = _find_next_frame(turned > _MIN_TURN_RAD, rise_frame)
    if turn_frame is None:
        raise UnusableRecordingError(
            "The recording has the rise, but not the turn, the return or sitting "
            "down. Record the whole task."
        )
    rise_frame = int(starts[starts <= turn_frame][-1])
    outward = slice(rise_frame, turn_frame + 1)
    walking_up = sk.normalise_vectors(np.median(motion.up[outward], axis=0))
    standing_tilt = float(np.median(tilt[outward]))
    walking_tilt = motion.compute_tilt_rad(walking_up)
    is_seated = (walking_tilt > 0.6 * standing_tilt) & (tilt < 0.75 * standing_tilt)
    # A phone that has shifted in a loose pocket does not return to its first tilt.
    has_turned_again = np.abs(turned - np.pi) > _MIN_TURN_RAD
    is_still = (
        sk.smooth_gaussian(sk.compute_norm(motion.gyro), 0.1)
        < 2 * _MAX_STILL_SPEED_RAD_S
    )
    is_seated |= has_turned_again & is_still & (walking_tilt > 0.4 * standing_tilt)
    seated_frame = _find_next_frame(sk.remove_short_runs(is_seated, 0.2), turn_frame)
    if seated_frame is None:
        raise UnusableRecordingError(
            "The recording has the rise and the turn, but not sitting down. Keep "
            "recording until the person has sat still for two seconds."
        )
    phases = _find_boundaries(
        motion, tilt / standing_tilt, yaw, rise_frame, turn_frame, seated_frame
    )
    phases[PhaseName.RISE] = _include_attempts(phases[PhaseName.RISE], attempts)
    shortest_pass_s = min(
        phases[name].duration_s for name in (PhaseName.WALK, PhaseName.RETURN)
    )
    if shortest_pass_s < _MIN_PASS_FRACTION * merge_phases(phases).duration_s:
        raise UnusableRecordingError(
            "The recording has no walk away from the chair and back. Record the whole "
            "3 m walk and return."
        )
    return phases


def _include_attempts(rise: Phase, attempts: Ints) -> Phase:
    """Extend `rise` back over failed attempts: (start, end) frames off the seat."""
    start = rise.start
    for attempt_start, attempt_end in attempts[::-1].tolist():
        if (
            attempt_start
            and 0 <= start - attempt_end <= _MAX_ATTEMPT_GAP_S * sk.RATE_HZ
        ):
            start = attempt_start
    return Phase(start, rise.end)


def _find_boundaries(
    motion: _ThighMotion,
    uprightness: Doubles,
    yaw: Doubles,
    rise_frame: int,
    turn_frame: int,
    seated_frame: int,
) -> Phases:
    upright_s = (seated_frame - rise_frame) / sk.RATE_HZ
    start, end = _find_rest_frames(motion, rise_frame, seated_frame)
    upright_frame = _find_next_frame(uprightness > 0.85, rise_frame) or rise_frame
    heading = sk.smooth_gaussian(yaw, 0.03 * upright_s)
    turned = np.abs(heading - np.median(heading[rise_frame:turn_frame]))
    turn_start = _find_previous_frame(turned < _TURN_MARGIN_RAD, turn_frame)
    return_heading = np.median(
        heading[turn_frame : (turn_frame + seated_frame) // 2 + 1]
    )
    is_returning = np.abs(heading - return_heading) < _TURN_MARGIN_RAD
    return_frame = _find_next_frame(is_returning, turn_frame) or turn_frame
    is_walking_back = (np.abs(heading - return_heading) < 2 * _TURN_MARGIN_RAD) & (
        uprightness > 0.75
    )
    sit_frame = _find_previous_frame(is_walking_back, seated_frame)
    edges = np.maximum.accumulate(
        [start, upright_frame, turn_start, return_frame, sit_frame, end]
    ).tolist()
    return {name: Phase(*edges[i : i + 2]) for i, name in enumerate(PhaseName)}


def _find_rest_frames(
    motion: _ThighMotion, rise_frame: int, seated_frame: int
) -> tuple[int, int]:
    """Return the last frame of rest before the rise, and the first after sitting."""
    upright_s = (seated_frame - rise_frame) / sk.RATE_HZ
    vibration = motion.acc - sk.smooth_gaussian(motion.acc, 0.02 * upright_s)
    speed, jolt = (
        size / size[rise_frame:seated_frame].mean()
        for size in map(sk.compute_norm, (motion.gyro, vibration))
    )
    # Leaning back in the chair shakes the thigh more than it turns it.
    settling = sk.smooth_gaussian(np.sqrt(speed * jolt), 0.02 * upright_s)
    speed = sk.smooth_gaussian(speed, 0.01 * upright_s)
    starts = [
        _find_previous_frame(speed < fraction, rise_frame)
        for fraction in _START_FRACTIONS
    ]
    ends = [
        _find_next_frame(settling < fraction, seated_frame) or len(speed) - 1
        for fraction in _END_FRACTIONS
    ]
    return round(fmean(starts)), round(fmean(ends))


def _find_next_frame(mask: Flags, frame: int) -> int | None:
    matches = np.flatnonzero(mask[frame:])
    return frame + int(matches[0]) if len(matches) else None


def _find_previous_frame(mask: Flags, frame: int) -> int:
    return int(np.flatnonzero(mask[: frame + 1]).max(initial=0))
