"""Video frames and bounding boxes."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

type ImageArray = NDArray[np.uint8]
type Mask = NDArray[np.bool_]

# Every frame is scaled to this size, so pixel measures do not depend on the resolution.
LONG_SIDE_PX = 640
# An image is blank if its detail, in grey levels, is below this. Detail is measured at
# 1/8 size, which removes sensor noise, after subtracting smooth shading.
_MAX_BLANK_DETAIL = 1.0
_DETAIL_SCALE, _SHADING_SIGMA = 8, 1.5
# Detail relative to brightness: about 0.1 in a lit room, and 0.02 on a lit cloth.
_MAX_BLANK_CONTRAST = 0.04


@dataclass(frozen=True, eq=False)
class Frame:
    """One video frame.

    `depth_mm` is aligned with `bgr`, and 0 where depth is unknown.
    """

    time_us: int
    bgr: ImageArray
    depth_mm: NDArray[np.uint16] | None = None

    def to_standard_size(self) -> Frame:
        height, width = self.bgr.shape[:2]
        scale = LONG_SIDE_PX / max(height, width)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        bgr, depth_mm = resize_image(self.bgr, size), self.depth_mm
        if depth_mm is not None:
            resized_depth = cv2.resize(depth_mm, size, interpolation=cv2.INTER_NEAREST)
            depth_mm = np.asarray(resized_depth, np.uint16)
        return Frame(self.time_us, bgr, depth_mm)

    @cached_property
    def is_blank(self) -> bool:
        """Whether the room is dark or the lens is covered."""
        height, width = self.bgr.shape[:2]
        size = max(width // _DETAIL_SCALE, 1), max(height // _DETAIL_SCALE, 1)
        image = resize_image(self.bgr[::2, ::2, 1], size).astype(np.float32)
        shading = cv2.GaussianBlur(image, (0, 0), _SHADING_SIGMA)
        max_detail = max(_MAX_BLANK_DETAIL, _MAX_BLANK_CONTRAST * float(image.mean()))
        return bool((image - shading).std() < max_detail)


@dataclass(frozen=True)
class Box:
    """A bounding box in pixels. It may extend beyond the image."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return max(self.right - self.left, 0)

    @property
    def height(self) -> float:
        return max(self.bottom - self.top, 0)

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        left, top, right, bottom = (
            max(round(edge), 0)
            for edge in (self.left, self.top, self.right, self.bottom)
        )
        return slice(top, bottom), slice(left, right)

    def expand_by(self, dx: float, dy: float) -> Box:
        return Box(self.left - dx, self.top - dy, self.right + dx, self.bottom + dy)

    def translate_by(self, dx: float, dy: float) -> Box:
        return Box(self.left + dx, self.top + dy, self.right + dx, self.bottom + dy)

    def intersect_with(self, other: Box) -> Box:
        return Box(
            max(self.left, other.left),
            max(self.top, other.top),
            min(self.right, other.right),
            min(self.bottom, other.bottom),
        )

    def compute_fraction_inside(self, other: Box) -> float:
        return self.intersect_with(other).area / max(self.area, 1)

    def compute_overlap(self, other: Box) -> float:
        """Return the fraction of the smaller box that lies inside the larger."""
        return max(
            self.compute_fraction_inside(other), other.compute_fraction_inside(self)
        )


def resize_image(image: ImageArray, size: tuple[int, int]) -> ImageArray:
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
