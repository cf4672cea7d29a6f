"""Import settings, and the links from visits and people to a rostering system."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    _create_table(
        "import_settings",
        {},
        sa.Column("date_order", sa.String(40)),
        sa.Column("code_page", sa.Text()),
        sa.Column("column_mappings", sa.JSON(), nullable=False),
        sa.UniqueConstraint(
            "organisation_id", name="uq_import_settings_organisation_id"
        ),
    )
    _create_table(
        "imported_visits",
        {"visit_id": "visits", "resident_id": "residents"},
        sa.Column("visit_id", sa.Uuid(), nullable=False),
        sa.Column("resident_id", sa.Uuid(), nullable=False, index=True),
        sa.Column("day", sa.Date(), nullable=False, index=True),
        sa.Column("terms_digest", sa.LargeBinary(), nullable=False),
        sa.UniqueConstraint("visit_id", name="uq_imported_visits_visit_id"),
    )
    for table in ("caregivers", "residents", "devices", "visits"):
        op.add_column(table, sa.Column("external_id", sa.Text()))
        op.create_index(
            f"ix_{table}_organisation_id_external_id",
            table,
            ["organisation_id", "external_id"],
            unique=True,
        )
    for table in ("caregivers", "residents"):
        op.add_column(table, sa.Column("date_of_birth", sa.Date()))
        op.add_column(table, sa.Column("member_id", sa.Text()))
    for table, name, default in (
        ("credentials", "is_roster_only", sa.false()),
        ("attendances", "is_from_roster", sa.false()),
        ("visit_tasks", "is_from_roster", sa.false()),
        ("visit_policies", "expects_live_check_ins", sa.true()),
    ):
        op.add_column(
            table, sa.Column(name, sa.Boolean(), server_default=default, nullable=False)
        )


def _create_table(
    name: str, references: dict[str, str], *items: sa.schema.SchemaItem
) -> None:
    op.create_table(
        name,
        sa.Column("id", sa.Uuid(), primary_key=True),
        sa.Column("organisation_id", sa.Uuid(), nullable=False, index=True),
        *items,
        *(
            sa.ForeignKeyConstraint([column], [f"{table}.id"], ondelete="CASCADE")
            for column, table in {
                "organisation_id": "organisations",
                **references,
            }.items()
        ),
    )
