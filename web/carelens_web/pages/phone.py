"""The caregiver's page of the day's visits, which also works offline."""

from datetime import timedelta
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from carelens.core.clock import get_utc_now
from carelens_services.care.access.service import load_homes, load_instructions
from carelens_services.care.review.hours import compute_caregiver_figures
from carelens_services.care.review.schemas import DayRange
from carelens_services.care.tasks.service import get_task_catalogue
from carelens_services.care.visits.attendance import MAX_CHECK_IN_OFFSET
from carelens_services.care.visits.states import Stage
from carelens_services.care.visits.visibility import (
    get_attendance,
    list_visits_between,
)
from carelens_services.health.assessments.models import Aid, Assistance
from carelens_services.health.checks.models import SoftSign
from carelens_services.health.checks.requests import list_open_requests
from carelens_services.organisation.accounts.service import get_organisation_today
from carelens_services.organisation.alerts.policy import get_policy
from carelens_services.organisation.http.access import CaregiverSession
from carelens_services.organisation.people.models import ResidentStatus
from carelens_services.organisation.people.service import get_current_caregiver
from carelens_services.platform.schemas import Day
from carelens_web.rendering import render_page

router = APIRouter()
_HISTORY_PERIOD = timedelta(days=14)
_LOOKAHEAD = timedelta(days=7)
_FINAL_STATUSES = (ResidentStatus.DISCHARGED, ResidentStatus.DECEASED)
_ONE_DAY = timedelta(days=1)


@router.get("/my/visits", name="own_visits_page")
def show_my_visits_page(request: Request, scope: CaregiverSession) -> Response:
    caregiver, today = get_current_caregiver(scope), get_organisation_today(scope)
    visits = [
        visit
        for visit in list_visits_between(
            scope,
            today - _HISTORY_PERIOD,
            today + _LOOKAHEAD,
            caregiver_id=caregiver.id,
        )
        if visit.has_history or visit.resident_status not in _FINAL_STATUSES
    ]
    # A visit from an earlier day stays current while check-in is still permitted.
    past_visits = [
        visit
        for visit in visits
        if visit.day < today
        and visit.stage in (Stage.OVER, Stage.CANCELLED)
        and (
            visit.ends_at < get_utc_now() - MAX_CHECK_IN_OFFSET
            or get_attendance(visit, caregiver.id).checked_out_at
        )
    ]
    current_visits = [
        visit
        for visit in visits
        if visit not in past_visits and visit.day <= today + _ONE_DAY
    ]
    resident_ids = {visit.resident_id for visit in current_visits}
    next_visit_ids = {
        visit.resident_id: visit.id
        for visit in reversed(current_visits)
        if not (
            visit.cancellation or get_attendance(visit, caregiver.id).checked_out_at
        )
    }
    return render_page(
        request,
        "caregivers/day.html",
        caregiver=caregiver,
        today=today,
        current=current_visits,
        later=[
            visit
            for visit in visits
            if visit.day > today + _ONE_DAY and not visit.cancellation
        ],
        past=[visit for visit in reversed(past_visits) if not visit.cancellation],
        homes=load_homes(scope, resident_ids),
        instructions=load_instructions(scope, resident_ids),
        catalogue=get_task_catalogue(scope),
        requests=list_open_requests(scope, resident_ids),
        next_visit_ids=set(next_visit_ids.values()),
        contact_phone=get_policy(scope).contact_phone,
        signs=SoftSign,
        aids=Aid,
        helps=Assistance,
    )


@router.get("/my/month", name="own_month_page")
def show_my_month_page(
    request: Request, scope: CaregiverSession, day: Day | None = None
) -> Response:
    caregiver = get_current_caregiver(scope)
    month = DayRange.from_month(day or get_organisation_today(scope))
    visits = list_visits_between(
        scope, month.first_day, month.last_day, caregiver_id=caregiver.id
    )
    return render_page(
        request,
        "caregivers/month.html",
        caregiver=caregiver,
        month=month,
        previous_month=month.first_day - _ONE_DAY,
        next_month=month.last_day + _ONE_DAY,
        figures=compute_caregiver_figures(scope, caregiver.id, month),
        visits=[visit for visit in visits if visit.stage is Stage.OVER],
    )


@router.get("/offline.js", name="offline_worker")
def serve_service_worker() -> Response:
    """Serve at the root, since a service worker controls only paths below its URL."""
    return FileResponse(Path(__file__).parent.parent / "static" / "offline.js")
