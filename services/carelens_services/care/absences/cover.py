"""Finds who works in place of an absent caregiver."""

from collections.abc import Iterable, Sequence
from datetime import date
from uuid import UUID

from sqlalchemy import select

from carelens_services.care.absences.models import Absence
from carelens_services.platform.database.tenancy import TenantSession


def list_absences(
    scope: TenantSession, first_day: date, last_day: date = date.max
) -> Sequence[Absence]:
    query = select(Absence).where(
        Absence.last_day >= first_day, Absence.first_day <= last_day
    )
    return scope.all(query.order_by(Absence.first_day, Absence.id))


def find_absence(
    absences: Iterable[Absence], caregiver_id: UUID, day: date
) -> Absence | None:
    matches = (
        absence
        for absence in absences
        if absence.caregiver_id == caregiver_id
        and absence.first_day <= day <= absence.last_day
    )
    return next(matches, None)


def find_working_caregiver_id(
    absences: Sequence[Absence], caregiver_id: UUID, day: date
) -> UUID | None:
    """Return `caregiver_id`, or else their first cover who is not off on `day`."""
    absent_ids = set()
    while absence := find_absence(absences, caregiver_id, day):
        absent_ids.add(caregiver_id)
        if absence.cover_id is None or absence.cover_id in absent_ids:
            return None
        caregiver_id = absence.cover_id
    return caregiver_id


def apply_cover(
    absences: Sequence[Absence], caregiver_ids: Iterable[UUID], day: date
) -> list[UUID]:
    working_ids = (find_working_caregiver_id(absences, id, day) for id in caregiver_ids)
    return list(dict.fromkeys(filter(None, working_ids)))
