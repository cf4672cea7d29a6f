"""Reads a resident's activities from a span table or a log's `activity` column."""

from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from carelens.core.clock import SECOND_US
from carelens.core.errors import InputError, add_error_source
from carelens.core.samples import Samples, Span
from carelens.formats.delimited_text import read_table
from carelens.formats.files import read_file
from carelens.formats.table import Table
from carelens.formats.times import read_times

# A camera log may have just one row a minute.
_MAX_LOG_GAP_US = 150 * SECOND_US


def read_activities(path: Path, zone: ZoneInfo | None) -> list[Span]:
    """Return the activity spans in time order; each includes its `end` instant."""
    content = read_file(path)
    with add_error_source(path):
        table = read_table(
            content,
            required_columns=["activity"],
            column_filter=lambda name: name in ("start", "end", "time"),
        )
        if {"start", "end"} <= set(table.columns):
            return _parse_span_table(table, zone)
        if "time" not in table.columns:
            raise InputError("needs start and end columns, or a time column")
        labels = table.get_text("activity").fill_null("").to_numpy()
        log = Samples(read_times(table, zone)[0], texts={"activity": labels})
        return log.sort_by_time().find_spans("activity", max_gap_us=_MAX_LOG_GAP_US)


def _parse_span_table(table: Table, zone: ZoneInfo | None) -> list[Span]:
    starts_us, ends_us = (
        read_times(table, zone, column)[0] for column in ("start", "end")
    )
    if (ends_us < starts_us).any():
        table.raise_cell_error(
            "end", pl.Series(ends_us < starts_us), "is before the start"
        )
    labels = table.get_text("activity", required=True)
    spans = map(Span, starts_us.tolist(), (ends_us + 1).tolist(), labels, strict=True)
    return sorted(spans, key=lambda span: span.start_us)
