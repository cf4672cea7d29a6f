"""Alerts for devices that are silent while they are expected to send."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta
from uuid import UUID

import numpy as np
from sqlalchemy import Select, select

from carelens.core.clock import DAY_US, SECOND_US, from_us, get_utc_now, to_us
from carelens.core.streams import Stream
from carelens.engines.weakness.presence import MAX_STEP_S
from carelens_services.organisation.alerts.kinds import (
    DEVICE_KINDS,
    AlertKind,
)
from carelens_services.organisation.alerts.models import Alert, Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alerts,
)
from carelens_services.organisation.people.models import ResidentStatus
from carelens_services.organisation.people.service import (
    get_local_today,
    list_residents,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.telemetry.devices.clock_offsets import (
    ClockOffset,
    find_current_offsets,
)
from carelens_services.telemetry.devices.contacts import (
    ClockError,
    find_clock_errors,
    find_heartbeat_senders,
    get_last_contacts,
)
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.samples.reading import (
    read_sparse_streams,
)

# A camera posts all day. A hub that sends no heartbeats may be quiet for a night.
SILENCE_TIMEOUTS = {
    Stream.IMU: timedelta(minutes=10),
    Stream.MOTION: timedelta(hours=2),
    Stream.ROOMS: timedelta(hours=12),
}
HEARTBEAT_TIMEOUT = timedelta(hours=1)
# A tracker of hourly or daily step totals may send them once a day.
TOTALS_TIMEOUT = timedelta(hours=36)


def select_silent_devices() -> Select[UUID]:
    """A device's other alerts, such as for a faulty sensor, do not make it silent."""
    return select(Alert.subject_id).filter_by(
        kind=AlertKind.SILENT_DEVICE, closed_at=None
    )


def watch_home_devices(context: JobContext) -> None:
    """Cameras and hubs are expected whenever their resident is at home."""
    with context.open_final_scope() as scope:
        at_home = {
            resident.id
            for resident in list_residents(scope)
            if resident.get_status(get_local_today(resident)) is ResidentStatus.HOME
        }
        devices = scope.all(
            select(Device).where(Device.stream.in_([Stream.MOTION, Stream.ROOMS]))
        )
        expected_since: dict[Device, datetime | None] = dict.fromkeys(devices)
        for device in devices:
            assignment = device.get_assignment_at(to_us(get_utc_now()))
            if assignment and assignment.resident_id in at_home:
                expected_since[device] = max(
                    device.created_at, from_us(assignment.start_us)
                )
        report_silence(scope, expected_since)


def report_silence(
    scope: TenantSession, expected_since: Mapping[Device, datetime | None]
) -> None:
    """Reconcile each device's alerts for silence and for a wrong clock.

    `expected_since` is None for a device that need not send now.
    """
    active_ids = [device.id for device in expected_since if device.key_hash]
    contacts = get_last_contacts(scope, active_ids)
    clock_errors = find_clock_errors(scope, active_ids)
    wearable_ids = [
        device.id
        for device in expected_since
        if device.key_hash and device.stream is Stream.IMU
    ]
    offsets = find_current_offsets(scope, wearable_ids)
    wrong_clocks: dict[UUID, list[AlertCandidate]] = {
        device.id: [] for device in expected_since
    }
    wrong_clocks |= {
        id: [_describe_clock_offset(offset)] for id, offset in offsets.items()
    }
    wrong_clocks |= {
        id: [_describe_clock_error(error)] for id, error in clock_errors.items()
    }
    quiet_since = {
        device: max(since, contacts[device.id] or since)
        for device, since in expected_since.items()
        if since and device.key_hash and device.id not in clock_errors
    }
    timeouts = _select_timeouts(scope, quiet_since, contacts)
    silences: dict[UUID, list[AlertCandidate]] = {
        device.id: [] for device in expected_since
    }
    for device, since in quiet_since.items():
        if get_utc_now() - since > timeouts[device.id]:
            silences[device.id] = [_describe_silence(since, contacts[device.id])]
    reconcile_alerts(scope, AlertKind.SILENT_DEVICE, silences)
    reconcile_alerts(scope, AlertKind.WRONG_CLOCK, wrong_clocks)


