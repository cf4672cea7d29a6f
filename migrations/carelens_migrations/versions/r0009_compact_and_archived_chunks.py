"""The state of a chunk, objects of archived chunks, and due jobs by kind."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_INTEGER = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_YEAR_2100_US = 4_102_444_800_000_000


def upgrade() -> None:
    op.add_column(
        "chunks",
        sa.Column("state", sa.String(40), server_default="received", nullable=False),
    )
    _create_partial_index(
        "ix_chunks_compacted",
        "chunks",
        ["organisation_id", "last_us"],
        "state = 'compacted'",
    )
    op.create_table(
        "chunk_objects",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("organisation_id", sa.Uuid(), nullable=False),
        sa.Column("device_id", sa.Uuid(), nullable=False),
        sa.Column("chunk_id", _INTEGER),
        sa.Column("upload_deadline", sa.DateTime()),
        sa.PrimaryKeyConstraint("id", name="pk_chunk_objects"),
        sa.ForeignKeyConstraint(
            ["organisation_id"],
            ["organisations.id"],
            name="fk_chunk_objects_organisation_id",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["chunk_id"],
            ["chunks.id"],
            name="fk_chunk_objects_chunk_id",
            ondelete="SET NULL",
        ),
    )
    for column in ("organisation_id", "chunk_id"):
        op.create_index(f"ix_chunk_objects_{column}", "chunk_objects", [column])
    op.drop_index("ix_jobs_pending", "jobs")
    _create_partial_index(
        "ix_jobs_pending",
        "jobs",
        ["kind", "due_at"],
        "generation > finished_generation",
    )
    op.execute(
        "UPDATE jobs SET kind = 'route_wearable_samples' WHERE kind = 'route_samples' "
        "AND subject_id IN (SELECT id FROM devices WHERE stream = 'imu')"
    )
    # Stored samples are rewritten in the compact format, in the background.
    op.execute(
        "UPDATE jobs SET generation = generation + 1, attempts = 0, start_us = 0, "
        f"end_us = {_YEAR_2100_US} WHERE kind = 'compact_samples' "
        "AND subject_id IN (SELECT id FROM devices WHERE stream <> 'skeleton')"
    )


def _create_partial_index(
    name: str, table: str, columns: list[str], condition: str
) -> None:
    where = sa.text(condition)
    op.create_index(name, table, columns, sqlite_where=where, postgresql_where=where)
