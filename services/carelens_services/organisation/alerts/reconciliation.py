"""The one place where alerts open, change, close themselves and reopen.

A detector passes all of a subject's findings of one kind. An empty list is evidence
that there is none. A detector that cannot tell does not call, and the alert stays.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from sqlalchemy import or_, select

from carelens.core.clock import get_utc_now
from carelens_services.organisation.alerts.escalation import (
    MAX_FINDING_AGE,
    requires_notification,
)
from carelens_services.organisation.alerts.kinds import (
    AlertKind,
    get_audience,
)
from carelens_services.organisation.alerts.models import (
    Alert,
    AlertOutcome,
    AlertState,
    Severity,
)
from carelens_services.organisation.alerts.service import (
    record_alert_event,
    restart_escalation,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.outbox.models import Topic


@dataclass(frozen=True, kw_only=True)
class AlertCandidate:
    """One episode of a finding. `summary` is a sentence without the subject's name.

    An episode that has ended opens an alert only within MAX_FINDING_AGE. With
    `may_open` false it opens none, and only sustains or reopens an existing one.
    """

    severity: Severity
    summary: str
    started_at: datetime
    last_true_at: datetime
    is_ongoing: bool = True
    may_open: bool = True
    visit_id: UUID | None = None


def reconcile_alert(
    scope: TenantSession,
    subject_id: UUID,
    kind: AlertKind,
    candidates: Sequence[AlertCandidate],
) -> None:
    reconcile_alerts(scope, kind, {subject_id: candidates})


def reconcile_alerts(
    scope: TenantSession,
    kind: AlertKind,
    candidates_by_subject: Mapping[UUID, Sequence[AlertCandidate]],
) -> None:
    """Make each subject's alerts of `kind` match its candidates. It is idempotent."""
    starts = {
        subject_id: min(candidate.started_at for candidate in candidates)
        for subject_id, candidates in candidates_by_subject.items()
        if candidates
    }
    is_relevant = or_(Alert.closed_at.is_(None), Alert.is_ongoing)
    if starts:
        is_relevant |= Alert.subject_id.in_(starts) & (
            Alert.last_true_at >= min(starts.values())
        )
    query = select(Alert).where(
        Alert.kind == kind, Alert.subject_id.in_(candidates_by_subject), is_relevant
    )
    alerts_by_subject = defaultdict(list)
    for alert in scope.all(query.order_by(Alert.id).with_for_update(key_share=True)):
        alerts_by_subject[alert.subject_id].append(alert)
    for subject_id in sorted(starts.keys() | alerts_by_subject.keys()):
        _reconcile_subject(
            scope,
            subject_id,
            kind,
            candidates_by_subject[subject_id],
            alerts_by_subject[subject_id],
        )


def list_alerted_subjects(scope: TenantSession, kind: AlertKind) -> Sequence[UUID]:
    """Return the subjects whose alert of `kind` is open, or answered and ongoing."""
    query = select(Alert.subject_id).filter_by(kind=kind).distinct()
    return scope.all(query.where(Alert.closed_at.is_(None) | Alert.is_ongoing))


def _reconcile_subject(
    scope: TenantSession,
    subject_id: UUID,
    kind: AlertKind,
    candidates: Sequence[AlertCandidate],
    alerts: Sequence[Alert],
) -> None:
    answered_alerts = [a for a in alerts if a.closed_at and not a.is_withdrawn]
    unanswered = _remove_answered(candidates, answered_alerts)
    alert = next((alert for alert in alerts if alert.closed_at is None), None)
    alert = alert or _find_withdrawn(alerts, unanswered)
    supporting = [
        candidate
        for candidate in unanswered
        if _opens_alert(candidate)
        or (alert and candidate.last_true_at >= alert.started_at)
    ]
    if alert and supporting:
        _update_alert(scope, alert, supporting)
    elif supporting:
        _open_alert(scope, subject_id, kind, supporting)
    elif alert:
        alert.closed_at, alert.outcome = get_utc_now(), AlertOutcome.ENDED
        alert.is_ongoing = False
        record_alert_event(scope, alert.id, Topic.CLOSED, "Its cause is over.")


