"""The week board, and what a caregiver needs to visit a home."""

from datetime import timedelta
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.care.access.service import describe_home_access
from carelens_services.care.plans.service import list_resident_plans
from carelens_services.care.roster.board import BoardQuery, build_week_board
from carelens_services.care.tasks.service import get_task_catalogue
from carelens_services.organisation.accounts.service import get_organisation_today
from carelens_services.organisation.http.access import AppSettings, CoordinatorSession
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import (
    get_names_by_id,
    list_assignable_caregivers,
)
from carelens_services.platform.qr import make_qr_code
from carelens_web.rendering import render_page

router = APIRouter()
_ONE_WEEK = timedelta(weeks=1)


@router.get("/week", name="week_page")
def show_week_page(
    request: Request,
    scope: CoordinatorSession,
    board_query: Annotated[BoardQuery, Query()],
) -> Response:
    today = get_organisation_today(scope)
    board = build_week_board(scope, board_query.day or today, board_query)
    return render_page(
        request,
        "planning/week.html",
        board=board,
        by=board_query.by,
        today=today,
        previous_week=board.days[0] - _ONE_WEEK,
        next_week=board.days[0] + _ONE_WEEK,
        caregivers=list_assignable_caregivers(scope),
        names=get_names_by_id(scope),
    )


@router.get("/residents/{resident_id}/access", name="access_page")
def show_access_page(
    request: Request,
    resident_id: UUID,
    scope: CoordinatorSession,
    settings: AppSettings,
) -> Response:
    resident = scope.get(Resident, resident_id)
    access = describe_home_access(scope, resident)
    instructions = {
        instruction.task: instruction.text for instruction in access.instructions
    }
    planned_keys = {
        task["task"]
        for plan in list_resident_plans(scope, resident.id)
        for task in plan.tasks
    }
    tasks = [task for task in get_task_catalogue(scope).values() if not task.retired]
    usual_tasks = [task for task in tasks if task.key in {*planned_keys, *instructions}]
    # A fragment is never sent to the server, so the code stays out of its logs.
    fragment = f"resident={resident.id}&door={access.door_code}"
    url = f"{settings.public_url}/my/visits#{fragment}"
    return render_page(
        request,
        "planning/access.html",
        resident=resident,
        access=access,
        instructions=instructions,
        usual_tasks=usual_tasks,
        other_tasks=[task for task in tasks if task not in usual_tasks],
        qr_code=make_qr_code(url) if access.door_code else None,
    )
