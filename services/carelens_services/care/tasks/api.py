from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from carelens_services.care.tasks import service
from carelens_services.care.tasks.schemas import (
    NewTask,
    TaskChange,
    TaskFilter,
    TaskOut,
)
from carelens_services.organisation.http.access import (
    CoordinatorSession,
    VisitStaffSession,
)
from carelens_services.organisation.http.list_responses import build_list_response

router = APIRouter(prefix="/tasks", tags=["care plans"])


@router.get("", response_model=list[TaskOut])
def list_tasks(
    request: Request,
    list_query: Annotated[TaskFilter, Query()],
    scope: VisitStaffSession,
) -> Response:
    return build_list_response(
        request,
        list_query,
        service.filter_tasks(service.get_task_catalogue(scope), list_query),
    )


@router.post("", status_code=201)
def add_task(body: NewTask, scope: CoordinatorSession) -> TaskOut:
    return service.add_task(scope, body)


@router.patch("/{key}")
def change_task(key: str, body: TaskChange, scope: CoordinatorSession) -> TaskOut:
    """Visits that are already planned keep their own copy of the task."""
    return service.change_task(scope, key, body)
