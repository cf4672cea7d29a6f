from uuid import UUID

from fastapi import APIRouter

from carelens_services.organisation.http.access import OfficeSession
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.schemas import Day
from carelens_services.reporting.handover.monthly_summary import (
    MonthSummary,
    summarize_months,
)
from carelens_services.reporting.handover.schemas import Handover
from carelens_services.reporting.handover.service import build_handover

router = APIRouter(tags=["today"])


@router.get("/residents/{resident_id}/handover")
def read_handover(
    resident_id: UUID, scope: OfficeSession, until: Day | None = None
) -> Handover:
    """Open alerts, and the six weeks of results and notes up to `until` or today."""
    return build_handover(scope, scope.get(Resident, resident_id), until)


@router.get("/residents/{resident_id}/monthly-summary")
def read_monthly_summary(
    resident_id: UUID, scope: OfficeSession, until: Day | None = None
) -> list[MonthSummary]:
    """Care hours, declined tasks and function in six months, up to `until` or today."""
    resident = scope.get(Resident, resident_id)
    return summarize_months(scope, resident, until or get_local_today(resident))
