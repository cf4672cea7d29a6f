from uuid import UUID

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from carelens_services.organisation.accounts.models import User
from carelens_services.platform.database.tables import (
    AppendOnly,
    CreatedAt,
    Id,
    TenantModel,
    make_foreign_key,
)


class ResidentNote(TenantModel, AppendOnly):
    """A clinician's note is for clinicians only."""

    __tablename__ = "resident_notes"

    id: Mapped[Id]
    resident_id: Mapped[UUID] = make_foreign_key("residents")
    text: Mapped[str]
    is_clinical: Mapped[bool]
    author_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[CreatedAt]

    author: Mapped[User] = relationship(lazy="selectin")
