"""Reads and updates many rows in bounded memory and few statements."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched
from typing import Any
from uuid import UUID

from sqlalchemy import Select, bindparam, select, update
from sqlalchemy.orm import InstrumentedAttribute
from sqlalchemy.sql.base import ExecutableOption

from carelens_services.platform.database.tables import TenantModel
from carelens_services.platform.database.tenancy import TenantSession

BATCH_SIZE = 500


def stream_rows[Row: TenantModel](
    scope: TenantSession, query: Select[Row], *options: ExecutableOption
) -> Iterator[Row]:
    """Yield the rows of `query` in its order, loaded with `options`.

    Only the ids use `yield_per`. It would also run each relationship's query through a
    server-side cursor, for which PostgreSQL chooses a far slower plan.
    """
    table = query.column_descriptions[0]["entity"]
    id_query = query.with_only_columns(table.id).execution_options(yield_per=10_000)
    for rows in load_batches(scope, table, scope.session.scalars(id_query), *options):
        yield from rows


def load_batches[Row: TenantModel](
    scope: TenantSession,
    table: type[Row],
    ids: Iterable[UUID | int],
    *options: ExecutableOption,
) -> Iterator[Sequence[Row]]:
    """Yield the rows that still exist, in the order of `ids`."""
    id_column = table.__mapper__.primary_key[0]
    query = select(id_column, table).options(*options)
    for batch_ids in batched(ids, BATCH_SIZE, strict=False):
        rows = scope.session.execute(query.where(id_column.in_(batch_ids)))
        rows_by_id = dict(rows.all())
        yield [rows_by_id[id] for id in batch_ids if id in rows_by_id]


def update_column(
    scope: TenantSession,
    column: InstrumentedAttribute[Any],
    value_by_id: Mapping[Any, object],
) -> None:
    """Set `column` in each row, in one call. Rows in the session are not refreshed."""
    table = column.class_.__table__
    statement = update(table).where(
        table.c.id == bindparam("row_id"),
        table.c.organisation_id == scope.organisation_id,
    )
    if value_by_id:
        scope.session.flush()
        scope.session.execute(
            statement,
            [{"row_id": id, column.name: value} for id, value in value_by_id.items()],
        )
