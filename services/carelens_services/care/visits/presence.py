"""Attendance intervals, for domains that must exclude the time of visits."""

from uuid import UUID

from sqlalchemy import Select, select

from carelens.core.clock import from_us, to_us
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.care.visits.windows import ATTENDANCE_END, MAX_VISIT_DURATION
from carelens_services.platform.database.tenancy import TenantSession


def list_visit_intervals(
    scope: TenantSession, resident_id: UUID, start_us: int, end_us: int
) -> list[tuple[int, int]]:
    """Return the intervals in which a caregiver was with the resident, in time order.

    They may overlap.
    """
    first_day = (from_us(start_us) - 3 * MAX_VISIT_DURATION).date()
    resident_attendances = (
        select(Attendance)
        .join(Visit, Visit.id == Attendance.visit_id)
        .where(Visit.resident_id == resident_id, Visit.day >= first_day)
    )
    return _list_intervals(scope, resident_attendances, start_us, end_us)


def list_working_intervals(
    scope: TenantSession, caregiver_id: UUID, start_us: int, end_us: int
) -> list[tuple[int, int]]:
    caregiver_attendances = select(Attendance).where(
        Attendance.caregiver_id == caregiver_id,
        Attendance.checked_in_at > from_us(start_us) - 3 * MAX_VISIT_DURATION,
    )
    return _list_intervals(scope, caregiver_attendances, start_us, end_us)


def _list_intervals(
    scope: TenantSession, attendances: Select[Attendance], start_us: int, end_us: int
) -> list[tuple[int, int]]:
    start, end = Attendance.checked_in_at, ATTENDANCE_END
    rows = scope.session.execute(
        attendances.with_only_columns(start, end)
        .where(start < from_us(end_us), end > from_us(start_us))
        .order_by(start)
    )
    return [
        (to_us(started_at), to_us(ended_at))
        for started_at, ended_at in rows
        if started_at and ended_at
    ]
