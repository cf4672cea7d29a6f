"""Finds the visits of a caregiver who is off, or is due at two homes at once."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import Row, func, select
from sqlalchemy.orm import lazyload

from carelens_services.care.absences.cover import find_absence
from carelens_services.care.absences.models import Absence
from carelens_services.care.access.service import is_same_home
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.platform.database.tenancy import TenantSession

_ONE_DAY = timedelta(days=1)


def find_clashes(
    scope: TenantSession, first_day: date, last_day: date, absences: Sequence[Absence]
) -> dict[UUID, list[str]]:
    """Describe the clashes of each visit in these days, by visit id in time order."""
    # A night visit on a neighbouring day can clash with one in these days.
    rows = _list_candidates(scope, first_day - _ONE_DAY, last_day + _ONE_DAY, absences)
    is_visited = Resident.id.in_({row.resident_id for row in rows})
    resident_query = select(Resident).options(lazyload("*")).where(is_visited)
    residents = {resident.id: resident for resident in scope.all(resident_query)}
    clashes: defaultdict[UUID, list[str]] = defaultdict(list)
    ongoing_rows: defaultdict[UUID, list[Row[*tuple[Any, ...]]]] = defaultdict(list)
    for row in rows:
        if not row.checked_in_at and find_absence(absences, row.caregiver_id, row.day):
            clashes[row.id].append(f"{row.name} is off")
        overlapping_rows = [
            other
            for other in ongoing_rows[row.caregiver_id]
            if other.ends_at > row.starts_at
        ]
        for other in overlapping_rows:
            resident, other_resident = (
                residents[row.resident_id],
                residents[other.resident_id],
            )
            if resident is other_resident or not is_same_home(resident, other_resident):
                clashes[row.id].append(
                    f"{row.name} is also due at {other_resident.name}"
                )
                clashes[other.id].append(f"{row.name} is also due at {resident.name}")
        ongoing_rows[row.caregiver_id] = [*overlapping_rows, row]
    return {
        row.id: clashes[row.id]
        for row in rows
        if row.id in clashes and first_day <= row.day <= last_day
    }


def _list_candidates(
    scope: TenantSession, first_day: date, last_day: date, absences: Sequence[Absence]
) -> Sequence[Row[*tuple[Any, ...]]]:
    """Return the attendances that overlap another or whose caregiver has an absence."""
    window: dict[str, Any] = {
        "partition_by": Attendance.caregiver_id,
        "order_by": (Visit.starts_at, Visit.id),
    }
    attendances = (
        select(Visit.id, Visit.day, Visit.starts_at, Visit.ends_at, Visit.resident_id)
        .add_columns(
            Attendance.caregiver_id,
            Attendance.checked_in_at,
            func.max(Visit.ends_at)
            .over(rows=(None, -1), **window)
            .label("previous_end"),
            func.lead(Visit.starts_at).over(**window).label("next_start"),
        )
        .join(Attendance, Attendance.visit_id == Visit.id)
        .where(Visit.day.between(first_day, last_day), Visit.cancellation.is_(None))
        .subquery()
    )
    row = attendances.c
    query = (
        select(row.id, row.day, row.starts_at, row.ends_at, row.resident_id)
        .add_columns(row.caregiver_id, row.checked_in_at, Caregiver.name)
        .join(Caregiver, Caregiver.id == row.caregiver_id)
        .where(
            (row.previous_end > row.starts_at)
            | (row.next_start < row.ends_at)
            | row.caregiver_id.in_({absence.caregiver_id for absence in absences})
        )
        .order_by(row.starts_at, row.id)
    )
    return scope.session.execute(query).all()
