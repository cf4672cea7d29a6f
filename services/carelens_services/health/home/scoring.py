"""The home engine, plugged into the daily job."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from sqlalchemy import select

from carelens.core.clock import compute_day_bounds_us
from carelens.core.levels import DayResult
from carelens.core.streams import Stream
from carelens.engines.home.scoring import HomeScorer
from carelens.engines.home.summary import LOOK_BACK_US, HomeDaySummary, summarise_day
from carelens_services.health.days.scoring import (
    DailyScorer,
    ScoringPeriod,
    update_days,
)
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.home.models import HomeState
from carelens_services.health.home.monitoring import check_home
from carelens_services.health.home.service import build_engine_plan, read_home
from carelens_services.health.home.versions import store_baseline
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.jobs.context import JobContext
from carelens_services.telemetry.devices.assignments import list_assignments
from carelens_services.telemetry.sensors.service import list_sensors, record_events

_BATCH_DAYS = 32


def score_home(context: JobContext) -> None:
    with context.open_read_scope() as scope:
        state_query = select(HomeState.resident_id).filter_by(
            resident_id=context.subject_id
        )
        hubs = list_assignments(scope, context.subject_id, Stream.ROOMS)
        if not hubs and scope.first(state_query) is None:
            return
    scorer = DailyScorer(
        daily=DailyStream.HOME,
        summarise=_summarise_days,
        batch_days=_BATCH_DAYS,
        reads_previous_day=True,
        from_bytes=HomeDaySummary.from_bytes,
        chart_data=_build_chart_data,
        score_period=_score_period,
    )
    try:
        update_days(context, scorer)
    finally:
        # A failure to score past days must not hide an urgent event.
        check_home(context)


def _summarise_days(
    context: JobContext, resident: Resident, days: Sequence[date]
) -> list[HomeDaySummary]:
    bounds = [compute_day_bounds_us(day, resident.zone) for day in days]
    with context.open_read_scope() as scope:
        home = read_home(scope, resident, bounds[0][0] - LOOK_BACK_US, bounds[-1][1])
    with context.open_write_scope() as scope:
        record_events(scope, resident.id, home.samples)
    return [
        summarise_day(home, day)
        for day, (start_us, end_us) in zip(days, bounds, strict=True)
        if len(home.samples.slice_by_time(start_us, end_us))
    ]


def _build_chart_data(summary: HomeDaySummary) -> dict[str, Any]:
    return {"rooms": summary.rooms, "places": summary.locations.tolist()}


def _score_period(
    context: JobContext, period: ScoringPeriod[HomeDaySummary]
) -> list[tuple[DayResult, int | None]]:
    resident, baseline = period.resident, period.baseline_since
    with context.open_read_scope() as scope:
        home_scorer = HomeScorer(
            build_engine_plan(scope, resident, list_sensors(scope, resident.id)),
            period.unwell_days,
        )
    results = home_scorer.score_days(period.summaries, period.dates)
    last_training_day = {
        day: days[-1].date for day, days in home_scorer.training_days_by_date.items()
    }
    training_days = {
        days[-1].date: days for days in home_scorer.training_days_by_date.values()
    }
    with context.open_write_scope() as scope:
        versions: dict[date | None, int] = {
            last: store_baseline(
                scope, resident, baseline, home_scorer.baseline_cache[last], days
            )
            for last, days in training_days.items()
        }
    return [
        (result, versions.get(last_training_day.get(result.date))) for result in results
    ]
