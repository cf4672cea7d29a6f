import re
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import BeforeValidator, Field

from carelens_services.platform.schemas import Name, Note, Schema

_COORDINATE_PAIR = re.compile(
    r"(?:geo:)?\s*(-?\d+(?:\.\d+)?)\s*[, ]\s*(-?\d+(?:\.\d+)?)\s*"
)


class GeoPosition(Schema):
    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-180, le=180)
    accuracy_m: float | None = Field(None, ge=0)


def _parse_position(value: Any) -> Any:
    """Accept the text "latitude, longitude", as map applications copy it."""
    if not isinstance(value, str):
        return value
    if not value.strip():
        return None
    if not (match := _COORDINATE_PAIR.fullmatch(unquote(value))):
        raise ValueError("must be a latitude and a longitude, such as 51.5014, -0.1419")
    return {"latitude": match[1], "longitude": match[2]}


class Instruction(Schema):
    task: Name
    text: Note = Field("", description="Empty text removes the instruction.")


class HomeAccessChange(Schema):
    """Fields that are left out stay as they are."""

    position: Annotated[GeoPosition | None, BeforeValidator(_parse_position)] = None
    notes: Note | None = None
    instructions: list[Instruction] = Field([], max_length=200)

    example = {
        "position": {"latitude": 51.5014, "longitude": -0.1419},
        "notes": "Side door. Ring twice.",
    }


class HomeAccessOut(Schema):
    position: GeoPosition | None = None
    is_position_outdated: bool = Field(
        False, description="The address has changed since, so no distance is checked."
    )
    notes: str = ""
    instructions: list[Instruction] = []
    door_code: str | None = None
    door_code_issued_at: datetime | None = None
