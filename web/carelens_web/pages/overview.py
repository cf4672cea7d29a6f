"""One resident's overview, which prints as a handover report."""

from datetime import timedelta
from uuid import UUID

from fastapi import APIRouter, Request, Response

from carelens.core.clock import get_utc_now
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.service import list_users
from carelens_services.organisation.http.access import OfficeSession
from carelens_services.organisation.people.models import Resident, ResidentStatus
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.schemas import Day
from carelens_services.reporting.handover.monthly_summary import summarize_months
from carelens_services.reporting.handover.service import (
    TIMELINE_DURATION,
    build_handover,
)
from carelens_services.reporting.privacy.service import get_consent
from carelens_web.charts.overview import build_handover_timeline
from carelens_web.pages.days import LEVEL_STYLES
from carelens_web.pages.residents import build_stream_columns
from carelens_web.rendering import render_page

router = APIRouter()


@router.get("/residents/{resident_id}", name="overview_page")
def show_overview_page(
    request: Request, resident_id: UUID, scope: OfficeSession, until: Day | None = None
) -> Response:
    resident = scope.get(Resident, resident_id)
    handover, today = build_handover(scope, resident, until), get_local_today(resident)
    return render_page(
        request,
        "residents/overview.html",
        consent=get_consent(scope, resident),
        resident=resident,
        zone=resident.zone,
        columns=build_stream_columns(scope, [resident]),
        handover=handover,
        looks=LEVEL_STYLES,
        chart=build_handover_timeline(handover) if handover.events else None,
        later=handover.last_day + TIMELINE_DURATION
        if handover.last_day < today
        else None,
        today=today,
        now=get_utc_now(),
        statuses=ResidentStatus,
        clinicians=[user for user in list_users(scope) if Role.CLINICIAN in user.roles],
    )


@router.get("/residents/{resident_id}/monthly-summary")
def show_monthly_summary_page(
    request: Request, resident_id: UUID, scope: OfficeSession, until: Day | None = None
) -> Response:
    resident = scope.get(Resident, resident_id)
    months = summarize_months(scope, resident, until or get_local_today(resident))
    earlier_day = months[0].month - timedelta(days=1)
    while months[1:] and not (months[0].planned_hours or months[0].function):
        del months[0]
    return render_page(
        request,
        "residents/monthly_summary.html",
        resident=resident,
        months=months,
        month_headings=[f"#{summary.month:%b %Y}" for summary in months],
        earlier=earlier_day,
        now=get_utc_now(),
    )
