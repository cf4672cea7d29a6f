"""Alerts the clinician when a resident declines medication or other essential care."""

from datetime import timedelta

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens_services.care.visits.models import Visit, VisitTask
from carelens_services.care.visits.states import TaskSelfReport
from carelens_services.organisation.alerts.kinds import AlertKind
from carelens_services.organisation.alerts.models import Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alert,
)
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession

# A refusal sustains its unanswered alert for this long.
_HISTORY_PERIOD = timedelta(days=90)
_REPEAT_PERIOD = timedelta(days=7)


def report_declined_care(scope: TenantSession, resident: Resident) -> None:
    """Match the resident's alert to their declined tasks, also after a correction."""
    # The lock serialises concurrent marks, which would each open an alert.
    scope.get(Resident, resident.id, lock=True)
    tasks = scope.all(
        select(VisitTask)
        .join(Visit, Visit.id == VisitTask.visit_id)
        .where(
            Visit.resident_id == resident.id,
            Visit.day >= (get_utc_now() - _HISTORY_PERIOD).date(),
            VisitTask.mark == TaskSelfReport.DECLINED,
            VisitTask.essential | (VisitTask.task == "medication"),
        )
    )
    refusals = [(task, task.marked_at) for task in tasks if task.marked_at]
    candidates = []
    for task, declined_at in refusals:
        local_time = declined_at.astimezone(resident.zone)
        summary = f"Declined {task.name.lower()} on {local_time:%d %b at %H:%M %Z}."
        repeat_count = sum(
            other.task == task.task
            and declined_at - _REPEAT_PERIOD < other_time <= declined_at
            for other, other_time in refusals
        )
        if repeat_count > 1:
            summary += f" That is {repeat_count} times in {_REPEAT_PERIOD.days} days."
        candidates.append(
            AlertCandidate(
                severity=Severity.HIGH,
                summary=summary,
                started_at=declined_at,
                last_true_at=declined_at,
                is_ongoing=False,
            )
        )
    reconcile_alert(scope, resident.id, AlertKind.DECLINED_CARE, candidates)
