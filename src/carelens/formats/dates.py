"""Parsers for dates in hand-typed and spreadsheet formats.

A date library would guess the field order for each cell independently. This module
infers day-first or month-first order from the whole file, and rejects a file in which
the order is ambiguous, unless the caller gives the order.
"""

import re
from datetime import timedelta
from enum import StrEnum, auto
from importlib import resources
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from carelens.core.clock import HOUR_US, MINUTE_US, SECOND_US, get_utc_now, to_us
from carelens.core.errors import InputError
from carelens.formats.table import Table

_DATETIME_PATTERN = (
    r"(?i)^(?<first>\d{1,4})[-/. ](?<second>\d{1,2}|[a-z]{3,9})[-/. ](?<third>\d{1,4})"
    r"(?:(?:T|,?\s+)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<seconds>\d\d(?:[.,]\d+|:\d{3})?))?"
    r"\s*(?<half>[ap]m)?\s*(?<offset>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$"
).replace(r"\d", "[0-9]")  # Non-ASCII digits would match but fail to convert.
_MONTH_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH_FIRST_COUNTRIES = {"US", "AS", "GU", "MP", "PR", "UM", "VI"}
# Both orders are in use, or the year comes first.
_MIXED_ORDER_COUNTRIES = {
    "CA",
    "PH",
    "PA",
    "BZ",
    "FM",
    "MH",
    "PW",
    "ZA",
    "KE",
    "CN",
    "JP",
    "KR",
    "TW",
    "HU",
}
_WEEKDAY_PREFIX = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"


class DateOrder(StrEnum):
    DAY_FIRST = auto()
    MONTH_FIRST = auto()

    @property
    def label(self) -> str:
        return self.replace("_", " ")


def read_datetimes(
    table: Table, column: str, order: DateOrder | None = None
) -> tuple[pl.Series, NDArray[np.int64] | None]:
    """Return naive local times, and UTC offsets in microseconds if present."""
    parts = _extract_date_parts(table, column)
    local_times = _build_local_times(parts, _resolve_order(table, column, parts, order))
    if local_times.has_nulls():
        table.raise_cell_error(
            column, local_times.is_null(), "is not a date like 2026-03-01T14:30:00"
        )
    has_offset = parts["offset"].is_not_null()
    if not has_offset.any():
        return local_times, None
    if not has_offset.all():
        table.raise_cell_error(
            column, ~has_offset, "has no UTC offset, but other times have"
        )
    offset_us = _parse_offsets_us(parts["offset"])
    if (is_out_of_range := np.abs(offset_us) > 14 * HOUR_US).any():
        table.raise_cell_error(
            column, pl.Series(is_out_of_range), "has an impossible UTC offset"
        )
    return local_times, offset_us


def read_dates(table: Table, column: str, order: DateOrder | None) -> pl.Series:
    """Parse `column` as naive datetimes; empty and invalid cells become null.

    Raise InputError if a date is valid only in the opposite of `order`.
    """
    parts = _extract_date_parts(table, column)
    return _build_local_times(parts, _resolve_order(table, column, parts, order))


def get_customary_order(zone_name: str) -> DateOrder | None:
    """Return the order that the zone's country writes, or None if it is not certain."""
    zone_table = resources.read_text("tzdata.zoneinfo", "zone.tab", encoding="utf-8")
    match = re.search(rf"(?m)^(\w\w)\t\S+\t{re.escape(zone_name)}(\t|$)", zone_table)
    if not match or match[1] in _MIXED_ORDER_COUNTRIES:
        return None
    is_month_first = match[1] in _MONTH_FIRST_COUNTRIES
    return DateOrder.MONTH_FIRST if is_month_first else DateOrder.DAY_FIRST


def infer_date_order(table: Table, column: str) -> DateOrder | None:
    """Return the order that a date in `column` proves, or None."""
    return _infer_order(_extract_date_parts(table, column))


def localise_times(
    local_times: pl.Series, zone: ZoneInfo
) -> tuple[NDArray[np.int64], list[str]]:
    """Convert naive `local_times` in `zone` to epoch microseconds, with notes.

    Row order disambiguates the hour that repeats when daylight saving time ends. If it
    cannot, rows are the second occurrence if the file starts in that hour and runs past
    it, or if they have just been recorded.
    """

    def to_epoch_us(
        times: pl.Series, ambiguous: Literal["earliest", "latest"]
    ) -> pl.Series:
        zoned_times = times.dt.replace_time_zone(
            zone.key, ambiguous=ambiguous, non_existent="null"
        )
        return zoned_times.dt.epoch("us")

    # A time in the spring DST gap comes from a clock that still uses the earlier
    # offset.
    dst_gap_us = to_epoch_us(local_times - timedelta(hours=2), "earliest") + 2 * HOUR_US
    earliest_us = to_epoch_us(local_times, "earliest").fill_null(dst_gap_us)
    latest_us = to_epoch_us(local_times, "latest").fill_null(dst_gap_us)
    if earliest_us.has_nulls():
        raise InputError(f"a date does not exist in {zone.key}", field="time")
    time_us: NDArray[np.int64] = earliest_us.to_numpy().copy()
    ambiguous_rows = np.flatnonzero((earliest_us != latest_us).to_numpy())
    day_indices = time_us[ambiguous_rows] // (24 * HOUR_US)
    is_descending = time_us[0] > time_us[-1] + HOUR_US
    notes = []
    for day_index in np.unique(day_indices):
        rows = ambiguous_rows[day_indices == day_index][:: -1 if is_descending else 1]
        is_backward_step = np.diff(time_us[rows], prepend=time_us[rows[0]]) < 0
        second_occurrence_rows = rows[np.cumsum(is_backward_step) > 0]
        if not is_backward_step.any():
            age_us = to_us(get_utc_now()) - latest_us[int(rows[-1])]
            is_second = time_us.min() == time_us[rows[0]] and (
                time_us.max() > time_us[rows[-1]] or -MINUTE_US < age_us < HOUR_US // 2
            )
            second_occurrence_rows = rows if is_second else rows[:0]
            notes.append(
                f"{local_times[int(rows[0])]:%Y-%m-%d %H:%M} occurs twice in "
                f"{zone.key}, and was read as the {'second' if is_second else 'first'} "
                "occurrence. Times with a UTC offset avoid this."
            )
        time_us[second_occurrence_rows] = latest_us.to_numpy()[second_occurrence_rows]
    return time_us, notes


