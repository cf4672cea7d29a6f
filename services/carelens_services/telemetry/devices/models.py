from collections.abc import Iterable
from datetime import datetime
from typing import Protocol
from uuid import UUID

from sqlalchemy import CheckConstraint, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from carelens.core.clock import MINUTE_US
from carelens.core.streams import Placement, Stream
from carelens_services.platform.database.tables import (
    CreatedAt,
    Id,
    TenantModel,
    make_foreign_key,
)

CONTACT_SLOT_US = 5 * MINUTE_US


class _Interval(Protocol):
    @property
    def start_us(self) -> int: ...
    @property
    def end_us(self) -> int: ...


def find_covering[Interval: _Interval](
    rows: Iterable[Interval], time_us: int
) -> Interval | None:
    return next((row for row in rows if row.start_us <= time_us < row.end_us), None)


class Assignment(TenantModel):
    """Whose data a device's samples are, over a half-open interval.

    One device's assignments never overlap. One that names nobody is a clinic's shared
    Kinect or, with `refuses_samples`, what erasure or withdrawn consent leaves behind.
    """

    __tablename__ = "assignments"
    __table_args__ = (
        CheckConstraint("start_us < end_us", name="ends_after_start"),
        CheckConstraint(
            "caregiver_id IS NULL OR resident_id IS NULL", name="one_person"
        ),
    )

    id: Mapped[Id]
    device_id: Mapped[UUID] = make_foreign_key("devices")
    caregiver_id: Mapped[UUID | None] = make_foreign_key("caregivers")
    resident_id: Mapped[UUID | None] = make_foreign_key("residents")
    placement: Mapped[Placement | None]
    start_us: Mapped[int]
    end_us: Mapped[int]
    refuses_samples: Mapped[bool] = mapped_column(default=False)
    # The person who regains the device by consenting again. Erasure clears it last.
    closed_for: Mapped[UUID | None] = mapped_column(index=True)

    @property
    def person_id(self) -> UUID | None:
        return self.caregiver_id or self.resident_id

    def close(self) -> None:
        self.refuses_samples, self.closed_for = True, self.person_id
        self.caregiver_id = self.resident_id = None


class Device(TenantModel):
    __tablename__ = "devices"
    __table_args__ = (Index(None, "organisation_id", "external_id", unique=True),)

    id: Mapped[Id]
    external_id: Mapped[str | None]
    name: Mapped[str]
    stream: Mapped[Stream]
    key_hash: Mapped[str | None] = mapped_column(unique=True)  # None once revoked.
    # Raw samples before this have been deleted, so that time is never rescored.
    expired_before_us: Mapped[int] = mapped_column(default=0)
    retired_at: Mapped[datetime | None]
    created_at: Mapped[CreatedAt]

    assignments: Mapped[list[Assignment]] = relationship(
        order_by=Assignment.start_us, lazy="selectin", cascade="all, delete-orphan"
    )

    def get_assignment_at(self, time_us: int) -> Assignment | None:
        return find_covering(self.assignments, time_us)


class Contact(TenantModel):
    """The device reached the server in this five-minute slot, last at `at`."""

    __tablename__ = "contacts"

    device_id: Mapped[UUID] = make_foreign_key("devices", index=False, primary_key=True)
    slot: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    # Of the slot's last batch with rows: 0 if it was accepted, else the number of
    # seconds by which the device's clock was ahead. None if there were only heartbeats.
    clock_error_s: Mapped[int | None] = mapped_column(server_default="0")
    # The least age on arrival of a batch's newest sample, among short batches.
    lag_s: Mapped[int | None]
    battery_percent: Mapped[int | None]
