"""Interpret measures: published thresholds, and change beyond measurement noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import median

from carelens.engines.mobility.tasks import WALKING_TASKS, MobilityTask

type Values = Mapping[str, float | None]

BASELINE_VISIT_COUNT = 3
# The published cut-off is for a 3 m course; a longer course takes more time for anyone.
MAX_TUG_COURSE_M = 3.5


class Trend(StrEnum):
    WORSE = "worse"
    SAME = "same"
    BETTER = "better"
    CHANGED = "changed"  # For a measure with no good or bad direction.


@dataclass(frozen=True)
class MeasureScale:
    """The display format and noise level of one measure.

    `worse_sign` is 1 if a higher value is worse, -1 if a lower value is, and 0 if
    neither.

    A change is noise up to the larger of `absolute_noise` and `relative_noise` times
    the baseline. These follow the smallest detectable changes (95%) between repeated
    trials of healthy adults, which benchmarks/mobility_timing.py measures.
    """

    name: str
    label: str
    unit: str
    decimals: int
    worse_sign: int
    absolute_noise: float
    relative_noise: float = 0.0

    def format_value(self, value: float) -> str:
        separator = "" if self.unit in "°%" else " "
        return f"{value:z.{self.decimals}f}{separator}{self.unit}"

    def compute_noise_margin(self, baseline: float) -> float:
        return max(self.absolute_noise, self.relative_noise * abs(baseline))

    def classify_trend(self, value: float, baseline: float) -> Trend:
        if abs(value - baseline) <= self.compute_noise_margin(baseline):
            return Trend.SAME
        if not self.worse_sign:
            return Trend.CHANGED
        return Trend.WORSE if self.worse_sign * (value - baseline) > 0 else Trend.BETTER


SCALES = {
    scale.name: scale
    for scale in (
        MeasureScale("duration_s", "Total time", "s", 1, 1, 1.0, 0.2),
        MeasureScale("gait_speed_m_s", "Walking speed", "m/s", 2, -1, 0.1, 0.17),
        MeasureScale("cadence_steps_min", "Cadence", "steps/min", 0, -1, 10, 0.25),
        MeasureScale("step_length_m", "Step length", "m", 2, -1, 0.06, 0.25),
        MeasureScale("step_asymmetry_pct", "Step asymmetry", "%", 0, 1, 25),
        MeasureScale("rise_time_s", "Time to rise", "s", 1, 1, 0.4, 0.26),
        MeasureScale(
            "rise_peak_velocity_m_s", "Peak rising speed", "m/s", 2, -1, 0.1, 0.26
        ),
        MeasureScale("rise_height_m", "Rise height", "m", 2, 0, 0.04),
        MeasureScale("rise_lean_deg", "Lean while rising", "°", 0, 0, 11),
        MeasureScale("turn_time_s", "Time to turn", "s", 1, 1, 0.55, 0.31),
        MeasureScale("sit_time_s", "Time to sit", "s", 1, 1, 0.9, 0.31),
        MeasureScale("trunk_lean_deg", "Forward lean while walking", "°", 0, 1, 4),
        MeasureScale("sway_m", "Sideways sway", "m", 3, 1, 0.014),
    )
}
# Only one measure per task can raise an alert, because among 13 measures one often
# exceeds its noise margin by chance.
PRIMARY_SCALES = {
    MobilityTask.CHAIR_TO_TABLE: SCALES["duration_s"],
    MobilityTask.WALK: SCALES["gait_speed_m_s"],
    MobilityTask.TUG: SCALES["duration_s"],
    MobilityTask.WALK_4M: SCALES["gait_speed_m_s"],
    MobilityTask.CHAIR_RISES: SCALES["duration_s"],
}


@dataclass(frozen=True)
class MeasureComparison:
    """One measure against its baseline.

    `baseline` and `trend` are None at a first visit.
    """

    scale: MeasureScale
    value: float
    baseline: float | None
    trend: Trend | None


@dataclass(frozen=True)
class ClinicalFlag:
    finding: str
    source: str


def compare_measures(
    task: MobilityTask, current_values: Values, earlier_values: Sequence[Values]
) -> list[MeasureComparison]:
    """Compare each of `current_values` with its baseline.

    `earlier_values` holds the comparable visits, oldest first.
    """
    return [
        _compare_measure(
            scale,
            value,
            [
                earlier_value
                for values in earlier_values
                if (earlier_value := values.get(name)) is not None
            ],
        )
        for name, scale in SCALES.items()
        if (value := current_values.get(name)) is not None
        # A walk may be one-way or a round trip, so its duration is not comparable.
        and not (task in WALKING_TASKS and name == "duration_s")
    ]


def find_clinical_flags(task: MobilityTask, values: Values) -> list[ClinicalFlag]:
    """Return the published thresholds that `values` cross.

    Gait speed in a timed up and go is lower for everyone, so it is not flagged.
    """
    duration_s, speed_m_s = values.get("duration_s"), values.get("gait_speed_m_s")
    is_standard_course = (values.get("distance_m") or 0) <= MAX_TUG_COURSE_M
    if (
        task is MobilityTask.TUG
        and duration_s
        and round(duration_s, 1) >= 12
        and is_standard_course
    ):
        finding = "12 s or more on the up and go: at risk of falling, in an older adult"
        return [ClinicalFlag(finding, "CDC STEADI")]
    if task is MobilityTask.CHAIR_RISES and duration_s and round(duration_s, 1) > 15:
        finding = "Over 15 s for five chair rises: low strength"
        return [ClinicalFlag(finding, "EWGSOP2, Cruz-Jentoft et al. 2019")]
    if task in WALKING_TASKS and speed_m_s and round(speed_m_s, 2) <= 0.8:
        finding = "Walking at 0.8 m/s or less: low physical performance"
        return [
            ClinicalFlag(
                finding, "EWGSOP2, Cruz-Jentoft et al. 2019; set for a 4 m walk"
            )
        ]
    return []


def _compare_measure(
    scale: MeasureScale, value: float, earlier_values: Sequence[float]
) -> MeasureComparison:
    """Compare `value` with the medians of the latest and of the first visits.

    The first visits reveal a slow cumulative decline.
    """
    if not earlier_values:
        return MeasureComparison(scale, value, None, None)
    initial_median, recent_median = (
        median(earlier_values[:BASELINE_VISIT_COUNT]),
        median(earlier_values[-BASELINE_VISIT_COUNT:]),
    )
    best_median = min(
        recent_median, initial_median, key=lambda baseline: scale.worse_sign * baseline
    )
    if scale.classify_trend(value, best_median) is Trend.WORSE:
        return MeasureComparison(scale, value, best_median, Trend.WORSE)
    return MeasureComparison(
        scale, value, recent_median, scale.classify_trend(value, recent_median)
    )
