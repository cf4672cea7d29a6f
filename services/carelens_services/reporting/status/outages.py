"""Tells staff when Carelens itself has stopped watching or notifying."""

from datetime import timedelta

from carelens.core.clock import get_utc_now
from carelens_services.organisation.accounts.models import Role, User
from carelens_services.organisation.alerts.delivery_health import (
    DeliveryHealth,
    assess_delivery,
)
from carelens_services.organisation.alerts.kinds import (
    AlertKind,
)
from carelens_services.organisation.alerts.models import (
    Severity,
)
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alert,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.kinds import Queue
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.operations.heartbeats import (
    SCHEDULER,
    list_stopped_services,
)
from carelens_services.platform.outbox.models import MAIL_SERVER
from carelens_services.platform.settings import Settings
from carelens_services.reporting.leavers.duties import count_uncovered_visits

_NOTICES = {
    SCHEDULER: (
        "Carelens has stopped its background work. No new data "
        "is checked and no alert is raised "
        "or sent. Tell your admin, and check on residents another way."
    ),
    Queue.SCORING: (
        "Carelens has stopped checking new data, so no alert "
        "is raised and results are out of "
        "date. Tell your admin, and check on residents another way."
    ),
    Queue.DELIVERY: (
        "Carelens has stopped sending messages, so alerts reach nobody "
        "unless they look here. Tell your admin."
    ),
}
# All services start together. The check waits for a second run after such a start.
_MAX_CHECK_GAP = timedelta(minutes=3)


def list_outage_notices(
    scope: TenantSession, user: User, settings: Settings
) -> list[str]:
    """Return the sentences that every page shows to staff while something is down."""
    stopped = list_stopped_services(scope.session)
    services = [SCHEDULER] if SCHEDULER in stopped else stopped
    notices = [_NOTICES[service] for service in services if service in _NOTICES]
    if delivery_notice := _build_delivery_notice(
        assess_delivery(scope, settings), user
    ):
        notices.append(delivery_notice)
    if user.may_act_as(Role.COORDINATOR) and (counts := count_uncovered_visits(scope)):
        notices.append(
            "Upcoming visits are assigned to someone who has left "
            f"({sum(counts.values())} in all). Arrange cover under Caregivers."
        )
    return notices


def _build_delivery_notice(health: DeliveryHealth, user: User) -> str:
    """Name the failures that affect `user`, or all of them to an admin."""
    is_admin = user.may_act_as(Role.ADMIN)
    remedy = "Settings shows why." if is_admin else "Tell your admin."
    if health.reaches_nobody:
        return f"Alerts are not reaching anyone, so keep watching Alerts. {remedy}"
    if any(failure.key == MAIL_SERVER for failure in health.failures):
        return f"No alert is being emailed, so keep watching Alerts. {remedy}"
    descriptions = [
        failure.description
        for failure in health.failures
        if is_admin or failure.user_id == user.id
    ]
    if not descriptions:
        return ""
    others = f" and {len(descriptions) - 3} more" if descriptions[3:] else ""
    return f"Alerts are not reaching {', '.join(descriptions[:3])}{others}. {remedy}"


def watch_workers(context: JobContext) -> None:
    """Alert the admins to a stopped scoring worker. It runs on the delivery queue."""
    with context.open_final_scope() as scope:
        last_run_at, current_time = (
            scope.get(Job, context.job_id).finished_at,
            get_utc_now(),
        )
        if last_run_at is None or current_time - last_run_at > _MAX_CHECK_GAP:
            return
        candidates = []
        if Queue.SCORING in list_stopped_services(scope.session):
            summary = (
                "The scoring worker has stopped, so no resident "
                "or visit is being checked. "
                "Start it with `carelens run worker scoring`."
            )
            candidates.append(
                AlertCandidate(
                    severity=Severity.URGENT,
                    summary=summary,
                    started_at=last_run_at - _MAX_CHECK_GAP,
                    last_true_at=current_time,
                )
            )
        reconcile_alert(
            scope, scope.organisation_id, AlertKind.STOPPED_WORKER, candidates
        )
