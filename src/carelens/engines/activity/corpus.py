"""Extraction of bouts from labelled recordings, and their division into folds."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from carelens.core import intervals
from carelens.core.arrays import Floats
from carelens.core.clock import SECOND_US
from carelens.core.errors import InputError
from carelens.core.samples import Samples, Span
from carelens.core.streams import Handedness, Placement
from carelens.engines.activity import orientation
from carelens.engines.activity.augmentation import Bout
from carelens.engines.activity.catalogue import OTHER, has_enough_data
from carelens.engines.activity.clocks import synchronise_clocks
from carelens.engines.activity.features import WindowConfig, choose_window_config
from carelens.engines.activity.tracks import (
    SESSION_GAP_US,
    ImuTrack,
    TracksByPlacement,
    check_units,
    read_tracks,
    resample_track,
    slice_tracks,
)

MAX_LABELS = 60
_MIN_LABEL_SECONDS = 4
_FOLD_COUNT = 3


@dataclass(frozen=True, eq=False)
class PersonRecording:
    """One person's labelled recording.

    Time outside `bouts` is unlabelled, not `other`.
    """

    samples: Samples
    bouts: Sequence[Span]
    handedness: Handedness = Handedness.RIGHT


@dataclass(frozen=True, eq=False)
class WearSession:
    """One person's tracks from putting the devices on until taking them off.

    `tracks` is keyed by canonical (right-handed) placement.
    """

    person: int
    mirror_flags: bool
    tracks: TracksByPlacement
    spans: Sequence[Span]


def read_wear_sessions(people: Sequence[PersonRecording]) -> list[WearSession]:
    sessions = []
    for person_index, recording in enumerate(people):
        all_tracks = read_tracks(recording.samples.sort_by_time())
        spans = sorted(recording.bouts, key=lambda span: span.start_us)
        starts_us = [span.start_us for span in spans]
        labelled_intervals = intervals.from_pairs(
            (span.start_us, span.end_us) for span in spans
        )
        for bounds in intervals.compute_union(
            labelled_intervals, max_gap_us=SESSION_GAP_US
        ):
            if not (tracks := slice_tracks(all_tracks, *bounds)):
                continue
            check_units(tracks)
            tracks, ambiguous_placements = synchronise_clocks(tracks)
            if ambiguous_placements:
                continue  # The labels cannot be aligned with the movements.
            canonical_tracks = {
                orientation.to_canonical_placement(
                    placement, recording.handedness
                ): tracks[placement]
                for placement in tracks
            }
            session_spans = spans[slice(*np.searchsorted(starts_us, bounds))]
            is_mirrored = recording.handedness == Handedness.LEFT
            sessions.append(
                WearSession(person_index, is_mirrored, canonical_tracks, session_spans)
            )
    if not sessions:
        raise InputError(
            "nothing to learn from: no labelled time has acceleration from devices "
            "whose clocks agree"
        )
    return sessions


def compute_fingerprints(sessions: Sequence[WearSession]) -> tuple[str, ...]:
    """Return hashes that identify the bouts of `sessions` and reveal no data."""
    digests = {
        hashlib.sha256(track.values[:16, :3].tobytes()).hexdigest()[:12]
        for session in sessions
        for span in session.spans
        for track in slice_tracks(session.tracks, span.start_us, span.end_us).values()
    }
    return tuple(sorted(digests))


def compute_device_rates(sessions: Sequence[WearSession]) -> dict[Placement, float]:
    """Return the median sample rate of each placement.

    A placement with fewer than half as many sessions as the most frequent one is
    omitted.
    """
    rates_hz = {
        placement: [
            session.tracks[placement].estimate_rate_hz()
            for session in sessions
            if placement in session.tracks
        ]
        for placement in Placement
    }
    max_session_count = max(map(len, rates_hz.values()))
    return {
        placement: float(np.median(session_rates))
        for placement, session_rates in rates_hz.items()
        if 2 * len(session_rates) >= max_session_count
    }


def derive_window_config(sessions: Sequence[WearSession]) -> WindowConfig:
    placement_tracks = [
        (placement, track)
        for session in sessions
        for placement, track in session.tracks.items()
    ]
    sensors = {(placement, "acc") for placement, _ in placement_tracks} | {
        (placement, "gyro")
        for placement, track in placement_tracks
        if np.isfinite(track.values[:, 3]).any()
    }
    spans = [
        span for session in sessions for span in session.spans if span.label != OTHER
    ]
    bout_s = (
        np.median([span.end_us - span.start_us for span in spans] or [0]) / SECOND_US
    )
    rate_hz = max(compute_device_rates(sessions).values())
    return choose_window_config(rate_hz, float(bout_s), tuple(sorted(sensors)))


def extract_bouts(
    sessions: Sequence[WearSession],
    window_config: WindowConfig,
    reference_postures: Mapping[Placement, Floats] | None = None,
) -> tuple[list[Bout], dict[Placement, Floats]]:
    """Return the resampled, reoriented bouts of `sessions`, and the reference postures.

    Tracks are aligned with `reference_postures` if given, and otherwise with each
    other.
    """
    postures = dict(reference_postures or {})
    oriented_tracks: list[dict[Placement, ImuTrack]] = [{} for _ in sessions]
    for placement in window_config.placements:
        session_indices = [
            i for i, session in enumerate(sessions) if placement in session.tracks
        ]
        resampled_tracks = [
            resample_track(sessions[i].tracks[placement], window_config.step_us)
            for i in session_indices
        ]
        session_blocks = list(map(orientation.summarise_blocks, resampled_tracks))
        mirror_flags = [sessions[i].mirror_flags for i in session_indices]
        if reference_postures:
            frames = [
                orientation.FrameSearch(
                    blocks, reference_postures[placement], placement, is_mirrored
                ).choose_frame()
                for blocks, is_mirrored in zip(
                    session_blocks, mirror_flags, strict=True
                )
            ]
        else:
            postures[placement], frames = orientation.align_sessions(
                session_blocks, mirror_flags, placement
            )
        for i, track, frame in zip(
            session_indices, resampled_tracks, frames, strict=True
        ):
            oriented_tracks[i][placement] = orientation.reorient_track(track, frame)
    bouts = [
        bout
        for session, tracks in zip(sessions, oriented_tracks, strict=True)
        for bout in _split_session_into_bouts(session, tracks, window_config.step_us)
    ]
    seconds = sum_seconds_by_label(bouts)
    return [
        bout for bout in bouts if seconds[bout.label] >= _MIN_LABEL_SECONDS
    ], postures


def sum_seconds_by_label(bouts: Sequence[Bout]) -> dict[str, float]:
    seconds = dict.fromkeys(sorted({bout.label for bout in bouts}), 0.0)
    for bout in bouts:
        seconds[bout.label] += bout.seconds
    return seconds


def find_trainable_tasks(bouts: Sequence[Bout]) -> set[str]:
    counts = Counter(bout.label for bout in bouts)
    return {
        label
        for label, seconds in sum_seconds_by_label(bouts).items()
        if label != OTHER and has_enough_data(counts[label], seconds)
    }


def check_labels(bouts: Sequence[Bout]) -> None:
    labels = sum_seconds_by_label(bouts)
    if len(labels) < 2:
        raise InputError(
            "too little to learn from: record at least one task and some other "
            f"movement ({OTHER!r}), or two tasks"
        )
    if len(labels) > MAX_LABELS:
        raise InputError(
            f"the recordings have {len(labels)} different tasks; the "
            f"maximum is {MAX_LABELS}"
        )


def choose_folds(bouts: Sequence[Bout], step_us: int) -> tuple[list[list[Bout]], bool]:
    """Return the folds and whether they are by person.

    Folds by person require people with tasks in common; otherwise the folds are by
    bout.
    """
    folds = build_folds_by_person(bouts)
    return (
        (folds, True)
        if can_validate(folds)
        else (build_folds_by_bout(bouts, step_us), False)
    )


def build_folds_by_person(bouts: Sequence[Bout]) -> list[list[Bout]]:
    people = sorted({bout.person for bout in bouts})
    fold_count = len(people) if len(people) <= _FOLD_COUNT + 1 else _FOLD_COUNT
    return [
        [bout for bout in bouts if bout.person in people[k::fold_count]]
        for k in range(fold_count)
    ]


def can_validate(folds: Sequence[Sequence[Bout]]) -> bool:
    """Return whether `folds` are usable for cross-validation.

    Holding out any fold must leave at least two labels, and most labels must occur in
    at least two folds.
    """
    labels_by_fold = [{bout.label for bout in fold} for fold in folds]
    counts = Counter(label for fold_labels in labels_by_fold for label in fold_labels)
    remaining_counts = [
        sum(n > (label in fold_labels) for label, n in counts.items())
        for fold_labels in labels_by_fold
    ]
    return min(remaining_counts) >= 2 and 2 * sum(n > 1 for n in counts.values()) > len(
        counts
    )


def build_folds_by_bout(bouts: Sequence[Bout], step_us: int) -> list[list[Bout]]:
    """Divide each label's bouts into folds in time order. A single bout is halved."""
    bouts_by_label: dict[str, list[Bout]] = {}
    for bout in bouts:
        bouts_by_label.setdefault(bout.label, []).append(bout)
    fold_count = int(
        np.clip(
            np.median([len(label_bouts) for label_bouts in bouts_by_label.values()]),
            2,
            _FOLD_COUNT,
        )
    )
    folds: list[list[Bout]] = [[] for _ in range(fold_count)]
    for label_bouts in bouts_by_label.values():
        if len(label_bouts) == 1:
            label_bouts += label_bouts.pop().split_at(0.5, step_us)
        for index, bout in enumerate(label_bouts):
            folds[index * fold_count // len(label_bouts)].append(bout)
    return [
        sorted(fold, key=lambda bout: (bout.person, bout.start_us))
        for fold in folds
        if fold
    ]


def _split_session_into_bouts(
    session: WearSession, tracks: TracksByPlacement, step_us: int
) -> list[Bout]:
    """Return one bout for each gapless interval of data in each span of `session`."""
    bouts = []
    for span in session.spans:
        span_tracks = slice_tracks(tracks, span.start_us, span.end_us)
        data_intervals = [track.to_intervals(step_us) for track in span_tracks.values()]
        for start_us, end_us in intervals.compute_union(*data_intervals).tolist():
            bout_tracks = slice_tracks(span_tracks, start_us, end_us)
            bouts.append(
                Bout(session.person, span.label, start_us, end_us, bout_tracks)
            )
    return bouts
