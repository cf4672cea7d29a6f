"""The measures of a day, each scored against the resident's baseline days."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median

import numpy as np

from carelens.core.levels import RECENT_DAYS, Thresholds
from carelens.engines.decline import estimate_baseline
from carelens.engines.home.baseline import HomeBaseline
from carelens.engines.home.events import format_minute_of_day
from carelens.engines.home.sensors import RoomUse, Sensor
from carelens.engines.home.summary import SLOT_MINUTES, HomeDaySummary

THRESHOLDS = Thresholds(watch=2.3, alert=3)
NIGHT_HOURS = 6
# Routine deviation and low movement have too many harmless causes to raise an alert, so
# their scores are capped below the alert threshold.
MAX_WATCH_SCORE = THRESHOLDS.alert - 0.1
# Restlessness is the geometric mean of the peak room changes in windows this long.
_BURST_HOURS = 3, 6
# Added to counts before taking their ratio, so that small counts give low scores.
_PSEUDOCOUNT = 10
# The typical peak of people with dementia who live at home, pseudocount included.
_POPULATION_BURST = 93
# A peak with this log ratio to the resident's own median always alerts.
_MAX_MARGIN = 0.8
_LOG_BURST_SD = 0.2
# Kitchen use is regular if it occurs on this fraction of baseline days, with at least
# this median in minutes. Use up to the last fraction of that median is negligible.
_MIN_KITCHEN_DAY_FRACTION, _MIN_KITCHEN_MINUTES, _NEGLIGIBLE_USE_FRACTION = 0.9, 10, 0.1


@dataclass(frozen=True)
class RestlessnessRule:
    """The alert threshold, as a multiple of a blend of two typical peaks.

    They are the resident's own, with `personal_weight`, and the population's.
    benchmarks/home_tihm.py selects the defaults, and measures that choice in folds.
    """

    personal_weight: float = 0.3
    factor: float = 1.53
    min_margin: float = 0.05  # No lower log ratio to the resident's own median alerts.


DEFAULT_RESTLESSNESS_RULE = RestlessnessRule()


@dataclass(frozen=True)
class MeasureScore:
    """One scored measure of a day. `score` is on the scale of THRESHOLDS."""

    name: str
    score: float
    reason: str


@dataclass(frozen=True)
class DayCounts:
    log_burst: float
    # Of the shortest of the _BURST_HOURS windows.
    burst_changes: int
    burst_start_minute: int
    night_changes: int
    night_bathroom_visits: int
    kitchen_minutes: int


def score_restlessness(
    day: HomeDaySummary,
    baseline_days: Sequence[HomeDaySummary],
    lives_alone: bool,
) -> MeasureScore:
    """Score the peak count of room changes against `baseline_days`."""
    counts, rule = compute_day_counts(day), DEFAULT_RESTLESSNESS_RULE
    baseline_counts = list(map(compute_day_counts, baseline_days))
    centre = median(counts.log_burst for counts in baseline_counts)
    score = score_burst(counts.log_burst, centre, rule if lives_alone else None)
    baseline_changes = median(counts.burst_changes for counts in baseline_counts)
    reason = (
        f"restless: {counts.burst_changes} room changes in {_BURST_HOURS[0]} hours "
        f"from {format_minute_of_day(counts.burst_start_minute)}, "
        f"against a usual peak of {baseline_changes:.0f}"
    )
    is_high = lives_alone and counts.log_burst > math.log(
        rule.factor * _POPULATION_BURST
    )
    return MeasureScore("restless", score, reason + ", and high for anyone" * is_high)


def score_burst(
    log_burst: float, centre: float, rule: RestlessnessRule | None
) -> float:
    """Score `log_burst` against the resident's median, `centre`.

    With a `rule`, a count that is high for anyone needs a smaller personal rise. The
    margin grows again where `centre` is above the threshold, because that home's
    sensors count more than the population's.
    """
    margin = _MAX_MARGIN
    if rule:
        population_gap = math.log(_POPULATION_BURST) - centre
        distance = math.log(rule.factor) + (1 - rule.personal_weight) * population_gap
        margin = min(max(abs(distance), rule.min_margin), _MAX_MARGIN)
    rise = log_burst - centre
    rise_to_margin = min(max(rise, 0), margin)
    return (
        THRESHOLDS.alert * rise_to_margin / margin
        + (rise - rise_to_margin) / _LOG_BURST_SD
    )


def score_restless_night(
    day: HomeDaySummary, baseline_days: Sequence[HomeDaySummary]
) -> MeasureScore:
    change_count, baseline_counts = (
        compute_day_counts(day).night_changes,
        [compute_day_counts(summary).night_changes for summary in baseline_days],
    )
    reason = (
        f"a restless night: {change_count} room changes before {NIGHT_HOURS:02}:00, "
        f"usually {median(baseline_counts):.0f}"
    )
    return MeasureScore(
        "night",
        _score_count_ratio(change_count, baseline_counts, prior_sd=0.5),
        reason,
    )


def score_night_bathroom(
    day: HomeDaySummary, baseline_days: Sequence[HomeDaySummary]
) -> MeasureScore:
    visit_count, baseline_counts = (
        compute_day_counts(day).night_bathroom_visits,
        [
            compute_day_counts(summary).night_bathroom_visits
            for summary in baseline_days
        ],
    )
    # Clip at the upper quartile, so that an episode does not raise its own baseline.
    baseline_mean = float(
        np.minimum(baseline_counts, np.quantile(baseline_counts, 0.75)).mean()
    )
    sd = max(1.2, np.sqrt(baseline_mean))
    reason = (
        f"{visit_count} bathroom visits in the night, usually "
        f"{median(baseline_counts):.0f}"
    )
    return MeasureScore(
        "night_bathroom", float((visit_count - baseline_mean) / sd), reason
    )


def score_unused_kitchen(
    day: HomeDaySummary,
    baseline_days: Sequence[HomeDaySummary],
    faulty_sensors: Collection[Sensor],
) -> MeasureScore | None:
    """Score a day with little or no kitchen use.

    Return None unless the resident uses the kitchen on nearly every baseline day and no
    kitchen sensor is faulty. The score alerts only if no kitchen sensor fired at all,
    so a meal prepared during a care visit prevents the alert.
    """
    baseline_minutes = [
        compute_day_counts(summary).kitchen_minutes for summary in baseline_days
    ]
    threshold_minutes = _NEGLIGIBLE_USE_FRACTION * median(baseline_minutes)
    kitchen_indices = [
        index
        for index, sensor in enumerate(day.sensors)
        if sensor.use is RoomUse.KITCHEN
    ]
    kitchen_minutes = compute_day_counts(day).kitchen_minutes
    if (
        kitchen_minutes > threshold_minutes
        or median(baseline_minutes) < _MIN_KITCHEN_MINUTES
        or np.mean(np.greater(baseline_minutes, threshold_minutes))
        < _MIN_KITCHEN_DAY_FRACTION
        or any(sensor.use is RoomUse.KITCHEN for sensor in faulty_sensors)
    ):
        return None
    if not day.last_event_us[kitchen_indices].any():
        reason = "the kitchen was not used all day, unless its sensor has failed"
        return MeasureScore("kitchen", THRESHOLDS.alert + 0.5, reason)
    reason = (
        f"hardly used the kitchen: active there in {kitchen_minutes} minutes, "
        f"usually {median(baseline_minutes):.0f}"
    )
    return MeasureScore("kitchen", MAX_WATCH_SCORE, reason)


def score_low_movement(movement_fraction: float) -> MeasureScore:
    """Score a lack of movement.

    `movement_fraction` is observed over expected movement, for the time that the
    resident was home alone.
    """
    score = min(MAX_WATCH_SCORE, -np.log(max(movement_fraction, 0.01)) / 0.3)
    return MeasureScore(
        "quiet", float(score), f"{1 - movement_fraction:.0%} less movement than usual"
    )


def score_unused_sensors(sensors: Sequence[Sensor]) -> MeasureScore | None:
    if not sensors:
        return None
    names = ", ".join(sensor.name for sensor in sensors)
    reason = f"nothing from these sensors, which usually fire: {names}"
    return MeasureScore("unused_sensors", THRESHOLDS.watch, reason)


def score_routine_deviation(
    day: HomeDaySummary, baseline: HomeBaseline
) -> MeasureScore:
    residual, room_errors = baseline.compute_residual(day)
    baseline_residuals = baseline.training_residuals
    score = (
        0.7
        * (residual - np.median(baseline_residuals))
        / max(float(baseline_residuals.std()), 0.07)
    )
    excess_room, deficit_room = (
        baseline.rooms[index] for index in (room_errors.argmax(), room_errors.argmin())
    )
    reason = (
        f"off their routine: more in the {excess_room} and less in the {deficit_room}"
    )
    return MeasureScore("routine", min(float(score), MAX_WATCH_SCORE), reason)


def _score_count_ratio(
    count: int, baseline_counts: Sequence[int], *, prior_sd: float
) -> float:
    """Return the z-score of log `count` among the logs of `baseline_counts`.

    A few weeks give a noisy standard deviation, so it is pooled with `prior_sd`.
    """
    centre, sd = estimate_baseline(
        np.log(np.add(baseline_counts, _PSEUDOCOUNT)), prior_sd
    )
    return (math.log(count + _PSEUDOCOUNT) - centre) / sd


@lru_cache(maxsize=2 * RECENT_DAYS)
def compute_day_counts(day: HomeDaySummary) -> DayCounts:
    slots_per_hour = 60 // SLOT_MINUTES
    rolling_changes = [
        np.convolve(day.room_changes, np.ones(hours * slots_per_hour, int), "valid")
        for hours in _BURST_HOURS
    ]
    start_minutes, duration_minutes = day.bathroom_stays.T
    # Re-entering within 15 minutes counts as the same bathroom visit.
    is_separate_visit = (
        start_minutes - np.append(-60, (start_minutes + duration_minutes)[:-1]) > 15
    )
    return DayCounts(
        float(np.mean([np.log(sums.max() + _PSEUDOCOUNT) for sums in rolling_changes])),
        int(rolling_changes[0].max()),
        int(rolling_changes[0].argmax()) * SLOT_MINUTES,
        int(day.room_changes[: NIGHT_HOURS * slots_per_hour].sum()),
        int((is_separate_visit & (start_minutes < NIGHT_HOURS * 60)).sum()),
        sum(
            day.minutes_by_key[sensor.key]
            for sensor in day.sensors
            if sensor.use is RoomUse.KITCHEN
        ),
    )
