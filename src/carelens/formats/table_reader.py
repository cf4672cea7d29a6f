"""The reader of every table that a `TableLayout` describes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, timezone

import numpy as np
import polars as pl
from numpy.typing import NDArray

from carelens.core.clock import SECOND_US
from carelens.core.errors import InputError
from carelens.core.streams import AXES, Stream
from carelens.formats.corrections import convert_running_total
from carelens.formats.dates import DateOrder
from carelens.formats.delimited_text import DelimitedText
from carelens.formats.layouts import infer_stream
from carelens.formats.native_format import read_channels
from carelens.formats.parse_types import (
    ParseOptions,
    ParseResult,
    format_names,
    to_float32,
)
from carelens.formats.room_sensors import build_events, classify_location
from carelens.formats.table import LINE_NUMBER_COLUMN, Table
from carelens.formats.times import TimeFormat, TimeNotation, read_times

_MEDIAN_ACCELERATION_RANGE_M_S2 = (5, 20)
_MIN_ROWS_FOR_UNIT_CHECK = 20


@dataclass(frozen=True)
class Column:
    """A source column. `pattern` matches its normalised name, or `column N`.

    Besides a channel, `target` may be `time`, `date` (joined to the time), `state` (on
    or off) or `sensor` (a name that gives the room and kind). `factor` converts to the
    channel's unit.
    """

    target: str
    pattern: str
    factor: float = 1
    is_required: bool = True


@dataclass(frozen=True)
class Clock:
    """What a layout, or the lines above a table, say about its times."""

    unit: str | None = None
    date_order: DateOrder | None = None
    utc_offset: timezone | None = None
    start: str | None = None  # With `step_us`, for a table that has no time column.
    step_us: float | None = None


@dataclass(frozen=True)
class TableLayout:
    """A table's columns. Of several columns for one target, the first found is read.

    `signature` must match in the first lines. `first_row` matches the first data row of
    a table with no header. `stream` is inferred from the targets if it is None.
    """

    name: str
    stream: Stream | None
    columns: Sequence[Column]
    signature: str = ""
    first_row: str | None = None
    has_unit_row: bool = False
    is_running_total: bool = False
    read_clock: Callable[[str], Clock] = field(default=lambda _: Clock())
    notes: Sequence[str] = ()

    def matches(self, source: DelimitedText) -> bool:
        if not re.search(self.signature, source.head):
            return False
        if self.first_row:
            return re.search(f"(?m)^(?:{self.first_row})", source.head) is not None
        required_columns = (column for column in self.columns if column.is_required)
        return all(source.find_column(column.pattern) for column in required_columns)

    def read(self, source: DelimitedText, options: ParseOptions) -> ParseResult:
        table, columns = self._read_table(source)
        stream = self.stream or (
            Stream.ROOMS if "sensor" in columns else infer_stream(columns)
        )
        time_us, time_format = _read_clock_times(
            table, self.read_clock(source.head), options
        )
        table = replace(table, cells=table.cells.drop("date", strict=False))
        if is_named_by_sensor := "sensor" in columns:
            table.get_text("sensor", required=True)
            table = replace(table, cells=table.cells.rename({"sensor": "room"}))
        result = read_channels(table, stream, time_us, time_format)
        if is_named_by_sensor:
            result = _classify_sensors(result)
        numbers = {
            name: to_float32(values.astype(float) * columns[name.lower()].factor)
            for name, values in result.samples.numbers.items()
        }
        _check_acceleration_unit(numbers)
        result = replace(
            result,
            samples=replace(result.samples, numbers=numbers),
            notes=[*self.notes, *result.notes],
        )
        return convert_running_total(result) if self.is_running_total else result

    def _read_table(self, source: DelimitedText) -> tuple[Table, dict[str, Column]]:
        """Return the table under the targets' names, and the column of each target."""
        table = source.to_table_from_row(self.first_row) if self.first_row else None
        columns: dict[str, Column] = {}
        names: dict[str, str] = {}
        for column in self.columns:
            if table is None:
                name = source.find_column(column.pattern)
            else:
                name = column.pattern if column.pattern in table.columns else ""
            if name and column.target not in columns:
                columns[column.target], names[column.target] = column, name
            elif not name and column.is_required:
                seen_names = source.guess_header() if table is None else table.columns
                message = f"its column is not among {format_names(seen_names)}"
                raise InputError(message, field=column.target)
        if table is None:
            table = source.to_table(
                required_columns=list(names.values()), column_filter=lambda _: False
            )
        cells = table.cells.select(
            LINE_NUMBER_COLUMN,
            **{target: pl.col(name) for target, name in names.items()},
        )
        if self.has_unit_row and cells["time"].head(1).str.contains(r"^\D").any():
            cells = cells.slice(1)
        unread_names = (name for name in table.columns if name not in names.values())
        return Table(
            cells, table.separator, [*table.ignored_columns, *unread_names]
        ), columns


