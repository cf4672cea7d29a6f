"""Updates visit statuses as time passes, independently of client events and samples."""

from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import Select, select

from carelens.core.clock import get_utc_now, to_us
from carelens.core.streams import Stream
from carelens_services.care.policy.service import get_visit_policy
from carelens_services.care.visits.attendance import request_audit
from carelens_services.care.visits.failed_audits import flag_failed_audits
from carelens_services.care.visits.models import LATE_THRESHOLD, Attendance, Visit
from carelens_services.care.visits.states import ReviewQueue, Stage
from carelens_services.care.visits.windows import MAX_VISIT_DURATION
from carelens_services.organisation.alerts.kinds import (
    AlertKind,
)
from carelens_services.organisation.alerts.models import Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    list_alerted_subjects,
    reconcile_alerts,
)
from carelens_services.organisation.people.models import ResidentStatus
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.devices.monitoring import report_silence

_MAX_UNATTENDED_AGE = timedelta(hours=12)


def watch_visits(context: JobContext) -> None:
    with context.open_final_scope() as scope:
        due_visits = (
            select(Visit)
            .where(Visit.next_refresh_at <= get_utc_now())
            .order_by(Visit.id)
        )
        for visit in scope.all(due_visits.with_for_update(key_share=True)):
            request_audit(scope, visit)
        flag_failed_audits(scope)
        _report_unattended_visits(scope)
        report_silence(scope, _find_wearable_start_times(scope))


def select_unattended_visits() -> Select[Visit]:
    """Select the recent overdue or missed visits with no check-in and no decision.

    The resident may still be waiting for these.
    """
    since = get_utc_now() - _MAX_UNATTENDED_AGE
    is_missed = (Visit.stage == Stage.OVER) & (Visit.review == ReviewQueue.QUEUE)
    return (
        select(Visit)
        .where(
            Visit.day >= (since - 2 * MAX_VISIT_DURATION).date(), Visit.ends_at > since
        )
        .where((Visit.stage == Stage.OVERDUE) | is_missed)
        .where(~Visit.attendances.any(Attendance.checked_in_at.is_not(None)))
        .order_by(Visit.starts_at)
    )


def _report_unattended_visits(scope: TenantSession) -> None:
    kind = AlertKind.UNATTENDED_VISIT
    candidates: dict[UUID, list[AlertCandidate]] = {
        resident_id: [] for resident_id in list_alerted_subjects(scope, kind)
    }
    is_expected = get_visit_policy(scope).expects_live_check_ins
    for visit in scope.all(select_unattended_visits()) if is_expected else ():
        resident = visit.resident
        if resident.get_status(get_local_today(resident)) is not ResidentStatus.HOME:
            continue
        local_start = visit.starts_at.astimezone(resident.zone)
        candidates[resident.id] = [
            AlertCandidate(
                severity=Severity.URGENT,
                summary=(
                    f"Nobody has checked in to the visit due at {local_start:%H:%M %Z}."
                ),
                visit_id=visit.id,
                started_at=visit.starts_at + LATE_THRESHOLD,
                last_true_at=get_utc_now(),
            )
        ]
    reconcile_alerts(scope, kind, candidates)


def _find_wearable_start_times(scope: TenantSession) -> dict[Device, datetime | None]:
    active_check_ins = scope.session.execute(
        select(Attendance.caregiver_id, Attendance.checked_in_at)
        .join(Visit, Visit.id == Attendance.visit_id)
        .where(Visit.next_refresh_at > get_utc_now(), Visit.stage == Stage.UNDER_WAY)
        .where(Attendance.auto_check_out_at > get_utc_now())
    )
    check_in_times = dict(active_check_ins.all())
    expected_since: dict[Device, datetime | None] = {}
    for device in scope.all(select(Device).filter_by(stream=Stream.IMU)):
        assignment = device.get_assignment_at(to_us(get_utc_now()))
        caregiver_id = assignment.caregiver_id if assignment else None
        expected_since[device] = (
            check_in_times.get(caregiver_id) if caregiver_id else None
        )
    return expected_since
