"""Whether an alert's finding still holds, clock errors, and standing mobility flags."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_INTEGER = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_DEVICE_KINDS = ("silent_device", "faulty_sensor")


def upgrade() -> None:
    op.add_column(
        "alerts",
        sa.Column(
            "is_ongoing", sa.Boolean(), server_default=sa.false(), nullable=False
        ),
    )
    op.create_index(
        "ix_alerts_organisation_id_is_ongoing",
        "alerts",
        ["organisation_id", "is_ongoing"],
    )
    alerts = sa.table(
        "alerts", *map(sa.column, ("kind", "severity", "closed_at", "is_ongoing"))
    )
    is_current = alerts.c.kind.in_(_DEVICE_KINDS) | (alerts.c.severity == "urgent")
    op.execute(
        sa.update(alerts)
        .where(alerts.c.closed_at.is_(None), is_current)
        .values(is_ongoing=sa.true())
    )
    op.add_column("contacts", sa.Column("clock_error_s", _INTEGER, server_default="0"))
    op.add_column("mobility_statuses", sa.Column("changed_on", sa.Date()))
    op.add_column(
        "mobility_statuses",
        sa.Column("flags", sa.JSON(), server_default="[]", nullable=False),
    )
    op.execute("UPDATE mobility_statuses SET changed_on = day")
    # The review job fills in the flags. It ignores its time range, but needs one.
    op.execute(
        "UPDATE jobs SET generation = generation + 1, start_us = 0, end_us = 0 "
        "WHERE kind = 'review_mobility'"
    )
