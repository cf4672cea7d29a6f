"""Decline at home: the time with movement, passed to the shared decline detector."""

from collections.abc import Collection, Sequence
from datetime import date
from functools import lru_cache

import numpy as np

from carelens.core.arrays import Doubles, find_runs
from carelens.core.levels import (
    MIN_COVERAGE,
    RECENT_DAYS,
    REFERENCE_DAYS,
    History,
    Level,
)
from carelens.engines import decline
from carelens.engines.home.coverage import estimate_hourly_baseline, measure_coverage
from carelens.engines.home.measures import MAX_WATCH_SCORE, THRESHOLDS, MeasureScore
from carelens.engines.home.occupancy import OUT, VISITED
from carelens.engines.home.summary import SLOT_MINUTES, HomeDaySummary

# The day-to-day standard deviation of the logarithm of active time.
_PRIOR_SD = 0.15
# Seasons and visitors shift active time for weeks. With this lower bound on the
# standard deviation, a trend alerts from a loss of about a fifth.
_MIN_TREND_SD = 0.25
# A resident who moves less is often still after a door opens, which looks like a short
# outing and would hide the decline.
_MIN_OUTING_SLOTS = 180 // SLOT_MINUTES


def score_decline(
    day: HomeDaySummary,
    history: History[HomeDaySummary],
    unwell_dates: Collection[date],
    blind_rooms: frozenset[str],
) -> list[MeasureScore]:
    """Score a drop and a trend. `blind_rooms` are left out of every day alike."""
    days_by_date = {s.date: s for s in (*history.reference, *history.recent, day)}
    days = [days_by_date[key] for key in sorted(days_by_date)]
    log_amounts = _compute_log_amounts(days, history.recent, blind_rooms)
    is_well = np.array([summary.date not in unwell_dates for summary in days])
    days_ago = np.array([(day.date - summary.date).days for summary in days])
    recent = slice(-len(history.recent) - 1, None)
    scores = []
    if drop := decline.find_drop(
        log_amounts[recent], is_well[recent], days_ago[recent], prior_sd=_PRIOR_SD
    ):
        reason = (
            f"active for {1 - drop.fraction:.0%} less time than usual, two days running"
        )
        score = THRESHOLDS.alert * drop.score / decline.ALERT_DROP
        score = MAX_WATCH_SCORE if drop.level is Level.WATCH else score
        scores.append(MeasureScore("drop", score, reason))

    reference_count = min(len(history.reference), len(days) - decline.TREND_DAYS)
    is_reference = (
        is_well & ~np.isnan(log_amounts) & (np.arange(len(days)) < reference_count)
    )
    if is_reference.sum() < decline.MIN_REFERENCE_DAYS:
        return scores
    centre, sd = decline.estimate_baseline(log_amounts[is_reference], _PRIOR_SD)
    deficits = centre - log_amounts
    trend = decline.find_trend(deficits[:, None] / max(sd, _MIN_TREND_SD), is_reference)
    if trend and trend.level is not Level.NORMAL:
        loss = 1 - np.exp(-deficits[~np.isnan(deficits)][-decline.TREND_DAYS :]).mean()
        reason = f"gradual decline since the first weeks: active time down {loss:.0%}"
        score = THRESHOLDS.alert if trend.level is Level.ALERT else THRESHOLDS.watch
        scores.append(MeasureScore("trend", score, reason))
    return scores


def _compute_log_amounts(
    days: Sequence[HomeDaySummary],
    baseline_days: Sequence[HomeDaySummary],
    blind_rooms: frozenset[str],
) -> Doubles:
    """Return the log of each day's active slots per day at home, or NaN if unknown."""
    hourly_baseline = estimate_hourly_baseline(baseline_days)
    at_home_fractions = (
        np.array(list(map(_measure_presence, days)))
        @ hourly_baseline
        / hourly_baseline.sum()
    )
    slot_counts = np.array([count_active_slots(day, blind_rooms) for day in days])
    amounts = (slot_counts + 1) / np.maximum(at_home_fractions, MIN_COVERAGE)
    is_known = measure_coverage(days, hourly_baseline).is_sufficient
    return np.where(is_known, np.log(amounts), np.nan)


@lru_cache(maxsize=2 * (REFERENCE_DAYS + RECENT_DAYS))
def _measure_presence(day: HomeDaySummary) -> Doubles:
    """Return the fraction of each hour outside care visits and long outings."""
    is_away = day.locations == VISITED
    for start, end in zip(*find_runs(day.locations == OUT), strict=True):
        is_away[start:end] = end - start >= _MIN_OUTING_SLOTS
    return np.asarray(1 - is_away.reshape(24, -1).mean(axis=1))


@lru_cache(maxsize=2 * (REFERENCE_DAYS + RECENT_DAYS))
def count_active_slots(
    day: HomeDaySummary, blind_rooms: frozenset[str] = frozenset()
) -> int:
    is_included = np.array([room not in blind_rooms for room in day.rooms], bool)
    return int(day.is_room_active[is_included].any(axis=0).sum())
