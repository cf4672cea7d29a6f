"""Indexes for large agencies, and each visit's outcomes in one column for reports."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_INDEXES = (
    ("attendances", "organisation_id", "checked_in_at"),
    ("audit_entries", "organisation_id", "action", "id"),
    ("audit_entries", "organisation_id", "user_id", "id"),
    ("day_results", "organisation_id", "day"),
    ("labels", "device_id", "kind", "end_us"),
    ("visits", "organisation_id", "review", "starts_at"),
    ("visits", "organisation_id", "stage", "starts_at"),
    ("visits", "organisation_id", "starts_at", "id"),
)


def upgrade() -> None:
    _add_outcomes()
    for table, *columns in _INDEXES:
        op.create_index("_".join(["ix", table, *columns]), table, columns)
    op.drop_index("ix_labels_device_id", "labels")
    op.drop_index("ix_visits_organisation_id_review", "visits")
    if op.get_bind().dialect.name == "postgresql":
        # Chunks are compressed already.
        op.execute("ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL")
        op.create_index(
            "ix_audit_entries_subject_ids",
            "audit_entries",
            [sa.text("(lower(subject_ids::text)::jsonb)")],
            postgresql_using="gin",
        )


def _add_outcomes() -> None:
    op.add_column(
        "visits", sa.Column("outcomes", sa.Text(), server_default="", nullable=False)
    )
    visits = sa.table("visits", sa.column("id"), sa.column("outcomes"))
    tasks = sa.table(
        "visit_tasks",
        sa.column("visit_id"),
        sa.column("task", sa.Text),
        sa.column("outcome", sa.Text),
    )
    joined = sa.func.aggregate_strings(tasks.c.task + ":" + tasks.c.outcome, " ")
    own = sa.select(sa.func.coalesce(joined, "")).where(tasks.c.visit_id == visits.c.id)
    op.execute(sa.update(visits).values(outcomes=own.scalar_subquery()))
