"""Summary statistics of a network's activities, which help staff to name them."""

from typing import Any

import numpy as np

from carelens.engines.weakness.environment import TIMES_OF_DAY
from carelens.engines.weakness.features import FeatureWindows
from carelens.engines.weakness.graph import compute_activity_marginals
from carelens.engines.weakness.network import BayesianNetwork


def describe_activities(
    network: BayesianNetwork, windows: FeatureWindows
) -> list[dict[str, Any]]:
    """Return one summary for each activity of `network`.

    `movement` is relative to the resident's mean; `name` is empty for a latent state.
    """
    weights = network.compute_posterior(windows)[:, 0].T * windows.duration_s
    motion = windows.features["motion"].astype(float)
    mean_motion = np.average(motion, weights=windows.duration_s) or 1
    time_of_day = windows.features["time_of_day"].astype(int)
    return [
        {
            "name": name,
            "share": round(time_fraction, 3),
            "movement": round(
                float(
                    window_weights @ motion / max(window_weights.sum(), 1) / mean_motion
                ),
                2,
            ),
            "mostly": TIMES_OF_DAY[np.bincount(time_of_day, window_weights).argmax()],
        }
        for name, time_fraction, window_weights in zip(
            network.activities,
            compute_activity_marginals(network),
            weights,
            strict=True,
        )
    ]
