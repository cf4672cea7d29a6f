"""An outcome becomes marks on days, from which baselines and models learn."""

from datetime import date

from carelens.core.clock import to_local_date, to_us
from carelens.core.levels import DayLabel, Level
from carelens_services.health.days.marks import get_day_labels, mark_days
from carelens_services.health.days.results import select_current_results
from carelens_services.health.days.schemas import NewMark
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.alerts.kinds import (
    AlertKind,
)
from carelens_services.organisation.alerts.models import Alert, AlertOutcome
from carelens_services.organisation.people.models import Resident

_DAILY_ALERT_LABELS = {
    AlertOutcome.CONFIRMED: DayLabel.UNWELL,
    AlertOutcome.FALSE_ALARM: DayLabel.FINE,
}
# A false alarm about one hour does not say that the whole day was fine, and a real
# walk at night or long absence does not say that the resident was ill.
_ILLNESS_KINDS = (
    AlertKind.STILLNESS,
    AlertKind.SINGLE_SENSOR,
    AlertKind.NO_MORNING_MOVEMENT,
    AlertKind.LONG_BATHROOM_STAY,
)


def get_labels_by_outcome(alert: Alert) -> dict[AlertOutcome, DayLabel]:
    if alert.kind in [daily.alert_kind for daily in DailyStream]:
        return _DAILY_ALERT_LABELS
    return (
        {AlertOutcome.CONFIRMED: DayLabel.UNWELL}
        if alert.kind in _ILLNESS_KINDS
        else {}
    )


def label_alert_days(scope: UserSession, alert: Alert, outcome: AlertOutcome) -> str:
    """Label the alert's unlabelled days, and return a sentence for its history."""
    if (mark := get_labels_by_outcome(alert).get(outcome)) is None:
        return ""
    resident = scope.get(Resident, alert.subject_id)
    existing_labels = get_day_labels(scope, resident)
    days = [
        day
        for day in _list_cited_days(scope, alert, resident)
        if day not in existing_labels
    ]
    for day in days:
        mark_days(scope, resident, NewMark(first_day=day, mark=mark))
    return f"Marked {len(days)} day{'s' * (len(days) > 1)} {mark}." if days else ""


def _list_cited_days(
    scope: UserSession, alert: Alert, resident: Resident
) -> list[date]:
    # An episode of whole days ends at the midnight that starts the next.
    last = to_local_date(to_us(alert.last_true_at) - 1, resident.zone)
    if alert.kind in _ILLNESS_KINDS:
        return [last]
    first = to_local_date(to_us(alert.started_at), resident.zone)
    results = scope.all(
        select_current_results(resident, DailyStream(alert.kind), first)
    )
    return [
        result.day
        for result in results
        if result.day <= last and result.level is Level.ALERT
    ]
