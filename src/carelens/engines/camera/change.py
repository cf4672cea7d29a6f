"""Detection of pixels that changed between two frames, excluding lighting and noise."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from carelens.engines.camera.frames import Box, ImageArray, Mask

# In grey levels. Video compression alone changes smoothed pixels by less.
_MIN_PIXEL_CHANGE = 10
# Multiplies the median change, which is noise, to give about five standard deviations.
_NOISE_FACTOR = 8
# Flicker and automatic exposure are corrected up to this ratio; a larger ratio means
# that a light was switched.
_MAX_GAIN = 1.1
# If a larger fraction of the image changes outside the person boxes, the cause is a
# lamp or a moved camera.
_MAX_BACKGROUND_CHANGE = 0.15
_OPENING_KERNEL = np.ones((3, 3), np.uint8)
_SUBSAMPLE_GRID = np.s_[::8, ::8]
# A body extends this far behind the median depth of its trunk.
_BODY_DEPTH_MM = 400


def to_smoothed_grey(bgr: ImageArray) -> ImageArray:
    """Return the Gaussian-blurred Rec. 601 luma of `bgr`."""
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    return np.asarray(cv2.GaussianBlur(grey, (5, 5), 0), np.uint8)


def match_brightness(
    previous_grey: ImageArray, current_grey: ImageArray
) -> ImageArray | None:
    """Scale `previous_grey` to the brightness of `current_grey`.

    Return None if the ratio exceeds _MAX_GAIN in either direction: a light was
    switched.
    """
    # The offset keeps the noise of nearly black pixels out of the ratio.
    gain = float(
        np.median(
            (current_grey[_SUBSAMPLE_GRID] + 8.0)
            / (previous_grey[_SUBSAMPLE_GRID] + 8.0)
        )
    )
    if not 1 / _MAX_GAIN < gain < _MAX_GAIN:
        return None
    return np.asarray(cv2.convertScaleAbs(previous_grey, alpha=gain), np.uint8)


def compute_change_mask(
    previous_grey: ImageArray, current_grey: ImageArray, person_boxes: Sequence[Box]
) -> Mask | None:
    """Return the mask of changed pixels.

    Return None if the background changed too much to measure movement in
    `person_boxes`.
    """
    difference = cv2.absdiff(previous_grey, current_grey)
    noise = float(np.median(difference[_SUBSAMPLE_GRID]))
    exceeds_threshold = difference > int(max(_MIN_PIXEL_CHANGE, _NOISE_FACTOR * noise))
    change_mask = cv2.morphologyEx(
        exceeds_threshold.view(np.uint8), cv2.MORPH_OPEN, _OPENING_KERNEL
    ).view(bool)
    background_change = change_mask.copy()
    for box in person_boxes:
        background_change[box.slices] = False
    if (
        np.count_nonzero(background_change)
        > _MAX_BACKGROUND_CHANGE * background_change.size
    ):
        return None
    return change_mask


def compute_foreground_mask(
    depth_mm: NDArray[np.uint16], person_box: Box
) -> Mask | None:
    """Return the mask of pixels no deeper than the person, or None if that is unknown.

    The paper learns a background model instead, but the background is never visible
    behind a person who sits all day.
    """
    trunk_depths = depth_mm[
        person_box.expand_by(-person_box.width / 4, -person_box.height / 4).slices
    ]
    valid_depths = trunk_depths[trunk_depths > 0]
    if valid_depths.size <= trunk_depths.size / 4:
        return None
    return (depth_mm > 0) & (depth_mm < int(np.median(valid_depths)) + _BODY_DEPTH_MM)
