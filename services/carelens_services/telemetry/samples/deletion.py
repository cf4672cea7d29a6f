"""Deletes an interval of a device's stream, splitting chunks that extend past it."""

from uuid import UUID

from sqlalchemy import delete, select

from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.telemetry.samples.models import Chunk
from carelens_services.telemetry.samples.reading import (
    load_chunks,
    match_overlapping_chunks,
)
from carelens_services.telemetry.samples.writing import append_chunk, pack_compact_chunk

# Keeps each transaction short, since ingest may be waiting behind it.
CHUNK_BATCH_SIZE = 100


def delete_sample_batch(
    scope: TenantSession, device_id: UUID, start_us: int, end_us: int
) -> bool:
    """Delete one batch of chunks in the interval. Return whether any remain."""
    query = select(Chunk).where(match_overlapping_chunks(device_id, start_us, end_us))
    chunks = scope.all(query.limit(CHUNK_BATCH_SIZE).with_for_update())
    for chunk in chunks:
        if chunk.first_us < start_us or chunk.last_us >= end_us:
            [samples] = load_chunks(scope, Chunk.id == chunk.id)
            before = samples.slice_by_time(chunk.first_us, start_us)
            after = samples.slice_by_time(end_us, chunk.last_us + 1)
            for remainder in filter(len, (before, after)):
                append_chunk(scope, device_id, pack_compact_chunk(remainder))
    scope.session.execute(
        delete(Chunk).where(Chunk.id.in_([chunk.id for chunk in chunks]))
    )
    return scope.first(query) is not None
