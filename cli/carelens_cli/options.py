"""Options that several commands share."""

from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from carelens.core.streams import Placement
lazy from carelens.formats.times import parse_zone


def _parse_zone_option(name: str) -> ZoneInfo:

    return parse_zone(name)


TimezoneOption = Annotated[
    ZoneInfo | None,
    typer.Option(
        parser=_parse_zone_option,
        metavar="TZ",
        help="Where times with no offset were recorded, and where days are counted.",
    ),
]

FrameRateOption = Annotated[
    float | None,
    typer.Option(min=1, max=1000, help="Rows a second, for a file that has no times."),
]

PlacementOption = Annotated[
    Placement | None,
    typer.Option(
        help="Where a wearable was worn. Default: the site in FILE's name. "
        "With none there, convert takes the chest."
    ),
]


ColumnsOption = Annotated[
    str | None,
    typer.Option(
        metavar="MAPPING",
        help="The columns of a table in an unknown layout, as in "
        "time=Stamp:ms,acc_x=ax:g,acc_y=ay:g,acc_z=az:g.",
    ),
]
