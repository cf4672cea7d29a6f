"""Conversion of a frame stream to motion log rows.

Only the previous frame is retained.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples
from carelens.core.streams import MOTION_CHANNELS, OBJECT_PREFIX
from carelens.engines.camera import change, tracking
from carelens.engines.camera.detection import OBJECT_CLASSES, Detector, Scene
from carelens.engines.camera.frames import Frame, ImageArray, Mask
from carelens.engines.camera.movement import compute_movement_channels, find_movement

COLUMNS = (*MOTION_CHANNELS, *(OBJECT_PREFIX + name for name in OBJECT_CLASSES))
_MOVEMENT_CHANNELS = [
    name for name in MOTION_CHANNELS if name not in ("people", "luma", "blank")
]
_ZERO_MOVEMENT = dict.fromkeys(_MOVEMENT_CHANNELS, 0.0)
_UNKNOWN_MOVEMENT = dict.fromkeys(_MOVEMENT_CHANNELS, np.nan)

# Movement is not measured between frames that are further apart than this.
_MAX_FRAME_GAP_US = 1_100_000
_EMPTY_ROOM_STEP_US = SECOND_US // 2
# One detector run costs as much as fifty frames, so it runs often only after a change.
_DETECT_INTERVAL_EMPTY_US = SECOND_US
_DETECT_INTERVAL_OCCUPIED_US = 2 * SECOND_US
_DETECT_INTERVAL_IDLE_US = 10 * SECOND_US
_EMPTY_SCENE = Scene([], dict.fromkeys(OBJECT_CLASSES, 0.0))


@dataclass(frozen=True)
class MotionRow:
    time_us: int
    values: dict[str, float]
    weather: str = ""


class MotionExtractor:
    def __init__(self, detector: Detector, *, facing: bool = True) -> None:
        self._detector, self._facing = detector, facing
        self._previous: tuple[Frame, ImageArray] | None = None
        self._tracks: list[tracking.PersonTrack] = []
        self._objects = _EMPTY_SCENE.objects
        self._last_detection_us = self._last_empty_row_us = 0
        self._has_changed = False

    def process_frame(self, frame: Frame) -> MotionRow | None:
        """Return the row for `frame`, or None.

        Every frame after the first yields a row, except that an empty room yields two
        rows per second.
        """
        frame = frame.to_standard_size()
        grey = change.to_smoothed_grey(frame.bgr)
        previous, self._previous = self._previous, (frame, grey)
        if (
            previous is None
            or previous[1].shape != grey.shape
            or not 0 < frame.time_us - previous[0].time_us <= _MAX_FRAME_GAP_US
        ):
            self._tracks, self._last_empty_row_us = (
                [],
                frame.time_us - _EMPTY_ROOM_STEP_US,
            )
            self._run_detector(frame)
            return None
        movement = self._measure_movement(*previous, frame, grey)
        person_count = tracking.count_people(self._tracks, frame.time_us)
        objects = self._objects
        after_change_us = (
            _DETECT_INTERVAL_OCCUPIED_US if person_count else _DETECT_INTERVAL_EMPTY_US
        )
        detect_interval_us = (
            after_change_us if self._has_changed else _DETECT_INTERVAL_IDLE_US
        )
        if frame.time_us - self._last_detection_us >= detect_interval_us:
            self._run_detector(frame)
        if (
            not person_count
            and frame.time_us - self._last_empty_row_us < _EMPTY_ROOM_STEP_US
        ):
            return None
        if not person_count:
            self._last_empty_row_us = frame.time_us
        values = {
            "people": person_count,
            "luma": round(grey[::4, ::4].mean()),
            "blank": float(frame.is_blank),
            **movement,
        }
        values |= {
            OBJECT_PREFIX + name: round(objects[name], 2) for name in OBJECT_CLASSES
        }
        return MotionRow(frame.time_us, values)

    def _run_detector(self, frame: Frame) -> None:
        scene = _EMPTY_SCENE if frame.is_blank else self._detector(frame.bgr)
        self._tracks = tracking.update_tracks(self._tracks, scene.people, frame.time_us)
        self._objects = scene.objects
        self._last_detection_us, self._has_changed = frame.time_us, False

    def _measure_movement(
        self,
        previous_frame: Frame,
        previous_grey: ImageArray,
        frame: Frame,
        grey: ImageArray,
    ) -> dict[str, float]:
        """Return the movement channels of the tracked person who moved most."""
        if frame.is_blank:
            self._tracks = []
        adjusted_grey, change_mask = change.match_brightness(previous_grey, grey), None
        if adjusted_grey is not None:
            search_boxes = [track.search_box for track in self._tracks]
            change_mask = change.compute_change_mask(adjusted_grey, grey, search_boxes)
        self._has_changed |= change_mask is None or bool(change_mask.any())
        if adjusted_grey is None or change_mask is None:
            return _UNKNOWN_MOVEMENT if self._tracks else _ZERO_MOVEMENT
        step_s, measurements = (
            (frame.time_us - previous_frame.time_us) / SECOND_US,
            [_ZERO_MOVEMENT],
        )
        for track in self._tracks:
            body_mask, person_change_mask = (
                _compute_body_mask(track, frame),
                change_mask,
            )
            if (
                body_mask is not None
                and (previous_body_mask := _compute_body_mask(track, previous_frame))
                is not None
            ):
                person_change_mask = change_mask & (body_mask | previous_body_mask)
            if movement := find_movement(
                adjusted_grey, grey, person_change_mask, track.search_box
            ):
                track.apply_movement(movement, frame.time_us)
                measurements.append(
                    compute_movement_channels(
                        movement, track.box, body_mask, step_s, facing=self._facing
                    )
                )
        return max(measurements, key=lambda columns: columns["motion"])


def to_samples(rows: Sequence[MotionRow]) -> Samples:
    table = np.array([[row.values[name] for name in COLUMNS] for row in rows], float)
    numbers = table.reshape(-1, len(COLUMNS)).round(4).astype(np.float32).T
    weather = np.array([row.weather for row in rows], object)
    return Samples(
        np.array([row.time_us for row in rows], np.int64),
        dict(zip(COLUMNS, numbers, strict=True)),
        {"weather": weather} if any(weather) else {},
    )


def _compute_body_mask(track: tracking.PersonTrack, frame: Frame) -> Mask | None:
    if frame.depth_mm is None:
        return None
    return change.compute_foreground_mask(frame.depth_mm, track.box)
