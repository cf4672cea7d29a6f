"""`carelens send`."""

from pathlib import Path
from typing import Annotated
from uuid import UUID

import typer

from carelens.core.errors import InputError
from carelens.core.streams import Placement
from carelens.engines.mobility.tasks import MobilityTask
from carelens_cli.options import ColumnsOption, FrameRateOption, TimezoneOption
lazy from carelens.edge.client import DeviceClient
lazy from carelens.formats.parse_types import ParseOptions
lazy from carelens_cli import send_runner


def send_recordings(
    url: Annotated[str, typer.Option(envvar="CARELENS_URL", help="The server.")],
    key: Annotated[str, typer.Option(envvar="CARELENS_KEY", help="The device's key.")],
    files: Annotated[list[str] | None, typer.Argument(metavar="FILE...")] = None,
    start: Annotated[
        str | None,
        typer.Option(
            help="When time 0 was, for files whose times count from the start. "
            "Each further file follows a minute after the one before."
        ),
    ] = None,
    timezone: TimezoneOption = None,
    placement: Annotated[
        Placement | None,
        typer.Option(help="Where an app's recording was worn. Default: as the device."),
    ] = None,
    frame_rate: FrameRateOption = None,
    columns: ColumnsOption = None,
    task: Annotated[MobilityTask | None, typer.Option(help="For Kinect files.")] = None,
    resident_id: Annotated[UUID | None, typer.Option(help="For Kinect files.")] = None,
    watch: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, help="Keep sending new files in this folder."
        ),
    ] = None,
    spool: Annotated[
        Path | None, typer.Option(help="Where batches wait for the server.")
    ] = None,
    patience: Annotated[
        float, typer.Option(min=0, help="Seconds to keep trying an absent server.")
    ] = 60,
) -> None:
    """Send recordings as a device would. With no FILE, send what is still waiting."""

    # --resident-id is rejected because files in a watched directory may belong to
    # different residents.
    if watch and (files or start or resident_id):
        raise InputError("--watch takes no FILE, --start or --resident-id")
    client = DeviceClient(url, key, spool)
    query_options = {"task": task, "resident_id": resident_id}
    query = {name: str(value) for name, value in query_options.items() if value}
    parse_options = ParseOptions(
        timezone, placement, frame_rate, columns, keep_phone_signs=True
    )
    if watch:
        send_runner.send_new_files(client, watch, parse_options, query)
    else:
        uploads = send_runner.spool_files(
            client, files or [], start, parse_options, query
        )
        send_runner.deliver_files(client, uploads, patience)
