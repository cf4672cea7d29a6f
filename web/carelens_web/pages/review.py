"""The review queue, and reports with their approval."""

from datetime import date, timedelta
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_services.care.policy.service import get_visit_policy
from carelens_services.care.review import sampling
from carelens_services.care.review.completion import (
    compute_completion,
    sum_completion,
)
from carelens_services.care.review.grouping import ReportQuery
from carelens_services.care.review.hours import compute_hours, sum_hours
from carelens_services.care.review.periods import PERIOD_LISTING, list_covering_periods
from carelens_services.care.review.queue import count_for_review
from carelens_services.care.review.schemas import (
    MAX_PERIOD_DAYS,
    CompletionGrouping,
    DayRange,
)
from carelens_services.care.visits import lists
from carelens_services.care.visits.states import ReviewQueue
from carelens_services.care.visits.taps import list_effective_taps
from carelens_services.care.visits.visibility import select_visits_between
from carelens_services.organisation.accounts.service import (
    get_organisation_today,
    list_users,
)
from carelens_services.organisation.http.access import CoordinatorSession
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.listing import ListQuery
from carelens_services.platform.schemas import Day
from carelens_web.charts.visits import build_completion_chart
from carelens_web.rendering import render_page

router = APIRouter()
_MAX_CHART_ROWS = 30
_SAMPLE_HISTORY = timedelta(days=90)


@router.get("/review", name="review_page")
def show_review_page(
    request: Request,
    list_query: Annotated[lists.VisitFilter, Query()],
    scope: CoordinatorSession,
) -> Response:
    list_query.review = (
        ReviewQueue.LOWER
        if list_query.review is ReviewQueue.LOWER
        else ReviewQueue.QUEUE
    )
    today = get_organisation_today(scope)
    is_lower = list_query.review is ReviewQueue.LOWER
    sample_days = DayRange(first_day=today - _SAMPLE_HISTORY, last_day=today)
    return render_page(
        request,
        "visits/review.html",
        sampled=scope.all(sampling.select_sampled_visits()) if is_lower else [],
        samples=sampling.summarise_samples(scope, sample_days) if is_lower else None,
        page=lists.build_visit_listing(list_query).fetch_counted_page(
            scope, list_query
        ),
        review=list_query.review,
        queue_length=count_for_review(scope, ReviewQueue.QUEUE),
        lower_length=count_for_review(scope, ReviewQueue.LOWER),
    )


@router.get("/reports", name="reports_page")
def show_reports_page(
    request: Request,
    scope: CoordinatorSession,
    first_day: Day | None = None,
    last_day: Day | None = None,
    by: CompletionGrouping = CompletionGrouping.CAREGIVER,
) -> Response:
    days = _resolve_days(scope, first_day, last_day, default_day_count=7)
    rows = compute_completion(scope, ReportQuery(days, by))
    # By caregiver, a task with two caregivers is in both rows. This counts it once.
    task_rows = compute_completion(scope, ReportQuery(days, CompletionGrouping.TASK))
    hours_by = CompletionGrouping.WEEK if by is CompletionGrouping.TASK else by
    hours = compute_hours(scope, ReportQuery(days, hours_by))
    return render_page(
        request,
        "visits/reports.html",
        days=days,
        by=by,
        groupings=list(CompletionGrouping),
        rows=rows,
        total=sum_completion(rows),
        task_total=sum_completion(task_rows),
        hours_by=hours_by,
        hours=hours,
        hours_total=sum_hours(hours),
        samples=sampling.summarise_samples(scope, days),
        chart=build_completion_chart(rows)
        if 0 < len(rows) <= _MAX_CHART_ROWS
        else None,
        unsettled=sum(
            count_for_review(scope, review_filter, days)
            for review_filter in (ReviewQueue.QUEUE, ReviewQueue.LOWER)
        ),
        periods=PERIOD_LISTING.fetch_counted_page(scope, ListQuery()).rows,
        approved=list_covering_periods(scope, days),
        users={user.id: user.name for user in list_users(scope)},
    )


@router.get("/residents/{resident_id}/visit-report", name="visit_report_page")
def show_visit_report_page(
    request: Request,
    resident_id: UUID,
    scope: CoordinatorSession,
    first_day: Day | None = None,
    last_day: Day | None = None,
) -> Response:
    resident = scope.get(Resident, resident_id)
    days = _resolve_days(scope, first_day, last_day, default_day_count=28)
    query = ReportQuery(days, CompletionGrouping.RESIDENT, resident.id)
    return render_page(
        request,
        "visits/resident_report.html",
        resident=resident,
        days=days,
        visits=scope.all(
            select_visits_between(
                days.first_day, days.last_day, resident_id=resident.id
            )
        ),
        hours=sum_hours(compute_hours(scope, query)),
        completion=sum_completion(compute_completion(scope, query)),
        approved=list_covering_periods(scope, days),
        reasons=get_visit_policy(scope).reasons,
        users={user.id: user.name for user in list_users(scope)},
        list_taps=list_effective_taps,
        printed_at=get_utc_now(),
    )


def _resolve_days(
    scope: TenantSession,
    first_day: date | None,
    last_day: date | None,
    *,
    default_day_count: int,
) -> DayRange:
    last_day = last_day or get_organisation_today(scope) - timedelta(days=1)
    first_day = first_day or last_day - timedelta(days=default_day_count - 1)
    if not 0 <= (last_day - first_day).days < MAX_PERIOD_DAYS:
        raise InputError("The last day must follow the first, within a year.")
    return DayRange.model_construct(first_day=first_day, last_day=last_day)
