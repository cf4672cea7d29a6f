"""Times of contact, which distinguish a still resident from a dead device."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import delete, func, select
from sqlalchemy.orm import aliased

from carelens.core.clock import DAY_US, SECOND_US, get_utc_now, to_us
from carelens.core.streams import Stream
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.database.upserts import Upsert
from carelens_services.platform.jobs.service import build_sql_least
from carelens_services.telemetry.devices.assignments import list_assignments
from carelens_services.telemetry.devices.models import CONTACT_SLOT_US, Contact, Device
from carelens_services.telemetry.samples.writing import EncodedChunk

CONTACTS = Upsert(
    Contact,
    lambda insert: insert.on_conflict_do_update(
        index_elements=["device_id", "slot"],
        set_={
            "at": insert.excluded.at,
            "clock_error_s": func.coalesce(
                insert.excluded.clock_error_s, Contact.clock_error_s
            ),
            "lag_s": build_sql_least(Contact.lag_s, insert.excluded.lag_s),
            "battery_percent": func.coalesce(
                insert.excluded.battery_percent, Contact.battery_percent
            ),
        },
    ),
)
_HAS_NO_CLOCK_ERROR = func.coalesce(Contact.clock_error_s, 0) == 0
_DAY_SLOTS = DAY_US // CONTACT_SLOT_US
# A device sends heartbeats if this many slots of one day had a heartbeat and no rows.
_MIN_HEARTBEAT_SLOTS = 48


@dataclass(frozen=True)
class ClockError:
    """`ahead_s` is negative for a clock that is behind."""

    ahead_s: int
    since: datetime


def build_contact_row(
    device_id: UUID,
    clock_error_s: int | None,
    chunks: Sequence[EncodedChunk] = (),
    battery_percent: int | None = None,
) -> dict[str, object]:
    contact_time, lag_s = get_utc_now(), None
    # A longer batch is an upload, whose age says nothing about the device's clock.
    if chunks and chunks[-1].last_us - chunks[0].first_us <= CONTACT_SLOT_US:
        lag_s = (to_us(contact_time) - chunks[-1].last_us) // SECOND_US
    return {
        "device_id": device_id,
        "slot": to_us(contact_time) // CONTACT_SLOT_US,
        "at": contact_time,
        "clock_error_s": clock_error_s,
        "lag_s": lag_s,
        "battery_percent": battery_percent,
    }


def delete_old_contacts(scope: TenantSession, device_id: UUID, before_us: int) -> None:
    """Delete contacts before `before_us`, except the device's last one."""
    last_slot = select(func.max(Contact.slot)).filter_by(device_id=device_id)
    slot = min(scope.first(last_slot) or 0, before_us // CONTACT_SLOT_US)
    statement = delete(Contact).where(
        Contact.device_id == device_id, Contact.slot < slot
    )
    scope.session.execute(statement)


def get_last_contacts(
    scope: TenantSession, device_ids: Collection[UUID]
) -> dict[UUID, datetime | None]:
    last_contact = (
        select(Contact.at)
        .where(Contact.device_id == Device.id, _HAS_NO_CLOCK_ERROR)
        .order_by(Contact.slot.desc())
        .limit(1)
        .scalar_subquery()
    )
    rows = scope.session.execute(
        select(Device.id, last_contact).where(Device.id.in_(device_ids))
    )
    return dict(rows.all())


def get_battery_contact(scope: TenantSession, device_id: UUID) -> Contact | None:
    """Return the device's last contact with a battery level, in the past week."""
    first_slot = to_us(get_utc_now()) // CONTACT_SLOT_US - 7 * _DAY_SLOTS
    return scope.first(
        select(Contact)
        .filter_by(device_id=device_id)
        .where(Contact.slot >= first_slot, Contact.battery_percent.is_not(None))
        .order_by(Contact.slot.desc())
    )


def list_contact_times_us(
    scope: TenantSession,
    person_id: UUID,
    stream: Stream,
    start_us: int,
    end_us: int,
    *,
    with_clock_error: bool = False,
) -> list[int]:
    """Return a time for each five-minute slot in which the person's devices posted.

    `with_clock_error` selects the slots with rejected rows instead of the others.
    """
    times = []
    for assignment in list_assignments(scope, person_id, stream, start_us, end_us):
        start, end = max(start_us, assignment.start_us), min(end_us, assignment.end_us)
        query = select(Contact.at).where(
            Contact.device_id == assignment.device_id,
            ~_HAS_NO_CLOCK_ERROR if with_clock_error else _HAS_NO_CLOCK_ERROR,
            Contact.slot.between(start // CONTACT_SLOT_US, end // CONTACT_SLOT_US),
        )
        times += [
            time_us
            for time_us in map(to_us, scope.all(query))
            if start <= time_us < end
        ]
    return sorted(times)


def find_clock_errors(
    scope: TenantSession, device_ids: Collection[UUID]
) -> dict[UUID, ClockError]:
    """Return the devices whose last rows of the past day had impossible times."""
    first_slot = to_us(get_utc_now()) // CONTACT_SLOT_US - _DAY_SLOTS
    is_recent = (Contact.device_id == Device.id) & (Contact.slot >= first_slot)
    last_row = (
        select(Contact.clock_error_s)
        .where(is_recent, Contact.clock_error_s.is_not(None))
        .order_by(Contact.slot.desc())
        .limit(1)
    )
    last_accepted = (
        select(Contact.at)
        .where(is_recent, Contact.clock_error_s == 0)
        .order_by(Contact.slot.desc())
        .limit(1)
    )
    last_error_s = last_row.scalar_subquery()
    query = select(Device.id, last_error_s, last_accepted.scalar_subquery()).where(
        Device.id.in_(device_ids), last_error_s != 0
    )
    return {
        device_id: ClockError(ahead_s, accepted_at or get_utc_now() - timedelta(days=1))
        for device_id, ahead_s, accepted_at in scope.session.execute(query)
        if ahead_s
    }


def find_heartbeat_senders(
    scope: TenantSession, device_ids: Collection[UUID]
) -> Sequence[UUID]:
    """Return those with regular heartbeats in the day up to their last contact."""
    any_contact = aliased(Contact)
    last_slot = (
        select(func.max(any_contact.slot))
        .where(any_contact.device_id == Device.id)
        .correlate(Device)
        .scalar_subquery()
    )
    slot_count = select(func.count(Contact.slot)).where(
        Contact.device_id == Device.id,
        Contact.clock_error_s.is_(None),
        Contact.slot > last_slot - _DAY_SLOTS,
    )
    return scope.all(
        select(Device.id).where(
            Device.id.in_(device_ids),
            slot_count.scalar_subquery() >= _MIN_HEARTBEAT_SLOTS,
        )
    )
