"""From a resident's daily levels to one alert for each episode."""

from collections.abc import Iterable
from datetime import date, timedelta

from carelens.core.clock import compute_day_bounds_us, from_us
from carelens.core.levels import Level
from carelens_services.health.days.models import StoredResult
from carelens_services.health.days.results import (
    get_last_closed_day,
    select_current_results,
)
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.alerts.models import Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alert,
)
from carelens_services.organisation.people.models import Resident, ResidentStatus
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession

# A resident can be on watch for months. A new turn for the worse in that time must
# reach someone, even if the last alert was closed.
MAX_EPISODE_GAP = timedelta(days=4)
_SECOND = timedelta(seconds=1)


def report_episodes(
    scope: TenantSession, resident: Resident, daily: DailyStream
) -> None:
    """Reconcile the stream's alert with the resident's episodes of alert days.

    An episode stays a finding after a recovery, so its alert waits for an answer.
    Late data or a recorded absence can remove its days, which withdraws the alert.
    """
    columns = StoredResult.day, StoredResult.level, StoredResult.reasons
    results = scope.session.execute(
        select_current_results(resident, daily).with_only_columns(*columns)
    ).all()
    reasons_by_day = {day: reasons for day, _, reasons in results}
    is_at_home = resident.get_status(get_local_today(resident)) is ResidentStatus.HOME
    candidates = [
        AlertCandidate(
            severity=Severity.HIGH,
            summary=_format_summary(daily, episode, reasons_by_day[episode[-1]]),
            started_at=from_us(compute_day_bounds_us(episode[0], resident.zone)[0]),
            last_true_at=from_us(compute_day_bounds_us(episode[-1], resident.zone)[1])
            - _SECOND,
            is_ongoing=episode[-1] == get_last_closed_day(resident),
            may_open=is_at_home,
        )
        for episode in _group_episodes((day, level) for day, level, _ in results)
    ]
    reconcile_alert(scope, resident.id, daily.alert_kind, candidates)


def _group_episodes(levels: Iterable[tuple[date, Level]]) -> list[list[date]]:
    """Group the alert days. A normal day or a long gap ends an episode."""
    episodes: list[list[date]] = []
    has_recovered = True
    for day, level in levels:
        if level is Level.ALERT:
            if has_recovered or day - episodes[-1][-1] > MAX_EPISODE_GAP:
                episodes.append([])
            episodes[-1].append(day)
            has_recovered = False
        has_recovered |= level is Level.NORMAL
    return episodes


def _format_summary(daily: DailyStream, episode: list[date], reasons: list[str]) -> str:
    period_text = f"{episode[0].day} {episode[0]:%b}"
    period_text = (
        f"on {len(episode)} days since {period_text}"
        if episode[1:]
        else f"on {period_text}"
    )
    return f"{daily.title()} alert {period_text}: {'; '.join(reasons[:2])}."