def list_axis_columns(
    sensor: str, pattern: str, factor: float = 1, *, is_required: bool = False
) -> list[Column]:
    """Return the x, y and z columns of `sensor`. `pattern` has `{}` for the axis."""
    return [
        Column(f"{sensor}_{axis}", pattern.replace("{}", axis), factor, is_required)
        for axis in AXES
    ]


def _read_clock_times(
    table: Table, clock: Clock, options: ParseOptions
) -> tuple[NDArray[np.int64], TimeFormat]:
    if "time" not in table.columns:
        step_us = clock.step_us or SECOND_US / (options.frame_rate_hz or np.inf)
        if not step_us:
            raise InputError("map a column to it, or give the frame rate", field="time")
        elapsed_us = np.rint(np.arange(len(table)) * step_us).astype(np.int64)
        if clock.start is None:
            return elapsed_us, TimeFormat(TimeNotation.SINCE_START, options.zone or UTC)
        start_table = Table.from_columns({"time": [clock.start]})
        start_us, time_format = _read_clock_times(start_table, clock, options)
        return start_us[0] + elapsed_us, time_format
    times = table.get_text("time")
    if "date" in table.columns and times.head(1).str.contains(r"^\d\d?:").any():
        table = table.with_text("time", table.get_text("date") + " " + times)
    time_us, time_format = read_times(
        table,
        None if clock.utc_offset else options.zone,
        date_order=clock.date_order,
        unit=clock.unit,
    )
    if clock.utc_offset and time_format.notation is TimeNotation.LOCAL:
        offset_us = round(clock.utc_offset.utcoffset(None).total_seconds()) * SECOND_US
        zone = options.zone or clock.utc_offset
        return time_us - offset_us, TimeFormat(TimeNotation.WITH_OFFSET, zone)
    return time_us, time_format


def _classify_sensors(result: ParseResult) -> ParseResult:
    """Replace the sensor names in the `room` channel by rooms and kinds."""
    names = pl.Series(result.samples.texts["room"].tolist(), dtype=pl.String)
    triggers = pl.DataFrame({"sensor": names, "time": result.samples.time_us})
    sensors = {name: classify_location(name) for name in names.unique()}
    events = build_events(triggers, sensors, result.time_format)
    note = "Rooms and kinds were read from the sensors' names."
    return replace(events, notes=[note, *events.notes, *result.notes])


def _check_acceleration_unit(numbers: Mapping[str, NDArray[np.float32]]) -> None:
    for prefix in (name[:-1] for name in numbers if name.endswith("acc_x")):
        if not all(prefix + axis in numbers for axis in AXES):
            continue
        norms = np.linalg.norm(
            np.array([numbers[prefix + axis] for axis in AXES], float), axis=0
        )
        norms = norms[norms > 0]
        min_norm, max_norm = _MEDIAN_ACCELERATION_RANGE_M_S2
        if (
            len(norms) >= _MIN_ROWS_FOR_UNIT_CHECK
            and not min_norm < np.median(norms) < max_norm
        ):
            raise InputError(
                f"has a median magnitude of {np.median(norms):.3g} m/s², but gravity "
                "alone is 9.8; map the columns with their unit, as in acc_x=ax:g",
                field=prefix[:-1],
            )
