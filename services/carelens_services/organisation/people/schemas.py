from datetime import date, datetime
from uuid import UUID

from pydantic import Field, field_validator

from carelens.core.streams import Handedness
from carelens_services.organisation.accounts.schemas import Email
from carelens_services.organisation.people.models import ResidentStatus
from carelens_services.platform.schemas import (
    Day,
    ExternalId,
    Name,
    Note,
    Schema,
    ZoneName,
)


class PersonIdentifiers(Schema):
    """In a change, an empty text or an explicit null clears a field."""

    external_id: ExternalId | None = Field(None, description="The rostering system's.")
    date_of_birth: date | None = Field(None, ge=date(1890, 1, 1))
    member_id: ExternalId | None = Field(None, description="The payer's.")

    @field_validator("external_id", "date_of_birth", "member_id", mode="before")
    @classmethod
    def _convert_empty_text(cls, value: object) -> object:
        return None if isinstance(value, str) and not value.strip() else value


class NewCaregiver(PersonIdentifiers):
    name: Name
    handedness: Handedness = Handedness.RIGHT
    user_id: UUID | None = Field(None, description="The account they sign in with.")

    example = {"name": "Ann Example", "handedness": "left"}


class CaregiverChange(PersonIdentifiers):
    name: Name | None = None
    handedness: Handedness | None = None
    user_id: UUID | None = None

    example = {"handedness": "left"}


class CaregiverOut(PersonIdentifiers):
    id: UUID
    name: str
    handedness: Handedness
    user_id: UUID | None
    shares_location: bool
    left_at: datetime | None


class Invitee(Schema):
    email: Email

    example = {"email": "ann@example.org"}


class LocationConsent(Schema):
    shares_location: bool

    example = {"shares_location": True}


class NewResident(PersonIdentifiers):
    name: Name
    timezone: ZoneName | None = Field(None, description="Default: the organisation's.")
    handedness: Handedness = Handedness.RIGHT
    address: Note = ""
    clinician_id: UUID | None = Field(None, description="Who is told of alerts first.")

    example = {"name": "Bob Example", "address": "1 High Street"}


class ResidentChange(PersonIdentifiers):
    name: Name | None = None
    timezone: ZoneName | None = None
    handedness: Handedness | None = None
    address: Note | None = None
    clinician_id: UUID | None = Field(None, description="An explicit null clears it.")

    example = {"address": "2 High Street"}


class NewStatus(Schema):
    status: ResidentStatus
    since: Day

    example = {"status": "hospital", "since": "2027-03-01"}


class StatusOut(Schema):
    status: ResidentStatus
    since: date


class ResidentOut(PersonIdentifiers):
    id: UUID
    name: str
    timezone: str
    handedness: Handedness
    address: str
    clinician_id: UUID | None
    status_changes: list[StatusOut]
