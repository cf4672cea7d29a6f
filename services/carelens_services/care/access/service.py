import secrets
from collections.abc import Collection
from uuid import UUID

from sqlalchemy import delete, select

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_services.care.access.models import HomeAccess, TaskInstruction
from carelens_services.care.access.schemas import (
    GeoPosition,
    HomeAccessChange,
    HomeAccessOut,
    Instruction,
)
from carelens_services.care.tasks.service import get_task_catalogue
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession

# No character resembles another, because the code may be typed.
_DOOR_CODE_ALPHABET = "ACDEFHJKLMNPRTUVWXY3479"
_DOOR_CODE_LENGTH = 8


def is_same_home(resident: Resident, other: Resident) -> bool:
    address, other_address = (
        person.address.casefold().split() for person in (resident, other)
    )
    return resident.id == other.id or (bool(address) and address == other_address)


def find_home_access(scope: TenantSession, resident_id: UUID) -> HomeAccess | None:
    return scope.first(select(HomeAccess).filter_by(resident_id=resident_id))


def get_home_position(home: HomeAccess) -> GeoPosition | None:
    if home.latitude is None or home.longitude is None:
        return None
    return GeoPosition(
        latitude=home.latitude, longitude=home.longitude, accuracy_m=None
    )


def describe_home_access(scope: TenantSession, resident: Resident) -> HomeAccessOut:
    home = find_home_access(scope, resident.id) or HomeAccess(notes="")
    position = get_home_position(home)
    return HomeAccessOut(
        position=position,
        is_position_outdated=bool(position)
        and home.position_address != resident.address,
        notes=home.notes,
        instructions=[
            Instruction(task=task, text=text)
            for (_, task), text in load_instructions(scope, [resident.id]).items()
        ],
        door_code=home.door_secret,
        door_code_issued_at=home.door_code_issued_at,
    )


def load_homes(
    scope: TenantSession, resident_ids: Collection[UUID]
) -> dict[UUID, HomeAccess]:
    query = select(HomeAccess).where(HomeAccess.resident_id.in_(resident_ids))
    return {home.resident_id: home for home in scope.all(query)}


def load_instructions(
    scope: TenantSession, resident_ids: Collection[UUID]
) -> dict[tuple[UUID, str], str]:
    """Return the instructions by resident id and task key."""
    query = select(TaskInstruction).where(TaskInstruction.resident_id.in_(resident_ids))
    return {
        (row.resident_id, row.task): row.text
        for row in scope.all(query.order_by(TaskInstruction.task))
    }


def change_home_access(
    scope: TenantSession, resident: Resident, change: HomeAccessChange
) -> None:
    home = _get_or_add_home_access(scope, resident)
    if "position" in change.model_fields_set:
        home.latitude = change.position.latitude if change.position else None
        home.longitude = change.position.longitude if change.position else None
        home.position_address = resident.address
    if change.notes is not None:
        home.notes = change.notes
    tasks = get_task_catalogue(scope)
    for instruction in change.instructions:
        if instruction.task not in tasks:
            raise InputError(
                f"{instruction.task!r} is not in the catalogue", field="instructions"
            )
        keys = {"resident_id": resident.id, "task": instruction.task}
        scope.session.execute(delete(TaskInstruction).filter_by(**keys))
        if instruction.text:
            scope.add(TaskInstruction(**keys, text=instruction.text))


def issue_door_code(scope: TenantSession, resident: Resident) -> None:
    home = _get_or_add_home_access(scope, resident)
    home.previous_door_secret, home.door_code_issued_at = (
        home.door_secret,
        get_utc_now(),
    )
    home.door_secret = "".join(
        secrets.choice(_DOOR_CODE_ALPHABET) for _ in range(_DOOR_CODE_LENGTH)
    )


def _get_or_add_home_access(scope: TenantSession, resident: Resident) -> HomeAccess:
    return find_home_access(scope, resident.id) or scope.add(
        HomeAccess(resident_id=resident.id)
    )
