"""The amount, speed and extent of one body's movement between two frames."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from carelens.engines.camera.frames import Box, ImageArray, Mask

type Points = NDArray[np.float32]  # Shape (n, 2): x, y.

# Fewer changed pixels than this, about the area of a fingertip, are noise.
_MIN_CHANGED_PIXELS = 20
# Optical flow is computed at an even sample of the changed pixels, which bounds its
# cost.
_FLOW_POINT_COUNT = 120
_FLOW_WINDOW = (11, 11)
_FLOW_LEVELS = 3
# A point with a larger forward-backward flow error was occluded or revealed.
_MAX_ROUND_TRIP_ERROR_PX = 1.0
# A pixel that changed with a smaller displacement is in a shadow or on a screen.
_MIN_DISPLACEMENT_PX = 0.2


@dataclass(frozen=True, eq=False)
class Movement:
    pixels: Points
    tracked_points: Points  # A subset of `pixels`.
    displacements: Points  # One for each of `tracked_points`.

    @property
    def bounding_area(self) -> float:
        return _compute_bounding_area(self.pixels)


def find_movement(
    previous_grey: ImageArray,
    current_grey: ImageArray,
    change_mask: Mask,
    search_box: Box,
) -> Movement | None:
    rows, columns = search_box.slices
    box_mask = change_mask[rows, columns]
    if np.count_nonzero(box_mask) < _MIN_CHANGED_PIXELS:
        return None
    box_points = cv2.findNonZero(box_mask.view(np.uint8)).reshape(-1, 2)
    pixels = (box_points + np.array([columns.start, rows.start])).astype(np.float32)
    # Golden-ratio steps avoid aliasing with the image rows.
    sample_fractions = np.arange(_FLOW_POINT_COUNT) * (5**0.5 - 1) / 2 % 1
    end_points = pixels[np.unique((sample_fractions * len(pixels)).astype(int))]
    start_points, is_tracked_backward = _compute_optical_flow(
        current_grey, previous_grey, end_points
    )
    round_trip_points, is_tracked_forward = _compute_optical_flow(
        previous_grey, current_grey, start_points
    )
    displacements = end_points - start_points
    is_reliable = (
        is_tracked_backward
        & is_tracked_forward
        & (_compute_lengths(round_trip_points - end_points) < _MAX_ROUND_TRIP_ERROR_PX)
    )
    is_displaced = is_reliable & (
        _compute_lengths(displacements) >= _MIN_DISPLACEMENT_PX
    )
    if is_reliable.any() and not is_displaced.any():
        return None
    return Movement(pixels, end_points[is_displaced], displacements[is_displaced])


def compute_movement_channels(
    movement: Movement,
    person_box: Box,
    body_mask: Mask | None,
    step_s: float,
    *,
    facing: bool,
) -> dict[str, float]:
    """Return the movement channels for the whole body and its top, left and right
    halves.

    If `facing` is true, the person's right side is on the left of the image.
    """
    centre_x = (person_box.left + person_box.right) / 2
    centre_y = (person_box.top + person_box.bottom) / 2
    unbounded_px = 1e6  # A limb that extends outside the box still belongs to its side.
    side_regions = (
        Box(-unbounded_px, -unbounded_px, centre_x, unbounded_px),
        Box(centre_x, -unbounded_px, unbounded_px, unbounded_px),
    )
    right_region, left_region = side_regions if facing else side_regions[::-1]
    regions = {
        "": Box(-unbounded_px, -unbounded_px, unbounded_px, unbounded_px),
        "top_": Box(-unbounded_px, -unbounded_px, unbounded_px, centre_y),
        "left_": left_region,
        "right_": right_region,
    }
    channels = {"motion": float(len(movement.pixels))}
    speeds = _compute_lengths(movement.displacements) / step_s
    for prefix, region in regions.items():
        region_box = person_box.intersect_with(region)
        body_px = (
            region_box.area
            if body_mask is None
            else np.count_nonzero(body_mask[region_box.slices])
        )
        pixels = movement.pixels[_is_inside(movement.pixels, region)]
        region_speeds = speeds[_is_inside(movement.tracked_points, region)]
        fallback_speed = np.nan if len(pixels) else 0
        channels |= {
            f"{prefix}speed": region_speeds.mean()
            if len(region_speeds)
            else fallback_speed,
            f"{prefix}density": min(len(pixels) / max(body_px, 1), 1),
            f"{prefix}scale": min(
                _compute_bounding_area(pixels) / max(region_box.area, 1), 1
            ),
        }
    return channels


def _compute_optical_flow(
    source: ImageArray, target: ImageArray, points: Points
) -> tuple[Points, Mask]:
    target_points, status, _ = cv2.calcOpticalFlowPyrLK(
        source,
        target,
        points,
        points.copy(),
        winSize=_FLOW_WINDOW,
        maxLevel=_FLOW_LEVELS,
    )
    return np.asarray(target_points, np.float32), status.ravel() == 1


def _compute_lengths(displacements: Points) -> NDArray[np.float32]:
    lengths: NDArray[np.float32] = np.hypot(*displacements.T)
    return lengths


def _is_inside(points: Points, box: Box) -> Mask:
    x, y = points.T
    is_within_x = (box.left <= x) & (x < box.right)
    is_inside: Mask = is_within_x & (box.top <= y) & (y < box.bottom)
    return is_inside


def _compute_bounding_area(pixels: Points) -> float:
    """Return the area of the bounding box of `pixels`."""
    _, _, width, height = cv2.boundingRect(pixels)
    return width * height
