"""Merges a device's chunks, and rewrites them in the compact format."""

import time
from collections.abc import Iterator, Sequence

from sqlalchemy import Row, delete, select

from carelens.core.clock import DAY_US
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.service import request_job
from carelens_services.telemetry.samples.merging import merge_samples
from carelens_services.telemetry.samples.models import Chunk, ChunkState
from carelens_services.telemetry.samples.reading import (
    load_chunks,
    match_overlapping_chunks,
)
from carelens_services.telemetry.samples.writing import (
    CHUNK_ROWS,
    append_chunk,
    pack_compact_chunk,
)

# Keeps the list of ids within what a database takes as parameters.
MAX_MERGED_CHUNKS = 5000
# A job that has more to do requests itself again, so that others run in between.
TIME_BUDGET_S = 5


def compact_samples(context: JobContext) -> None:
    deadline = time.monotonic() + TIME_BUDGET_S
    for midnight_us, ids in _iter_chunk_groups(context):
        _merge_chunks(context, ids)
        if time.monotonic() > deadline:
            with context.open_final_scope() as scope:
                remainder = {"start_us": midnight_us, "end_us": context.end_us}
                request_job(scope, context.kind, context.subject_id, **remainder)
            return


def _iter_chunk_groups(context: JobContext) -> Iterator[tuple[int, list[int]]]:
    """Yield the start of a UTC day and the ids of chunks to merge, in time order."""
    device_id, start_us = context.subject_id, context.start_us
    is_received = Chunk.state == ChunkState.RECEIVED
    is_small = (Chunk.state == ChunkState.COMPACTED) & (Chunk.rows <= CHUNK_ROWS // 2)
    while start_us < context.end_us:
        with context.open_read_scope() as scope:
            last_us = scope.first(
                select(Chunk.last_us)
                .where(match_overlapping_chunks(device_id, start_us, context.end_us))
                .where(is_received)
                .order_by(Chunk.last_us)
            )
            if last_us is None:
                return
            midnight_us = last_us - last_us % DAY_US
            start_us = midnight_us + DAY_US
            end_us = min(start_us, context.end_us)
            chunks = scope.session.execute(
                select(Chunk.id, Chunk.rows, Chunk.state)
                .where(match_overlapping_chunks(device_id, midnight_us, end_us))
                .where(is_received | is_small)
                .order_by(Chunk.first_us, Chunk.digest)
            ).all()
        yield from ((midnight_us, ids) for ids in _group_chunks(chunks))


def _group_chunks(chunks: Sequence[Row[int, int, ChunkState]]) -> Iterator[list[int]]:
    """Yield the ids of adjacent chunks that fit into one and include a new one."""
    groups: list[list[Row[int, int, ChunkState]]] = [[]]
    row_count = 0
    for chunk in chunks:
        if row_count + chunk.rows > CHUNK_ROWS or len(groups[-1]) == MAX_MERGED_CHUNKS:
            groups.append([])
            row_count = 0
        groups[-1].append(chunk)
        row_count += chunk.rows
    for group in groups:
        if any(chunk.state is ChunkState.RECEIVED for chunk in group):
            yield [chunk.id for chunk in group]


def _merge_chunks(context: JobContext, ids: list[int]) -> None:
    with context.open_read_scope() as scope:
        parts = list(load_chunks(scope, Chunk.id.in_(ids)))
    if len(parts) == len(ids):
        merged_chunk = pack_compact_chunk(merge_samples(parts))
        with context.open_write_scope() as scope:
            # Samples that were erased meanwhile must not come back.
            remaining_query = select(Chunk.id).where(Chunk.id.in_(ids))
            if len(scope.all(remaining_query.with_for_update())) == len(ids):
                scope.session.execute(delete(Chunk).where(Chunk.id.in_(ids)))
                append_chunk(scope, context.subject_id, merged_chunk)
