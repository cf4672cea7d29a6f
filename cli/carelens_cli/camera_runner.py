"""Implementation and console output of `carelens camera`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import cv2
import typer
from threadpoolctl import threadpool_limits

from carelens.core.clock import to_us
from carelens.core.errors import InputError
from carelens.core.streams import Stream
from carelens.edge.camera import agent
from carelens.edge.camera.model import load_detector
from carelens.edge.camera.video import VideoSource
from carelens.edge.camera.weather import WeatherClient
from carelens.edge.client import DeviceClient, UnreachableError
from carelens.edge.delivery import check_delivery
from carelens.engines.camera.frames import Frame
from carelens.engines.camera.motion_extractor import MotionExtractor, to_samples
from carelens.formats.samples_csv import encode_samples_csv
from carelens.formats.times import parse_instant
from carelens_cli.console import show_progress
from carelens_cli.edge_process import create_stop_event, log_to_stderr

RETRY_TIMEOUT_S = 60
_BATCH_SIZE = 600
_NO_ROWS_MESSAGE = "has no two frames within a second of each other"


@dataclass(frozen=True)
class CameraConfig:
    source: VideoSource
    model: str
    swap_sides: bool


def print_motion_log(config: CameraConfig) -> None:
    if config.source.is_live:
        raise InputError("extract reads a file; use `carelens camera run` for a camera")
    frames = _iter_file_frames(config.source, config.source.read_duration_us(), 0)
    with _open_observer(config) as observer:
        rows, is_first_batch = filter(None, map(observer.process_frame, frames)), True
        while batch := list(islice(rows, _BATCH_SIZE)):
            sys.stdout.write(
                encode_samples_csv(to_samples(batch), header=is_first_batch).decode()
            )
            is_first_batch = False
    if is_first_batch:
        raise InputError(_NO_ROWS_MESSAGE, location=config.source.colour_capture)


def post_file(
    config: CameraConfig, client: DeviceClient, start: str | None, zone: ZoneInfo | None
) -> None:
    """Post the motion log of a video file.

    The rows are deterministic, so posting the same file again stores no duplicates.
    """
    duration_us = config.source.read_duration_us()
    if start:
        start_us = to_us(parse_instant(start, zone, field="--start"))
    else:
        start_us = (
            Path(config.source.colour_capture).stat().st_mtime_ns // 1000 - duration_us
        )
    with _open_observer(config) as observer:
        frames = _iter_file_frames(config.source, duration_us, start_us)
        if not agent.record_motion(
            frames, observer, partial(client.add, Stream.MOTION)
        ):
            raise InputError(_NO_ROWS_MESSAGE, location=config.source.colour_capture)
        try:
            deliveries = client.deliver(retry_timeout_s=RETRY_TIMEOUT_S)
            accepted_flags = [check_delivery(delivery) for delivery in deliveries]
            if all(accepted_flags):
                return
        except UnreachableError as error:
            agent.log.warning("%s; rows wait in %s", error, client.spool.directory)
    raise typer.Exit(1)


def post_live_stream(
    config: CameraConfig, client: DeviceClient, weather_url: str | None
) -> None:
    weather = WeatherClient(weather_url) if weather_url else None
    with _open_observer(config) as observer:
        agent.run_agent(config.source, observer, client, weather, create_stop_event())


@contextmanager
def _open_observer(config: CameraConfig) -> Iterator[MotionExtractor]:
    """Yield an observer limited to one thread, logging agent messages to stderr."""
    cv2.setNumThreads(1)
    with log_to_stderr(), threadpool_limits(1):
        yield MotionExtractor(load_detector(config.model), facing=not config.swap_sides)


def _iter_file_frames(
    source: VideoSource, duration_us: int, start_us: int
) -> Iterator[Frame]:
    with show_progress("Watching") as set_progress:
        for frame in source.iter_frames(lambda offset_us: start_us + offset_us):
            set_progress((frame.time_us - start_us) / duration_us if duration_us else 0)
            yield frame
