"""ECOG ratings, weights, hospital visits and therapy cycles."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_services.health.assessments.models import (
    ClinicalRecord,
    HospitalVisit,
    Rating,
    TherapyCycle,
    Weight,
)
from carelens_services.health.assessments.updates import request_updates
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import NotFoundError
from carelens_services.platform.schemas import Schema

# With resident_id, these columns identify an entry.
_UNIQUE_KEYS: dict[type[ClinicalRecord], tuple[str, ...]] = {
    Rating: ("day", "rater"),
    Weight: ("day",),
    HospitalVisit: ("day", "planned"),
    TherapyCycle: ("day", "therapy"),
}


@dataclass(frozen=True)
class ClinicalRecords:
    """A resident's records, each list ordered by day."""

    ratings: Sequence[Rating]
    weights: Sequence[Weight]
    hospital_visits: Sequence[HospitalVisit]
    therapy_cycles: Sequence[TherapyCycle]


def read_records[Record: ClinicalRecord](
    scope: TenantSession, resident_id: UUID
) -> ClinicalRecords:
    def list_rows(table: type[Record]) -> Sequence[Record]:
        query = select(table).filter_by(resident_id=resident_id)
        return scope.all(query.order_by(table.day, table.changed_at))

    return ClinicalRecords(
        list_rows(Rating),
        list_rows(Weight),
        list_rows(HospitalVisit),
        list_rows(TherapyCycle),
    )


def save_record[Record: ClinicalRecord](
    scope: TenantSession, resident_id: UUID, table: type[Record], new: Schema
) -> Record:
    resident, values = scope.get(Resident, resident_id, lock=True), new.model_dump()
    _check_days(table, values, get_local_today(resident))
    key = {name: values[name] for name in _UNIQUE_KEYS[table]}
    record = scope.first(select(table).filter_by(resident_id=resident_id, **key))
    if record is None:
        record = scope.add(table(resident_id=resident_id, **values))
    elif any(getattr(record, name) != value for name, value in values.items()):
        for name, value in (values | {"changed_at": get_utc_now()}).items():
            setattr(record, name, value)
    request_updates(scope, resident_id)
    return record


def remove_record(scope: TenantSession, record_id: UUID) -> None:
    for table in _UNIQUE_KEYS:
        if record := scope.first(select(table).filter_by(id=record_id)):
            scope.session.delete(record)
            request_updates(scope, record.resident_id)
            return
    raise NotFoundError("No such record.")


def find_nearest[Record: ClinicalRecord](
    records: Sequence[Record], day: date, *, within_days: int
) -> Record | None:
    candidates = (row for row in records if abs((row.day - day).days) <= within_days)
    return min(candidates, key=lambda row: abs(row.day - day), default=None)


def _check_days(
    table: type[ClinicalRecord], values: dict[str, Any], today: date
) -> None:
    may_be_future = table is TherapyCycle or values.get("planned")
    if values["day"] > today and not may_be_future:
        raise InputError("is in the future", field="day")
    if (values.get("last_day") or values["day"]) < values["day"]:
        raise InputError("is before the first day", field="last_day")
