"""Fingerprints of wearable data, and the lag and battery level of a contact."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("contacts", sa.Column("lag_s", _INTEGER))
    op.add_column("contacts", sa.Column("battery_percent", _INTEGER))
    op.add_column(
        "attendances",
        sa.Column(
            "has_repeated_data", sa.Boolean(), server_default=sa.false(), nullable=False
        ),
    )
    references = {"organisation_id": "organisations", "caregiver_id": "caregivers"}
    op.create_table(
        "fingerprints",
        sa.Column("id", _INTEGER, nullable=False),
        *(sa.Column(column, sa.Uuid(), nullable=False) for column in references),
        sa.Column("time_us", _INTEGER, nullable=False),
        sa.Column("key", _INTEGER, nullable=False),
        sa.Column("placement", sa.String(40), nullable=False),
        sa.Column("is_labelled", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_fingerprints"),
        sa.UniqueConstraint(
            "caregiver_id",
            "time_us",
            "key",
            name="uq_fingerprints_caregiver_id_time_us_key",
        ),
        *(
            sa.ForeignKeyConstraint(
                [column],
                [f"{table}.id"],
                name=f"fk_fingerprints_{column}",
                ondelete="CASCADE",
            )
            for column, table in references.items()
        ),
    )
    for columns in (["organisation_id"], ["organisation_id", "key"]):
        op.create_index(f"ix_fingerprints_{'_'.join(columns)}", "fingerprints", columns)
    # This job indexes the enrolment recordings, and trains only if labels have changed.
    op.execute(
        "UPDATE jobs SET generation = generation + 1, start_us = 0, end_us = 0 "
        "WHERE kind = 'train_pool_model'"
    )
