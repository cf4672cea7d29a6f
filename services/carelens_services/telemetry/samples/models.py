from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from carelens_services.platform.database.tables import (
    Id,
    Serial,
    TenantModel,
    make_foreign_key,
)

# A literal, because a database uses a partial index only for a condition it can read.
IS_COMPACTED = text("state = 'compacted'")


class ChunkState(StrEnum):
    RECEIVED = "received"
    COMPACTED = "compacted"
    # `data` is empty, and a ChunkObject names the object that holds it.
    ARCHIVED = "archived"


class Chunk(TenantModel):
    """Compressed samples that span at most a day. Names a device and no person."""

    __tablename__ = "chunks"
    __table_args__ = (
        UniqueConstraint("device_id", "last_us", "digest"),
        Index(
            "ix_chunks_compacted",
            "organisation_id",
            "last_us",
            sqlite_where=IS_COMPACTED,
            postgresql_where=IS_COMPACTED,
        ),
        # An assessment cites its chunk, so an id must never come to mean another one.
        {"sqlite_autoincrement": True},
    )

    id: Mapped[Serial]
    device_id: Mapped[UUID] = make_foreign_key("devices", index=False)
    first_us: Mapped[int]
    last_us: Mapped[int]
    rows: Mapped[int]
    channels: Mapped[list[Any]]
    digest: Mapped[bytes]
    data: Mapped[bytes] = mapped_column(deferred=True)
    state: Mapped[ChunkState] = mapped_column(server_default=ChunkState.RECEIVED.value)


class ChunkObject(TenantModel):
    """An object that may exist in the object store.

    The row is committed before the upload starts and deleted after the object is, so no
    object is ever untracked. With neither a chunk nor a deadline it is an orphan.
    """

    __tablename__ = "chunk_objects"

    id: Mapped[Id]
    device_id: Mapped[UUID]
    chunk_id: Mapped[int | None] = mapped_column(
        ForeignKey("chunks.id", ondelete="SET NULL"), index=True
    )
    # Set while the upload may still be attached to its chunk.
    upload_deadline: Mapped[datetime | None]
