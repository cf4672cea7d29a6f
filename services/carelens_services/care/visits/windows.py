"""Allocates a caregiver's time to visits. Each second counts for one visit only."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import func, select

from carelens.core.clock import to_us
from carelens_services.care.access.service import is_same_home
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.platform.database.tenancy import TenantSession

MAX_VISIT_DURATION = timedelta(hours=24)
_AUTO_CHECK_OUT_DELAY = timedelta(hours=1)
# A check-out within this time after the next check-in is not treated as an overlap.
_OVERLAP_TOLERANCE = timedelta(minutes=1)
# Phones tapped on the way between neighbouring homes overlap by a few minutes.
_TWO_HOMES_TOLERANCE = timedelta(minutes=5)
# Upper bound on an attendance's duration, which limits every search by check-in time.
_MAX_ATTENDANCE_DURATION = 2 * MAX_VISIT_DURATION
ATTENDANCE_END = func.coalesce(Attendance.checked_out_at, Attendance.auto_check_out_at)


@dataclass(frozen=True)
class AttendanceWindow:
    """The intervals allocated to one attendance.

    `is_shared` is true if part of the attendance was allocated to a visit with a later
    check-in.
    """

    intervals_us: Sequence[tuple[int, int]]
    is_shared: bool


def list_attendances_during(
    scope: TenantSession, caregiver_id: UUID, start: datetime, end: datetime
) -> Sequence[Attendance]:
    """Return the caregiver's attendances that overlap or touch `start` to `end`, in
    check-in order.
    """
    return scope.all(
        select(Attendance)
        .where(
            Attendance.caregiver_id == caregiver_id,
            Attendance.checked_in_at.between(start - _MAX_ATTENDANCE_DURATION, end),
            start <= ATTENDANCE_END,
        )
        .order_by(Attendance.checked_in_at, Attendance.id)
    )


def set_auto_check_out(
    scope: TenantSession, visit: Visit, attendance: Attendance
) -> None:
    """Set `auto_check_out_at`, or `overran` if there is a check-out.

    The automatic check-out is at the next check-in or an hour after the planned end,
    whichever is earlier.
    """
    start = attendance.checked_in_at
    attendance.auto_check_out_at, attendance.overran = None, False
    if start is None:
        return
    planned_end = visit.ends_at
    if start >= planned_end:
        planned_end = start + (visit.ends_at - visit.starts_at)
    next_check_in = scope.first(
        select(Attendance.checked_in_at)
        .filter_by(caregiver_id=attendance.caregiver_id)
        .where(Attendance.checked_in_at > start)
        .order_by(Attendance.checked_in_at)
    )
    deadline = planned_end + _AUTO_CHECK_OUT_DELAY
    auto_check_out_at = min(deadline, next_check_in or deadline)
    if attendance.checked_out_at:
        attendance.overran = (
            attendance.checked_out_at
            > max(auto_check_out_at, planned_end) + _OVERLAP_TOLERANCE
        )
    else:
        attendance.auto_check_out_at = auto_check_out_at


def compute_attendance_window(
    scope: TenantSession, attendance: Attendance
) -> AttendanceWindow:
    start, end = attendance.checked_in_at, attendance.ends_at
    if start is None or end is None:
        return AttendanceWindow([], is_shared=False)
    overlapping_attendances = list(
        list_attendances_during(scope, attendance.caregiver_id, start, end)
    )
    segments, segment_start = [], start
    for later_attendance in overlapping_attendances[
        overlapping_attendances.index(attendance) + 1 :
    ]:
        if later_attendance.checked_in_at and later_attendance.ends_at:
            segments.append((segment_start, min(later_attendance.checked_in_at, end)))
            segment_start = max(segment_start, later_attendance.ends_at)
    segments.append((segment_start, end))
    allocated_intervals = [(first, last) for first, last in segments if first < last]
    allocated_duration = sum(
        (last - first for first, last in allocated_intervals), timedelta()
    )
    is_shared = end - start - allocated_duration > _OVERLAP_TOLERANCE
    return AttendanceWindow(
        [(to_us(first), to_us(last)) for first, last in allocated_intervals], is_shared
    )


def is_at_two_homes(scope: TenantSession, visit: Visit, attendance: Attendance) -> bool:
    """Return whether the attendance overlaps the caregiver's time at another home.

    Residents with the same address share a home.
    """
    start, end = attendance.checked_in_at, attendance.ends_at
    if start is None or end is None:
        return False
    for other in list_attendances_during(scope, attendance.caregiver_id, start, end):
        overlap = min(end, other.ends_at or end) - max(
            start, other.checked_in_at or start
        )
        if overlap > _TWO_HOMES_TOLERANCE:
            other_visit = scope.get(Visit, other.visit_id)
            if not is_same_home(visit.resident, other_visit.resident):
                return True
    return False
