"""Applies a hub's report of its sensors to their records."""

from dataclasses import replace
from datetime import datetime
from uuid import UUID

from carelens.core import intervals
from carelens.core.clock import LATEST_US, to_us
from carelens.core.streams import RoomEventKind
from carelens.engines.home.sensor_names import propose_sensor
from carelens.engines.home.sensors import RoomUse, Sensor
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.telemetry.sensors.models import RoomSensor
from carelens_services.telemetry.sensors.schemas import ReportedSensor, SensorReport
from carelens_services.telemetry.sensors.service import (
    ensure_sensors,
    request_rescoring,
)

# Readings vary with temperature, so a low battery recovers only at the second level.
_LOW_BATTERY_PERCENT, _RECOVERED_BATTERY_PERCENT = 20, 35
_MAX_OUTAGES = 500


def apply_report(
    scope: TenantSession, resident_id: UUID, hub_id: UUID, report: SensorReport
) -> None:
    """Update the records. A report that is no newer than the last changes nothing."""
    scope.get(Resident, resident_id, lock=True)
    reported = {(sensor.name, sensor.kind): sensor for sensor in report.sensors}
    # A new record starts as its events were scored, so that a difference rescores them.
    records = ensure_sensors(
        scope, resident_id, (propose_sensor(*key) for key in reported)
    )
    hub_records = [record for record in records.values() if record.hub_id == hub_id]
    if any(r.reported_at and r.reported_at >= report.time for r in hub_records):
        return
    unlisted = [record for record in hub_records if record.key not in reported]
    former_records = {
        r.hardware_id: r for r in unlisted if r.hardware_id and not r.removed
    }
    needs_rescoring = needs_check = False
    for key in reported.keys() & records.keys():
        record, sensor = records[key], reported[key]
        if former := former_records.get(sensor.hardware_id or ""):
            _transfer_settings(former, record)
            needs_rescoring = True
        if not record.is_confirmed:
            needs_rescoring |= record.apply_settings(_propose_settings(sensor))
        record.hub_id, record.hardware_id = hub_id, sensor.hardware_id
        record.last_seen_at = sensor.last_seen or record.last_seen_at
        needs_check |= _update_battery(record, sensor, report.time)
        needs_check |= _update_outages(record, report.time, sensor.available)
    for record in unlisted:
        needs_check |= _update_outages(record, report.time, record.removed)
    if needs_rescoring:
        request_rescoring(scope, resident_id)
    elif needs_check:
        request_job(scope, JobKind.SCORE_HOME, resident_id, start_us=to_us(report.time))


def _propose_settings(reported: ReportedSensor) -> Sensor:
    sensor = propose_sensor(reported.name, reported.kind, reported.area or "")
    if reported.outside_door and reported.kind is not RoomEventKind.MOTION:
        return replace(
            sensor, kind=RoomEventKind.EXIT, use=RoomUse.OTHER, outdoor=False
        )
    return replace(sensor, outdoor=sensor.outdoor or reported.outdoor)


def _transfer_settings(former: RoomSensor, renamed: RoomSensor) -> None:
    if former.is_confirmed and not renamed.is_confirmed:
        renamed.apply_settings(former.to_engine_sensor())
        renamed.is_confirmed = True
    former.removed, renamed.removed = True, False


def _update_battery(record: RoomSensor, sensor: ReportedSensor, time: datetime) -> bool:
    """Return whether the battery became low or recovered."""
    if sensor.battery_percent is not None:
        record.battery_percent = round(sensor.battery_percent)
    was_low = record.battery_low_since is not None
    limit = _RECOVERED_BATTERY_PERCENT if was_low else _LOW_BATTERY_PERCENT
    is_low = sensor.battery_low or (
        record.battery_percent is not None and record.battery_percent <= limit
    )
    # An unavailable sensor has no reading that could show a new battery.
    is_low |= was_low and not sensor.available
    record.battery_low_since = (record.battery_low_since or time) if is_low else None
    return is_low != was_low


def _update_outages(record: RoomSensor, time: datetime, is_available: bool) -> bool:
    """Return whether the sensor is, or until now was, unavailable."""
    was_available = record.unavailable_since is None
    outages = intervals.compute_union(
        record.get_outage_intervals().clip(max=to_us(time)),
        intervals.from_pairs([] if is_available else [(to_us(time), LATEST_US)]),
    )
    record.outages, record.reported_at = outages[-_MAX_OUTAGES:].tolist(), time
    return not (was_available and is_available)
