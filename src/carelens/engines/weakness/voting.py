"""Majority voting, as in Chen et al.: windows vote per record, records per period."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from carelens.core.arrays import Doubles, Flags, Ints

MAJORITY = 0.5
# Training a classifier requires this many days marked unwell and as many marked fine.
MIN_DAYS_PER_CLASS = 5
# Only the latest marked days are used, which bounds training time and tracks changes in
# the resident.
MAX_DAYS_PER_CLASS = 30


@dataclass(frozen=True)
class ClassifierVote:
    """A classifier's result for one day.

    `weak_fraction` is the fraction of the day's records that it classified as weak.
    """

    weak_fraction: float
    alert_fraction: float
    model_version: int


def compute_group_means(group_ids: NDArray[Any], votes: NDArray[Any]) -> Doubles:
    """Return the mean of `votes` for each group, in sorted order of `group_ids`."""
    group_index = np.unique(group_ids, return_inverse=True)[1]
    fractions: Doubles = np.bincount(group_index, votes) / np.bincount(group_index)
    return fractions


def compute_period_fractions(
    is_weak: Flags, record_ids: Ints, period_ids: Ints
) -> Doubles:
    """Return each period's fraction of weak records, in period order.

    `is_weak` has one vote per window. A record belongs to the period in which it
    starts, and a tied record counts as 0.5.
    """
    first_rows = np.unique(record_ids, return_index=True)[1]
    return compute_group_means(
        period_ids[first_rows],
        to_majority_votes(compute_group_means(record_ids, is_weak)),
    )


def to_majority_votes(fractions: Doubles) -> Doubles:
    votes: Doubles = (1 + np.sign(fractions - MAJORITY)) / 2
    return votes
