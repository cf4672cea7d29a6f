"""Visit evidence, absences and approved terms."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _change_schema()
    _backfill_rows()


def _change_schema() -> None:
    op.create_table(
        "idempotency_keys",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("organisation_id", sa.Uuid(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["organisation_id"],
            ["organisations.id"],
            name=op.f("fk_idempotency_keys_organisation_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_idempotency_keys")),
        sa.UniqueConstraint(
            "organisation_id",
            "digest",
            name=op.f("uq_idempotency_keys_organisation_id_digest"),
        ),
    )
    op.create_index(
        op.f("ix_idempotency_keys_organisation_id"),
        "idempotency_keys",
        ["organisation_id"],
        unique=False,
    )
    op.create_table(
        "visit_policies",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("organisation_id", sa.Uuid(), nullable=False),
        sa.Column("min_stay_percent", INTEGER, nullable=False),
        sa.Column("max_tap_delay_minutes", INTEGER, nullable=False),
        sa.Column("service_code", sa.Text(), nullable=False),
        sa.Column("reasons", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["organisation_id"],
            ["organisations.id"],
            name=op.f("fk_visit_policies_organisation_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_visit_policies")),
        sa.UniqueConstraint(
            "organisation_id", name=op.f("uq_visit_policies_organisation_id")
        ),
    )
    op.create_index(
        op.f("ix_visit_policies_organisation_id"),
        "visit_policies",
        ["organisation_id"],
        unique=False,
    )
    op.create_table(
        "absences",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("organisation_id", sa.Uuid(), nullable=False),
        sa.Column("caregiver_id", sa.Uuid(), nullable=False),
        sa.Column("first_day", sa.Date(), nullable=False),
        sa.Column("last_day", sa.Date(), nullable=False),
        sa.Column("cover_id", sa.Uuid(), nullable=True),
        sa.Column("visit_ids", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["caregiver_id"],
            ["caregivers.id"],
            name=op.f("fk_absences_caregiver_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["cover_id"],
            ["caregivers.id"],
            name=op.f("fk_absences_cover_id"),
            ondelete="SET NULL",
        ),
        sa.ForeignKeyConstraint(
            ["organisation_id"],
            ["organisations.id"],
            name=op.f("fk_absences_organisation_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_absences")),
    )
    op.create_index(
        op.f("ix_absences_caregiver_id"), "absences", ["caregiver_id"], unique=False
    )
    op.create_index(
        op.f("ix_absences_organisation_id"),
        "absences",
        ["organisation_id"],
        unique=False,
    )
    op.create_table(
        "approved_names",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("organisation_id", sa.Uuid(), nullable=False),
        sa.Column("period_id", sa.Uuid(), nullable=False),
        sa.Column("resident_id", sa.Uuid(), nullable=True),
        sa.Column("caregiver_id", sa.Uuid(), nullable=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("timezone", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["caregiver_id"],
            ["caregivers.id"],
            name=op.f("fk_approved_names_caregiver_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["organisation_id"],
            ["organisations.id"],
            name=op.f("fk_approved_names_organisation_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["period_id"],
            ["periods.id"],
            name=op.f("fk_approved_names_period_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["resident_id"],
            ["residents.id"],
            name=op.f("fk_approved_names_resident_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_approved_names")),
    )
    op.create_index(
        op.f("ix_approved_names_caregiver_id"),
        "approved_names",
        ["caregiver_id"],
        unique=False,
    )
    op.create_index(
        op.f("ix_approved_names_organisation_id"),
        "approved_names",
        ["organisation_id"],
        unique=False,
    )
    op.create_index(
        op.f("ix_approved_names_period_id"),
        "approved_names",
        ["period_id"],
        unique=False,
    )
    op.create_index(
        op.f("ix_approved_names_resident_id"),
        "approved_names",
        ["resident_id"],
        unique=False,
    )
    op.create_table(
        "home_access",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("organisation_id", sa.Uuid(), nullable=False),
        sa.Column("resident_id", sa.Uuid(), nullable=False),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.Column("position_address", sa.Text(), nullable=False),
        sa.Column("notes", sa.Text(), nullable=False),
        sa.Column("door_secret", sa.Text(), nullable=True),
        sa.Column("previous_door_secret", sa.Text(), nullable=True),
        sa.Column("door_code_issued_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["organisation_id"],
            ["organisations.id"],
            name=op.f("fk_home_access_organisation_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["resident_id"],
            ["residents.id"],
            name=op.f("fk_home_access_resident_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_home_access")),
        sa.UniqueConstraint("resident_id", name=op.f("uq_home_access_resident_id")),
    )
    op.create_index(
        op.f("ix_home_access_door_secret"), "home_access", ["door_secret"], unique=False
    )
    op.create_index(
        op.f("ix_home_access_organisation_id"),
        "home_access",
        ["organisation_id"],
        unique=False,
    )
    op.create_table(
        "task_instructions",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("organisation_id", sa.Uuid(), nullable=False),
        sa.Column("resident_id", sa.Uuid(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["organisation_id"],
            ["organisations.id"],
            name=op.f("fk_task_instructions_organisation_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["resident_id"],
            ["residents.id"],
            name=op.f("fk_task_instructions_resident_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_task_instructions")),
        sa.UniqueConstraint(
            "resident_id", "task", name=op.f("uq_task_instructions_resident_id_task")
        ),
    )
    op.create_index(
        op.f("ix_task_instructions_organisation_id"),
        "task_instructions",
        ["organisation_id"],
        unique=False,
    )
    op.add_column("attendances", sa.Column("assigned_at", sa.DateTime(), nullable=True))
    op.add_column(
        "attendances", sa.Column("taps", sa.JSON(), server_default="[]", nullable=False)
    )
    op.add_column(
        "attendances",
        sa.Column("sources", sa.JSON(), server_default="{}", nullable=False),
    )
    op.add_column(
        "attendances",
        sa.Column("min_stay_percent", INTEGER, server_default="0", nullable=False),
    )
    op.add_column(
        "attendances",
        sa.Column(
            "overlaps_other_home",
            sa.Boolean(),
            server_default=sa.false(),
            nullable=False,
        ),
    )
    op.add_column("attendances", sa.Column("grade", sa.String(40), nullable=True))
    op.add_column(
        "attendances",
        sa.Column("is_late", sa.Boolean(), server_default=sa.false(), nullable=False),
    )
    op.add_column(
        "attendances",
        sa.Column("is_short", sa.Boolean(), server_default=sa.false(), nullable=False),
    )
    op.add_column("care_plans", sa.Column("successor_id", sa.Uuid(), nullable=True))
    op.add_column(
        "care_tasks",
        sa.Column("essential", sa.Boolean(), server_default=sa.false(), nullable=False),
    )
    op.add_column(
        "care_tasks",
        sa.Column("service_code", sa.Text(), server_default="", nullable=False),
    )
    op.add_column(
        "periods", sa.Column("codes", sa.JSON(), server_default="{}", nullable=False)
    )
    op.add_column(
        "visit_tasks",
        sa.Column("essential", sa.Boolean(), server_default=sa.false(), nullable=False),
    )
    op.add_column(
        "visit_tasks",
        sa.Column(
            "is_sampled", sa.Boolean(), server_default=sa.false(), nullable=False
        ),
    )
    op.add_column(
        "visits",
        sa.Column(
            "has_audit_failed",
            sa.Boolean(),
            server_default=sa.false(),
            nullable=False,
        ),
    )
    op.add_column(
        "visits",
        sa.Column(
            "was_reinstated", sa.Boolean(), server_default=sa.false(), nullable=False
        ),
    )
    op.add_column(
        "visits",
        sa.Column("vacancy_count", INTEGER, server_default="0", nullable=False),
    )
    op.add_column("visits", sa.Column("grade", sa.String(40), nullable=True))
    op.add_column("visits", sa.Column("ruling", sa.String(40), nullable=True))


def _backfill_rows() -> None:
    """Grade past visits by their wearable, and freeze the names of approved periods.

    The new review rules apply only to visits that are not over yet.
    """
    for statement in (
        "UPDATE care_tasks SET essential = TRUE WHERE key = 'medication'",
        """UPDATE visit_tasks SET essential = TRUE
        WHERE task = 'medication' AND visit_id IN
            (SELECT id FROM visits WHERE stage NOT IN ('over', 'checking'))""",
        """UPDATE attendances
        SET grade = 'unverified', is_late = CAST(concerns AS TEXT) LIKE '%"late"%'
        WHERE checked_in_at IS NOT NULL""",
        """UPDATE attendances SET grade = 'supported', sources =
        '{"wearable": {"result": "supports", "detail": "It recorded planned care."}}'
        WHERE checked_in_at IS NOT NULL
        AND visit_id IN (SELECT visit_id FROM visit_tasks WHERE verdict = 'confirmed')
        AND visit_id IN (SELECT visit_id FROM attendances
            WHERE checked_in_at IS NOT NULL GROUP BY visit_id HAVING count(*) = 1)""",
        """UPDATE visits
        SET grade = (SELECT min(grade) FROM attendances WHERE visit_id = visits.id)""",
        """INSERT INTO approved_names
            (organisation_id, period_id, resident_id, name, timezone)
        SELECT DISTINCT visits.organisation_id, period_id, resident_id, name, timezone
        FROM visits JOIN residents ON residents.id = resident_id
        WHERE period_id IS NOT NULL""",
        """INSERT INTO approved_names (organisation_id, period_id, caregiver_id, name)
        SELECT DISTINCT visits.organisation_id, period_id, caregiver_id, name
        FROM visits JOIN attendances ON visit_id = visits.id
        JOIN caregivers ON caregivers.id = caregiver_id
        WHERE period_id IS NOT NULL""",
    ):
        op.execute(statement)
