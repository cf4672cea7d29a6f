"""Admin operations: webhooks, test messages and retries."""

import base64
import secrets
from collections.abc import Sequence

from sqlalchemy import select, update

from carelens_services.notifications.delivery.schemas import (
    EmailTestRequest,
    NewWebhook,
    SignedWebhook,
)
from carelens_services.notifications.delivery.ssrf_guard import check_url
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.alerts.policy import get_policy
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.encryption import load_secret_key
from carelens_services.platform.errors import ConflictError
from carelens_services.platform.outbox.models import (
    Delivery,
    DeliveryState,
    ReceiverFailure,
    Topic,
    Webhook,
)
from carelens_services.platform.outbox.service import (
    clear_failure,
    enqueue_delivery,
    schedule_delivery,
    skip_waiting_deliveries,
)
from carelens_services.platform.settings import Settings

MAX_WEBHOOKS = 10


def list_webhooks(scope: TenantSession) -> Sequence[Webhook]:
    return scope.all(select(Webhook).order_by(Webhook.created_at))


def add_webhook(
    scope: TenantSession, new: NewWebhook, settings: Settings
) -> SignedWebhook:
    if len(list_webhooks(scope)) >= MAX_WEBHOOKS:
        raise ConflictError(f"There can be {MAX_WEBHOOKS} webhooks at most.")
    check_url(new.url, settings, "url")
    webhook = scope.add(Webhook(**new.model_dump(mode="json"), secret=""))
    return replace_webhook_secret(webhook, settings)


def replace_webhook_secret(webhook: Webhook, settings: Settings) -> SignedWebhook:
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    webhook.secret = load_secret_key(settings).encrypt(secret)
    return SignedWebhook.model_validate(webhook).model_copy(update={"secret": secret})


def remove_webhook(scope: TenantSession, webhook: Webhook) -> None:
    skip_waiting_deliveries(
        scope, Delivery.webhook_id == webhook.id, "The webhook was removed."
    )
    clear_failure(scope, webhook.id)
    scope.session.delete(webhook)


def send_test_email(scope: UserSession, body: EmailTestRequest) -> Delivery:
    recipient = scope.user.email if body.to == "me" else get_policy(scope).contact_email
    if recipient is None:
        raise ConflictError("There is no out-of-hours contact yet.")
    return enqueue_delivery(scope, Topic.TEST, scope.organisation_id, recipient)


def retry_delivery(scope: TenantSession, delivery: Delivery) -> None:
    if delivery.state not in (DeliveryState.FAILED, DeliveryState.WAITING):
        raise ConflictError(f"This message was {delivery.state}.")
    pause = update(ReceiverFailure).filter_by(receiver=delivery.receiver)
    scope.session.execute(pause.values(paused_until=None))
    schedule_delivery(scope, delivery)
