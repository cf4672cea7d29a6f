from datetime import timedelta
from uuid import UUID

from fastapi import APIRouter

from carelens_services.health.days import results
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.weakness import service
from carelens_services.health.weakness.ranking import rank_changes
from carelens_services.health.weakness.schemas import (
    ActivityOut,
    NewActivityName,
    WeaknessRanking,
)
from carelens_services.organisation.http.access import ClinicianSession
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.schemas import Day

router = APIRouter(tags=["weakness"])


@router.get("/residents/{resident_id}/activities")
def list_activities(resident_id: UUID, scope: ClinicianSession) -> list[ActivityOut]:
    """Those that the resident's network tells apart. Empty while it is learning."""
    resident = scope.get(Resident, resident_id)
    return service.list_activities(
        scope, resident, service.get_baseline_start(scope, resident)
    )


@router.put("/residents/{resident_id}/activities/{position}", status_code=204)
def name_activity(
    resident_id: UUID, position: int, body: NewActivityName, scope: ClinicianSession
) -> None:
    service.rename_activity(
        scope, scope.get(Resident, resident_id), position, body.name
    )


@router.get("/residents/{resident_id}/weakness-ranking")
def read_weakness_ranking(
    resident_id: UUID, scope: ClinicianSession, until: Day | None = None
) -> WeaknessRanking:
    """What changes most on weaker days, in eight weeks to `until` or yesterday."""
    resident = scope.get(Resident, resident_id)
    last_day = until or results.get_last_closed_day(resident)
    first_day = last_day - timedelta(weeks=8, days=-1)
    days = results.list_day_results(
        scope, resident, DailyStream.WEAKNESS, first_day, last_day
    )
    return rank_changes(scope, resident, days)
