"""A home's floor plan and its state."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import select

from carelens.core.streams import Stream
from carelens.engines.home.plan import HomePlan
from carelens.engines.home.summary import HomeData
from carelens_services.care.visits.presence import list_visit_intervals
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.home.models import (
    JSON_VERSION,
    HomeState,
    StoredFloorPlan,
)
from carelens_services.health.home.schemas import FloorPlan, HomeStateOut
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.service import request_job
from carelens_services.telemetry.devices.contacts import list_contact_times_us
from carelens_services.telemetry.devices.models import CONTACT_SLOT_US
from carelens_services.telemetry.devices.person_data import read_person_samples
from carelens_services.telemetry.labels.models import LabelKind
from carelens_services.telemetry.labels.service import list_labels
from carelens_services.telemetry.sensors.models import RoomSensor
from carelens_services.telemetry.sensors.schemas import SensorSetting
from carelens_services.telemetry.sensors.service import confirm_sensors, list_sensors


def get_floor_plan(scope: TenantSession, resident: Resident) -> FloorPlan:
    """Return what staff have set, which includes only the confirmed sensors."""
    plan = _read_layout(scope, resident)
    records = list_sensors(scope, resident.id)
    plan.sensors = [SensorSetting.model_validate(r) for r in records if r.is_confirmed]
    return plan


def build_engine_plan(
    scope: TenantSession, resident: Resident, records: Sequence[RoomSensor]
) -> HomePlan:
    sensors = tuple(record.to_engine_sensor() for record in records)
    return replace(_read_layout(scope, resident).to_engine_plan(), sensors=sensors)


def change_floor_plan(
    scope: TenantSession, resident: Resident, change: FloorPlan
) -> FloorPlan:
    """Change the fields that were set, and request rescoring of all days."""
    if "sensors" in change.model_fields_set:
        confirm_sensors(scope, resident.id, change.sensors, reset_others=True)
    old = _read_layout(scope, resident)
    fields = change.model_fields_set - {"sensors"}
    new = old.model_copy(update={field: getattr(change, field) for field in fields})
    if new != old:
        layout = new.model_dump(mode="json", exclude={"sensors"})
        update_stored_plan(scope, resident, plan={"version": JSON_VERSION, **layout})
        request_job(scope, DailyStream.HOME.job, resident.id)
    return get_floor_plan(scope, resident)


def update_stored_plan(
    scope: TenantSession, resident: Resident, **values: object
) -> None:
    defaults = {"resident_id": resident.id, "plan": {"version": JSON_VERSION}}
    insert = scope.build_upsert(StoredFloorPlan, **defaults | values)
    scope.session.execute(
        insert.on_conflict_do_update(index_elements=["resident_id"], set_=values)
    )


def _read_layout(scope: TenantSession, resident: Resident) -> FloorPlan:
    query = select(StoredFloorPlan.plan).filter_by(resident_id=resident.id)
    return FloorPlan.model_validate(scope.first(query) or {})


def get_home_state(scope: TenantSession, resident: Resident) -> HomeStateOut | None:
    state = scope.first(select(HomeState.state).filter_by(resident_id=resident.id))
    return HomeStateOut.model_validate(state) if state else None


def read_home(
    scope: TenantSession, resident: Resident, start_us: int, end_us: int
) -> HomeData:
    """Read a home's data. Activities come from the resident's camera log, if any."""
    resident_id, interval = resident.id, (start_us, end_us)
    records = list_sensors(scope, resident_id)
    return HomeData(
        read_person_samples(scope, resident_id, Stream.ROOMS, *interval),
        resident.zone,
        build_engine_plan(scope, resident, records),
        list_labels(scope, resident_id, Stream.MOTION, LabelKind.ACTIVITY, *interval),
        list_visit_intervals(scope, resident_id, *interval),
        np.array(
            list_contact_times_us(scope, resident_id, Stream.ROOMS, *interval), np.int64
        ),
        [
            (time_us - CONTACT_SLOT_US, time_us + CONTACT_SLOT_US)
            for time_us in list_contact_times_us(
                scope, resident_id, Stream.ROOMS, *interval, with_clock_error=True
            )
        ],
        {
            sensor: record.get_outage_intervals()
            for record in records
            if record.hub_id and (sensor := record.to_engine_sensor()).is_in_service
        },
    )
