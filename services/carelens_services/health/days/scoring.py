"""The job behind every daily stream: summarise changed days, then score from there.

A stream passes a `DailyScorer` to `update_days` from its handler. Only days that have
ended are scored, so a level never rests on a morning alone.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby
from typing import Any

from sqlalchemy import delete, insert

from carelens.core import levels
from carelens.core.clock import compute_day_bounds_us, list_dates, to_local_date
from carelens.core.levels import DayLabel, DayResult, Summary
from carelens_services.health.days.baselines import find_baseline_start, list_restarts
from carelens_services.health.days.episodes import report_episodes
from carelens_services.health.days.marks import get_day_labels
from carelens_services.health.days.models import JSON_VERSION, StoredSummary
from carelens_services.health.days.results import (
    append_changed_results,
    explain_no_data,
    get_last_closed_day,
    select_current_results,
    select_summaries,
)
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.people.consent import (
    list_withdrawals,
    overlaps_interval,
)
from carelens_services.organisation.people.models import Resident, ResidentStatus
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.telemetry.devices.assignments import list_assignments
from carelens_services.telemetry.devices.contacts import list_contact_times_us
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.devices.person_data import list_person_extents

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class ScoringPeriod[S: Summary]:
    """The days to score within one baseline, and the summaries that they depend on."""

    resident: Resident
    baseline_since: date
    dates: Sequence[date]
    summaries: Sequence[S]
    unwell_days: frozenset[date]


@dataclass(frozen=True, kw_only=True)
class DailyScorer[S: Summary]:
    """A stream's callbacks. Each runs outside a transaction and opens its own."""

    daily: DailyStream
    # Takes days with samples or heartbeats, and omits those with nothing to store.
    summarise: Callable[[JobContext, Resident, Sequence[date]], Sequence[S]]
    # The most days passed to `summarise` in one call, which bounds memory.
    batch_days: int = 1
    # Whether a summary also reads the day before its own.
    reads_previous_day: bool = False
    from_bytes: Callable[[bytes], S]
    chart_data: Callable[[S], Mapping[str, Any]]
    # A result for each date, with the version of the model that gave it.
    score_period: Callable[
        [JobContext, ScoringPeriod[S]], Sequence[tuple[DayResult, int | None]]
    ]


def update_days[S: Summary](
    context: JobContext, scorer: DailyScorer[S]
) -> Resident | None:
    """Rescore the job's range. Return the resident if it reached a closed day."""
    with context.open_read_scope() as scope:
        resident = scope.session.get(Resident, context.subject_id)
        if resident is None:
            return None
        first = max(
            to_local_date(context.start_us, resident.zone),
            _find_first_unexpired_day(scope, resident, scorer.daily),
        )
        last_closed = get_last_closed_day(resident)
        if first > last_closed:
            return None
        last = (
            to_local_date(context.end_us - 1, resident.zone)
            + scorer.reads_previous_day * _DAY
        )
        last = min(last, last_closed)
        affected_days = _list_affected_days(scope, resident, scorer.daily, first, last)
    for _, batch in groupby(
        affected_days, lambda day: day.toordinal() // scorer.batch_days
    ):
        days = list(batch)
        summaries = scorer.summarise(context, resident, days)
        _store_summaries(context, resident, scorer, days, summaries)
        context.report_progress(affected_days.index(days[-1]) / len(affected_days))
    _score_from(context, resident, scorer, first)
    return resident


