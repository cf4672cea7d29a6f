from enum import StrEnum
from uuid import UUID

from sqlalchemy import CheckConstraint, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from carelens_services.platform.database.tables import (
    CreatedAt,
    Id,
    TenantModel,
    make_foreign_key,
)


class LabelKind(StrEnum):
    """Named after the column that carries it."""

    ACTIVITY = "activity"
    HEALTH = "health"


class LabelSource(StrEnum):
    DEVICE = "device"
    ENROLMENT = "enrolment"
    REVIEW = "review"
    # The model's own detection of a task that a coordinator then upheld.
    DETECTED = "detected"
    CLINICIAN = "clinician"


class Label(TenantModel):
    """A device's label names the device, like a chunk; a user's names the person."""

    __tablename__ = "labels"
    __table_args__ = (
        CheckConstraint(
            "(device_id IS NULL) <> (person_id IS NULL)", name="one_subject"
        ),
        Index(None, "device_id", "kind", "end_us"),
    )

    id: Mapped[Id]
    device_id: Mapped[UUID | None] = make_foreign_key("devices", index=False)
    person_id: Mapped[UUID | None] = mapped_column(index=True)
    kind: Mapped[LabelKind]
    value: Mapped[str]
    start_us: Mapped[int]
    end_us: Mapped[int]
    source: Mapped[LabelSource]
    user_id: Mapped[UUID | None] = mapped_column(
        ForeignKey("users.id", ondelete="SET NULL")
    )
    created_at: Mapped[CreatedAt]
