"""Prediction of a person's activity timeline."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np

from carelens.core import intervals
from carelens.core.arrays import Flags, Floats, Ints
from carelens.core.errors import InputError
from carelens.core.samples import Samples
from carelens.core.streams import Handedness, Placement
from carelens.engines.activity import orientation
from carelens.engines.activity.catalogue import OTHER
from carelens.engines.activity.classifier import Prediction
from carelens.engines.activity.clocks import synchronise_clocks
from carelens.engines.activity.features import (
    compute_ticks,
    iter_feature_blocks,
    map_features_to_sensors,
)
from carelens.engines.activity.frame_selection import orient_tracks
from carelens.engines.activity.model import ActivityModel
from carelens.engines.activity.non_wear_detection import detect_mechanical_motion
from carelens.engines.activity.recogniser import decode_sequence
from carelens.engines.activity.results import ActivitySpan
from carelens.engines.activity.tracks import (
    MAX_SAMPLE_GAP_US,
    SESSION_GAP_US,
    TracksByPlacement,
    check_units,
    find_nearest_indices,
    format_device_name,
    read_tracks,
    resample_track,
    slice_tracks,
)


@dataclass(frozen=True, eq=False)
class Recognition:
    """One row per tick. A code of -1 marks movement unlike any in the training data.

    `device_set_indices` indexes the model's calibrations.
    """

    ticks_us: Ints
    codes: Ints
    support: Floats
    is_inlier: Flags
    device_set_indices: Ints

    @property
    def is_unfamiliar(self) -> Flags:
        """Mark the ticks that are too unlike the training data to exclude any task.

        Every recording has some outliers, so they count only if they are the majority.
        """
        is_mostly_outliers = 2 * self.is_inlier.sum() < len(self.is_inlier)
        is_unfamiliar: Flags = (self.codes < 0) | (~self.is_inlier & is_mostly_outliers)
        return is_unfamiliar


def predict_timeline(
    model: ActivityModel, samples: Samples, handedness: Handedness = Handedness.RIGHT
) -> list[ActivitySpan]:
    """Return labelled spans that cover all time with data, including still time."""
    tracks = read_tracks(samples)
    check_units(tracks)
    if not choose_sources(model, tracks, handedness):
        required_placements = [
            orientation.to_canonical_placement(placement, handedness)
            for placement in model.window_config.placements
        ]
        raise InputError(
            "the model needs a "
            f"{' or '.join(map(format_device_name, required_placements))}"
        )
    spans = []
    for session_tracks in split_wear_sessions(tracks):
        synchronised_tracks, _ = synchronise_clocks(session_tracks)
        if sources := choose_sources(model, session_tracks, handedness):
            recognition = recognise_session(
                model, synchronised_tracks, sources, handedness
            )
            data_intervals = intervals.compute_union(
                *(track.to_intervals() for track in session_tracks.values())
            )
            spans += build_spans(model, recognition, data_intervals)
    return spans


def split_wear_sessions(tracks: TracksByPlacement) -> Iterator[TracksByPlacement]:
    data_intervals = [track.to_intervals() for track in tracks.values()]
    for bounds in intervals.compute_union(*data_intervals, max_gap_us=SESSION_GAP_US):
        yield slice_tracks(tracks, *bounds)


def choose_sources(
    model: ActivityModel, tracks: TracksByPlacement, handedness: Handedness
) -> dict[Placement, Placement]:
    """Map each placement that `model` uses to the placement in `tracks` that supplies
    it.

    A watch on a wrist that the model was not trained on substitutes for the opposite
    wrist.
    """
    model_placements = model.window_config.placements
    sources = {
        orientation.to_canonical_placement(placement, handedness): placement
        for placement in tracks
    }
    for model_placement, opposite_wrist in orientation.OPPOSITE_WRIST.items():
        if model_placement in sources and model_placement not in model_placements:
            sources.setdefault(opposite_wrist, sources[model_placement])
    return {
        model_placement: sources[model_placement]
        for model_placement in model_placements
        if model_placement in sources
    }


def recognise_session(
    model: ActivityModel,
    tracks: TracksByPlacement,
    sources: dict[Placement, Placement],
    handedness: Handedness,
) -> Recognition:
    """Classify and decode one wear session, whose `tracks` must be synchronised."""
    window_config = model.window_config
    resampled_tracks = {
        placement: resample_track(tracks[source], window_config.step_us)
        for placement, source in sources.items()
    }
    mirror_flags = {
        placement: placement != source
        if placement in orientation.OPPOSITE_WRIST
        else handedness == Handedness.LEFT
        for placement, source in sources.items()
    }
    oriented_tracks = orient_tracks(model, resampled_tracks, mirror_flags)
    ticks_us = compute_ticks(oriented_tracks, window_config)
    predictions, device_set_blocks = [], []
    for features in iter_feature_blocks(oriented_tracks, ticks_us, window_config):
        predictions.append(model.predict(features))
        device_set_blocks.append(_find_device_set_indices(model, features))
    probabilities = np.concatenate(
        [prediction.probabilities for prediction in predictions]
    )
    prototype_distance = np.concatenate(
        [prediction.prototype_distance for prediction in predictions]
    )
    novelty = np.concatenate([prediction.novelty for prediction in predictions])
    gap_indices = (
        np.flatnonzero(np.diff(ticks_us) > MAX_SAMPLE_GAP_US + window_config.hop_us) + 1
    )
    sequences = [
        decode_sequence(
            Prediction(
                model.labels,
                probabilities[rows],
                prototype_distance[rows],
                novelty[rows],
            ),
            model.hsmm,
        )
        for rows in starmap(slice, pairwise([0, *gap_indices, len(ticks_us)]))
    ]
    device_set_indices = np.concatenate(device_set_blocks)
    codes = np.concatenate([sequence.codes for sequence in sequences])
    support = np.concatenate([sequence.support for sequence in sequences])
    prototype_distance = np.concatenate(
        [sequence.prototype_distance for sequence in sequences]
    )
    novelty = np.concatenate([sequence.novelty for sequence in sequences])
    is_inlier = (
        prototype_distance
        <= np.array(
            [calibration.distance_limits for calibration in model.calibrations]
        )[device_set_indices, codes]
    )
    # One device may be steady on a person, as a vest is while they walk.
    is_inlier &= ~np.all(
        [
            intervals.contains_times(detect_mechanical_motion(track), ticks_us)
            for track in resampled_tracks.values()
        ],
        axis=0,
    )
    codes[
        novelty
        > np.array([calibration.novelty_limit for calibration in model.calibrations])[
            device_set_indices
        ]
    ] = -1
    return Recognition(ticks_us, codes, support, is_inlier, device_set_indices)


def build_spans(
    model: ActivityModel, recognition: Recognition, data_intervals: Ints
) -> list[ActivitySpan]:
    """Return spans that give each time in `data_intervals` its nearest tick's label."""
    tick_labels = np.array([*model.labels, OTHER], object)[recognition.codes]
    support = recognition.support[np.arange(len(tick_labels)), recognition.codes]
    confidence = np.where(recognition.codes < 0, 0, support)
    centres_us = recognition.ticks_us + model.window_config.hop_us // 2
    change_indices = np.flatnonzero(tick_labels[1:] != tick_labels[:-1]) + 1
    changes_us = (centres_us[change_indices - 1] + centres_us[change_indices]) // 2
    edges_us = np.union1d(changes_us, data_intervals)
    pairs = np.column_stack([edges_us[:-1], edges_us[1:]])
    pairs = pairs[intervals.contains_times(data_intervals, pairs[:, 0])]
    rows = find_nearest_indices(centres_us, pairs + np.array([1, -1]))
    return [
        ActivitySpan(
            a, b, tick_labels[first], float(confidence[first : last + 1].mean())
        )
        for (a, b), (first, last) in zip(pairs.tolist(), np.sort(rows), strict=True)
    ]


def _find_device_set_indices(model: ActivityModel, features: Floats) -> Ints:
    window_config = model.window_config
    sensor_indices = [
        window_config.sensors.index((placement, "acc"))
        for placement in window_config.placements
    ]
    is_present = np.isfinite(
        features[
            :, np.searchsorted(map_features_to_sensors(window_config), sensor_indices)
        ]
    )
    device_set_masks = [
        [placement in device_set for placement in window_config.placements]
        for device_set in window_config.device_sets
    ]
    indices: Ints = (
        (is_present[:, None] == np.array(device_set_masks)).all(axis=2).argmax(axis=1)
    )
    return indices
