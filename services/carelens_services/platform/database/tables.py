"""The base classes and column types of every table."""

from datetime import UTC, datetime
from enum import Enum, StrEnum
from typing import Annotated, Any
from uuid import UUID, uuid4

import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from carelens.core.clock import get_utc_now


class UtcDateTime(sa.TypeDecorator[datetime]):
    """Stores UTC. SQLite would drop an offset without converting the time."""

    impl = sa.DateTime
    cache_ok = True

    @property
    def python_type(self) -> type[datetime]:
        return datetime

    def process_bind_param(
        self, value: datetime | None, dialect: sa.Dialect
    ) -> datetime | None:
        if value is None:
            return None
        if value.tzinfo is None:
            raise TypeError("a stored time must have a time zone")
        return value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(
        self, value: datetime | None, dialect: sa.Dialect
    ) -> datetime | None:
        return None if value is None else value.replace(tzinfo=UTC)


class EnumText[E: StrEnum](sa.TypeDecorator[E]):
    """A StrEnum in a TEXT column. A query may compare it with any string."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, enum: type[E]) -> None:
        super().__init__()
        self.enum = enum

    @property
    def python_type(self) -> type[str]:
        return str

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> E | None:
        return None if value is None else self.enum(value)


def _list_enum_values(members: type[Enum]) -> list[str]:
    return [member.value for member in members]


class Base(DeclarativeBase):
    metadata = sa.MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map = {  # noqa: RUF012
        datetime: UtcDateTime,
        float: sa.Double,
        # SQLite autoincrements only a primary key whose type is exactly INTEGER.
        int: sa.BigInteger().with_variant(sa.Integer, "sqlite"),
        str: sa.Text,
        dict[str, Any]: sa.JSON,
        list[Any]: sa.JSON,
        StrEnum: sa.Enum(
            StrEnum, native_enum=False, length=40, values_callable=_list_enum_values
        ),
    }


Id = Annotated[UUID, mapped_column(primary_key=True, default=uuid4, sort_order=-2)]
Serial = Annotated[int, mapped_column(primary_key=True, sort_order=-2)]
CreatedAt = Annotated[datetime, mapped_column(default=get_utc_now)]


def make_foreign_key(
    table: str, *, index: bool = True, primary_key: bool = False
) -> Any:
    """Return a foreign key column to the id of `table`, with ON DELETE CASCADE."""
    key = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return mapped_column(key, index=index, primary_key=primary_key)


class TenantModel(Base):
    """A row of one organisation. A TenantSession reads and changes only its own."""

    __abstract__ = True

    organisation_id: Mapped[UUID] = mapped_column(
        sa.ForeignKey("organisations.id", ondelete="CASCADE"), index=True, sort_order=-1
    )


class AppendOnly:
    """Marks a table whose rows a TenantSession refuses to change or delete."""
