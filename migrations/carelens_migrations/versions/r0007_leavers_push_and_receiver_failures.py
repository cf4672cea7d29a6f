"""Leavers, retired devices, Web Push, receiver failures, and addresses per tenant."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("caregivers", sa.Column("left_at", sa.DateTime()))
    op.add_column("devices", sa.Column("retired_at", sa.DateTime()))
    op.add_column("deliveries", sa.Column("push_subscription_id", sa.Uuid()))
    _create_tenant_table(
        "push_subscriptions",
        "endpoint",
        sa.Column("user_id", sa.Uuid(), nullable=False, index=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("endpoint", sa.Text(), nullable=False),
        sa.Column("public_key", sa.Text(), nullable=False),
        sa.Column("auth_secret", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        _build_foreign_key("push_subscriptions", "user_id", "users"),
    )
    _create_tenant_table(
        "receiver_failures",
        "receiver",
        sa.Column("receiver", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("since", sa.DateTime(), nullable=False),
        sa.Column("paused_until", sa.DateTime()),
    )
    _make_email_unique_per_organisation()
    _end_duties_of_disabled_users()


def _build_foreign_key(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [column],
        [f"{target}.id"],
        name=op.f(f"fk_{table}_{column}"),
        ondelete="CASCADE",
    )


def _create_tenant_table(
    name: str, unique_column: str, *items: sa.schema.SchemaItem
) -> None:
    op.create_table(
        name,
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("organisation_id", sa.Uuid(), nullable=False, index=True),
        *items,
        sa.PrimaryKeyConstraint("id", name=op.f(f"pk_{name}")),
        _build_foreign_key(name, "organisation_id", "organisations"),
        sa.UniqueConstraint(
            "organisation_id",
            unique_column,
            name=op.f(f"uq_{name}_organisation_id_{unique_column}"),
        ),
    )


def _make_email_unique_per_organisation() -> None:
    """Reuse the unique column, because SQLite cannot drop its constraint."""
    op.alter_column("users", "email", new_column_name="email_key")
    op.add_column(
        "users", sa.Column("email", sa.Text(), nullable=False, server_default="")
    )
    op.execute(
        "UPDATE users SET email = email_key, email_key = "
        "replace(CAST(organisation_id AS TEXT), '-', '') || ':' || email_key"
    )
    op.create_index("ix_users_email", "users", ["email"])


def _end_duties_of_disabled_users() -> None:
    now = datetime.now(UTC)
    disabled_ids = "SELECT id FROM users WHERE disabled"
    op.execute(
        "UPDATE residents SET clinician_id = NULL "
        f"WHERE clinician_id IN ({disabled_ids})"
    )
    op.execute(
        "UPDATE alert_policies SET contact_name = '', contact_email = NULL, "
        "contact_phone = '' WHERE contact_email IN (SELECT email FROM users "
        "WHERE disabled AND organisation_id = alert_policies.organisation_id)"
    )
    op.execute(
        sa.text(
            "UPDATE caregivers SET left_at = :now "
            f"WHERE is_anonymized OR user_id IN ({disabled_ids})"
        ).bindparams(sa.bindparam("now", now.replace(tzinfo=None), sa.DateTime))
    )
    op.execute(
        sa.text(
            "UPDATE devices SET key_hash = NULL WHERE id IN (SELECT device_id "
            "FROM assignments WHERE start_us <= :now_us AND end_us > :now_us AND "
            "caregiver_id IN (SELECT id FROM caregivers WHERE left_at IS NOT NULL))"
        ).bindparams(sa.bindparam("now_us", int(now.timestamp() * 1e6), sa.BigInteger))
    )
