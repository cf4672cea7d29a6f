"""`carelens inspect` and `carelens convert`."""

import sys
from typing import Annotated

import typer

from carelens.core.streams import Placement
from carelens_cli.console import print_warning
from carelens_cli.options import (
    ColumnsOption,
    FrameRateOption,
    PlacementOption,
    TimezoneOption,
)
lazy from carelens.formats.inspection import describe_recording
lazy from carelens.formats.parse_types import ParseOptions
lazy from carelens.formats.recordings import (
    infer_placement_from_path,
    open_recording,
    open_with_placement,
)
lazy from carelens.formats.samples_csv import encode_samples_csv
lazy from carelens.formats.times import TimeNotation

SourceArgument = Annotated[
    str, typer.Argument(metavar="FILE", help="A file, or an app's folder or zip.")
]


def inspect_file(
    file: SourceArgument,
    placement: PlacementOption = None,
    timezone: TimezoneOption = None,
    frame_rate: FrameRateOption = None,
    columns: ColumnsOption = None,
) -> None:
    """Say what a file is: stream, channels, units, rate, gaps and anything suspect."""

    placement = placement or infer_placement_from_path(file)
    recording = open_recording(
        file, None, ParseOptions(timezone, placement, frame_rate, columns)
    )
    for heading, text in describe_recording(
        recording.with_placement(placement) if placement else recording
    ):
        print(f"{heading + ':':10}{text}")


def convert_file(
    file: SourceArgument,
    placement: PlacementOption = None,
    timezone: TimezoneOption = None,
    frame_rate: FrameRateOption = None,
    columns: ColumnsOption = None,
) -> None:
    """Print a file from another program as CSV in Carelens's layout."""

    parse_options = ParseOptions(timezone, placement, frame_rate, columns)
    recording = open_with_placement(
        file, None, parse_options, default_placement=Placement.CHEST
    )
    clock = recording.time_format
    has_dates = clock.notation in (TimeNotation.LOCAL, TimeNotation.WITH_OFFSET)
    csv_bytes = encode_samples_csv(
        recording.samples.sort_by_time(),
        local_times=clock.is_naive,
        zone=clock.zone if has_dates and not clock.is_naive else None,
    )
    for remark in recording.warnings:
        print_warning(f"{file}: {remark}")
    sys.stdout.buffer.write(csv_bytes)
