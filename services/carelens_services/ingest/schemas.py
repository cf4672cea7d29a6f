from typing import Annotated
from uuid import UUID

from pydantic import Field

from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.platform.schemas import Schema

FrameRate = Annotated[
    float | None,
    Field(ge=1, le=1000, description="Rows a second, for a file that has no times."),
]


class IngestOptions(Schema):
    start: str | None = Field(
        None, description="When time 0 was, if the times count from the start."
    )
    frame_rate: FrameRate = None
    filename: str = Field(
        "", max_length=255, description="For an app's file whose name tells its sensor."
    )
    columns: str | None = Field(
        None,
        max_length=5000,
        description="For a table in an unknown layout: time=Stamp:ms,acc_x=ax:g,...",
    )
    battery: int | None = Field(
        None, ge=0, le=100, description="The device's charge now, in percent."
    )
    task: MobilityTask | None = Field(None, description="For skeleton only.")
    resident_id: UUID | None = Field(
        None, description="For skeleton only. Default: the device's resident."
    )


class IngestResponse(Schema):
    accepted: int = Field(description="Samples stored whole, repeats included.")
    rejected: int = Field(description="Samples refused, or stored less a null value.")
    causes: list[str] = Field(description="Why any were rejected.")
    notes: list[str] = Field(
        default=[],
        exclude_if=lambda notes: not notes,
        description="What the format does not say, and what was assumed for it.",
    )
