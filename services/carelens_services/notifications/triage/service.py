"""Acknowledging, assigning, snoozing and closing."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_services.notifications.triage.feedback import label_alert_days
from carelens_services.notifications.triage.schemas import (
    AlertClosure,
    AlertEventOut,
    AlertOut,
    CaseAnswer,
    Snooze,
)
from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.accounts.service import get_organisation
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.alerts.models import (
    Alert,
    AlertEvent,
    AlertState,
    Severity,
)
from carelens_services.organisation.alerts.service import (
    record_alert_event,
    restart_escalation,
)
from carelens_services.organisation.alerts.team import Team
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import (
    ConflictError,
    ForbiddenError,
    NotFoundError,
)
from carelens_services.platform.outbox.models import Topic
from carelens_services.platform.schemas import NamedRef
from carelens_services.telemetry.devices.subjects import get_subject_names

MAX_URGENT_SNOOZE_MINUTES = 60


def get_visible_alert(
    scope: UserSession, alert_id: UUID, *, lock: bool = False
) -> Alert:
    alert = scope.get(Alert, alert_id, lock=lock)
    if not scope.user.may_act_as(alert.audience):
        raise ForbiddenError(f"This needs the {alert.audience} role.")
    return alert


def lock_open_alert(scope: UserSession, alert_id: UUID) -> Alert:
    alert = get_visible_alert(scope, alert_id, lock=True)
    if alert.closed_at:
        raise ConflictError("This alert is closed already.")
    return alert


def serialize_alerts(scope: TenantSession, alerts: Sequence[Alert]) -> list[AlertOut]:
    names, team = get_subject_names(scope), Team(scope)
    responses = [AlertOut.model_validate(alert) for alert in alerts]
    for alert, response in zip(alerts, responses, strict=True):
        owner = team.find_owner(alert)
        response.timezone = (
            team.residents.get(alert.subject_id) or get_organisation(scope)
        ).timezone
        response.subject = names.get(alert.subject_id, "")
        response.owner = NamedRef.model_validate(owner) if owner else None
    return responses


def list_events(scope: TenantSession, alert: Alert) -> list[AlertEventOut]:
    query = select(AlertEvent).filter_by(alert_id=alert.id).order_by(AlertEvent.id)
    return [AlertEventOut.model_validate(event) for event in scope.all(query)]


def acknowledge_alert(scope: UserSession, alert: Alert) -> None:
    if alert.state is not AlertState.ACKNOWLEDGED:
        alert.acknowledged_at, alert.acknowledged_by = get_utc_now(), scope.user.id
        alert.snoozed_until = None
        record_alert_event(scope, alert.id, Topic.ACKNOWLEDGED)


def assign_alert(scope: UserSession, alert: Alert, user_id: UUID | None) -> None:
    """Assign the alert. The assignee is notified, unless they took it themselves."""
    user = scope.get(User, user_id) if user_id else None
    if user and (user.disabled or not user.may_act_as(alert.audience)):
        raise InputError(f"is not an active {alert.audience}", field="user_id")
    if user_id == alert.assignee_id:
        if user_id == scope.user.id:
            acknowledge_alert(scope, alert)
        return
    alert.assignee_id = user_id
    detail = f"To {user.name}." if user else "Back to whoever is responsible."
    if user_id == scope.user.id:
        record_alert_event(scope, alert.id, Topic.ASSIGNED, detail)
        acknowledge_alert(scope, alert)
    else:
        restart_escalation(scope, alert, Topic.ASSIGNED, detail)


def snooze_alert(scope: UserSession, alert: Alert, snooze: Snooze) -> None:
    max_minutes = MAX_URGENT_SNOOZE_MINUTES
    if alert.severity is Severity.URGENT and snooze.minutes > max_minutes:
        raise InputError(
            f"is at most {max_minutes} for an urgent alert", field="minutes"
        )
    alert.snoozed_until = get_utc_now() + timedelta(minutes=snooze.minutes)
    alert.acknowledged_at = alert.acknowledged_by = None
    resident = scope.session.get(Resident, alert.subject_id)
    until = alert.snoozed_until.astimezone((resident or scope.user.organisation).zone)
    detail = f"Until {until.day} {until:%b, %H:%M %Z}. {snooze.note}"
    record_alert_event(scope, alert.id, Topic.SNOOZED, detail.strip())


def close_alert(scope: UserSession, alert: Alert, closure: AlertClosure) -> None:
    alert.closed_at, alert.closed_by = get_utc_now(), scope.user.id
    alert.outcome, alert.note = closure.outcome, closure.note
    outcome = closure.outcome.replace("_", " ").capitalize()
    sentences = (
        f"{outcome}.",
        label_alert_days(scope, alert, closure.outcome),
        closure.note,
    )
    record_alert_event(scope, alert.id, Topic.CLOSED, " ".join(filter(None, sentences)))


def answer_case(
    scope: UserSession, resident: Resident, case_answer: CaseAnswer
) -> list[Alert]:
    """Give one answer to several of a resident's alerts, skipping closed ones."""
    alerts = [
        get_visible_alert(scope, id, lock=True)
        for id in sorted(set(case_answer.alert_ids))
    ]
    if any(alert.subject_id != resident.id for alert in alerts):
        raise NotFoundError("No such alert for this resident.")
    if case_answer.shown_at and scope.first(
        select(AlertEvent.id).where(
            AlertEvent.alert_id.in_(case_answer.alert_ids),
            AlertEvent.topic == Topic.WORSENED,
            AlertEvent.at > case_answer.shown_at,
        )
    ):
        raise ConflictError("One of these has got worse. Reload and look again.")
    for alert in (alert for alert in alerts if not alert.closed_at):
        match case_answer.action:
            case "acknowledge":
                acknowledge_alert(scope, alert)
            case "take":
                assign_alert(scope, alert, scope.user.id)
            case "snooze":
                snooze_alert(scope, alert, Snooze.model_validate(case_answer))
            case "close" if case_answer.outcome:
                close_alert(scope, alert, AlertClosure.model_validate(case_answer))
            case "close":
                raise InputError("choose what it was", field="outcome")
    return alerts
