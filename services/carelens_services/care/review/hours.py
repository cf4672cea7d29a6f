"""Planned and delivered time, and counts of missed, late and short visits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, SQLColumnExpression, func, select

from carelens_services.care.review.completion import compute_completion, sum_completion
from carelens_services.care.review.grouping import (
    GROUP_COLUMNS,
    ReportQuery,
    load_row_names,
    to_row_key,
)
from carelens_services.care.review.schemas import (
    CaregiverFigures,
    CompletionGrouping,
    DayRange,
    HoursReport,
)
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.care.visits.states import Grade, Ruling
from carelens_services.platform.database.aggregates import SecondsBetween
from carelens_services.platform.database.tenancy import TenantSession


def _sum_minutes(
    start: SQLColumnExpression[Any], end: SQLColumnExpression[Any]
) -> ColumnElement[Any]:
    return func.sum(SecondsBetween(start, end)) / 60.0


_RULING = func.coalesce(Attendance.ruling, Visit.ruling)
_IS_UNDECIDED = _RULING.is_(None)
_MEASURES: Mapping[str, ColumnElement[Any]] = {
    "visits": func.count(),
    "planned_minutes": _sum_minutes(Visit.starts_at, Visit.ends_at),
    "delivered_minutes": _sum_minutes(
        Attendance.checked_in_at, Attendance.checked_out_at
    ),
    "missed": func.count().filter(_RULING == Ruling.MISSED),
    "late": func.count().filter(_RULING == Ruling.LATE),
    "short": func.count().filter(Attendance.is_short, _RULING != Ruling.EXCUSED),
    "missed_in_review": func.count().filter(
        Attendance.checked_in_at.is_(None), _IS_UNDECIDED
    ),
    "late_in_review": func.count().filter(Attendance.is_late, _IS_UNDECIDED),
    "short_in_review": func.count().filter(Attendance.is_short, _IS_UNDECIDED),
    **{grade.value: func.count().filter(Attendance.grade == grade) for grade in Grade},
}


def compute_hours(scope: TenantSession, query: ReportQuery) -> list[HoursReport]:
    query.prepare_session(scope)
    group_column = GROUP_COLUMNS[query.grouping]
    statement = (
        select(group_column, *_MEASURES.values())
        .select_from(Visit)
        .outerjoin(Attendance, Attendance.visit_id == Visit.id)
        .where(query.build_filter())
        .group_by(group_column)
    )
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for group_value, *values in scope.session.execute(statement):
        totals[to_row_key(group_value)].update(
            {name: value or 0 for name, value in zip(_MEASURES, values, strict=True)}
        )
    names = load_row_names(scope, query.grouping)
    rows = [_build_report(key, names.get(key, key), totals[key]) for key in totals]
    return sorted(rows, key=lambda row: row.name.casefold())


def sum_hours(rows: Iterable[HoursReport]) -> HoursReport:
    totals = Counter[str]()
    for row in rows:
        totals.update(row.model_dump(include=set(_MEASURES)))
    return _build_report("", "All", totals)


def compute_caregiver_figures(
    scope: TenantSession, caregiver_id: UUID, days: DayRange
) -> CaregiverFigures:
    """Return the caregiver's rows of the coordinator's two reports."""
    query = ReportQuery(days, CompletionGrouping.CAREGIVER, caregiver_id)
    hours, completion = compute_hours(scope, query), compute_completion(scope, query)
    return CaregiverFigures(
        hours=hours[0] if hours else sum_hours([]),
        completion=completion[0] if completion else sum_completion([]),
    )


def _build_report(key: str, name: str, totals: Counter[str]) -> HoursReport:
    values = {measure: round(float(totals[measure]), 1) for measure in _MEASURES}
    return HoursReport.model_validate({"key": key, "name": name, **values})