def _remove_answered(
    candidates: Sequence[AlertCandidate], answered_alerts: Sequence[Alert]
) -> list[AlertCandidate]:
    """Return the candidates that no answer covers, and keep each answer current."""
    unanswered = list(candidates)
    for alert in answered_alerts:
        covered = [
            candidate
            for candidate in unanswered
            if _overlaps_episode(candidate, alert)
            and not candidate.severity.exceeds(alert.notified_severity)
        ]
        alert.is_ongoing = any(candidate.is_ongoing for candidate in covered)
        alert.last_true_at = max(
            [alert.last_true_at, *(candidate.last_true_at for candidate in covered)]
        )
        unanswered = [candidate for candidate in unanswered if candidate not in covered]
    return unanswered


def _overlaps_episode(candidate: AlertCandidate, alert: Alert) -> bool:
    return (
        candidate.visit_id == alert.visit_id
        and candidate.started_at <= alert.last_true_at
        and alert.started_at <= candidate.last_true_at
    )


def _find_withdrawn(
    alerts: Sequence[Alert], candidates: Sequence[AlertCandidate]
) -> Alert | None:
    """Return the newest alert that closed itself although its episode holds again."""
    withdrawn_alerts = (
        alert
        for alert in alerts
        if alert.is_withdrawn
        and any(_overlaps_episode(candidate, alert) for candidate in candidates)
    )
    return max(withdrawn_alerts, key=lambda alert: alert.created_at, default=None)


def _opens_alert(candidate: AlertCandidate) -> bool:
    is_recent = candidate.last_true_at >= get_utc_now() - MAX_FINDING_AGE
    return candidate.may_open and (candidate.is_ongoing or is_recent)


def _choose_lead(candidates: Sequence[AlertCandidate]) -> AlertCandidate:
    """Return the candidate that the alert shows: the most severe, then the latest."""
    return max(
        candidates,
        key=lambda candidate: (
            -candidate.severity.rank,
            candidate.is_ongoing,
            candidate.last_true_at,
        ),
    )


def _copy_findings(alert: Alert, candidates: Sequence[AlertCandidate]) -> None:
    lead = _choose_lead(candidates)
    alert.severity, alert.summary = lead.severity, lead.summary
    alert.visit_id = lead.visit_id
    alert.is_ongoing = any(candidate.is_ongoing for candidate in candidates)
    alert.last_true_at = max(candidate.last_true_at for candidate in candidates)
    alert.started_at = min(
        alert.started_at, *(candidate.started_at for candidate in candidates)
    )


def _open_alert(
    scope: TenantSession,
    subject_id: UUID,
    kind: AlertKind,
    candidates: Sequence[AlertCandidate],
) -> None:
    alert = Alert(
        subject_id=subject_id,
        kind=kind,
        audience=get_audience(kind),
        started_at=candidates[0].started_at,
    )
    _copy_findings(alert, candidates)
    alert.notified_severity = alert.severity
    restart_escalation(scope, scope.add(alert), Topic.OPENED, alert.summary)


def _update_alert(
    scope: TenantSession, alert: Alert, candidates: Sequence[AlertCandidate]
) -> None:
    lead, was_withdrawn = _choose_lead(candidates), alert.is_withdrawn
    alert.closed_at = alert.outcome = None
    must_notify = requires_notification(alert, lead.severity, lead.started_at)
    _copy_findings(alert, candidates)
    if was_withdrawn and (must_notify or alert.state is AlertState.UNANSWERED):
        restart_escalation(scope, alert, Topic.REOPENED, alert.summary)
    elif was_withdrawn:
        record_alert_event(scope, alert.id, Topic.REOPENED, alert.summary)
    elif must_notify:
        restart_escalation(scope, alert, Topic.WORSENED, alert.summary)
