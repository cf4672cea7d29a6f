"""The job that moves compacted chunks from the database to the object store."""

import time
from datetime import timedelta
from uuid import uuid4

from sqlalchemy import select, update

from carelens.core.clock import DAY_US, get_utc_now, to_us
from carelens.core.streams import Stream
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.object_store import ObjectStore
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.samples.compaction import TIME_BUDGET_S
from carelens_services.telemetry.samples.models import (
    IS_COMPACTED,
    Chunk,
    ChunkObject,
    ChunkState,
)
from carelens_services.telemetry.samples.objects import (
    build_object_key,
    delete_orphaned_objects,
)

# Recent samples and room events stay in the database, so that no verdict after a
# check-out and no urgent finding depends on the object store.
MIN_AGE_US = DAY_US
_ARCHIVED_STREAMS = (Stream.IMU, Stream.MOTION)
# A smaller chunk is not worth an object, and the device watch reads sparse streams.
MIN_ROW_COUNT = 1000
BATCH_SIZE = 32
# Longer than the store's timeouts allow a batch to take.
UPLOAD_TIMEOUT = timedelta(minutes=2)


def archive_samples(context: JobContext) -> None:
    """Delete orphaned objects, then upload chunks for up to TIME_BUDGET_S."""
    delete_orphaned_objects(context)
    store, deadline = context.database.object_store, time.monotonic() + TIME_BUDGET_S
    while store and _archive_batch(context, store):
        if time.monotonic() > deadline:
            with context.open_final_scope() as scope:
                request_job(scope, context.kind, context.subject_id)
            return


def _archive_batch(context: JobContext, store: ObjectStore) -> bool:
    """Archive up to BATCH_SIZE chunks, and return whether there were any."""
    query = (
        select(Chunk.id, Chunk.device_id, Chunk.data)
        .join(Device, Device.id == Chunk.device_id)
        .where(IS_COMPACTED, Chunk.last_us < to_us(get_utc_now()) - MIN_AGE_US)
        .where(Device.stream.in_(_ARCHIVED_STREAMS), Chunk.rows >= MIN_ROW_COUNT)
        .order_by(Chunk.last_us)
        .limit(BATCH_SIZE)
    )
    # The locks last until the uploads are recorded, so an erasure either deletes a
    # chunk before it is read or finds its upload.
    with context.open_write_scope() as scope:
        rows = scope.session.execute(query.with_for_update(of=Chunk, skip_locked=True))
        chunks_by_object_id = {uuid4(): row for row in rows}
        scope.session.add_all(
            ChunkObject(
                id=object_id,
                organisation_id=scope.organisation_id,
                device_id=chunk.device_id,
                upload_deadline=get_utc_now() + UPLOAD_TIMEOUT,
            )
            for object_id, chunk in chunks_by_object_id.items()
        )
    if not chunks_by_object_id:
        return False
    keys = {
        object_id: build_object_key(chunk.device_id, object_id)
        for object_id, chunk in chunks_by_object_id.items()
    }
    store.put_objects({keys[id]: chunks_by_object_id[id].data for id in keys})
    # Needs no lease, because each step is conditional.
    with context.database.open_tenant_session(
        context.organisation_id, write=True
    ) as scope:
        uploads = select(ChunkObject).where(
            ChunkObject.id.in_(keys), ChunkObject.upload_deadline.is_not(None)
        )
        for upload in scope.all(uploads.with_for_update()):
            del keys[upload.id]
            upload.upload_deadline = None
            upload.chunk_id = scope.session.scalar(
                update(Chunk)
                .filter_by(id=chunks_by_object_id[upload.id].id)
                .where(IS_COMPACTED)
                .values(state=ChunkState.ARCHIVED, data=b"")
                .returning(Chunk.id)
            )
    if keys:  # These were abandoned, and may have arrived after their deletion.
        store.delete_objects(list(keys.values()))
    return True
