"""Tracking of people between detector runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from carelens.core.clock import MINUTE_US, SECOND_US
from carelens.engines.camera.detection import PersonDetection
from carelens.engines.camera.frames import Box
from carelens.engines.camera.movement import Movement

# A new track requires this confidence; any detection can continue an existing track.
_NEW_TRACK_CONFIDENCE = 0.8
_MIN_MATCH_OVERLAP = 0.5
# A track that has not relocated is retained for this long when the detector misses it.
_UNMATCHED_TIMEOUT_US = 30 * SECOND_US
# A track that is static for this long while another moves is an object, such as a
# portrait or a coat.
_STATIC_TIMEOUT_US = 10 * MINUTE_US
# Relative to the box's longer side: how far a limb can move between detector runs.
_SEARCH_MARGIN_FRACTION = 0.15
# Movement whose bounding area covers this fraction of the box translates the box.
_WHOLE_BODY_FRACTION = 0.6


@dataclass
class PersonTrack:
    box: Box
    last_detected_us: int
    last_moved_us: int | None = None
    has_relocated: bool = False

    @property
    def search_box(self) -> Box:
        margin = _SEARCH_MARGIN_FRACTION * max(self.box.width, self.box.height)
        return self.box.expand_by(margin, margin)

    def apply_movement(self, movement: Movement, time_us: int) -> None:
        self.last_moved_us = time_us
        if movement.bounding_area >= _WHOLE_BODY_FRACTION * self.box.area:
            self.has_relocated = True
            if len(movement.displacements):
                self.box = self.box.translate_by(
                    *np.median(movement.displacements, 0).tolist()
                )


def update_tracks(
    tracks: Sequence[PersonTrack], detections: Sequence[PersonDetection], time_us: int
) -> list[PersonTrack]:
    unmatched_tracks, detected_tracks = list(tracks), []
    for detection in detections:
        overlaps = [
            track.box.compute_overlap(detection.box) for track in unmatched_tracks
        ]
        if max(overlaps, default=0) >= _MIN_MATCH_OVERLAP:
            matched_track = unmatched_tracks.pop(int(np.argmax(overlaps)))
            detected_tracks.append(
                PersonTrack(detection.box, time_us, matched_track.last_moved_us)
            )
        elif detection.confidence >= _NEW_TRACK_CONFIDENCE:
            detected_tracks.append(PersonTrack(detection.box, time_us))
    return detected_tracks + [
        track
        for track in unmatched_tracks
        if not track.has_relocated
        and time_us - track.last_detected_us < _UNMATCHED_TIMEOUT_US
        and all(
            track.box.compute_overlap(other.box) < _MIN_MATCH_OVERLAP
            for other in detected_tracks
        )
    ]


def count_people(tracks: Sequence[PersonTrack], time_us: int) -> int:
    """Return the number of `tracks` that moved recently, but at least 1 if any exists.

    A single static track counts, because the log must record a motionless person.
    """
    moving_count = sum(
        track.last_moved_us is not None
        and time_us - track.last_moved_us < _STATIC_TIMEOUT_US
        for track in tracks
    )
    return moving_count or min(len(tracks), 1)
