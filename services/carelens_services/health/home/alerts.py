"""Urgent findings go to clinicians, and faulty sensors to coordinators."""

from collections.abc import Callable, Sequence
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import from_us, get_utc_now, to_us
from carelens.engines.home.urgent import UrgentEvent, UrgentEventKind
from carelens_services.health.home.schemas import SensorOut
from carelens_services.organisation.alerts.kinds import (
    URGENT_HOME_KINDS,
    AlertKind,
)
from carelens_services.organisation.alerts.models import Alert, Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alert,
    reconcile_alerts,
)
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession

# A silence that is over when first seen was most likely a gap in the signal.
_REPORTED_AFTER_END = {UrgentEventKind.NIGHT_EXIT}


def build_candidate(
    event: UrgentEvent,
    summary: str,
    observed_until_us: int,
    *,
    is_current: bool,
    limits_changed_us: int,
) -> AlertCandidate:
    """Return the alert candidate for `event`, which was observed up to the given time.

    Without `is_current`, observation has stopped, and an unfinished event stays urgent.
    """
    return AlertCandidate(
        severity=Severity.HIGH if event.ended_us else Severity.URGENT,
        summary=summary,
        started_at=from_us(event.due_us),
        last_true_at=from_us(event.ended_us or observed_until_us),
        is_ongoing=is_current and event.ended_us is None,
        may_open=is_current
        and (
            event.ended_us is None
            or (
                event.kind in _REPORTED_AFTER_END and event.ended_us > limits_changed_us
            )
        ),
    )


def report_urgent_events(
    scope: TenantSession,
    resident: Resident,
    candidates: Sequence[tuple[UrgentEventKind, AlertCandidate]],
    is_unknown: Callable[[int], bool],
    last_event_us: int,
) -> None:
    """Reconcile the resident's urgent alerts with `candidates`.

    An alert whose event has ended stays, less severe, until a person answers it.
    `is_unknown` tells whether an alert that began at a time can no longer be rechecked.
    """
    query = (
        select(Alert)
        .filter_by(subject_id=resident.id)
        .where(Alert.closed_at.is_(None) | Alert.is_ongoing)
    )
    alerts = scope.all(query.where(Alert.kind.in_(URGENT_HOME_KINDS)))
    for kind in URGENT_HOME_KINDS:
        kind_candidates = [
            candidate
            for event_kind, candidate in candidates
            if AlertKind(event_kind) is kind
        ]
        kind_alerts = [alert for alert in alerts if alert.kind is kind]
        kind_candidates += [
            _restate_alert(alert, last_event_us)
            for alert in kind_alerts
            if is_unknown(to_us(alert.started_at))
            and all(
                candidate.last_true_at < alert.started_at
                for candidate in kind_candidates
            )
        ]
        if kind_candidates or kind_alerts:
            reconcile_alert(scope, resident.id, kind, kind_candidates)


def _restate_alert(alert: Alert, last_event_us: int) -> AlertCandidate:
    """Return the alert's own finding. Only a later sensor event shows that it ended."""
    has_ended = last_event_us > to_us(alert.last_true_at)
    is_downgraded = has_ended and alert.severity is Severity.URGENT
    return AlertCandidate(
        severity=Severity.HIGH if is_downgraded else alert.severity,
        summary=alert.summary + " Events have arrived since." * is_downgraded,
        started_at=alert.started_at,
        last_true_at=alert.last_true_at,
        is_ongoing=alert.is_ongoing and not has_ended,
        may_open=False,
    )


def report_sensors(
    scope: TenantSession, hub_ids: Sequence[UUID], sensors: Sequence[SensorOut]
) -> None:
    """Reconcile the first hub's alerts for faulty sensors and for low batteries."""
    faults = {
        sensor.fault_words: sensor.faulty_since
        for sensor in sensors
        if sensor.faulty_since
    }
    low_batteries = {
        f"the {sensor.name} sensor's battery is low": sensor.battery_low_since
        for sensor in sensors
        if sensor.battery_low_since and sensor.to_engine_sensor().is_in_service
    }
    for kind, since_by_text, advice in (
        (AlertKind.FAULTY_SENSOR, faults, "Check its battery and its place."),
        (AlertKind.LOW_BATTERY, low_batteries, "Replace it at the next visit."),
    ):
        candidates: dict[UUID, list[AlertCandidate]] = {id: [] for id in hub_ids}
        if hub_ids and (summary := "; ".join(since_by_text)):
            candidates[hub_ids[0]].append(
                AlertCandidate(
                    severity=Severity.LOW,
                    summary=f"{summary[0].upper()}{summary[1:]}. {advice}",
                    started_at=max(since_by_text.values()),
                    last_true_at=get_utc_now(),
                )
            )
        reconcile_alerts(scope, kind, candidates)
