"""Standard names for tables and columns, and no page paths in alerts."""

from uuid import UUID

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_TABLES = {
    "guesses": "login_attempt_counters",
    "pulses": "heartbeats",
    "takes": "enrolment_recordings",
    "releases": "late_unassignments",
    "mobility_standings": "mobility_statuses",
    "ecog_readiness": "ecog_training_statuses",
}
_COLUMNS = (
    ("visits", "look_at", "next_refresh_at"),
    ("visits", "wants_newest_model", "rescore_requested"),
    ("visits", "awaits_model", "is_model_pending"),
    ("home_states", "look_again_at", "next_check_at"),
    ("attendances", "lapses_at", "auto_check_out_at"),
    ("alerts", "rounds_told", "escalation_level"),
    ("alerts", "told_at", "notified_at"),
    ("alerts", "call_topic", "notification_topic"),
    ("alerts", "call_severity", "notified_severity"),
    ("day_summaries", "outline", "chart_data"),
    ("caregivers", "is_stand_in", "is_anonymized"),
    ("residents", "is_stand_in", "is_anonymized"),
    ("credentials", "purpose", "credential_type"),
)


def upgrade() -> None:
    _replace_alert_pages()
    for old_name, new_name in _TABLES.items():
        _rename_table(old_name, new_name)
    op.drop_index("ix_home_states_look_again_at", "home_states")
    op.drop_index("ix_visits_organisation_id_look_at", "visits")
    for table, old_name, new_name in _COLUMNS:
        op.alter_column(table, old_name, new_column_name=new_name)
    op.create_index("ix_home_states_next_check_at", "home_states", ["next_check_at"])
    op.create_index(
        "ix_visits_organisation_id_next_refresh_at",
        "visits",
        ["organisation_id", "next_refresh_at"],
    )


def _rename_table(old_name: str, new_name: str) -> None:
    """Copy the table, because SQLite cannot rename its constraints and indexes."""
    connection = op.get_bind()
    old_table = sa.Table(old_name, sa.MetaData(), autoload_with=connection)
    new_table = old_table.to_metadata(old_table.metadata, name=new_name)
    items: list[sa.Constraint | sa.Index] = [*new_table.constraints, *new_table.indexes]
    for item in items:
        item.name = op.f(str(item.name).replace(old_name, new_name))
    new_table.create(connection)
    op.execute(new_table.insert().from_select(old_table.c.keys(), old_table.select()))
    op.drop_table(old_name)


def _replace_alert_pages() -> None:
    op.add_column("alerts", sa.Column("visit_id", sa.Uuid()))
    alerts = sa.table("alerts", sa.column("page"), sa.column("visit_id", sa.Uuid))
    pages = sa.select(alerts.c.page).where(alerts.c.page.startswith("/visits/"))
    for page in op.get_bind().scalars(pages.distinct()).all():
        visit_id = UUID(page.removeprefix("/visits/"))
        op.execute(sa.update(alerts).filter_by(page=page).values(visit_id=visit_id))
    op.drop_column("alerts", "page")
