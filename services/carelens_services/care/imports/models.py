from datetime import date
from typing import Any
from uuid import UUID

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from carelens.formats.dates import DateOrder
from carelens_services.platform.database.tables import Id, TenantModel, make_foreign_key


class ImportSettings(TenantModel):
    """The choices of an organisation's applied imports. None means the default."""

    __tablename__ = "import_settings"
    __table_args__ = (UniqueConstraint("organisation_id"),)

    id: Mapped[Id]
    date_order: Mapped[DateOrder | None]
    code_page: Mapped[str | None]
    # By kind of import, the field of each normalised header; "" ignores the column.
    column_mappings: Mapped[dict[str, Any]]


class ImportedVisit(TenantModel):
    """A visit that the rostering system controls, until it is changed in Carelens."""

    __tablename__ = "imported_visits"
    __table_args__ = (UniqueConstraint("visit_id"),)

    id: Mapped[Id]
    visit_id: Mapped[UUID] = make_foreign_key("visits", index=False)
    resident_id: Mapped[UUID] = make_foreign_key("residents")
    day: Mapped[date] = mapped_column(index=True)
    # Of the visit's times, people, tasks and cancellation, as last imported.
    terms_digest: Mapped[bytes]
