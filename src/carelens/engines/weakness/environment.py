"""The network's node E: time of day, weather, lighting and the object in view."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from carelens.core.arrays import Ints
from carelens.core.streams import OBJECT_PREFIX
from carelens.engines.weakness.features import FeatureWindows

TIMES_OF_DAY = ("06:00 to 14:00", "14:00 to 22:00", "22:00 to 06:00")
# The size of P(A | H, E) grows with each object, and one resident has little data.
MAX_STATE_OBJECTS = 3
OBJECT_PRESENCE_THRESHOLD = 0.5


@dataclass(frozen=True)
class EnvironmentEncoder:
    """Maps windows to the states of E.

    A value missing from the log is a separate state.
    """

    dim_luma: float | None
    objects: tuple[str, ...]

    @classmethod
    def from_windows(cls, windows: FeatureWindows) -> Self:
        luma = windows.to_matrix(["luma"])
        luma = luma[~np.isnan(luma)]
        # Furniture is always present; only objects whose presence varies indicate an
        # activity.
        variance_by_object = {
            name: float(np.var(values > OBJECT_PRESENCE_THRESHOLD))
            for name, values in windows.features.items()
            if name.startswith(OBJECT_PREFIX)
        }
        ranked_objects = sorted(
            filter(variance_by_object.get, variance_by_object),
            key=lambda name: -variance_by_object[name],
        )
        dim_luma = float(np.median(luma)) / 2 if len(luma) else None
        return cls(dim_luma, tuple(ranked_objects[:MAX_STATE_OBJECTS]))

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the features that `encode_states` reads."""
        return "time_of_day", "good_weather", "luma", *self.objects

    @property
    def shape(self) -> tuple[int, ...]:
        return len(TIMES_OF_DAY), 3, 3, len(self.objects) + 1

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def encode_states(self, windows: FeatureWindows) -> Ints:
        time_of_day, weather, luma = windows.to_matrix(
            ["time_of_day", "good_weather", "luma"]
        ).T
        likelihoods = np.nan_to_num(windows.to_matrix(self.objects))
        no_object_column = np.full((len(windows), 1), OBJECT_PRESENCE_THRESHOLD)
        parts = [
            np.nan_to_num(time_of_day),
            np.nan_to_num(weather, nan=2),
            np.where(np.isnan(luma), 2, luma > (self.dim_luma or 0)),
            np.hstack([no_object_column, likelihoods]).argmax(axis=1),
        ]
        return np.ravel_multi_index([part.astype(int) for part in parts], self.shape)
