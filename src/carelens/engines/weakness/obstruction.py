"""Tells a covered lens from a room that is dark at night."""

from datetime import tzinfo

import numpy as np

from carelens.core.arrays import Flags, find_runs
from carelens.core.wall_clock import to_local_hours
from carelens.engines.weakness.presence import Presence

# At or below this mean brightness an image is black. It also serves for a log that has
# no `blank` column.
_MAX_DARK_LUMA = 10
# The local hours with daylight even in winter, and those in which people are up.
_DAYLIGHT_HOURS, _WAKING_HOURS = range(9, 16), range(9, 21)
MIN_OBSTRUCTION_S = 45 * 60


def find_blank_rows(presence: Presence) -> Flags:
    """Return a mask of the rows in which the camera could see nothing."""
    is_blank = presence.rows.numbers.get("blank", np.float32(0)) > 0
    return np.asarray(
        (is_blank | _find_dark_rows(presence)) & (presence.person_count == 0)
    )


def find_obstructed_rows(presence: Presence, zone: tzinfo) -> Flags:
    """Return a mask of the runs of blank rows that darkness does not explain.

    Such a run has MIN_OBSTRUCTION_S in daylight hours, or with light on the lens.
    """
    is_obstructed = find_blank_rows(presence)
    if is_obstructed.any():
        is_daylight = np.isin(
            to_local_hours(presence.rows.time_us, zone), _DAYLIGHT_HOURS
        )
        unexplained_s = presence.duration_s * (is_daylight | ~_find_dark_rows(presence))
        for start, end in zip(*find_runs(is_obstructed), strict=True):
            is_obstructed[start:end] = (
                unexplained_s[start:end].sum() >= MIN_OBSTRUCTION_S
            )
    return is_obstructed


def count_obstructed_minutes(presence: Presence, zone: tzinfo) -> int:
    """Return the obstructed minutes within waking hours."""
    rows = np.flatnonzero(find_obstructed_rows(presence, zone))
    if not len(rows):
        return 0
    is_awake = np.isin(to_local_hours(presence.rows.time_us[rows], zone), _WAKING_HOURS)
    return round(presence.duration_s[rows][is_awake].sum() / 60)


def _find_dark_rows(presence: Presence) -> Flags:
    luma = presence.rows.numbers.get("luma", np.full(len(presence.rows), np.nan))
    return np.asarray(luma <= _MAX_DARK_LUMA)
