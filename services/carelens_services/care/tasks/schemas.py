from typing import Annotated, Literal

from pydantic import Field

from carelens_services.platform.listing import FormatQuery
from carelens_services.platform.schemas import Name, Note, Schema

ExportCode = Annotated[Note, Field(max_length=40)]


class NewTask(Schema):
    name: Name
    key: Name | None = Field(
        None, description="Its label in `activity` columns. Default: from the name."
    )
    technique: Note = ""
    sensed: bool = Field(True, description="False if no movement shows it was done.")
    essential: bool = Field(False, description="Goes to review unless it is done.")
    service_code: ExportCode = ""

    example = {"name": "Making the bed"}


class TaskChange(Schema):
    name: Name | None = None
    technique: Note | None = None
    sensed: bool | None = None
    essential: bool | None = None
    service_code: ExportCode | None = None
    retired: bool | None = Field(None, description="No longer offered for new plans.")

    example = {"retired": True}


class TaskOut(Schema):
    key: str
    name: str
    technique: str
    sensed: bool = True
    retired: bool = False
    essential: bool = False
    service_code: str = ""


class TaskFilter(FormatQuery):
    """The catalogue is short, so it is not paginated."""

    q: Note = ""
    sensed: bool | None = None
    sort: Literal["name", "-name"] = "name"


class PlannedTask(Schema):
    task: Name = Field(description="A key from the catalogue.")
    min_minutes: float = Field(0, ge=0, le=24 * 60)


PlannedTasks = Annotated[list[PlannedTask], Field(max_length=50)]
