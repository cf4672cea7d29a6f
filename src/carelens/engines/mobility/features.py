"""Feature vectors of a visit: DTW distances, clinical measures and gait features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from carelens.core.arrays import Doubles, Floats, compute_nan_mean
from carelens.engines.mobility.dtw import compute_dtw_distances
from carelens.engines.mobility.measures import Measures
from carelens.engines.mobility.performance import MobilityVisit
from carelens.engines.mobility.posture import GAIT_FEATURE_COUNT
from carelens.engines.mobility.series import SERIES_NAMES
from carelens.engines.mobility.tasks import WALKING_TASKS, MobilityTask

# The paper uses three references; the mean distance is stable beyond ten.
MAX_REFERENCES = 10
# Times and speeds change multiplicatively, so they are compared as logarithms.
_LOG_SCALE_MEASURES = (
    "duration_s",
    "rise_time_s",
    "turn_time_s",
    "sit_time_s",
    "rise_peak_velocity_m_s",
    "gait_speed_m_s",
    "cadence_steps_min",
    "step_length_m",
    "sway_m",
)
_LINEAR_MEASURES = ("rise_lean_deg", "trunk_lean_deg", "step_asymmetry_pct")


class FeatureSet(StrEnum):
    DTW = "dtw"
    MEASURES = "measures"
    BODY = "body"


type Features = Mapping[FeatureSet, Doubles]


@dataclass(frozen=True, eq=False)
class ReferenceSeries:
    """A healthy person's series of one task."""

    patient: str
    task: MobilityTask
    series: Floats


def select_references(visits: Sequence[MobilityVisit]) -> list[ReferenceSeries]:
    return [
        reference
        for task in MobilityTask
        for reference in [
            ReferenceSeries(visit.patient, task, performance.series)
            for visit in visits
            for performance in visit.performances.get(task, ())
        ][:MAX_REFERENCES]
    ]


def extract_features(
    visits: Sequence[MobilityVisit],
    tasks: Sequence[MobilityTask],
    references: Sequence[ReferenceSeries],
) -> Features:
    """Return one row per visit for each feature set, with NaN for a missing task."""
    rows = [_extract_visit_features(visit, tasks, references) for visit in visits]
    return {
        feature_set: np.array([row[feature_set] for row in rows])
        for feature_set in FeatureSet
    }


def _extract_visit_features(
    visit: MobilityVisit,
    tasks: Sequence[MobilityTask],
    references: Sequence[ReferenceSeries],
) -> Features:
    distances, measures, gait = [], [], []
    for task in tasks:
        attempts = visit.performances.get(task, ())
        # Exclude the patient's own reference recordings: similarity to them does not
        # indicate health.
        reference_series = [
            reference.series
            for reference in references
            if reference.task == task and reference.patient != visit.patient
        ]
        pair_distances = [
            compute_dtw_distances(attempt.series, series)
            for attempt in attempts
            for series in reference_series
        ]
        distances.append(_compute_mean_row(pair_distances, len(SERIES_NAMES)))
        rows = [_to_measure_row(attempt.measures, task) for attempt in attempts]
        measures.append(
            _compute_mean_row(rows, len(_LOG_SCALE_MEASURES) + len(_LINEAR_MEASURES))
        )
        gait.append(
            _compute_mean_row(
                [attempt.gait.astype(float) for attempt in attempts], GAIT_FEATURE_COUNT
            )
        )
    return {
        FeatureSet.DTW: np.concatenate(distances),
        FeatureSet.MEASURES: np.concatenate(measures),
        FeatureSet.BODY: np.concatenate([*measures, *gait]),
    }


def _to_measure_row(measures: Measures, task: MobilityTask) -> Doubles:
    log_scale_values = np.array(
        [getattr(measures, name) for name in _LOG_SCALE_MEASURES], float
    )
    if task in WALKING_TASKS:
        # A walk may be one-way or a round trip, so its duration is not comparable.
        log_scale_values[_LOG_SCALE_MEASURES.index("duration_s")] = np.nan
    linear_values = np.array(
        [getattr(measures, name) for name in _LINEAR_MEASURES], float
    )
    return np.concatenate([np.log(np.maximum(log_scale_values, 1e-3)), linear_values])


def _compute_mean_row(rows: Sequence[Doubles], column_count: int) -> Doubles:
    return compute_nan_mean(np.reshape(rows, (-1, column_count)))


def fit_standardiser(rows: Doubles) -> tuple[Doubles, Doubles]:
    """Return each column's centre and scale. A constant column has infinite scale."""
    centre = np.nan_to_num(compute_nan_mean(rows))
    sd = np.sqrt(np.nan_to_num(compute_nan_mean((rows - centre) ** 2)))
    return centre, np.where(sd > 1e-9, sd, np.inf)
