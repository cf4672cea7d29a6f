"""Readers for the native Carelens format, as a table or as a JSON batch."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic_core import SchemaValidator, ValidationError, core_schema

from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.core.streams import Stream
from carelens.formats.delimited_text import DelimitedText
from carelens.formats.layouts import LAYOUTS, check_column_names, infer_stream
from carelens.formats.parse_types import (
    NULL_VALUE_REASON,
    ParseOptions,
    ParseResult,
    describe_ignored,
    to_float32,
)
from carelens.formats.room_sensors import STATE_COLUMNS, select_triggers
from carelens.formats.table import Table, normalise_name
from carelens.formats.times import (
    TimeFormat,
    TimeNotation,
    convert_seconds_to_us,
    read_times,
)

# A JSON array, as `decode_json` returns it.
type _Column = list[Any] | NDArray[np.float64]
_COLUMN_TYPES = (list, np.ndarray)
_normalise_name_cached = lru_cache(1000)(normalise_name)
_NUMBER_LIST_VALIDATOR, _TEXT_LIST_VALIDATOR = (
    SchemaValidator(
        core_schema.list_schema(
            core_schema.nullable_schema(item_schema), fail_fast=True
        )
    )
    for item_schema in (core_schema.float_schema(), core_schema.str_schema())
)


def read_native_table(
    source: DelimitedText, stream: Stream | None, options: ParseOptions
) -> ParseResult:
    """Parse a native table. If `stream` is None, infer it from the column names."""
    layouts = [LAYOUTS[stream]] if stream else LAYOUTS.values()
    has_states = stream in (None, Stream.ROOMS) and source.find_column("room")
    table = source.to_table(
        required_columns=["time"],
        column_filter=lambda name: (
            any(layout.has_column(name) for layout in layouts)
            or bool(has_states and name in STATE_COLUMNS)
        ),
    )
    stream = stream or infer_stream(table.columns)
    if len(table):
        check_column_names(stream, table.columns)
    return read_channels(
        table, stream, *read_times(table, options.zone, date_order=options.date_order)
    )


def read_channels(
    table: Table, stream: Stream, time_us: NDArray[np.int64], time_format: TimeFormat
) -> ParseResult:
    layout = LAYOUTS[stream]
    incomplete_mask = np.zeros(len(table), bool)
    numbers, texts = {}, {}
    for name in filter(layout.has_column, table.columns):
        if channel := layout.resolve_numeric_channel(name):
            if channel in numbers:
                raise InputError("two columns have this name", field=channel)
            values = table.parse_numbers(name)
            numbers[channel] = to_float32(values.to_numpy())
            incomplete_mask |= (
                np.isnan(numbers[channel]) & values.is_not_null().to_numpy()
            )
        else:
            texts[name] = to_text_array(name, table.get_text(name))
    samples = Samples(time_us, numbers, texts)
    ignored_columns = [
        *table.ignored_columns,
        *(name for name in table.columns if not _is_read(stream, name)),
    ]
    notes = describe_ignored("columns", ignored_columns)
    result = ParseResult(stream, samples, time_format, incomplete_mask, notes=notes)
    return select_triggers(result, table) if stream is Stream.ROOMS else result


def read_json_batch(
    body: Any, stream: Stream | None, zone: ZoneInfo | None
) -> ParseResult:
    """Parse `{"time": [epoch seconds], "channels": {name: [values]}}`."""
    times, channels = _extract_json_columns(body)
    stream = stream or infer_stream(channels)
    seconds = _to_numbers("time", times)
    is_time_missing = ~np.isfinite(seconds)
    time_us = convert_seconds_to_us(seconds[~is_time_missing])
    layout, incomplete_mask = LAYOUTS[stream], np.zeros(len(seconds), bool)
    values_by_channel, texts, ignored_names = {}, {}, []
    for name, values in channels.items():
        channel = layout.resolve_numeric_channel(name)
        if not channel and not _is_read(stream, name):
            ignored_names.append(name)
            continue
        if name == "time":
            continue
        field = f"channels.{name}"
        if not isinstance(values, _COLUMN_TYPES) or len(values) != len(times):
            message = (
                f"must be a list with one value for each of the {len(times)} times"
            )
            raise InputError(message, field=field)
        if channel:
            values_by_channel[channel] = _to_numbers(field, values)
        elif name in layout.text_columns:
            cells = pl.Series(
                _validate_items(_TEXT_LIST_VALIDATOR, field, _to_list(values)),
                dtype=pl.String,
            )
            texts[name] = to_text_array(name, cells.str.strip_chars())
            if name in layout.required_columns:
                incomplete_mask |= cells.is_null().to_numpy()
    # Convert all channels at once: NumPy's per-call overhead dominates on short
    # batches.
    matrix = to_float32(np.array([*values_by_channel.values()], np.float64))
    incomplete_mask |= np.isnan(matrix).any(axis=0)
    numbers = dict(zip(values_by_channel, matrix, strict=True))
    samples = Samples(np.zeros(len(seconds), np.int64), numbers, texts)
    dropped_counts = {}
    if missing_count := len(seconds) - len(time_us):
        dropped_counts = {NULL_VALUE_REASON: missing_count}
        samples = samples.select_rows(~is_time_missing)
        incomplete_mask = incomplete_mask[~is_time_missing]
    samples.time_us[:] = time_us
    time_format = TimeFormat(TimeNotation.EPOCH, zone or UTC)
    notes = describe_ignored("channels", ignored_names)
    result = ParseResult(
        stream, samples, time_format, incomplete_mask, dropped_counts, notes
    )
    if stream is not Stream.ROOMS or not (states := channels.keys() & STATE_COLUMNS):
        return result
    table = Table.from_columns({name: _to_list(channels[name]) for name in states})
    return select_triggers(
        result, replace(table, cells=table.cells.filter(~is_time_missing))
    )


def _is_read(stream: Stream, name: str) -> bool:
    is_state = stream is Stream.ROOMS and name in STATE_COLUMNS
    return name == "time" or is_state or LAYOUTS[stream].has_column(name)


def to_text_array(name: str, cells: pl.Series) -> NDArray[np.object_]:
    """Convert `cells` to an object array of strings.

    Equal cells share one string object, which saves memory in long recordings.
    """
    cells = cells.fill_null("")
    if name == "kind":
        cells = cells.str.to_lowercase()
    unique_values = np.array(cells.unique().sort().to_list(), object)
    return unique_values[np.asarray(cells.rank("dense"), np.intp) - 1]


def _extract_json_columns(body: Any) -> tuple[_Column, Mapping[str, Any]]:
    if not isinstance(body, dict):
        raise InputError('must be an object with "time" and "channels"', field="body")
    times, channels = body.get("time", None if body else []), body.get("channels", {})
    if not isinstance(times, _COLUMN_TYPES):
        raise InputError("must be a list of seconds since the epoch", field="time")
    if not isinstance(channels, dict):
        raise InputError("must be an object of lists", field="channels")
    values_by_name = {
        _normalise_name_cached(name): values for name, values in channels.items()
    }
    if len(values_by_name) < len(channels):
        raise InputError("two channels have the same name", field="channels")
    return times, values_by_name


def _to_numbers(field: str, values: _Column) -> NDArray[np.float64]:
    if isinstance(values, list):
        return np.array(_validate_items(_NUMBER_LIST_VALIDATOR, field, values), float)
    return values


def _to_list(values: _Column) -> list[Any]:
    return values if isinstance(values, list) else values.tolist()


def _validate_items(
    validator: SchemaValidator, field: str, values: list[Any]
) -> list[Any]:
    try:
        validated_items: list[Any] = validator.validate_python(values, strict=True)
    except ValidationError as error:
        [index] = error.errors()[0]["loc"]
        expected_type, item = (
            "text" if validator is _TEXT_LIST_VALIDATOR else "numbers",
            values[int(index)],
        )
        message = f"must hold only {expected_type}, but item {index} is {item!r:.40}"
        raise InputError(message, field=field) from error
    return validated_items
