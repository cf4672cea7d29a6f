"""A home's sensors as an installer sees them: the walk test and readiness."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta

from sqlalchemy import select

from carelens.core.clock import LATEST_US, from_us, get_utc_now, to_us
from carelens.core.streams import RoomEventKind, Stream
from carelens.engines.home.sensors import MAX_SENSORS, RoomUse
from carelens_services.health.home.models import StoredFloorPlan
from carelens_services.health.home.schemas import (
    InstallationOut,
    InstalledSensor,
    ReadinessCheck,
    SensorOut,
    SettingSource,
)
from carelens_services.health.home.sensors import serialize_sensor
from carelens_services.health.home.service import get_home_state, update_stored_plan
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.telemetry.devices.assignments import list_assignments
from carelens_services.telemetry.devices.contacts import get_last_contacts
from carelens_services.telemetry.devices.person_data import read_person_samples
from carelens_services.telemetry.sensors.service import find_last_events, list_sensors

# Events this recent are read directly, so that the walk test waits for no worker.
_LIVE_WINDOW = timedelta(hours=1)
_CONTACT_TIMEOUT = timedelta(minutes=30)


def start_walk_test(scope: TenantSession, resident: Resident) -> None:
    update_stored_plan(scope, resident, walk_test_at=get_utc_now())


def get_installation(scope: TenantSession, resident: Resident) -> InstallationOut:
    now = get_utc_now()
    walk_test_at = scope.first(
        select(StoredFloorPlan.walk_test_at).filter_by(resident_id=resident.id)
    )
    sensors = [
        InstalledSensor(
            **sensor.model_dump(),
            is_tested=bool(
                walk_test_at
                and sensor.last_fired_at
                and sensor.last_fired_at >= walk_test_at
            ),
        )
        for sensor in _list_live_sensors(scope, resident, now)
    ]
    hubs = list_assignments(
        scope, resident.id, Stream.ROOMS, to_us(now), to_us(now) + 1
    )
    contacts = get_last_contacts(scope, [hub.device_id for hub in hubs]).values()
    is_connected = bool(hubs) and all(
        at and at > now - _CONTACT_TIMEOUT for at in contacts
    )
    hub_words = "The hub has not been heard from in the last 30 minutes."
    checks = [
        ReadinessCheck(
            is_met=is_connected,
            words="The hub is sending."
            if is_connected
            else hub_words
            if hubs
            else "No hub is assigned to this resident.",
        ),
        *_check_sensors(sensors),
    ]
    return InstallationOut(
        is_ready=all(check.is_met for check in checks),
        checks=checks,
        walk_test_at=walk_test_at,
        sensors=sensors,
    )


def _list_live_sensors(
    scope: TenantSession, resident: Resident, now: datetime
) -> list[SensorOut]:
    sensors = {r.key: serialize_sensor(r) for r in list_sensors(scope, resident.id)}
    state = get_home_state(scope, resident)
    for checked in state.sensors if state else ():
        if sensor := sensors.get((checked.name, checked.sent_as)):
            sensor.fault, sensor.fault_words = checked.fault, checked.fault_words
            sensor.faulty_since = checked.faulty_since
    samples = read_person_samples(
        scope, resident.id, Stream.ROOMS, to_us(now - _LIVE_WINDOW), LATEST_US
    )
    for proposal, time_us in list(find_last_events(samples).items())[-MAX_SENSORS:]:
        sensor = sensors.setdefault(proposal.key, SensorOut(**asdict(proposal)))
        sensor.last_fired_at = event_time = from_us(time_us)
        sensor.last_contact_at = max(event_time, sensor.last_contact_at or event_time)
    return [sensors[key] for key in sorted(sensors)]


def _check_sensors(sensors: Sequence[InstalledSensor]) -> Iterator[ReadinessCheck]:
    present = [sensor for sensor in sensors if not (sensor.removed or sensor.ignored)]
    counted = [sensor for sensor in present if sensor.to_engine_sensor().is_counted]
    motion_uses = {s.use for s in counted if s.kind is RoomEventKind.MOTION}
    missing_places = [
        *(
            f"a motion sensor in the {use}"
            for use in RoomUse
            if use not in {*motion_uses, RoomUse.OTHER}
        ),
        *(["an outside door"] * all(s.kind is not RoomEventKind.EXIT for s in counted)),
    ]
    for success_words, failure_words, names in (
        (
            "The bedroom, bathroom, kitchen and an outside door have sensors.",
            "Missing",
            missing_places,
        ),
        (
            "Every sensor's type and room are confirmed.",
            "Confirm the type and room of",
            [
                sensor.name
                for sensor in present
                if sensor.source is not SettingSource.STAFF
                or (sensor.kind is RoomEventKind.UNKNOWN and not sensor.outdoor)
            ],
        ),
        (
            "Every sensor fired in the walk test.",
            "Not yet fired in a walk test",
            [sensor.name for sensor in counted if not sensor.is_tested],
        ),
        (
            "No sensor is faulty, unavailable or low on battery.",
            "Faulty, unavailable or low on battery",
            [
                s.name
                for s in counted
                if s.fault or s.available is False or s.battery_low_since
            ],
        ),
    ):
        if names or counted:
            words = f"{failure_words}: {', '.join(names)}." if names else success_words
            yield ReadinessCheck(is_met=not names, words=words)