def _extract_date_parts(table: Table, column: str) -> pl.DataFrame:
    cells = table.get_text(column)
    if cells.str.contains(r"^\d{0,2} ?\pL").any():
        # Rewrite `Monday, March 15th, 2027` as `15 March 2027`.
        cells = (
            cells.str.replace(_WEEKDAY_PREFIX, "")
            .str.replace(r"(?i)(\d)(?:st|nd|rd|th)\b", "${1}")
            .str.replace(r"^(\pL+)\.? (\d\d?)\b", "${2} ${1}")
            .str.replace(r"^(\d\d? \pL+)[.,]+ ", "${1} ")
        )
    parts = cells.str.extract_groups(_DATETIME_PATTERN).struct.unnest()
    # The order is fixed if the year leads, the month is named or dots separate them.
    return parts.with_columns(has_free_order=cells.str.contains(r"^\d\d?[-/ ]\d"))


def _build_local_times(parts: pl.DataFrame, order: DateOrder) -> pl.Series:
    """Build naive datetimes from `parts`; invalid dates become null."""
    month_numbers = {
        name: str(number) for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    }
    first, third = pl.col("first").cast(pl.Int32), pl.col("third").cast(pl.Int32)
    second = pl.col("second").str.head(3).str.to_lowercase().replace(month_numbers)
    second = second.cast(pl.Int32, strict=False)
    is_year_first = pl.col("first").str.len_chars() == 4
    trailing_year = pl.when(third < 100).then(third + 2000).otherwise(third)
    is_month_second = ~pl.col("has_free_order") | (order is DateOrder.DAY_FIRST)
    year = pl.when(is_year_first).then(first).otherwise(trailing_year)
    month = pl.when(is_month_second).then(second).otherwise(first)
    day = (
        pl.when(is_year_first)
        .then(third)
        .when(is_month_second)
        .then(first)
        .otherwise(second)
    )

    hour = pl.col("hour").cast(pl.Int64).fill_null(0)
    is_pm = (pl.col("half").str.to_lowercase() == "pm").cast(pl.Int64)
    hour = (hour % 12 + 12 * is_pm).fill_null(hour)
    minute = pl.col("minute").cast(pl.Int64).fill_null(0)
    seconds = pl.col("seconds").str.replace("[,:]", ".").cast(pl.Float64).fill_null(0)
    midnight = pl.format("{}-{}-{}", year, month, day).str.to_datetime(
        "%Y-%m-%d", time_unit="us", strict=False
    )
    since_midnight = pl.duration(
        hours=hour,
        minutes=minute,
        microseconds=(seconds * SECOND_US).round().cast(pl.Int64),
    )
    is_valid = (
        (hour <= 24) & (minute < 60) & (seconds < 61) & year.is_between(1900, 9000)
    )
    return parts.select(pl.when(is_valid).then(midnight + since_midnight)).to_series()


def _infer_order(parts: pl.DataFrame) -> DateOrder | None:
    free_parts = parts.filter("has_free_order")
    for order, field in zip(DateOrder, ("first", "second"), strict=True):
        if (free_parts[field].cast(pl.Int32) > 12).any():
            return order
    return None


def _resolve_order(
    table: Table, column: str, parts: pl.DataFrame, order: DateOrder | None
) -> DateOrder:
    """Return `order` if no date contradicts it, or else the order of the dates."""
    has_free_order = parts["has_free_order"].fill_null(False)
    if not has_free_order.any():
        return DateOrder.DAY_FIRST
    first, second = (
        parts[field].cast(pl.Int32, strict=False) for field in ("first", "second")
    )
    if order:
        day, month = (
            (first, second) if order is DateOrder.DAY_FIRST else (second, first)
        )
        if (is_reversed := has_free_order & (month > 12) & (day <= 12)).any():
            message = f"is not {order.label}, which is the date order in use"
            table.raise_cell_error(column, is_reversed, message)
        return order
    order = _infer_order(parts)
    if not order and (is_ambiguous := has_free_order & (first != second)).any():
        message = "could be day or month first; write dates like 2026-03-01"
        table.raise_cell_error(column, is_ambiguous, message)
    return order or DateOrder.DAY_FIRST


def _parse_offsets_us(offsets: pl.Series) -> NDArray[np.int64]:
    hours = offsets.str.extract(r"^[+-](\d\d)").cast(pl.Int64).fill_null(0)
    minutes = offsets.str.extract(r"^[+-]\d\d:?(\d\d)").cast(pl.Int64).fill_null(0)
    sign = 1 - 2 * offsets.str.starts_with("-").cast(pl.Int64)
    return (sign * (hours * 60 + minutes) * 60 * SECOND_US).to_numpy()
