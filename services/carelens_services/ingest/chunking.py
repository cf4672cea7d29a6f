"""Encodes a batch block by block, so that a long one is never in memory whole."""

from dataclasses import dataclass, field

import numpy as np

from carelens.core.clock import DAY_US, EARLIEST_US, HOUR_US, LATEST_US
from carelens.core.errors import InputError, TooLargeError
from carelens.core.samples import Samples, concatenate_samples
from carelens.core.streams import Stream
from carelens_services.telemetry.samples.writing import (
    EncodedChunk,
    pack_chunk,
    split_samples,
)

# Each day becomes a chunk, and all of them are written in one transaction.
MAX_SPAN_DAYS = 3660
MAX_RECORDING_US = HOUR_US
# Rows that share a time stay in one chunk, which is read whole.
MAX_TIED_ROWS = 100_000


@dataclass
class ChunkBuilder:
    stream: Stream
    _chunks: list[EncodedChunk] = field(default_factory=list)
    _pending: Samples | None = None
    _first_us: int = LATEST_US
    _last_us: int = EARLIEST_US

    def add_block(self, samples: Samples) -> None:
        """Add the next rows of the batch, sorted by time."""
        if not len(samples):
            return
        if (pending := self._pending) is not None:
            # The order of rows that share a time is kept only within a chunk.
            index = np.searchsorted(pending.time_us, pending.time_us[-1])
            self._pack_samples(pending.select_rows(slice(index)))
            ties = pending.select_rows(slice(index, None))
            samples = concatenate_samples([ties, samples]).sort_by_time()
        self._check_limits(samples)
        self._pending = samples

    def finish_chunks(self) -> list[EncodedChunk]:
        if self._pending is not None:
            self._pack_samples(self._pending)
            self._pending = None
        return self._chunks

    def _check_limits(self, samples: Samples) -> None:
        time_us = samples.time_us
        self._first_us = min(self._first_us, int(time_us[0]))
        self._last_us = max(self._last_us, int(time_us[-1]))
        span_us = self._last_us - self._first_us
        if span_us > MAX_SPAN_DAYS * DAY_US:
            message = f"spans more than {MAX_SPAN_DAYS:,} days; send it in parts"
            raise InputError(message, field="time")
        if self.stream is Stream.SKELETON and span_us > MAX_RECORDING_US:
            message = "spans more than an hour; send one recording in each POST"
            raise InputError(message, field="time")
        if (
            len(samples) > MAX_TIED_ROWS
            and (time_us[MAX_TIED_ROWS:] == time_us[:-MAX_TIED_ROWS]).any()
        ):
            message = f"more than {MAX_TIED_ROWS:,} rows have the same time"
            raise TooLargeError(message, field="time")

    def _pack_samples(self, samples: Samples) -> None:
        if len(samples):
            # A Kinect recording is one block and one chunk.
            is_recording = self.stream is Stream.SKELETON
            parts = [samples] if is_recording else split_samples(samples)
            self._chunks += map(pack_chunk, parts)
