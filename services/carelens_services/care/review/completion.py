"""Completion rates of planned care.

An undetermined outcome counts as neither completed nor failed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from sqlalchemy import func, select

from carelens_services.care.review.credit import attribute_outcome
from carelens_services.care.review.grouping import (
    GROUP_COLUMNS,
    ReportQuery,
    load_row_names,
    to_row_key,
)
from carelens_services.care.review.schemas import (
    CompletionGrouping,
    CompletionReport,
)
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.care.visits.states import (
    COMPLETED_OUTCOMES,
    FAILED_OUTCOMES,
    TaskOutcome,
)
from carelens_services.platform.database.tenancy import TenantSession


def compute_completion(
    scope: TenantSession, query: ReportQuery
) -> list[CompletionReport]:
    query.prepare_session(scope)
    counts: defaultdict[str, Counter[TaskOutcome]] = defaultdict(Counter)
    is_by_caregiver = query.grouping is CompletionGrouping.CAREGIVER
    iter_counts = _iter_caregiver_counts if is_by_caregiver else _iter_visit_counts
    for key, outcome, count in iter_counts(scope, query):
        counts[key][outcome] += count
    names = load_row_names(scope, query.grouping)
    rows = [summarise_outcomes(key, names.get(key, key), counts[key]) for key in counts]
    return sorted(rows, key=lambda row: row.name.casefold())


def sum_completion(rows: Iterable[CompletionReport]) -> CompletionReport:
    outcomes = sum((Counter(row.outcomes) for row in rows), Counter[TaskOutcome]())
    return summarise_outcomes("", "All", outcomes)


def _iter_visit_counts(
    scope: TenantSession, query: ReportQuery
) -> Iterator[tuple[str, TaskOutcome, int]]:
    is_by_task = query.grouping is CompletionGrouping.TASK
    columns = (
        [Visit.outcomes]
        if is_by_task
        else [Visit.outcomes, GROUP_COLUMNS[query.grouping]]
    )
    statement = (
        select(func.count(), *columns).where(query.build_filter()).group_by(*columns)
    )
    for count, outcomes, *group_values in scope.session.execute(statement):
        for task, outcome in _parse_outcomes(outcomes):
            yield task if is_by_task else to_row_key(*group_values), outcome, count


def _iter_caregiver_counts(
    scope: TenantSession, query: ReportQuery
) -> Iterator[tuple[str, TaskOutcome, int]]:
    columns = (
        Attendance.caregiver_id,
        Visit.outcomes,
        Attendance.ruling,
        Attendance.checked_in_at.is_not(None),
        # A visit has a grade if and only if someone has checked in.
        Visit.grade.is_not(None),
    )
    statement = (
        select(*columns, func.count())
        .select_from(Visit)
        .outerjoin(Attendance, Attendance.visit_id == Visit.id)
        .where(query.build_filter())
        .group_by(*columns)
    )
    for (
        id,
        outcomes,
        ruling,
        has_attended,
        has_anyone_attended,
        count,
    ) in scope.session.execute(statement):
        for _, outcome in _parse_outcomes(outcomes):
            caregiver_outcome = attribute_outcome(
                outcome,
                has_attended=has_attended,
                has_anyone_attended=has_anyone_attended,
                ruling=ruling,
            )
            yield to_row_key(id), caregiver_outcome, count


@lru_cache(maxsize=10_000)
def _parse_outcomes(outcomes: str) -> list[tuple[str, TaskOutcome]]:
    parts = (entry.rpartition(":") for entry in outcomes.split())
    return [(task, TaskOutcome(outcome)) for task, _, outcome in parts]


def summarise_outcomes(
    key: str, name: str, outcomes: Counter[TaskOutcome]
) -> CompletionReport:
    completed_count = sum(outcomes[outcome] for outcome in COMPLETED_OUTCOMES)
    failed_count = sum(outcomes[outcome] for outcome in FAILED_OUTCOMES)
    completed_fraction = (
        completed_count / (completed_count + failed_count)
        if completed_count or failed_count
        else None
    )
    return CompletionReport(
        key=key,
        name=name,
        completed=completed_count,
        failed=failed_count,
        share=completed_fraction,
        outcomes=dict(sorted(outcomes.items())),
        evidence_share=outcomes[TaskOutcome.CONFIRMED] / completed_count
        if completed_count
        else None,
    )
