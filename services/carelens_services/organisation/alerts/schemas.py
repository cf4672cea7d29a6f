from datetime import time
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from carelens_services.organisation.accounts.schemas import Email
from carelens_services.platform.schemas import Note, Schema

Weekday = Literal["MO", "TU", "WE", "TH", "FR", "SA", "SU"]


def _reject_offset(value: time) -> time:
    if value.tzinfo:
        raise ValueError("must be the organisation's local time, with no offset")
    return value


LocalTime = Annotated[time, AfterValidator(_reject_offset)]
Minutes = Annotated[int, Field(ge=1, le=24 * 60)]


class Policy(Schema):
    """Who hears of alerts outside office hours, and how soon an alert escalates."""

    office_days: list[Weekday] = Field(["MO", "TU", "WE", "TH", "FR"], max_length=7)
    office_opens: LocalTime = time(8)
    office_closes: LocalTime = Field(time(18), validate_default=True)
    contact_name: Note = Field("", max_length=200)
    contact_email: Email | None = Field(None, validate_default=True)
    contact_phone: Note = Field("", max_length=200)
    urgent_minutes: Minutes = Field(15, description="Unanswered, before it escalates.")
    high_minutes: Minutes = Field(240, description="The same, but never at night.")
    email_details: bool = Field(False, description="Names and findings in emails.")

    example = {
        "office_opens": "08:30",
        "office_closes": "17:30",
        "contact_name": "On-call nurse",
        "contact_email": "on-call@example.org",
    }

    @field_validator("office_closes")
    @classmethod
    def _check_closing_time(cls, closes: time, info: ValidationInfo) -> time:
        if closes <= info.data.get("office_opens", time.min):
            raise ValueError("must be after the office opens")
        return closes

    @field_validator("contact_email")
    @classmethod
    def _require_contact_email(
        cls, email: str | None, info: ValidationInfo
    ) -> str | None:
        if info.data.get("contact_name") and not email:
            raise ValueError("is needed, as alerts reach the contact by email")
        return email
