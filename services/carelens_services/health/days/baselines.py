"""A baseline runs from one restart to the next."""

from collections.abc import Sequence
from datetime import date

from sqlalchemy import select

from carelens.core.errors import InputError
from carelens_services.health.days.marks import rescore_from
from carelens_services.health.days.models import BaselineRestart
from carelens_services.health.days.schemas import NewRestart
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError

FIRST_BASELINE = date.min


def list_restarts(
    scope: TenantSession, resident: Resident, daily: DailyStream
) -> Sequence[BaselineRestart]:
    query = select(BaselineRestart).filter_by(
        resident_id=resident.id, stream=daily.stream
    )
    return scope.all(query.order_by(BaselineRestart.since))


def find_baseline_start(restarts: Sequence[BaselineRestart], day: date) -> date:
    """Return the first day of the baseline that applies on `day`."""
    start_days = (restart.since for restart in restarts if restart.since <= day)
    return max(start_days, default=FIRST_BASELINE)


def restart_baseline(
    scope: TenantSession, resident: Resident, daily: DailyStream, new: NewRestart
) -> BaselineRestart:
    if new.since > get_local_today(resident):
        raise InputError("is in the future", field="since")
    if any(row.since == new.since for row in list_restarts(scope, resident, daily)):
        raise ConflictError("The baseline already restarts on that day.")
    rescore_from(scope, resident, daily, new.since)
    return scope.add(
        BaselineRestart(
            resident_id=resident.id, stream=daily.stream, **new.model_dump()
        )
    )


def undo_restart(scope: TenantSession, restart: BaselineRestart) -> None:
    daily = next(daily for daily in DailyStream if daily.stream is restart.stream)
    rescore_from(scope, scope.get(Resident, restart.resident_id), daily, restart.since)
    scope.session.delete(restart)
