from datetime import datetime
from uuid import UUID

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from carelens_services.platform.database.tables import CreatedAt, Id, TenantModel


class Erasure(TenantModel):
    """The subject of the erasure job.

    Once finished, it identifies only the requesting admin.
    """

    __tablename__ = "erasures"

    id: Mapped[Id]
    person_id: Mapped[UUID | None] = mapped_column(unique=True)
    requested_by: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    requested_at: Mapped[CreatedAt]
    finished_at: Mapped[datetime | None]


class StoredRetention(TenantModel):
    """Without a row, samples are kept indefinitely."""

    __tablename__ = "retention_policies"
    __table_args__ = (UniqueConstraint("organisation_id"),)

    id: Mapped[Id]
    sample_days: Mapped[int]
