"""Verdicts on planned tasks, from the evidence of all caregivers at a visit."""

from collections.abc import Mapping, Sequence

from carelens.core import intervals
from carelens.engines.activity.calibration import CONFIDENT_FRACTION, SHORT_FRACTION
from carelens.engines.activity.evidence import Evidence, collect_evidence
from carelens.engines.activity.results import TaskVerdict, Verdict

__all__ = ["Evidence", "collect_evidence", "compute_verdicts"]

# A recording is complete for a task if its gaps total at most this fraction of the
# planned time. A detection shorter than the same fraction is spurious, not a short
# task.
_NEGLIGIBLE_FRACTION = 0.25
_MAX_NEGLIGIBLE_GAP_S = 60
_MAX_SPURIOUS_DETECTION_S = 10
# A task with no planned minimum must still be detected for this long.
_MIN_PLANNED_S = 3


def compute_verdicts(
    evidence: Sequence[Evidence], plan: Mapping[str, float]
) -> list[TaskVerdict]:
    """Return a verdict for each task in `plan`, which maps tasks to minimum seconds.

    Time from any caregiver counts, and overlapping time counts once.
    """
    return [
        _compute_verdict(evidence, task, max(planned_s, _MIN_PLANNED_S))
        for task, planned_s in plan.items()
    ]


def _compute_verdict(
    evidence: Sequence[Evidence], task: str, planned_s: float
) -> TaskVerdict:
    detections = [
        wearer_evidence.find_detections(task, planned_s) for wearer_evidence in evidence
    ]
    detected_s = intervals.sum_seconds(
        intervals.compute_union(*(detection.detected for detection in detections))
    )
    confident_s = intervals.sum_seconds(
        intervals.compute_union(*(detection.confident for detection in detections))
    )
    possible_intervals = intervals.compute_union(
        *(detection.possible for detection in detections)
    )
    gaps = [gap for wearer_evidence in evidence for gap in wearer_evidence.gaps]
    gap_intervals = intervals.compute_union(*(gap.intervals_us for gap in gaps))
    detected_text, planned_text = (
        _format_duration(detected_s),
        _format_duration(planned_s),
    )

    def build_verdict(kind: Verdict, reason: str) -> TaskVerdict:
        return TaskVerdict(task, kind, round(detected_s, 1), reason)

    if not any(
        wearer_evidence.end_us > wearer_evidence.start_us
        for wearer_evidence in evidence
    ):
        return build_verdict(Verdict.NO_DATA, "There is no recording of this visit.")
    if round(detected_s) >= planned_s and confident_s >= CONFIDENT_FRACTION * planned_s:
        return build_verdict(
            Verdict.CONFIRMED,
            f"Seen for {detected_text}; the plan asks for {planned_text}.",
        )

    negligible_s = min(_NEGLIGIBLE_FRACTION * planned_s, _MAX_NEGLIGIBLE_GAP_S)
    is_complete = intervals.sum_seconds(gap_intervals) <= negligible_s
    upper_bound_s = intervals.sum_seconds(
        intervals.compute_union(possible_intervals, gap_intervals)
    )
    is_below_plan = upper_bound_s < SHORT_FRACTION * planned_s
    was_started = detected_s >= min(
        _NEGLIGIBLE_FRACTION * planned_s, _MAX_SPURIOUS_DETECTION_S
    )
    all_have_timeline = all(wearer_evidence.timeline for wearer_evidence in evidence)
    all_can_distinguish = all(
        wearer_evidence.can_distinguish(task) for wearer_evidence in evidence
    )
    if is_below_plan and was_started and all_have_timeline and all_can_distinguish:
        return build_verdict(
            Verdict.SHORT,
            f"Seen for only {detected_text} of the {planned_text} planned.",
        )
    if not (is_complete and all_have_timeline):
        longest_gap = max(gaps, key=lambda gap: intervals.sum_seconds(gap.intervals_us))
        gap_text = _format_duration(intervals.sum_seconds(longest_gap.intervals_us))
        reason = f"It may have happened unseen: for {gap_text}, {longest_gap.reason}."
        return build_verdict(Verdict.NO_DATA, reason)
    if not all(task in wearer_evidence.model.tasks for wearer_evidence in evidence):
        return build_verdict(
            Verdict.UNCERTAIN, "The model has not learned this task yet."
        )
    if not all_can_distinguish:
        reason = "The model cannot tell this task from other movements well enough."
        return build_verdict(Verdict.UNCERTAIN, reason)
    if is_below_plan:
        return build_verdict(Verdict.NOT_SEEN, "Not seen, and the recording is whole.")
    if detected_s >= planned_s:
        reason = (
            f"Something like it was seen for {detected_text}, but not clearly enough."
        )
    elif was_started:
        reason = (
            f"Seen for {detected_text} of the {planned_text} "
            "planned, and it may have been longer."
        )
    elif any(
        wearer_evidence.sum_unfamiliar_seconds() >= SHORT_FRACTION * planned_s
        for wearer_evidence in evidence
    ):
        reason = "Some of the movement is unlike anything that the model has learned."
    else:
        reason = "Not clearly seen, but some movement could have been this task."
    return build_verdict(Verdict.UNCERTAIN, reason)


def _format_duration(seconds: float) -> str:
    minutes, remainder_s = divmod(round(seconds), 60)
    if not minutes:
        return f"{remainder_s} s"
    return f"{minutes} min {remainder_s} s" if remainder_s else f"{minutes} min"
