"""The stored features of one recording: the input of models and cohort analyses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from carelens.core.arrays import Floats
from carelens.core.model_file import ModelFile, open_model_file
from carelens.engines.mobility.measures import (
    MEASURES_CODEC,
    Measures,
    compute_measures,
    find_straight_passes,
)
from carelens.engines.mobility.phases import merge_phases
from carelens.engines.mobility.posture import extract_gait_features
from carelens.engines.mobility.preparation import PreparedRecording
from carelens.engines.mobility.series import compute_kinematic_series
from carelens.engines.mobility.tasks import MobilityTask

_KIND, _VERSION = "a mobility performance", 1


@dataclass(frozen=True, eq=False)
class TaskPerformance:
    """`series` is (frames, 53); `gait` holds the body-frame features."""

    measures: Measures
    series: Floats
    gait: Floats

    @classmethod
    def from_recording(cls, recording: PreparedRecording) -> TaskPerformance:
        body, phases = recording.body, recording.phases
        front_pass = next(iter(find_straight_passes(body, phases)), None)
        return cls(
            compute_measures(body, phases),
            compute_kinematic_series(body, merge_phases(phases)),
            extract_gait_features(front_pass).astype(np.float32),
        )

    def to_bytes(self) -> bytes:
        arrays = {"series": self.series, "gait": self.gait}
        return ModelFile(
            _KIND, _VERSION, MEASURES_CODEC.to_json(self.measures), arrays
        ).to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> TaskPerformance:
        with open_model_file(data, _KIND, _VERSION) as file:
            return cls(
                file.read_metadata(MEASURES_CODEC),
                file.read_array("series"),
                file.read_array("gait"),
            )


@dataclass(frozen=True, eq=False)
class MobilityVisit:
    """One patient's tasks on one occasion. Any task may be missing or repeated."""

    patient: str
    performances: Mapping[MobilityTask, Sequence[TaskPerformance]]
