"""The health of a home's sensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from carelens.core.clock import (
    HOUR_US,
    MINUTE_US,
    compute_day_bounds_us,
    from_us,
    to_us,
)
from carelens.core.levels import RECENT_DAYS
from carelens.engines.home.faults import FaultKind, SensorFault
from carelens.engines.home.occupancy import OccupancyTimeline
from carelens_services.health.days.models import StoredResult
from carelens_services.health.days.results import select_current_results
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.home.schemas import SensorOut, SettingSource
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.telemetry.sensors.models import RoomSensor

# A sensor that was stuck or flapping counts as healthy again after this time.
_RECOVERY_US = 12 * HOUR_US
# A shorter time without contact, as during a restart of the hub, alerts nobody.
_UNAVAILABLE_TIMEOUT_US = 10 * MINUTE_US


@dataclass(frozen=True)
class DeadSensors:
    """The names of the sensors that were dead on the last scored day."""

    names: frozenset[str] = frozenset()
    day_start_us: int = 0


def read_dead_sensors(
    scope: TenantSession, resident: Resident, day: date
) -> DeadSensors:
    first_day = day - timedelta(days=RECENT_DAYS)
    scored_query = select_current_results(resident, DailyStream.HOME, first_day).where(
        StoredResult.score.is_not(None)
    )
    result = scope.first(scored_query.order_by(None).order_by(StoredResult.day.desc()))
    if result is None:
        return DeadSensors()
    faults = result.details["faults"]
    return DeadSensors(
        frozenset(
            fault["sensor"] for fault in faults if fault["kind"] == FaultKind.DEAD
        ),
        compute_day_bounds_us(result.day, resident.zone)[0],
    )


def assess_sensors(
    records: Sequence[RoomSensor], occupancy: OccupancyTimeline, dead: DeadSensors
) -> list[SensorOut]:
    now_us = occupancy.end_us
    recent_faults = {
        fault.sensor.key: fault
        for fault in occupancy.faults
        if fault.end_us > now_us - _RECOVERY_US
    }
    sensors = []
    for record in records:
        sensor, fault = record.to_engine_sensor(), recent_faults.get(record.key)
        fired_us = to_us(record.last_event_at) if record.last_event_at else 0
        lost_at = record.unavailable_since
        if lost_at and to_us(lost_at) <= now_us - _UNAVAILABLE_TIMEOUT_US:
            fault = SensorFault(sensor, FaultKind.UNAVAILABLE, to_us(lost_at), now_us)
        elif record.name in dead.names and 0 < fired_us < dead.day_start_us:
            fault = fault or SensorFault(sensor, FaultKind.DEAD, fired_us, now_us)
        sensor_out = serialize_sensor(record)
        if fault and sensor.is_in_service:
            sensor_out.fault, sensor_out.fault_words = fault.kind, fault.description
            sensor_out.faulty_since = from_us(fault.start_us)
        sensors.append(sensor_out)
    return sensors


def serialize_sensor(record: RoomSensor) -> SensorOut:
    sensor = SensorOut.model_validate(record)
    sensor.last_fired_at = record.last_event_at
    if record.hub_id:
        sensor.source = SettingSource.HUB
        sensor.available = record.unavailable_since is None
    if record.is_confirmed:
        sensor.source = SettingSource.STAFF
    return sensor
