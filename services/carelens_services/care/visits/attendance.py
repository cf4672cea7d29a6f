"""Check-in, check-out and task self-reports.

A client event may arrive late or twice.
"""

from datetime import UTC, datetime, time, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import MAX_CLOCK_LEAD, get_utc_now, to_us
from carelens.core.errors import InputError
from carelens_services.care.policy.service import get_visit_policy
from carelens_services.care.visits import home_checks, taps
from carelens_services.care.visits.declined_care import report_declined_care
from carelens_services.care.visits.evidence import set_finding
from carelens_services.care.visits.models import Attendance, Visit, VisitTask
from carelens_services.care.visits.schemas import (
    ClientEvent,
    LocatedClientEvent,
    SelfReportEvent,
)
from carelens_services.care.visits.service import check_unlocked, lock_visits
from carelens_services.care.visits.states import (
    EvidenceSource,
    Stage,
    TapKind,
    TaskSelfReport,
)
from carelens_services.care.visits.status import apply_current_time
from carelens_services.care.visits.windows import (
    MAX_VISIT_DURATION,
    is_at_two_homes,
    list_attendances_during,
    set_auto_check_out,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.schemas import to_utc

# A check-in further than this from the planned time is for another day's visit.
MAX_CHECK_IN_OFFSET = timedelta(hours=12)
_ONE_DAY = timedelta(days=1)
# Visits planned further apart than this cannot have overlapping or adjacent
# attendances.
_MAX_NEIGHBOUR_GAP = timedelta(days=4)


def lock_visit_and_neighbours(
    scope: TenantSession, visit_id: UUID, caregiver_id: UUID
) -> Visit:
    """Lock and return the visit.

    Also lock each other visit that may gain or lose the caregiver's time.
    """
    if day := scope.first(select(Visit.day).filter_by(id=visit_id)):
        days = (
            day - _MAX_NEIGHBOUR_GAP,
            min(day + _MAX_NEIGHBOUR_GAP, get_utc_now().date() + 2 * _ONE_DAY),
        )
        # Include visits without a check-in, because a concurrent request may add one.
        since = datetime.combine(days[0] - _ONE_DAY, time(), UTC)
        caregiver_visit_ids = select(Attendance.visit_id).where(
            Attendance.caregiver_id == caregiver_id,
            Attendance.checked_in_at.is_(None) | (Attendance.checked_in_at > since),
        )
        neighbour_ids = select(Visit.id).where(
            Visit.day.between(*days), Visit.id.in_(caregiver_visit_ids)
        )
        visit_ids = [visit_id, *scope.all(neighbour_ids)]
        lock_visits(scope, select(Visit).where(Visit.id.in_(visit_ids)))
    return scope.get(Visit, visit_id)


def check_in(
    scope: TenantSession,
    visit: Visit,
    attendance: Attendance,
    event: LocatedClientEvent,
) -> None:
    """Record the first check-in. No check of its evidence refuses it.

    Delivered care counts even if the visit has since been cancelled. A repeated
    check-in during the stay can add the door code.
    """
    event_time = _compute_event_time(event, visit)
    if _accept_tap(scope, visit, attendance, TapKind.CHECK_IN, event_time):
        set_attendance_times(scope, visit, attendance, event_time, None)
        attendance.check_in_place = _get_consented_position(event, attendance)
        home_checks.check_location(scope, visit, attendance)
    is_during_stay = attendance.ends_at and event_time <= attendance.ends_at
    if event.door_code.strip() and is_during_stay and not visit.period_id:
        home_checks.check_door_code(
            scope, visit, attendance, event.door_code, event_time
        )


def check_out(
    scope: TenantSession,
    visit: Visit,
    attendance: Attendance,
    event: LocatedClientEvent,
) -> None:
    if attendance.checked_in_at is None and not visit.period_id:
        raise ConflictError("Check in first.")
    event_time = _compute_event_time(event, visit)
    is_accepted = _accept_tap(scope, visit, attendance, TapKind.CHECK_OUT, event_time)
    if is_accepted and attendance.checked_in_at:
        set_attendance_times(
            scope, visit, attendance, attendance.checked_in_at, event_time
        )
        attendance.check_out_place = _get_consented_position(event, attendance)
        home_checks.check_location(scope, visit, attendance)


def _accept_tap(
    scope: TenantSession,
    visit: Visit,
    attendance: Attendance,
    kind: TapKind,
    event_time: datetime,
) -> bool:
    """Log the tap, and return whether it sets the attendance's time.

    A tap never replaces a time that a coordinator has set or approved. It is logged as
    unapplied instead, which returns the visit to review.
    """
    is_check_in = kind is TapKind.CHECK_IN
    recorded_time = (
        attendance.checked_in_at if is_check_in else attendance.checked_out_at
    )
    is_own_time = recorded_time and (
        not attendance.times_corrected
        or any(tap.kind is kind for tap in taps.list_effective_taps(attendance))
    )
    if is_own_time or taps.is_repeated_tap(attendance, kind, event_time):
        return False
    _check_not_future(event_time)
    precedes_corrected_check_in = (
        attendance.times_corrected
        and attendance.checked_in_at
        and event_time < attendance.checked_in_at
    )
    is_applied = not (recorded_time or visit.period_id or precedes_corrected_check_in)
    is_delayed = _is_delayed(scope, event_time)
    taps.record_tap(
        attendance, kind, event_time, is_delayed=is_delayed, is_applied=is_applied
    )
    return is_applied


def _is_delayed(scope: TenantSession, event_time: datetime) -> bool:
    max_delay = timedelta(minutes=get_visit_policy(scope).max_tap_delay_minutes)
    return get_utc_now() - event_time > max_delay


def _check_not_future(event_time: datetime) -> None:
    if event_time > get_utc_now() + MAX_CLOCK_LEAD:
        raise InputError("is in the future", field="at")


def mark_task(
    scope: TenantSession,
    visit: Visit,
    attendance: Attendance,
    task: VisitTask,
    event: SelfReportEvent,
) -> None:
    """Set the task's self-report.

    The event with the latest time wins, regardless of arrival order. A mark that
    arrives long after its own time or the end of the stay is logged as delayed.
    """
    event_time = _compute_event_time(event, visit)
    _check_not_future(event_time)
    if task.mark is event.mark or (task.marked_at and task.marked_at > event_time):
        return
    check_unlocked(visit)
    if not visit.present:
        raise ConflictError("Check in first.")
    previous_mark = task.mark
    task.mark, task.marked_at, task.is_from_roster = event.mark, event_time, False
    if TaskSelfReport.DECLINED in (previous_mark, task.mark):
        report_declined_care(scope, visit.resident)
    if _is_delayed(scope, min(event_time, attendance.ends_at or event_time)):
        taps.record_tap(
            attendance, TapKind.MARK, event_time, is_delayed=True, task=task.task
        )


def set_attendance_times(
    scope: TenantSession,
    visit: Visit,
    attendance: Attendance,
    start: datetime,
    end: datetime | None,
) -> None:
    """Set the attendance's times, and request an audit of this visit and of any other
    that gains or loses time.
    """
    _check_times(visit, start, end)
    visit.cancellation, visit.cancellation_note = None, ""
    attendance.min_stay_percent = get_visit_policy(scope).min_stay_percent
    if not visit.period_id:
        set_finding(attendance, EvidenceSource.HOME_SENSORS, None)
    _replace_times(scope, visit, attendance, start, end)


def undo_check_in(scope: TenantSession, visit: Visit, attendance: Attendance) -> None:
    attendance.check_in_place = attendance.check_out_place = None
    attendance.sources, attendance.overlaps_other_home = {}, False
    attendance.times_corrected = attendance.is_from_roster = False
    taps.undo_taps(attendance)
    if visit.present == [attendance]:
        visit.has_audit_failed = False
        visit.audit_id = visit.audit_inputs = None
        for task in visit.tasks:
            task.mark = task.marked_at = task.verdict = task.judged_at = None
            task.seconds, task.explanation = None, ""
        report_declined_care(scope, visit.resident)
    _replace_times(scope, visit, attendance, None, None)
    request_audit(scope, visit)


def _replace_times(
    scope: TenantSession,
    visit: Visit,
    attendance: Attendance,
    start: datetime | None,
    end: datetime | None,
) -> None:
    changed_times = [attendance.checked_in_at, attendance.ends_at, start]
    attendance.checked_in_at, attendance.checked_out_at = start, end
    set_auto_check_out(scope, visit, attendance)
    timestamps = [
        timestamp for timestamp in (*changed_times, attendance.ends_at) if timestamp
    ]
    affected_pairs = [
        (scope.get(Visit, affected_attendance.visit_id, lock=True), affected_attendance)
        for affected_attendance in list_attendances_during(
            scope, attendance.caregiver_id, min(timestamps), max(timestamps)
        )
    ]
    for affected_visit, affected_attendance in affected_pairs:
        set_auto_check_out(scope, affected_visit, affected_attendance)
    for affected_visit, affected_attendance in affected_pairs:
        affected_attendance.overlaps_other_home = is_at_two_homes(
            scope, affected_visit, affected_attendance
        )
        request_audit(scope, affected_visit)


def request_audit(scope: TenantSession, visit: Visit) -> None:
    apply_current_time(scope, [visit])
    if not visit.present or visit.stage is Stage.UNDER_WAY:
        return
    request_job(scope, JobKind.AUDIT_VISIT, visit.id)
    # Movement in the home during a visit includes the caregiver's, so rescore the
    # resident.
    times = [
        (attendance.checked_in_at, attendance.ends_at) for attendance in visit.present
    ]
    times_us = [to_us(timestamp) for pair in times for timestamp in pair if timestamp]
    interval = {"start_us": min(times_us), "end_us": max(times_us) + 1}
    for kind in (
        JobKind.SCORE_WEAKNESS,
        JobKind.SCORE_HOME,
        JobKind.CHECK_HOME_SENSORS,
    ):
        request_job(scope, kind, visit.resident_id, delay_s=5, **interval)


def _check_times(visit: Visit, start: datetime, end: datetime | None) -> None:
    earliest, latest = (
        visit.starts_at - MAX_CHECK_IN_OFFSET,
        visit.ends_at + MAX_CHECK_IN_OFFSET,
    )
    if not earliest <= start <= latest:
        message = "The check-in is over 12 hours from this visit's planned time."
        raise InputError(message)
    if end and not start <= end <= start + MAX_VISIT_DURATION + MAX_CHECK_IN_OFFSET:
        raise InputError("The check-out must follow the check-in, within 36 hours.")
    if (end or start) > get_utc_now() + MAX_CLOCK_LEAD:
        raise InputError("That time is in the future.")


def _compute_event_time(event: ClientEvent, visit: Visit) -> datetime:
    if event.at is None:
        return get_utc_now()
    zone = visit.resident.zone
    clock_error = (
        to_utc(event.sent_at, zone) - get_utc_now() if event.sent_at else timedelta()
    )
    return to_utc(event.at, zone) - clock_error


def _get_consented_position(
    event: LocatedClientEvent, attendance: Attendance
) -> dict[str, Any] | None:
    has_consent = attendance.caregiver.shares_location
    return event.place.model_dump() if event.place and has_consent else None
