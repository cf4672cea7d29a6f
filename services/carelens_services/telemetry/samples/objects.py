"""Reads and deletes the objects that hold archived chunks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from uuid import UUID

from sqlalchemy import ColumnElement, delete, select, true, update

from carelens.core.clock import get_utc_now
from carelens_services.platform.database.connection import Database
from carelens_services.platform.errors import RetryLaterError, UnavailableError
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.object_store import ObjectStore
from carelens_services.platform.operations.heartbeats import (
    delete_heartbeat,
    list_live_services,
    send_heartbeats,
    write_heartbeat,
)
from carelens_services.telemetry.samples.models import ChunkObject

_DELETION_BATCH_SIZE = 1000
_BACKUP_SERVICE = "backup"


def build_object_key(device_id: UUID, object_id: UUID) -> str:
    return f"{device_id}/{object_id}"


def require_object_store(store: ObjectStore | None) -> ObjectStore:
    if store is None:
        raise UnavailableError(
            "Some samples are in a sample store, but CARELENS_SAMPLE_STORE_URL is not "
            "set. Set it for every service."
        )
    return store


def resolve_chunk_data(
    store: ObjectStore | None, rows: Sequence[tuple[bytes, UUID, UUID | None]]
) -> list[bytes]:
    """Return the encoded chunk of each (data, device id, object id) row."""
    keys = [
        build_object_key(device_id, object_id)
        for _, device_id, object_id in rows
        if object_id
    ]
    objects = iter(require_object_store(store).get_objects(keys) if keys else ())
    return [next(objects) if object_id else data for data, _, object_id in rows]


def check_object_store(database: Database) -> bool:
    """Return whether there is a store.

    Raise UnavailableError if it does not answer, or lacks the newest archived chunk.
    """
    query = select(ChunkObject).where(ChunkObject.chunk_id.is_not(None))
    with database.open_session(write=False) as session:
        newest = session.scalar(query.order_by(ChunkObject.chunk_id.desc()).limit(1))
    if newest:
        key = build_object_key(newest.device_id, newest.id)
        require_object_store(database.object_store).get_objects([key])
    elif database.object_store:
        next(database.object_store.iter_keys(), None)
    return database.object_store is not None


def delete_orphaned_objects(context: JobContext, device_id: UUID | None = None) -> bool:
    """Delete the objects of deleted chunks and of abandoned uploads.

    Return False if one must wait for its upload's deadline, or for a backup to end.
    """
    is_unattached: ColumnElement[bool] = ChunkObject.chunk_id.is_(None) & (
        ChunkObject.device_id == device_id if device_id else true()
    )
    unattached_ids = select(ChunkObject.id).where(is_unattached)
    orphan_query = (
        select(ChunkObject)
        .where(is_unattached, ChunkObject.upload_deadline.is_(None))
        .limit(_DELETION_BATCH_SIZE)
    )
    # Committed first, so that a slow uploader cannot attach an object that is deleted.
    abandonment = update(ChunkObject).where(
        is_unattached, ChunkObject.upload_deadline < get_utc_now()
    )
    while True:
        with context.open_write_scope() as scope:
            scope.session.execute(abandonment.values(upload_deadline=None))
            if not (orphans := scope.all(orphan_query)):
                return scope.first(unattached_ids) is None
        # Checked after the selection, so that a later backup cannot cite these objects.
        if _BACKUP_SERVICE in list_live_services(context.database):
            return False
        require_object_store(context.database.object_store).delete_objects(
            [build_object_key(row.device_id, row.id) for row in orphans]
        )
        with context.open_write_scope() as scope:
            is_deleted = ChunkObject.id.in_([row.id for row in orphans])
            scope.session.execute(delete(ChunkObject).where(is_deleted))


def purge_device_objects(context: JobContext, device_id: UUID) -> None:
    """Raise RetryLaterError until no deleted sample of the device is in the store."""
    if not delete_orphaned_objects(context, device_id):
        raise RetryLaterError(
            "Deleting from the sample store waits for an upload or a backup to end."
        )


@contextmanager
def suspend_object_deletion(database: Database) -> Iterator[None]:
    """Keep the objects that a snapshot taken within the block refers to."""
    if database.object_store is None:
        yield
        return
    write_heartbeat(database, _BACKUP_SERVICE)
    try:
        with send_heartbeats(database, _BACKUP_SERVICE):
            yield
    finally:
        delete_heartbeat(database, _BACKUP_SERVICE)
