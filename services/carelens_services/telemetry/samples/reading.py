"""The one reader of stored samples."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from uuid import UUID

from sqlalchemy import ColumnElement, and_, select

from carelens.core.clock import DAY_US
from carelens.core.samples import Samples
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.telemetry.samples.codec import decode_chunk
from carelens_services.telemetry.samples.merging import merge_samples
from carelens_services.telemetry.samples.models import Chunk, ChunkObject
from carelens_services.telemetry.samples.objects import resolve_chunk_data


def match_overlapping_chunks(
    device_id: UUID, start_us: int, end_us: int
) -> ColumnElement[bool]:
    """Match chunks in the interval. A chunk's one-day limit bounds the index scan."""
    return and_(
        Chunk.device_id == device_id,
        Chunk.last_us.between(start_us, end_us + DAY_US),
        Chunk.first_us < end_us,
    )


def load_chunks(
    scope: TenantSession, condition: ColumnElement[bool]
) -> Iterator[Samples]:
    """Decode the matching chunks in time order, from the database or object store."""
    return (samples for _, samples in _load_device_chunks(scope, condition))


def _load_device_chunks(
    scope: TenantSession, condition: ColumnElement[bool]
) -> Iterator[tuple[UUID, Samples]]:
    query = (
        select(Chunk.data, Chunk.device_id, ChunkObject.id)
        .outerjoin(ChunkObject, ChunkObject.chunk_id == Chunk.id)
        .where(condition)
        .order_by(Chunk.first_us, Chunk.digest)
    )
    rows = scope.session.execute(query).all()
    parts = map(decode_chunk, resolve_chunk_data(scope.object_store, rows))
    return zip((row.device_id for row in rows), parts, strict=True)


def read_sparse_streams(
    scope: TenantSession, device_ids: Collection[UUID], start_us: int, step_us: int
) -> dict[UUID, Samples]:
    """Return each device's chunks that reach `start_us` or later, merged.

    A device is left out unread if one of them averages a row in `step_us` or less.
    """
    is_recent = Chunk.device_id.in_(device_ids) & (Chunk.last_us >= start_us)
    span_us = Chunk.last_us - Chunk.first_us
    is_dense = span_us.between(1, (Chunk.rows - 1) * step_us)
    dense_ids = scope.all(select(Chunk.device_id).where(is_recent, is_dense).distinct())
    parts = defaultdict(list)
    for id, part in _load_device_chunks(
        scope, is_recent & Chunk.device_id.not_in(dense_ids)
    ):
        parts[id].append(part)
    return {id: merge_samples(device_parts) for id, device_parts in parts.items()}


def read_samples(
    scope: TenantSession, device_id: UUID, start_us: int, end_us: int
) -> Samples:
    """Return a half-open interval in time order, without repeats, as it was sent."""
    parts = load_chunks(scope, match_overlapping_chunks(device_id, start_us, end_us))
    return merge_samples([part.slice_by_time(start_us, end_us) for part in parts])


def read_chunk(scope: TenantSession, chunk_id: int) -> Samples:
    """Return one Kinect recording, without any other that overlaps it in time."""
    chunk = scope.get(Chunk, chunk_id)
    return merge_samples(list(load_chunks(scope, Chunk.id == chunk.id)))


def list_extents(
    scope: TenantSession, device_id: UUID, start_us: int, end_us: int
) -> list[tuple[int, int]]:
    """Return the half-open interval of each chunk, clipped to the given interval."""
    bounds = select(Chunk.first_us, Chunk.last_us).order_by(Chunk.first_us)
    rows = scope.session.execute(
        bounds.where(match_overlapping_chunks(device_id, start_us, end_us))
    )
    return [(max(first, start_us), min(last + 1, end_us)) for first, last in rows]


def list_channels(
    scope: TenantSession, device_id: UUID, start_us: int, end_us: int
) -> list[str]:
    chunks = select(Chunk.channels).where(
        match_overlapping_chunks(device_id, start_us, end_us)
    )
    channel_lists = scope.all(chunks.order_by(Chunk.first_us, Chunk.digest))
    return list(dict.fromkeys(name for channels in channel_lists for name in channels))


def iter_data_windows(
    scope: TenantSession, device_id: UUID, start_us: int, end_us: int, *, length_us: int
) -> Iterator[tuple[int, int]]:
    """Yield the windows of `length_us` that have data, to read in bounded memory."""
    window_indices = {
        index
        for first, end in list_extents(scope, device_id, start_us, end_us)
        for index in range(first // length_us, (end - 1) // length_us + 1)
    }
    return (
        (max(index * length_us, start_us), min((index + 1) * length_us, end_us))
        for index in sorted(window_indices)
    )
