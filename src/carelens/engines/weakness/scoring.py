"""A resident's daily score, level and reasons, computed from daily summaries only."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, partial
from itertools import compress
from typing import Any

import numpy as np

from carelens.core import levels
from carelens.core.arrays import Doubles, Ints
from carelens.core.levels import DayResult, History, Level, Thresholds
from carelens.core.streams import Handedness
from carelens.engines.decline import (
    MIN_REFERENCE_DAYS,
    TREND_DAYS,
    find_drop,
    find_trend,
)
from carelens.engines.weakness import evidence, reasons
from carelens.engines.weakness.baseline import MIN_BASELINE_DAYS
from carelens.engines.weakness.baseline_comparison import (
    IN_VIEW_INDEX,
    BaselineComparison,
    compare_with_baseline,
)
from carelens.engines.weakness.features import FeatureWindows, join_windows
from carelens.engines.weakness.measures import (
    IS_PATTERN_MEASURE,
    MEASURE_NAMES,
    MEASURES,
    RATIO_OFFSET,
    compute_measure_totals,
)
from carelens.engines.weakness.network import BayesianNetwork, fit_normal_only_network
from carelens.engines.weakness.summary import WeaknessDaySummary
from carelens.engines.weakness.voting import MAJORITY, ClassifierVote

# Tuned for at most one false alert in 30 ordinary days of real movement, whose scores
# are too heavy-tailed for an analytic threshold. benchmarks/weakness_steps.py checks
# the rate.
THRESHOLDS = Thresholds(watch=2.3, alert=3.5)
# The score of conditions that need no statistical test, such as no movement all day.
CERTAIN_SCORE = THRESHOLDS.alert + 2
# The pattern score is two-sided, so it must be higher to reach the same level.
PATTERN_SCORE_PENALTY = 0.8
# A day whose score before carry-over is below this many standard deviations cannot
# alert through carry-over.
MIN_ALERT_DAY_SCORE = 0.8
# The latest days are excluded from the baseline, so that an episode is not compared
# with itself.
BASELINE_LAG_DAYS = 2
# A single day alerts at or below these fractions of the baseline, if its deficit is
# also at least EXTREME_DEFICIT_SD.
LOW_IN_VIEW_FRACTION = 0.4
LOW_MOVEMENT_FRACTION = 0.15
EXTREME_DEFICIT_SD = 3.0
# The features that discriminate between activities.
ACTIVITY_FEATURES = (
    "motion",
    "moving_share",
    "motion_moving",
    "pauses_per_min",
    "speed_moving",
    "scale_moving",
)
MIN_NETWORK_WINDOWS = 50
# A single measure has heavy tails, so a drop in it is scored with a wider prior.
DROP_SD_FACTOR = 2
MOVEMENT_INDEX = MEASURE_NAMES.index("movement")
MOVING_INDEX = MEASURE_NAMES.index("moving")
_TODAY = slice(-1, None)


@dataclass(frozen=True)
class ResidentProfile:
    """Scoring inputs other than the log.

    `unwell_dates` are excluded from the baselines of later days.
    """

    handedness: Handedness = Handedness.RIGHT
    unwell_dates: Collection[date] = frozenset()
    network: BayesianNetwork | None = None


def select_training_windows(
    summaries: Sequence[WeaknessDaySummary], unwell_dates: Collection[date] = ()
) -> FeatureWindows | None:
    """Return the windows of the learning period, which train the network.

    The network is then fixed, so activities keep their names. Return None until the
    learning period ends, or if it has fewer than MIN_NETWORK_WINDOWS windows.
    """
    days_with_data = sorted(
        (day for day in summaries if day.has_data), key=lambda day: day.date
    )
    days = days_with_data[: levels.LEARNING_DAYS]
    windows = join_windows(
        [day.windows for day in days if day.date not in unwell_dates]
    )
    has_enough_data = (
        len(days) == levels.LEARNING_DAYS and len(windows) >= MIN_NETWORK_WINDOWS
    )
    return windows if has_enough_data else None


def fit_resident_network(windows: FeatureWindows) -> BayesianNetwork:
    features = [name for name in ACTIVITY_FEATURES if name in windows.features]
    return fit_normal_only_network(windows, features)


def score_days(
    summaries: Sequence[WeaknessDaySummary],
    dates: Sequence[date],
    profile: ResidentProfile,
) -> list[DayResult]:
    return levels.score_days(summaries, dates, _WeaknessScorer(profile))


class _WeaknessScorer:
    def __init__(self, profile: ResidentProfile) -> None:
        self.unwell_dates = profile.unwell_dates
        self.direction_weights = evidence.build_direction_weights(profile.handedness)
        self.decline_weights = evidence.build_decline_weights(profile.handedness)
        self.compute_totals = cache(
            partial(compute_measure_totals, network=profile.network)
        )

    def __call__(
        self, today: WeaknessDaySummary, history: History[WeaknessDaySummary]
    ) -> DayResult:
        # Days of totals and days of minutes have different measures and units.
        history = History(
            *(
                [day for day in days if day.period_kind == today.period_kind]
                for days in (history.reference, history.recent)
            )
        )
        if len(history.recent) < levels.LEARNING_DAYS // 2:
            return levels.build_no_data_result(
                today.date, "too few earlier days were recorded at this day's rate"
            )
        days = [*history.recent, today]
        baseline_days = [
            day
            for day in history.recent[:-BASELINE_LAG_DAYS]
            if day.date not in self.unwell_dates
        ]
        if len(baseline_days) < MIN_BASELINE_DAYS:
            baseline_days = [
                day for day in history.reference if day.date not in self.unwell_dates
            ]
            days = [*(day for day in baseline_days if day not in days), *days]
        if len(baseline_days) < MIN_BASELINE_DAYS:
            return levels.build_no_data_result(
                today.date, "too few well days to know what is usual"
            )
        comparison = self._exclude_episodes(
            days, self._compare_days(days, baseline_days)
        )
        days_ago = np.array([(today.date - day.date).days for day in days])
        result = self._score_against_recent(today, comparison, days_ago)
        if result.score is None:
            return result
        result = replace(
            result, details={**result.details, **self._build_details(today, comparison)}
        )
        return self._apply_decline_detector(result, today, history)

    def _compare_days(
        self,
        days: Sequence[WeaknessDaySummary],
        baseline_days: Collection[WeaknessDaySummary],
    ) -> BaselineComparison:
        is_baseline = np.array([day in baseline_days for day in days])
        return compare_with_baseline(
            days, [self.compute_totals(day) for day in days], is_baseline
        )

    def _exclude_episodes(
        self, days: Sequence[WeaknessDaySummary], comparison: BaselineComparison
    ) -> BaselineComparison:
        """Repeat `comparison` without past episodes in the baseline.

        Otherwise an unmarked illness would make a relapse look normal.
        """
        projections = evidence.project_deficits(
            comparison.deficits, comparison.is_baseline, self.direction_weights
        )
        is_well = comparison.is_baseline & ~evidence.find_episode_days(
            projections[:, 0]
        )
        if (
            is_well.sum() == comparison.is_baseline.sum()
            or is_well.sum() < MIN_BASELINE_DAYS
        ):
            return comparison
        return self._compare_days(days, list(compress(days, is_well)))

    def _score_against_recent(
        self, today: WeaknessDaySummary, comparison: BaselineComparison, days_ago: Ints
    ) -> DayResult:
        coverage = float(comparison.sensor_coverage[-1])
        if not comparison.observed[comparison.is_baseline, MOVEMENT_INDEX].any():
            reason = "the sensor has not yet seen the resident move: check where it is"
            return levels.build_no_data_result(today.date, reason)
        if coverage < levels.MIN_COVERAGE:
            return levels.build_low_coverage_result(today.date, coverage)
        candidates = [
            *self._score_movement(today, comparison, days_ago),
            *_score_time_in_view(comparison),
            *_score_drop(comparison, days_ago),
        ]
        if not candidates:
            reason = "too little time alone in view to judge"
            return levels.build_no_data_result(today.date, reason, coverage)
        details = {"normal_only": max(candidate.score for candidate in candidates)}
        candidates += _score_classifier_vote(today.vote)
        candidates.sort(key=lambda candidate: -candidate.score)
        notable_candidates = [
            candidate for candidate in candidates if candidate.score >= THRESHOLDS.watch
        ]
        reason_texts = tuple(
            dict.fromkeys(
                reason
                for candidate in notable_candidates
                for reason in candidate.reasons
            )
        )
        score, reason_texts = candidates[0].score, reason_texts[: reasons.MAX_REASONS]
        return DayResult(
            today.date,
            THRESHOLDS.classify_score(score),
            score,
            coverage,
            reason_texts,
            details,
        )

    def _score_movement(
        self, today: WeaknessDaySummary, comparison: BaselineComparison, days_ago: Ints
    ) -> list[_ScoreCandidate]:
        deficits, is_baseline = comparison.deficits, comparison.is_baseline
        reduction_scores = evidence.combine_directions(
            evidence.project_deficits(deficits, is_baseline, self.direction_weights)
        )
        if math.isnan(reduction_scores[-1]):
            return []
        if not today.hourly_totals.movement.any():
            reason_texts = ["no movement at all: check on the resident and the sensor"]
            return [_ScoreCandidate(CERTAIN_SCORE, reason_texts)]
        reason_texts = reasons.build_day_reasons(
            comparison, deficits[-1] * (self.direction_weights[0] > 0)
        )
        candidates = [
            _score_episode(
                reduction_scores,
                days_ago,
                reason_texts or ["slightly less movement, after weaker days"],
            )
        ]
        if _is_extreme_deficit(comparison, MOVEMENT_INDEX, LOW_MOVEMENT_FRACTION):
            candidates.append(_ScoreCandidate(THRESHOLDS.alert, reason_texts))
        pattern_scores = (
            evidence.score_pattern_change(deficits, is_baseline) - PATTERN_SCORE_PENALTY
        )
        if not math.isnan(pattern_scores[-1]):
            reason_texts = reasons.build_day_reasons(
                comparison, abs(deficits[-1]) * IS_PATTERN_MEASURE
            )
            candidates.append(
                _score_episode(
                    pattern_scores,
                    days_ago,
                    reason_texts or ["moved in an unusual way"],
                )
            )
        return candidates

    def _apply_decline_detector(
        self,
        result: DayResult,
        today: WeaknessDaySummary,
        history: History[WeaknessDaySummary],
    ) -> DayResult:
        """Add the gradual-decline result to `result`.

        A decline raises the level and adds a reason, but does not change the score.
        """
        later_days = [*history.recent, today]
        trend_start_date = later_days[-TREND_DAYS:][0].date
        reference_days = [
            day
            for day in history.reference
            if day.date < trend_start_date and day.date not in self.unwell_dates
        ]
        if len(reference_days) < MIN_REFERENCE_DAYS:
            return result
        later_days = [day for day in later_days if day.date > reference_days[-1].date]
        comparison = self._compare_days([*reference_days, *later_days], reference_days)
        projections = evidence.project_deficits(
            comparison.deficits, comparison.is_baseline, self.decline_weights
        )
        if not (decline := find_trend(projections, comparison.is_baseline)):
            return result
        details = {**result.details, "trend": round(decline.score, 2)}
        if decline.level is Level.NORMAL:
            return replace(result, details=details)
        return replace(
            result,
            level=Level.ALERT if result.level is Level.ALERT else decline.level,
            reasons=(
                *result.reasons,
                *reasons.build_decline_reasons(
                    comparison, self.decline_weights.sum(axis=0)
                ),
            ),
            details=details | {"declining": True},
        )

    def _build_details(
        self, today: WeaknessDaySummary, comparison: BaselineComparison
    ) -> dict[str, Any]:
        changes = comparison.compute_relative_changes(_TODAY)
        return {
            "changes": _to_measure_dict(changes),
            "shortfalls": _to_measure_dict(comparison.deficits[-1]),
            "activity_minutes": (self.compute_totals(today).activity_s / 60)
            .round()
            .tolist(),
            "classifier_version": today.vote and today.vote.model_version,
        }


@dataclass(frozen=True)
class _ScoreCandidate:
    score: float
    reasons: list[str]


def _score_episode(
    daily_scores: Doubles, days_ago: Ints, reason_texts: list[str]
) -> _ScoreCandidate:
    """Score the last day with carry-over from earlier days.

    The score is capped below the alert threshold if the last day is under
    MIN_ALERT_DAY_SCORE.
    """
    score = evidence.add_carry_over(daily_scores, days_ago)
    if daily_scores[-1] < MIN_ALERT_DAY_SCORE:
        score = min(score, (THRESHOLDS.watch + THRESHOLDS.alert) / 2)
    return _ScoreCandidate(score, reason_texts)


def _is_extreme_deficit(
    comparison: BaselineComparison, measure_index: int, max_fraction: float
) -> bool:
    baseline_fraction = 1 + comparison.compute_relative_changes(_TODAY)[measure_index]
    return bool(
        baseline_fraction <= max_fraction
        and comparison.deficits[-1, measure_index] >= EXTREME_DEFICIT_SD
    )


def _score_time_in_view(comparison: BaselineComparison) -> list[_ScoreCandidate]:
    if not _is_extreme_deficit(comparison, IN_VIEW_INDEX, LOW_IN_VIEW_FRACTION):
        return []
    relevance = np.where(np.arange(len(MEASURE_NAMES)) == IN_VIEW_INDEX, np.inf, 0)
    return [
        _ScoreCandidate(CERTAIN_SCORE, reasons.build_day_reasons(comparison, relevance))
    ]


def _score_drop(
    comparison: BaselineComparison, days_ago: Ints
) -> list[_ScoreCandidate]:
    """Return an alert for a drop in the time spent moving, or else in the amount."""
    name = "movement" if np.isnan(comparison.deficits[-1, MOVING_INDEX]) else "moving"
    index = MEASURE_NAMES.index(name)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = comparison.observed[:, index] / comparison.expected[:, index]
    is_known = ~np.isnan(comparison.deficits[:, index]) & (
        comparison.expected[:, index] > 0
    )
    drop = find_drop(
        np.log(np.where(is_known, ratios, np.nan) + RATIO_OFFSET),
        comparison.is_baseline,
        days_ago,
        prior_sd=DROP_SD_FACTOR * MEASURES[name].prior_sd,
    )
    if drop is None or drop.level is Level.NORMAL:
        return []
    reason = (
        f"{MEASURES[name].label} {1 - drop.fraction:.0%} below usual, two days running"
    )
    score = THRESHOLDS.alert if drop.level is Level.ALERT else THRESHOLDS.watch
    return [_ScoreCandidate(score, [reason])]


def _score_classifier_vote(vote: ClassifierVote | None) -> list[_ScoreCandidate]:
    """Return a score candidate if the classifier's `vote` is a majority for weak.

    A vote can raise the day's score but never lower it, because the next illness may
    differ from the marked days.
    """
    if vote is None or vote.weak_fraction <= MAJORITY:
        return []
    score = np.interp(
        vote.weak_fraction,
        [MAJORITY, vote.alert_fraction, 2 * vote.alert_fraction - MAJORITY],
        [THRESHOLDS.watch, THRESHOLDS.alert, CERTAIN_SCORE],
    )
    reason = f"{vote.weak_fraction:.0%} of sittings looked like the days marked unwell"
    return [_ScoreCandidate(float(score), [reason])]


def _to_measure_dict(values: Doubles) -> dict[str, float]:
    return {
        name: round(value, 3)
        for name, value in zip(MEASURE_NAMES, values.tolist(), strict=True)
        if math.isfinite(value)
    }
