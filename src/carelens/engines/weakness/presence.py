"""The duration and person count of each row of a motion log."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from carelens.core import intervals
from carelens.core.arrays import Doubles, Flags, Floats, Ints, find_groups, forward_fill
from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples

# Up to one row per minute, `motion` is a rate; the margin allows for a late row.
MAX_STEP_S = 90.0
# A step over this multiple of both neighbouring steps is a gap.
GAP_STEP_RATIO = 2.5
MIN_GAP_S = 2.0
# A dropout of the person detector up to this length does not end a record.
RECORD_BREAK_S = 10.0
# Some sensors encode a missing value as a very large number; this limit keeps sums
# finite.
MAX_VALUE = 1e12
DAY_S = 86_400
_MIN_TOTALS = 3


@dataclass(frozen=True, eq=False)
class Presence:
    """The rows with a valid measurement, each with its duration and person count.

    If `period_s` is not 0, each row's `motion` is the total of a period that long.
    """

    rows: Samples
    duration_s: Doubles
    person_count: Floats
    period_s: int = 0

    def select_alone_rows(self) -> Presence:
        is_alone = self.person_count == 1
        if is_alone.all():
            return self
        return Presence(
            self.rows.select_rows(is_alone),
            self.duration_s[is_alone],
            self.person_count[is_alone],
        )

    def find_record_starts(self) -> Flags:
        """Return a mask of the rows that start a record.

        A record is one continuous presence, with a single activity if the log has
        activity labels.
        """
        gaps_s = np.diff(self.rows.time_us) / SECOND_US - self.duration_s[:-1]
        is_break = gaps_s > np.maximum(RECORD_BREAK_S, self.duration_s[:-1] / 2)
        if (labels := self.rows.texts.get("activity")) is not None:
            is_break |= labels[1:] != labels[:-1]
        return np.append(True, is_break)


def find_presence(
    samples: Samples, excluded_intervals: Sequence[tuple[int, int]] = ()
) -> Presence:
    """Return the valid rows of `samples`, at most a day, outside `excluded_intervals`.

    `excluded_intervals` is time that is not representative of the resident, such as
    care visits. A log without a `people` channel is assumed to track one person, as a
    wearable does. Totals cannot be split, so nothing is excluded from them.
    """
    motion = samples.numbers.get("motion", np.full(len(samples), np.nan))
    person_count = _count_people(samples)
    is_measured = motion < MAX_VALUE
    if not is_measured.all():
        samples, person_count = (
            samples.select_rows(is_measured),
            person_count[is_measured],
        )
    if period_s := find_totals_period_s(samples):
        # A total that is sent again as it grows counts once, with its highest value.
        order = np.lexsort((-samples.numbers["motion"], samples.time_us))
        rows = order[find_groups(samples.time_us)[0]]
        durations_s = np.full(len(rows), float(period_s))
        return Presence(
            samples.select_rows(rows), durations_s, person_count[rows], period_s
        )
    duration_s = _compute_durations_s(samples.time_us)
    is_included = ~intervals.contains_times(
        intervals.from_pairs(excluded_intervals), samples.time_us
    )
    if is_included.all():
        return Presence(samples, duration_s, person_count)
    return Presence(
        samples.select_rows(is_included),
        duration_s[is_included],
        person_count[is_included],
    )


def find_totals_period_s(samples: Samples) -> int:
    """Return the period of a day's `samples` if they are totals, such as hourly steps.

    Return 0 for a camera's log, and for rows that are frequent or irregular.
    """
    if not len(samples) or not np.isnan(samples.numbers.get("people", np.nan)).all():
        return 0
    steps_s = np.diff(samples.time_us) / SECOND_US
    if not len(steps_s := steps_s[steps_s > 0]):
        return DAY_S
    if steps_s.min() <= MAX_STEP_S or len(steps_s) < _MIN_TOTALS - 1:
        return 0
    step_minutes = np.rint(steps_s / 60).astype(np.int64)
    is_regular = not (step_minutes % step_minutes.min()).any()
    return 60 * int(step_minutes.min()) if is_regular else 0


def _count_people(samples: Samples) -> Floats:
    person_count = samples.numbers.get("people")
    if person_count is None or np.isnan(person_count).all():
        return np.ones(len(samples), np.float32)
    return forward_fill(np.rint(person_count), ~np.isnan(person_count))


def _compute_durations_s(time_us: Ints) -> Doubles:
    """Return each row's duration: until the next row, or one regular step before a gap.

    The rate may change within a log. Rows with equal timestamps split the duration
    equally.
    """
    if not len(time_us):
        return np.zeros(0)
    first_rows, group_sizes = find_groups(time_us)
    steps_s = np.diff(time_us[first_rows], append=np.inf) / SECOND_US
    short_steps_s = np.where(steps_s <= MAX_STEP_S, steps_s, 0)
    neighbour_steps_s = np.maximum(
        np.append(0, short_steps_s[:-1]), np.append(short_steps_s[1:], 0)
    )
    is_regular = steps_s <= np.clip(
        GAP_STEP_RATIO * neighbour_steps_s, MIN_GAP_S, MAX_STEP_S
    )
    if is_regular.any():
        steps_s = forward_fill(steps_s, is_regular)
    else:
        steps_s = np.full(len(steps_s), 60.0)
    durations_s: Doubles = np.repeat(steps_s / group_sizes, group_sizes)
    return durations_s
