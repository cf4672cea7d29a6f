"""The 66 features of Table 2 in Chen et al., in the paper's order, with their labels.

A name ending in `_moving` is measured over movement periods only (the paper's MPO).
"""

import math

from carelens.core.streams import OBJECT_PREFIX

REGIONS = {"top_": "upper-body ", "right_": "right-side ", "left_": "left-side "}
BODY_MEASURES = {
    "speed": "speed",
    "scale": "range of movement",
    "density": "share of the body moving",
}
QUARTILE_LABELS = ("slowest", "second slowest", "second fastest", "fastest")
BOUT_KINDS = {"pause": "pauses", "move": "movements"}
BOUT_RANGES_S = (
    *((1, 2), (2, 5), (5, 10), (10, 30), (30, 60), (60, math.inf)),
    *((2, math.inf), (5, math.inf), (10, math.inf), (30, math.inf)),
)
# Feature 4, `objects`, expands to one `object_<name>` column per object.
ENVIRONMENT_FEATURES = ("luma", "time_of_day", "good_weather", "objects")


def format_bout_feature(kind: str, min_s: float, max_s: float) -> str:
    return f"{kind}_{min_s}_{'up' if math.isinf(max_s) else max_s}"


def _build_region_labels(measure: str, suffix: str) -> dict[str, str]:
    prefix = "" if suffix else "overall "
    return {
        f"{region}{measure}{suffix}": f"{prefix}{region_label}{BODY_MEASURES[measure]}"
        for region, region_label in REGIONS.items()
    }


def _build_quartile_labels(suffix: str, period_label: str) -> dict[str, str]:
    return {
        f"speed_q{quartile}{suffix}": (
            f"speed in the {quartile_label} quarter of {period_label}"
        )
        for quartile, quartile_label in enumerate(QUARTILE_LABELS, start=1)
    }


def _build_bout_labels(kind: str) -> dict[str, str]:
    return {
        format_bout_feature(
            kind, min_s, max_s
        ): f"time in {BOUT_KINDS[kind]} of {min_s} "
        + ("s or more" if math.isinf(max_s) else f"to {max_s} s")
        for min_s, max_s in BOUT_RANGES_S
    }


FEATURES = {
    "luma": "room lighting",
    "time_of_day": "time of day",
    "good_weather": "weather",
    "objects": "objects in view",
    "record_s": "length of a sitting",
    "inactive_share": "share of time inactive",
    "pauses_per_min": "number of pauses",
    "movement_s": "time in movement",
    "moving_share": "share of time moving",
    "motion": "amount of movement",
    "motion_moving": "strength of movement",
    "density": "overall share of the body moving",
    "density_moving": "share of the body moving",
    "scale": "overall range of movement",
    "scale_moving": "range of movement",
    "speed": "overall speed",
    "speed_moving": "speed",
    "speed_sd_moving": "variation in speed",
    "distance_per_5_min": "distance moved",
    **_build_quartile_labels("", "the time"),
    **_build_quartile_labels("_moving", "movements"),
    "speed_sd": "overall variation in speed",
    **_build_region_labels("speed", "_moving"),
    **_build_region_labels("scale", "_moving"),
    **_build_region_labels("density", "_moving"),
    **_build_region_labels("speed", ""),
    **_build_region_labels("scale", ""),
    **_build_region_labels("density", ""),
    **_build_bout_labels("pause"),
    **_build_bout_labels("move"),
}


def is_behaviour_feature(feature: str) -> bool:
    return feature not in ENVIRONMENT_FEATURES and not feature.startswith(OBJECT_PREFIX)
