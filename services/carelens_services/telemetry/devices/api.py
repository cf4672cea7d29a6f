from functools import partial
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from carelens.core.clock import EARLIEST_US, LATEST_US, get_utc_now, to_us
from carelens.core.streams import Stream
from carelens.formats.times import parse_instant_us
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.service import get_organisation
from carelens_services.organisation.http.access import (
    AppDatabase,
    AppSettings,
    CoordinatorSession,
    OfficeSession,
)
from carelens_services.organisation.http.list_responses import build_page_response
from carelens_services.platform.errors import ForbiddenError
from carelens_services.platform.schemas import to_utc
from carelens_services.telemetry.devices import lists, service
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.devices.schemas import (
    DeviceChange,
    DeviceKey,
    DeviceOut,
    NewAssignment,
    NewDevice,
)
from carelens_services.telemetry.samples.export import stream_samples_csv

router = APIRouter(prefix="/devices", tags=["devices"])
Instant = Annotated[str | None, Query(description="ISO 8601 or epoch seconds.")]


@router.get("", response_model=list[DeviceOut])
def list_devices(
    request: Request,
    list_query: Annotated[lists.DeviceFilter, Query()],
    scope: CoordinatorSession,
) -> Response:
    """Sorts: name, stream, holder."""
    return build_page_response(
        lists.build_device_listing(list_query),
        request,
        scope,
        list_query,
        partial(service.serialize_devices, scope),
    )


@router.post("", status_code=201)
def add_device(
    body: NewDevice, scope: CoordinatorSession, settings: AppSettings
) -> DeviceKey:
    return service.add_device(scope, body, settings.public_url)


@router.get("/{device_id}")
def read_device(device_id: UUID, scope: CoordinatorSession) -> DeviceOut:
    return service.serialize_devices(scope, [scope.get(Device, device_id)])[0]


@router.patch("/{device_id}")
def change_device(
    device_id: UUID, body: DeviceChange, scope: CoordinatorSession
) -> DeviceOut:
    device = scope.get(Device, device_id, lock=True)
    service.change_device(scope, device, body)
    return service.serialize_devices(scope, [device])[0]


@router.post("/{device_id}/key", status_code=201)
def replace_key(
    device_id: UUID, scope: CoordinatorSession, settings: AppSettings
) -> DeviceKey:
    """The old key stops working at once."""
    return service.replace_key(scope.get(Device, device_id), settings.public_url)


@router.delete("/{device_id}/key", status_code=204)
def revoke_key(device_id: UUID, scope: CoordinatorSession) -> None:
    """The device can no longer send. What it has sent stays."""
    scope.get(Device, device_id).key_hash = None


@router.post("/{device_id}/assignments", status_code=201)
def assign_device(
    device_id: UUID, body: NewAssignment, scope: CoordinatorSession
) -> DeviceOut:
    """Replaces whoever had the device in this time. Both people are scored again."""
    device, zone = scope.get(Device, device_id, lock=True), get_organisation(scope).zone
    start_us = to_us(to_utc(body.starts_at or get_utc_now(), zone))
    end_us = to_us(to_utc(body.ends_at, zone)) if body.ends_at else LATEST_US
    service.assign_device(scope, device, body, start_us, end_us)
    return service.serialize_devices(scope, [device])[0]


@router.get("/{device_id}/samples", response_class=StreamingResponse)
def read_samples(
    device_id: UUID,
    scope: OfficeSession,
    database: AppDatabase,
    start: Instant = None,
    end: Instant = None,
) -> StreamingResponse:
    """The stored stream as CSV: in time order, each sample once, `end` excluded."""
    device, zone = scope.get(Device, device_id), get_organisation(scope).zone
    # A wearable may be on all day, and coordinators see a caregiver only at work.
    reader = Role.ADMIN if device.stream is Stream.IMU else Role.CLINICIAN
    if not scope.user.may_act_as(reader):
        raise ForbiddenError(
            f"Reading {device.stream} samples needs the {reader} role."
        )
    start_us = parse_instant_us(start, zone, field="start") if start else EARLIEST_US
    end_us = parse_instant_us(end, zone, field="end") if end else LATEST_US
    lines = stream_samples_csv(
        lambda: database.open_tenant_session(scope.organisation_id, write=False),
        device_id,
        start_us,
        end_us,
    )
    return StreamingResponse(lines, media_type="text/csv")
