"""Loading of the detector from a local directory or by its Hugging Face name."""

import json
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.numpy import load_file

from carelens.core.errors import InputError
from carelens.engines.camera.detection import Detector, detect_scene
from carelens.engines.camera.detr import Detr

_MODEL_FILENAMES = ("config.json", "model.safetensors")


def load_detector(model: str) -> Detector:
    config_file, weights_file = (
        _locate_model_file(model, filename) for filename in _MODEL_FILENAMES
    )
    try:
        config = json.loads(config_file.read_text())
        class_indices = {
            label.replace(" ", "_"): int(column)
            for column, label in config["id2label"].items()
        }
        detector = partial(detect_scene, Detr(load_file(weights_file)), class_indices)
        # A dilated backbone has weights of the same names and shapes.
        if not config.get("dilation"):
            detector(np.zeros((48, 64, 3), np.uint8))
            return detector
    except (KeyError, OSError, SafetensorError, TypeError, ValueError) as error:
        message = f"is not a DETR ResNet with COCO's classes ({error!r})"
        raise InputError(message, location=model) from error
    raise InputError("has a dilated backbone, which is not supported", location=model)


def _locate_model_file(model: str, filename: str) -> Path:
    if Path(model).is_dir():
        return Path(model, filename)
    try:
        # Without a network, this returns the cached copy from an earlier download.
        return Path(hf_hub_download(model, filename))
    except (OSError, ValueError) as error:
        message = (
            f"is not a directory, and its {filename} cannot be downloaded from "
            "Hugging Face; set --model to a directory that contains "
            f"{' and '.join(_MODEL_FILENAMES)}"
        )
        raise InputError(message, location=model) from error
