"""Each user's Web Push subscriptions."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import select

from carelens_services.notifications.delivery.schemas import NewPushSubscription
from carelens_services.notifications.delivery.ssrf_guard import check_url
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.encryption import load_secret_key
from carelens_services.platform.errors import ConflictError, NotFoundError
from carelens_services.platform.outbox.models import PushSubscription
from carelens_services.platform.outbox.service import clear_failure
from carelens_services.platform.settings import Settings

MAX_SUBSCRIPTIONS_PER_USER = 5


def list_own_subscriptions(scope: UserSession) -> Sequence[PushSubscription]:
    query = select(PushSubscription).filter_by(user_id=scope.user.id)
    return scope.all(query.order_by(PushSubscription.created_at))


def get_own_subscription(scope: UserSession, id: UUID) -> PushSubscription:
    subscription = scope.get(PushSubscription, id)
    if subscription.user_id != scope.user.id:
        raise NotFoundError("No such push subscription.")
    return subscription


def add_subscription(
    scope: UserSession, new: NewPushSubscription, settings: Settings
) -> PushSubscription:
    """Add a subscription. It replaces any with its endpoint, as on a shared phone."""
    check_url(new.endpoint, settings, "endpoint")
    endpoint = str(new.endpoint)
    if previous := scope.first(select(PushSubscription).filter_by(endpoint=endpoint)):
        remove_subscription(scope, previous)
    if len(list_own_subscriptions(scope)) >= MAX_SUBSCRIPTIONS_PER_USER:
        raise ConflictError(
            f"You can have {MAX_SUBSCRIPTIONS_PER_USER} devices. Remove one first."
        )
    return scope.add(
        PushSubscription(
            user_id=scope.user.id,
            name=new.name,
            endpoint=endpoint,
            public_key=new.keys.p256dh,
            auth_secret=load_secret_key(settings).encrypt(new.keys.auth),
        )
    )


def remove_subscription(scope: TenantSession, subscription: PushSubscription) -> None:
    clear_failure(scope, subscription.id)
    scope.session.delete(subscription)


def count_subscriptions(scope: TenantSession) -> int:
    return scope.count(select(PushSubscription))
