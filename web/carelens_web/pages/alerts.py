"""The alerts for the user's roles, and one alert with its history."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.notifications.triage import lists, service
from carelens_services.notifications.triage.feedback import get_labels_by_outcome
from carelens_services.notifications.triage.lists import count_alerts
from carelens_services.organisation.accounts.service import list_users
from carelens_services.organisation.alerts.escalation import (
    compute_next_notification_at,
    is_escalation_paused,
)
from carelens_services.organisation.alerts.kinds import MOBILITY_KINDS
from carelens_services.organisation.alerts.models import AlertState, Severity
from carelens_services.organisation.alerts.policy import get_policy
from carelens_services.organisation.alerts.team import Team
from carelens_services.organisation.http.access import AppSettings, OfficeSession
from carelens_services.platform.outbox.service import list_personal_messages
from carelens_web.rendering import render_page

router = APIRouter()

SNOOZE_LABELS = {
    15: "15 minutes",
    60: "1 hour",
    4 * 60: "4 hours",
    24 * 60: "1 day",
    3 * 24 * 60: "3 days",
    7 * 24 * 60: "1 week",
}


@router.get("/alerts", name="alerts_page")
def show_alerts_page(
    request: Request,
    list_query: Annotated[lists.AlertFilter, Query()],
    scope: OfficeSession,
) -> Response:
    page = lists.build_alert_listing(scope, list_query).fetch_counted_page(
        scope, list_query
    )
    return render_page(
        request,
        "alerts/list.html",
        page=page,
        alerts=service.serialize_alerts(scope, page.rows),
        open_count=count_alerts(scope, "open"),
        unanswered=count_alerts(scope, AlertState.UNANSWERED),
        states=[*AlertState, "all"],
        severities=Severity,
    )


@router.get("/alerts/{alert_id}", name="alert_page")
def show_alert_page(
    request: Request, alert_id: UUID, scope: OfficeSession, settings: AppSettings
) -> Response:
    alert, policy = service.get_visible_alert(scope, alert_id), get_policy(scope)
    team = Team(scope)
    is_urgent = alert.severity is Severity.URGENT
    return render_page(
        request,
        "alerts/alert.html",
        alert=service.serialize_alerts(scope, [alert])[0],
        events=service.list_events(scope, alert),
        messages=list_personal_messages(scope, alert.id),
        sends_email=settings.sends_email,
        names={user.id: user.name for user in list_users(scope)},
        team=team.list_permitted_users(alert.audience),
        policy=policy,
        is_recorded=alert.kind in MOBILITY_KINDS,
        escalates_at=alert.escalation_level
        and not is_escalation_paused(alert, team)
        and compute_next_notification_at(alert, policy, scope.user.organisation.zone),
        marks=get_labels_by_outcome(alert),
        snoozes=[
            (minutes, label)
            for minutes, label in SNOOZE_LABELS.items()
            if minutes <= service.MAX_URGENT_SNOOZE_MINUTES or not is_urgent
        ],
    )
