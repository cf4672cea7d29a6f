"""Functions shared by the Kinect readers.

Untracked joints become NaN; joints that the sensor inferred are retained.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC

import numpy as np
import polars as pl
from numpy.typing import NDArray

from carelens.core.clock import EARLIEST_US, SECOND_US
from carelens.core.errors import InputError, TooLargeError
from carelens.core.samples import Samples
from carelens.core.streams import SKELETON_CHANNELS, Stream
from carelens.formats.corrections import CLOCK_WRAP_NOTE, unwrap_clock
from carelens.formats.native_format import to_text_array
from carelens.formats.parse_types import ParseOptions, ParseResult, to_float32
from carelens.formats.table import Table
from carelens.formats.times import TimeFormat, TimeNotation, read_times

MAX_FRAMES = 400_000  # Enough for one hour of three bodies.
YEAR_2100_US = 4_102_444_800 * SECOND_US
BODY_COLUMN_PATTERN = r"body(_?(id|idx|index))?|tracking_?id"
DEFAULT_RATE_HZ = 30
# The frame rate halves in dim light, and Azure Kinect can run at 5 a second. The range
# spans less than a factor of ten, so at most one time unit matches.
_STEP_RANGE_US = (SECOND_US / 40, SECOND_US / 4.5)
_US_PER_UNIT = {
    "seconds": 1e6,
    "milliseconds": 1e3,
    "microseconds": 1.0,
    "100 ns ticks": 0.1,
    "nanoseconds": 1e-3,
}


def check_frame_count(frame_count: int) -> None:
    if frame_count > MAX_FRAMES:
        raise TooLargeError(f"more than {MAX_FRAMES:,} frames; save one task a file")


def read_matrix(table: Table, columns: Sequence[str]) -> NDArray[np.float64]:
    """Parse `columns` as a matrix: NaN for empty cells, inf for invalid values."""
    cells = pl.DataFrame(
        [
            table.parse_numbers(name).alias(str(index))
            for index, name in enumerate(columns)
        ]
    )
    values = to_float32(cells.to_numpy()).astype(np.float64)
    values[np.isnan(values) & cells.select(pl.all().is_not_null()).to_numpy()] = np.inf
    return values


def normalise_sensor_times(
    time_us: NDArray[np.float64] | NDArray[np.int64], options: ParseOptions
) -> tuple[NDArray[np.int64], TimeFormat]:
    """Return integer microseconds and their time format.

    Epoch times are unchanged. A sensor's internal clock has an arbitrary origin, so
    other times are made relative to the first frame.
    """
    first_us = time_us.min() if len(time_us) else 0
    is_epoch = EARLIEST_US < first_us < YEAR_2100_US
    notation = TimeNotation.EPOCH if is_epoch else TimeNotation.SINCE_START
    shifted_us = time_us if is_epoch else time_us - first_us
    return np.rint(shifted_us).astype(np.int64), TimeFormat(
        notation, options.zone or UTC
    )


def build_skeleton_result(
    time_us: NDArray[np.int64],
    positions: NDArray[np.float64],
    body_ids: pl.Series | None,
    time_format: TimeFormat,
    notes: list[str],
) -> ParseResult:
    incomplete_mask = np.isinf(positions).sum(axis=(1, 2)) > 0
    columns = to_float32(positions.reshape(-1, len(SKELETON_CHANNELS)).T.copy())
    samples = Samples(time_us, dict(zip(SKELETON_CHANNELS, columns, strict=True)))
    if body_ids is not None:
        samples = replace(samples, texts={"body": to_text_array("body", body_ids)})
        if (body_count := body_ids.n_unique()) > 1:
            notes = [
                *notes,
                f"It holds {body_count} bodies, told apart by the body column.",
            ]
    return ParseResult(
        Stream.SKELETON, samples, time_format, incomplete_mask, notes=notes
    )


def read_frame_times(
    table: Table, column: str | None, options: ParseOptions
) -> tuple[NDArray[np.int64], TimeFormat, list[str]]:
    """Return times in microseconds, their format and notes on assumptions.

    Recorders use different time units, so the unit is inferred from the median step
    between frames.
    """
    if column and table.get_text(column).head(1).str.contains(":").any():
        return *read_times(table, options.zone, column), []
    timestamps = np.arange(len(table), dtype=float)
    if column:
        cells = table.parse_numbers(column, required=True)
        if (is_invalid := ~cells.is_between(0, 1e19)).any():
            table.raise_cell_error(column, is_invalid, "is not a time")
        timestamps = cells.to_numpy()
    steps = np.diff(np.unique(timestamps))
    step = np.median(steps) if len(steps) else 1
    if step == 1:
        rate_hz = options.frame_rate_hz or DEFAULT_RATE_HZ
        unit_us = SECOND_US / rate_hz
        note = f"It has no times, so its frames were read at {rate_hz:g} a second."
    else:
        min_step_us, max_step_us = _STEP_RANGE_US
        unit = next(
            (
                name
                for name, us in _US_PER_UNIT.items()
                if min_step_us < step * us < max_step_us
            ),
            None,
        )
        if unit is None:
            message = (
                f"steps of {step:g} fit 5 to 30 frames a second in no unit of time"
            )
            raise InputError(message, field=column)
        unit_us = _US_PER_UNIT[unit]
        note = f"Its times were read as {unit}, by the step between frames."
    if len(timestamps) and (np.ptp(timestamps) * unit_us > YEAR_2100_US):
        raise InputError("the times span more than 130 years", field=column)
    time_us, time_format = normalise_sensor_times(timestamps * unit_us, options)
    if (unwrapped_us := unwrap_clock(time_us)) is not None:
        return unwrapped_us, time_format, [note, CLOCK_WRAP_NOTE]
    return time_us, time_format, [note]
