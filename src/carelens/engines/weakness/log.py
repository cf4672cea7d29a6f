"""Process a complete motion log with the same steps that the workers run daily."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, tzinfo
from functools import cached_property

from carelens.core import levels
from carelens.core.clock import SECOND_US
from carelens.core.levels import DayLabel, DayResult
from carelens.core.samples import Samples
from carelens.core.streams import Handedness
from carelens.core.wall_clock import split_days
from carelens.engines.weakness.presence import MAX_STEP_S, Presence, find_presence
from carelens.engines.weakness.scoring import (
    ResidentProfile,
    fit_resident_network,
    score_days,
    select_training_windows,
)
from carelens.engines.weakness.summary import summarise_day


class MotionLog:
    """`samples` may be a repeatable iterable of whole days, to hold one at a time."""

    def __init__(
        self,
        samples: Samples | Iterable[Samples],
        zone: tzinfo,
        handedness: Handedness = Handedness.RIGHT,
    ) -> None:
        self.zone = zone
        self._parts = [samples] if isinstance(samples, Samples) else samples
        self.summaries, health_spans = [], []
        for day, rows in self._iter_days():
            self.summaries.append(summarise_day(find_presence(rows), day, zone))
            # Build spans per day, so that a later row cannot change an earlier label.
            health_spans += rows.find_spans(
                "health", max_gap_us=int(MAX_STEP_S * SECOND_US)
            )
        self.day_labels = levels.compute_day_labels(health_spans, zone)
        unwell_dates = {
            day for day, label in self.day_labels.items() if label is DayLabel.UNWELL
        }
        windows = select_training_windows(self.summaries, unwell_dates)
        self.network = fit_resident_network(windows) if windows else None
        self._profile = ResidentProfile(handedness, unwell_dates, self.network)

    @cached_property
    def presences(self) -> dict[date, Presence]:
        return {day: find_presence(rows) for day, rows in self._iter_days()}

    def _iter_days(self) -> Iterator[tuple[date, Samples]]:
        for part in self._parts:
            yield from split_days(part, self.zone)

    def score_dates(self, dates: Sequence[date]) -> list[DayResult]:
        return score_days(self.summaries, dates, self._profile)
