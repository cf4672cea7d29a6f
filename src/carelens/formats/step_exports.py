"""Readers for the step counts in Fitbit's JSON and Apple Health's XML."""

import io
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any
from xml.parsers import expat

import numpy as np
import polars as pl

from carelens.core.clock import DAY_US, MINUTE_US
from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.core.streams import Stream
from carelens.formats.dates import DateOrder
from carelens.formats.native_format import read_channels
from carelens.formats.parse_types import ParseOptions, ParseResult, describe_ignored
from carelens.formats.table import Table
from carelens.formats.times import TimeFormat, TimeNotation, read_times

# Fitbit's archive has files of the same shape for these measures.
_OTHER_FITBIT_FILE = r"(?i)calories|distance|altitude|minutes|heart"
_STEP_COUNT_TYPE = "HKQuantityTypeIdentifierStepCount"
_MAX_MINUTES = 20 * 366 * 24 * 60


def is_fitbit(body: Any) -> bool:
    match body:
        case [{"dateTime": _, "value": _}, *_] | {"activities-steps-intraday": _}:
            return True
    return False


def check_fitbit_name(file_name: str) -> None:
    if re.search(_OTHER_FITBIT_FILE, file_name):
        raise InputError(
            "this Fitbit file does not hold steps; give a steps-*.json file"
        )


def read_fitbit(body: Any, options: ParseOptions) -> ParseResult:
    """Parse the account archive, in UTC, or the Web API's response, in local time."""
    if is_archive := isinstance(body, list):
        rows, times = body, [row["dateTime"] for row in body]
    else:
        [day] = body["activities-steps"]
        rows = body["activities-steps-intraday"]["dataset"]
        times = [f"{day['dateTime']} {row['time']}" for row in rows]
    table = Table.from_columns(
        {"time": times, "motion": [row["value"] for row in rows]}
    )
    if (is_invalid := ~table.get_text("motion").str.contains(r"^\d+$")).any():
        table.raise_cell_error("motion", is_invalid, "is not a count of steps")
    time_us, time_format = read_times(
        table, None if is_archive else options.zone, date_order=DateOrder.MONTH_FIRST
    )
    if is_archive:
        note = "Its values were read as steps, and its times as UTC."
        time_format = TimeFormat(TimeNotation.WITH_OFFSET, options.zone or UTC, (note,))
    return read_channels(table, Stream.MOTION, time_us, time_format)


def is_apple_health(content: bytes) -> bool:
    return re.match(rb"(?s)\W*<\?xml.{0,1000}HealthData", content) is not None


def read_apple_health(content: bytes, options: ParseOptions) -> ParseResult:
    """Return the steps in each minute, from the source that has the most records.

    A phone and a watch count the same steps, so their records cannot be added.
    """
    records = _read_step_records(content)
    source_counts = Counter(source for source, *_ in records)
    source, *other_sources = (name for name, _ in source_counts.most_common())
    _, starts, ends, values = zip(
        *(row for row in records if row[0] == source), strict=True
    )
    table = Table.from_columns({"start": starts, "end": ends, "value": values})
    start_us, time_format = read_times(table, options.zone, "start")
    first_minutes = start_us // MINUTE_US
    end_minutes = np.maximum(
        -(-read_times(table, options.zone, "end")[0] // MINUTE_US), first_minutes + 1
    )
    if (
        end_minutes - first_minutes
    ).sum() + end_minutes.max() - first_minutes.min() > _MAX_MINUTES:
        raise InputError("its step records span more than 20 years")
    minutes = (
        pl.DataFrame(
            {
                "minute": pl.int_ranges(
                    pl.Series(first_minutes), pl.Series(end_minutes), eager=True
                ),
                "steps": table.parse_numbers("value", required=True)
                / pl.Series(end_minutes - first_minutes),
            }
        )
        .explode("minute")
        .group_by("minute")
        .sum()
    )
    # Health stores no record for a minute without steps.
    offset = time_format.zone.utcoffset(
        datetime.fromtimestamp(int(first_minutes[0]) * 60, UTC).replace(tzinfo=None)
    )
    offset_minutes = (offset or timedelta()) // timedelta(minutes=1)
    minute = pl.col("minute")
    rows = (
        minutes.group_by(day=(minute + offset_minutes) // (DAY_US // MINUTE_US))
        .agg(pl.int_range(minute.min(), minute.max() + 1).alias("minute"))
        .explode("minute")
        .join(minutes, on="minute", how="left")
        .sort("minute")
    )
    samples = Samples(
        rows["minute"].to_numpy() * MINUTE_US,
        {"motion": rows["steps"].fill_null(0).cast(pl.Float32).to_numpy()},
    )
    notes = [
        f"Its motion is the steps of {source[:60]!r}, spread over their minutes. "
        "Other minutes between a day's first and last steps were read as 0.",
        *describe_ignored("sources of steps", other_sources),
    ]
    return ParseResult(Stream.MOTION, samples, time_format, notes=notes)


def _read_step_records(content: bytes) -> list[tuple[str, ...]]:
    records: list[tuple[str, ...]] = []

    def add_record(tag: str, attributes: dict[str, str]) -> None:
        if tag == "Record" and attributes.get("type") == _STEP_COUNT_TYPE:
            names = ("sourceName", "startDate", "endDate", "value")
            records.append(tuple(attributes.get(name, "") for name in names))

    parser = expat.ParserCreate()
    parser.StartElementHandler = add_record
    try:
        parser.ParseFile(io.BytesIO(content))
    except expat.ExpatError as error:
        raise InputError(f"not valid XML: {error}") from error
    if not records:
        raise InputError("this Apple Health export has no step counts")
    return records
