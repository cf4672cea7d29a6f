"""An alert's history, its notification state, and the queries for open alerts."""

from uuid import UUID

from sqlalchemy import ColumnElement, and_, select

from carelens.core.clock import get_utc_now
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.alerts.models import (
    Alert,
    AlertEvent,
    Severity,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.outbox.models import Topic
from carelens_services.platform.outbox.service import enqueue_webhook_deliveries

# Alerts that one backlog or outage raises within this time share an email.
DEBOUNCE_S = {Severity.URGENT: 0, Severity.HIGH: 60, Severity.LOW: 60}


def restart_escalation(
    scope: TenantSession, alert: Alert, topic: Topic, detail: str = ""
) -> None:
    """Clear any acknowledgement or snooze, and notify from the first level again."""
    alert.acknowledged_at = alert.acknowledged_by = alert.snoozed_until = None
    alert.notification_topic, alert.notified_severity, alert.escalation_level = (
        topic,
        alert.severity,
        0,
    )
    record_alert_event(scope, alert.id, topic, detail)
    delay_s = DEBOUNCE_S[alert.severity]
    request_job(scope, JobKind.DELIVER_ALERTS, scope.organisation_id, delay_s=delay_s)


def record_alert_event(
    scope: TenantSession, alert_id: UUID, topic: Topic, detail: str = ""
) -> None:
    """Add an event to the alert's history and queue it for the webhooks."""
    user_id = scope.user.id if isinstance(scope, UserSession) else None
    scope.add(
        AlertEvent(alert_id=alert_id, topic=topic, user_id=user_id, detail=detail)
    )
    enqueue_webhook_deliveries(scope, topic, alert_id)


def match_audience(scope: UserSession) -> ColumnElement[bool]:
    return Alert.audience.in_([role for role in Role if scope.user.may_act_as(role)])


def is_snoozed() -> ColumnElement[bool]:
    return and_(Alert.snoozed_until.is_not(None), Alert.snoozed_until > get_utc_now())


def list_open_alerts(scope: UserSession, subject_id: UUID | None = None) -> list[Alert]:
    """Return the open alerts for the user's roles, most severe first."""
    query = select(Alert).where(Alert.closed_at.is_(None), match_audience(scope))
    if subject_id:
        query = query.filter_by(subject_id=subject_id)
    newest_first = scope.all(query.order_by(Alert.last_true_at.desc()))
    return sorted(newest_first, key=lambda alert: alert.severity.rank)
