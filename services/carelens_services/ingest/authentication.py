"""Authenticates device keys. Nothing is cached, so revocation is immediate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import bindparam, select

from carelens.core.streams import Placement, Stream
from carelens_services.organisation.accounts.secrets import hash_secret
from carelens_services.platform.database.connection import Database
from carelens_services.platform.errors import ForbiddenError, UnauthenticatedError
from carelens_services.telemetry.devices.models import Assignment, Device, find_covering


class AssignmentRow(NamedTuple):
    """An assignment as a plain row, which loads far faster than a mapped one."""

    start_us: int
    end_us: int
    caregiver_id: UUID | None
    resident_id: UUID | None
    placement: Placement | None
    refuses_samples: bool


@dataclass(frozen=True)
class AuthenticatedDevice:
    id: UUID
    organisation_id: UUID
    stream: Stream
    assignments: list[AssignmentRow] = field(default_factory=list)

    def get_assignment_at(self, time_us: int) -> AssignmentRow | None:
        return find_covering(self.assignments, time_us)


_DEVICES_BY_KEY = (
    select(Device.key_hash, Device.id, Device.organisation_id, Device.stream)
    .add_columns(*(getattr(Assignment, name) for name in AssignmentRow._fields))
    .outerjoin(Assignment)
    .where(Device.key_hash.in_(bindparam("hashes")))
)


def authenticate_devices(
    database: Database, keys: Sequence[str]
) -> list[AuthenticatedDevice | None]:
    hashes = [hash_secret(key) for key in keys]
    devices_by_hash: dict[str, AuthenticatedDevice] = {}
    with database.connect_single_statement(write=False) as connection:
        rows = connection.execute(_DEVICES_BY_KEY, {"hashes": hashes}).all()
    for key_hash, *row in rows:
        device, assignment = (
            devices_by_hash.setdefault(key_hash, AuthenticatedDevice(*row[:3])),
            AssignmentRow(*row[3:]),
        )
        if assignment.start_us is not None:
            device.assignments.append(assignment)
    return [devices_by_hash.get(key_hash) for key_hash in hashes]


def check_device(
    device: AuthenticatedDevice | None, stream: Stream
) -> AuthenticatedDevice:
    if device is None:
        message = "Send a valid device key as `Authorization: Bearer <key>`."
        raise UnauthenticatedError(message)
    if device.stream is not stream:
        raise ForbiddenError(f"This key writes {device.stream}, not {stream}.")
    return device
