"""Upserts of many rows, by statements that are built only once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import ColumnDefault, Connection, bindparam, func, literal, select, text
from sqlalchemy.dialects import postgresql, sqlite

from carelens_services.platform.database.connection import Database
from carelens_services.platform.database.tables import TenantModel
from carelens_services.platform.database.tenancy import Insert, TenantSession

# Each row has an organisation_id. No two rows may update the same stored row.
type Rows = Sequence[Mapping[str, Any]]
# SET LOCAL as a WHERE condition, which saves a separate statement.
_SET_LOCK_TIMEOUT = text("(SELECT set_config('lock_timeout', '200ms', true)) <> ''")


@dataclass(frozen=True, eq=False)
class Upsert:
    table: type[TenantModel]
    on_conflict: Callable[[Insert], Insert]

    def execute_one(self, scope: TenantSession, row: Mapping[str, Any]) -> None:
        self.execute_many(scope, [row])

    def execute_many(self, scope: TenantSession, rows: Rows) -> None:
        scope.session.flush()
        tenant_rows = [
            {**row, "organisation_id": scope.organisation_id} for row in rows
        ]
        _execute_upserts(scope.session.connection(), {self: tenant_rows})


def upsert_atomically(
    database: Database, rows: Mapping[Upsert, Rows], *, use_lock_timeout: bool
) -> None:
    """Upsert and commit `rows` of any number of organisations, all or none.

    With `use_lock_timeout`, fail after 200 ms if PostgreSQL has one of the rows locked.
    """
    non_empty_rows = {
        upsert: table_rows for upsert, table_rows in rows.items() if table_rows
    }
    with database.connect_single_statement(write=True) as connection:
        _execute_upserts(connection, non_empty_rows, use_lock_timeout=use_lock_timeout)


def _execute_upserts(
    connection: Connection,
    rows: Mapping[Upsert, Rows],
    *,
    use_lock_timeout: bool = False,
) -> None:
    if connection.dialect.name == "sqlite":
        for upsert, table_rows in rows.items():
            connection.execute(_build_row_insert(upsert), table_rows)
        return
    arrays = {
        f"{upsert.table.__tablename__}_{name}": [row[name] for row in table_rows]
        for upsert, table_rows in rows.items()
        for name in table_rows[0]
    }
    shapes = ((upsert, tuple(table_rows[0])) for upsert, table_rows in rows.items())
    connection.execute(_build_combined_insert(use_lock_timeout, *shapes), arrays)


@cache
def _build_row_insert(upsert: Upsert) -> Insert:
    return upsert.on_conflict(sqlite.insert(upsert.table).inline())


@cache
def _build_combined_insert(
    use_lock_timeout: bool, *shapes: tuple[Upsert, tuple[str, ...]]
) -> Insert:
    """Build one statement for all tables, since a round trip costs more than a row."""
    *other_inserts, last_insert = (
        _build_unnest_insert(*shape, use_lock_timeout) for shape in shapes
    )
    return last_insert.add_cte(*(insert.cte() for insert in other_inserts))


def _build_unnest_insert(
    upsert: Upsert, names: Sequence[str], use_lock_timeout: bool
) -> Insert:
    table = upsert.table.__table__
    arrays = (
        bindparam(
            f"{upsert.table.__tablename__}_{name}",
            type_=postgresql.ARRAY(table.c[name].type, dimensions=1),
        )
        for name in names
    )
    rows = func.unnest(*arrays).table_valued(*names).render_derived()
    # SQLAlchemy does not apply column defaults to an INSERT that has a CTE.
    defaults = {
        column.name: literal(column.default.arg)
        for column in table.c
        if isinstance(column.default, ColumnDefault) and column.name not in names
    }
    source = select(rows, *defaults.values())
    if use_lock_timeout:
        source = source.where(_SET_LOCK_TIMEOUT)
    insert = postgresql.insert(upsert.table).from_select([*names, *defaults], source)
    return upsert.on_conflict(insert)
