"""An index of the few tasks that were drawn for a spot check."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_index(
        "ix_visit_tasks_sampled",
        "visit_tasks",
        ["organisation_id"],
        sqlite_where=sa.text("is_sampled = 1"),
        postgresql_where=sa.text("is_sampled"),
    )
