"""Storing and reading daily results."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import Any

from sqlalchemy import Select, func, select

from carelens.core.clock import list_dates
from carelens.core.levels import NO_RECORDING_REASON, DayResult, Level
from carelens_services.health.days.marks import get_day_labels
from carelens_services.health.days.models import (
    JSON_VERSION,
    StoredResult,
    StoredSummary,
)
from carelens_services.health.days.schemas import DayOut
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.people.models import Resident, ResidentStatus
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession


def get_last_closed_day(resident: Resident) -> date:
    return get_local_today(resident) - timedelta(days=1)


def explain_no_data(resident: Resident, day: date) -> str:
    status = resident.get_status(day)
    return (
        NO_RECORDING_REASON
        if status is ResidentStatus.HOME
        else f"not at home ({status})"
    )


def select_current_results(
    resident: Resident, daily: DailyStream, since: date = date.min
) -> Select[StoredResult]:
    """Select the newest result of each day, oldest day first."""
    newest = (
        select(func.max(StoredResult.id))
        .filter_by(resident_id=resident.id, stream=daily.stream)
        .where(StoredResult.day >= since)
        .group_by(StoredResult.day)
    )
    query = select(StoredResult).where(StoredResult.id.in_(newest))
    return query.order_by(StoredResult.day)


def find_scored_range(
    scope: TenantSession, resident: Resident, daily: DailyStream
) -> tuple[date, date] | None:
    """Return the first and last day that have a result."""
    bounds_query = select(func.min(StoredResult.day), func.max(StoredResult.day))
    first_day, last_day = scope.session.execute(
        bounds_query.filter_by(resident_id=resident.id, stream=daily.stream)
    ).one()
    return (first_day, last_day) if first_day else None


def list_day_results(
    scope: TenantSession,
    resident: Resident,
    daily: DailyStream,
    first_day: date,
    last_day: date,
) -> list[DayOut]:
    """Return a result for every date in the range, with or without data."""
    rows = select_current_results(resident, daily, first_day).where(
        StoredResult.day <= last_day
    )
    stored = {row.day: DayOut.model_validate(row) for row in scope.all(rows)}
    marks = get_day_labels(scope, resident, first_day, last_day)
    days = [
        stored.get(day)
        or DayOut(
            day=day, level=Level.NO_DATA, reasons=[explain_no_data(resident, day)]
        )
        for day in list_dates(first_day, last_day)
    ]
    return [day.model_copy(update={"mark": marks.get(day.day)}) for day in days]


def get_chart_data(
    scope: TenantSession,
    resident: Resident,
    daily: DailyStream,
    first_day: date,
    last_day: date,
) -> dict[date, dict[str, Any]]:
    rows = select_summaries(resident, daily).where(
        StoredSummary.day.between(first_day, last_day)
    )
    return {row.day: row.chart_data for row in scope.all(rows)}


def select_summaries(resident: Resident, daily: DailyStream) -> Select[StoredSummary]:
    query = select(StoredSummary).filter_by(
        resident_id=resident.id, stream=daily.stream
    )
    return query.order_by(StoredSummary.day)


def append_changed_results(
    scope: TenantSession,
    resident: Resident,
    daily: DailyStream,
    previous_rows: Sequence[StoredResult],
    results: Iterable[tuple[DayResult, int | None]],
) -> None:
    """Append each (result, model version) that differs from `previous_rows`."""
    previous_by_day = {row.day: DayOut.model_validate(row) for row in previous_rows}
    for result, model_version in results:
        new = DayOut(
            day=result.date,
            level=result.level,
            score=result.score,
            coverage=result.coverage,
            reasons=list(result.reasons),
            details={"version": JSON_VERSION, **result.details},
            model_version=model_version,
        )
        if new != previous_by_day.get(new.day):
            values = new.model_dump(exclude={"mark"})
            scope.add(
                StoredResult(resident_id=resident.id, stream=daily.stream, **values)
            )
