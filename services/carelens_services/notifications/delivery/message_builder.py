"""Turns due deliveries into messages, and skips those that should no longer go."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from uuid import UUID, uuid5

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens_services.notifications.delivery import (
    mail,
    message_templates,
    push,
    webhooks,
)
from carelens_services.notifications.delivery.results import SendResult
from carelens_services.organisation.accounts.credentials import add_password_link
from carelens_services.organisation.accounts.recovery import RESET_LINK_LIFETIME
from carelens_services.organisation.accounts.service import get_organisation, list_users
from carelens_services.organisation.alerts.escalation import (
    MAX_FINDING_AGE,
    may_be_notified,
)
from carelens_services.organisation.alerts.models import Alert, AlertState, Severity
from carelens_services.organisation.alerts.policy import get_policy
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.outbox.models import (
    Channel,
    Delivery,
    PushSubscription,
    Topic,
    Webhook,
)
from carelens_services.platform.outbox.service import skip_waiting_deliveries
from carelens_services.platform.settings import Settings
from carelens_services.telemetry.devices.subjects import get_subject_names

_MAX_AGE_BY_TOPIC = {
    Topic.PASSWORD_RESET: RESET_LINK_LIFETIME,
    Topic.INVITATION: timedelta(days=7),
}


@dataclass(frozen=True)
class OutboundMessage:
    """One message. An email about several alerts covers one delivery for each."""

    delivery_ids: Sequence[UUID]
    send: Callable[[], Awaitable[SendResult]]


class MessageBuilder:
    def __init__(self, scope: TenantSession, settings: Settings) -> None:
        self._scope, self._settings = scope, settings
        self._organisation, self._policy = get_organisation(scope), get_policy(scope)
        self._names = get_subject_names(scope)
        self._users = {user.email: user for user in list_users(scope)}

    def build_messages(self, deliveries: Sequence[Delivery]) -> list[OutboundMessage]:
        """Build messages for `deliveries`, which all have one receiver."""
        is_subject = Alert.id.in_([delivery.subject_id for delivery in deliveries])
        alerts = {
            alert.id: alert
            for alert in self._scope.all(select(Alert).where(is_subject))
        }
        if deliveries[0].channel is Channel.PUSH:
            return self._build_pushes(deliveries, alerts)
        if not deliveries[0].webhook_id:
            return list(
                self._build_emails(
                    self._filter_deliverable(deliveries, alerts, None), alerts
                )
            )
        webhook = self._scope.get(Webhook, deliveries[0].webhook_id)
        names = self._names if webhook.with_details else None
        post = partial(webhooks.post_webhook, self._settings, webhook)
        messages = []
        for delivery in self._filter_deliverable(deliveries, alerts, webhook):
            alert = alerts.get(delivery.subject_id)
            body = message_templates.build_webhook_payload(
                self._settings, delivery, alert, names
            )
            messages.append(
                OutboundMessage(
                    [delivery.id], partial(post, f"msg_{delivery.id.hex}", body)
                )
            )
        return messages

    def _build_pushes(
        self, deliveries: Sequence[Delivery], alerts: dict[UUID, Alert]
    ) -> list[OutboundMessage]:
        ids = [delivery.id for delivery in deliveries]
        subscription = self._scope.session.get(
            PushSubscription, deliveries[0].push_subscription_id
        )
        if subscription is None:
            reason = "Notifications were turned off on that device."
            skip_waiting_deliveries(self._scope, Delivery.id.in_(ids), reason)
            return []
        send = partial(push.send_push, self._settings, subscription)
        return [
            OutboundMessage(
                [delivery.id],
                partial(
                    send, self._build_push_content(alerts.get(delivery.subject_id))
                ),
            )
            for delivery in self._filter_deliverable(deliveries, alerts, None)
        ]

    def _build_push_content(self, alert: Alert | None) -> push.PushContent:
        if alert is None:
            body = "Alerts can reach this device."
            return push.PushContent("A test from Carelens", body, "/account", False)
        is_urgent = alert.severity is Severity.URGENT
        return push.PushContent(
            "Urgent alert" if is_urgent else "High-priority alert",
            f"{self._organisation.name}: open Carelens to answer it.",
            f"/alerts/{alert.id}",
            is_urgent,
        )

    def _filter_deliverable(
        self,
        deliveries: Sequence[Delivery],
        alerts: dict[UUID, Alert],
        webhook: Webhook | None,
    ) -> Iterator[Delivery]:
        for delivery in deliveries:
            if reason := self._find_skip_reason(
                delivery, alerts.get(delivery.subject_id), webhook
            ):
                skip_waiting_deliveries(self._scope, Delivery.id == delivery.id, reason)
            else:
                yield delivery

    def _find_skip_reason(
        self, delivery: Delivery, alert: Alert | None, webhook: Webhook | None
    ) -> str:
        if self._settings.simulated or self._organisation.simulated:
            return "The demo sends nothing."
        if delivery.topic.is_alert_topic and alert is None:
            return "The alert no longer exists."
        if delivery.channel is Channel.WEBHOOK:
            return "" if webhook and not webhook.disabled else "The webhook is off."
        if delivery.channel is Channel.EMAIL and not self._settings.sends_email:
            return "Email is not set up."
        user = self._users.get(delivery.recipient)
        if user and user.disabled:
            return "Their account is disabled."
        if not (user or alert or delivery.topic is Topic.TEST):
            return "No account has this address any more."
        if alert and not may_be_notified(alert, delivery.recipient, user, self._policy):
            return "They no longer get such alerts."
        if alert and alert.state is not AlertState.UNANSWERED:
            return f"The alert was {alert.state} first."
        age = get_utc_now() - delivery.created_at
        is_old = age > _MAX_AGE_BY_TOPIC.get(delivery.topic, MAX_FINDING_AGE)
        return "It is too old to be of use." if is_old else ""

    def _build_emails(
        self, deliveries: Iterator[Delivery], alerts: dict[UUID, Alert]
    ) -> Iterator[OutboundMessage]:
        """Yield one email per address for alerts, and then the other emails."""
        by_address: defaultdict[str, list[Delivery]] = defaultdict(list)
        account_emails: list[Delivery] = []
        for delivery in deliveries:
            (
                by_address[delivery.recipient]
                if delivery.topic.is_alert_topic
                else account_emails
            ).append(delivery)
        names = self._names if self._policy.email_details else None
        is_same_subject = Alert.subject_id.in_(
            {alert.subject_id for alert in alerts.values()}
        )
        open_alerts = self._scope.all(
            select(Alert).where(is_same_subject, Alert.closed_at.is_(None))
        )
        for address_deliveries in by_address.values():
            topic_by_alert = {
                alerts[delivery.subject_id]: delivery.topic
                for delivery in address_deliveries
            }
            agency = self._organisation.name
            yield self._build_email(
                address_deliveries,
                message_templates.build_alert_email(
                    self._settings, agency, topic_by_alert, names, open_alerts
                ),
            )
        for delivery in account_emails:
            yield self._build_email([delivery], self._build_account_email(delivery))

    def _build_email(
        self, deliveries: Sequence[Delivery], content: mail.EmailContent
    ) -> OutboundMessage:
        last = deliveries[-1]
        # The same on a retry, so that an inbox drops a second copy. It changes only
        # if the retry covers other alerts.
        delivery_ids = sorted(delivery.id.hex for delivery in deliveries)
        message_id = uuid5(self._organisation.id, " ".join(delivery_ids)).hex
        send = partial(
            mail.send_email, self._settings, last.recipient, message_id, content
        )
        return OutboundMessage([delivery.id for delivery in deliveries], send)

    def _build_account_email(self, delivery: Delivery) -> mail.EmailContent:
        agency = self._organisation.name
        if delivery.topic is Topic.TEST:
            return message_templates.build_test_email(self._settings, agency)
        user = self._users[delivery.recipient]
        link = partial(add_password_link, self._scope, user, self._settings.public_url)
        if delivery.topic is Topic.INVITATION:
            return message_templates.build_invitation_email(agency, user, link())
        return message_templates.build_reset_email(
            agency, user, link(RESET_LINK_LIFETIME)
        )
