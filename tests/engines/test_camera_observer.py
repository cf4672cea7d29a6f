from dataclasses import replace
from datetime import UTC

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carelens.core.clock import MINUTE_US, SECOND_US
from carelens.engines.camera import tracking
from carelens.engines.camera.detection import (
    OBJECT_CLASSES,
    PersonDetection,
    detect_scene,
)
from carelens.engines.camera.frames import Box, Frame, resize_image
from carelens.engines.camera.motion_extractor import MotionExtractor, to_samples
from carelens.engines.camera.simulation import MovingPatch, build_scene, simulate_frames
from carelens.engines.weakness import catalogue
from carelens.engines.weakness.features import extract_window_features
from carelens.engines.weakness.presence import find_presence
from harness.camera import HAND_PATCH, PERSON_BOX, detect_fixed_person

VISITOR = Box(480, 100, 600, 400)


def extract_samples(frames, detector=detect_fixed_person, **options):
    extractor = MotionExtractor(detector, **options)
    return to_samples(list(filter(None, map(extractor.process_frame, frames))))


def extract_channels(frames, *detector, **options):
    return extract_samples(frames, *detector, **options).numbers


def apply_gains(frames, gains):
    for frame, gain in zip(frames, gains, strict=True):
        yield replace(
            frame, bgr=(frame.bgr * np.asarray(gain)).clip(0, 255).astype("u1")
        )


@settings(max_examples=12)
@given(st.floats(10, 200), st.floats(0, 6.28), st.integers(24, 90))
def test_a_patch_s_speed_is_read_within_a_tenth(speed, angle, side):
    patch = MovingPatch(270, 200, side, speed * np.cos(angle), speed * np.sin(angle))

    measured_speeds = extract_channels(simulate_frames(patch, seconds=0.5))["speed"]

    assert measured_speeds.mean() == pytest.approx(speed, rel=0.1)


def test_units_do_not_depend_on_the_camera_s_resolution():
    frames = list(simulate_frames(HAND_PATCH, seconds=0.5))
    upscaled_frames = [
        replace(frame, bgr=resize_image(frame.bgr, (1280, 960))) for frame in frames
    ]

    for name in ("motion", "speed"):
        assert extract_channels(upscaled_frames)[name] == pytest.approx(
            extract_channels(frames)[name]
        )


@pytest.mark.parametrize(
    ("facing", "moving_side", "still_side"),
    [(True, "right", "left"), (False, "left", "right")],
)
def test_left_and_right_are_the_person_s_own(facing, moving_side, still_side):
    channels = extract_channels(simulate_frames(HAND_PATCH, seconds=0.5), facing=facing)

    assert channels["density"] == pytest.approx(
        channels["motion"] / PERSON_BOX.area, abs=1e-4
    )
    assert channels["scale"] == pytest.approx(42**2 / PERSON_BOX.area, rel=0.2)
    for region in ("top", moving_side):
        assert channels[f"{region}_speed"] == pytest.approx(channels["speed"])
        assert channels[f"{region}_density"] == pytest.approx(
            2 * channels["density"], abs=2e-4
        )
        assert channels[f"{region}_scale"] == pytest.approx(
            2 * channels["scale"], abs=2e-4
        )
    for measure in ("speed", "density", "scale"):
        assert not channels[f"{still_side}_{measure}"].any()


def test_a_still_person_is_present_whatever_moves_elsewhere():
    channels = extract_channels(
        simulate_frames(MovingPatch(520, 50, velocity_y_px_s=50), seconds=1)
    )

    assert (set(channels["people"]), set(channels["motion"])) == ({1}, {0})


def test_an_empty_room_gives_two_still_rows_a_second():
    log = extract_samples(
        simulate_frames(HAND_PATCH, seconds=2), lambda _: build_scene()
    )

    assert list(log.time_us) == [100_000, 600_000, 1_100_000, 1_600_000]
    assert set(log.numbers["people"]) == set(log.numbers["motion"]) == {0}


def test_a_switched_light_is_neither_movement_nor_stillness():
    channels = extract_channels(
        apply_gains(simulate_frames(HAND_PATCH, seconds=0.5), [1, 1, 0.6, 0.6, 0.6])
    )

    assert list(np.isnan(channels["motion"])) == [False, True, False, False]
    assert channels["luma"][-1] == pytest.approx(0.6 * channels["luma"][0], abs=2)


def test_a_lamp_that_lights_part_of_the_room_is_no_movement():
    lamp_gain = np.where(np.arange(640) < 280, 1.5, 1)[:, None]

    motion = extract_channels(
        apply_gains(simulate_frames(seconds=0.4), [1, 1, lamp_gain, lamp_gain])
    )["motion"]

    np.testing.assert_equal(motion, [0, np.nan, 0])


def test_flicker_is_no_movement():
    bright_patch = MovingPatch(250, 150, side_px=120)
    frames = apply_gains(simulate_frames(bright_patch, seconds=0.6), [1, 0.92] * 3)

    assert set(extract_channels(frames)["motion"]) == {0}


