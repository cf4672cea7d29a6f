"""Training labels from a visit on which a task is known to have been done."""

from collections.abc import Sequence

from carelens.core.clock import SECOND_US
from carelens.core.samples import Span

_MIN_SPAN_US = 10 * SECOND_US
# If less than this fraction of the plan was detected, the task was mostly elsewhere.
_MIN_DETECTED_FRACTION = 0.5


def select_task_spans(
    timeline: Sequence[Span], task: str, planned_s: float
) -> list[Span]:
    """Return the spans to label as `task`, or none if it was barely detected."""
    spans = [
        Span(span.start_us, span.end_us, task)
        for span in timeline
        if span.label == task and span.end_us - span.start_us >= _MIN_SPAN_US
    ]
    detected_s = sum(span.end_us - span.start_us for span in spans) / SECOND_US
    return spans if detected_s >= _MIN_DETECTED_FRACTION * planned_s else []
