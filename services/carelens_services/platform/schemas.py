"""Types that the request and response schemas of all contexts share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, tzinfo
from typing import Annotated, Any, ClassVar
from uuid import UUID

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)

from carelens.core.errors import InputError
from carelens.formats.times import parse_zone
from carelens_services.platform.validation_messages import format_validation_error

EXAMPLE_ID = "3fa85f64-5717-4562-b3fc-2c963f66afa6"


def _add_example(schema: dict[str, Any], model: type[BaseModel]) -> None:
    if example := vars(model).get("example"):
        schema["examples"] = [example]


class Schema(BaseModel):
    model_config = ConfigDict(
        from_attributes=True, allow_inf_nan=False, json_schema_extra=_add_example
    )
    # For the API's docs. A subclass does not inherit it.
    example: ClassVar[dict[str, Any]]


class NamedRef(Schema):
    id: UUID
    name: str


def _validate_zone_name(name: str) -> str:
    try:
        return parse_zone(name).key
    except InputError as error:
        raise ValueError(error.message) from error


def _reject_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("cannot hold a NUL character")
    return text


def _check_year_range(timestamp: datetime) -> datetime:
    if not 2000 <= timestamp.year < 2200:
        raise ValueError("must be between the years 2000 and 2200")
    return timestamp


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    AfterValidator(_reject_nul),
]
Note = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=4000),
    AfterValidator(_reject_nul),
]
ExternalId = Annotated[Note, Field(max_length=100)]
Explanation = Annotated[Note, Field(min_length=1)]
ZoneName = Annotated[
    str, AfterValidator(_validate_zone_name), Field(examples=["Europe/London"])
]
Day = Annotated[date, Field(ge=date(2000, 1, 1), lt=date(2200, 1, 1))]
Timestamp = Annotated[
    datetime,
    AfterValidator(_check_year_range),
    Field(description="With no offset, local time where the resident or agency is."),
]


def to_utc(timestamp: datetime, zone: tzinfo) -> datetime:
    """Convert `timestamp` to UTC, reading it in `zone` if it has no offset."""
    return (
        timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=zone)
    ).astimezone(UTC)


@contextmanager
def convert_validation_error(prefix: str = "") -> Iterator[None]:
    """Raise a pydantic error from the block as an InputError on its first field."""
    try:
        yield
    except ValidationError as error:
        first_error = error.errors()[0]
        message = format_validation_error(first_error)
        raise InputError(message, field=f"{prefix}{first_error['loc'][0]}") from error
