"""The admin's list of background jobs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from carelens_services.organisation.http.access import AdminSession
from carelens_services.reporting.status import lists
from carelens_services.reporting.status.lists import count_jobs_by_state
from carelens_services.telemetry.devices.subjects import get_subject_names
from carelens_web.rendering import render_page

router = APIRouter()


@router.get("/jobs", name="jobs_page")
def show_jobs_page(
    request: Request,
    list_query: Annotated[lists.JobFilter, Query()],
    scope: AdminSession,
) -> Response:
    return render_page(
        request,
        "status/jobs.html",
        page=lists.build_job_listing(list_query).fetch_counted_page(scope, list_query),
        states=count_jobs_by_state(scope),
        names=get_subject_names(scope),
    )
