from datetime import datetime
from uuid import UUID

from pydantic import Field

from carelens.core.streams import Placement, Stream
from carelens_services.platform.schemas import (
    EXAMPLE_ID,
    ExternalId,
    Name,
    Schema,
    Timestamp,
)


class Assignee(Schema):
    """A wearable is a caregiver's; the other devices are a resident's."""

    caregiver_id: UUID | None = None
    resident_id: UUID | None = None
    placement: Placement | None = None

    @property
    def person_id(self) -> UUID | None:
        return self.caregiver_id or self.resident_id


class NewDevice(Assignee):
    name: Name
    stream: Stream
    external_id: ExternalId | None = Field(None, description="In another system.")

    example = {
        "name": "Watch 1",
        "stream": "imu",
        "caregiver_id": EXAMPLE_ID,
        "placement": "right_wrist",
    }


class DeviceChange(Schema):
    name: Name | None = None
    external_id: ExternalId | None = Field(None, description="In another system.")
    retired: bool | None = Field(
        None, description="Retiring revokes its key and unassigns it. Its data stays."
    )

    example = {"name": "Watch 2"}


class NewAssignment(Assignee):
    starts_at: Timestamp | None = Field(None, description="Default: now.")
    ends_at: Timestamp | None = Field(
        None, description="Default: until further notice."
    )

    example = {"resident_id": EXAMPLE_ID, "starts_at": "2027-03-01T09:00"}


class AssignmentOut(Assignee):
    starts_at: datetime | None
    ends_at: datetime | None
    refuses_samples: bool = Field(description="After a withdrawal or an erasure.")


class DeviceOut(Schema):
    id: UUID
    name: str
    external_id: str | None
    stream: Stream
    revoked: bool
    retired_at: datetime | None
    assignments: list[AssignmentOut]
    last_contact_at: datetime | None
    last_sample_at: datetime | None = Field(description="The one measured last.")


class DeviceKey(Schema):
    id: UUID
    key: str = Field(description="Shown this once.")
    url: str = Field(description="Where it posts.")
    qr_code: str = Field(
        description="An image, as a data URI, that gives a phone both."
    )
