"""Whether alerts are reaching people, from each receiver's latest attempt."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import select

from carelens_services.organisation.accounts.service import list_users
from carelens_services.organisation.alerts.policy import get_policy
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.outbox.models import (
    MAIL_SERVER,
    Channel,
    Delivery,
    DeliveryState,
    PushSubscription,
    ReceiverFailure,
    Webhook,
)
from carelens_services.platform.settings import Settings

# Emails of one alert are queued together, shortly before the first is attempted.
_QUEUE_TIME = timedelta(minutes=5)


@dataclass(frozen=True)
class Receiver:
    channel: Channel
    description: str
    user_id: UUID | None = None  # Set if it serves one user only.


@dataclass(frozen=True)
class FailingReceiver:
    key: str
    channel: Channel
    description: str
    user_id: UUID | None
    message: str
    since: datetime


@dataclass(frozen=True)
class DeliveryHealth:
    failures: Sequence[FailingReceiver] = ()
    # Something has failed, and no channel that is set up still works.
    reaches_nobody: bool = False


def assess_delivery(scope: TenantSession, settings: Settings) -> DeliveryHealth:
    """Return the failures of the receivers that are still in use."""
    rows = scope.all(select(ReceiverFailure).order_by(ReceiverFailure.since))
    if not rows:
        return DeliveryHealth()
    receivers = _load_receivers(scope, settings)
    failures = [
        FailingReceiver(
            row.receiver,
            receiver.channel,
            receiver.description,
            receiver.user_id,
            row.message,
            row.since,
        )
        for row in rows
        if (receiver := receivers.get(row.receiver))
    ]
    failing_keys = {failure.key for failure in failures}
    has_other_channel = any(
        receiver.channel is not Channel.EMAIL and key not in failing_keys
        for key, receiver in receivers.items()
    )
    has_email = settings.sends_email and not _is_all_email_failing(scope, failures)
    return DeliveryHealth(
        failures, bool(failures) and not (has_email or has_other_channel)
    )


def _load_receivers(scope: TenantSession, settings: Settings) -> dict[str, Receiver]:
    users = {user.id: user for user in list_users(scope) if not user.disabled}
    receivers = {}
    if settings.sends_email:
        receivers[MAIL_SERVER] = Receiver(Channel.EMAIL, "the mail server")
        if contact := get_policy(scope).contact_email:
            description = "the out-of-hours contact’s email"
            receivers[contact] = Receiver(Channel.EMAIL, description)
        for user in users.values():
            receivers.setdefault(
                user.email, Receiver(Channel.EMAIL, f"{user.name}’s email", user.id)
            )
    for webhook in scope.all(select(Webhook)):
        # One that answered 410 was switched off by nobody, so it stays a failure.
        if not webhook.disabled or _has_failure(scope, webhook):
            description = f"the webhook “{webhook.name}”"
            receivers[str(webhook.id)] = Receiver(Channel.WEBHOOK, description)
    for subscription in scope.all(select(PushSubscription)):
        if owner := users.get(subscription.user_id):
            description = f"{owner.name}’s “{subscription.name}”"
            receivers[str(subscription.id)] = Receiver(
                Channel.PUSH, description, owner.id
            )
    return receivers


def _has_failure(scope: TenantSession, webhook: Webhook) -> bool:
    query = select(ReceiverFailure.id).filter_by(receiver=str(webhook.id))
    return scope.first(query) is not None


def _is_all_email_failing(
    scope: TenantSession, failures: Sequence[FailingReceiver]
) -> bool:
    """Return whether the server fails, or has sent nothing since a refusal."""
    email_failures = [row for row in failures if row.channel is Channel.EMAIL]
    if not email_failures:
        return False
    if any(failure.key == MAIL_SERVER for failure in email_failures):
        return True
    sent_emails = select(Delivery.id).filter_by(
        channel=Channel.EMAIL, state=DeliveryState.SENT
    )
    since = max(failure.since for failure in email_failures)
    return (
        scope.first(sent_emails.where(Delivery.created_at >= since - _QUEUE_TIME))
        is None
    )
