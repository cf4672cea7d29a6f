"""Conversion between `time` cells (seconds or dates) and epoch microseconds."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from enum import Enum, auto
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl
from numpy.typing import NDArray

from carelens.core.clock import EARLIEST_US, SECOND_US, from_us, to_us
from carelens.core.errors import InputError
from carelens.formats import dates
from carelens.formats.table import Table

# Epoch seconds reach 1e11 in the year 5138; epoch milliseconds passed it in 1973.
_SUBSECOND_UNIT_THRESHOLDS = (
    (1e17, "nanoseconds"),
    (1e14, "microseconds"),
    (1e11, "milliseconds"),
)
_SPREADSHEET_DAY_RANGE = (36_526, 73_051)  # The years 2000 to 2099.
UNITS_PER_SECOND = {
    "seconds": 1,
    "milliseconds": 10**3,
    "microseconds": 10**6,
    "nanoseconds": 10**9,
}
_MAX_SECONDS = 2e11  # Within the range of datetime.


class TimeNotation(Enum):
    SINCE_START = auto()
    EPOCH = auto()
    LOCAL = auto()
    WITH_OFFSET = auto()


@dataclass(frozen=True)
class TimeFormat:
    """A file's time notation, and the time zone that defines its calendar days.

    `notes` lists what was assumed in reading the times.
    """

    notation: TimeNotation
    zone: tzinfo
    notes: tuple[str, ...] = ()

    @property
    def is_naive(self) -> bool:
        """Whether times are local in an unknown zone, and so are stored as UTC."""
        return self.notation is TimeNotation.LOCAL and self.zone is UTC

    def format_time(self, time_us: int) -> str:
        """Format `time_us` in the file's notation."""
        if self.notation in (TimeNotation.SINCE_START, TimeNotation.EPOCH):
            return f"{time_us / SECOND_US:.6f}".rstrip("0").removesuffix(".")
        timestamp = from_us(time_us).astimezone(self.zone)
        if self.notation is TimeNotation.LOCAL:
            timestamp = timestamp.replace(tzinfo=None)
        return timestamp.isoformat()


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        message = f"{name!r} is not a time zone; write one like Europe/London"
        raise InputError(message, field="timezone") from error


def read_times(
    table: Table,
    zone: ZoneInfo | None,
    column: str = "time",
    *,
    date_order: dates.DateOrder | None = None,
    unit: str | None = "seconds",
) -> tuple[NDArray[np.int64], TimeFormat]:
    """Parse `column` and return epoch microseconds and the detected time format.

    Dates without a UTC offset are interpreted in `zone`, or as UTC if `zone` is None.
    Numbers are in `unit`. If that is None, an epoch time's magnitude gives its unit.
    """
    cells = table.get_text(column, required=True)
    if cells.head(1).str.contains(r"^\d+[-/. ](\d+|\pL+)[-/. ]\d+|\pL{3}.* \d").any():
        return _read_dates(table, column, zone, date_order)
    seconds = table.parse_numbers(column)
    if not (is_valid := seconds.is_finite()).all():
        table.raise_cell_error(column, ~is_valid, "is not a time")
    if _are_day_numbers(seconds.to_numpy()):
        message = "looks like a spreadsheet's day number; format the column as dates"
        table.raise_cell_error(column, is_valid, message)
    unit = unit or _infer_epoch_unit(seconds.to_numpy())
    time_us = convert_seconds_to_us(seconds.to_numpy() / UNITS_PER_SECOND[unit])
    is_epoch = not len(time_us) or np.median(time_us) >= EARLIEST_US
    notation = TimeNotation.EPOCH if is_epoch else TimeNotation.SINCE_START
    return time_us, TimeFormat(notation, zone or UTC)


