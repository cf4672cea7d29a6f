"""Conversions of sample times to the resident's local date and time of day."""

from collections.abc import Iterator
from datetime import date, tzinfo

import numpy as np

from carelens.core.arrays import Ints
from carelens.core.clock import MINUTE_US, compute_day_bounds_us, from_us, to_local_date
from carelens.core.samples import Samples


def split_days(samples: Samples, zone: tzinfo) -> Iterator[tuple[date, Samples]]:
    """Yield each local date that has rows, with those rows.

    Requires `samples` sorted by time.
    """
    while len(samples):
        day = to_local_date(samples.time_us[0], zone)
        day_samples = samples.slice_by_time(
            samples.time_us[0], compute_day_bounds_us(day, zone)[1]
        )
        yield day, day_samples
        samples = samples.select_rows(slice(max(len(day_samples), 1), None))


def to_local_minutes(time_us: Ints, zone: tzinfo) -> Ints:
    """Return the minute of the day in `zone`, 0 to 1439, for each of `time_us`."""
    quarter_us = 15 * MINUTE_US  # Every UTC offset is a multiple of 15 minutes.
    quarters, quarter_indices = np.unique(time_us // quarter_us, return_inverse=True)
    local_times = (
        from_us(quarter * quarter_us).astimezone(zone) for quarter in quarters.tolist()
    )
    minutes = np.array(
        [60 * local_time.hour + local_time.minute for local_time in local_times],
        np.int64,
    )
    return minutes[quarter_indices] + time_us % quarter_us // MINUTE_US


def to_local_hours(time_us: Ints, zone: tzinfo) -> Ints:
    return to_local_minutes(time_us, zone) // 60
