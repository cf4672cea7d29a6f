from typing import Any
from uuid import UUID

from pydantic import Field, field_validator

from carelens_services.platform.schemas import Day, Schema


class FhirSelection(Schema):
    first_day: Day | None = Field(None, description="Else it covers 30 days.")
    last_day: Day | None = Field(None, description="Else today.")
    resident_id: UUID | None = Field(None, description="Else everyone.")
    count: int | None = Field(
        None,
        alias="_count",
        ge=1,
        description="Gives pages of up to this many visits, or residents for `health`.",
    )
    cursor: str | None = Field(None, description="From the bundle's `next` link.")

    @field_validator("*", mode="before")
    @classmethod
    def _convert_blank_to_none(cls, value: Any) -> Any:
        return value or None
