"""How much of a day was observed, weighted by the resident's usual activity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from carelens.core.arrays import Doubles, Flags
from carelens.core.levels import MIN_COVERAGE
from carelens.engines.home.summary import HomeDaySummary

# Few events that are spread over this fraction of the day show a quiet resident rather
# than a gap, so half of MIN_COVERAGE is enough.
_MIN_SPREAD_FRACTION = 0.5


@dataclass(frozen=True, eq=False)
class Coverage:
    """Every array has shape (days,)."""

    at_home_fraction: Doubles
    # Observed over expected events, in the time at home alone.
    movement_fraction: Doubles
    data_fraction: Doubles
    is_sufficient: Flags


def estimate_hourly_baseline(days: Sequence[HomeDaySummary]) -> Doubles:
    """Return the mean events by hour, scaled to the total of the median day."""
    minutes = np.array([day.hourly_minutes for day in days])
    return np.asarray(
        minutes.sum(axis=0) * np.median(minutes.sum(axis=1)) / minutes.sum()
    )


def measure_coverage(
    days: Sequence[HomeDaySummary], hourly_baseline: Doubles
) -> Coverage:
    observed = np.array([day.hourly_minutes for day in days])
    expected = hourly_baseline * np.array([day.alone_fraction for day in days])
    expected_count = np.maximum(expected.sum(axis=1), 1e-9)
    # While the hub is online, an hour without events is inactivity, not missing data.
    is_online = np.array([day.is_hub_online for day in days])
    covered = np.where(is_online, np.maximum(expected, observed), observed)
    data_fraction = np.minimum(covered.sum(axis=1) / expected_count, 1)
    spread_fraction = (expected * (observed > 0)).sum(axis=1) / expected_count
    at_home_fraction = expected_count / hourly_baseline.sum()
    min_fraction = MIN_COVERAGE / np.where(
        spread_fraction >= _MIN_SPREAD_FRACTION, 2, 1
    )
    return Coverage(
        at_home_fraction,
        observed.sum(axis=1) / expected_count,
        data_fraction,
        (at_home_fraction >= MIN_COVERAGE) & (data_fraction >= min_fraction),
    )
