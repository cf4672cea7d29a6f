"""Signs and posts one message to a webhook."""

from http import HTTPStatus

import standardwebhooks

from carelens.core.clock import get_utc_now
from carelens_services.notifications.delivery.http_client import post_message
from carelens_services.notifications.delivery.results import SendResult, SendStatus
from carelens_services.platform.encryption import load_secret_key
from carelens_services.platform.outbox.models import Webhook
from carelens_services.platform.settings import Settings


async def post_webhook(
    settings: Settings, webhook: Webhook, message_id: str, body: str
) -> SendResult:
    secret = load_secret_key(settings).decrypt(webhook.secret)
    if secret is None:
        message = "The server's secret key has changed, so it needs a new secret."
        return SendResult(SendStatus.UNREACHABLE, message)
    sent_at = get_utc_now()
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(sent_at.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(secret).sign(
            message_id, sent_at, body
        ),
    }
    return await post_message(
        settings, webhook.url, headers, body, gone_statuses=[HTTPStatus.GONE]
    )
