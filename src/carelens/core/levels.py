"""Daily levels, shared by the weakness and home engines.

An engine reduces one local day of samples to a small summary, then scores the summary
against a `History` of earlier summaries. `score_days` handles the learning period and
days without data, and keeps the history causal and bounded in length.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, tzinfo
from enum import StrEnum
from typing import Any, Protocol

from carelens.core.clock import (
    HOUR_US,
    compute_day_bounds_us,
    list_dates,
    to_local_date,
)
from carelens.core.samples import Span

# All three constants count only days with data, so a gap does not shorten the baseline.
LEARNING_DAYS = 14
REFERENCE_DAYS = 28
RECENT_DAYS = 60
# A day with less than this fraction of the baseline amount of data is not scored.
MIN_COVERAGE = 1 / 3
NO_RECORDING_REASON = "nothing was recorded"


class Level(StrEnum):
    LEARNING = "learning"
    NO_DATA = "no_data"
    NORMAL = "normal"
    WATCH = "watch"
    ALERT = "alert"


class DayLabel(StrEnum):
    """A clinician's label for one day."""

    UNWELL = "unwell"
    FINE = "fine"


# Accepted values of a log's `health` column.
_DAY_LABEL_BY_TEXT = {
    **dict.fromkeys(("unwell", "weak", "weakness", "ill", "sick"), DayLabel.UNWELL),
    **dict.fromkeys(("fine", "normal", "well", "healthy"), DayLabel.FINE),
}
# A span may extend this far into an adjacent day without labelling that day.
_MAX_OVERHANG_US = 12 * HOUR_US


@dataclass(frozen=True)
class Thresholds:
    watch: float
    alert: float

    def classify_score(self, score: float) -> Level:
        if score >= self.alert:
            return Level.ALERT
        return Level.WATCH if score >= self.watch else Level.NORMAL


@dataclass(frozen=True)
class DayResult:
    """The level and score of one day.

    A higher `score` is worse; it is None during learning and on days without data.
    `coverage` is the day's amount of data as a fraction of the baseline amount, once
    that is known. `details` is the engine's evidence, as JSON with no NaN.
    """

    date: date
    level: Level
    score: float | None = None
    coverage: float | None = None
    reasons: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)


class Summary(Protocol):
    """The stored summary of one day. It enters a baseline only if `has_data`."""

    @property
    def date(self) -> date: ...

    @property
    def has_data(self) -> bool: ...

    @property
    def outage_reason(self) -> str | None:
        """Why the day has no data, if a device fault is the cause."""

    def to_bytes(self) -> bytes: ...


@dataclass(frozen=True)
class History[S: Summary]:
    """Summaries of the days with data before the scored day, oldest first.

    `reference` and `recent` may overlap.
    """

    reference: Sequence[S]  # The first REFERENCE_DAYS of the baseline.
    recent: Sequence[S]  # The last RECENT_DAYS.


def build_no_data_result(day: date, reason: str, coverage: float = 0) -> DayResult:
    return DayResult(day, Level.NO_DATA, coverage=coverage, reasons=(reason,))


def build_low_coverage_result(day: date, coverage: float) -> DayResult:
    return build_no_data_result(day, f"only {coverage:.0%} of the usual data", coverage)


def score_days[S: Summary](
    summaries: Iterable[S],
    dates: Sequence[date],
    score_day: Callable[[S, History[S]], DayResult],
) -> list[DayResult]:
    """Return a result for each of `dates` in date order, using no later day's data.

    Of the summaries before `dates`, only the first REFERENCE_DAYS and the last
    RECENT_DAYS with data are used: the caller may omit the others without changing the
    results.
    """
    summaries_by_date = {summary.date: summary for summary in summaries}
    requested_dates = set(dates)
    reference: list[S] = []
    recent: deque[S] = deque(maxlen=RECENT_DAYS)
    results = []
    for day in sorted(requested_dates | summaries_by_date.keys()):
        summary = summaries_by_date.get(day)
        if day in requested_dates:
            history = History(tuple(reference), tuple(recent))
            results.append(_compute_day_result(day, summary, history, score_day))
        if summary and summary.has_data:
            recent.append(summary)
            if len(reference) < REFERENCE_DAYS:
                reference.append(summary)
    return results


def compute_day_labels(
    health_spans: Iterable[Span], zone: tzinfo
) -> dict[date, DayLabel]:
    """Return, for each local day, the label that covers most of its labelled time."""
    durations_us: defaultdict[date, Counter[DayLabel]] = defaultdict(Counter)
    for span in health_spans:
        if label := _DAY_LABEL_BY_TEXT.get(span.label.strip().lower()):
            inset_us = min(_MAX_OVERHANG_US, (span.end_us - span.start_us - 1) // 2)
            first_day = to_local_date(span.start_us + inset_us, zone)
            for day in list_dates(
                first_day, to_local_date(span.end_us - 1 - inset_us, zone)
            ):
                start_us, end_us = compute_day_bounds_us(day, zone)
                overlap_us = min(span.end_us, end_us) - max(span.start_us, start_us)
                durations_us[day][label] += overlap_us
    return {
        day: label_durations_us.most_common(1)[0][0]
        for day, label_durations_us in durations_us.items()
    }


def _compute_day_result[S: Summary](
    day: date,
    summary: S | None,
    history: History[S],
    score_day: Callable[[S, History[S]], DayResult],
) -> DayResult:
    if summary is None:
        return build_no_data_result(day, NO_RECORDING_REASON)
    if not summary.has_data:
        return build_no_data_result(
            day, summary.outage_reason or "too little usable data was recorded"
        )
    if (learned_day_count := len(history.reference)) < LEARNING_DAYS:
        reason = (
            f"learning what is usual: day {learned_day_count + 1} of {LEARNING_DAYS}"
        )
        return DayResult(day, Level.LEARNING, reasons=(reason,))
    return score_day(summary, history)
