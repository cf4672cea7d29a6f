from uuid import UUID

from fastapi import APIRouter

from carelens_services.health.days.results import get_last_closed_day
from carelens_services.health.home import installation, limits, service, weeks
from carelens_services.health.home.schemas import (
    FloorPlan,
    HomeStateOut,
    InstallationOut,
    LimitChange,
    LimitOut,
    WeekOut,
)
from carelens_services.organisation.http.access import ClinicianSession, OfficeSession
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.errors import NotFoundError
from carelens_services.platform.schemas import Day
from carelens_services.telemetry.sensors.schemas import SensorSettings
from carelens_services.telemetry.sensors.service import confirm_sensors

router = APIRouter(tags=["home"])


@router.get("/residents/{resident_id}/home")
def read_home(resident_id: UUID, scope: ClinicianSession) -> HomeStateOut:
    """Where the resident is, urgent findings, today's rooms and the sensors' health."""
    state = service.get_home_state(scope, scope.get(Resident, resident_id))
    if state is None:
        raise NotFoundError("No room events have arrived for this resident.")
    return state


@router.get("/residents/{resident_id}/floor-plan")
def read_floor_plan(resident_id: UUID, scope: ClinicianSession) -> FloorPlan:
    return service.get_floor_plan(scope, scope.get(Resident, resident_id))


@router.patch("/residents/{resident_id}/floor-plan")
def change_floor_plan(
    resident_id: UUID, body: FloorPlan, scope: ClinicianSession
) -> FloorPlan:
    """Replaces the fields that are given, and scores the resident's days again."""
    resident = scope.get(Resident, resident_id, lock=True)
    return service.change_floor_plan(scope, resident, body)


@router.get("/residents/{resident_id}/home/weeks")
def list_home_weeks(
    resident_id: UUID, scope: ClinicianSession, until: Day | None = None
) -> list[WeekOut]:
    """Rising, outings, night bathroom visits, kitchen use and active time, by week."""
    resident = scope.get(Resident, resident_id)
    return weeks.list_weeks(scope, resident, until or get_last_closed_day(resident))


@router.get("/residents/{resident_id}/home/limits")
def list_urgent_limits(resident_id: UUID, scope: ClinicianSession) -> list[LimitOut]:
    """Each urgent limit, and a new value if alerts closed as false propose one."""
    return limits.list_limits(scope, scope.get(Resident, resident_id))


@router.patch("/residents/{resident_id}/home/limits")
def change_urgent_limit(
    resident_id: UUID, body: LimitChange, scope: ClinicianSession
) -> list[LimitOut]:
    """Changes one limit. Alerts that are already open stay open."""
    resident = scope.get(Resident, resident_id, lock=True)
    limits.change_limit(scope, resident, body)
    return limits.list_limits(scope, resident)


@router.get("/residents/{resident_id}/sensors")
def read_installation(resident_id: UUID, scope: OfficeSession) -> InstallationOut:
    """The home's sensors, the walk test, and whether the home is ready."""
    return installation.get_installation(scope, scope.get(Resident, resident_id))


@router.patch("/residents/{resident_id}/sensors")
def change_sensors(
    resident_id: UUID, body: SensorSettings, scope: OfficeSession
) -> InstallationOut:
    """Confirms the given sensors. A correction scores the resident's days again."""
    resident = scope.get(Resident, resident_id, lock=True)
    confirm_sensors(scope, resident.id, body.sensors)
    return installation.get_installation(scope, resident)


@router.post("/residents/{resident_id}/sensors/walk-test")
def start_walk_test(resident_id: UUID, scope: OfficeSession) -> InstallationOut:
    resident = scope.get(Resident, resident_id, lock=True)
    installation.start_walk_test(scope, resident)
    return installation.get_installation(scope, resident)
