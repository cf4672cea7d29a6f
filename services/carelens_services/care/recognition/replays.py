"""Finds wearable data that copies another visit or a labelled recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any
from uuid import UUID

import numpy as np
from sqlalchemy import ColumnElement, Row, and_, func, select

from carelens.core.clock import HOUR_US, from_us
from carelens.core.samples import Samples
from carelens.core.streams import Stream
from carelens.engines.activity import repetition
from carelens.engines.activity.repetition import MovementSignal
from carelens.engines.activity.tracks import read_tracks
from carelens_services.care.recognition.models import Fingerprint
from carelens_services.care.recognition.training_manifest import LabelledIntervals
from carelens_services.care.visits.windows import list_attendances_during
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.database.upserts import Upsert
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.telemetry.devices.person_data import read_person_samples

_FINGERPRINTS = Upsert(
    Fingerprint,
    lambda insert: insert.on_conflict_do_update(
        index_elements=["caregiver_id", "time_us", "key"],
        set_={
            "is_labelled": Fingerprint.is_labelled | insert.excluded.is_labelled,
            "placement": insert.excluded.placement,
        },
        where=(insert.excluded.is_labelled & ~Fingerprint.is_labelled)
        | (insert.excluded.placement != Fingerprint.placement),
    ),
)
_KEYS_PER_QUERY = 2000
_MAX_ROWS_PER_QUERY = 2000
# Of two caregivers' recordings that are this close in time, either may be the copy.
_SIMULTANEOUS_US = HOUR_US


@dataclass(frozen=True)
class Match:
    """A caregiver's recording that, at `time_us`, equals the audited one.

    A recording is cleared only if it is the earlier one and was also indexed first.
    """

    caregiver_id: UUID
    time_us: int
    may_be_original: bool
    may_be_copy: bool


@dataclass(frozen=True)
class IndexedRecording:
    """A caregiver's recording in a closed interval, with one signal for each device."""

    caregiver_id: UUID
    bounds_us: tuple[int, int]
    signals: Sequence[MovementSignal]


def index_recording(
    context: JobContext,
    caregiver_id: UUID,
    samples: Samples,
    *,
    is_labelled: bool = False,
) -> IndexedRecording:
    """Store the keys of `samples`, which must not be empty."""
    signals = {
        placement: MovementSignal(track)
        for placement, track in read_tracks(samples).items()
    }
    placements = {
        pair: placement
        for placement, signal in signals.items()
        for pair in signal.stored_fingerprints.list_pairs()
    }
    if placements:
        common_values = {"caregiver_id": caregiver_id, "is_labelled": is_labelled}
        rows = [
            common_values | {"key": key, "time_us": time_us, "placement": placement}
            for (key, time_us), placement in sorted(placements.items())
        ]
        with context.open_write_scope() as scope:
            _FINGERPRINTS.execute_many(scope, rows)
    bounds_us = int(samples.time_us[0]), int(samples.time_us[-1])
    return IndexedRecording(caregiver_id, bounds_us, list(signals.values()))


def find_matches(scope: TenantSession, recording: IndexedRecording) -> list[Match]:
    is_own = and_(
        Fingerprint.caregiver_id == recording.caregiver_id,
        Fingerprint.time_us.between(*recording.bounds_us),
    )
    first_id = scope.first(select(func.min(Fingerprint.id)).where(is_own))
    matches = []
    for signal in recording.signals:
        for time_us, source in _iter_copies(scope, signal, is_own):
            is_colleague = source.caregiver_id != recording.caregiver_id
            margin_us = _SIMULTANEOUS_US if is_colleague else 0
            was_indexed_first = first_id is None or source.id < first_id
            matches.append(
                Match(
                    source.caregiver_id,
                    source.time_us,
                    may_be_original=was_indexed_first
                    or source.time_us < time_us + margin_us,
                    may_be_copy=not was_indexed_first
                    or time_us < source.time_us + margin_us,
                )
            )
    return matches


def request_audits_of_matches(
    scope: TenantSession, visit_id: UUID, matches: Sequence[Match]
) -> None:
    """Audit again the visits that may have been audited before their copy arrived."""
    for match in matches:
        time = from_us(match.time_us)
        for other in list_attendances_during(scope, match.caregiver_id, time, time):
            if (
                match.may_be_copy
                and not other.has_repeated_data
                and other.visit_id != visit_id
            ):
                request_job(scope, JobKind.AUDIT_VISIT, other.visit_id)


def index_labelled_time(
    context: JobContext, caregiver_id: UUID, labelled_intervals: LabelledIntervals
) -> None:
    """Index each of the caregiver's labelled intervals that has no key yet."""
    with context.open_read_scope() as scope:
        query = select(Fingerprint.time_us).filter_by(
            caregiver_id=caregiver_id, is_labelled=True
        )
        indexed_us = np.sort(scope.all(query))
    for start_us, end_us in labelled_intervals.to_intervals().tolist():
        is_indexed = np.ptp(indexed_us.searchsorted([start_us, end_us])) > 0
        if not is_indexed and end_us - start_us > repetition.MATCH_US:
            with context.open_read_scope() as scope:
                samples = read_person_samples(
                    scope, caregiver_id, Stream.IMU, start_us, end_us
                )
            if len(samples):
                index_recording(context, caregiver_id, samples, is_labelled=True)


def _iter_copies(
    scope: TenantSession, signal: MovementSignal, is_own: ColumnElement[bool]
) -> Iterator[tuple[int, Row[*tuple[Any, ...]]]]:
    """Yield a time in `signal` and the stored key's row, for each copy of it."""
    time_by_key = dict(signal.query_fingerprints.list_pairs())
    stored = Fingerprint
    query = select(
        stored.id, stored.caregiver_id, stored.placement, stored.time_us, stored.key
    ).where(~is_own)
    sources = {
        ((source.caregiver_id, source.placement), source.time_us): source
        for keys in batched(time_by_key, _KEYS_PER_QUERY, strict=False)
        for source in scope.session.execute(
            query.where(scope.match_any(stored.key, keys)).limit(_MAX_ROWS_PER_QUERY)
        )
    }
    for candidates in repetition.group_candidates(
        (device, time_by_key[source.key], source_us)
        for (device, source_us), source in sources.items()
    ):
        for device, time_us, source_us in candidates:
            caregiver_id, placement = device
            interval_us = repetition.get_compared_interval(source_us)
            samples = read_person_samples(
                scope, caregiver_id, Stream.IMU, *interval_us, placement=placement
            )
            track = read_tracks(samples).get(placement)
            if track and repetition.is_copy(
                signal, time_us, MovementSignal(track), source_us
            ):
                yield time_us, sources[device, source_us]
                break
