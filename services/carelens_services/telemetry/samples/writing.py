"""Appending chunks. Nothing here changes a stored sample."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from uuid import UUID

import numpy as np
from sqlalchemy import select

from carelens.core.clock import DAY_US
from carelens.core.samples import Samples
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.database.upserts import Upsert
from carelens_services.telemetry.samples.codec import (
    decode_chunk,
    encode_chunk,
    encode_compact_chunk,
)
from carelens_services.telemetry.samples.models import Chunk, ChunkState

# Large enough to compress well, small enough that reading a visit wastes little.
CHUNK_ROWS = 32_768
# An identical chunk is stored once.
CHUNKS = Upsert(Chunk, lambda insert: insert.on_conflict_do_nothing())


@dataclass(frozen=True)
class EncodedChunk:
    """A chunk ready to store. It is encoded before the transaction begins."""

    first_us: int
    last_us: int
    rows: int
    channels: list[str]
    digest: bytes
    data: bytes
    state: ChunkState

    def to_row(self, device_id: UUID) -> dict[str, object]:
        return {
            "device_id": device_id,
            "first_us": self.first_us,
            "last_us": self.last_us,
            "rows": self.rows,
            "channels": self.channels,
            "digest": self.digest,
            "data": self.data,
            "state": self.state,
        }


def pack_chunk(samples: Samples) -> EncodedChunk:
    return _describe_chunk(samples, encode_chunk(samples), ChunkState.RECEIVED)


def pack_compact_chunk(samples: Samples) -> EncodedChunk:
    return _describe_chunk(samples, encode_compact_chunk(samples), ChunkState.COMPACTED)


def _describe_chunk(samples: Samples, data: bytes, state: ChunkState) -> EncodedChunk:
    return EncodedChunk(
        first_us=int(samples.time_us[0]),
        last_us=int(samples.time_us[-1]),
        rows=len(samples),
        channels=[*samples.numbers, *samples.texts],
        digest=hashlib.sha256(data).digest()[:16],
        data=data,
        state=state,
    )


def split_samples(samples: Samples) -> Iterator[Samples]:
    """Yield parts within one UTC day each. Rows that share a time stay together."""
    time_us = samples.time_us
    if len(time_us) <= CHUNK_ROWS and time_us[0] // DAY_US == time_us[-1] // DAY_US:
        yield samples
        return
    day_starts = np.flatnonzero(np.diff(time_us // DAY_US)) + 1
    size_limits = np.searchsorted(time_us, time_us[::CHUNK_ROWS])
    for first, end in pairwise(np.unique([*day_starts, *size_limits, len(time_us)])):
        yield samples.select_rows(slice(first, end))


def append_chunk(scope: TenantSession, device_id: UUID, chunk: EncodedChunk) -> None:
    CHUNKS.execute_one(scope, chunk.to_row(device_id))


def get_or_append_chunk(
    scope: TenantSession, device_id: UUID, chunk: EncodedChunk
) -> int:
    """Return the same id however often the samples are sent.

    Stored chunks are compared by content, because the digest depends on the compressor.
    """
    extent = {"first_us": chunk.first_us, "last_us": chunk.last_us, "rows": chunk.rows}
    for stored in scope.all(select(Chunk).filter_by(device_id=device_id, **extent)):
        if encode_chunk(decode_chunk(stored.data)) == chunk.data:
            return stored.id
    append_chunk(scope, device_id, chunk)
    key = {"device_id": device_id, "last_us": chunk.last_us, "digest": chunk.digest}
    return scope.session.scalars(select(Chunk.id).filter_by(**key)).one()
