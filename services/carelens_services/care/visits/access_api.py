from uuid import UUID

from fastapi import APIRouter

from carelens_services.care.access import service
from carelens_services.care.access.schemas import HomeAccessChange, HomeAccessOut
from carelens_services.care.visits import home_checks
from carelens_services.organisation.http.access import CoordinatorSession
from carelens_services.organisation.people.models import Resident

router = APIRouter(prefix="/residents/{resident_id}/access", tags=["visits"])


@router.get("")
def read_home_access(resident_id: UUID, scope: CoordinatorSession) -> HomeAccessOut:
    return service.describe_home_access(scope, scope.get(Resident, resident_id))


@router.patch("")
def change_home_access(
    resident_id: UUID, body: HomeAccessChange, scope: CoordinatorSession
) -> HomeAccessOut:
    """A position is also compared with past visits that are not approved."""
    resident = scope.get(Resident, resident_id, lock=True)
    service.change_home_access(scope, resident, body)
    if "position" in body.model_fields_set:
        home_checks.recheck_locations(scope, resident)
    return service.describe_home_access(scope, resident)


@router.post("/door-code", status_code=201)
def issue_door_code(resident_id: UUID, scope: CoordinatorSession) -> HomeAccessOut:
    """Makes the home's door code, and replaces any earlier one."""
    resident = scope.get(Resident, resident_id, lock=True)
    service.issue_door_code(scope, resident)
    return service.describe_home_access(scope, resident)
