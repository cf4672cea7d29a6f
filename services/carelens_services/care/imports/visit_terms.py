"""What a schedule says of a visit, in a form that can be compared."""

import hashlib
from dataclasses import dataclass
from datetime import date, datetime
from uuid import UUID

from carelens_services.care.imports.schedule_rows import ScheduleEntry
from carelens_services.care.visits.models import Visit
from carelens_services.care.visits.schemas import NewVisit
from carelens_services.care.visits.states import Cancellation
from carelens_services.platform.schemas import to_utc


@dataclass(frozen=True)
class VisitTerms:
    resident_id: UUID
    starts_at: datetime
    ends_at: datetime
    caregiver_ids: frozenset[UUID]
    min_seconds_by_task: frozenset[tuple[str, int]]
    is_cancelled: bool

    @staticmethod
    def from_visit(visit: Visit) -> VisitTerms:
        return VisitTerms(
            visit.resident.id,
            visit.starts_at,
            visit.ends_at,
            frozenset(attendance.caregiver_id for attendance in visit.attendances),
            frozenset((task.task, round(task.min_seconds)) for task in visit.tasks),
            visit.cancellation is Cancellation.COORDINATOR,
        )

    def compute_digest(self) -> bytes:
        parts = [
            self.resident_id.hex,
            f"{self.starts_at.timestamp():.0f} {self.ends_at.timestamp():.0f}",
            *sorted(caregiver_id.hex for caregiver_id in self.caregiver_ids),
            *sorted(f"{task}={seconds}" for task, seconds in self.min_seconds_by_task),
            "cancelled" if self.is_cancelled else "planned",
        ]
        return hashlib.sha256("\n".join(parts).encode()).digest()


@dataclass(frozen=True)
class VisitRow:
    entry: ScheduleEntry
    new_visit: NewVisit
    terms: VisitTerms

    @staticmethod
    def from_entry(entry: ScheduleEntry, new_visit: NewVisit) -> VisitRow:
        terms = VisitTerms(
            entry.resident.id,
            to_utc(new_visit.starts_at, entry.resident.zone),
            to_utc(new_visit.ends_at, entry.resident.zone),
            frozenset(new_visit.caregiver_ids),
            frozenset(
                (task.task, round(task.min_minutes * 60)) for task in new_visit.tasks
            ),
            entry.is_cancelled,
        )
        return VisitRow(entry, new_visit, terms)

    @property
    def day(self) -> date:
        return self.new_visit.starts_at.date()
