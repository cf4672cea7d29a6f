"""Actual times and task ticks from a rostering system, marked with that source."""

from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_services.care.imports.schemas import Actuals, RosterAttendance
from carelens_services.care.tasks.service import (
    TaskCatalogue,
    get_task_catalogue,
    to_task_key,
)
from carelens_services.care.visits.attendance import (
    lock_visit_and_neighbours,
    set_attendance_times,
)
from carelens_services.care.visits.declined_care import report_declined_care
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.care.visits.service import check_unlocked, set_caregivers
from carelens_services.care.visits.visibility import get_attendance
from carelens_services.organisation.people.models import Caregiver
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError, NotFoundError
from carelens_services.platform.schemas import to_utc


def find_task_key(tasks: TaskCatalogue, name: str) -> str:
    for task in tasks.values():
        if to_task_key(name) in (task.key, to_task_key(task.name)):
            return task.key
    raise InputError(f"{name!r} is not in the catalogue", field="tasks")


def report_attendance(scope: TenantSession, report: RosterAttendance) -> bool:
    """Apply `report`, and return whether it changed anything."""
    visit = _find_row(scope, Visit, report.visit)
    if report.caregiver is None:
        visit = scope.get(Visit, visit.id, lock=True)
        attendances = visit.attendances
    else:
        caregiver = _find_row(scope, Caregiver, report.caregiver)
        visit = lock_visit_and_neighbours(scope, visit.id, caregiver.id)
        _assign_cover(visit, caregiver)
        attendances = [get_attendance(visit, caregiver.id)]
    return apply_actuals(scope, visit, attendances, report, get_task_catalogue(scope))


def apply_actuals(
    scope: TenantSession,
    visit: Visit,
    attendances: Sequence[Attendance],
    actuals: Actuals,
    tasks: TaskCatalogue,
) -> bool:
    """Set the times and ticks, and return whether any changed.

    Raise ConflictError rather than replace what a person has recorded or approved.
    """
    if not attendances:
        raise InputError("is needed, because nobody is assigned", field="caregiver")
    zone = visit.resident.zone
    start = to_utc(actuals.checked_in_at, zone)
    end = to_utc(actuals.checked_out_at, zone) if actuals.checked_out_at else None
    marks = {find_task_key(tasks, name): mark for name, mark in actuals.tasks.items()}
    if unplanned_keys := marks.keys() - {task.task for task in visit.tasks}:
        raise InputError(
            f"{min(unplanned_keys)!r} is not planned for this visit", field="tasks"
        )
    # A check-in that is sent again after the check-out keeps the check-out.
    changed_attendances = [
        row
        for row in attendances
        if row.checked_in_at != start or end not in (None, row.checked_out_at)
    ]
    changed_tasks = [
        task for task in visit.tasks if marks.get(task.task, task.mark) is not task.mark
    ]
    if not (changed_attendances or changed_tasks):
        return False
    check_unlocked(visit)
    if any(
        row.times_corrected or (row.checked_in_at and not row.is_from_roster)
        for row in changed_attendances
    ):
        raise ConflictError("Its times were recorded in Carelens.")
    if any(task.mark and not task.is_from_roster for task in changed_tasks):
        raise ConflictError("Its tasks were ticked in Carelens.")
    for attendance in changed_attendances:
        attendance.is_from_roster = True
        set_attendance_times(
            scope, visit, attendance, start, end or attendance.checked_out_at
        )
    for task in changed_tasks:
        task.mark, task.marked_at, task.is_from_roster = (
            marks[task.task],
            end or get_utc_now(),
            True,
        )
    if changed_tasks:
        report_declined_care(scope, visit.resident)
    return True


def _find_row[Row: (Visit, Caregiver)](
    scope: TenantSession, table: type[Row], id: str
) -> Row:
    if row := scope.first(select(table).filter_by(external_id=id)):
        return row
    with suppress(ValueError):
        return scope.get(table, UUID(id))
    raise NotFoundError(f"No {table.__name__.lower()} has the id {id!r}.")


def _assign_cover(visit: Visit, caregiver: Caregiver) -> None:
    """Assign `caregiver`, in place of a lone colleague who has not attended."""
    assigned = [attendance.caregiver for attendance in visit.attendances]
    if caregiver not in assigned:
        check_unlocked(visit)
        is_replacement = len(assigned) == 1 and not visit.has_history
        set_caregivers(visit, [caregiver] if is_replacement else [*assigned, caregiver])
