"""Process a complete log of one home day by day, as the server does."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property

import numpy as np

from carelens.core.clock import DAY_US, compute_day_bounds_us
from carelens.core.levels import DayResult, History, Level, score_days
from carelens.core.wall_clock import split_days
from carelens.engines.home.baseline import HomeBaseline, select_training_days
from carelens.engines.home.consistency import SensorInconsistency, find_inconsistencies
from carelens.engines.home.faults import FaultKind
from carelens.engines.home.limits import UrgentLimits, fit_urgent_limits
from carelens.engines.home.scoring import HomeScorer
from carelens.engines.home.sensors import normalise_name
from carelens.engines.home.summary import HomeData, HomeDaySummary, summarise_day
from carelens.engines.home.urgent import UrgentEvent, find_urgent_events


@dataclass(frozen=True)
class HomeLog:
    """A complete log of one home. `home` must have at least one event."""

    home: HomeData

    @cached_property
    def summaries(self) -> list[HomeDaySummary]:
        days = split_days(self.home.samples, self.home.zone)
        return [summarise_day(self.home, day) for day, _ in days]

    def score_dates(self, dates: Sequence[date]) -> list[DayResult]:
        return HomeScorer(self.home.plan).score_days(self.summaries, dates)

    def list_inconsistencies(self) -> list[SensorInconsistency]:
        inconsistencies = []
        for day, (result, baseline) in zip(
            self.summaries, self.scored_days, strict=True
        ):
            bounds_us = compute_day_bounds_us(day.date, self.home.zone)
            dead_sensor_faults = [
                SensorInconsistency(
                    *bounds_us, fault["kind"], fault["sensor"], fault["words"]
                )
                for fault in result.details.get("faults", ())
                if fault["kind"] == FaultKind.DEAD
            ]
            timeline = self.home.build_day_timeline(day.date)
            inconsistencies += dead_sensor_faults + find_inconsistencies(
                self.home, timeline, day, None if dead_sensor_faults else baseline
            )
        return inconsistencies

    def list_urgent_events(self) -> list[UrgentEvent]:
        """Return the urgent events that were due before the last sensor event."""
        home, urgent_events = self.home, []
        last_us = int(home.samples.time_us[-1])
        limits, limits_by_date = UrgentLimits(), self._fit_limits()
        for day in self.summaries:
            limits = limits_by_date.get(day.date, limits)
            start_us, end_us = compute_day_bounds_us(day.date, home.zone)
            next_row = int(np.searchsorted(home.samples.time_us, end_us))
            # Extend the timeline to the event that ends the day's last inactive period.
            until_us = int(home.samples.time_us[min(next_row, len(home.samples) - 1)])
            timeline = home.build_timeline(start_us - DAY_US, until_us + DAY_US // 2)
            urgent_events += [
                event
                for event in find_urgent_events(timeline, limits)
                if start_us <= event.since_us < end_us and event.due_us < last_us
            ]
        return urgent_events

    def _fit_limits(self) -> dict[date, UrgentLimits]:
        """Return the limits of each day with a baseline, without scoring the days."""
        limits_by_date, fit_limits = {}, cache(fit_urgent_limits)

        def fit_day(day: HomeDaySummary, history: History[HomeDaySummary]) -> DayResult:
            limits_by_date[day.date] = fit_limits(
                tuple(select_training_days(day.date, history))
            )
            return DayResult(day.date, Level.NORMAL)

        score_days(self.summaries, [day.date for day in self.summaries], fit_day)
        return limits_by_date

    def get_original_name(self, room: str) -> str:
        """Return the log's spelling of the normalised name `room`."""
        return self._original_names.get(room, room)

    @cached_property
    def _original_names(self) -> dict[str, str]:
        names = sorted(set(self.home.samples.texts["room"].tolist()))
        return {normalise_name(name): name for name in names}

    @cached_property
    def scored_days(self) -> list[tuple[DayResult, HomeBaseline | None]]:
        """Each day's result and baseline.

        A day with too little data gets the previous day's baseline.
        """
        scorer, baseline, scored_days = HomeScorer(self.home.plan), None, []
        for result in scorer.score_days(
            self.summaries, [summary.date for summary in self.summaries]
        ):
            baseline = scorer.get_baseline(result.date) or baseline
            scored_days.append((result, baseline))
        return scored_days
