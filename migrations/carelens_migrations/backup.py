"""Backups are SQLite files made by the same migrations, whatever the database is.

So a backup carries its own format version, and restoring an old one migrates it.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DatabaseError

from carelens.core.errors import InputError
from carelens_migrations.runner import check_is_current, get_revision, migrate_database
from carelens_migrations.stored_secrets import encrypt_plaintext_secrets
from carelens_services.platform.database.connection import Database
from carelens_services.platform.encryption import SecretKey
from carelens_services.platform.object_store import ObjectStore
from carelens_services.schema import METADATA, open_database
from carelens_services.telemetry.samples.models import Chunk, ChunkObject, ChunkState
from carelens_services.telemetry.samples.objects import (
    build_object_key,
    require_object_store,
    suspend_object_deletion,
)

# Rows with samples or a model can be megabytes each.
_BLOB_BATCH_SIZE, _ROW_BATCH_SIZE = 16, 2000
# A backup holds the data of archived chunks itself, so it refers to no object.
_TRANSIENT_TABLES = ("login_attempt_counters", "heartbeats", "chunk_objects")


def create_backup(database: Database, path: Path) -> int:
    """Write a consistent snapshot of a running database. Return its row count."""
    if path.exists():
        raise InputError("exists already; choose a new name", location=str(path))
    check_is_current(database)
    with TemporaryDirectory(dir=path.parent) as directory:
        temp_path = Path(directory) / "backup"
        temp_path.touch(mode=0o600)
        copy = open_database(f"sqlite:///{temp_path}")
        migrate_database(copy)
        with suspend_object_deletion(database):
            rows = _copy_database(database, copy)
        copy.engine.dispose()  # Folds the write-ahead log into the file.
        temp_path.rename(path)
    return rows


def restore_backup(
    path: Path, database: Database, temp_directory: Path, key: SecretKey
) -> int:
    """Restore all or nothing into a database that has no organisation yet."""
    # No row would track the objects that are there, so erasure would miss them.
    if database.object_store and any(database.object_store.iter_keys()):
        raise InputError(
            "the sample store is in use; set CARELENS_SAMPLE_STORE_URL to an empty "
            "bucket or prefix, and delete the old objects after restoring"
        )
    with TemporaryDirectory(dir=temp_directory) as directory:
        copy = open_database(
            f"sqlite:///{shutil.copyfile(path, Path(directory) / 'backup')}"
        )
        try:
            _check_integrity(copy, path)
            migrate_database(copy)
            encrypt_plaintext_secrets(copy, key)
            return _copy_database(copy, database)
        finally:
            copy.engine.dispose()


def _check_integrity(backup: Database, path: Path) -> None:
    damaged_error = InputError(
        "is not a Carelens backup, or is damaged", location=str(path)
    )
    try:
        with backup.open_session(write=False) as session:
            check_result = session.scalar(sa.text("PRAGMA quick_check"))
        if check_result != "ok" or get_revision(backup) is None:
            raise damaged_error
    except DatabaseError as error:
        raise damaged_error from error


def _copy_database(source: Database, target: Database) -> int:
    tables = [
        table for table in METADATA.sorted_tables if table.name not in _TRANSIENT_TABLES
    ]
    # An SQLite read transaction is always a snapshot.
    snapshot = {} if source.is_sqlite else {"isolation_level": "REPEATABLE READ"}
    with (
        source.engine.connect().execution_options(**snapshot) as reader,
        target.open_session(write=True) as session,
    ):
        writer = session.connection()
        if writer.scalar(sa.text("SELECT count(*) FROM organisations")):
            raise InputError("this database is in use; restore into an empty one")
        return sum(
            _copy_table(table, reader, writer, source.object_store) for table in tables
        )


def _copy_table(
    table: sa.Table,
    reader: sa.Connection,
    writer: sa.Connection,
    store: ObjectStore | None,
) -> int:
    """Copy the rows. JSON is copied as text, to keep SQL NULL and JSON null apart."""
    is_postgres, row_count = writer.dialect.name == "postgresql", 0
    json_columns = {
        column.name for column in table.c if isinstance(column.type, sa.JSON)
    }
    query = sa.select(
        *(
            sa.cast(c, sa.Text).label(c.name) if c.name in json_columns else c
            for c in table.c
        )
    ).order_by(*table.primary_key)
    texts: dict[str, Any] = {
        name: sa.bindparam(name, type_=sa.Text) for name in json_columns
    }
    if is_postgres:
        texts = {name: sa.cast(text, sa.JSON) for name, text in texts.items()}
    has_blobs = any(isinstance(column.type, sa.LargeBinary) for column in table.c)
    batch_size = _BLOB_BATCH_SIZE if has_blobs else _ROW_BATCH_SIZE
    result = reader.execute(query.execution_options(yield_per=batch_size))
    for rows in result.mappings().partitions():
        values = [dict(row) for row in rows]
        if table.name == Chunk.__tablename__:
            _inline_archived_chunks(values, reader, store)
        writer.execute(table.insert().values(texts), values)
        row_count += len(rows)
    if is_postgres and (serial := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
        writer.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    return row_count


def _inline_archived_chunks(
    chunks: list[dict[str, Any]], reader: sa.Connection, store: ObjectStore | None
) -> None:
    """Put the data from `store` into each archived row of `chunks`."""
    archived = {row["id"]: row for row in chunks if row["state"] == ChunkState.ARCHIVED}
    if not archived:
        return
    query = sa.select(ChunkObject.chunk_id, ChunkObject.device_id, ChunkObject.id)
    rows = reader.execute(query.where(ChunkObject.chunk_id.in_(archived)))
    keys = {chunk_id: build_object_key(*ids) for chunk_id, *ids in rows}
    objects = require_object_store(store).get_objects([keys[id] for id in archived])
    for chunk, data in zip(archived.values(), objects, strict=True):
        chunk.update(data=data, state=ChunkState.COMPACTED)
