"""Splitting of a fully validated recording into spooled batches."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np

from carelens.core.clock import HOUR_US
from carelens.core.samples import Samples
from carelens.core.streams import Stream
from carelens.edge.client import DeviceClient
from carelens.edge.spool import SpoolFullError
from carelens.formats.recordings import Recording

BATCH_ROWS = 50_000
# Two hours of three wearables at 50 Hz, and well below the size limit of one request.
_MAX_BATCH_VALUES = 12_000_000
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class SpooledUpload:
    """The spooled batches of one recording.

    `rejected_count` rows were not accepted in full; `flawed_count` of them were spooled
    with an invalid value omitted.
    """

    batch_paths: list[Path]
    rejected_count: int
    flawed_count: int

    def delete_batches(self) -> None:
        for path in self.batch_paths:
            path.unlink(missing_ok=True)


def shift_recording(recording: Recording, delay: timedelta) -> Recording:
    time_us = recording.samples.time_us + delay // _MICROSECOND
    return replace(recording, samples=replace(recording.samples, time_us=time_us))


def compute_duration(recording: Recording) -> timedelta:
    """Return the duration of a `recording` whose times are relative to its start."""
    return int(recording.samples.time_us.max(initial=0)) * _MICROSECOND


def spool_recording(
    client: DeviceClient, recording: Recording, query: Mapping[str, str]
) -> SpooledUpload:
    """Spool all of `recording`, or nothing if SpoolFullError is raised."""
    samples, has_local_times = recording.samples, recording.time_format.is_naive
    start_indices = list(range(0, len(samples), BATCH_ROWS))
    # The server treats each request as one recording.
    if recording.stream is Stream.SKELETON:
        start_indices = start_indices[:1]
    elif has_local_times:
        start_indices = _filter_batch_starts(start_indices, samples)
    upload = SpooledUpload(
        [], recording.rejected_count, int(recording.incomplete_mask.sum())
    )
    try:
        for start_index, end_index in pairwise([*start_indices, len(samples)]):
            batch = samples.select_rows(slice(start_index, end_index))
            path = client.add(
                recording.stream, batch, query, local_times=has_local_times
            )
            upload.batch_paths.append(path)
    except SpoolFullError:
        upload.delete_batches()
        raise
    return upload


def _filter_batch_starts(start_indices: list[int], samples: Samples) -> list[int]:
    """Remove the `start_indices` within an hour of a daylight saving rollback.

    The server needs both occurrences of the repeated hour in one batch.
    """
    local_time_us, retained_starts = samples.time_us, start_indices[:1]
    rollback_times_us = local_time_us[1:][np.diff(local_time_us) < 0]
    max_rows = _MAX_BATCH_VALUES // (1 + len(samples.numbers) + len(samples.texts))
    for start_index in start_indices[1:]:
        is_near_rollback = (
            np.abs(rollback_times_us - local_time_us[start_index]) < HOUR_US
        ).any()
        if not is_near_rollback or start_index - retained_starts[-1] >= max_rows:
            retained_starts.append(start_index)
    return retained_starts
