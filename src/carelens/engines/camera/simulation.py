"""Simulated video with known movement: textured patches on a textured background."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from carelens.core.clock import SECOND_US
from carelens.engines.camera.detection import OBJECT_CLASSES, PersonDetection, Scene
from carelens.engines.camera.frames import Box, Frame, ImageArray

WIDTH, HEIGHT = 640, 480
_NOISE_SD = 2


@dataclass(frozen=True)
class MovingPatch:
    left: float
    top: float
    side_px: int = 40
    velocity_x_px_s: float = 0
    velocity_y_px_s: float = 0


def simulate_frames(
    *patches: MovingPatch, seconds: float, frame_rate: float = 10
) -> Iterator[Frame]:
    rng = np.random.default_rng(0)
    background = _generate_texture(rng, HEIGHT, WIDTH, mean_grey=90, contrast=20)
    textures = [
        _generate_texture(rng, patch.side_px, patch.side_px, mean_grey=150, contrast=45)
        for patch in patches
    ]
    noise = rng.normal(0, _NOISE_SD, (2 * HEIGHT, WIDTH)).astype(np.float32)
    for time_s in np.arange(round(seconds * frame_rate)) / frame_rate:
        canvas = background.astype(np.float32)
        for patch, texture in zip(patches, textures, strict=True):
            left = patch.left + patch.velocity_x_px_s * time_s
            top = patch.top + patch.velocity_y_px_s * time_s
            translation = np.array([[1, 0, left], [0, 1, top]])
            layers = np.dstack([texture, np.ones_like(texture)]).astype(np.float32)
            warped_layers = cv2.warpAffine(layers, translation, (WIDTH, HEIGHT))
            canvas = canvas * (1 - warped_layers[..., 1]) + warped_layers[..., 0]
        canvas += noise[rng.integers(HEIGHT) :][:HEIGHT]
        bgr = cv2.cvtColor(cv2.convertScaleAbs(canvas), cv2.COLOR_GRAY2BGR)
        yield Frame(round(time_s * SECOND_US), np.asarray(bgr, np.uint8))


def build_scene(*person_boxes: Box) -> Scene:
    """Return the scene that a perfect detector would report for `person_boxes`."""
    return Scene(
        [PersonDetection(box, 1) for box in person_boxes],
        dict.fromkeys(OBJECT_CLASSES, 0.0),
    )


def _generate_texture(
    rng: np.random.Generator, height: int, width: int, mean_grey: int, contrast: int
) -> ImageArray:
    blurred_noise = cv2.GaussianBlur(rng.normal(size=(height, width)), (0, 0), 2)
    texture: ImageArray = (
        (mean_grey + contrast * blurred_noise / blurred_noise.std())
        .clip(0, 255)
        .astype("u1")
    )
    return texture
