from datetime import date
from uuid import UUID

from pydantic import Field

from carelens_services.care.review.schemas import DayRange
from carelens_services.platform.schemas import EXAMPLE_ID, Schema


class NewAbsence(DayRange):
    caregiver_id: UUID
    cover_id: UUID | None = Field(None, description="Default: leave visits unassigned.")

    example = {
        "caregiver_id": EXAMPLE_ID,
        "first_day": "2027-03-01",
        "last_day": "2027-03-03",
    }


class AbsenceOut(Schema):
    id: UUID
    caregiver_id: UUID
    first_day: date
    last_day: date
    cover_id: UUID | None
    visit_ids: list[UUID] = Field(description="The visits that recording it changed.")
