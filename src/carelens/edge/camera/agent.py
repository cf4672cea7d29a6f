"""Spools motion rows from a camera, while other threads perform the network requests.

The agent sends no heartbeats. An empty room still produces rows, so missing data means
that the camera is unavailable, which the server reports.
"""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from threading import Event

from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples
from carelens.core.streams import Stream
from carelens.edge.camera.live import iter_live_frames
from carelens.edge.camera.video import VideoSource
from carelens.edge.camera.weather import WeatherClient
from carelens.edge.client import DeviceClient
from carelens.edge.delivery import run_delivery_loop
from carelens.edge.spool import SpoolFullError
from carelens.engines.camera.frames import Frame
from carelens.engines.camera.motion_extractor import (
    MotionExtractor,
    MotionRow,
    to_samples,
)

log = logging.getLogger(__name__)

# The maximum duration of data that a power failure can lose.
BATCH_DURATION_US = 30 * SECOND_US
DELIVERY_INTERVAL_S = 5.0


def run_agent(
    source: VideoSource,
    extractor: MotionExtractor,
    client: DeviceClient,
    weather: WeatherClient | None,
    stop_event: Event,
) -> None:
    """Run until `stop_event` is set. Unsent batches remain spooled for the next run."""
    with (
        ThreadPoolExecutor() as executor,
        closing(iter_live_frames(source, stop_event)) as frames,
    ):
        delivery_future = executor.submit(
            run_delivery_loop, client, stop_event, DELIVERY_INTERVAL_S
        )
        delivery_future.add_done_callback(lambda _: stop_event.set())
        if weather:
            executor.submit(weather.run_refresh_loop, stop_event)
        record_motion(frames, extractor, LiveSpool(client).add, weather)
    delivery_future.result()


class LiveSpool:
    """Drops and logs rows while the spool is full: a live camera cannot block."""

    def __init__(self, client: DeviceClient) -> None:
        self._client, self._dropped_row_count = client, 0

    def add(self, samples: Samples) -> None:
        try:
            self._client.add(Stream.MOTION, samples)
        except SpoolFullError as error:
            if not self._dropped_row_count:
                log.error("%s. New rows are dropped until then", error)
            self._dropped_row_count += len(samples)
            return
        if self._dropped_row_count:
            log.warning(
                "the spool has free space again; %d rows were lost",
                self._dropped_row_count,
            )
            self._dropped_row_count = 0


def record_motion(
    frames: Iterable[Frame | None],
    extractor: MotionExtractor,
    write_samples: Callable[[Samples], object],
    weather: WeatherClient | None = None,
) -> int:
    """Pass the rows of `frames` to `write_samples` in batches; return the row count.

    Buffered rows are written even if iterating over `frames` raises.
    """
    rows: list[MotionRow] = []
    row_count = 0

    def flush_rows() -> None:
        if rows:
            write_samples(to_samples(rows))
            rows.clear()

    try:
        for frame in frames:
            if frame and (row := extractor.process_frame(frame)):
                rows.append(replace(row, weather=weather.condition) if weather else row)
                row_count += 1
            if not frame or (
                rows and abs(frame.time_us - rows[0].time_us) >= BATCH_DURATION_US
            ):
                flush_rows()
    finally:
        flush_rows()
    return row_count
