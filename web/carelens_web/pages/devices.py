"""Device pages: each device, its assignee and whether it is sending."""

from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import urlsplit
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens.core.clock import get_utc_now
from carelens.core.streams import Stream
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.http.access import AppSettings, CoordinatorSession
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import (
    get_names_by_id,
    list_assignable_caregivers,
    list_names,
)
from carelens_services.telemetry.devices import lists
from carelens_services.telemetry.devices.contacts import get_battery_contact
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.devices.monitoring import (
    get_device_faults,
    get_silent_device_ids,
)
from carelens_services.telemetry.devices.schemas import AssignmentOut, DeviceOut
from carelens_services.telemetry.devices.service import has_devices, serialize_devices
from carelens_web.rendering import render_page

router = APIRouter()

DEVICE_KIND_LABELS = {
    Stream.IMU: "Wearable",
    Stream.MOTION: "Camera or motion log",
    Stream.ROOMS: "Room sensor hub",
    Stream.SKELETON: "Kinect",
}


@router.get("/devices", name="devices_page")
def show_devices_page(
    request: Request,
    list_query: Annotated[lists.DeviceFilter, Query()],
    scope: CoordinatorSession,
) -> Response:
    shared_context, page = (
        _build_shared_context(request, scope),
        lists.build_device_listing(list_query).fetch_counted_page(scope, list_query),
    )
    devices = serialize_devices(scope, page.rows)
    assignee_names = {
        device.id: _get_assignee_name(device, shared_context["names"])
        for device in devices
    }
    return render_page(
        request,
        "devices/list.html",
        page=page,
        devices=devices,
        holders=assignee_names,
        has_devices=has_devices(scope),
        **shared_context,
    )


@router.get("/devices/{device_id}", name="device_page")
def show_device_page(
    request: Request, device_id: UUID, scope: CoordinatorSession
) -> Response:
    [device] = serialize_devices(scope, [scope.get(Device, device_id)])
    shared_context = _build_shared_context(request, scope)
    return render_page(
        request,
        "devices/device.html",
        device=device,
        current=_get_current_assignment(device),
        battery=get_battery_contact(scope, device_id),
        **shared_context,
    )


@router.get("/connect", name="connect_page")
def show_connect_page(request: Request, settings: AppSettings) -> Response:
    return render_page(request, "devices/connect.html", url=settings.public_url)


def _build_shared_context(request: Request, scope: UserSession) -> dict[str, Any]:
    residents = list_names(scope, Resident)
    return {
        "kinds": DEVICE_KIND_LABELS,
        "caregivers": list_assignable_caregivers(scope),
        "residents": residents,
        "names": get_names_by_id(scope),
        "faults": get_device_faults(scope),
        "silent_ids": get_silent_device_ids(scope),
        "address": urlsplit(request.app.state.settings.public_url),
    }


def _get_current_assignment(device: DeviceOut) -> AssignmentOut:
    return next(
        row
        for row in device.assignments
        if not row.ends_at or row.ends_at > get_utc_now()
    )


def _get_assignee_name(device: DeviceOut, names: Mapping[UUID | None, str]) -> str:
    assignment = _get_current_assignment(device)
    return names.get(assignment.person_id, "Nobody")
