"""One transaction for any number of POSTs: times of contact, chunks and jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from uuid import UUID

from carelens.core.clock import MINUTE_US, from_us, get_utc_now, to_us
from carelens.core.streams import Stream
from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.health.assessments.intake import add_recording
from carelens_services.ingest.authentication import AuthenticatedDevice
from carelens_services.ingest.schemas import IngestResponse
from carelens_services.platform.database.connection import Database
from carelens_services.platform.database.upserts import upsert_atomically
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import JOB_REQUESTS, build_job_request
from carelens_services.telemetry.devices.contacts import CONTACTS, build_contact_row
from carelens_services.telemetry.samples.writing import (
    CHUNKS,
    EncodedChunk,
    get_or_append_chunk,
)

# A live device posts every few seconds; an upload has someone waiting for its result.
MAX_LIVE_AGE_US = 2 * MINUTE_US
LIVE_DELAY_S = 20
# A check-out requests its own audit, so only samples that arrive later wait for this.
LIVE_WEARABLE_DELAY_S = 60
UPLOAD_DELAY_S = 1


@dataclass(frozen=True)
class ParsedBatch:
    """A batch with no chunks is a heartbeat. A Kinect's has one chunk."""

    device: AuthenticatedDevice
    response: IngestResponse
    chunks: list[EncodedChunk]
    clock_error_s: int | None
    resident_id: UUID | None = None
    task: MobilityTask | None = None
    battery_percent: int | None = None

    @property
    def is_recording(self) -> bool:
        return bool(self.chunks) and self.device.stream is Stream.SKELETON


def store_batches(
    database: Database,
    batches: Sequence[ParsedBatch],
    *,
    use_lock_timeout: bool = False,
) -> None:
    """Store each batch in the organisation of its device."""
    # A batch that is rejected for another reason than the clock is no contact.
    accepted_batches = [
        batch
        for batch in batches
        if batch.clock_error_s is not None or not batch.response.rejected
    ]
    # All servers lock in one order, so that none deadlocks with another.
    accepted_batches.sort(key=lambda batch: batch.device.id.int)
    if stream_batches := [
        batch for batch in accepted_batches if not batch.is_recording
    ]:
        _store_streams(database, stream_batches, use_lock_timeout)
    for batch in accepted_batches:
        if batch.is_recording:
            _store_recording(database, batch)


def _store_streams(
    database: Database, batches: Sequence[ParsedBatch], use_lock_timeout: bool
) -> None:
    contacts, chunks, jobs = [], [], []
    for device, group in groupby(batches, key=lambda batch: batch.device):
        device_batches = list(group)
        errors = (batch.clock_error_s for batch in reversed(device_batches))
        clock_error_s = next((error for error in errors if error is not None), None)
        tenant = {"organisation_id": device.organisation_id}
        device_chunks = [chunk for batch in device_batches for chunk in batch.chunks]
        contacts.append(
            tenant
            | build_contact_row(
                device.id,
                clock_error_s,
                device_chunks,
                device_batches[-1].battery_percent,
            )
        )
        if device_chunks:
            chunks += [tenant | chunk.to_row(device.id) for chunk in device_chunks]
            jobs.append(tenant | _build_routing_job(device, device_chunks))
    rows = {CONTACTS: contacts, CHUNKS: chunks, JOB_REQUESTS: jobs}
    upsert_atomically(database, rows, use_lock_timeout=use_lock_timeout)


def _store_recording(database: Database, batch: ParsedBatch) -> None:
    [chunk] = batch.chunks
    with database.open_tenant_session(
        batch.device.organisation_id, write=True
    ) as scope:
        CONTACTS.execute_one(scope, build_contact_row(batch.device.id, 0))
        add_recording(
            scope,
            chunk_id=get_or_append_chunk(scope, batch.device.id, chunk),
            recorded_at=from_us(chunk.first_us),
            resident_id=batch.resident_id,
            task=batch.task,
        )


def _build_routing_job(
    device: AuthenticatedDevice, chunks: Sequence[EncodedChunk]
) -> dict[str, object]:
    start_us = min(chunk.first_us for chunk in chunks)
    end_us = max(chunk.last_us for chunk in chunks) + 1
    is_live = to_us(get_utc_now()) - start_us < MAX_LIVE_AGE_US
    kind, live_delay_s = (
        (JobKind.ROUTE_WEARABLE_SAMPLES, LIVE_WEARABLE_DELAY_S)
        if device.stream is Stream.IMU
        else (JobKind.ROUTE_SAMPLES, LIVE_DELAY_S)
    )
    delay_s = live_delay_s if is_live else UPLOAD_DELAY_S
    return build_job_request(kind, device.id, start_us, end_us, delay_s)
