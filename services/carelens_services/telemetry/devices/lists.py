"""How devices are searched, filtered and sorted."""

from pydantic import Field
from sqlalchemy import Text, func, select

from carelens.core.clock import get_utc_now, to_us
from carelens.core.streams import Stream
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.platform.listing import Listing, ListQuery, to_lowercase
from carelens_services.telemetry.devices.models import Assignment, Device
from carelens_services.telemetry.devices.monitoring import select_silent_devices


class DeviceFilter(ListQuery):
    stream: Stream | None = None
    retired: bool = Field(False, description="The retired ones instead of the rest.")
    silent: bool = Field(False, description="Only those that should send and do not.")


def build_device_listing(list_query: DeviceFilter) -> Listing[Device]:
    query, now_us = select(Device), to_us(get_utc_now())
    query = query.where(Device.retired_at.is_not(None) == list_query.retired)
    if list_query.stream:
        query = query.filter_by(stream=list_query.stream)
    if list_query.silent:
        query = query.where(Device.id.in_(select_silent_devices()))
    name = to_lowercase(func.coalesce(Caregiver.name, Resident.name))
    assignee_query = (
        select(name)
        .select_from(Assignment)
        .outerjoin(Caregiver, Caregiver.id == Assignment.caregiver_id)
        .outerjoin(Resident, Resident.id == Assignment.resident_id)
        .where(
            Assignment.device_id == Device.id,
            Assignment.start_us <= now_us,
            Assignment.end_us > now_us,
        )
    )
    assignee_name = func.coalesce(assignee_query.scalar_subquery(), "", type_=Text)
    sorts = {
        "name": to_lowercase(Device.name),
        "stream": Device.stream,
        "holder": assignee_name,
    }
    return Listing(query, sorts, "name", search_columns=[Device.name, assignee_name])
