"""A resident's mobility, the forms for their clinical records, and their list cell."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from fastapi import APIRouter, Request, Response

from carelens.core.clock import get_utc_now
from carelens.core.levels import Level
from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.health.assessments import service
from carelens_services.health.assessments.models import (
    Aid,
    AssessmentCompletion,
    AssessmentMethod,
    Assistance,
    MobilityStatus,
    Rater,
)
from carelens_services.health.assessments.records import read_records
from carelens_services.organisation.http.access import ClinicianSession
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import find_pending_job
from carelens_services.reporting.today.priorities import MAX_MOBILITY_AGE
from carelens_web.charts.mobility import (
    build_rating_chart,
    build_task_chart,
    build_weight_chart,
)
from carelens_web.rendering import StatusCell, StatusStyle, render_page
from carelens_web.template_filters import format_day, humanize_key

router = APIRouter(prefix="/residents/{resident_id}/mobility")

_STATUS_STYLES = dict.fromkeys(Level, StatusStyle.UNKNOWN) | {
    Level.NORMAL: StatusStyle.GOOD,
    Level.WATCH: StatusStyle.WATCH,
    Level.ALERT: StatusStyle.BAD,
}
TEMPLATE_CONSTANTS = {
    "tasks": {task: humanize_key(task.label) for task in MobilityTask},
    "aids": Aid,
    "helps": Assistance,
    "completions": AssessmentCompletion,
    "tones": _STATUS_STYLES,
}


def build_mobility_cells(
    scope: TenantSession, residents: Sequence[Resident]
) -> Mapping[UUID, StatusCell]:
    statuses = service.get_mobility_statuses(
        scope, [resident.id for resident in residents]
    )
    return {
        resident.id: _build_cell(resident, statuses.get(resident.id))
        for resident in residents
    }


def _build_cell(resident: Resident, status: MobilityStatus | None) -> StatusCell:
    if status is None:
        return StatusCell("Not assessed", StatusStyle.UNKNOWN)
    date_text = f"As of {format_day(status.day)}"
    if get_local_today(resident) - status.day > MAX_MOBILITY_AGE:
        return StatusCell(
            "Out of date",
            StatusStyle.UNKNOWN,
            f"{date_text}: {status.headline.lower()}",
        )
    detail = (
        f"{date_text}. Estimate: {status.estimate}" if status.estimate else date_text
    )
    return StatusCell(status.headline, _STATUS_STYLES[status.level], detail)


@router.get("", name="mobility_page")
def show_mobility_page(
    request: Request, resident_id: UUID, scope: ClinicianSession
) -> Response:
    resident = scope.get(Resident, resident_id)
    history = list(
        map(
            service.serialize_assessment,
            service.list_resident_assessments(scope, resident.id),
        )
    )
    records, status = (
        read_records(scope, resident.id),
        service.get_mobility_statuses(scope, [resident.id]).get(resident.id),
    )
    charts = {
        **{
            humanize_key(task.label): build_task_chart(
                task, history, resident.zone, records=records
            )
            for task in MobilityTask
        },
        "ECOG ratings": build_rating_chart(records),
        "Weight": build_weight_chart(records),
    }
    return render_page(
        request,
        "assessments/resident.html",
        resident=resident,
        standing=status,
        cell=_build_cell(resident, status),
        assessments=history[::-1],
        latest=next(
            (
                assessment
                for assessment in history[::-1]
                if assessment.review and assessment.method is AssessmentMethod.KINECT
            ),
            None,
        ),
        charts={title: chart for title, chart in charts.items() if chart},
        readiness=service.list_training_statuses(scope),
        job=find_pending_job(scope, JobKind.REVIEW_MOBILITY, resident.id)
        or find_pending_job(scope, JobKind.ESTIMATE_ECOG_AGAIN, resident.id),
        now=get_utc_now(),
        **TEMPLATE_CONSTANTS,
    )


@router.get("/records", name="records_page")
def show_records_page(
    request: Request, resident_id: UUID, scope: ClinicianSession
) -> Response:
    """Show clinical records without the ECOG estimate, which would bias the ratings
    that train the model.
    """
    resident = scope.get(Resident, resident_id)
    return render_page(
        request,
        "assessments/records.html",
        resident=resident,
        records=read_records(scope, resident.id),
        raters=Rater,
        today=get_local_today(resident),
    )


@router.get("/test")
def show_trial_page(
    request: Request, resident_id: UUID, scope: ClinicianSession
) -> Response:
    resident = scope.get(Resident, resident_id)
    return render_page(
        request, "assessments/trial.html", resident=resident, **TEMPLATE_CONSTANTS
    )
