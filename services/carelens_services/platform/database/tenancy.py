"""Tenancy: every query of a TenantSession is confined to its organisation."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any
from uuid import UUID

from pydantic.alias_generators import to_snake
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Select,
    any_,
    event,
    func,
    literal,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import (
    LoaderCriteriaOption,
    ORMExecuteState,
    QueryableAttribute,
    Session,
    with_loader_criteria,
)

from carelens_services.platform.database.tables import AppendOnly, Base, TenantModel
from carelens_services.platform.errors import NotFoundError
from carelens_services.platform.object_store import ObjectStore

Insert = postgresql.Insert | sqlite.Insert


def build_insert(session: Session, table: type[Base]) -> Insert:
    is_sqlite = session.get_bind().dialect.name == "sqlite"
    return sqlite.insert(table) if is_sqlite else postgresql.insert(table)


class TenantSession:
    """One transaction within one organisation. The code that opens it commits it.

    Only authentication, a claimed job and an operator's command create one.
    """

    def __init__(self, session: Session, organisation_id: UUID) -> None:
        self.session = session
        self.organisation_id = organisation_id
        self.changed_ids: set[UUID] = set()
        event.listen(session, "do_orm_execute", self._filter_by_tenant)
        event.listen(session, "before_flush", self._check_append_only)
        event.listen(session, "after_flush", self._record_changed_ids)

    @property
    def object_store(self) -> ObjectStore | None:
        store: ObjectStore | None = self.session.info["object_store"]
        return store

    def get[Row: TenantModel](
        self, table: type[Row], id: UUID | int, *, lock: bool = False
    ) -> Row:
        """Return the row or raise NotFoundError. `lock` holds it until commit."""
        row = self.session.get(
            table, id, with_for_update={"key_share": True} if lock else None
        )
        if row is None:
            noun = to_snake(table.__name__).replace("_", " ")
            raise NotFoundError(f"No such {noun}.")
        return row

    def all[Value](self, query: Select[Value]) -> Sequence[Value]:
        return self.session.scalars(query).all()

    def first[Value](self, query: Select[Value]) -> Value | None:
        return self.session.scalars(query.limit(1)).first()

    def count(self, query: Select[Any]) -> int:
        count_query = select(func.count()).select_from(query.order_by(None).subquery())
        return self.session.scalars(count_query).one()

    def match_any(
        self, column: QueryableAttribute[Any], values: Collection[object]
    ) -> ColumnElement[bool]:
        """Return `column IN values`, with one array parameter on PostgreSQL."""
        if self.session.get_bind().dialect.name == "sqlite":
            return column.in_(values)
        return column == any_(literal(list(values), ARRAY(column.type)))

    def add[Row: TenantModel](self, row: Row) -> Row:
        row.organisation_id = self.organisation_id
        self.session.add(row)
        self.session.flush()
        return row

    def build_upsert(self, table: type[TenantModel], **values: object) -> Insert:
        """Return an INSERT for `on_conflict_do_nothing` or `on_conflict_do_update`."""
        insert = build_insert(self.session, table)
        return insert.values(organisation_id=self.organisation_id, **values)

    def _filter_by_tenant(self, state: ORMExecuteState) -> None:
        if state.is_select or state.is_update or state.is_delete:
            state.statement = state.statement.options(self._tenant_filter)

    @cached_property
    def _tenant_filter(self) -> LoaderCriteriaOption:
        organisation_id = self.organisation_id
        return with_loader_criteria(
            TenantModel,
            lambda table: table.organisation_id == organisation_id,
            include_aliases=True,
            propagate_to_loaders=False,
        )

    def _check_append_only(self, session: Session, *_: object) -> None:
        modified_rows = [row for row in session.dirty if session.is_modified(row)]
        for row in (*modified_rows, *session.deleted):
            if isinstance(row, AppendOnly):
                raise TypeError(f"{type(row).__name__} rows are never changed")

    def _record_changed_ids(self, session: Session, _: object) -> None:
        rows = (*session.new, *session.dirty, *session.deleted)
        ids = (getattr(row, "id", None) for row in rows)
        self.changed_ids.update(id for id in ids if isinstance(id, UUID))
