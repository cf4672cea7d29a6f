from uuid import UUID

from pydantic import Field

from carelens_services.platform.schemas import EXAMPLE_ID, NamedRef, Schema


class Duties(Schema):
    """What a member of staff is responsible for."""

    residents: list[NamedRef] = []
    alert_ids: list[UUID] = Field([], description="Open, assigned or acknowledged.")
    is_contact: bool = Field(False, description="The out-of-hours contact.")
    plan_ids: list[UUID] = []
    visit_ids: list[UUID] = Field([], description="Not yet attended or ended.")
    devices: list[NamedRef] = []

    @property
    def is_empty(self) -> bool:
        return self == Duties()


class Successors(Schema):
    """Who takes over. Without one, residents and alerts go to the whole team."""

    clinician_id: UUID | None = Field(None, description="Takes their residents.")
    contact_id: UUID | None = Field(None, description="The new out-of-hours contact.")
    caregiver_id: UUID | None = Field(None, description="Takes plans and visits.")
    device_ids: list[UUID] = Field(
        [], description="Go to `caregiver_id`. Their other devices' keys are revoked."
    )

    example = {"clinician_id": EXAMPLE_ID}


class LeavingOut(Schema):
    previous: Duties
    remaining: Duties = Field(description="Plans that still need a caregiver.")
