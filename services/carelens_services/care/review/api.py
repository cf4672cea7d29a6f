from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.care.review import decisions, hours, periods, sampling, schemas
from carelens_services.care.review.completion import compute_completion
from carelens_services.care.review.export import COLUMNS, iter_visit_rows
from carelens_services.care.review.grouping import ReportQuery
from carelens_services.care.visits.attendance import lock_visit_and_neighbours
from carelens_services.care.visits.models import ApprovalPeriod, Visit
from carelens_services.care.visits.schemas import VisitOut
from carelens_services.care.visits.visibility import (
    get_attendance,
    get_visit_task,
    to_visit_schema,
)
from carelens_services.organisation.accounts.service import get_organisation_today
from carelens_services.organisation.http.access import (
    CaregiverSession,
    CoordinatorSession,
)
from carelens_services.organisation.http.list_responses import (
    build_csv_response,
    build_list_response,
    build_page_response,
)
from carelens_services.organisation.people.service import get_current_caregiver
from carelens_services.platform.listing import ListQuery, make_row_serializer
from carelens_services.platform.schemas import Day

router = APIRouter(tags=["review and reports"])


@router.post("/review/accept")
def accept_ticked_tasks(
    body: schemas.BulkAcceptance, scope: CoordinatorSession
) -> dict[str, int]:
    """Accepts these visits' ticked tasks that were uncertain or had no data."""
    return {"accepted": decisions.accept_unverified_tasks(scope, body.visit_ids)}


@router.post("/review/samples")
def draw_sample(
    body: schemas.SampleRequest, scope: CoordinatorSession
) -> list[VisitOut]:
    """Draws visits from To accept at random. Each then needs its own decision."""
    sampling.draw_sample(scope, body.size)
    return [
        to_visit_schema(scope, visit)
        for visit in scope.all(sampling.select_sampled_visits())
    ]


@router.post("/visits/{visit_id}/decisions", status_code=201)
def decide_unassigned_visit(
    visit_id: UUID, body: schemas.UnassignedVisitDecision, scope: CoordinatorSession
) -> VisitOut:
    """For a visit that ended with nobody assigned."""
    visit = scope.get(Visit, visit_id, lock=True)
    decisions.decide_unassigned_visit(scope, visit, body)
    return to_visit_schema(scope, visit)


@router.post("/visits/{visit_id}/tasks/{task}/decisions", status_code=201)
def decide_task(
    visit_id: UUID, task: str, body: schemas.TaskDecision, scope: CoordinatorSession
) -> VisitOut:
    """A later decision replaces an earlier one, and both stay on record."""
    visit = scope.get(Visit, visit_id, lock=True)
    decisions.decide_task(scope, visit, get_visit_task(visit, task), body)
    return to_visit_schema(scope, visit)


@router.post("/visits/{visit_id}/caregivers/{caregiver_id}/decisions", status_code=201)
def decide_attendance(
    visit_id: UUID,
    caregiver_id: UUID,
    body: schemas.AttendanceDecision,
    scope: CoordinatorSession,
) -> VisitOut:
    """Times given here replace the caregiver's, and the visit is audited again."""
    visit = lock_visit_and_neighbours(scope, visit_id, caregiver_id)
    decisions.decide_attendance(scope, visit, get_attendance(visit, caregiver_id), body)
    return to_visit_schema(scope, visit)


@router.post("/visits/{visit_id}/disputes", name="dispute", status_code=201)
def add_dispute(
    visit_id: UUID, body: schemas.Dispute, scope: CaregiverSession
) -> VisitOut:
    visit = scope.get(Visit, visit_id, lock=True)
    decisions.record_dispute(
        scope, visit, get_attendance(visit, get_current_caregiver(scope).id), body
    )
    return to_visit_schema(scope, visit)


@router.get("/reports/completion", response_model=list[schemas.CompletionReport])
def list_completion(
    request: Request,
    report_query: Annotated[schemas.CompletionQuery, Query()],
    scope: CoordinatorSession,
) -> Response:
    return build_list_response(
        request,
        report_query,
        compute_completion(scope, ReportQuery(report_query, report_query.by)),
    )


@router.get("/reports/hours", response_model=list[schemas.HoursReport])
def list_hours(
    request: Request,
    report_query: Annotated[schemas.HoursQuery, Query()],
    scope: CoordinatorSession,
) -> Response:
    query = ReportQuery(report_query, schemas.CompletionGrouping(report_query.by))
    return build_list_response(request, report_query, hours.compute_hours(scope, query))


@router.get("/reports/samples")
def read_sample_report(
    days: Annotated[schemas.DayRange, Query()], scope: CoordinatorSession
) -> schemas.SampleReport:
    return sampling.summarise_samples(scope, days)


@router.get("/me/figures")
def read_own_figures(
    scope: CaregiverSession, day: Day | None = None
) -> schemas.CaregiverFigures:
    """Your rows of the hours and completion reports, for the month of `day`."""
    month = schemas.DayRange.from_month(day or get_organisation_today(scope))
    return hours.compute_caregiver_figures(
        scope, get_current_caregiver(scope).id, month
    )


@router.get("/reports/visits.csv", response_class=Response)
def export_visits(
    days: Annotated[schemas.DayRange, Query()], scope: CoordinatorSession
) -> Response:
    """A row for each caregiver on each visit, with the visit-verification fields."""
    file_name = f"visits-{days.first_day}-to-{days.last_day}"
    return build_csv_response(file_name, COLUMNS, iter_visit_rows(scope, days))


@router.get("/periods", response_model=list[schemas.ApprovalPeriodOut])
def list_periods(
    request: Request,
    list_query: Annotated[ListQuery, Query()],
    scope: CoordinatorSession,
) -> Response:
    """Sorts: days, approved."""
    return build_page_response(
        periods.PERIOD_LISTING,
        request,
        scope,
        list_query,
        make_row_serializer(schemas.ApprovalPeriodOut),
    )


@router.post("/periods", status_code=201)
def approve_period(
    body: schemas.DayRange, scope: CoordinatorSession
) -> schemas.ApprovalPeriodOut:
    """Locks the visits of these days. Refused while any still waits for review."""
    return schemas.ApprovalPeriodOut.model_validate(periods.approve_period(scope, body))


@router.post("/periods/{period_id}/reopen")
def reopen_period(
    period_id: UUID, body: schemas.ReopenRequest, scope: CoordinatorSession
) -> schemas.ApprovalPeriodOut:
    period = scope.get(ApprovalPeriod, period_id, lock=True)
    periods.reopen_period(scope, period, body.reason)
    return schemas.ApprovalPeriodOut.model_validate(period)
