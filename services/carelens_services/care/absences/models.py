from datetime import date
from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from carelens_services.platform.database.tables import Id, TenantModel, make_foreign_key


class Absence(TenantModel):
    """Days on which a caregiver is off. The reason is not recorded."""

    __tablename__ = "absences"

    id: Mapped[Id]
    caregiver_id: Mapped[UUID] = make_foreign_key("caregivers")
    first_day: Mapped[date]
    last_day: Mapped[date]
    cover_id: Mapped[UUID | None] = mapped_column(
        ForeignKey("caregivers.id", ondelete="SET NULL")
    )
    # The visits that recording it changed, so that deleting it can change them back.
    visit_ids: Mapped[list[Any]] = mapped_column(default=list)
