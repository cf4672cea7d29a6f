"""Selection of each device's frame in a visit, by how well the model then fits it.

Postures alone are ambiguous in a recording of a few tasks, so they only propose frames.
"""

from collections.abc import Mapping

import numpy as np

from carelens.core.arrays import Floats, Ints, sample_indices
from carelens.core.streams import Placement
from carelens.engines.activity.features import compute_ticks, extract_features
from carelens.engines.activity.model import ActivityModel
from carelens.engines.activity.orientation import (
    FrameSearch,
    reorient_track,
    summarise_blocks,
)
from carelens.engines.activity.tracks import ImuTrack, TracksByPlacement

_TICK_COUNT = 48
# The usual frame is accepted without a search if no other has clearly likelier postures
# and prototype distances are typically below this fraction of their limits.
_MAX_AXIS_GAIN, _MAX_DISTANCE_RATIO = 0.1, 0.72
# Weights of log novelty and log prototype distance, relative to the postures' score.
_NOVELTY_WEIGHT, _DISTANCE_WEIGHT = 10, 3
# Another frame must gain this much, or it could make other movement resemble a task.
_USUAL_FRAME_MARGIN = 0.6


def orient_tracks(
    model: ActivityModel,
    tracks: TracksByPlacement,
    mirror_flags: Mapping[Placement, bool],
) -> dict[Placement, ImuTrack]:
    """Return the resampled `tracks` in the model's axes."""
    searches = {
        placement: FrameSearch(
            summarise_blocks(track),
            model.postures[placement],
            placement,
            mirror_flags[placement],
        )
        for placement, track in tracks.items()
    }
    oriented_tracks = {
        placement: reorient_track(track, searches[placement].usual_frame)
        for placement, track in tracks.items()
    }
    is_familiar = _compute_distance_ratio(model, oriented_tracks) < _MAX_DISTANCE_RATIO
    for placement, search in searches.items():
        if is_familiar and search.axis_gain < _MAX_AXIS_GAIN:
            continue
        frames = search.propose_frames()
        scores = search.score_frames(frames) - _compute_misfits(
            model, placement, tracks[placement], frames
        )
        scores[0] += _USUAL_FRAME_MARGIN
        oriented_tracks[placement] = reorient_track(
            tracks[placement], frames[scores.argmax()]
        )
    return oriented_tracks


def _sample_ticks(model: ActivityModel, tracks: TracksByPlacement) -> Ints:
    ticks_us = compute_ticks(tracks, model.window_config)
    return ticks_us[sample_indices(len(ticks_us), _TICK_COUNT)]


def _compute_distance_ratio(model: ActivityModel, tracks: TracksByPlacement) -> float:
    features = extract_features(
        tracks, _sample_ticks(model, tracks), model.window_config
    )
    ratios = (
        model.predict(features).prototype_distance
        / model.calibrations[0].distance_limits
    )
    return float(ratios.min(axis=1).mean())


def _compute_misfits(
    model: ActivityModel, placement: Placement, track: ImuTrack, frames: Floats
) -> Floats:
    """Return how far `track` alone is from the training data in each of `frames`."""
    ticks_us = _sample_ticks(model, {placement: track})
    prediction = model.predict(
        np.vstack(
            [
                extract_features(
                    {placement: reorient_track(track, frame)},
                    ticks_us,
                    model.window_config,
                )
                for frame in frames
            ]
        )
    )
    misfits: Floats = _NOVELTY_WEIGHT * np.log(prediction.novelty + 1e-3)
    misfits += _DISTANCE_WEIGHT * np.log(
        prediction.prototype_distance.min(axis=1) + 1e-3
    )
    mean_misfits: Floats = misfits.reshape(len(frames), -1).mean(axis=1)
    return mean_misfits
