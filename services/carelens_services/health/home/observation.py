"""The intervals in which a home's silence says something about its resident."""

from collections.abc import Sequence
from datetime import timedelta

from carelens.core import intervals
from carelens.core.clock import (
    compute_day_bounds_us,
    list_dates,
    to_local_date,
    to_us,
)
from carelens.core.streams import Stream
from carelens_services.organisation.people.models import Resident, ResidentStatus
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.telemetry.devices.assignments import list_assignments
from carelens_services.telemetry.devices.models import Device
from carelens_services.telemetry.samples.reading import list_extents


def list_observed_intervals(
    scope: TenantSession, resident: Resident, start_us: int, end_us: int
) -> list[tuple[int, int]]:
    """Return when the resident was at home and had a hub in service, in time order.

    A first assignment covers all past time, so a hub is in service only from its
    registration, or from its first sample if that is earlier.
    """
    in_service = []
    for row in list_assignments(scope, resident.id, Stream.ROOMS, start_us, end_us):
        first_us = to_us(scope.get(Device, row.device_id).created_at)
        if first_us > start_us:
            extents = list_extents(scope, row.device_id, start_us, first_us)
            first_us = extents[0][0] if extents else first_us
        in_service.append(
            (max(first_us, row.start_us, start_us), min(row.end_us, end_us))
        )
    days = list_dates(
        to_local_date(start_us, resident.zone), to_local_date(end_us, resident.zone)
    )
    at_home = [
        compute_day_bounds_us(day, resident.zone)
        for day in days
        if resident.get_status(day) is ResidentStatus.HOME
    ]
    observed = intervals.compute_intersection(
        *(
            intervals.compute_union(
                intervals.from_pairs(
                    [(start, end) for start, end in pairs if start < end]
                )
            )
            for pairs in (in_service, at_home)
        )
    )
    return [(start, end) for start, end in observed.tolist()]


def merge_across_hub_gaps(
    resident: Resident, observed: Sequence[tuple[int, int]]
) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """Return `observed` merged where only the hub was missing, and those gaps."""
    merged, gaps = list(observed[:1]), []
    for start_us, end_us in observed[1:]:
        gap = merged[-1][1], start_us
        days = list_dates(*(to_local_date(time_us, resident.zone) for time_us in gap))
        if all(resident.get_status(day) is ResidentStatus.HOME for day in days):
            merged[-1] = merged[-1][0], end_us
            gaps.append(gap)
        else:
            merged.append((start_us, end_us))
    return merged, gaps


def is_departure_day(resident: Resident, time_us: int) -> bool:
    """Return whether an absence starts on that day, at a time that is not recorded."""
    day = to_local_date(time_us, resident.zone)
    was_at_home = resident.get_status(day - timedelta(days=1)) is ResidentStatus.HOME
    return was_at_home and resident.get_status(day) is not ResidentStatus.HOME