def _select_timeouts(
    scope: TenantSession,
    quiet_since: Mapping[Device, datetime],
    contacts: Mapping[UUID, datetime | None],
) -> dict[UUID, timedelta]:
    """Return how long each device may be silent, from how it has been sending."""

    def list_quiet_ids(
        stream: Stream, shortest: timedelta, longest: timedelta
    ) -> list[UUID]:
        return [
            device.id
            for device, since in quiet_since.items()
            if device.stream is stream
            and contacts[device.id]
            and shortest < get_utc_now() - since <= longest
        ]

    hub_ids = list_quiet_ids(
        Stream.ROOMS, HEARTBEAT_TIMEOUT, SILENCE_TIMEOUTS[Stream.ROOMS]
    )
    log_ids = list_quiet_ids(
        Stream.MOTION, SILENCE_TIMEOUTS[Stream.MOTION], TOTALS_TIMEOUT
    )
    return (
        {device.id: SILENCE_TIMEOUTS[device.stream] for device in quiet_since}
        | dict.fromkeys(find_heartbeat_senders(scope, hub_ids), HEARTBEAT_TIMEOUT)
        | dict.fromkeys(_iter_totals_senders(scope, log_ids), TOTALS_TIMEOUT)
    )


def _iter_totals_senders(
    scope: TenantSession, device_ids: Collection[UUID]
) -> Iterator[UUID]:
    if not device_ids:
        return
    start_us = to_us(get_utc_now() - TOTALS_TIMEOUT) - 3 * DAY_US
    max_step_us = round(MAX_STEP_S * SECOND_US)
    for id, samples in read_sparse_streams(
        scope, device_ids, start_us, max_step_us
    ).items():
        steps_us = np.diff(np.unique(samples.time_us))
        if (
            "people" not in samples.numbers
            and len(steps_us)
            and steps_us.min() > max_step_us
        ):
            yield id


def _describe_silence(
    quiet_since: datetime, last_contact_at: datetime | None
) -> AlertCandidate:
    summary = (
        "Has stopped sending. Check its power and network."
        if last_contact_at
        else "Has never sent anything. Check its address and key."
    )
    return AlertCandidate(
        severity=Severity.LOW,
        summary=summary,
        started_at=quiet_since,
        last_true_at=get_utc_now(),
    )


def _describe_clock_error(error: ClockError) -> AlertCandidate:
    minutes = round(error.ahead_s / 60)
    fault = (
        f"about {minutes} minutes fast"
        if 0 < minutes < 24 * 60
        else "set to the wrong date"
    )
    return AlertCandidate(
        severity=Severity.LOW,
        summary=f"Its clock is {fault}, so its data is refused. Set its clock.",
        started_at=error.since,
        last_true_at=get_utc_now(),
    )


def _describe_clock_offset(offset: ClockOffset) -> AlertCandidate:
    return AlertCandidate(
        severity=Severity.LOW,
        summary=f"Its clock is {offset.describe()}, so visits cannot be checked "
        "with it. Set its clock.",
        started_at=from_us(offset.start_us),
        last_true_at=get_utc_now(),
    )


def get_device_faults(scope: TenantSession) -> dict[UUID, str]:
    """Return each faulty device's most serious fault, even if it was answered."""
    query = select(Alert.subject_id, Alert.kind, Alert.summary)
    alerts = scope.session.execute(
        query.where(Alert.is_ongoing, Alert.kind.in_(DEVICE_KINDS))
    )
    by_priority = sorted(alerts, key=lambda alert: -DEVICE_KINDS.index(alert.kind))
    return {alert.subject_id: alert.summary for alert in by_priority}


def get_silent_device_ids(scope: TenantSession) -> set[UUID]:
    return set(scope.all(select_silent_devices()))
