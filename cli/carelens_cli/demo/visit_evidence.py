"""Simulated evidence of visits: positions, door codes and the home's own events."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import numpy as np

from carelens.core.clock import HOUR_US, SECOND_US, to_us
from carelens.core.samples import Samples
from carelens.core.streams import RoomEventKind
from carelens.engines.home.simulation import DOOR, HALL
from carelens_cli.demo.agency import DemoAgency, DemoPerson
from carelens_services.care.policy.schemas import VisitPolicy

_REPLAY_TAP_DELAY_MINUTES = 366 * 24 * 60
# In degrees of latitude: about 20 m and 6 km.
_NEAR_OFFSET, _FAR_OFFSET = 0.0002, 0.054


def initialize_homes(agency: DemoAgency) -> None:
    for resident in agency.residents:
        path = f"/residents/{resident.id}/access"
        instruction = {
            "task": "medication",
            "text": "From the blister pack, with water.",
        }
        body = {
            "position": _get_position(resident, 0),
            "notes": "Ring twice and wait. The key safe is by the side door.",
            "instructions": [instruction],
        }
        agency.call_api("PATCH", path, body)
        if resident.number % 2 == 0:
            agency.call_api("POST", f"{path}/door-code")
    # Caregiver 0 is the demo's sign-in, whose real position is not the home's.
    for caregiver in agency.caregivers[1:]:
        agency.call_api(
            "PUT",
            "/me/location-consent",
            {"shares_location": True},
            token=caregiver.token,
        )


@contextmanager
def allow_replayed_taps(agency: DemoAgency, duration_us: int) -> Iterator[None]:
    """Raise the limit on a tap's delay while history of `duration_us` is sent."""
    if duration_us < HOUR_US:
        yield
        return
    field = "max_tap_delay_minutes"
    previous_limit = agency.call_api("GET", "/visit-policy")[field]
    if previous_limit == _REPLAY_TAP_DELAY_MINUTES:  # An earlier run was interrupted.
        previous_limit = VisitPolicy.model_fields[field].default
    agency.call_api("PATCH", "/visit-policy", {field: _REPLAY_TAP_DELAY_MINUTES})
    yield
    agency.call_api("PATCH", "/visit-policy", {field: previous_limit})


def build_check_in_evidence(
    agency: DemoAgency, resident: DemoPerson, *, is_at_home: bool
) -> dict[str, Any]:
    if not is_at_home:
        return {"place": _get_position(resident, _FAR_OFFSET) | {"accuracy_m": 15}}
    access = agency.call_api("GET", f"/residents/{resident.id}/access")
    return {
        "place": _get_position(resident, _NEAR_OFFSET) | {"accuracy_m": 15},
        "door_code": access["door_code"] or "",
    }


def simulate_door_events(arrived_at: datetime, left_at: datetime) -> Samples:
    """Return the events of a caregiver who comes in, crosses the hall and leaves."""
    start_us, end_us = to_us(arrived_at), to_us(left_at)
    times_us = [
        start_us + 2 * SECOND_US,
        start_us + 8 * SECOND_US,
        end_us - 8 * SECOND_US,
        end_us - 2 * SECOND_US,
    ]
    door, motion = RoomEventKind.EXIT.value, RoomEventKind.MOTION.value
    return Samples(
        np.array(times_us, np.int64),
        texts={
            "room": np.array([DOOR, HALL, HALL, DOOR], object),
            "kind": np.array([door, motion, motion, door], object),
        },
    )


def _get_position(resident: DemoPerson, latitude_offset: float) -> dict[str, float]:
    """Return a position in the North Sea, so that it is nobody's real home."""
    return {"latitude": 55 + latitude_offset, "longitude": 2 + 0.02 * resident.number}
