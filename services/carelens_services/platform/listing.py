"""Search, sorting and cursor paging: one mechanism for every list."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Literal

import pydantic_core
from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter, model_validator
from sqlalchemy import (
    ColumnElement,
    Select,
    SQLColumnExpression,
    Subquery,
    Text,
    func,
    or_,
    select,
    tuple_,
    union_all,
)

from carelens.core.errors import InputError, TooLargeError
from carelens_services.platform.database.tables import TenantModel
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.schemas import Note, Schema

# Counting more rows would slow a long list for little benefit.
MAX_COUNT_ROWS = 10_000
MAX_EXPORT_ROWS = 100_000
Column = SQLColumnExpression[Any]
# A sort on another table. Takes (query, is_descending) and returns (joined query, key).
type JoinedSort = Callable[[Select[Any], bool], tuple[Select[Any], Column]]
type Sorts = Mapping[str, Column | JoinedSort]
# Builds the search condition for a word, where a LIKE on each row would be slow.
type SearchCondition = Callable[[TenantSession, str], ColumnElement[bool]]
_CURSOR_KEY_TYPES: Mapping[type, Any] = {
    datetime: AwareDatetime,
    int: Annotated[int, Field(ge=-(2**63), lt=2**63)],
    str: Annotated[str, Field(pattern=r"^[^\x00]*$")],
}


class FormatQuery(Schema):
    format: Literal["json", "csv"] = Field("json", description="CSV has all pages.")

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_values(cls, values: Any) -> Any:
        """Drop empty values, because a form submits its empty fields too."""
        return {name: value for name, value in dict(values).items() if value != ""}


class ListQuery(FormatQuery):
    """The query parameters of a list. Each list adds its own filters."""

    q: Note = Field("", max_length=200, description="Words that must all occur.")
    sort: str | None = Field(None, description="A minus sign before it reverses it.")
    cursor: str | None = Field(None, description="From the answer's `Link` header.")
    limit: int = Field(50, ge=1, le=500)


@dataclass(frozen=True)
class Page[Item]:
    rows: Sequence[Item]
    total: int
    sort: str
    previous: str | None
    next: str | None


@dataclass(frozen=True)
class Listing[Row: TenantModel]:
    """A query with its sorts and searched columns. A sort column must not be NULL."""

    query: Select[Row]
    sorts: Sorts
    default_sort: str
    search_columns: Sequence[Column | SearchCondition] = ()

    def fetch_counted_page(
        self, scope: TenantSession, list_query: ListQuery
    ) -> Page[Row]:
        matches = self._build_search_query(scope, list_query.q)
        page = self._fetch_rows(scope, matches, list_query)
        return replace(page, total=scope.count(matches.limit(MAX_COUNT_ROWS)))

    def fetch_page(self, scope: TenantSession, list_query: ListQuery) -> Page[Row]:
        """Return one page whose `total` counts only its own rows."""
        return self._fetch_rows(
            scope, self._build_search_query(scope, list_query.q), list_query
        )

    def _fetch_rows(
        self, scope: TenantSession, matches: Select[Row], list_query: ListQuery
    ) -> Page[Row]:
        sort = list_query.sort or self.default_sort
        if (column := self.sorts.get(sort.removeprefix("-"))) is None:
            raise InputError(f"must be one of {', '.join(self.sorts)}", field="sort")
        backwards, *cursor_keys = _decode_cursor(list_query.cursor)
        is_descending = sort.startswith("-") != backwards
        if not isinstance(column, SQLColumnExpression):
            matches, column = column(matches, is_descending)
        keys = column, matches.column_descriptions[0]["entity"].id
        query = matches.add_columns(*keys).order_by(None)
        query = query.order_by(*(key.desc() if is_descending else key for key in keys))
        if list_query.cursor:
            boundary_keys, row_keys = (
                _parse_cursor_keys(cursor_keys, keys),
                tuple_(*keys),
            )
            # The second condition follows from the first, and lets a join skip ahead.
            query = query.where(
                row_keys < boundary_keys if is_descending else row_keys > boundary_keys,
                column <= boundary_keys[0]
                if is_descending
                else column >= boundary_keys[0],
            )
        fetched_rows = scope.session.execute(query.limit(list_query.limit + 1)).all()
        has_more, rows = (
            len(fetched_rows) > list_query.limit,
            fetched_rows[: list_query.limit],
        )
        rows = rows[::-1] if backwards else rows
        has_previous, has_next = (
            (has_more, True) if backwards else (bool(cursor_keys), has_more)
        )
        return Page(
            rows=[row[0] for row in rows],
            total=len(rows),
            sort=sort,
            previous=_encode_cursor(True, rows[0][1:])
            if rows and has_previous
            else None,
            next=_encode_cursor(False, rows[-1][1:]) if rows and has_next else None,
        )

    def iter_batches(
        self, scope: TenantSession, list_query: ListQuery
    ) -> Iterator[Sequence[Row]]:
        matches = self._build_search_query(scope, list_query.q)
        if scope.count(matches.limit(MAX_EXPORT_ROWS + 1)) > MAX_EXPORT_ROWS:
            raise TooLargeError(f"over {MAX_EXPORT_ROWS:,} rows; narrow the filters")
        cursor = None
        while True:
            changes = {"cursor": cursor, "limit": 2000}
            page = self._fetch_rows(
                scope, matches, list_query.model_copy(update=changes)
            )
            yield page.rows
            if not (cursor := page.next):
                return

    def _build_search_query(
        self, scope: TenantSession, search_text: str
    ) -> Select[Row]:
        query = self.query
        for word in search_text.lower().split()[:10] if self.search_columns else ():
            conditions = (
                contains_word(searchable, word)
                if isinstance(searchable, SQLColumnExpression)
                else searchable(scope, word)
                for searchable in self.search_columns
            )
            query = query.where(or_(*conditions))
        return query


class NameLookup:
    """Searches or sorts by the name of the row in `tables` that `id` refers to."""

    def __init__(self, id: Column, *tables: Any) -> None:
        self._id, self._tables = id, tables

    def join_for_sort(
        self, query: Select[Any], _is_descending: bool
    ) -> tuple[Select[Any], Column]:
        names = self._select_names()
        joined = query.outerjoin(names, names.c.id == self._id)
        return joined, func.coalesce(names.c.name, "")

    def match_word(self, _: TenantSession, word: str) -> ColumnElement[bool]:
        names = self._select_names()
        return self._id.in_(select(names.c.id).where(contains_word(names.c.name, word)))

    def _select_names(self) -> Subquery:
        name_queries = (
            select(table.id, to_lowercase(table.name).label("name"))
            for table in self._tables
        )
        return union_all(*name_queries).subquery()


def contains_word(column: Column, word: str) -> ColumnElement[bool]:
    return to_lowercase(column).contains(word, autoescape=True)


def to_lowercase(column: Column) -> Column:
    return func.lower(column, type_=Text)


def make_row_serializer(
    schema: type[Schema],
) -> Callable[[Iterable[object]], Iterable[BaseModel]]:
    return lambda rows: map(schema.model_validate, rows)


def _encode_cursor(backwards: bool, boundary_keys: Sequence[object]) -> str:
    encoded = pydantic_core.to_json([backwards, *boundary_keys])
    return base64.urlsafe_b64encode(encoded).decode().rstrip("=")


def _decode_cursor(cursor: str | None) -> list[Any]:
    """Return the direction (True is backwards), then the boundary row's keys."""
    if not cursor:
        return [False]
    with _convert_cursor_errors():
        backwards, *boundary_keys = pydantic_core.from_json(
            base64.urlsafe_b64decode(cursor + "==")
        )
    return [bool(backwards), *boundary_keys]


def _parse_cursor_keys(
    boundary_keys: Sequence[object], keys: Sequence[Any]
) -> tuple[Any, ...]:
    key_types = [key.type.python_type for key in keys]
    with _convert_cursor_errors():
        return tuple(
            TypeAdapter(_CURSOR_KEY_TYPES.get(key_type, key_type)).validate_python(
                value
            )
            for key_type, value in zip(key_types, boundary_keys, strict=True)
        )


@contextmanager
def _convert_cursor_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise InputError("is not from this list and sort", field="cursor") from error
