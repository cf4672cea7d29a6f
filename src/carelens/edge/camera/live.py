"""Reading of a live camera on a separate thread, which reopens it after any failure."""

import logging
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, Full, Queue
from threading import Event

import numpy as np

from carelens.core.clock import MINUTE_US, SECOND_US
from carelens.edge.camera.video import UnreadableVideoError, VideoSource
from carelens.engines.camera.frames import Frame

log = logging.getLogger(__name__)

REOPEN_DELAY_S = 5.0
# Holds the frames that arrive during one detector run. Further frames are dropped.
_FRAME_QUEUE_SIZE = 30
_MAX_DRIFT_US = 3 * SECOND_US
# A working sensor has noise, which even a low-bitrate codec transmits within this time.
_FROZEN_TIMEOUT_US = 5 * MINUTE_US


class WallClock:
    """Converts a frame's stream time to wall-clock time.

    With `use_stream_timing`, the camera's intervals between frames are preserved.
    """

    def __init__(self, *, use_stream_timing: bool) -> None:
        self._use_stream_timing, self._offset_us = use_stream_timing, 0

    def __call__(self, stream_time_us: int) -> int:
        now_us = time.time_ns() // 1000
        drift_us = abs(now_us - stream_time_us - self._offset_us)
        if not self._use_stream_timing or drift_us > _MAX_DRIFT_US:
            self._offset_us = now_us - stream_time_us
        return stream_time_us + self._offset_us


class FrameQualityMonitor:
    """Distinguishes a frozen camera from a room with no movement."""

    def __init__(self) -> None:
        self._reference_frame: Frame | None = None

    def check_frame(self, frame: Frame) -> None:
        # Blank frames can be identical. The server checks their `blank` column.
        reference = self._reference_frame
        if (
            reference is None
            or frame.is_blank
            or not np.array_equal(reference.bgr, frame.bgr)
        ):
            self._reference_frame = frame
        elif frame.time_us - reference.time_us > _FROZEN_TIMEOUT_US:
            raise UnreadableVideoError("the image is frozen")


def iter_live_frames(source: VideoSource, stop_event: Event) -> Generator[Frame | None]:
    """Yield frames until `stop_event` is set, and None after an idle second."""
    frame_queue: Queue[Frame] = Queue(_FRAME_QUEUE_SIZE)
    with ThreadPoolExecutor(1) as executor:
        reader_future = executor.submit(
            _run_reader_loop, source, frame_queue, stop_event
        )
        try:
            while not (stop_event.is_set() or reader_future.done()):
                try:
                    yield frame_queue.get(timeout=1)
                except Empty:
                    yield None
        finally:
            stop_event.set()
        reader_future.result()


def _run_reader_loop(
    source: VideoSource, frame_queue: Queue[Frame], stop_event: Event
) -> None:
    quality_monitor, fault = FrameQualityMonitor(), "not opened yet"
    # Frames arrive from a network in bursts, and only RTSP has reliable capture times.
    use_stream_timing = source.colour_capture.lower().startswith("rtsp")
    while not stop_event.is_set():
        try:
            for frame in source.iter_frames(
                WallClock(use_stream_timing=use_stream_timing)
            ):
                if stop_event.is_set():
                    return
                resized_frame = frame.to_standard_size()
                quality_monitor.check_frame(resized_frame)
                if fault:
                    log.info("the camera is working")
                    fault = ""
                with suppress(Full):
                    frame_queue.put_nowait(resized_frame)
            raise UnreadableVideoError("the video stream ended")
        except UnreadableVideoError as error:
            if fault != str(error):
                fault = str(error)
                log.warning("the camera is lost: %s; retrying", fault)
        stop_event.wait(REOPEN_DELAY_S)
