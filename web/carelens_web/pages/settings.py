"""The admin's pages for alert delivery settings and the delivery log."""

import calendar
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from carelens_services.notifications.delivery import lists
from carelens_services.notifications.delivery.service import list_webhooks
from carelens_services.notifications.delivery.subscriptions import count_subscriptions
from carelens_services.organisation.alerts.delivery_health import assess_delivery
from carelens_services.organisation.alerts.policy import WEEKDAYS, get_policy
from carelens_services.organisation.http.access import AdminSession, AppSettings
from carelens_services.platform.outbox.models import Channel, DeliveryState
from carelens_web.rendering import render_page

router = APIRouter()


@router.get("/settings", name="settings_page")
def show_settings_page(
    request: Request, scope: AdminSession, settings: AppSettings
) -> Response:
    return render_page(
        request,
        "settings/alerts.html",
        policy=get_policy(scope),
        weekdays=zip(WEEKDAYS, calendar.day_abbr, strict=True),
        webhooks=list_webhooks(scope),
        health=assess_delivery(scope, settings),
        subscription_count=count_subscriptions(scope),
        sender=settings.sends_email and settings.mail_from,
    )


@router.get("/settings/deliveries", name="deliveries_page")
def show_deliveries_page(
    request: Request,
    list_query: Annotated[lists.DeliveryFilter, Query()],
    scope: AdminSession,
) -> Response:
    return render_page(
        request,
        "settings/deliveries.html",
        page=lists.build_delivery_listing(list_query).fetch_counted_page(
            scope, list_query
        ),
        states=DeliveryState,
        channels=Channel,
    )
