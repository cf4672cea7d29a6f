from datetime import datetime
from enum import StrEnum
from uuid import UUID

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from carelens_services.platform.database.tables import (
    CreatedAt,
    Id,
    TenantModel,
    make_foreign_key,
)

MAIL_SERVER = "mail server"


class Topic(StrEnum):
    """Also a webhook's `type`. The part before the dot is the subject's type."""

    OPENED = "alert.opened"
    WORSENED = "alert.worsened"
    ESCALATED = "alert.escalated"
    ACKNOWLEDGED = "alert.acknowledged"
    ASSIGNED = "alert.assigned"
    SNOOZED = "alert.snoozed"
    WOKE = "alert.woke"
    CLOSED = "alert.closed"
    REOPENED = "alert.reopened"
    INVITATION = "user.invitation"
    PASSWORD_RESET = "user.password_reset"
    TEST = "organisation.test"

    @property
    def is_alert_topic(self) -> bool:
        return self.startswith("alert.")


class Channel(StrEnum):
    EMAIL = "email"
    WEBHOOK = "webhook"
    PUSH = "push"


class DeliveryState(StrEnum):
    WAITING = "waiting"
    SENT = "sent"
    FAILED = "failed"
    SKIPPED = "skipped"


class Webhook(TenantModel):
    __tablename__ = "webhooks"

    id: Mapped[Id]
    name: Mapped[str]
    url: Mapped[str]
    secret: Mapped[str]  # Encrypted. A hash could not sign messages.
    with_details: Mapped[bool]
    disabled: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[CreatedAt]


class PushSubscription(TenantModel):
    """A browser's Web Push subscription (RFC 8030), with its keys (RFC 8291)."""

    __tablename__ = "push_subscriptions"
    __table_args__ = (UniqueConstraint("organisation_id", "endpoint"),)

    id: Mapped[Id]
    user_id: Mapped[UUID] = make_foreign_key("users")
    name: Mapped[str]
    endpoint: Mapped[str]
    public_key: Mapped[str]
    auth_secret: Mapped[str]  # Encrypted.
    created_at: Mapped[CreatedAt]


class ReceiverFailure(TenantModel):
    """A receiver whose latest attempt failed. Its next success deletes the row."""

    __tablename__ = "receiver_failures"
    __table_args__ = (UniqueConstraint("organisation_id", "receiver"),)

    id: Mapped[Id]
    # MAIL_SERVER, an email address, or the id of a webhook or of a push subscription.
    receiver: Mapped[str]
    message: Mapped[str]
    since: Mapped[datetime]
    paused_until: Mapped[datetime | None]  # From a Retry-After header.


class Delivery(TenantModel):
    """One message. Its text is built at sending, so no finding or link is stored."""

    __tablename__ = "deliveries"
    __table_args__ = (
        Index(None, "organisation_id", "next_try_at"),
        Index(None, "organisation_id", "created_at"),
    )

    id: Mapped[Id]
    topic: Mapped[Topic]
    subject_id: Mapped[UUID] = mapped_column(index=True)
    channel: Mapped[Channel]
    recipient: Mapped[str]  # The person's email address, or the webhook's name.
    webhook_id: Mapped[UUID | None] = mapped_column(
        ForeignKey("webhooks.id", ondelete="SET NULL"), index=True
    )
    push_subscription_id: Mapped[UUID | None]
    state: Mapped[DeliveryState] = mapped_column(default=DeliveryState.WAITING)
    attempts: Mapped[int] = mapped_column(default=0)
    result: Mapped[str] = mapped_column(default="")
    created_at: Mapped[CreatedAt]
    tried_at: Mapped[datetime | None]
    next_try_at: Mapped[datetime | None]  # Only while it is waiting.

    @property
    def receiver(self) -> str:
        """The server or browser that takes it, as in `ReceiverFailure.receiver`."""
        return str(self.webhook_id or self.push_subscription_id or MAIL_SERVER)
