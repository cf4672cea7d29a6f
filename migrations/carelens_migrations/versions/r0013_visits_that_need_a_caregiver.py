"""A status column and an index for the few visits that need a caregiver."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column(
        "visits",
        sa.Column(
            "needs_caregiver", sa.Boolean(), server_default=sa.false(), nullable=False
        ),
    )
    op.execute("UPDATE visits SET needs_caregiver = TRUE WHERE vacancy_count > 0")
    op.execute(
        "UPDATE visits SET needs_caregiver = TRUE WHERE NOT EXISTS "
        "(SELECT 1 FROM attendances WHERE visit_id = visits.id)"
    )
    op.create_index(
        "ix_visits_needing_caregiver",
        "visits",
        ["organisation_id", "starts_at"],
        sqlite_where=sa.text("needs_caregiver = 1"),
        postgresql_where=sa.text("needs_caregiver"),
    )
