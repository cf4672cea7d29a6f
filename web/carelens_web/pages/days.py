"""View model shared by the daily stream pages, for templates/days/parts.html."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import takewhile

from markupsafe import Markup

from carelens.core.levels import Level, Thresholds
from carelens_services.health.days import results
from carelens_services.health.days.baselines import list_restarts
from carelens_services.health.days.models import BaselineRestart
from carelens_services.health.days.schemas import DayOut
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import find_pending_job
from carelens_services.telemetry.devices.assignments import list_assignments
from carelens_web import template_filters
from carelens_web.charts.days import build_score_chart
from carelens_web.rendering import StatusStyle

PAGE_PERIOD = timedelta(weeks=8)
LEVEL_STYLES = {
    Level.LEARNING: ("Learning", StatusStyle.UNKNOWN),
    Level.NO_DATA: ("No data", StatusStyle.UNKNOWN),
    Level.NORMAL: ("As usual", StatusStyle.GOOD),
    Level.WATCH: ("Watch", StatusStyle.WATCH),
    Level.ALERT: ("Alert", StatusStyle.BAD),
}
_ONE_DAY = timedelta(days=1)


@dataclass(frozen=True)
class DaysView:
    """One page of daily results. `days` is empty until a day has been scored."""

    daily: DailyStream
    today: date
    days: Sequence[DayOut]
    restarts: Sequence[BaselineRestart]
    job: Job | None
    has_device: bool
    chart: Markup | None
    earlier: date | None
    later: date | None
    looks = LEVEL_STYLES

    @property
    def headline(self) -> str:
        """A sentence that summarises the last entry of `days`."""
        last_result = self.days[-1]
        date_text = template_filters.format_day(last_result.day)
        if last_result.day == self.today - _ONE_DAY:
            date_text = f"Yesterday, {date_text}"
        reasons = "; ".join(last_result.reasons[:3])
        if last_result.level is Level.NORMAL:
            return f"{date_text}: as usual."
        if last_result.score is None:
            return f"{date_text}: no score, {reasons}."
        flagged_days = takewhile(lambda day: is_flagged(day.level), reversed(self.days))
        flagged_count = len(list(flagged_days))
        streak_text = (
            f" Not as usual for {flagged_count} days in a row."
            if flagged_count > 1
            else ""
        )
        return f"{date_text}: {reasons}.{streak_text}"


def is_flagged(level: Level) -> bool:
    return level in (Level.WATCH, Level.ALERT)


def build_days_view(
    scope: TenantSession,
    resident: Resident,
    daily: DailyStream,
    thresholds: Thresholds,
    until: date | None,
) -> DaysView:
    """Build the view of the PAGE_PERIOD that ends on `until`.

    `until` defaults to the last closed day, or to the newest scored day if that period
    has no results.
    """
    last_closed = results.get_last_closed_day(resident)
    restarts = list_restarts(scope, resident, daily)
    days: list[DayOut] = []
    chart = earlier = later = None
    if scored_range := results.find_scored_range(scope, resident, daily):
        oldest_day, newest_day = scored_range
        last_day = until or (
            last_closed if last_closed - newest_day < PAGE_PERIOD else newest_day
        )
        last_day = max(min(last_day, last_closed), oldest_day)
        first_day = max(last_day - PAGE_PERIOD + _ONE_DAY, oldest_day)
        days = results.list_day_results(scope, resident, daily, first_day, last_day)
        chart = build_score_chart(days, thresholds, [row.since for row in restarts])
        earlier = first_day - _ONE_DAY if first_day > oldest_day else None
        later = last_day + PAGE_PERIOD if last_day < newest_day else None
    return DaysView(
        daily,
        get_local_today(resident),
        days,
        restarts,
        find_pending_job(scope, daily.job, resident.id),
        bool(list_assignments(scope, resident.id, daily.stream)),
        chart,
        earlier,
        later,
    )