def _score_from[S: Summary](
    context: JobContext, resident: Resident, scorer: DailyScorer[S], first: date
) -> None:
    daily = scorer.daily
    with context.open_read_scope() as scope:
        previous_rows = scope.all(select_current_results(resident, daily, first))
        restarts = list_restarts(scope, resident, daily)
        marks = get_day_labels(scope, resident)
        withdrawals = list_withdrawals(scope, resident.id)
        summary_query = select_summaries(resident, daily).with_only_columns(
            StoredSummary.day, StoredSummary.has_data
        )
        has_data = dict(scope.session.execute(summary_query).all())
    unwell_days = frozenset(
        day for day, mark in marks.items() if mark is DayLabel.UNWELL
    )
    dates = {day for day in has_data if day >= first} | {
        row.day for row in previous_rows
    }
    exclusion_reasons = {
        day: reason
        for day in {*has_data, *dates}
        if (reason := _find_exclusion_reason(resident, withdrawals, day))
    }
    usable_days = [
        day for day in has_data if has_data[day] and day not in exclusion_reasons
    ]
    results: list[tuple[DayResult, int | None]] = [
        (levels.build_no_data_result(day, exclusion_reasons[day]), None)
        for day in dates & exclusion_reasons.keys()
    ]
    by_baseline = groupby(
        sorted(dates - exclusion_reasons.keys()),
        lambda day: find_baseline_start(restarts, day),
    )
    for since, group in by_baseline:
        days = list(group)
        past_days = [day for day in usable_days if since <= day < days[0]]
        needed_days = {
            *past_days[: levels.REFERENCE_DAYS],
            *past_days[-levels.RECENT_DAYS :],
            *days,
        }
        with context.open_read_scope() as scope:
            rows = select_summaries(resident, daily).where(
                StoredSummary.day.in_(needed_days)
            )
            payloads = scope.all(rows.with_only_columns(StoredSummary.data))
        summaries = list(map(scorer.from_bytes, payloads))
        period = ScoringPeriod(resident, since, days, summaries, unwell_days)
        results += [
            (day, None if day.score is None else version)
            for day, version in scorer.score_period(context, period)
        ]
    with context.open_write_scope() as scope:
        append_changed_results(scope, resident, daily, previous_rows, results)
        report_episodes(scope, resident, daily)


def _find_exclusion_reason(
    resident: Resident, withdrawals: Sequence[tuple[int, int]], day: date
) -> str | None:
    """Return why `day` is neither scored nor learned from, or None."""
    if resident.get_status(day) is not ResidentStatus.HOME:
        return explain_no_data(resident, day)
    if overlaps_interval(withdrawals, *compute_day_bounds_us(day, resident.zone)):
        return "consent to sensors was withdrawn"
    return None


def _find_first_unexpired_day(
    scope: TenantSession, resident: Resident, daily: DailyStream
) -> date:
    """Return the first day with no expired sample. Earlier days keep their results."""
    first = date.min
    for assignment in list_assignments(scope, resident.id, daily.stream):
        expired_us = scope.get(Device, assignment.device_id).expired_before_us
        if expired_us > assignment.start_us:
            last_lost_us = min(expired_us, assignment.end_us) - 1
            first = max(first, to_local_date(last_lost_us, resident.zone) + _DAY)
    return first


def _list_affected_days(
    scope: TenantSession,
    resident: Resident,
    daily: DailyStream,
    first: date,
    last: date,
) -> list[date]:
    """Return the days that have samples, heartbeats or a stored summary."""
    zone = resident.zone
    bounds = compute_day_bounds_us(first, zone)[0], compute_day_bounds_us(last, zone)[1]
    rows = select_summaries(resident, daily).where(
        StoredSummary.day.between(first, last)
    )
    days = set(scope.all(rows.with_only_columns(StoredSummary.day)))
    for start, end in list_person_extents(scope, resident.id, daily.stream, *bounds):
        days.update(
            list_dates(to_local_date(start, zone), to_local_date(end - 1, zone))
        )
    contacts = list_contact_times_us(scope, resident.id, daily.stream, *bounds)
    return sorted(days | {to_local_date(time_us, zone) for time_us in contacts})


def _store_summaries[S: Summary](
    context: JobContext,
    resident: Resident,
    scorer: DailyScorer[S],
    days: Sequence[date],
    summaries: Sequence[S],
) -> None:
    key = {"resident_id": resident.id, "stream": scorer.daily.stream}
    rows = [
        {
            "organisation_id": context.organisation_id,
            "day": summary.date,
            "has_data": summary.has_data,
            "chart_data": {"version": JSON_VERSION, **scorer.chart_data(summary)},
            "data": summary.to_bytes(),
            **key,
        }
        for summary in summaries
    ]
    with context.open_write_scope() as scope:
        statement = (
            delete(StoredSummary).filter_by(**key).where(StoredSummary.day.in_(days))
        )
        scope.session.execute(statement)
        if rows:
            scope.session.execute(insert(StoredSummary), rows)
