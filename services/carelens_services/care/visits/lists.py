"""Search, filter and sort definitions for visits."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import (
    ColumnElement,
    Label,
    Select,
    Subquery,
    false,
    func,
    or_,
    select,
    tuple_,
)
from sqlalchemy.orm import aliased

from carelens.core.clock import get_utc_now
from carelens_services.care.visits.models import LATE_THRESHOLD, Attendance, Visit
from carelens_services.care.visits.states import Grade, ReviewQueue, Stage
from carelens_services.organisation.people.models import Caregiver, Person, Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.listing import (
    Column,
    Listing,
    ListQuery,
    Sorts,
    contains_word,
    to_lowercase,
)
from carelens_services.platform.schemas import Day

_ONE_DAY = timedelta(days=1)
_MAX_MATERIALISED_CAREGIVERS = 10


class VisitFilter(ListQuery):
    first_day: Day | None = None
    last_day: Day | None = None
    resident_id: UUID | None = None
    caregiver_id: UUID | None = None
    stage: Stage | None = None
    review: ReviewQueue | None = None
    grade: Grade | None = None
    unassigned: bool = False


def build_visit_listing(list_query: VisitFilter) -> Listing[Visit]:
    equality_filters = list_query.model_dump(
        include={"resident_id", "review", "grade"}, exclude_none=True
    )
    query = select(Visit).filter_by(**equality_filters)
    if list_query.stage:
        query = query.where(match_current_stage(list_query.stage))
    if list_query.unassigned:
        query = query.where(Visit.needs_caregiver)
    # The starts_at bounds are implied by the days in any time zone. They let a sort by
    # time skip earlier rows.
    if list_query.first_day:
        earliest = datetime.combine(list_query.first_day, time(), UTC) - _ONE_DAY
        query = query.where(
            Visit.day >= list_query.first_day, Visit.starts_at > earliest
        )
    if list_query.last_day:
        latest = datetime.combine(list_query.last_day, time(), UTC) + 2 * _ONE_DAY
        query = query.where(Visit.day <= list_query.last_day, Visit.starts_at < latest)
    if list_query.caregiver_id:
        query = query.where(_build_caregiver_filter([list_query.caregiver_id]))
    sorts: Sorts = {
        "time": Visit.starts_at,
        "resident": _sort_by_resident,
        "caregiver": _sort_by_first_caregiver,
    }
    return Listing(query, sorts, "time", search_columns=[_build_name_filter])


def match_current_stage(stage: Stage) -> ColumnElement[bool]:
    """Return the SQL condition for `Visit.current_stage == stage`."""
    current_time = get_utc_now()
    is_planned = Visit.stage == Stage.PLANNED
    is_due = (Visit.starts_at <= current_time - LATE_THRESHOLD) | (
        Visit.ends_at <= current_time
    )
    if stage is Stage.OVERDUE:
        # The bound is implied, and lets the index skip the weeks to come.
        has_started = Visit.starts_at <= current_time
        return has_started & ((Visit.stage == stage) | (is_planned & is_due))
    return is_planned & ~is_due if stage is Stage.PLANNED else Visit.stage == stage


def _build_name_filter(scope: TenantSession, search_term: str) -> ColumnElement[bool]:
    """Match visits whose resident or caregiver name contains `search_term`.

    The ids are queried first, so that the query planner can estimate the number of
    matching visits.
    """
    resident_ids, caregiver_ids = (
        scope.all(select(table.id).where(contains_word(table.name, search_term)))
        for table in (Resident, Caregiver)
    )
    return or_(
        Visit.resident_id.in_(resident_ids) if resident_ids else false(),
        _build_caregiver_filter(caregiver_ids) if caregiver_ids else false(),
    )


def _build_caregiver_filter(caregiver_ids: Sequence[UUID]) -> ColumnElement[bool]:
    attendance_filter = Attendance.caregiver_id.in_(caregiver_ids)
    if len(caregiver_ids) > _MAX_MATERIALISED_CAREGIVERS:
        return Visit.attendances.any(attendance_filter)
    # Without MATERIALIZED, PostgreSQL scans all visits in sort order, expecting an
    # early match.
    visit_ids = select(Attendance.visit_id).where(attendance_filter).cte()
    return Visit.id.in_(
        select(visit_ids.prefix_with("MATERIALIZED", dialect="postgresql"))
    )


def _sort_by_resident(
    query: Select[Any], descending: bool
) -> tuple[Select[Any], Column]:
    people = _select_sorted_names(Resident, descending)
    return query.join(people, people.c.id == Visit.resident_id), people.c.name


def _sort_by_first_caregiver(
    query: Select[Any], descending: bool
) -> tuple[Select[Any], Column]:
    people = _select_sorted_names(Caregiver, descending)
    attendance, other_attendance = aliased(Attendance), aliased(Attendance)
    sort_key = tuple_(to_lowercase(Caregiver.name), Caregiver.id)
    earlier_colleague = (
        select(other_attendance.id)
        .join(Caregiver, Caregiver.id == other_attendance.caregiver_id)
        .where(other_attendance.visit_id == attendance.visit_id)
        .where(sort_key < tuple_(people.c.name, people.c.id))
    )
    # Outer joins keep unassigned visits, which sort first.
    joined_query = query.outerjoin(
        attendance, attendance.visit_id == Visit.id
    ).outerjoin(people, people.c.id == attendance.caregiver_id)
    return joined_query.where(~earlier_colleague.exists()), func.coalesce(
        people.c.name, ""
    )


def _select_sorted_names(table: type[Person], descending: bool) -> Subquery:
    """Select ids and names, sorted before the join so that a page reads only the first
    few people's visits.
    """
    name: Label[str] = to_lowercase(table.name).label("name")
    return (
        select(table.id, name).order_by(name.desc() if descending else name).subquery()
    )
