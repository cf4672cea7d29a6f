from functools import partial
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.notifications.triage import lists, service
from carelens_services.notifications.triage.schemas import (
    AlertAssignment,
    AlertClosure,
    AlertEventOut,
    AlertOut,
    CaseAnswer,
    Snooze,
)
from carelens_services.organisation.alerts.policy import get_policy, set_policy
from carelens_services.organisation.alerts.schemas import Policy
from carelens_services.organisation.http.access import AdminSession, OfficeSession
from carelens_services.organisation.http.list_responses import build_page_response
from carelens_services.organisation.people.models import Resident

router = APIRouter(tags=["alerts"])


@router.get("/alerts", response_model=list[AlertOut])
def list_alerts(
    request: Request,
    list_query: Annotated[lists.AlertFilter, Query()],
    scope: OfficeSession,
) -> Response:
    """Those for your roles. Sorts: severity, time, subject."""
    serialize_rows = partial(service.serialize_alerts, scope)
    return build_page_response(
        lists.build_alert_listing(scope, list_query),
        request,
        scope,
        list_query,
        serialize_rows,
    )


@router.get("/alerts/{alert_id}")
def read_alert(alert_id: UUID, scope: OfficeSession) -> AlertOut:
    return service.serialize_alerts(
        scope, [service.get_visible_alert(scope, alert_id)]
    )[0]


@router.get("/alerts/{alert_id}/history")
def list_alert_events(alert_id: UUID, scope: OfficeSession) -> list[AlertEventOut]:
    """The oldest first."""
    return service.list_events(scope, service.get_visible_alert(scope, alert_id))


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge_alert(alert_id: UUID, scope: OfficeSession) -> AlertOut:
    """Stops its escalation, and ends a snooze. It stays open."""
    service.acknowledge_alert(scope, service.lock_open_alert(scope, alert_id))
    return read_alert(alert_id, scope)


@router.post("/alerts/{alert_id}/assign")
def assign_alert(
    alert_id: UUID, body: AlertAssignment, scope: OfficeSession
) -> AlertOut:
    """They are told, and it escalates unless someone answers."""
    service.assign_alert(scope, service.lock_open_alert(scope, alert_id), body.user_id)
    return read_alert(alert_id, scope)


@router.post("/alerts/{alert_id}/snooze")
def snooze_alert(alert_id: UUID, body: Snooze, scope: OfficeSession) -> AlertOut:
    """It comes back sooner if it gets worse. An urgent one waits an hour at most."""
    service.snooze_alert(scope, service.lock_open_alert(scope, alert_id), body)
    return read_alert(alert_id, scope)


@router.post("/alerts/{alert_id}/close")
def close_alert(alert_id: UUID, body: AlertClosure, scope: OfficeSession) -> AlertOut:
    """`confirmed` marks a weakness or home alert's days unwell, `false_alarm` fine."""
    service.close_alert(scope, service.lock_open_alert(scope, alert_id), body)
    return read_alert(alert_id, scope)


@router.post("/residents/{resident_id}/case")
def post_case_answer(
    resident_id: UUID, body: CaseAnswer, scope: OfficeSession
) -> list[AlertOut]:
    """Answers the listed alerts of one resident together: all of them, or none."""
    alerts = service.answer_case(scope, scope.get(Resident, resident_id), body)
    return service.serialize_alerts(scope, alerts)


@router.get("/alert-policy")
def read_alert_policy(scope: OfficeSession) -> Policy:
    return get_policy(scope)


@router.put("/alert-policy")
def set_alert_policy(body: Policy, scope: AdminSession) -> Policy:
    """What is left out goes back to its default."""
    set_policy(scope, body)
    return body
