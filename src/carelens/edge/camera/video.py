"""Frames from a file, webcam or network camera, at about ten frames per second."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from carelens.core.clock import SECOND_US
from carelens.core.errors import InputError, TooLargeError
from carelens.engines.camera.frames import Frame

log = logging.getLogger(__name__)

# Below 0.1 s, so that common frame rates are subsampled to even intervals.
_MIN_FRAME_INTERVAL_US = 75_000
_TIMEOUT_MS = 10_000
MAX_FRAME_PIXELS = 36_000_000  # Above 8K video.
_WEBCAM_PATTERN = re.compile(r"\d{1,3}|/dev/.+")
# A container's duration is only an estimate, so reading this fraction counts as
# complete.
_MIN_READ_FRACTION = 0.9


class UnreadableVideoError(InputError):
    """An invalid video file, or a camera that may be temporarily unavailable."""


@dataclass(frozen=True)
class VideoSource:
    """`depth_address` is a stream of 16-bit millimetres, synchronised with the colour
    one.
    """

    colour_capture: str
    depth_capture: str | None = None

    @property
    def is_live(self) -> bool:
        return _is_live(self.colour_capture)

    def iter_frames(self, clock: Callable[[int], int] = int) -> Iterator[Frame]:
        """Yield frames. `clock` converts stream time to frame time, in microseconds."""
        with ExitStack() as exit_stack:
            colour_capture = _open_capture(self.colour_capture, exit_stack)
            depth_capture = self._open_depth(colour_capture, exit_stack)
            last_frame_us, stream_time_us = None, 0
            while colour_capture.grab():
                stream_time_us = round(colour_capture.get(cv2.CAP_PROP_POS_MSEC) * 1000)
                time_us = clock(stream_time_us)
                if depth_capture and not depth_capture.grab():
                    raise UnreadableVideoError(
                        "ends before the video does", field="depth"
                    )
                if (
                    last_frame_us is None
                    or not 0 <= time_us - last_frame_us < _MIN_FRAME_INTERVAL_US
                ):
                    is_decoded, bgr = colour_capture.retrieve()
                    if is_decoded:
                        last_frame_us = time_us
                        depth_mm = (
                            _retrieve_depth_mm(depth_capture) if depth_capture else None
                        )
                        yield Frame(time_us, np.asarray(bgr), depth_mm)
            if (
                not self.is_live
                and stream_time_us + SECOND_US
                < _MIN_READ_FRACTION * _estimate_duration_us(colour_capture)
            ):
                read_s = stream_time_us / SECOND_US
                log.warning(
                    "%s: cannot be read past %.0f s", self.colour_capture, read_s
                )

    def read_duration_us(self) -> int:
        with ExitStack() as exit_stack:
            return _estimate_duration_us(_open_capture(self.colour_capture, exit_stack))

    def _open_depth(
        self, colour_capture: cv2.VideoCapture, exit_stack: ExitStack
    ) -> cv2.VideoCapture | None:
        if self.depth_capture is None:
            return None
        depth_capture = _open_capture(self.depth_capture, exit_stack)
        depth_capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        frame_rates = [
            round(capture.get(cv2.CAP_PROP_FPS))
            for capture in (depth_capture, colour_capture)
        ]
        if frame_rates[0] != frame_rates[1]:
            message = (
                f"has {frame_rates[0]} frames a second, and the video {frame_rates[1]}"
            )
            raise InputError(message, field="depth")
        return depth_capture


def _is_live(address: str) -> bool:
    return "://" in address or bool(_WEBCAM_PATTERN.fullmatch(address))


def _open_capture(address: str, exit_stack: ExitStack) -> cv2.VideoCapture:
    # OpenCV's and FFmpeg's log messages would include the address and its password.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    if not (_is_live(address) or Path(address).is_file()):
        raise UnreadableVideoError("no such file", location=address)
    if _WEBCAM_PATTERN.fullmatch(address):
        capture = cv2.VideoCapture(int(address) if address.isdigit() else address)
    else:
        capture_parameters = [
            *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _TIMEOUT_MS),
            *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, _TIMEOUT_MS),
            *(cv2.CAP_PROP_N_THREADS, 1),
        ]
        # FFmpeg would parse the text before a colon in a relative path as a protocol.
        target = address if _is_live(address) else str(Path(address).absolute())
        capture = cv2.VideoCapture(target, cv2.CAP_FFMPEG, capture_parameters)
    exit_stack.callback(capture.release)
    if capture.isOpened():
        width, height = map(
            capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        )
        if width * height > MAX_FRAME_PIXELS:
            raise TooLargeError(
                f"frames of {width:.0f} by {height:.0f} pixels exceed the limit of "
                f"{MAX_FRAME_PIXELS:,} pixels; use a lower resolution",
                location=None if _is_live(address) else address,
            )
        return capture
    if _is_live(address):
        raise UnreadableVideoError(
            "the camera does not respond, or rejects the address or password"
        )
    raise UnreadableVideoError("is not a video that can be read", location=address)


def _estimate_duration_us(capture: cv2.VideoCapture) -> int:
    frame_count, frame_rate = (
        capture.get(cv2.CAP_PROP_FRAME_COUNT),
        capture.get(cv2.CAP_PROP_FPS),
    )
    return round(max(frame_count, 0) / frame_rate * SECOND_US) if frame_rate > 0 else 0


def _retrieve_depth_mm(capture: cv2.VideoCapture) -> NDArray[np.uint16]:
    is_decoded, depth_mm = capture.retrieve()
    if not is_decoded or depth_mm.dtype != np.uint16 or depth_mm.ndim != 2:
        raise InputError("must be 16-bit grey, in millimetres", field="depth")
    return np.asarray(depth_mm, np.uint16)
