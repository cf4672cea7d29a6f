"""Registering devices, and their keys."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import EARLIEST_US, LATEST_US, from_us, get_utc_now, to_us
from carelens_services.organisation.accounts.secrets import generate_secret, hash_secret
from carelens_services.organisation.people.consent import check_consent
from carelens_services.organisation.people.models import Caregiver
from carelens_services.organisation.people.service import check_not_left
from carelens_services.platform.database.external_ids import check_external_id
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError
from carelens_services.platform.qr import make_qr_code
from carelens_services.telemetry.devices.assignments import assign_interval
from carelens_services.telemetry.devices.contacts import get_last_contacts
from carelens_services.telemetry.devices.models import Assignment, Device
from carelens_services.telemetry.devices.schemas import (
    Assignee,
    AssignmentOut,
    DeviceChange,
    DeviceKey,
    DeviceOut,
    NewDevice,
)
from carelens_services.telemetry.samples.models import Chunk


def add_device(scope: TenantSession, new: NewDevice, public_url: str) -> DeviceKey:
    """Add a device. Its first assignment covers all past time, to allow imports."""
    field = "caregiver_id" if new.caregiver_id else "resident_id"
    check_consent(scope, new.person_id, get_utc_now(), field=field)
    check_external_id(scope, Device, new.external_id)
    device = scope.add(
        Device(name=new.name, stream=new.stream, external_id=new.external_id or None)
    )
    assign_device(scope, device, new, EARLIEST_US, LATEST_US)
    return replace_key(device, public_url)


def assign_device(
    scope: TenantSession, device: Device, assignee: Assignee, start_us: int, end_us: int
) -> None:
    """Assign the interval, unless it is after a retirement or a caregiver's leaving."""
    if device.retired_at and end_us > to_us(device.retired_at):
        raise ConflictError("This device is retired. Put it back in use first.")
    if assignee.caregiver_id:
        caregiver = scope.get(Caregiver, assignee.caregiver_id)
        until = from_us(min(end_us - 1, to_us(get_utc_now())))
        check_not_left([caregiver], until, "caregiver_id")
    assign_interval(scope, device, assignee, start_us, end_us)


def has_devices(scope: TenantSession) -> bool:
    return scope.first(select(Device.id)) is not None


def change_device(scope: TenantSession, device: Device, change: DeviceChange) -> None:
    device.name = change.name or device.name
    if "external_id" in change.model_fields_set:
        check_external_id(scope, Device, change.external_id, device)
        device.external_id = change.external_id or None
    if change.retired is False:
        device.retired_at = None
    elif change.retired and not device.retired_at:
        device.retired_at, device.key_hash = get_utc_now(), None
        for row in list(device.assignments):
            if person_id := row.person_id or row.closed_for:
                reassign_from_now(scope, device, person_id, None)


def reassign_from_now(
    scope: TenantSession, device: Device, person_id: UUID, caregiver_id: UUID | None
) -> None:
    """Give the remaining time of `person_id` to `caregiver_id`, or to nobody."""
    now_us = to_us(get_utc_now())
    for row in list(device.assignments):
        if person_id not in (row.person_id, row.closed_for) or row.end_us <= now_us:
            continue
        start_us, end_us = max(row.start_us, now_us), row.end_us
        if row.refuses_samples and caregiver_id is None:
            # It stays closed, and renewed consent no longer gives the device back.
            remainder = row
            if row.start_us < start_us:
                row.end_us = start_us
                remainder = Assignment(
                    organisation_id=row.organisation_id,
                    placement=row.placement,
                    start_us=start_us,
                    end_us=end_us,
                    refuses_samples=True,
                )
                device.assignments.insert(device.assignments.index(row) + 1, remainder)
            remainder.closed_for = None
        else:
            assignee = Assignee(caregiver_id=caregiver_id, placement=row.placement)
            assign_interval(scope, device, assignee, start_us, end_us)


def replace_key(device: Device, public_url: str) -> DeviceKey:
    if device.retired_at:
        raise ConflictError("This device is retired. Put it back in use first.")
    key = generate_secret("cld")
    device.key_hash = hash_secret(key)
    return DeviceKey(
        id=device.id,
        key=key,
        url=f"{public_url}/api/v1/ingest/{device.stream}",
        # A browser sends no fragment, so the key reaches no log.
        qr_code=make_qr_code(f"{public_url}/connect#stream={device.stream}&key={key}"),
    )


def serialize_devices(
    scope: TenantSession, devices: Sequence[Device]
) -> list[DeviceOut]:
    ids = [device.id for device in devices]
    contacts, samples = (
        get_last_contacts(scope, ids),
        _get_last_sample_times(scope, ids),
    )
    return [
        DeviceOut(
            id=device.id,
            name=device.name,
            external_id=device.external_id,
            stream=device.stream,
            revoked=device.key_hash is None,
            retired_at=device.retired_at,
            assignments=[_serialize_assignment(row) for row in device.assignments],
            last_contact_at=contacts[device.id],
            last_sample_at=samples.get(device.id),
        )
        for device in devices
    ]


def _get_last_sample_times(
    scope: TenantSession, device_ids: Sequence[UUID]
) -> dict[UUID, datetime]:
    last_sample = (
        select(Chunk.last_us)
        .where(Chunk.device_id == Device.id)
        .order_by(Chunk.last_us.desc())
        .limit(1)
        .scalar_subquery()
    )
    rows = scope.session.execute(
        select(Device.id, last_sample).where(Device.id.in_(device_ids))
    )
    return {device_id: from_us(last_us) for device_id, last_us in rows if last_us}


def _serialize_assignment(row: Assignment) -> AssignmentOut:
    return AssignmentOut(
        caregiver_id=row.caregiver_id,
        resident_id=row.resident_id,
        placement=row.placement,
        refuses_samples=row.refuses_samples,
        starts_at=None if row.start_us == EARLIEST_US else from_us(row.start_us),
        ends_at=None if row.end_us == LATEST_US else from_us(row.end_us),
    )
