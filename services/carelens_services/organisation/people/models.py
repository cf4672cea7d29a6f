from datetime import date, datetime
from enum import StrEnum
from uuid import UUID
from zoneinfo import ZoneInfo

from sqlalchemy import CheckConstraint, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from carelens.core.streams import Handedness
from carelens_services.organisation.accounts.models import User
from carelens_services.platform.database.tables import (
    AppendOnly,
    CreatedAt,
    Id,
    Serial,
    TenantModel,
    make_foreign_key,
)


class ResidentStatus(StrEnum):
    HOME = "home"
    AWAY = "away"
    HOSPITAL = "hospital"
    DISCHARGED = "discharged"
    DECEASED = "deceased"


class ConsentBasis(StrEnum):
    """How a consent, or its withdrawal, was made known."""

    WRITTEN = "written"
    SPOKEN = "spoken"
    REPRESENTATIVE = "representative"
    OWN_ACCOUNT = "own_account"
    ERASURE = "erasure"


class Identifiers:
    """How other systems know a person: the rostering system, and a payer."""

    external_id: Mapped[str | None]
    date_of_birth: Mapped[date | None]
    member_id: Mapped[str | None]


class Caregiver(Identifiers, TenantModel):
    __tablename__ = "caregivers"
    __table_args__ = (Index(None, "organisation_id", "external_id", unique=True),)

    id: Mapped[Id]
    name: Mapped[str]
    handedness: Mapped[Handedness]
    user_id: Mapped[UUID | None] = mapped_column(
        ForeignKey("users.id", ondelete="SET NULL"), unique=True
    )
    shares_location: Mapped[bool] = mapped_column(default=False)
    left_at: Mapped[datetime | None]
    # A placeholder for an erased caregiver in residents' visits and plans.
    is_anonymized: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[CreatedAt]


class StatusChange(TenantModel):
    """A status that applies from its local date until the next change."""

    __tablename__ = "status_changes"
    __table_args__ = (UniqueConstraint("resident_id", "since"),)

    id: Mapped[Id]
    resident_id: Mapped[UUID] = make_foreign_key("residents", index=False)
    since: Mapped[date]
    status: Mapped[ResidentStatus]


class Resident(Identifiers, TenantModel):
    __tablename__ = "residents"
    __table_args__ = (Index(None, "organisation_id", "external_id", unique=True),)

    id: Mapped[Id]
    name: Mapped[str]
    timezone: Mapped[str]
    handedness: Mapped[Handedness]
    address: Mapped[str] = mapped_column(default="")
    clinician_id: Mapped[UUID | None] = mapped_column(
        ForeignKey("users.id", ondelete="SET NULL")
    )
    # A placeholder for an erased resident in the visits that caregivers made.
    is_anonymized: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[CreatedAt]

    status_changes: Mapped[list[StatusChange]] = relationship(
        order_by=StatusChange.since, lazy="selectin", cascade="all, delete-orphan"
    )

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def get_status(self, day: date) -> ResidentStatus:
        statuses = [
            change.status for change in self.status_changes if change.since <= day
        ]
        return statuses[-1] if statuses else ResidentStatus.HOME


Person = Caregiver | Resident


class Consent(TenantModel, AppendOnly):
    """A consent to sensors or its withdrawal. It holds from when it was recorded."""

    __tablename__ = "consents"
    __table_args__ = (
        CheckConstraint(
            "(caregiver_id IS NULL) <> (resident_id IS NULL)", name="one_person"
        ),
    )

    id: Mapped[Serial]
    caregiver_id: Mapped[UUID | None] = make_foreign_key("caregivers")
    resident_id: Mapped[UUID | None] = make_foreign_key("residents")
    given: Mapped[bool]
    basis: Mapped[ConsentBasis]
    note: Mapped[str]
    recorded_by: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    recorded_at: Mapped[CreatedAt]

    recorder: Mapped[User] = relationship(lazy="joined")
