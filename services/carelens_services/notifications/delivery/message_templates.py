"""Message texts. They hold names, kinds and findings only if details are enabled."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

import pydantic_core

from carelens_services.notifications.delivery.mail import EmailContent
from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.alerts.kinds import AlertKind
from carelens_services.organisation.alerts.models import Alert, Severity
from carelens_services.platform.outbox.models import Delivery, Topic
from carelens_services.platform.settings import Settings

PAYLOAD_VERSION = 1
MAX_LISTED_ALERTS = 20
_TOPIC_PHRASES = {
    Topic.OPENED: "is new",
    Topic.WORSENED: "has got worse, or has come back",
    Topic.REOPENED: "is open again",
    Topic.ASSIGNED: "has been passed to you",
    Topic.WOKE: "is back from its snooze",
    Topic.ESCALATED: "has had no answer",
}
_SEVERITY_PHRASES = {
    Severity.URGENT: "An urgent alert",
    Severity.HIGH: "A high-priority alert",
    Severity.LOW: "A low-priority alert",
}
type Names = Mapping[UUID, str] | None  # None leaves the details out.


def build_alert_email(
    settings: Settings,
    agency: str,
    topic_by_alert: Mapping[Alert, Topic],
    names: Names,
    other_alerts: Sequence[Alert],
) -> EmailContent:
    alerts = sorted(topic_by_alert, key=lambda alert: alert.severity.rank)
    headlines = [
        f"{_SEVERITY_PHRASES[alert.severity]} {_TOPIC_PHRASES[topic_by_alert[alert]]}"
        for alert in alerts
    ]
    paragraphs = [
        _describe_case(
            settings,
            [alert for alert in alerts if alert.subject_id == subject_id],
            topic_by_alert,
            other_alerts,
            names,
        )
        for subject_id in dict.fromkeys(
            alert.subject_id for alert in alerts[:MAX_LISTED_ALERTS]
        )
    ]
    if omitted_count := len(alerts[MAX_LISTED_ALERTS:]):
        paragraphs.append(f"And {omitted_count} more:\n{settings.build_url('/alerts')}")
    paragraphs.append("Acknowledge it in Carelens, so that others know it is in hand.")
    subject = headlines[0] + (f", and {len(alerts) - 1} more" if alerts[1:] else "")
    return EmailContent(f"{subject} ({agency})", "\n\n".join(paragraphs))


def _describe_case(
    settings: Settings,
    alerts: Sequence[Alert],
    topic_by_alert: Mapping[Alert, Topic],
    other_alerts: Sequence[Alert],
    names: Names,
) -> str:
    """Describe one subject's notified `alerts`, then its other open ones."""
    case = alerts[0].subject_id, alerts[0].audience
    others = [
        alert
        for alert in other_alerts
        if (alert.subject_id, alert.audience) == case and alert not in alerts
    ]
    lines = []
    for alert in (*alerts, *others):
        phrase = (
            "is also open for them"
            if alert in others
            else _TOPIC_PHRASES[topic_by_alert[alert]]
        )
        lines.append(f"{_SEVERITY_PHRASES[alert.severity]} {phrase}.")
        if alert.kind is AlertKind.STOPPED_WORKER:  # It is about no person.
            lines.append(alert.summary)
        elif names:
            lines.append(f"{names.get(alert.subject_id, '')}: {alert.summary}")
        lines.append(settings.build_url(f"/alerts/{alert.id}"))
    return "\n".join(lines)


def build_invitation_email(agency: str, user: User, link: str) -> EmailContent:
    text = (
        f"Hello {user.name},\n\n{agency} has made you a Carelens account. Choose your "
        f"password here:\n\n{link}\n\nThe link works once, for seven days."
    )
    return EmailContent(f"Your Carelens account at {agency}", text)


def build_reset_email(agency: str, user: User, link: str) -> EmailContent:
    text = (
        f"Hello {user.name},\n\nChoose a new password for Carelens at {agency} here:"
        f"\n\n{link}\n\nThe link works once, for an hour. If you did not ask for it, "
        "do nothing: your password stays as it is."
    )
    return EmailContent("Reset your Carelens password", text)


def build_test_email(settings: Settings, agency: str) -> EmailContent:
    text = (
        f"Alerts from {agency} can reach this "
        f"address.\n\n{settings.build_url('/alerts')}"
    )
    return EmailContent(f"A test from Carelens ({agency})", text)


def build_webhook_payload(
    settings: Settings, delivery: Delivery, alert: Alert | None, names: Names
) -> str:
    data: dict[str, Any] = {"organisation_id": delivery.organisation_id}
    if alert:
        data |= _select_fields(alert, ("id", "severity", "audience", "state"))
        data["url"] = settings.build_url(f"/alerts/{alert.id}")
    if alert and names:
        data |= _select_fields(alert, ("kind", "subject_id", "summary", "outcome"))
        data["subject"] = names.get(alert.subject_id)
    envelope = {"type": delivery.topic, "timestamp": delivery.created_at}
    body = envelope | {"version": PAYLOAD_VERSION, "data": data}
    return pydantic_core.to_json(body).decode()


def _select_fields(alert: Alert, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(alert, name) for name in names}
