"""Adds messages to the outbox, in the transaction that causes them."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import ColumnElement, delete, select, update

from carelens.core.clock import get_utc_now
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.outbox.models import (
    Channel,
    Delivery,
    DeliveryState,
    PushSubscription,
    ReceiverFailure,
    Topic,
    Webhook,
)


def enqueue_delivery(
    scope: TenantSession, topic: Topic, subject_id: UUID, recipient: str | Webhook
) -> Delivery:
    """Add a message for `recipient`, which is an email address or a webhook."""
    delivery = Delivery(topic=topic, subject_id=subject_id)
    if isinstance(recipient, Webhook):
        delivery.channel, delivery.recipient = Channel.WEBHOOK, recipient.name
        delivery.webhook_id = recipient.id
    else:
        delivery.channel, delivery.recipient = Channel.EMAIL, recipient
    schedule_delivery(scope, scope.add(delivery))
    return delivery


def enqueue_webhook_deliveries(
    scope: TenantSession, topic: Topic, subject_id: UUID
) -> None:
    for webhook in scope.all(select(Webhook).filter_by(disabled=False)):
        enqueue_delivery(scope, topic, subject_id, webhook)


def enqueue_push_delivery(
    scope: TenantSession,
    topic: Topic,
    subject_id: UUID,
    address: str,
    subscription: PushSubscription,
) -> Delivery:
    """Add a message for `subscription`, whose user has the email `address`."""
    delivery = Delivery(
        topic=topic,
        subject_id=subject_id,
        channel=Channel.PUSH,
        recipient=address,
        push_subscription_id=subscription.id,
    )
    schedule_delivery(scope, scope.add(delivery))
    return delivery


def is_addressed_to(address: str) -> ColumnElement[bool]:
    return (Delivery.recipient == address) & (Delivery.channel != Channel.WEBHOOK)


def redirect_waiting_deliveries(
    scope: TenantSession, old_address: str, new_address: str
) -> None:
    waiting = update(Delivery).filter_by(state=DeliveryState.WAITING)
    scope.session.execute(
        waiting.where(is_addressed_to(old_address)).values(recipient=new_address)
    )
    clear_failure(scope, old_address)


def clear_failure(scope: TenantSession, receiver: str | UUID) -> None:
    scope.session.execute(delete(ReceiverFailure).filter_by(receiver=str(receiver)))


def skip_waiting_deliveries(
    scope: TenantSession, condition: ColumnElement[bool], reason: str
) -> None:
    statement = update(Delivery).where(
        condition, Delivery.state == DeliveryState.WAITING
    )
    scope.session.execute(
        statement.values(state=DeliveryState.SKIPPED, result=reason, next_try_at=None)
    )


def schedule_delivery(scope: TenantSession, delivery: Delivery) -> None:
    delivery.state, delivery.next_try_at = DeliveryState.WAITING, get_utc_now()
    # An alert's emails are queued a moment later, and should not wait for its webhooks.
    delay_s = 1 if delivery.channel is Channel.WEBHOOK else 0
    request_job(scope, JobKind.DELIVER_MESSAGES, scope.organisation_id, delay_s=delay_s)


def list_personal_messages(
    scope: TenantSession, subject_id: UUID
) -> Sequence[Delivery]:
    """Return the emails and push messages about `subject_id`, newest first."""
    query = select(Delivery).filter_by(subject_id=subject_id)
    query = query.where(Delivery.channel != Channel.WEBHOOK)
    return scope.all(query.order_by(Delivery.created_at.desc()))
