"""`carelens camera`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from carelens.core.errors import InputError
from carelens_cli.options import TimezoneOption
lazy from carelens.edge.camera.video import VideoSource
lazy from carelens.edge.client import DeviceClient
lazy from carelens_cli import camera_runner

app = typer.Typer(help="Turn video into a motion log. No frame is kept.")

DEFAULT_MODEL = "facebook/detr-resnet-50"
ModelOption = Annotated[
    str,
    typer.Option(
        envvar="CARELENS_CAMERA_MODEL",
        help="The detector: its name on Hugging Face, or a folder.",
    ),
]
DepthOption = Annotated[
    str | None,
    typer.Option(
        envvar="CARELENS_CAMERA_DEPTH",
        help="A depth stream aligned with the video: 16-bit grey, in millimetres.",
    ),
]
SwapSidesOption = Annotated[
    bool,
    typer.Option(
        "--swap-sides",
        envvar="CARELENS_CAMERA_SWAP_SIDES",
        help="The camera is behind the resident, or mirrors its picture.",
    ),
]


@app.command("extract")
def extract_motion_log(
    video: str,
    depth: DepthOption = None,
    swap_sides: SwapSidesOption = False,
    model: ModelOption = DEFAULT_MODEL,
) -> None:
    """Print a video file's motion log, in seconds from its start."""
    _require_camera_extra()

    camera_runner.print_motion_log(
        camera_runner.CameraConfig(VideoSource(video, depth), model, swap_sides)
    )


@app.command("run")
def run_camera_agent(
    source: Annotated[
        str,
        typer.Argument(
            envvar="CARELENS_CAMERA",
            help="A webcam (0, /dev/video0), an rtsp:// address or a file.",
        ),
    ],
    url: Annotated[str, typer.Option(envvar="CARELENS_URL", help="The server.")],
    key: Annotated[str, typer.Option(envvar="CARELENS_KEY", help="The device's key.")],
    depth: DepthOption = None,
    swap_sides: SwapSidesOption = False,
    model: ModelOption = DEFAULT_MODEL,
    weather_url: Annotated[
        str | None,
        typer.Option(
            envvar="CARELENS_WEATHER_URL",
            help="An Open-Meteo forecast address with the home's latitude and "
            "longitude. Without it, no weather is asked for.",
        ),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            help="When a file began. By default it ended when it was last written."
        ),
    ] = None,
    timezone: TimezoneOption = None,
    spool: Annotated[
        Path | None, typer.Option(help="Where rows wait for the server.")
    ] = None,
) -> None:
    """Watch a camera and post its motion log, until stopped or a file ends."""
    _require_camera_extra()

    config = camera_runner.CameraConfig(VideoSource(source, depth), model, swap_sides)
    client = DeviceClient(url, key, spool)
    if config.source.is_live:
        if start:
            raise InputError("--start is for a file, not a live camera")
        camera_runner.post_live_stream(config, client, weather_url)
    else:
        if weather_url:
            raise InputError("--weather-url is for a live camera, not a file")
        camera_runner.post_file(config, client, start, timezone)


def _require_camera_extra() -> None:
    if not all(map(find_spec, ("cv2", "huggingface_hub", "safetensors"))):
        raise InputError(
            'the camera extra is not installed: run pip install ".[camera]" '
            "in the Carelens directory"
        )
