"""Parses a long native CSV file in blocks, because text cells take far more memory
than the samples that they hold.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Final
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from carelens.core.clock import HOUR_US
from carelens.core.errors import InputError, TooLargeError
from carelens.core.streams import Stream
from carelens.formats.archives import ZIP_MAGIC
from carelens.formats.dates import infer_date_order
from carelens.formats.delimited_text import MAX_LINE_BYTES, DelimitedText
from carelens.formats.files import MAX_FILE_BYTES, MEGABYTE, BinaryStream, check_size
from carelens.formats.layouts import check_column_names, infer_stream
from carelens.formats.native_format import read_native_table
from carelens.formats.parse_types import ParseOptions, ParseResult
from carelens.formats.times import TimeNotation

BLOCK_BYTES = 8 * MEGABYTE
_HEAD_BYTES = 65_536
_SAMPLED_LINES_PER_BLOCK = 16
_OCCURRENCES: Final = ("earliest", "latest")


@dataclass(frozen=True)
class BlockReader:
    """`header` is the file's bytes up to the end of its header line."""

    file: BinaryStream
    header: bytes
    stream: Stream
    options: ParseOptions

    @staticmethod
    def open(
        file: BinaryStream, stream: Stream | None, options: ParseOptions
    ) -> BlockReader | None:
        """Return None unless `file` is a native table of more than one block."""
        head = file.read(BLOCK_BYTES + 1)
        if len(head) <= BLOCK_BYTES or options.columns or head.startswith(ZIP_MAGIC):
            return None
        lines = head[:_HEAD_BYTES].split(b"\n")[:-1]
        try:
            source = DelimitedText.from_bytes(b"\n".join(lines))
            line_count = source.find_header_line(["time"]) + 1
            header = b"\n".join([*lines[:line_count], b""])
            names = (
                DelimitedText.from_bytes(header)
                .to_table(required_columns=["time"])
                .columns
            )
            stream = stream or infer_stream(names)
            check_column_names(stream, names)
        except InputError:
            return None
        # Skeleton corrections need all rows, and UTF-16 has 2-byte line ends.
        if stream is Stream.SKELETON or source.encoding == "utf_16":
            return None
        file.seek(len(header))
        sample = DelimitedText.from_bytes(header + _sample_lines(file))
        try:
            date_order = infer_date_order(
                sample.to_table(required_columns=["time"]), "time"
            )
        except InputError:  # The block with the invalid line reports its number.
            date_order = None
        return BlockReader(
            file, header, stream, replace(options, date_order=date_order)
        )

    def __iter__(self) -> Iterator[ParseResult]:
        self.file.seek(len(self.header))
        line_offset, previous_us = 0, None
        while block := self._read_block():
            try:
                source = DelimitedText.from_bytes(self.header + block)
                result = read_native_table(source, self.stream, self.options)
            except InputError as error:
                raise _shift_line_number(error, line_offset) from error
            line_offset += block.count(b"\n")
            if len(result.samples):
                if (
                    previous_us
                    and self.options.zone
                    and result.time_format.notation is TimeNotation.LOCAL
                ):
                    result = _continue_repeated_hour(
                        result, self.options.zone, previous_us
                    )
                previous_us = int(result.samples.time_us[-1])
            yield result

    def _read_block(self) -> bytes:
        """Read about BLOCK_BYTES, up to a line end that is outside quotation marks."""
        parts = [self.file.read(BLOCK_BYTES)]
        quote_count, extra_bytes = parts[0].count(b'"'), 0
        while line := self.file.readline(MAX_LINE_BYTES):
            parts.append(line)
            quote_count += line.count(b'"')
            extra_bytes += len(line)
            if quote_count % 2 == 0 or extra_bytes > MAX_LINE_BYTES:
                break
        return b"".join(parts)


def _sample_lines(file: BinaryStream) -> bytes:
    """Return lines from all parts of `file`, and check its size."""
    lines = []
    while file.read(BLOCK_BYTES // _SAMPLED_LINES_PER_BLOCK):
        check_size(file.tell(), MAX_FILE_BYTES)
        if len(file.readline(MAX_LINE_BYTES)) == MAX_LINE_BYTES:
            raise TooLargeError(
                f"has a line of more than {MAX_LINE_BYTES // MEGABYTE} MB"
            )
        if (line := file.readline(_HEAD_BYTES)).endswith(b"\n"):
            lines.append(line)
    return b"".join(lines)


def _shift_line_number(error: InputError, line_offset: int) -> InputError:
    location = re.sub(
        r"\d+", lambda match: str(int(match[0]) + line_offset), error.location or ""
    )
    return type(error)(error.message, field=error.field, location=location or None)


def _continue_repeated_hour(
    result: ParseResult, zone: ZoneInfo, previous_us: int
) -> ParseResult:
    """Place the rows that start a block in the hour that repeats in autumn.

    They are its second occurrence if the first would be earlier than `previous_us`.
    """
    time_us = result.samples.time_us
    local_times = (
        pl.Series(time_us).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone.key)
    )
    first_us, second_us = (
        local_times.dt.replace_time_zone(zone.key, ambiguous=choice)
        .dt.epoch("us")
        .to_numpy()
        for choice in _OCCURRENCES
    )
    if first_us[0] == second_us[0]:
        return result
    has_restarted = np.cumsum(np.diff(first_us, prepend=previous_us) < 0) > 0
    is_same_night = np.abs(first_us - first_us[0]) < 2 * HOUR_US
    time_us = np.where(
        is_same_night, np.where(has_restarted, second_us, first_us), time_us
    )
    return replace(
        result,
        samples=replace(result.samples, time_us=time_us),
        time_format=replace(result.time_format, notes=()),
    )
