"""Room sensors become rows; urgent limits and walk tests; homes are scored again."""

import re
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

# Earlier readers took any door with one of these words for an exit. It stays one only
# if its name has no other word.
_EXIT_WORDS = {
    *("front", "back", "rear", "side", "main", "entrance", "entry", "exit"),
    *("outside", "patio", "garden"),
}
_OUTDOOR_PATTERN = (
    r"\b(garden|yard|driveway|patio|porch|outdoor|shed|doorbell)\b(?! room)"
)
# The years 2000 and 3000.
_ALL_TIME_US = {"start_us": 946_684_800 * 10**6, "end_us": 32_503_680_000 * 10**6}


def upgrade() -> None:
    sensors = _create_resident_table(
        "room_sensors",
        "id",
        sa.Column("id", sa.Uuid(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("name", "room")),
        *(
            sa.Column(name, sa.String(40), nullable=False)
            for name in ("sent_as", "kind", "use")
        ),
        *(
            sa.Column(name, sa.Boolean(), nullable=False)
            for name in ("outdoor", "ignored", "removed", "is_confirmed")
        ),
        *(
            sa.Column(name, sa.DateTime())
            for name in (
                "last_event_at",
                "reported_at",
                "last_seen_at",
                "battery_low_since",
            )
        ),
        sa.Column("hub_id", sa.Uuid()),
        sa.Column("hardware_id", sa.Text()),
        sa.Column(
            "battery_percent", sa.BigInteger().with_variant(sa.Integer, "sqlite")
        ),
        sa.Column("outages", sa.JSON(), nullable=False),
        sa.UniqueConstraint(
            "resident_id",
            "name",
            "sent_as",
            name=op.f("uq_room_sensors_resident_id_name_sent_as"),
        ),
    )
    _create_resident_table(
        "urgent_limits",
        "resident_id",
        sa.Column("overrides", sa.JSON(), nullable=False),
        sa.Column("changed_at", sa.DateTime(), nullable=False),
    )
    op.add_column("floor_plans", sa.Column("walk_test_at", sa.DateTime()))
    _copy_sensors(sensors)
    _request_rescoring()


def _create_resident_table(
    name: str, primary_key: str, *items: sa.schema.SchemaItem
) -> sa.Table:
    return op.create_table(
        name,
        sa.Column("organisation_id", sa.Uuid(), nullable=False, index=True),
        sa.Column("resident_id", sa.Uuid(), nullable=False),
        *items,
        sa.PrimaryKeyConstraint(primary_key, name=op.f(f"pk_{name}")),
        *(
            sa.ForeignKeyConstraint(
                [f"{owner}_id"],
                [f"{owner}s.id"],
                name=op.f(f"fk_{name}_{owner}_id"),
                ondelete="CASCADE",
            )
            for owner in ("organisation", "resident")
        ),
    )


def _copy_sensors(sensors: sa.Table) -> None:
    """Move staff's settings out of the floor plans, and make doubtful exits contacts.

    Rescoring adds every other sensor.
    """
    connection, rows = op.get_bind(), {}
    for table_name, column_name in (("home_states", "state"), ("floor_plans", "plan")):
        table = sa.table(
            table_name,
            sa.column("organisation_id", sa.Uuid()),
            sa.column("resident_id", sa.Uuid()),
            sa.column(column_name, sa.JSON()),
        )
        is_confirmed = table_name == "floor_plans"
        for organisation_id, resident_id, document in connection.execute(
            sa.select(table)
        ).all():
            for sensor in document.get("sensors", []):
                if is_confirmed or _is_doubtful_exit(sensor):
                    kind = sensor["kind"] if is_confirmed else "contact"
                    rows[resident_id, sensor["name"], sensor["sent_as"]] = {
                        **{
                            key: sensor[key]
                            for key in ("name", "sent_as", "room", "use", "ignored")
                        },
                        "id": uuid4(),
                        "organisation_id": organisation_id,
                        "resident_id": resident_id,
                        "kind": kind,
                        "outdoor": kind != "exit"
                        and bool(re.search(_OUTDOOR_PATTERN, sensor["room"])),
                        "removed": False,
                        "is_confirmed": is_confirmed,
                        "outages": [],
                    }
            if is_confirmed:
                plan = {
                    key: value for key, value in document.items() if key != "sensors"
                }
                connection.execute(
                    table.update()
                    .where(table.c.resident_id == resident_id)
                    .values(plan=plan | {"version": 2})
                )
    op.bulk_insert(sensors, list(rows.values()))


def _is_doubtful_exit(sensor: dict[str, Any]) -> bool:
    words = set(re.findall(r"[^\W\d_]+", sensor["name"]))
    return bool(
        sensor["kind"] == "exit"
        and "door" in words
        and words & (_EXIT_WORDS | {"balcony"})
        and words - _EXIT_WORDS - {"door"}
    )


def _request_rescoring() -> None:
    """Every home that has been scored has a job row."""
    op.execute(
        sa.text(
            "UPDATE jobs SET generation = generation + 1, attempts = 0, "
            "sent_at = NULL, due_at = :now, start_us = :start_us, end_us = :end_us "
            "WHERE kind = 'score_home' "
            "AND subject_id IN (SELECT resident_id FROM home_states)"
        ).bindparams(
            sa.bindparam("now", datetime.now(UTC).replace(tzinfo=None), sa.DateTime),
            *(
                sa.bindparam(key, value, sa.BigInteger)
                for key, value in _ALL_TIME_US.items()
            ),
        )
    )
