"""Corrects units, clocks and axes that no stream can have, with a note."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from carelens.core.clock import EARLIEST_US, MINUTE_US, SECOND_US
from carelens.core.samples import Samples
from carelens.core.streams import AXES, JOINTS, Stream
from carelens.formats.parse_types import ParseResult

# Fewer rows than this prove nothing about a unit.
_MIN_ROWS = 20
# Seconds between rows. Each range spans less than a factor of 1000, so one unit fits.
_STEP_RANGES_S = {Stream.IMU: (0.002, 0.5), Stream.SKELETON: (0.01, 0.25)}
_SUBSECOND_UNITS = {"milliseconds": 10**3, "microseconds": 10**6}
_TRUNK_LENGTH_RANGE_M = (0.2, 0.9)
# The trunk is within 30 degrees of the axis. No camera is tilted by the other 60.
_MIN_AXIS_COSINE = 0.87
# By the axis and sign of "up": the source axis and sign of x, y and z. None mirrors.
_ROTATIONS = {
    ("z", 1): (("x", 1), ("z", 1), ("y", -1)),
    ("z", -1): (("x", 1), ("z", -1), ("y", 1)),
    ("y", -1): (("x", -1), ("y", -1), ("z", 1)),
}
CLOCK_WRAP_NOTE = "Its clock wraps at 60 seconds, and was read as continuing."


def correct_result(result: ParseResult) -> ParseResult:
    if len(result.samples) < _MIN_ROWS or result.stream is Stream.ROOMS:
        return result
    if result.samples.time_us[0] < EARLIEST_US:
        result = _correct_time_unit(result)
    if result.stream is Stream.SKELETON:
        if (time_us := unwrap_clock(result.samples.time_us)) is not None:
            result = _replace_samples(
                result, replace(result.samples, time_us=time_us), CLOCK_WRAP_NOTE
            )
        return _rotate_upright(result)
    if result.samples.numbers.keys() == {"motion"} and _is_running_total(
        result.samples
    ):
        return convert_running_total(result)
    return result


def unwrap_clock(time_us: NDArray[np.int64]) -> NDArray[np.int64] | None:
    """Return continuous times if `time_us` is the second of the minute, or None."""
    steps_us = np.diff(time_us)
    is_wrap = steps_us < 2 * SECOND_US - MINUTE_US
    if (
        not is_wrap.any()
        or np.ptp(time_us) > MINUTE_US
        or (steps_us[~is_wrap] < 0).any()
    ):
        return None
    unwrapped_us: NDArray[np.int64] = (
        time_us - time_us[0] + np.append(0, is_wrap.cumsum()) * MINUTE_US
    )
    return unwrapped_us


def convert_running_total(result: ParseResult) -> ParseResult:
    """Replace `motion` by its increases. After a fall, the counter restarted at 0."""
    order = np.argsort(result.samples.time_us, kind="stable")
    totals = result.samples.numbers["motion"]
    order = order[~np.isnan(totals[order])]
    increases = np.diff(totals[order])
    motion = np.full_like(totals, np.nan)
    motion[order[1:]] = np.where(increases < 0, totals[order[1:]], increases)
    samples = replace(
        result.samples, numbers={**result.samples.numbers, "motion": motion}
    )
    note = (
        "Its motion is a running total, so each row was read as the increase since the "
        "row before, and the first row was left out."
    )
    return _replace_samples(result, samples, note)


def _is_running_total(samples: Samples) -> bool:
    """Return whether `motion` is a count that rises unevenly and falls once a day."""
    span_us = int(np.ptp(samples.time_us))
    if span_us < len(samples) * 5 * SECOND_US:  # No step counter reports this often.
        return False
    totals = samples.sort_by_time().numbers["motion"]
    totals = totals[~np.isnan(totals)]
    increases = np.diff(totals)
    rises, fall_count = increases[increases > 0], (increases < 0).sum()
    return bool(
        (totals == np.rint(totals)).all()
        and len(np.unique(rises)) >= 3
        and len(rises) >= 10 * max(int(fall_count), 1)
        and fall_count <= span_us / (24 * 60 * MINUTE_US) + 1
    )


def _correct_time_unit(result: ParseResult) -> ParseResult:
    time_us = result.samples.time_us
    steps_us = np.diff(np.unique(time_us))
    step_s = float(np.median(steps_us)) / SECOND_US if len(steps_us) else 0
    if result.stream is Stream.MOTION:
        note = (
            f"Its times were read as seconds, which puts its rows {step_s:g} s apart."
        )
        return _replace_samples(result, result.samples, note) if step_s > 60 else result
    min_step_s, max_step_s = _STEP_RANGES_S[result.stream]
    for unit, units_per_second in _SUBSECOND_UNITS.items():
        if min_step_s <= step_s / units_per_second <= max_step_s:
            samples = replace(result.samples, time_us=time_us // units_per_second)
            note = (
                f"Its times were read as {unit}, because its rows are {step_s:g} apart."
            )
            return _replace_samples(result, samples, note)
    return result


def _rotate_upright(result: ParseResult) -> ParseResult:
    numbers = result.samples.numbers
    absent = np.full(len(result.samples), np.nan, np.float32)
    base, top = (
        np.array([numbers.get(f"{joint}_{axis}", absent) for axis in AXES], float)
        for joint in ("SpineBase", "SpineShoulder")
    )
    trunks = (top - base)[:, np.isfinite(top - base).all(axis=0)]
    if not trunks.size:
        return result
    trunk = np.median(trunks, axis=1)
    length_m, index = np.linalg.norm(trunk), int(np.abs(trunk).argmax())
    up_axis, up_sign = AXES[index], int(np.sign(trunk[index]))
    if (
        (up_axis, up_sign) not in _ROTATIONS
        or not _TRUNK_LENGTH_RANGE_M[0] < length_m < _TRUNK_LENGTH_RANGE_M[1]
        or abs(trunk[index]) < _MIN_AXIS_COSINE * length_m
    ):
        return result
    rotated_numbers = {
        f"{joint}_{axis}": sign * numbers[f"{joint}_{source_axis}"]
        for joint in JOINTS
        for axis, (source_axis, sign) in zip(
            AXES, _ROTATIONS[up_axis, up_sign], strict=True
        )
        if f"{joint}_{source_axis}" in numbers
    }
    direction = "up" if up_sign > 0 else "down"
    note = (
        f"Its {up_axis} axis points {direction} the trunk, so it was rotated to y up."
    )
    return _replace_samples(
        result, replace(result.samples, numbers=rotated_numbers), note
    )


def _replace_samples(result: ParseResult, samples: Samples, note: str) -> ParseResult:
    return replace(result, samples=samples, notes=[*result.notes, note])
