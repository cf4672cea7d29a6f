"""One week's visits by caregiver or by resident, with their clashes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any, Literal
from uuid import UUID

from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import lazyload, selectinload

from carelens.core.clock import list_dates
from carelens_services.care.absences.cover import find_absence, list_absences
from carelens_services.care.absences.models import Absence
from carelens_services.care.roster.clashes import find_clashes
from carelens_services.care.visits.models import Attendance, Visit, VisitTask
from carelens_services.care.visits.visibility import select_visits_between
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.listing import Listing, ListQuery, Page, to_lowercase
from carelens_services.platform.schemas import Day

MAX_LISTED_VISITS = 50
# The board shows no decision or dispute, and of a task only its outcome.
_LOADER_OPTIONS = (
    lazyload(Visit.statements),
    selectinload(Visit.tasks).load_only(VisitTask.outcome),
    selectinload(Visit.attendances).load_only(
        Attendance.caregiver_id, Attendance.ruling, Attendance.is_short
    ),
)


class BoardQuery(ListQuery):
    day: Day | None = None
    by: Literal["caregiver", "resident"] = "caregiver"
    limit: int = Field(20, ge=1, le=500)


@dataclass
class BoardRow:
    person_id: UUID | None
    name: str
    visits_by_day: defaultdict[date, list[Visit]] = field(
        default_factory=lambda: defaultdict(list)
    )
    absent_days: set[date] = field(default_factory=set)
    planned_s: float = 0

    def add_visit(self, visit: Visit) -> None:
        self.visits_by_day[visit.day].append(visit)
        self.planned_s += (visit.ends_at - visit.starts_at).total_seconds()


@dataclass(frozen=True)
class WeekBoard:
    """`rows` are those of `page`. The counts and `clashes` cover the whole week.

    `unassigned` and `clashing` are the earliest MAX_LISTED_VISITS of their kind.
    """

    days: Sequence[date]
    page: Page[Any]
    rows: Sequence[BoardRow]
    visit_count: int
    unassigned: Sequence[Visit]
    unassigned_count: int
    clashing: Sequence[Visit]
    clashes: Mapping[UUID, Sequence[str]]
    absences: Sequence[Absence]


def build_week_board(
    scope: TenantSession, day: date, board_query: BoardQuery
) -> WeekBoard:
    """Build one page of the board for the week of `day`, which starts on a Monday."""
    monday = day - timedelta(days=day.weekday())
    days = list_dates(monday, monday + timedelta(days=6))
    visits = select_visits_between(monday, days[-1]).filter_by(cancellation=None)
    absences = list_absences(scope, monday, days[-1])
    page, rows = _build_rows(scope, visits, board_query)
    for row in rows:
        row.absent_days = {
            day
            for day in days
            if row.person_id and find_absence(absences, row.person_id, day)
        }
    unassigned = _load_visits(
        scope, visits.where(Visit.needs_caregiver).limit(MAX_LISTED_VISITS)
    )
    if (
        unassigned
        and board_query.by == "caregiver"
        and not (page.previous or board_query.q)
    ):
        rows.insert(0, BoardRow(None, "Unassigned"))
        for visit in unassigned:
            rows[0].add_visit(visit)
    clashes = find_clashes(scope, monday, days[-1], absences)
    is_listed = Visit.id.in_(list(clashes)[:MAX_LISTED_VISITS])
    return WeekBoard(
        days=days,
        page=page,
        rows=rows,
        visit_count=scope.count(visits),
        unassigned=unassigned,
        unassigned_count=len(unassigned)
        if len(unassigned) < MAX_LISTED_VISITS
        else scope.count(visits.where(Visit.needs_caregiver)),
        clashing=_load_visits(scope, visits.where(is_listed)) if clashes else [],
        clashes=clashes,
        absences=absences,
    )


def _build_rows(
    scope: TenantSession, visits: Select[Visit], board_query: BoardQuery
) -> tuple[Page[Any], list[BoardRow]]:
    """Return a page of people, and a row for each with their part of `visits`."""
    by_resident = board_query.by == "resident"
    table: Any = Resident if by_resident else Caregiver
    person_id = Visit.resident_id if by_resident else Attendance.caregiver_id
    joined_visits = visits if by_resident else visits.join(Visit.attendances)
    # The placeholder of an erased person has a row only in a week with their visits.
    has_visit = joined_visits.where(person_id == table.id).with_only_columns(Visit.id)
    people = select(table).where(
        ~table.is_anonymized
        | has_visit.order_by(None).limit(1).scalar_subquery().is_not(None)
    )
    listing = Listing(people, {"name": to_lowercase(table.name)}, "name", [table.name])
    page = listing.fetch_counted_page(scope, board_query)
    rows = {person.id: BoardRow(person.id, person.name) for person in page.rows}
    query = joined_visits.add_columns(person_id).where(person_id.in_(rows))
    for visit, id in scope.session.execute(query.options(*_LOADER_OPTIONS)):
        rows[id].add_visit(visit)
    return page, list(rows.values())


def _load_visits(scope: TenantSession, query: Select[Visit]) -> Sequence[Visit]:
    return scope.all(query.options(*_LOADER_OPTIONS))
