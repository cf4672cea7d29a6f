"""The list of assessments, one assessment, and the cohort."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens.core.clock import get_utc_now
from carelens.engines.mobility.findings import SCALES
from carelens_services.health.assessments import lists, service
from carelens_services.health.assessments.models import Assessment, AssessmentMethod
from carelens_services.organisation.http.access import ClinicianSession
from carelens_services.organisation.people.service import list_residents
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import find_pending_job
from carelens_services.reporting.status.attention import (
    list_assessments_to_repeat,
    list_mobility_concerns,
)
from carelens_web.charts import cohort as cohort_charts
from carelens_web.charts.mobility import build_task_chart
from carelens_web.pages.mobility import TEMPLATE_CONSTANTS
from carelens_web.rendering import render_page

router = APIRouter(prefix="/assessments")

MAX_UNASSIGNED_ROWS = 25
HISTORY_PAGE_SIZE = 10


@router.get("", name="assessments_page")
def show_assessments_page(
    request: Request,
    list_query: Annotated[lists.AssessmentFilter, Query()],
    scope: ClinicianSession,
) -> Response:
    unassigned_assessments, unassigned_count = service.list_waiting(
        scope, MAX_UNASSIGNED_ROWS
    )
    list_query.waiting = False
    if "limit" not in request.query_params:
        list_query.limit = HISTORY_PAGE_SIZE
    page = lists.build_assessment_listing(list_query).fetch_counted_page(
        scope, list_query
    )
    return render_page(
        request,
        "assessments/list.html",
        waiting=unassigned_assessments,
        waiting_count=unassigned_count,
        to_repeat=list(
            map(service.serialize_assessment, list_assessments_to_repeat(scope))
        ),
        concerns=list_mobility_concerns(scope),
        assessments=list(map(service.serialize_assessment, page.rows)),
        page=page,
        residents={resident.id: resident for resident in list_residents(scope)},
        readiness=service.list_training_statuses(scope),
        now=get_utc_now(),
        **TEMPLATE_CONSTANTS,
    )


@router.get("/cohort", name="cohort_page")
def show_cohort_page(request: Request, scope: ClinicianSession) -> Response:
    cohort = service.get_cohort(scope)
    resident_names = {
        str(resident.id): resident.name for resident in list_residents(scope)
    }
    return render_page(
        request,
        "assessments/cohort.html",
        cohort=cohort,
        courses={str(course.resident_id): course for course in cohort.courses},
        names=resident_names,
        charts=cohort.analysis
        and cohort_charts.build_cohort_charts(cohort.analysis, resident_names),
        job=find_pending_job(scope, JobKind.TRAIN_COHORT_GROUPS, scope.organisation_id),
    )


@router.get("/{assessment_id}", name="assessment_page")
def show_assessment_page(
    request: Request, assessment_id: UUID, scope: ClinicianSession
) -> Response:
    row = scope.get(Assessment, assessment_id)
    residents = {resident.id: resident for resident in list_residents(scope)}
    job, chart = find_pending_job(scope, JobKind.MEASURE_ASSESSMENT, row.id), None
    resident = residents[row.resident_id] if row.resident_id else None
    if resident:
        job = job or find_pending_job(scope, JobKind.REVIEW_MOBILITY, resident.id)
    # Skip building the Plotly chart while a pending job is about to reload the page.
    if resident and row.task and (row.review or not job):
        history = list(
            map(
                service.serialize_assessment,
                service.list_resident_assessments(scope, resident.id),
            )
        )
        chart = build_task_chart(
            row.task, history, resident.zone, highlighted_id=row.id
        )
    return render_page(
        request,
        "assessments/assessment.html",
        assessment=service.serialize_assessment(row),
        has_recording=bool(row.chunk_id or row.measurement),
        has_replay=bool(row.measurement) and row.method is AssessmentMethod.KINECT,
        resident=resident,
        residents=residents,
        chart=chart,
        job=job,
        scales=SCALES,
        readiness=service.list_training_statuses(scope),
        **TEMPLATE_CONSTANTS,
    )
