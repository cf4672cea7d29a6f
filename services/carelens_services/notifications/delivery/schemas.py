import base64
from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID

from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import AfterValidator, Field, HttpUrl

from carelens_services.platform.outbox.models import Channel, DeliveryState, Topic
from carelens_services.platform.schemas import Name, Schema


class NewWebhook(Schema):
    name: Name
    url: HttpUrl
    with_details: bool = Field(False, description="Adds names and findings.")

    example = {"name": "Nurse pager", "url": "https://pager.example.org/carelens"}


class WebhookChange(Schema):
    disabled: bool | None = None
    with_details: bool | None = None

    example = {"disabled": False}


class WebhookOut(Schema):
    id: UUID
    name: str
    url: str
    with_details: bool
    disabled: bool


class SignedWebhook(WebhookOut):
    secret: str = Field(description="Verifies the signatures. Shown this once.")


def _decode_base64url(text: str) -> bytes:
    return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)


def _check_public_key(text: str) -> str:
    try:
        ec.EllipticCurvePublicKey.from_encoded_point(
            ec.SECP256R1(), _decode_base64url(text)
        )
    except ValueError:
        raise ValueError("must be a P-256 public key in base64url") from None
    return text


def _check_auth_secret(text: str) -> str:
    if len(_decode_base64url(text)) != 16:
        raise ValueError("must be 16 bytes in base64url")
    return text


class PushKeys(Schema):
    p256dh: Annotated[str, AfterValidator(_check_public_key)]
    auth: Annotated[str, AfterValidator(_check_auth_secret)]


class NewPushSubscription(Schema):
    """A name, and the JSON of the browser's `PushSubscription`."""

    name: Name
    endpoint: HttpUrl
    keys: PushKeys

    example = {
        "name": "Work phone",
        "endpoint": "https://push.example.org/send/1",
        "keys": {
            "p256dh": "BAZX_2pxJ4BM7xmyDJSRLC8ZRZ3rZh_FF87GNPFGdrKR"
            "K1LUWxrdhKX2BbixHph3w5kQ1C2TPoMVixZWp73KnYQ",
            "auth": "AAAAAAAAAAAAAAAAAAAAAA",
        },
    }


class PushSubscriptionOut(Schema):
    id: UUID
    name: str
    created_at: datetime


class EmailTestRequest(Schema):
    to: Literal["me", "contact"] = Field(
        "me", description="You, or the out-of-hours contact."
    )

    example = {"to": "me"}


class DeliveryOut(Schema):
    id: UUID
    created_at: datetime
    topic: Topic
    subject_id: UUID
    channel: Channel
    recipient: str
    state: DeliveryState
    attempts: int
    tried_at: datetime | None
    next_try_at: datetime | None
    result: str = Field(description="Of the last try, or why there was none.")
