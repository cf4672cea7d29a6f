from datetime import timedelta
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.health.days import baselines, marks, results
from carelens_services.health.days.models import BaselineRestart
from carelens_services.health.days.schemas import (
    DayOut,
    DaysQuery,
    NewMark,
    NewRestart,
    RestartOut,
)
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.http.access import ClinicianSession
from carelens_services.organisation.http.list_responses import build_list_response
from carelens_services.organisation.people.models import Resident

router = APIRouter(tags=["daily results"])


@router.get("/residents/{resident_id}/days/{daily}", response_model=list[DayOut])
def list_days(
    request: Request,
    resident_id: UUID,
    daily: DailyStream,
    list_query: Annotated[DaysQuery, Query()],
    scope: ClinicianSession,
) -> Response:
    """`count` days, the oldest first, up to `until` or else yesterday."""
    resident = scope.get(Resident, resident_id)
    last_closed = results.get_last_closed_day(resident)
    last_day = min(list_query.until or last_closed, last_closed)
    first_day = last_day - timedelta(days=list_query.count - 1)
    return build_list_response(
        request,
        list_query,
        results.list_day_results(scope, resident, daily, first_day, last_day),
    )


@router.post("/residents/{resident_id}/marks", status_code=204)
def mark_days(resident_id: UUID, body: NewMark, scope: ClinicianSession) -> None:
    """Unwell days stop counting as usual, and both kinds train the resident's model."""
    marks.mark_days(scope, scope.get(Resident, resident_id), body)


@router.post("/residents/{resident_id}/days/{daily}/restarts", status_code=201)
def restart_baseline(
    resident_id: UUID, daily: DailyStream, body: NewRestart, scope: ClinicianSession
) -> RestartOut:
    """Learns what is usual anew, after a sensor was moved or for a new normal."""
    resident = scope.get(Resident, resident_id, lock=True)
    restart = baselines.restart_baseline(scope, resident, daily, body)
    return RestartOut.model_validate(restart)


@router.delete("/baseline-restarts/{restart_id}", status_code=204)
def undo_restart(restart_id: UUID, scope: ClinicianSession) -> None:
    baselines.undo_restart(scope, scope.get(BaselineRestart, restart_id))
