"""Inserts future visits as plain rows, many times faster than as objects.

Until it starts, a visit's status columns have their defaults. The flush hook first
derives them at `next_refresh_at`.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import insert

from carelens.core.clock import get_utc_now
from carelens_services.care.imports.models import ImportedVisit
from carelens_services.care.imports.visit_terms import VisitRow
from carelens_services.care.tasks.service import TaskCatalogue, validate_planned_tasks
from carelens_services.care.visits.models import Attendance, Visit, VisitTask
from carelens_services.care.visits.service import describe_planned_task
from carelens_services.care.visits.windows import MAX_VISIT_DURATION
from carelens_services.organisation.people.models import ResidentStatus
from carelens_services.platform.database.tenancy import TenantSession

# No approved period reaches this far ahead, in any time zone.
_MIN_LEAD = timedelta(days=2)


def can_insert_in_bulk(row: VisitRow, tasks: TaskCatalogue) -> bool:
    """Return whether `row` is a future visit to which no special rule applies."""
    terms = row.terms
    validate_planned_tasks(tasks, row.new_visit.tasks)
    return (
        row.entry.actuals is None
        and get_utc_now() + _MIN_LEAD
        < terms.starts_at
        < terms.ends_at
        <= terms.starts_at + MAX_VISIT_DURATION
        and row.entry.resident.get_status(row.day) is ResidentStatus.HOME
        and not any(caregiver.left_at for caregiver in row.entry.caregivers)
        and len(row.entry.caregivers) == len(terms.caregiver_ids)
    )


def insert_visits(
    scope: TenantSession, rows: Sequence[VisitRow], tasks: TaskCatalogue
) -> list[UUID]:
    records: defaultdict[Any, list[dict[str, Any]]] = defaultdict(list)
    for row in rows:
        id, terms = uuid4(), row.terms
        visit = {"resident_id": terms.resident_id, "day": row.day}
        records[Visit].append(
            visit
            | {
                "id": id,
                "external_id": row.entry.external_id,
                "place": row.entry.resident.address,
                "starts_at": terms.starts_at,
                "ends_at": terms.ends_at,
                "next_refresh_at": terms.starts_at,
            }
        )
        records[ImportedVisit].append(
            visit | {"visit_id": id, "terms_digest": terms.compute_digest()}
        )
        records[Attendance] += [
            {"visit_id": id, "caregiver_id": caregiver.id}
            for caregiver in row.entry.caregivers
        ]
        records[VisitTask] += [
            {"visit_id": id, "task": task.task, **describe_planned_task(tasks, task)}
            for task in row.new_visit.tasks
        ]
    for model, values in records.items():
        if values:
            statement = insert(model.__table__).values(
                organisation_id=scope.organisation_id
            )
            scope.session.connection().execute(statement, values)
    return [visit["id"] for visit in records[Visit]]