def read_counter_us(table: Table, column: str, unit: str) -> NDArray[np.int64]:
    """Parse a column of integer counts of `unit` and return microseconds.

    Integers are used throughout, because a float cannot represent epoch nanoseconds
    exactly.
    """
    cells = table.get_text(column, required=True).str.replace(r"[.,]0*$", "")
    counts, units_per_second = (
        cells.cast(pl.Int64, strict=False),
        UNITS_PER_SECOND[unit],
    )
    is_valid = (counts // units_per_second).is_between(0, _MAX_SECONDS).fill_null(False)
    if not is_valid.all():
        message = f"is not a whole number of {unit}; a spreadsheet may have rounded it"
        table.raise_cell_error(column, ~is_valid, message)
    if units_per_second < SECOND_US:
        return (counts * (SECOND_US // units_per_second)).to_numpy()
    return (counts // (units_per_second // SECOND_US)).to_numpy()


def parse_instant(text: str, zone: tzinfo | None, *, field: str) -> datetime:
    """Parse an ISO 8601 time or epoch seconds from an option or query parameter."""
    # URL decoding turns the plus sign of a UTC offset into a space.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text.strip())
    try:
        if re.fullmatch(r"\d+(\.\d*)?", text):
            return from_us(convert_seconds_to_us(np.array([float(text)]))[0])
        timestamp = datetime.fromisoformat(text)
    except InputError as error:
        raise InputError(error.message, field=field) from error
    except ValueError as error:
        message = f"{text[:40]!r} is not a time like 2026-03-01T14:30, or epoch seconds"
        raise InputError(message, field=field) from error
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=zone)


def parse_instant_us(text: str, zone: tzinfo, *, field: str) -> int:
    return to_us(parse_instant(text, zone, field=field))


def convert_seconds_to_us(seconds: NDArray[np.float64]) -> NDArray[np.int64]:
    is_large = seconds.max(initial=0) >= _SUBSECOND_UNIT_THRESHOLDS[-1][0]
    if is_large and (unit := _infer_epoch_unit(seconds)) != "seconds":
        message = (
            f"{np.median(seconds):.0f} looks like {unit}; times must be in seconds"
        )
        raise InputError(message, field="time")
    clipped_s = np.minimum(np.maximum(seconds, -_MAX_SECONDS / 10), _MAX_SECONDS)
    time_us: NDArray[np.int64] = np.rint(clipped_s * SECOND_US).astype(np.int64)
    return time_us


def _infer_epoch_unit(values: NDArray[np.float64]) -> str:
    median = np.sort(values)[(len(values) - 1) // 2] if len(values) else 0
    for threshold, unit in _SUBSECOND_UNIT_THRESHOLDS:
        if median >= threshold:
            return unit
    return "seconds"


def _are_day_numbers(values: NDArray[np.float64]) -> bool:
    """Return whether `values` are spreadsheet day numbers rather than seconds.

    For example, 46036.5006944444 is a whole number of seconds if its unit is days, but
    is not a plausible frame time if its unit is seconds.
    """
    min_day, max_day = _SPREADSHEET_DAY_RANGE
    if len(values) < 2 or values.min() < min_day or values.max() > max_day:
        return False

    def are_integers(numbers: NDArray[np.float64]) -> bool:
        return bool(np.allclose(numbers, np.rint(numbers), rtol=0, atol=1e-3))

    exceeds_sensor_rate = 0 < np.ptp(values) / len(values) < 1e-4
    # Frame times at common rates are multiples of 1/1200 s or 1/128 s.
    are_frame_times = are_integers(values * 1200) or are_integers(values * 128)
    return bool(exceeds_sensor_rate) or (
        are_integers(values * 86_400) and not are_frame_times
    )


def _read_dates(
    table: Table, column: str, zone: ZoneInfo | None, date_order: dates.DateOrder | None
) -> tuple[NDArray[np.int64], TimeFormat]:
    local_times, offset_us = dates.read_datetimes(table, column, date_order)
    local_us = local_times.dt.epoch("us").to_numpy()
    if offset_us is None:
        time_us, notes = (
            dates.localise_times(local_times, zone) if zone else (local_us, [])
        )
        return time_us, TimeFormat(TimeNotation.LOCAL, zone or UTC, tuple(notes))
    time_us = local_us - offset_us
    earliest_offset = timedelta(microseconds=int(offset_us[time_us.argmin()]))
    return time_us, TimeFormat(
        TimeNotation.WITH_OFFSET, zone or timezone(earliest_offset)
    )
