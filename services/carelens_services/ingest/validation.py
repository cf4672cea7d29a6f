"""Selects the rows of a batch that may be stored."""

from dataclasses import dataclass, replace
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from carelens.core.arrays import Flags
from carelens.core.clock import (
    EARLIEST_US,
    MAX_CLOCK_LEAD,
    SECOND_US,
    get_utc_now,
    to_us,
)
from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.core.streams import get_channel_limit
from carelens.formats.layouts import check_placement
from carelens.formats.recordings import Recording
from carelens.formats.times import TimeNotation, parse_instant_us
from carelens_services.ingest.authentication import AuthenticatedDevice
from carelens_services.ingest.schemas import IngestResponse

_TOO_EARLY = "time: before the year 2000; check the device's clock"
_TOO_LATE = "time: over five minutes ahead; check the device's clock"
_CLOSED = "time: data collection is closed for this time"


@dataclass(frozen=True)
class ValidatedBatch:
    """`clock_error_s` is as in a Contact: it is not 0 if all times were impossible."""

    samples: Samples
    response: IngestResponse
    clock_error_s: int | None


def validate_samples(
    recording: Recording, device: AuthenticatedDevice, start: str | None, zone: ZoneInfo
) -> ValidatedBatch:
    samples = _to_absolute_times(recording, start, zone)
    samples, is_implausible, value_reasons = _drop_implausible_values(samples)
    is_rejected, time_reasons = _find_rejected_times(samples, device)
    rejected_count = np.count_nonzero(is_rejected)
    accepted_samples = (
        samples.select_rows(~is_rejected) if rejected_count else samples
    ).sort_by_time()
    assignment = (
        device.get_assignment_at(int(accepted_samples.time_us[-1]))
        if len(accepted_samples)
        else None
    )
    # A spare watch may send before anyone has it, and be placed afterwards.
    if assignment and assignment.caregiver_id:
        check_placement(accepted_samples, assignment.placement)
    incomplete_count = np.count_nonzero(recording.incomplete_mask)
    flawed_count = np.count_nonzero(
        is_rejected | is_implausible | recording.incomplete_mask
    )
    response = IngestResponse(
        accepted=len(samples) - int(flawed_count),
        rejected=recording.rejected_count + int(flawed_count - incomplete_count),
        causes=[*time_reasons, *value_reasons, *recording.rejection_reasons],
        notes=list(recording.notes),
    )
    clock_error_s = 0 if len(accepted_samples) else None
    if len(samples) and not len(accepted_samples) and _CLOSED not in time_reasons:
        clock_error_s = (int(samples.time_us.max()) - to_us(get_utc_now())) // SECOND_US
    return ValidatedBatch(accepted_samples, response, clock_error_s)


def _find_rejected_times(
    samples: Samples, device: AuthenticatedDevice
) -> tuple[Flags, list[str]]:
    """Return a mask of the rows whose time is not allowed, and the reasons."""
    time_us, is_rejected, reasons = samples.time_us, np.zeros(len(samples), bool), []
    if not len(samples):
        return is_rejected, []
    first_us, last_us = int(time_us.min()), int(time_us.max())
    max_us = to_us(get_utc_now() + MAX_CLOCK_LEAD)
    closed_rows = (row for row in device.assignments if row.refuses_samples)
    for reason, start_us, end_us in (
        (_TOO_EARLY, first_us, EARLIEST_US),
        (_TOO_LATE, max_us + 1, last_us + 1),
        *((_CLOSED, row.start_us, row.end_us) for row in closed_rows),
    ):
        if max(start_us, first_us) < min(end_us, last_us + 1):
            is_inside = (time_us >= start_us) & (time_us < end_us)
            is_rejected |= is_inside
            if is_inside.any() and reason not in reasons:
                reasons.append(reason)
    return is_rejected, reasons


def _drop_implausible_values(samples: Samples) -> tuple[Samples, Flags, list[str]]:
    """Return the samples without such values, a mask of their rows, and the reasons."""
    limits = _get_channel_limits(*samples.numbers)
    # One matrix, because NumPy's overhead for each call dominates on a short batch.
    matrix = np.array([*samples.numbers.values()], np.float32)
    is_implausible = np.abs(matrix).reshape(len(limits), len(samples)) > limits
    if not is_implausible.any():
        return samples, np.zeros(len(samples), bool), []
    matrix[is_implausible] = np.nan
    reasons = [
        f"{name}: a value beyond ±{get_channel_limit(name):g} is no measurement"
        for name, mask in zip(samples.numbers, is_implausible, strict=True)
        if mask.any()
    ]
    numbers = dict(zip(samples.numbers, matrix, strict=True))
    return replace(samples, numbers=numbers), is_implausible.any(axis=0), reasons


@lru_cache(1000)
def _get_channel_limits(*names: str) -> NDArray[np.float32]:
    """Return a column of each channel's limit."""
    return np.array([*map(get_channel_limit, names)], np.float32)[:, np.newaxis]


def _to_absolute_times(
    recording: Recording, start: str | None, zone: ZoneInfo
) -> Samples:
    samples = recording.samples
    if start and len(samples) and np.median(samples.time_us) < EARLIEST_US:
        start_us = parse_instant_us(start, zone, field="start")
        return replace(samples, time_us=samples.time_us + start_us)
    if recording.time_format.notation is TimeNotation.SINCE_START:
        raise InputError(
            "these times count from the start of the recording; say when that was "
            "with ?start= (or `carelens send --start`)",
            field="time",
        )
    return samples
