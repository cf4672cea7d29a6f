"""The camera agent's speed on one core, and how well it reads a known speed.

    python benchmarks/camera.py DIRECTORY

DIRECTORY holds fixed-camera videos (*.mp4). Each is scaled to 640×480 and played as ten
frames a second. Times are CPU time, and leave decoding out on both sides.
"""

import argparse
import time
from collections.abc import Callable
from itertools import pairwise, product
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from carelens.edge.camera.model import load_detector
from carelens.edge.camera.video import VideoSource
from carelens.engines.camera.detection import Detector, Scene
from carelens.engines.camera.frames import Box, Frame, ImageArray, resize_image
from carelens.engines.camera.motion_extractor import MotionExtractor, to_samples
from carelens.engines.camera.simulation import (
    HEIGHT,
    WIDTH,
    MovingPatch,
    build_scene,
    simulate_frames,
)
from carelens_cli.camera import DEFAULT_MODEL

MAX_CLIP_FRAMES = 400
PATCH_SPEEDS_PX_S = (10, 20, 50, 100, 200, 300)
PATCH_SIDES_PX = (20, 40, 120)


def measure_cpu_s(action: Callable[[], object]) -> float:
    start_time = time.process_time()
    action()
    return time.process_time() - start_time


def time_clip(path: Path, detector: Detector) -> None:
    frames = [
        Frame(index * 100_000, resize_image(frame.bgr, (WIDTH, HEIGHT)))
        for index, frame in zip(
            range(MAX_CLIP_FRAMES), VideoSource(str(path)).iter_frames(), strict=False
        )
    ]
    detector_times_s: list[float] = []

    def run_timed_detector(bgr: ImageArray) -> Scene:
        start_time = time.process_time()
        scene = detector(bgr)
        detector_times_s.append(time.process_time() - start_time)
        return scene

    def run_farneback() -> None:
        grey_frames = [cv2.cvtColor(frame.bgr, cv2.COLOR_BGR2GRAY) for frame in frames]
        for before, after in pairwise(grey_frames):
            cv2.calcOpticalFlowFarneback(before, after, None, 0.5, 3, 15, 3, 5, 1.2, 0)

    observer = MotionExtractor(run_timed_detector)
    agent_s = measure_cpu_s(lambda: [observer.process_frame(frame) for frame in frames])
    # The baseline includes only the detector calls that the agent made.
    baseline_s = measure_cpu_s(run_farneback) + sum(detector_times_s)
    agent_ms, detector_ms, baseline_ms = (
        1000 * seconds / len(frames)
        for seconds in (agent_s, sum(detector_times_s), baseline_s)
    )
    print(
        f"{path.name}: {agent_ms:.1f} ms a frame, {detector_ms:.1f} "
        "of them in the detector; "
        f"full-frame Farneback {baseline_ms:.1f} ms, "
        f"{baseline_ms / agent_ms:.1f} times as long"
    )


def report_speed_errors() -> None:
    for speed, side_px in product(PATCH_SPEEDS_PX_S, PATCH_SIDES_PX):
        errors = []
        for angle in np.radians([0, 30, 135, 260]):
            velocity_x, velocity_y = speed * np.cos(angle), speed * np.sin(angle)
            patch = MovingPatch(
                280 - velocity_x / 2,
                190 - velocity_y / 2,
                side_px,
                velocity_x,
                velocity_y,
            )
            observer = MotionExtractor(lambda _: build_scene(Box(0, 0, WIDTH, HEIGHT)))
            rows = filter(
                None, map(observer.process_frame, simulate_frames(patch, seconds=1))
            )
            measured_speed = np.nanmean(to_samples(list(rows)).numbers["speed"])
            errors.append(measured_speed / speed - 1)
        max_error = max(errors, key=abs)
        print(
            f"simulated {side_px} px patch at {speed} px/s: "
            f"worst error {max_error:+.1%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    clips = sorted(parser.parse_args().directory.glob("*.mp4"))
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        report_speed_errors()
        detector = load_detector(DEFAULT_MODEL)
        for clip in clips:
            time_clip(clip, detector)


if __name__ == "__main__":
    main()
