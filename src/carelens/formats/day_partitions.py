"""Partitions a recording by local day on disk, to hold one day in memory."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, tzinfo
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zoneinfo import ZoneInfo

import polars as pl

from carelens.core.clock import list_dates
from carelens.core.errors import NoRowsError
from carelens.core.samples import Samples, concatenate_samples
from carelens.core.streams import Stream
from carelens.core.wall_clock import split_days
from carelens.formats.native_format import to_text_array
from carelens.formats.parse_types import ParseOptions
from carelens.formats.recordings import iter_recording_blocks

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DayPartitions:
    """Iterates over the sorted samples of each day, any number of times.

    `extents` has the offset and size in `file` of each part of a day.
    """

    zone: tzinfo
    file: IO[bytes]
    extents: dict[date, list[tuple[int, int]]]

    def __iter__(self) -> Iterator[Samples]:
        for day in sorted(self.extents):
            parts = [self._read_part(*extent) for extent in self.extents[day]]
            yield concatenate_samples(parts).sort_by_time()

    def list_dates(self) -> list[date]:
        return list_dates(min(self.extents), max(self.extents))

    def append(self, samples: Samples) -> None:
        for day, rows in split_days(samples.sort_by_time(), self.zone):
            texts = {
                name: pl.Series(values.tolist(), dtype=pl.String)
                for name, values in rows.texts.items()
            }
            frame = pl.DataFrame({"time": rows.time_us, **rows.numbers, **texts})
            content = frame.write_ipc(None, compression="lz4").getvalue()
            offset = self.file.seek(0, os.SEEK_END)
            self.extents.setdefault(day, []).append((offset, self.file.write(content)))

    def _read_part(self, offset: int, size_bytes: int) -> Samples:
        self.file.seek(offset)
        times, *columns = pl.read_ipc(self.file.read(size_bytes)).get_columns()
        return Samples(
            times.to_numpy(),
            {
                column.name: column.to_numpy()
                for column in columns
                if column.dtype.is_float()
            },
            {
                column.name: to_text_array(column.name, column)
                for column in columns
                if column.dtype == pl.String
            },
        )


@contextmanager
def open_day_partitions(
    path: str | Path, stream: Stream, zone: ZoneInfo | None
) -> Iterator[DayPartitions]:
    """Read `path`, whose rows may be in any order, into an unnamed temporary file."""
    with TemporaryFile() as file:
        partitions, warnings = None, []
        for recording in iter_recording_blocks(path, stream, ParseOptions(zone)):
            warnings += recording.warnings
            if len(recording.samples):
                partitions = partitions or DayPartitions(
                    recording.time_format.zone, file, {}
                )
                partitions.append(recording.samples)
        if partitions is None:
            raise NoRowsError("no rows with data under the header").with_source(path)
        for warning in dict.fromkeys(warnings):
            log.warning("carelens: %s: %s", path, warning)
        yield partitions
