"""Evidence from one caregiver's devices during one visit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from carelens.core import intervals
from carelens.core.arrays import Flags, Ints
from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples, Span
from carelens.core.streams import Handedness, Placement
from carelens.engines.activity import orientation
from carelens.engines.activity.calibration import CONFIDENT_FRACTION, MIN_F1
from carelens.engines.activity.clocks import synchronise_clocks
from carelens.engines.activity.model import ActivityModel
from carelens.engines.activity.non_wear_detection import detect_non_wear
from carelens.engines.activity.repetition import MovementSignal, has_loop
from carelens.engines.activity.results import NOT_WORN, WORN, ActivitySpan
from carelens.engines.activity.timeline import (
    Recognition,
    build_spans,
    choose_sources,
    recognise_session,
    split_wear_sessions,
)
from carelens.engines.activity.tracks import (
    ImuTrack,
    TracksByPlacement,
    find_unit_fault,
    format_device_name,
    read_tracks,
)

# Below this fraction of the training sample rate, a task's features differ too much.
_MIN_RATE_FRACTION = 0.75
_LOOP_FAULT = "the recording repeats a part of itself"


@dataclass(frozen=True, eq=False)
class CoverageGap:
    """Intervals in which a task could have been missed. `reason` is a clause."""

    reason: str
    intervals_us: Ints


@dataclass(frozen=True, eq=False)
class DetectionIntervals:
    """Intervals in which a task was detected, confidently detected, and possible."""

    detected: Ints
    confident: Ints
    possible: Ints


@dataclass(frozen=True, eq=False)
class Evidence:
    """The timeline and device coverage of one caregiver at one visit.

    `covered_fraction` is the fraction of the window in which a device was worn,
    averaged over the devices that the model expects. `faults` are clauses that describe
    unusable data. `has_loop` is true if the recording repeats a part of itself.
    """

    model: ActivityModel
    start_us: int
    end_us: int
    timeline: Sequence[ActivitySpan]
    coverage: Mapping[Placement, Sequence[Span]]
    covered_fraction: float
    faults: Sequence[str]
    has_loop: bool
    gaps: Sequence[CoverageGap]
    recognitions: Sequence[Recognition]

    def can_distinguish(self, task: str) -> bool:
        """Return whether the model was trained on `task` and reaches MIN_F1 for it."""
        model = self.model
        return (
            task in model.tasks
            and model.calibrations[0].f1[model.labels.index(task)] >= MIN_F1
        )

    def sum_unfamiliar_seconds(self) -> float:
        tick_count = sum(
            int(recognition.is_unfamiliar.sum()) for recognition in self.recognitions
        )
        return tick_count * self.model.window_config.hop_s

    def find_detections(self, task: str, planned_s: float) -> DetectionIntervals:
        spans = [span for span in self.timeline if span.label == task]
        detected_intervals = intervals.from_pairs(
            (span.start_us, span.end_us) for span in spans
        )
        if not self.can_distinguish(task):
            return DetectionIntervals(
                detected_intervals, intervals.compute_union(), detected_intervals
            )
        code, calibrations = self.model.labels.index(task), self.model.calibrations
        confident_thresholds = np.array(
            [
                calibration.get_confident_threshold(
                    code, CONFIDENT_FRACTION * planned_s
                )
                if calibration.f1[code] >= MIN_F1
                else 2
                for calibration in calibrations
            ]
        )
        possible_thresholds = np.array(
            [calibration.possible_thresholds[code] for calibration in calibrations]
        )
        confident_sets, possible_sets = [], [detected_intervals]
        for recognition in self.recognitions:
            support = recognition.support[:, code]
            is_confident = recognition.is_inlier & (
                support >= confident_thresholds[recognition.device_set_indices]
            )
            confident_sets.append(self._to_intervals(recognition, is_confident))
            possible_sets.append(
                self._to_intervals(
                    recognition,
                    recognition.is_unfamiliar
                    | (support >= possible_thresholds[recognition.device_set_indices]),
                )
            )
        confident_intervals = intervals.compute_intersection(
            intervals.compute_union(*confident_sets), detected_intervals
        )
        return DetectionIntervals(
            detected_intervals,
            confident_intervals,
            intervals.compute_union(*possible_sets),
        )

    def _to_intervals(self, recognition: Recognition, tick_mask: Flags) -> Ints:
        starts_us = recognition.ticks_us[tick_mask]
        pairs = np.column_stack(
            [starts_us, starts_us + self.model.window_config.hop_us]
        )
        return pairs.clip(self.start_us, self.end_us)


def collect_evidence(
    model: ActivityModel,
    samples: Samples,
    *,
    start_us: int,
    end_us: int,
    handedness: Handedness = Handedness.RIGHT,
    known_faults: Mapping[Placement, str] | None = None,
) -> Evidence:
    """Recognise tasks in the `samples` within [start_us, end_us).

    Invalid data is reported in the result's `faults` and never raises an error. The
    devices in `known_faults` are not used, for the reason that it gives.
    """
    end_us = max(start_us, end_us)
    window = np.array([[start_us, end_us]])
    tracks = read_tracks(samples.sort_by_time().slice_by_time(start_us, end_us))
    faults = dict(known_faults or {})
    if is_looped := any(has_loop(MovementSignal(track)) for track in tracks.values()):
        faults = dict.fromkeys(Placement, _LOOP_FAULT)
    tracks = {
        placement: tracks[placement] for placement in tracks if placement not in faults
    }
    worn_by_placement: dict[Placement, list[Ints]] = {
        placement: [] for placement in Placement
    }
    unworn_by_placement: dict[Placement, list[Ints]] = {
        placement: [] for placement in Placement
    }
    timeline, recognitions = [], []
    for session_tracks in split_wear_sessions(tracks):
        usable_tracks = _select_usable_tracks(session_tracks, faults)
        worn_tracks: dict[Placement, ImuTrack] = {}
        for placement, track in usable_tracks.items():
            data_intervals = intervals.compute_intersection(
                track.to_intervals(), window
            )
            still_intervals = intervals.compute_intersection(
                detect_non_wear(track), data_intervals
            )
            moving_intervals = intervals.compute_complement(
                still_intervals, start_us, end_us
            )
            unworn_by_placement[placement].append(still_intervals)
            worn_by_placement[placement].append(
                intervals.compute_intersection(data_intervals, moving_intervals)
            )
            if (
                rows := intervals.contains_times(
                    worn_by_placement[placement][-1], track.time_us
                )
            ).any():
                worn_tracks[placement] = track.select_rows(rows)
        if sources := choose_sources(model, worn_tracks, handedness):
            recognitions.append(
                recognise_session(model, worn_tracks, sources, handedness)
            )
            source_intervals = intervals.compute_union(
                *(worn_by_placement[placement][-1] for placement in sources.values())
            )
            timeline += build_spans(model, recognitions[-1], source_intervals)

    gaps, coverage, covered_s = [], {}, []
    for placement in Placement:
        worn_intervals, unworn_intervals = (
            intervals.compute_union(*worn_by_placement[placement]),
            intervals.compute_union(*unworn_by_placement[placement]),
        )
        spans = [Span(a, b, WORN) for a, b in worn_intervals.tolist()]
        spans += [Span(a, b, NOT_WORN) for a, b in unworn_intervals.tolist()]
        training_rate_hz = model.rates_hz.get(
            orientation.to_canonical_placement(placement, handedness)
        )
        if spans or training_rate_hz is not None:
            coverage[placement] = sorted(spans, key=lambda span: span.start_us)
        if training_rate_hz is None:
            continue
        covered_s.append(intervals.sum_seconds(worn_intervals))
        name = format_device_name(placement)
        no_data_intervals = intervals.compute_complement(
            intervals.compute_union(worn_intervals, unworn_intervals), start_us, end_us
        )
        gaps.append(
            CoverageGap(
                faults.get(placement, f"the {name} sent nothing"), no_data_intervals
            )
        )
        gaps.append(CoverageGap(f"the {name} was not being worn", unworn_intervals))
        required_rate_hz = min(
            training_rate_hz, SECOND_US / model.window_config.step_us
        )
        if (
            len(worn_intervals)
            and tracks[placement].estimate_rate_hz()
            < _MIN_RATE_FRACTION * required_rate_hz
        ):
            reason = (
                f"the {name} sampled more slowly than the {required_rate_hz:.0f} Hz due"
            )
            gaps.append(CoverageGap(reason, worn_intervals))
    window_s = intervals.sum_seconds(window)
    return Evidence(
        model=model,
        start_us=start_us,
        end_us=end_us,
        timeline=timeline,
        coverage=coverage,
        covered_fraction=float(np.mean(covered_s)) / window_s if window_s else 0.0,
        faults=list(dict.fromkeys(faults.values())),
        has_loop=is_looped,
        gaps=gaps,
        recognitions=recognitions,
    )


def _select_usable_tracks(
    session_tracks: TracksByPlacement, faults: dict[Placement, str]
) -> TracksByPlacement:
    """Return the tracks with valid units, synchronised; add the others to `faults`."""
    session_faults = {
        placement: fault
        for placement in session_tracks
        if (fault := find_unit_fault(placement, session_tracks[placement]))
    }
    synchronised_tracks, ambiguous_placements = synchronise_clocks(
        {
            placement: session_tracks[placement]
            for placement in session_tracks
            if placement not in session_faults
        }
    )
    if ambiguous_placements:
        names = " and the ".join(map(format_device_name, sorted(ambiguous_placements)))
        session_faults |= dict.fromkeys(
            synchronised_tracks, f"the clocks of the {names} are minutes apart"
        )
    faults.update(session_faults)
    return {
        placement: track
        for placement, track in synchronised_tracks.items()
        if placement not in session_faults
    }
