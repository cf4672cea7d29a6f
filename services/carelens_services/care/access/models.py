from datetime import datetime
from uuid import UUID

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from carelens_services.platform.database.tables import Id, TenantModel, make_foreign_key


class HomeAccess(TenantModel):
    __tablename__ = "home_access"
    __table_args__ = (UniqueConstraint("resident_id"),)

    id: Mapped[Id]
    resident_id: Mapped[UUID] = make_foreign_key("residents", index=False)
    latitude: Mapped[float | None]
    longitude: Mapped[float | None]
    # The resident's address when the position was set. After a move it no longer holds.
    position_address: Mapped[str] = mapped_column(default="")
    notes: Mapped[str] = mapped_column(default="")
    door_secret: Mapped[str | None] = mapped_column(index=True)
    # Still valid for an offline tap from before `door_code_issued_at`.
    previous_door_secret: Mapped[str | None]
    door_code_issued_at: Mapped[datetime | None]


class TaskInstruction(TenantModel):
    """How one task is done for one resident."""

    __tablename__ = "task_instructions"
    __table_args__ = (UniqueConstraint("resident_id", "task"),)

    id: Mapped[Id]
    resident_id: Mapped[UUID] = make_foreign_key("residents", index=False)
    task: Mapped[str]
    text: Mapped[str]
