"""A device's stored stream as CSV."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import pairwise
from uuid import UUID

from sqlalchemy import select

from carelens.formats.samples_csv import encode_samples_csv
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.telemetry.samples.models import Chunk
from carelens_services.telemetry.samples.reading import (
    list_channels,
    match_overlapping_chunks,
    read_samples,
)

WINDOW_ROWS = 50_000


def stream_samples_csv(
    open_scope: Callable[[], AbstractContextManager[TenantSession]],
    device_id: UUID,
    start_us: int,
    end_us: int,
) -> Iterator[bytes]:
    """Yield CSV blocks, with no transaction open while the client downloads."""
    with open_scope() as scope:
        channels = list_channels(scope, device_id, start_us, end_us)
        windows = _split_windows(scope, device_id, start_us, end_us)
        empty_samples = read_samples(scope, device_id, 0, 0)
    yield encode_samples_csv(empty_samples, channels)
    for window in windows:
        with open_scope() as scope:
            samples = read_samples(scope, device_id, *window)
        yield encode_samples_csv(samples, channels, header=False, for_spreadsheet=True)


def _split_windows(
    scope: TenantSession, device_id: UUID, start_us: int, end_us: int
) -> Iterator[tuple[int, int]]:
    """Split the interval into windows of about WINDOW_ROWS rows each."""
    chunks = select(Chunk.first_us, Chunk.rows).order_by(Chunk.first_us)
    boundaries_us, row_count = [start_us], 0
    for first_us, rows in scope.session.execute(
        chunks.where(match_overlapping_chunks(device_id, start_us, end_us))
    ):
        if row_count >= WINDOW_ROWS and first_us > boundaries_us[-1]:
            boundaries_us.append(first_us)
            row_count = 0
        row_count += rows
    return pairwise([*boundaries_us, end_us])
