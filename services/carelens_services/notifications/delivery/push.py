"""Encrypts (RFC 8291), signs (RFC 8292) and posts one Web Push message."""

import json
from dataclasses import asdict, dataclass
from datetime import timedelta
from email.utils import parseaddr
from http import HTTPStatus
from urllib.parse import urlsplit

import http_ece
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from py_vapid import Vapid02
from py_vapid.utils import b64urldecode, b64urlencode

from carelens.core.clock import get_utc_now
from carelens_services.notifications.delivery.http_client import post_message
from carelens_services.notifications.delivery.results import SendResult, SendStatus
from carelens_services.platform.encryption import SecretKey, load_secret_key
from carelens_services.platform.outbox.models import PushSubscription
from carelens_services.platform.settings import Settings

# How long the push service keeps a message for a phone that is offline.
TIME_TO_LIVE = timedelta(hours=12)
_TOKEN_LIFETIME = timedelta(hours=12)


@dataclass(frozen=True)
class PushContent:
    """Shown on a lock screen, so it never holds a name or a finding."""

    title: str
    body: str
    path: str
    is_urgent: bool


def get_public_key(key: SecretKey) -> str:
    """Return the `applicationServerKey` with which a browser subscribes."""
    public_key = _derive_signing_key(key).public_key()
    point = public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return str(b64urlencode(point))


async def send_push(
    settings: Settings, subscription: PushSubscription, content: PushContent
) -> SendResult:
    key = load_secret_key(settings)
    auth_secret = key.decrypt(subscription.auth_secret)
    if auth_secret is None:
        message = "The server's secret key has changed, so it must be turned on again."
        return SendResult(SendStatus.GONE, message)
    body = http_ece.encrypt(
        json.dumps(asdict(content)).encode(),
        private_key=ec.generate_private_key(ec.SECP256R1()),
        dh=b64urldecode(subscription.public_key.encode()),
        auth_secret=b64urldecode(auth_secret.encode()),
        version="aes128gcm",
    )
    endpoint = urlsplit(subscription.endpoint)
    sender = parseaddr(settings.mail_from)[1]
    claims = {
        "aud": f"{endpoint.scheme}://{endpoint.netloc}",
        "sub": f"mailto:{sender}" if sender else settings.public_url,
        "exp": int((get_utc_now() + _TOKEN_LIFETIME).timestamp()),
    }
    # The strict check of `sub` rejects a URL with a port, which RFC 8292 allows.
    signer = Vapid02(_derive_signing_key(key), conf={"no-strict": True})
    headers = {
        **signer.sign(claims),
        "Content-Encoding": "aes128gcm",
        "Content-Type": "application/octet-stream",
        "TTL": str(int(TIME_TO_LIVE.total_seconds())),
        "Urgency": "high" if content.is_urgent else "normal",
    }
    gone_statuses = [HTTPStatus.NOT_FOUND, HTTPStatus.GONE]
    return await post_message(
        settings, subscription.endpoint, headers, body, gone_statuses=gone_statuses
    )


def _derive_signing_key(key: SecretKey) -> ec.EllipticCurvePrivateKey:
    """Derive the VAPID key, so that all servers agree on it and none stores it."""
    curve = ec.SECP256R1()
    number = int.from_bytes(key.derive_key("vapid"))
    return ec.derive_private_key(number % (curve.group_order - 1) + 1, curve)
