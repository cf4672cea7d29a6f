"""A person's stream: the samples of each device while it was assigned to them."""

from collections.abc import Iterator
from dataclasses import replace
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from carelens.core.clock import EARLIEST_US, LATEST_US, MINUTE_US
from carelens.core.samples import Samples, concatenate_samples
from carelens.core.streams import IMU_DEVICE_CHANNELS, Placement, Stream
from carelens.formats.layouts import WATCH_MARKER_COLUMN
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.telemetry.devices.assignments import list_assignments
from carelens_services.telemetry.devices.models import Assignment, Device
from carelens_services.telemetry.samples.reading import (
    list_channels,
    list_extents,
    read_samples,
)

# A watch hands its readings to the phone in bursts, well within this.
WATCH_IN_USE_US = 5 * MINUTE_US


def read_person_samples(
    scope: TenantSession,
    person_id: UUID,
    stream: Stream,
    start_us: int,
    end_us: int,
    *,
    placement: Placement | None = None,
) -> Samples:
    """Return the person's samples in time order, with the file layout's channels.

    With `placement`, devices that are assigned to another placement are not read.
    """
    parts = [
        _apply_placement(
            _read_worn_samples(scope, row.device_id, start, end), row.placement
        )
        for row, start, end in iter_assigned_intervals(
            scope, person_id, stream, start_us, end_us
        )
        if placement is None or row.placement in (None, placement)
    ]
    return concatenate_samples([part for part in parts if len(part)]).sort_by_time()


def list_person_extents(
    scope: TenantSession,
    person_id: UUID,
    stream: Stream,
    start_us: int = EARLIEST_US,
    end_us: int = LATEST_US,
) -> list[tuple[int, int]]:
    """Return half-open intervals that cover the samples, without decoding chunks."""
    return sorted(
        extent
        for row, start, end in iter_assigned_intervals(
            scope, person_id, stream, start_us, end_us
        )
        for extent in list_extents(scope, row.device_id, start, end)
    )


def has_expired(
    scope: TenantSession, person_id: UUID, stream: Stream, time_us: int
) -> bool:
    """Return whether retention has deleted the person's samples at `time_us`."""
    assignments = list_assignments(scope, person_id, stream, time_us, time_us + 1)
    devices = (scope.get(Device, row.device_id) for row in assignments)
    return any(time_us < device.expired_before_us for device in devices)


def iter_assigned_intervals(
    scope: TenantSession, person_id: UUID, stream: Stream, start_us: int, end_us: int
) -> Iterator[tuple[Assignment, int, int]]:
    for row in list_assignments(scope, person_id, stream, start_us, end_us):
        yield row, max(start_us, row.start_us), min(end_us, row.end_us)


def has_paired_watch(
    scope: TenantSession, device_id: UUID, start_us: int, end_us: int
) -> bool:
    return WATCH_MARKER_COLUMN in list_channels(scope, device_id, start_us, end_us)


def _read_worn_samples(
    scope: TenantSession, device_id: UUID, start_us: int, end_us: int
) -> Samples:
    """Read samples, dropping a phone's own readings while its watch is in use.

    The phone's readings can arrive before the watch's, so ingest cannot drop them.
    """
    padded_interval = start_us - WATCH_IN_USE_US, end_us + WATCH_IN_USE_US
    if not has_paired_watch(scope, device_id, *padded_interval):
        return read_samples(scope, device_id, start_us, end_us)
    samples = read_samples(scope, device_id, *padded_interval)
    is_watch = samples.texts[WATCH_MARKER_COLUMN] != ""
    watch_us = samples.time_us[is_watch]
    start_indices = np.searchsorted(watch_us, samples.time_us - WATCH_IN_USE_US)
    end_indices = np.searchsorted(
        watch_us, samples.time_us + WATCH_IN_USE_US, side="right"
    )
    return samples.select_rows(is_watch | (start_indices == end_indices)).slice_by_time(
        start_us, end_us
    )


def _apply_placement(samples: Samples, placement: Placement | None) -> Samples:
    """Channels are stored as sent; `acc_x` becomes `left_wrist_acc_x` here."""
    numbers: dict[str, NDArray[np.float32]] = {}
    for channel, values in samples.numbers.items():
        lacks_placement = channel in IMU_DEVICE_CHANNELS
        if lacks_placement and placement is None:
            continue
        name = f"{placement}_{channel}" if lacks_placement else channel
        numbers[name] = np.fmax(numbers[name], values) if name in numbers else values
    return replace(samples, numbers=numbers)
