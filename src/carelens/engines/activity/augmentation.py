"""Concatenation of labelled bouts into training sequences that resemble visits.

Enrolment records each task separately, whereas in a visit tasks follow each other
without a break.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
lazy from scipy.spatial.transform import Rotation

from carelens.core.arrays import Floats, Ints
from carelens.core.clock import SECOND_US
from carelens.engines.activity.catalogue import OTHER
from carelens.engines.activity.features import (
    WindowConfig,
    compute_ticks,
    extract_features,
)
from carelens.engines.activity.tracks import ImuTrack, TracksByPlacement, slice_tracks

# Standard deviation of a device's orientation between wearers.
_ROTATION_SD_RAD = 0.2


@dataclass(frozen=True, eq=False)
class Bout:
    """One person's uninterrupted performance of one task, on the resampling grid."""

    person: int
    label: str
    start_us: int
    end_us: int
    tracks: TracksByPlacement

    @property
    def seconds(self) -> float:
        return (self.end_us - self.start_us) / SECOND_US

    def slice_by_time(self, start_us: int, end_us: int) -> Bout:
        tracks = slice_tracks(self.tracks, start_us, end_us)
        return Bout(self.person, self.label, start_us, end_us, tracks)

    def split_at(self, fraction: float, step_us: int) -> tuple[Bout, Bout]:
        length_us = int(fraction * (self.end_us - self.start_us)) // step_us * step_us
        cut_us = self.start_us + length_us
        return self.slice_by_time(self.start_us, cut_us), self.slice_by_time(
            cut_us, self.end_us
        )


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """One row per tick: its features and its label code."""

    features: Floats
    targets: Ints


def concatenate_matrices(matrices: Sequence[FeatureMatrix]) -> FeatureMatrix:
    return FeatureMatrix(
        np.concatenate([matrix.features for matrix in matrices]),
        np.concatenate([matrix.targets for matrix in matrices]),
    )


def build_training_sequence(
    bouts: Sequence[Bout],
    labels: Sequence[str],
    window_config: WindowConfig,
    rng: np.random.Generator,
    sampling_rates: Mapping[str, float] | None = None,
    *,
    augment: bool = False,
) -> FeatureMatrix:
    """Shuffle and concatenate one person's `bouts`, and extract their features.

    Each tick is sampled with the probability that `sampling_rates` gives for its label.
    If `augment` is true, each device is rotated by a small random angle.
    """
    order = _shuffle_bouts(bouts, rng)
    lengths_us = np.array([bouts[i].end_us - bouts[i].start_us for i in order])
    starts_us = np.cumsum(lengths_us) - lengths_us
    tracks = {}
    for placement in window_config.placements:
        segments = [
            bouts[i].tracks[placement].shift_time(start_us - bouts[i].start_us)
            for i, start_us in zip(order, starts_us, strict=True)
            if placement in bouts[i].tracks
        ]
        if segments:
            tracks[placement] = ImuTrack(
                np.concatenate([segment.time_us for segment in segments]),
                np.concatenate([segment.values for segment in segments]),
            )
    if augment:
        tracks = {
            placement: _rotate_randomly(track, rng)
            for placement, track in tracks.items()
        }
    ticks_us = compute_ticks(tracks, window_config)
    bout_positions = np.searchsorted(
        starts_us, ticks_us + window_config.hop_us // 2, side="right"
    )
    targets = np.array([labels.index(bouts[i].label) for i in order])[
        bout_positions - 1
    ]
    if sampling_rates is not None:
        rates_by_code = np.array([sampling_rates.get(label, 0) for label in labels])
        is_sampled = rng.random(len(targets)) < rates_by_code[targets]
        ticks_us, targets = ticks_us[is_sampled], targets[is_sampled]
    return FeatureMatrix(extract_features(tracks, ticks_us, window_config), targets)


def _shuffle_bouts(bouts: Sequence[Bout], rng: np.random.Generator) -> Ints:
    """Return a random order of `bouts` that keeps tasks next to their `other` bouts.

    The adjacent `other` bouts show how a task starts and ends.
    """
    split_indices = [
        index
        for index, (previous_bout, next_bout) in enumerate(pairwise(bouts), start=1)
        if (previous_bout.label == OTHER) == (next_bout.label == OTHER)
    ]
    runs = np.split(np.arange(len(bouts)), split_indices)
    return np.concatenate([runs[i] for i in rng.permutation(len(runs))])


def _rotate_randomly(track: ImuTrack, rng: np.random.Generator) -> ImuTrack:

    rotation = Rotation.from_rotvec(rng.normal(0, _ROTATION_SD_RAD, 3)).as_matrix()
    values = track.values.reshape(-1, 3) @ rotation.astype(np.float32)
    return ImuTrack(track.time_us, values.reshape(-1, 6))
