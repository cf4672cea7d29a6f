"""A resident's weakness page: daily movement compared with their baseline."""

from uuid import UUID

from fastapi import APIRouter, Request, Response

from carelens.engines.weakness.catalogue import FEATURES
from carelens.engines.weakness.scoring import THRESHOLDS
from carelens.engines.weakness.voting import MIN_DAYS_PER_CLASS
from carelens_services.health.days.results import get_chart_data
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.weakness.ranking import rank_changes
from carelens_services.organisation.http.access import ClinicianSession
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import find_pending_job
from carelens_services.platform.schemas import Day
from carelens_web.charts.weakness import build_movement_heatmap
from carelens_web.pages.days import build_days_view
from carelens_web.rendering import render_page

router = APIRouter()


@router.get("/residents/{resident_id}/weakness", name="weakness_page")
def show_weakness_page(
    request: Request,
    resident_id: UUID,
    scope: ClinicianSession,
    until: Day | None = None,
) -> Response:
    resident = scope.get(Resident, resident_id)
    view = build_days_view(scope, resident, DailyStream.WEAKNESS, THRESHOLDS, until)
    heatmap = None
    if dates := [day.day for day in view.days]:
        chart_data_by_day = get_chart_data(
            scope, resident, DailyStream.WEAKNESS, dates[0], dates[-1]
        )
        heatmap = build_movement_heatmap(dates, chart_data_by_day)
    return render_page(
        request,
        "residents/weakness.html",
        resident=resident,
        view=view,
        heat_map=heatmap,
        ranking=rank_changes(scope, resident, view.days),
        feature_words=FEATURES,
        marks_needed=MIN_DAYS_PER_CLASS,
        training=find_pending_job(scope, JobKind.TRAIN_WEAKNESS, resident.id),
    )
