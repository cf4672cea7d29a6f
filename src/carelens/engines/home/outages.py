"""The intervals in which a hub that sends heartbeats was not heard from."""

import numpy as np

from carelens.core.arrays import Ints
from carelens.core.clock import MINUTE_US

# A contact is a heartbeat if no event came this shortly before it.
_EVENT_DELAY_US = 6 * MINUTE_US
_MIN_HEARTBEAT_COUNT = 12
_MIN_OUTAGE_US, _MISSED_HEARTBEAT_COUNT = 30 * MINUTE_US, 3


def find_outages(event_times_us: Ints, contacts_us: Ints, end_us: int) -> Ints:
    """Return the (n, 2) intervals up to `end_us` with neither an event nor a contact.

    A hub without heartbeats has no outage, since its silence may be stillness. Events
    that arrive late fill an outage in.
    """
    contacts_us = contacts_us[contacts_us < end_us]
    last_rows = np.searchsorted(event_times_us, contacts_us, side="right")
    last_event_us = np.append(0, event_times_us)[last_rows]
    heartbeats_us = contacts_us[contacts_us - last_event_us > _EVENT_DELAY_US]
    if len(heartbeats_us) < _MIN_HEARTBEAT_COUNT:
        return np.zeros((0, 2), np.int64)
    period_us = int(np.median(np.diff(heartbeats_us)))
    timeout_us = max(_MIN_OUTAGE_US, _MISSED_HEARTBEAT_COUNT * period_us)
    signs_us = np.unique(np.concatenate([event_times_us, contacts_us, [end_us]]))
    signs_us = signs_us[signs_us >= heartbeats_us[0]]
    gaps = np.column_stack([signs_us[:-1], signs_us[1:]])
    return gaps.compress(np.diff(signs_us) > timeout_us, axis=0)
