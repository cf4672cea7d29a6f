"""Web Push for the signed-in user's phones and browsers."""

from uuid import UUID

from fastapi import APIRouter

from carelens_services.notifications.delivery import subscriptions
from carelens_services.notifications.delivery.schemas import (
    DeliveryOut,
    NewPushSubscription,
    PushSubscriptionOut,
)
from carelens_services.organisation.http.access import AppSettings, OfficeSession
from carelens_services.platform.outbox.models import Topic
from carelens_services.platform.outbox.service import enqueue_push_delivery

router = APIRouter(prefix="/push-subscriptions", tags=["email and webhooks"])


@router.get("")
def list_push_subscriptions(scope: OfficeSession) -> list[PushSubscriptionOut]:
    """Your own."""
    rows = subscriptions.list_own_subscriptions(scope)
    return [PushSubscriptionOut.model_validate(row) for row in rows]


@router.post("", status_code=201)
def add_push_subscription(
    body: NewPushSubscription, scope: OfficeSession, settings: AppSettings
) -> PushSubscriptionOut:
    subscription = subscriptions.add_subscription(scope, body, settings)
    return PushSubscriptionOut.model_validate(subscription)


@router.delete("/{subscription_id}", status_code=204)
def remove_push_subscription(subscription_id: UUID, scope: OfficeSession) -> None:
    subscription = subscriptions.get_own_subscription(scope, subscription_id)
    subscriptions.remove_subscription(scope, subscription)


@router.post("/{subscription_id}/test", status_code=202)
def send_test_push(subscription_id: UUID, scope: OfficeSession) -> DeliveryOut:
    subscription = subscriptions.get_own_subscription(scope, subscription_id)
    delivery = enqueue_push_delivery(
        scope, Topic.TEST, scope.organisation_id, scope.user.email, subscription
    )
    return DeliveryOut.model_validate(delivery)
