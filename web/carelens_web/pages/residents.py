"""The list of residents, with the latest status from each stream."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.service import get_organisation_today
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.http.access import OfficeSession
from carelens_services.organisation.people import lists
from carelens_services.organisation.people.models import Resident, ResidentStatus
from carelens_services.organisation.people.service import get_local_today
from carelens_services.reporting.today.priorities import compute_statuses
from carelens_services.reporting.today.schemas import (
    PriorityGroup,
    ResidentPriority,
)
from carelens_web.pages.days import LEVEL_STYLES
from carelens_web.pages.mobility import build_mobility_cells
from carelens_web.rendering import StatusCell, StatusStyle, render_page

router = APIRouter()


@dataclass(frozen=True)
class StreamColumn:
    title: str
    tab: str
    cells: Mapping[UUID, StatusCell]


@router.get("/residents", name="residents_page")
def show_residents_page(
    request: Request,
    list_query: Annotated[lists.ResidentFilter, Query()],
    scope: OfficeSession,
) -> Response:
    page = lists.build_resident_listing(
        list_query, get_organisation_today(scope)
    ).fetch_counted_page(scope, list_query)
    return render_page(
        request,
        "residents/list.html",
        page=page,
        columns=build_stream_columns(scope, page.rows),
        whereabouts={row.id: row.get_status(get_local_today(row)) for row in page.rows},
        statuses=ResidentStatus,
    )


def build_stream_columns(
    scope: UserSession, residents: Sequence[Resident]
) -> list[StreamColumn]:
    if not scope.user.may_act_as(Role.CLINICIAN):
        return []
    statuses = compute_statuses(scope, residents)
    daily_columns = [
        StreamColumn(
            daily.title(),
            daily,
            {status.resident.id: _build_cell(status, daily) for status in statuses},
        )
        for daily in DailyStream
    ]
    return [
        *daily_columns,
        StreamColumn("Mobility", "mobility", build_mobility_cells(scope, residents)),
    ]


def _build_cell(status: ResidentPriority, daily: DailyStream) -> StatusCell:
    stream = next((stream for stream in status.streams if stream.source == daily), None)
    if stream is None:
        return StatusCell("No device", StatusStyle.UNKNOWN)
    headline, style = LEVEL_STYLES[stream.level]
    if stream.group is PriorityGroup.AS_USUAL:
        return StatusCell(headline, style)
    return StatusCell(
        "Urgent" if stream.is_urgent else headline,
        style,
        f"{stream.sentence} {stream.obstacle}".strip(),
    )
