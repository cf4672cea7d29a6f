"""A text summary of a recording, for checking that it was parsed correctly."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from carelens.core.clock import (
    EARLIEST_US,
    HOUR_US,
    MINUTE_US,
    SECOND_US,
    get_utc_now,
    to_us,
)
from carelens.core.samples import Samples
from carelens.core.streams import AXES, Stream
from carelens.engines.activity.tracks import (
    MAX_SAMPLE_GAP_US,
    find_unit_fault,
    read_tracks,
)
from carelens.formats.recordings import Recording
from carelens.formats.times import TimeFormat, TimeNotation

_GAP_US = {
    Stream.IMU: MAX_SAMPLE_GAP_US,
    Stream.SKELETON: SECOND_US,
    Stream.MOTION: 5 * MINUTE_US,
    Stream.ROOMS: 12 * HOUR_US,
}
_NOTATION_DESCRIPTIONS = {
    TimeNotation.SINCE_START: "seconds from the start; sending it needs --start",
    TimeNotation.EPOCH: "counted from the epoch",
    TimeNotation.LOCAL: "local time with no offset",
    TimeNotation.WITH_OFFSET: "dates with an offset",
}
# The fastest gyroscopes in wearables read 2000 degrees, or 35 radians, a second.
_MAX_GYRO_RAD_S = 40
_TRUNK_LENGTH_RANGE_M = (0.1, 1)
_MAX_LISTED_VALUES = 12


def describe_recording(recording: Recording) -> Iterator[tuple[str, str]]:
    """Yield (heading, text) pairs that summarise `recording`."""
    samples = recording.samples.sort_by_time()
    yield "format", recording.format_name
    yield "stream", recording.stream
    yield "rows", f"{len(samples):,}"
    if len(samples):
        yield "clock", _NOTATION_DESCRIPTIONS[recording.time_format.notation]
        yield "span", _format_time_span(recording, samples.time_us)
        yield "gaps", _describe_gaps(recording, samples.time_us)
        yield from (
            ("channels", line) for line in _describe_channels(recording.stream, samples)
        )
    yield from (("assumed", note) for note in recording.notes)
    for anomaly in [*_find_anomalies(recording)] or ["nothing"]:
        yield "suspect", anomaly


def _format_time_span(recording: Recording, time_us: NDArray[np.int64]) -> str:
    time_format = recording.time_format
    if time_format.notation is TimeNotation.EPOCH:
        time_format = TimeFormat(TimeNotation.WITH_OFFSET, time_format.zone)
    start_us, end_us = int(time_us[0]), int(time_us[-1])
    return (
        f"{time_format.format_time(start_us)} to {time_format.format_time(end_us)} "
        f"({_format_duration(end_us - start_us)})"
    )


def _describe_gaps(recording: Recording, time_us: NDArray[np.int64]) -> str:
    steps_us, threshold_us = np.diff(time_us), _GAP_US[recording.stream]
    if not (gap_count := (steps_us > threshold_us).sum()):
        return f"none over {_format_duration(threshold_us)}"
    offset_text = _format_duration(time_us[steps_us.argmax()] - time_us[0])
    longest_gap_text = (
        f"the longest is {_format_duration(steps_us.max())}, {offset_text} in"
    )
    return f"{gap_count} over {_format_duration(threshold_us)}; {longest_gap_text}"


def _format_duration(duration_us: int) -> str:
    seconds = duration_us / SECOND_US
    return (
        f"{seconds:.4g} s" if seconds < 120 else str(timedelta(seconds=round(seconds)))
    )


def _describe_channels(stream: Stream, samples: Samples) -> Iterator[str]:
    groups = defaultdict(list)
    for name in samples.numbers:
        groups[name[:-2] if stream is Stream.IMU else ""].append(name)
    for group, names in groups.items():
        has_value = np.any([~np.isnan(samples.numbers[name]) for name in names], axis=0)
        description = ", ".join(names)
        if stream is Stream.SKELETON:
            description = f"{len({name[:-2] for name in names})} joints in metres"
        elif stream is Stream.IMU:
            description += " in rad/s" if group.endswith("gyro") else " in m/s²"
        yield f"{description}, {_format_rate(samples.time_us[has_value], stream)}"
    for name, values in samples.texts.items():
        unique_values = sorted(set(values.tolist()) - {""})
        overflow_text = f" and {len(unique_values) - _MAX_LISTED_VALUES} more" * (
            len(unique_values) > _MAX_LISTED_VALUES
        )
        yield (
            f"{name}: "
            f"{', '.join(map(repr, unique_values[:_MAX_LISTED_VALUES]))}{overflow_text}"
        )


def _format_rate(time_us: NDArray[np.int64], stream: Stream) -> str:
    # Skeleton rows with equal times are one frame; IMU rows with equal times are
    # separate readings.
    steps_us = np.diff(np.unique(time_us) if stream is Stream.SKELETON else time_us)
    steps_us = steps_us[steps_us <= _GAP_US[stream]]
    if not steps_us.any():
        return "too few to have a rate"
    step_s = steps_us.mean() / SECOND_US
    return f"at {1 / step_s:.3g} Hz" if step_s < 1 else f"every {step_s:.3g} s"


def _find_anomalies(recording: Recording) -> Iterator[str]:
    time_us, numbers = recording.samples.time_us, recording.samples.numbers
    if not len(time_us):
        yield "no row has data"
        return
    if recording.rejected_count:
        reasons_text = "; ".join(recording.rejection_reasons)
        yield f"rows not taken whole: {recording.rejected_count:,} ({reasons_text})"
    if out_of_order_count := (np.diff(time_us) < 0).sum():
        yield f"rows out of time order: {out_of_order_count:,}"
    is_out_of_range = (time_us < EARLIEST_US) | (
        time_us > to_us(get_utc_now()) + 24 * HOUR_US
    )
    if (
        recording.time_format.notation is not TimeNotation.SINCE_START
        and is_out_of_range.any()
    ):
        yield f"rows dated before 2000 or in the future: {is_out_of_range.sum():,}"
    constant_channels = [
        name
        for name, values in numbers.items()
        if not np.fmin.reduce(values) < np.fmax.reduce(values)
    ]
    if constant_channels and len(time_us) > 1:
        yield f"these never change: {', '.join(constant_channels)}"
    if recording.stream is Stream.IMU:
        yield from _find_imu_anomalies(recording)
    if recording.stream is Stream.SKELETON:
        yield from _find_skeleton_anomalies(recording.samples)


def _find_imu_anomalies(recording: Recording) -> Iterator[str]:
    numbers = recording.samples.numbers
    if recording.needs_placement:
        yield "it does not say where it was worn"
        # The unit check works with any placement, so treat the device as chest-worn and
        # ignore channels that already have a placement.
        numbers = {f"chest_{name}": values for name, values in numbers.items()}
    tracks = read_tracks(Samples(recording.samples.time_us, numbers).sort_by_time())
    if not tracks:
        yield "no acceleration with gravity, which recognising tasks needs"
    for placement, track in tracks.items():
        if unit_error := find_unit_fault(placement, track):
            yield (
                unit_error.replace("vest", "device")
                if recording.needs_placement
                else unit_error
            )
    for name, values in recording.samples.numbers.items():
        if "gyro" in name and (np.abs(values) > _MAX_GYRO_RAD_S).mean() > 0.01:
            yield f"{name} is too large for rad/s; it may be in degrees"


def _find_skeleton_anomalies(samples: Samples) -> Iterator[str]:
    nan_column = np.full(len(samples), np.nan)
    spine_base, spine_shoulder = (
        np.array(
            [samples.numbers.get(f"{joint}_{axis}", nan_column) for axis in AXES], float
        )
        for joint in ("SpineBase", "SpineShoulder")
    )
    trunk_vectors = (spine_shoulder - spine_base)[
        :, np.isfinite(spine_shoulder - spine_base).all(axis=0)
    ]
    if not trunk_vectors.size:
        yield "the trunk is never tracked"
        return
    trunk_length = np.median(np.linalg.norm(trunk_vectors, axis=0))
    if not _TRUNK_LENGTH_RANGE_M[0] < trunk_length < _TRUNK_LENGTH_RANGE_M[1]:
        yield f"the trunk is {trunk_length:.3g} long, so positions are not in metres"
    if np.median(trunk_vectors[1]) < 0:
        yield "the shoulders are below the hips, so y may point down"
