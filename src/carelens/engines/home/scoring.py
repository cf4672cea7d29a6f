"""Daily scoring of a home. A day's score is the highest of its measure scores."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date

from carelens.core import levels
from carelens.core.levels import DayResult, History
from carelens.engines.home import measures
from carelens.engines.home.active_time import score_decline
from carelens.engines.home.baseline import (
    HomeBaseline,
    exclude_unwell_days,
    fit_home_baseline,
    select_training_days,
)
from carelens.engines.home.coverage import estimate_hourly_baseline, measure_coverage
from carelens.engines.home.events import list_rooms
from carelens.engines.home.measures import THRESHOLDS, MeasureScore
from carelens.engines.home.plan import HomePlan
from carelens.engines.home.sensors import Sensor
from carelens.engines.home.silent_sensors import find_silent_sensors
from carelens.engines.home.summary import HomeDaySummary

# If less of a day was observed, a room without events may have been used in the
# unobserved time.
_MIN_FULL_DAY_FRACTION = 0.7


@dataclass
class HomeScorer:
    """Scores days, and caches each fitted baseline by its last training date."""

    plan: HomePlan
    unwell_dates: Collection[date] = ()
    baseline_cache: dict[date, HomeBaseline] = field(default_factory=dict)
    training_days_by_date: dict[date, Sequence[HomeDaySummary]] = field(
        default_factory=dict
    )

    def score_days(
        self, summaries: Iterable[HomeDaySummary], dates: Sequence[date]
    ) -> list[DayResult]:
        return levels.score_days(summaries, dates, self._score_with_history)

    def get_baseline(self, day: date) -> HomeBaseline | None:
        """Return the baseline that `day` was scored against, or None."""
        training_days = self.training_days_by_date.get(day)
        return self.baseline_cache[training_days[-1].date] if training_days else None

    def _score_with_history(
        self, day: HomeDaySummary, history: History[HomeDaySummary]
    ) -> DayResult:
        training_days = select_training_days(day.date, history, self.unwell_dates)
        self.training_days_by_date[day.date] = training_days
        if training_days[-1].date not in self.baseline_cache:
            self.baseline_cache[training_days[-1].date] = fit_home_baseline(
                training_days, self.plan
            )
        baseline = self.baseline_cache[training_days[-1].date]
        return _score_day(day, history, self.unwell_dates, baseline, self.plan)


def _score_day(
    day: HomeDaySummary,
    history: History[HomeDaySummary],
    unwell_dates: Collection[date],
    baseline: HomeBaseline,
    plan: HomePlan,
) -> DayResult:
    baseline_days = exclude_unwell_days(history.recent, unwell_dates)
    day_coverage = measure_coverage([day], estimate_hourly_baseline(baseline_days))
    at_home_fraction = day_coverage.at_home_fraction.item()
    if at_home_fraction < levels.MIN_COVERAGE:
        reason = "out or with a carer for most of the day"
        return levels.build_no_data_result(day.date, reason, round(at_home_fraction, 3))
    coverage = round(day_coverage.data_fraction.item(), 3)
    if not day_coverage.is_sufficient.item():
        return levels.build_low_coverage_result(day.date, coverage)
    silent_sensors = find_silent_sensors(day, history.recent, plan)
    faults = [*day.faults, *silent_sensors.dead]
    faulty_sensors = {fault.sensor for fault in faults}
    measure_scores: list[MeasureScore | None] = [
        restlessness := measures.score_restlessness(
            day, baseline_days, plan.lives_alone
        ),
        measures.score_restless_night(day, baseline_days),
        measures.score_night_bathroom(day, baseline_days),
        measures.score_unused_sensors(silent_sensors.unused),
        *score_decline(
            day, history, unwell_dates, _list_blind_rooms(faulty_sensors, plan)
        ),
    ]
    if (
        min(at_home_fraction, max(coverage, day.sensor_minutes.any(axis=0).sum() / 20))
        >= _MIN_FULL_DAY_FRACTION
    ):
        measure_scores.append(
            measures.score_unused_kitchen(day, baseline_days, faulty_sensors)
        )
    if not faults:
        measure_scores.append(
            measures.score_low_movement(day_coverage.movement_fraction.item())
        )
    if not faults and len(baseline.rooms) > 1:
        measure_scores.append(measures.score_routine_deviation(day, baseline))
    ranked_measures = sorted(
        filter(None, measure_scores), key=lambda measure: -measure.score
    )
    score = round(ranked_measures[0].score, 3)
    reasons = [
        measure.reason
        for measure in ranked_measures
        if round(measure.score, 3) >= THRESHOLDS.watch
    ]
    details = {
        "restless": round(restlessness.score, 3),
        "measures": {
            measure.name: round(measure.score, 3) for measure in ranked_measures
        },
        "faults": [
            {"sensor": name, "kind": kind, "words": description}
            for name, kind, description in sorted(
                {
                    (fault.sensor.name, fault.kind.value, fault.description)
                    for fault in faults
                }
            )
        ],
    }
    reasons += dict.fromkeys(fault.description for fault in faults)
    level = THRESHOLDS.classify_score(score)
    return DayResult(day.date, level, score, coverage, tuple(reasons), details)


def _list_blind_rooms(
    faulty_sensors: Collection[Sensor], plan: HomePlan
) -> frozenset[str]:
    """Return the rooms with a faulty motion sensor, or with only removed ones."""
    removed_rooms = set(list_rooms([s for s in plan.sensors if s.removed]))
    working_rooms = list_rooms([s for s in plan.sensors if s.is_in_service])
    return frozenset(list_rooms([*faulty_sensors])) | removed_rooms.difference(
        working_rooms
    )
