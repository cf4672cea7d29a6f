"""Authenticates, parses and commits any number of POSTs together."""

from collections.abc import Sequence
from dataclasses import dataclass

from carelens.core.errors import InputError
from carelens.core.streams import Stream
from carelens_services.ingest.authentication import (
    AuthenticatedDevice,
    authenticate_devices,
    check_device,
)
from carelens_services.ingest.parsing import needs_zone, parse_batch
from carelens_services.ingest.schemas import IngestOptions, IngestResponse
from carelens_services.ingest.storage import ParsedBatch, store_batches
from carelens_services.platform.database.connection import Database
from carelens_services.platform.errors import ServiceError

# About 3 ms of work. More would hold up the other devices in its group.
SMALL_BYTES = 400_000


@dataclass(frozen=True)
class IngestRequest:
    key: str
    stream: Stream
    body: bytes
    options: IngestOptions

    @property
    def can_be_grouped(self) -> bool:
        if self.stream is Stream.SKELETON:  # It may wait for a row lock.
            return False
        return len(self.body) <= SMALL_BYTES and not needs_zone(self.body, self.options)


def ingest_batches(
    database: Database,
    requests: Sequence[IngestRequest],
    *,
    use_lock_timeout: bool = False,
) -> list[IngestResponse | Exception]:
    """Return each request's response or error, after the commit."""
    devices = authenticate_devices(database, [request.key for request in requests])
    results = [
        _parse_request(database, *pair) for pair in zip(devices, requests, strict=True)
    ]
    batches = [result for result in results if isinstance(result, ParsedBatch)]
    store_batches(database, batches, use_lock_timeout=use_lock_timeout)
    return [
        result.response if isinstance(result, ParsedBatch) else result
        for result in results
    ]


def _parse_request(
    database: Database, device: AuthenticatedDevice | None, request: IngestRequest
) -> ParsedBatch | Exception:
    try:
        device = check_device(device, request.stream)
        return parse_batch(database, device, request.body, request.options)
    except (InputError, ServiceError) as error:
        return error
