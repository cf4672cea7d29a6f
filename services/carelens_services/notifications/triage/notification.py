"""The job that notifies people of unanswered alerts, one escalation level at a time."""

from collections import defaultdict
from uuid import UUID

from sqlalchemy import func, select

from carelens.core.clock import get_utc_now
from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.accounts.service import get_organisation
from carelens_services.organisation.alerts.escalation import (
    ESCALATION_LEVELS,
    MAX_ATTEMPTS_PER_LEVEL,
    choose_recipients,
    compute_next_notification_at,
    is_escalation_paused,
    should_push,
)
from carelens_services.organisation.alerts.models import Alert
from carelens_services.organisation.alerts.policy import get_policy
from carelens_services.organisation.alerts.service import (
    is_snoozed,
    record_alert_event,
    restart_escalation,
)
from carelens_services.organisation.alerts.team import Team
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.outbox.models import (
    Channel,
    Delivery,
    DeliveryState,
    PushSubscription,
    Topic,
)
from carelens_services.platform.outbox.service import (
    enqueue_delivery,
    enqueue_push_delivery,
)


def deliver_alerts(context: JobContext) -> None:
    unanswered = (
        select(Alert)
        .filter_by(closed_at=None, acknowledged_at=None)
        .where(~is_snoozed())
        .order_by(Alert.created_at)
        .with_for_update(key_share=True, skip_locked=True)
    )
    with context.open_final_scope() as scope:
        if not (alerts := scope.all(unanswered)):
            return
        policy, zone, team = (
            get_policy(scope),
            get_organisation(scope).zone,
            Team(scope),
        )
        undelivered_ids = _find_undelivered_alert_ids(scope)
        push_targets = _load_push_targets(scope)
        for alert in alerts:
            if is_escalation_paused(alert, team):
                continue
            if alert.snoozed_until:
                restart_escalation(scope, alert, Topic.WOKE)
            due_at = compute_next_notification_at(alert, policy, zone)
            is_due = due_at is not None and due_at <= get_utc_now()
            if not (is_due or alert.id in undelivered_ids):
                continue
            recipients = choose_recipients(alert, team, policy, zone)
            topic = (
                Topic.ESCALATED if alert.escalation_level else alert.notification_topic
            )
            if alert.escalation_level:
                record_alert_event(
                    scope, alert.id, topic, f"To {', '.join(recipients.values())}."
                )
            alert.escalation_level += 1
            alert.notified_at = get_utc_now()
            is_pushed = should_push(alert, policy, zone)
            for address in recipients:
                enqueue_delivery(scope, topic, alert.id, address)
                for subscription in push_targets[address] if is_pushed else ():
                    enqueue_push_delivery(scope, topic, alert.id, address, subscription)


def _find_undelivered_alert_ids(scope: TenantSession) -> set[UUID]:
    """Return the alerts with a further level whose current level has reached nobody."""
    has_failed = (Delivery.state == DeliveryState.FAILED) | (
        (Delivery.state == DeliveryState.WAITING)
        & (Delivery.attempts >= MAX_ATTEMPTS_PER_LEVEL)
    )
    query = (
        select(Alert.id)
        .join(Delivery, Delivery.subject_id == Alert.id)
        .where(
            Alert.closed_at.is_(None),
            Alert.escalation_level.between(1, ESCALATION_LEVELS - 1),
            Delivery.created_at >= Alert.notified_at,
            Delivery.channel != Channel.WEBHOOK,
            Delivery.state != DeliveryState.SKIPPED,
        )
        .group_by(Alert.id)
        .having(func.count() == func.count().filter(has_failed))
    )
    return set(scope.all(query))


def _load_push_targets(
    scope: TenantSession,
) -> defaultdict[str, list[PushSubscription]]:
    """Return the push subscriptions by their user's email address."""
    query = select(User.email, PushSubscription).join(
        User, User.id == PushSubscription.user_id
    )
    subscriptions = defaultdict(list)
    for address, subscription in scope.session.execute(query):
        subscriptions[address].append(subscription)
    return subscriptions
