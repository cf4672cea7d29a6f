"""Lists the visits that a change of plan would affect, by trying the change."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens_services.care.plans.models import CarePlan
from carelens_services.care.plans.schemas import AffectedVisit, VisitEffect
from carelens_services.care.visits.models import Visit
from carelens_services.care.visits.states import Cancellation
from carelens_services.platform.database.tenancy import TenantSession


@dataclass(frozen=True)
class _VisitSnapshot:
    day: date
    plan_id: UUID | None
    is_arranged_by_hand: bool
    description: str


def preview_change(
    scope: TenantSession, plan: CarePlan, apply_change: Callable[[], None]
) -> list[AffectedVisit]:
    """Call `apply_change` in a savepoint, compare the visits, and roll it back."""
    before = _snapshot_visits(scope, plan.resident_id)
    savepoint = scope.session.begin_nested()
    try:
        apply_change()
        after = _snapshot_visits(scope, plan.resident_id)
    finally:
        savepoint.rollback()
    affected_visits = []
    for id, snapshot in (before | after).items():
        old, new = before.get(id), after.get(id)
        if old is None or new is None:
            effect = VisitEffect.ADDED if new else VisitEffect.REMOVED
        elif old.description != new.description:
            effect = VisitEffect.CHANGED
        elif new.is_arranged_by_hand and new.plan_id == plan.id:
            effect = VisitEffect.KEPT
        else:
            continue
        affected_visits.append(
            AffectedVisit(
                day=snapshot.day,
                effect=effect,
                is_arranged_by_hand=snapshot.is_arranged_by_hand,
                before=old.description if old else None,
                after=new.description if new else None,
            )
        )
    return sorted(affected_visits, key=lambda visit: visit.day)


def _snapshot_visits(
    scope: TenantSession, resident_id: UUID
) -> dict[UUID, _VisitSnapshot]:
    coming_visits = select(Visit).where(
        Visit.resident_id == resident_id,
        Visit.ends_at > get_utc_now(),
        Visit.cancellation.is_(None) | (Visit.cancellation == Cancellation.NOT_AT_HOME),
    )
    return {
        visit.id: _VisitSnapshot(
            visit.day, visit.plan_id, visit.rearranged, _describe_visit(visit)
        )
        for visit in scope.all(coming_visits)
    }


def _describe_visit(visit: Visit) -> str:
    start, end = (
        timestamp.astimezone(visit.resident.zone)
        for timestamp in (visit.starts_at, visit.ends_at)
    )
    names = sorted(attendance.caregiver.name for attendance in visit.attendances)
    tasks = sorted(
        f"{task.name} ({task.min_seconds / 60:g} min)"
        if task.min_seconds
        else task.name
        for task in visit.tasks
    )
    caregivers, task_list = " and ".join(names) or "unassigned", ", ".join(tasks)
    return f"{start:%H:%M}–{end:%H:%M}, {caregivers}: {task_list or 'no tasks'}"
