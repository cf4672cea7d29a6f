from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.notifications.delivery import lists, schemas, service
from carelens_services.notifications.delivery.schemas import DeliveryOut, WebhookOut
from carelens_services.organisation.http.access import AdminSession, AppSettings
from carelens_services.organisation.http.list_responses import build_page_response
from carelens_services.platform.listing import make_row_serializer
from carelens_services.platform.outbox.models import Delivery, Topic, Webhook
from carelens_services.platform.outbox.service import clear_failure, enqueue_delivery

router = APIRouter(tags=["email and webhooks"])


@router.get("/webhooks")
def list_webhooks(scope: AdminSession) -> list[WebhookOut]:
    return [
        WebhookOut.model_validate(webhook) for webhook in service.list_webhooks(scope)
    ]


@router.post("/webhooks", status_code=201)
def add_webhook(
    body: schemas.NewWebhook, scope: AdminSession, settings: AppSettings
) -> schemas.SignedWebhook:
    """It gets every alert's events, signed as Standard Webhooks."""
    return service.add_webhook(scope, body, settings)


@router.post("/webhooks/{webhook_id}/secret", status_code=201)
def replace_webhook_secret(
    webhook_id: UUID, scope: AdminSession, settings: AppSettings
) -> schemas.SignedWebhook:
    """The old secret signs no more messages."""
    return service.replace_webhook_secret(scope.get(Webhook, webhook_id), settings)


@router.patch("/webhooks/{webhook_id}")
def change_webhook(
    webhook_id: UUID, body: schemas.WebhookChange, scope: AdminSession
) -> WebhookOut:
    webhook = scope.get(Webhook, webhook_id)
    for name, value in body.model_dump(exclude_none=True).items():
        setattr(webhook, name, value)
    if body.disabled is not None:
        clear_failure(scope, webhook.id)
    return WebhookOut.model_validate(webhook)


@router.delete("/webhooks/{webhook_id}", status_code=204)
def remove_webhook(webhook_id: UUID, scope: AdminSession) -> None:
    service.remove_webhook(scope, scope.get(Webhook, webhook_id))


@router.post("/webhooks/{webhook_id}/test", status_code=202)
def send_test_webhook(webhook_id: UUID, scope: AdminSession) -> DeliveryOut:
    """The delivery log says how it went."""
    webhook = scope.get(Webhook, webhook_id)
    delivery = enqueue_delivery(scope, Topic.TEST, scope.organisation_id, webhook)
    return DeliveryOut.model_validate(delivery)


@router.post("/email/test", status_code=202)
def send_test_email(body: schemas.EmailTestRequest, scope: AdminSession) -> DeliveryOut:
    """The delivery log says how it went."""
    return DeliveryOut.model_validate(service.send_test_email(scope, body))


@router.get("/deliveries", response_model=list[DeliveryOut])
def list_deliveries(
    request: Request,
    list_query: Annotated[lists.DeliveryFilter, Query()],
    scope: AdminSession,
) -> Response:
    """The delivery log, the newest first. Sorts: time, recipient."""
    return build_page_response(
        lists.build_delivery_listing(list_query),
        request,
        scope,
        list_query,
        make_row_serializer(DeliveryOut),
    )


@router.post("/deliveries/{delivery_id}/retry", status_code=202)
def retry_delivery(delivery_id: UUID, scope: AdminSession) -> DeliveryOut:
    delivery = scope.get(Delivery, delivery_id, lock=True)
    service.retry_delivery(scope, delivery)
    return DeliveryOut.model_validate(delivery)
