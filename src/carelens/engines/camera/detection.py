"""Detection of people and household objects in one image."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from carelens.engines.camera.detr import Detr
from carelens.engines.camera.frames import Box, ImageArray, resize_image

# Twenty COCO classes, as many as in the paper, that indicate activities at home.
OBJECT_CLASSES = (
    *("bed", "book", "bottle", "bowl", "cat", "cell_phone", "chair", "couch", "cup"),
    *("dining_table", "dog", "fork", "keyboard", "knife", "laptop", "mouse", "remote"),
    *("sink", "spoon", "tv"),
)
_SCREEN_CLASSES = ("tv", "laptop")
_INPUT_PIXELS = 320 * 240
_MIN_CONFIDENCE = 0.5
# At this input size DETR often detects one person twice, once whole and once in part.
_DUPLICATE_OVERLAP = 0.7
_ON_SCREEN_FRACTION = 0.9


@dataclass(frozen=True)
class PersonDetection:
    box: Box
    confidence: float


@dataclass(frozen=True)
class Scene:
    people: Sequence[PersonDetection]
    objects: Mapping[str, float]


type Detector = Callable[[ImageArray], Scene]


def detect_scene(
    network: Detr, class_indices: Mapping[str, int], bgr: ImageArray
) -> Scene:
    """Detect the people and objects in `bgr`.

    `class_indices` maps `person` and each of OBJECT_CLASSES to an output column of
    `network`.
    """
    height, width = bgr.shape[:2]
    scale = math.sqrt(_INPUT_PIXELS / (height * width))
    resized_bgr = resize_image(bgr, (round(width * scale), round(height * scale)))
    probabilities, corners = network.predict(resized_bgr[..., ::-1])
    boxes = [Box(*row) for row in (corners * (width, height, width, height)).tolist()]

    def find_detections(class_name: str) -> list[tuple[Box, float]]:
        class_probabilities = probabilities[:, class_indices[class_name]]
        ranked_queries = np.argsort(-class_probabilities)[
            : np.count_nonzero(class_probabilities >= _MIN_CONFIDENCE)
        ]
        return [
            (boxes[query], float(class_probabilities[query]))
            for query in ranked_queries
        ]

    screen_boxes = [
        box for class_name in _SCREEN_CLASSES for box, _ in find_detections(class_name)
    ]
    people: list[PersonDetection] = []
    for box, confidence in find_detections("person"):
        is_duplicate = any(
            box.compute_overlap(other.box) > _DUPLICATE_OVERLAP for other in people
        )
        is_on_screen = any(
            box.compute_fraction_inside(screen) > _ON_SCREEN_FRACTION
            for screen in screen_boxes
        )
        if not (is_duplicate or is_on_screen):
            people.append(PersonDetection(box, confidence))
    objects = {
        class_name: float(probabilities[:, class_indices[class_name]].max())
        for class_name in OBJECT_CLASSES
    }
    return Scene(people, objects)
