"""Reads sensor records, and adds them from events and from staff's settings."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import from_us
from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.engines.home.sensor_names import propose_sensor
from carelens.engines.home.sensors import Sensor, SensorKey
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.telemetry.sensors.models import RoomSensor
from carelens_services.telemetry.sensors.schemas import MAX_RECORDS, SensorSetting


def list_sensors(scope: TenantSession, resident_id: UUID) -> Sequence[RoomSensor]:
    query = select(RoomSensor).filter_by(resident_id=resident_id)
    return scope.all(query.order_by(RoomSensor.name, RoomSensor.sent_as))


def ensure_sensors(
    scope: TenantSession, resident_id: UUID, sensors: Iterable[Sensor]
) -> dict[SensorKey, RoomSensor]:
    """Add a record for each new one of `sensors`, up to MAX_RECORDS, and return all."""
    records = {record.key: record for record in list_sensors(scope, resident_id)}
    new_sensors = [sensor for sensor in sensors if sensor.key not in records]
    if not (new_sensors := new_sensors[: max(0, MAX_RECORDS - len(records))]):
        return records
    for sensor in sorted(new_sensors):
        insert = scope.build_upsert(
            RoomSensor, resident_id=resident_id, **asdict(sensor)
        )
        scope.session.execute(insert.on_conflict_do_nothing())
    return {record.key: record for record in list_sensors(scope, resident_id)}


def find_last_events(samples: Samples) -> dict[Sensor, int]:
    """Return each sensor's proposed settings and last time in the sorted `samples`."""
    names = samples.texts["room"].tolist() if len(samples) else []
    kinds = (
        samples.texts["kind"].tolist() if "kind" in samples.texts else [""] * len(names)
    )
    last_us = dict(
        zip(zip(names, kinds, strict=True), samples.time_us.tolist(), strict=True)
    )
    by_time = sorted(last_us.items(), key=lambda item: item[1])
    return {propose_sensor(*source): time_us for source, time_us in by_time}


def record_events(
    scope: TenantSession, resident_id: UUID, samples: Samples
) -> list[RoomSensor]:
    """Record the sensors of `samples` and their last events, and return all records."""
    last_events = find_last_events(samples)
    records = ensure_sensors(scope, resident_id, last_events)
    for sensor, time_us in last_events.items():
        if record := records.get(sensor.key):
            event_time = from_us(time_us)
            record.last_event_at = max(event_time, record.last_event_at or event_time)
    return list(records.values())


def confirm_sensors(
    scope: TenantSession,
    resident_id: UUID,
    settings: Sequence[SensorSetting],
    *,
    reset_others: bool = False,
) -> None:
    """Store staff's `settings`, and rescore the home if they change anything.

    With `reset_others`, other confirmed sensors return to what their names propose,
    until their hub's next report.
    """
    sensors = {
        sensor.key: sensor for sensor in map(SensorSetting.to_engine_sensor, settings)
    }
    records = ensure_sensors(
        scope, resident_id, (propose_sensor(*key) for key in sensors)
    )
    if not sensors.keys() <= records.keys():
        raise InputError(f"a home has at most {MAX_RECORDS} sensors", field="sensors")
    has_changed = False
    for key, record in records.items():
        if key in sensors or (reset_others and record.is_confirmed):
            has_changed |= record.apply_settings(
                sensors.get(key) or propose_sensor(*key)
            )
            record.is_confirmed = key in sensors
    if has_changed:
        request_rescoring(scope, resident_id)


def request_rescoring(scope: TenantSession, resident_id: UUID) -> None:
    for kind in (JobKind.SCORE_HOME, JobKind.CHECK_HOME_SENSORS):
        request_job(scope, kind, resident_id)
