"""Alerts for a camera that sends rows but can see nothing."""

from uuid import UUID

from carelens.core.clock import HOUR_US, MINUTE_US, from_us, get_utc_now, to_us
from carelens.core.streams import Stream
from carelens.engines.weakness.obstruction import find_blank_rows, find_obstructed_rows
from carelens.engines.weakness.presence import find_presence
from carelens_services.organisation.alerts.kinds import (
    AlertKind,
)
from carelens_services.organisation.alerts.models import Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alerts,
)
from carelens_services.organisation.people.models import Resident, ResidentStatus
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.telemetry.devices.assignments import list_assignments
from carelens_services.telemetry.samples.reading import read_samples

_RECENT_US = 2 * MINUTE_US


def check_cameras(context: JobContext) -> None:
    now_us = to_us(get_utc_now())
    with context.open_read_scope() as scope:
        if not (resident := scope.session.get(Resident, context.subject_id)):
            return
        cameras = list_assignments(
            scope, resident.id, Stream.MOTION, now_us, now_us + 1
        )
        candidates = {
            camera.device_id: findings
            for camera in cameras
            if (
                findings := _find_obstruction(scope, resident, camera.device_id, now_us)
            )
            is not None
        }
    if candidates:
        with context.open_write_scope() as scope:
            reconcile_alerts(scope, AlertKind.BLOCKED_CAMERA, candidates)


def _find_obstruction(
    scope: TenantSession, resident: Resident, device_id: UUID, now_us: int
) -> list[AlertCandidate] | None:
    """Return None if it is unknown: there are no recent rows, or it may be night."""
    presence = find_presence(
        read_samples(scope, device_id, now_us - _RECENT_US, now_us + 1)
    )
    if not len(presence.rows):
        return None
    is_at_home = resident.get_status(get_local_today(resident)) is ResidentStatus.HOME
    if not (is_at_home and find_blank_rows(presence).all()):
        return []
    presence = find_presence(
        read_samples(scope, device_id, now_us - HOUR_US, now_us + 1)
    )
    is_obstructed = find_obstructed_rows(presence, resident.zone)
    if not is_obstructed[-1]:
        return None
    return [
        AlertCandidate(
            severity=Severity.LOW,
            summary=(
                "It can see nothing. Check that its lens is clear and the room is lit."
            ),
            started_at=from_us(int(presence.rows.time_us[is_obstructed][0])),
            last_true_at=from_us(now_us),
        )
    ]
