"""Selects the resources of each bundle. A bundle holds only what one role may see."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, Select, func, select, true
from sqlalchemy.orm import lazyload

from carelens.core.errors import InputError, TooLargeError
from carelens.core.levels import Level
from carelens_services.care.visits.models import Visit
from carelens_services.care.visits.visibility import (
    select_visits_between,
    stream_visits,
)
from carelens_services.health.assessments.models import (
    Assessment,
    AssessmentState,
    Rating,
    Weight,
)
from carelens_services.health.days.models import StoredResult
from carelens_services.organisation.accounts.service import (
    get_organisation_today,
    list_users,
)
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.batches import stream_rows
from carelens_services.platform.database.tables import TenantModel
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.listing import Column, Listing, ListQuery
from carelens_services.reporting.fhir import health
from carelens_services.reporting.fhir.elements import Json, build_reference
from carelens_services.reporting.fhir.people import build_patient, build_practitioner
from carelens_services.reporting.fhir.schemas import FhirSelection
from carelens_services.reporting.fhir.visits import iter_visit_resources

DEFAULT_DAY_COUNT = 30
# Limit per record type. A month of 500 residents with four visits a day is 62,000 rows.
MAX_ROWS = 100_000
MAX_PAGE_SIZE = 5000
# Days without a score are omitted, because a receiver would read any level as a
# finding.
_SCORED_LEVELS = (Level.NORMAL, Level.WATCH, Level.ALERT)


@dataclass(frozen=True)
class BundlePage:
    resources: Iterable[Json]
    next_cursor: str | None


def resolve_day_range(
    scope: TenantSession, selection: FhirSelection
) -> tuple[date, date]:
    last_day = selection.last_day or get_organisation_today(scope)
    first_day = selection.first_day or last_day - timedelta(days=DEFAULT_DAY_COUNT - 1)
    if last_day < first_day:
        raise InputError("is before the first day", field="last_day")
    return first_day, last_day


def select_care_page(scope: TenantSession, selection: FhirSelection) -> BundlePage:
    resident_id = (
        selection.resident_id and scope.get(Resident, selection.resident_id).id
    )
    query = select_visits_between(
        *resolve_day_range(scope, selection), resident_id=resident_id
    )
    page_filter, next_cursor = _select_page(scope, selection, query, Visit.starts_at)
    resources = _iter_care_resources(
        scope, _check_size(scope, query.where(page_filter))
    )
    return BundlePage(resources, next_cursor)


def select_health_page(scope: TenantSession, selection: FhirSelection) -> BundlePage:
    query = select(Resident).filter_by(is_anonymized=False)
    if selection.resident_id:
        query = select(Resident).filter_by(
            id=scope.get(Resident, selection.resident_id).id
        )
    page_filter, next_cursor = _select_page(scope, selection, query, Resident.name)
    days = resolve_day_range(scope, selection)
    resources = _iter_health_resources(scope, query.where(page_filter), *days)
    return BundlePage(resources, next_cursor)


def _select_page(
    scope: TenantSession, selection: FhirSelection, query: Select[Any], order: Column
) -> tuple[ColumnElement[bool], str | None]:
    """Return a filter for the page's rows of `query`, and the next page's cursor."""
    if selection.count is None:
        if selection.cursor:
            raise InputError("needs _count", field="cursor")
        return true(), None
    list_query = ListQuery.model_construct(
        cursor=selection.cursor, limit=min(selection.count, MAX_PAGE_SIZE)
    )
    listing = Listing(query.options(lazyload("*")), {"order": order}, "order")
    page = listing.fetch_page(scope, list_query)
    table = query.column_descriptions[0]["entity"]
    return table.id.in_([row.id for row in page.rows]), page.next


def _iter_care_resources(
    scope: TenantSession, filtered_query: Select[Visit]
) -> Iterator[Json]:
    unordered_query = filtered_query.order_by(None)
    # From the visits, so that the placeholders of erased residents are included.
    visited_residents = select(Resident).where(
        Resident.id.in_(unordered_query.with_only_columns(Visit.resident_id))
    )
    yield from map(build_patient, scope.all(visited_residents.order_by(Resident.name)))
    seen_caregiver_ids: set[UUID] = set()
    for visit in stream_visits(scope, filtered_query):
        for attendance in visit.attendances:
            if attendance.caregiver_id not in seen_caregiver_ids:
                seen_caregiver_ids.add(attendance.caregiver_id)
                yield build_practitioner(attendance.caregiver)
        yield from iter_visit_resources(visit)


def _iter_health_resources(
    scope: TenantSession,
    resident_query: Select[Resident],
    first_day: date,
    last_day: date,
) -> Iterator[Json]:
    residents = scope.all(resident_query.order_by(Resident.name))
    resident_ids = resident_query.with_only_columns(Resident.id)
    clinician_ids = {resident.clinician_id for resident in residents}
    yield from (
        build_practitioner(user)
        for user in list_users(scope)
        if user.id in clinician_ids
    )
    for resident in residents:
        yield build_patient(resident) | {
            "generalPractitioner": [build_reference(resident.clinician_id)]
        }
    ratings = select(Rating).where(Rating.day.between(first_day, last_day))
    yield from map(
        health.build_rating_observation,
        _stream_rows(scope, resident_ids, ratings.order_by(Rating.day)),
    )
    weights = select(Weight).where(Weight.day.between(first_day, last_day))
    yield from map(
        health.build_weight_observation,
        _stream_rows(scope, resident_ids, weights.order_by(Weight.day)),
    )
    yield from _iter_mobility_resources(
        scope, resident_ids, residents, first_day, last_day
    )
    latest_result_ids = (
        select(func.max(StoredResult.id))
        .where(StoredResult.day.between(first_day, last_day))
        .where(StoredResult.resident_id.in_(resident_ids))
        .group_by(StoredResult.resident_id, StoredResult.stream, StoredResult.day)
    )
    result_query = select(StoredResult).where(
        StoredResult.id.in_(latest_result_ids), StoredResult.level.in_(_SCORED_LEVELS)
    )
    results = _stream_rows(scope, resident_ids, result_query.order_by(StoredResult.day))
    yield from map(health.build_daily_risk_assessment, results)


def _iter_mobility_resources(
    scope: TenantSession,
    resident_ids: Select[UUID],
    residents: Sequence[Resident],
    first_day: date,
    last_day: date,
) -> Iterator[Json]:
    # The range covers every time zone. Each row is then filtered in its resident's
    # zone.
    start = datetime.combine(first_day - timedelta(days=1), time(), UTC)
    end = datetime.combine(last_day + timedelta(days=2), time(), UTC)
    assessment_query = select(Assessment).where(
        Assessment.recorded_at.between(start, end)
    )
    residents_by_id: dict[UUID | None, Resident] = {
        resident.id: resident for resident in residents
    }
    assessments_by_day: defaultdict[tuple[Resident, date], list[Assessment]] = (
        defaultdict(list)
    )
    for row in _stream_rows(
        scope, resident_ids, assessment_query.order_by(Assessment.recorded_at)
    ):
        resident = residents_by_id.get(row.resident_id)
        if not (resident and row.task and row.state is AssessmentState.DONE):
            continue
        if (
            first_day
            <= (day := row.recorded_at.astimezone(resident.zone).date())
            <= last_day
        ):
            assessments_by_day[resident, day].append(row)
            yield health.build_mobility_observation(row, row.task, resident)
    for (resident, day), assessments in assessments_by_day.items():
        yield from health.iter_ecog_risk_assessments(resident, day, assessments)


def _stream_rows[Row: (Rating, Weight, Assessment, StoredResult)](
    scope: TenantSession, resident_ids: Select[UUID], query: Select[Row]
) -> Iterable[Row]:
    table = query.column_descriptions[0]["entity"]
    filtered_query = query.where(table.resident_id.in_(resident_ids))
    return stream_rows(scope, _check_size(scope, filtered_query))


def _check_size[Row: TenantModel](
    scope: TenantSession, query: Select[Row]
) -> Select[Row]:
    if scope.count(query.limit(MAX_ROWS + 1)) > MAX_ROWS:
        raise TooLargeError(
            f"over {MAX_ROWS:,} records; choose fewer days or one resident, or ask for "
            "smaller pages with _count"
        )
    return query
