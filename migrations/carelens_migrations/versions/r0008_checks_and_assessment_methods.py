"""Caregivers' concerns, requested checks, and the method of an assessment."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.schema import SchemaItem

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column(
        "assessments",
        sa.Column("method", sa.String(40), server_default="kinect", nullable=False),
    )
    op.execute(
        "UPDATE assessments SET method = 'typed' WHERE chunk_id IS NULL "
        "AND id NOT IN (SELECT assessment_id FROM measurements)"
    )
    _create_resident_table(
        "concerns",
        "author_id",
        sa.Column("signs", sa.JSON(), nullable=False),
        sa.Column("has_fallen", sa.Boolean(), nullable=False),
        sa.Column("is_as_usual", sa.Boolean(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("observed_at", sa.DateTime(), nullable=False),
    )
    _create_resident_table(
        "check_requests",
        "requested_by",
        sa.Column("kind", sa.String(40), nullable=False),
        sa.Column("closed_at", sa.DateTime()),
    )
    op.create_index("ix_check_requests_closed_at", "check_requests", ["closed_at"])
    # Reviews and estimates are derived again, with the rules of this release.
    op.execute(
        "UPDATE jobs SET generation = generation + 1, start_us = 0, end_us = 0 "
        "WHERE kind = 'review_mobility'"
    )


def _create_resident_table(name: str, user_column: str, *columns: SchemaItem) -> None:
    references = {"organisation_id": "organisations", "resident_id": "residents"}
    op.create_table(
        name,
        sa.Column("id", sa.Uuid(), nullable=False),
        *(
            sa.Column(column, sa.Uuid(), nullable=False)
            for column in (*references, user_column)
        ),
        *columns,
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=f"pk_{name}"),
        sa.ForeignKeyConstraint(
            [user_column], ["users.id"], name=f"fk_{name}_{user_column}"
        ),
        *(
            sa.ForeignKeyConstraint(
                [column],
                [f"{table}.id"],
                name=f"fk_{name}_{column}",
                ondelete="CASCADE",
            )
            for column, table in references.items()
        ),
    )
    for column in references:
        op.create_index(f"ix_{name}_{column}", name, [column])