def test_nothing_is_measured_across_a_gap():
    frames = list(simulate_frames(HAND_PATCH, seconds=0.4))
    frames[2:] = [
        replace(frame, time_us=frame.time_us + MINUTE_US) for frame in frames[2:]
    ]

    assert list(extract_samples(frames).time_us) == [100_000, MINUTE_US + 300_000]


def test_the_detector_is_skipped_while_nothing_changes():
    def count_detector_calls(*patches):
        calls = []
        extract_samples(
            simulate_frames(*patches, seconds=4.5),
            lambda image: calls.append(1) or build_scene(),
        )
        return len(calls)

    assert (count_detector_calls(), count_detector_calls(HAND_PATCH)) == (1, 5)


def test_a_walker_is_tracked_between_detector_calls():
    walker = MovingPatch(20, 150, side_px=120, velocity_x_px_s=200)
    frames = simulate_frames(walker, seconds=1.9)

    channels = extract_channels(frames, lambda _: build_scene(Box(20, 150, 140, 270)))

    assert channels["speed"] == pytest.approx(200, rel=0.1)


def test_a_visitor_counts_and_a_portrait_does_not():
    def collect_people_counts(*patches):
        frames = simulate_frames(*patches, seconds=0.5)
        return set(
            extract_channels(frames, lambda _: build_scene(PERSON_BOX, VISITOR))[
                "people"
            ]
        )

    assert collect_people_counts(
        HAND_PATCH, MovingPatch(500, 200, velocity_y_px_s=30)
    ) == {2}
    assert collect_people_counts(HAND_PATCH) == {1}


def test_an_undetected_still_track_persists_briefly_but_a_moving_one_ends():
    sitter, walker = (
        tracking.PersonTrack(PERSON_BOX, 0),
        tracking.PersonTrack(VISITOR, 0, 0, True),
    )

    assert tracking.update_tracks([sitter, walker], [], 10 * SECOND_US) == [sitter]
    assert tracking.update_tracks([sitter], [], MINUTE_US) == []


def test_a_low_confidence_detection_continues_a_track_but_starts_none():
    uncertain_detections = [PersonDetection(PERSON_BOX, 0.6)]

    assert tracking.update_tracks([], uncertain_detections, 0) == []
    assert (
        len(
            tracking.update_tracks(
                [tracking.PersonTrack(PERSON_BOX, 0)], uncertain_detections, MINUTE_US
            )
        )
        == 1
    )


def test_a_person_detected_twice_or_on_television_is_not_a_second_person():
    classes = {name: column for column, name in enumerate(["person", *OBJECT_CLASSES])}
    detections = [
        ("person", 0.95, (0.1, 0.1, 0.3, 0.5)),
        ("person", 0.99, (0.1, 0.1, 0.3, 0.9)),
        ("person", 0.99, (0.7, 0.2, 0.8, 0.4)),
        ("tv", 0.8, (0.6, 0.1, 0.9, 0.4)),
    ]

    class FakeNetwork:
        def predict(self, _image):
            rows = [
                np.eye(len(classes))[classes[name]] * probability
                for name, probability, _ in detections
            ]
            return np.array(rows), np.array([box for *_, box in detections])

    scene = detect_scene(FakeNetwork(), classes, np.zeros((100, 100, 3), np.uint8))

    assert [person.box for person in scene.people] == [Box(10, 10, 30, 90)]
    assert (scene.objects["tv"], scene.objects["cup"]) == (0.8, 0)


def test_the_weakness_engine_gets_all_of_its_features():
    images = [frame.bgr for frame in simulate_frames(HAND_PATCH, seconds=1)]
    extractor = MotionExtractor(detect_fixed_person)
    image_sequence = [*images, *[images[-1]] * 20, *images[::-1]] * 4
    rows = [
        extractor.process_frame(Frame(n * 100_000, image))
        for n, image in enumerate(image_sequence)
    ]
    log = to_samples([replace(row, weather="fair") for row in rows[1:]])

    features = extract_window_features(find_presence(log), UTC, window_s=30).features

    assert set(catalogue.FEATURES) - set(features) == {"objects"}
    assert "object_cup" in features
    assert features["speed_moving"] == pytest.approx(20, rel=0.1)
    assert features["pause_2_5"] == pytest.approx(0.53, abs=0.02)


@pytest.mark.parametrize("exponent", [1, 3])
def test_side_lit_cloth_is_blank_and_a_room_is_not(exponent):
    room, _ = simulate_frames(seconds=0.2)
    shading = 10 + 230 * np.linspace(0, 1, room.bgr.shape[1])[:, None] ** exponent
    noisy_shading = np.random.default_rng(0).normal(shading, 6, room.bgr.shape)
    cloth = Frame(SECOND_US, noisy_shading.clip(0, 255).astype(np.uint8))

    assert (room.is_blank, cloth.is_blank) == (False, True)
    assert extract_channels([room, cloth])["blank"][-1] == 1
