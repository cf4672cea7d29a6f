"""Infers from live pushes that a device's clock is slow or fast.

A live device's samples arrive with a constant lag, which is its clock's offset. The lag
of a backlog shrinks as it is sent, so a late upload shows no offset.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from uuid import UUID

from sqlalchemy import func, select

from carelens.core.clock import DAY_US, SECOND_US, get_utc_now, to_us
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.telemetry.devices.models import CONTACT_SLOT_US, Contact, Device

_MAX_HARMLESS_LAG_S = 60
_MAX_LAG_VARIATION_S = 20


@dataclass(frozen=True)
class ClockOffset:
    """The device's clock was `lag_s` slow in this interval of the server's time."""

    lag_s: int
    start_us: int
    end_us: int

    def describe(self) -> str:
        minutes = round(abs(self.lag_s) / 60)
        amount = "a minute" if minutes == 1 else f"{minutes} minutes"
        return f"about {amount} {'slow' if self.lag_s > 0 else 'fast'}"


def find_clock_offset(
    scope: TenantSession, device_id: UUID, start_us: int, end_us: int
) -> ClockOffset | None:
    """Return an offset that moved the device's samples into or out of the interval."""
    return next(
        (
            offset
            for offset in _iter_offsets(scope, device_id, start_us, end_us + DAY_US)
            for shift_us in (0, offset.lag_s * SECOND_US)
            if offset.start_us - shift_us < end_us
            and offset.end_us - shift_us > start_us
        ),
        None,
    )


def find_current_offsets(
    scope: TenantSession, device_ids: Collection[UUID]
) -> dict[UUID, ClockOffset]:
    """Return the offsets of the past day that no timely push has followed."""
    now_us = to_us(get_utc_now())
    last_lag_s = (
        select(Contact.lag_s)
        .where(Contact.device_id == Device.id, Contact.lag_s.is_not(None))
        .where(Contact.slot >= (now_us - DAY_US) // CONTACT_SLOT_US)
        .order_by(Contact.slot.desc())
        .limit(1)
        .scalar_subquery()
    )
    lagging_ids = select(Device.id).where(
        Device.id.in_(device_ids), func.abs(last_lag_s) > _MAX_HARMLESS_LAG_S
    )
    return {
        device_id: offset
        for device_id in scope.all(lagging_ids)
        for offset in _iter_offsets(scope, device_id, now_us - DAY_US, now_us)
    }


def _iter_offsets(
    scope: TenantSession, device_id: UUID, start_us: int, end_us: int
) -> Iterator[ClockOffset]:
    """Yield an offset for each two consecutive slots that have the same large lag."""
    first_slot, last_slot = start_us // CONTACT_SLOT_US, end_us // CONTACT_SLOT_US
    rows = scope.session.execute(
        select(Contact.slot, func.coalesce(Contact.lag_s, 0))
        .where(Contact.device_id == device_id)
        .where(Contact.slot.between(first_slot - 2, last_slot + 1))
        .where(func.abs(Contact.lag_s) > _MAX_HARMLESS_LAG_S)
        .order_by(Contact.slot)
    )
    for (slot, lag_s), (next_slot, next_lag_s) in pairwise(rows):
        if next_slot == slot + 1 and abs(next_lag_s - lag_s) <= _MAX_LAG_VARIATION_S:
            yield ClockOffset(
                lag_s, slot * CONTACT_SLOT_US, (slot + 2) * CONTACT_SLOT_US
            )
