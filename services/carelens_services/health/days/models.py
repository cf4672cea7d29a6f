from datetime import date
from typing import Any
from uuid import UUID

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from carelens.core.levels import Level
from carelens.core.streams import Stream
from carelens_services.platform.database.tables import (
    AppendOnly,
    CreatedAt,
    Id,
    Serial,
    TenantModel,
    make_foreign_key,
)

# Of the JSON in `chart_data` and `details`, which each hold it as "version".
JSON_VERSION = 1


class StoredSummary(TenantModel):
    """An engine's summary of one closed local day. It outlives the samples."""

    __tablename__ = "day_summaries"

    resident_id: Mapped[UUID] = make_foreign_key(
        "residents", index=False, primary_key=True
    )
    stream: Mapped[Stream] = mapped_column(primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True)
    has_data: Mapped[bool]
    chart_data: Mapped[dict[str, Any]]  # The part that pages draw.
    data: Mapped[bytes] = mapped_column(deferred=True)


class StoredResult(TenantModel, AppendOnly):
    """The newest row of a day applies. A day with no row had no data."""

    __tablename__ = "day_results"
    __table_args__ = (
        Index(None, "resident_id", "stream", "day", "id"),
        Index(None, "organisation_id", "day"),
    )

    id: Mapped[Serial]
    resident_id: Mapped[UUID] = make_foreign_key("residents", index=False)
    stream: Mapped[Stream]
    day: Mapped[date]
    level: Mapped[Level]
    score: Mapped[float | None]
    coverage: Mapped[float | None]
    reasons: Mapped[list[Any]]
    details: Mapped[dict[str, Any]]
    model_version: Mapped[int | None]
    created_at: Mapped[CreatedAt]


class BaselineRestart(TenantModel):
    """From `since`, the baseline is learned anew and earlier days do not count."""

    __tablename__ = "baseline_restarts"
    __table_args__ = (UniqueConstraint("resident_id", "stream", "since"),)

    id: Mapped[Id]
    resident_id: Mapped[UUID] = make_foreign_key("residents", index=False)
    stream: Mapped[Stream]
    since: Mapped[date]
    reason: Mapped[str]
    created_at: Mapped[CreatedAt]
