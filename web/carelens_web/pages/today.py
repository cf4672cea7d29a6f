"""The Today page: items that need the user's attention, for each of their roles."""

from typing import Any

from fastapi import APIRouter, Request, Response

from carelens.core.clock import get_utc_now
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.service import get_organisation_today
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.http.access import CoordinatorSession, OfficeSession
from carelens_services.reporting.today.checklist import build_checklist
from carelens_services.reporting.today.priorities import rank_residents
from carelens_services.reporting.today.schemas import (
    PriorityGroup,
)
from carelens_services.reporting.today.trends import add_trends
from carelens_services.reporting.today.work import summarise_work
from carelens_web.charts.sparkline import render_sparkline
from carelens_web.pages.days import LEVEL_STYLES
from carelens_web.rendering import render_page

router = APIRouter()
# Of each group, in full. The rest are only named, and those as usual only counted.
_MAX_CASES = 20


@router.get("/today", name="today_page")
def show_today_page(
    request: Request,
    scope: OfficeSession,
    mine: bool = False,
    expand: PriorityGroup | None = None,
) -> Response:
    is_clinician = scope.user.may_act_as(Role.CLINICIAN)
    is_coordinator = scope.user.may_act_as(Role.COORDINATOR)
    return render_page(
        request,
        "today/today.html",
        today=get_organisation_today(scope),
        health=_build_health_context(scope, only_assigned=mine, expanded_group=expand)
        if is_clinician
        else None,
        work=summarise_work(scope) if is_coordinator else None,
        checklist=build_checklist(scope) if is_coordinator else None,
    )


@router.get("/start", name="checklist_page")
def show_checklist_page(request: Request, scope: CoordinatorSession) -> Response:
    return render_page(request, "today/start.html", checklist=build_checklist(scope))


def _build_health_context(
    scope: UserSession, *, only_assigned: bool, expanded_group: PriorityGroup | None
) -> dict[str, Any]:
    all_rows = rank_residents(scope)
    assigned_rows = [row for row in all_rows if row.clinician_id == scope.user.id]
    visible_rows = assigned_rows if only_assigned else all_rows
    groups = {
        group: [row for row in visible_rows if row.group is group]
        for group in PriorityGroup
    }
    counts = {group: len(rows) for group, rows in groups.items()}
    del groups[PriorityGroup.UNMONITORED]
    remainders = {}
    for group, rows in groups.items():
        # Urgent cases are ranked first, and are never reduced to a name.
        urgent_count = sum(row.is_urgent for row in rows)
        count = len(rows) if group is expanded_group else max(_MAX_CASES, urgent_count)
        groups[group], remainders[group] = rows[:count], rows[count:]
    add_trends(scope, [row for rows in groups.values() for row in rows])
    return {
        "count": len(visible_rows),
        "mine": only_assigned,
        "has_own": bool(assigned_rows),
        "groups": groups,
        "counts": counts,
        "remainders": remainders,
        "now": get_utc_now(),
        "looks": LEVEL_STYLES,
        "sparkline": render_sparkline,
    }
