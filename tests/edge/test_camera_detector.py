import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from carelens.core.errors import InputError
from carelens.edge.camera.model import load_detector
from carelens_cli.camera import DEFAULT_MODEL
from harness.camera import HAND_PATCH, write_simulated_video


@pytest.fixture(scope="module")
def model_directory():
    try:
        hf_hub_download(DEFAULT_MODEL, "config.json")
        return Path(hf_hub_download(DEFAULT_MODEL, "model.safetensors")).parent
    except OSError as error:
        fail_or_skip = (
            pytest.fail if os.environ.get("CARELENS_TESTS_NEED_ALL") else pytest.skip
        )
        return fail_or_skip(f"{DEFAULT_MODEL} cannot be downloaded: {error}")


def draw_person():
    image = np.full((480, 640, 3), (205, 215, 220), np.uint8)
    image[380:] = (70, 110, 150)
    skin, shirt, trousers = (130, 160, 215), (50, 50, 160), (80, 50, 30)
    for endpoints, colour, width in [
        (((183, 265), (172, 420)), trousers, 30),
        (((217, 265), (232, 420)), trousers, 30),
        (((200, 165), (200, 245)), shirt, 68),
        (((165, 150), (138, 255)), shirt, 20),
        (((235, 150), (262, 255)), shirt, 20),
        (((137, 268), (136, 275)), skin, 16),
        (((263, 268), (264, 275)), skin, 16),
        (((200, 88), (200, 92)), (20, 25, 35), 46),
        (((200, 100), (200, 112)), skin, 38),
    ]:
        cv2.line(image, *endpoints, colour, width, cv2.LINE_AA)
    return image


def test_the_detector_output_matches_the_transformers_library(model_directory):
    [person] = load_detector(str(model_directory))(draw_person()).people

    # Expected values are from transformers' DetrForObjectDetection on the same image at
    # 320×240.
    assert person.confidence == pytest.approx(0.9112, abs=0.005)
    assert list(vars(person.box).values()) == pytest.approx(
        [120.4, 75.4, 280.0, 463.3], abs=0.5
    )


@pytest.mark.usefixtures("model_directory")
def test_the_default_detector_takes_no_moving_thing_for_a_person(run_cli, tmp_path):
    rows = run_cli(
        "camera",
        "extract",
        write_simulated_video(tmp_path / "a.avi", HAND_PATCH, seconds=1),
    ).rows

    assert {(row["people"], row["motion"]) for row in rows} == {("0.0", "0.0")}


def test_a_directory_with_invalid_weights_is_rejected(model_directory, tmp_path):
    shutil.copy(model_directory / "config.json", tmp_path)
    (tmp_path / "model.safetensors").write_text("half a download")

    with pytest.raises(InputError, match="is not a DETR ResNet"):
        load_detector(str(tmp_path))


def test_a_model_that_is_neither_a_directory_nor_a_model_name_is_rejected(tmp_path):
    with pytest.raises(InputError, match="absent: is not a directory"):
        load_detector(str(tmp_path / "absent"))
