"""Convert Kinect rows to continuous bodies: separate people and fill short gaps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from carelens.core.arrays import Doubles, Ints
from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples
from carelens.core.streams import JOINTS, SKELETON_CHANNELS
from carelens.engines.mobility import skeleton as sk
from carelens.engines.mobility.skeleton import Body, UnusableRecordingError

MAX_DURATION_S = 600
MAX_ROWS = 250_000  # Enough for ten minutes of six bodies at 60 Hz.
MIN_TRACK_S = 1.0
MIN_RATE_HZ = 9
# A longer tracking gap could hide a whole step or a stumble, so it is not interpolated.
MAX_GAP_S = 1.0
# Between frames, a trunk moves at most JITTER_M plus the distance at MAX_SPEED_M_S.
JITTER_M = 0.45
MAX_SPEED_M_S = 2.0
MAX_JUMP_M = 1.0
MAX_BODIES = 12
REQUIRED_JOINTS = [*sk.TRUNK, *sk.SHOULDERS, *sk.HIPS, *sk.KNEES, *sk.ANKLES]
# A joint that was never tracked takes its parent's position. Joints nearest to the
# trunk come first.
_FALLBACK_JOINTS = {
    "Neck": "SpineShoulder",
    "Head": "Neck",
    **{
        f"{joint}{side}": f"{parent}{side}"
        for side in ("Left", "Right")
        for joint, parent in (
            ("Elbow", "Shoulder"),
            ("Wrist", "Elbow"),
            ("Hand", "Wrist"),
            ("HandTip", "Hand"),
            ("Thumb", "Hand"),
            ("Foot", "Ankle"),
        )
    },
}


@dataclass(frozen=True, eq=False)
class BodyTracks:
    """The continuous tracks of a recording, one person each, longest first.

    `first_gap_s` is the start and end of the first gap over MAX_GAP_S in which nobody
    was tracked.
    """

    bodies: list[Body]
    first_gap_s: tuple[float, float] | None


def track_bodies(samples: Samples) -> BodyTracks:
    if not len(samples):
        raise UnusableRecordingError("The recording is empty. Record the task again.")
    time_s = (samples.time_us - samples.time_us[0]) / SECOND_US
    if time_s[-1] > MAX_DURATION_S or len(samples) > MAX_ROWS:
        raise UnusableRecordingError(
            f"The recording is longer than {MAX_DURATION_S // 60} minutes. Record one "
            "task a file, and check that its times are in seconds."
        )
    positions = _read_positions(samples)
    rows = _find_valid_trunk_rows(positions)
    body_ids = samples.texts.get("body", np.full(len(samples), "", object))
    centres = positions[:, sk.TRUNK].mean(axis=1)
    tracks = [
        track
        for track in _link_tracks(rows, time_s, centres, body_ids)
        if time_s[track[-1]] - time_s[track[0]] >= MIN_TRACK_S
    ]
    tracks = _join_broken_tracks(tracks, time_s, positions)
    if not tracks:
        raise UnusableRecordingError(
            "Nobody was tracked for a whole second. Start recording before the task, "
            "with the whole person in view."
        )
    tracks = sorted(tracks, key=len, reverse=True)[:MAX_BODIES]
    bodies = [_resample_track(time_s[track], positions[track]) for track in tracks]
    tracked_times_s = np.sort(time_s[np.concatenate(tracks)])
    gap_indices = np.flatnonzero(np.diff(tracked_times_s) > MAX_GAP_S)
    first_gap_s = (
        (tracked_times_s[gap_indices[0]], tracked_times_s[gap_indices[0] + 1])
        if len(gap_indices)
        else None
    )
    return BodyTracks(bodies, first_gap_s)


def _read_positions(samples: Samples) -> Doubles:
    missing_column = np.full(len(samples), np.nan, np.float32)
    columns = [samples.numbers.get(name, missing_column) for name in SKELETON_CHANNELS]
    positions = np.stack(columns, axis=1).astype(float).reshape(len(samples), -1, 3)
    # Recorders write an untracked joint as three zeros.
    positions[(positions == 0).all(axis=2) | np.isnan(positions).any(axis=2)] = np.nan
    for joint in REQUIRED_JOINTS:
        if np.isnan(positions[:, joint]).all():
            raise UnusableRecordingError(
                f"{JOINTS[joint]} was never tracked. Record again with the whole "
                "person in view, and save all joints."
            )
    return positions


def _find_valid_trunk_rows(positions: Doubles) -> Ints:
    trunk_m = sk.compute_norm(positions[:, sk.CHEST] - positions[:, sk.PELVIS])
    has_trunk = np.isfinite(positions[:, sk.TRUNK]).all(axis=(1, 2))
    if (
        has_trunk.any()
        and not 0.2 < (median_trunk_length := np.median(trunk_m[has_trunk])) < 1
    ):
        raise UnusableRecordingError(
            f"The trunk is {median_trunk_length:.3g} long, so "
            "positions are not in metres. Save the "
            "recording in metres."
        )
    return np.flatnonzero(has_trunk & (trunk_m > 0.15) & (trunk_m < 1))


def _link_tracks(
    rows: Ints, time_s: Doubles, centres: Doubles, body_ids: NDArray[np.object_]
) -> list[list[int]]:
    """Assign each of `rows` to the track that it continues, or to a new track.

    A matching body id takes priority. Otherwise the nearest position decides, because a
    Kinect assigns a new id to a person after losing tracking.
    """
    tracks: list[list[int]] = []
    active_tracks: list[list[int]] = []
    for frame_rows in np.split(rows, np.flatnonzero(np.diff(time_s[rows])) + 1):
        if not len(frame_rows):
            continue
        frame_time_s, frame_rows = time_s[frame_rows[0]], frame_rows[:MAX_BODIES]
        active_tracks = [
            track
            for track in active_tracks
            if frame_time_s - time_s[track[-1]] <= MAX_GAP_S
        ]
        candidate_links = []
        for track_index, track in enumerate(active_tracks):
            last_row = track[-1]
            max_distance_m = JITTER_M + MAX_SPEED_M_S * (
                frame_time_s - time_s[last_row]
            )
            candidate_links += [
                (body_ids[row] != body_ids[last_row], distance_m, track_index, row)
                for row, distance_m in zip(
                    frame_rows,
                    sk.compute_norm(centres[frame_rows] - centres[last_row]),
                    strict=True,
                )
                if distance_m < max_distance_m
            ]
        unassigned_rows = list(frame_rows)
        for _, _, track_index, row in sorted(candidate_links):
            if (
                row in unassigned_rows
                and time_s[active_tracks[track_index][-1]] < frame_time_s
            ):
                active_tracks[track_index].append(row)
                unassigned_rows.remove(row)
        new_tracks = [
            [row]
            for row in unassigned_rows
            if not _is_duplicate_row(row, frame_rows, centres)
            and len(active_tracks) < MAX_BODIES
        ]
        active_tracks += new_tracks
        tracks += new_tracks
    return tracks


def _join_broken_tracks(
    tracks: list[list[int]], time_s: Doubles, positions: Doubles
) -> list[list[int]]:
    """Join a track to one of a similar body that has just ended nearby.

    A recorder that drops frames without a gap in its times makes the body jump.
    """
    trunk_m = sk.compute_norm(positions[:, sk.CHEST] - positions[:, sk.PELVIS])
    joined_tracks: list[list[int]] = []
    for track in tracks:
        for earlier in joined_tracks[-MAX_BODIES:]:
            jump = positions[track[0], sk.PELVIS] - positions[earlier[-1], sk.PELVIS]
            if (
                0 < time_s[track[0]] - time_s[earlier[-1]] <= MAX_GAP_S
                and sk.compute_norm(jump) <= MAX_JUMP_M
                and np.isclose(
                    np.median(trunk_m[track]), np.median(trunk_m[earlier]), rtol=0.25
                )
            ):
                earlier += track
                break
        else:
            joined_tracks.append(track)
    return joined_tracks


def _is_duplicate_row(row: int, frame_rows: Ints, centres: Doubles) -> bool:
    """Return whether an earlier row of `frame_rows` is within 0.1 m of `row`."""
    return bool(
        (
            sk.compute_norm(centres[frame_rows[frame_rows < row]] - centres[row]) < 0.1
        ).any()
    )


def _resample_track(time_s: Doubles, positions: Doubles) -> Body:
    step_s = float(np.median(np.diff(time_s)))
    if step_s > 1 / MIN_RATE_HZ:
        raise UnusableRecordingError(
            f"The recording has {1 / step_s:.1f} frames a second, too few to follow "
            "steps. Record at 15 or more."
        )
    frame_count = round((time_s[-1] - time_s[0]) * sk.RATE_HZ) + 1
    grid_s = time_s[0] + np.arange(frame_count) / sk.RATE_HZ
    resampled_positions = np.zeros((frame_count, len(JOINTS), 3))
    is_tracked = np.zeros((frame_count, len(JOINTS)), bool)
    pelvis = positions[:, sk.PELVIS]
    resampled_pelvis = _interpolate_points(grid_s, time_s, pelvis)
    for joint in range(len(JOINTS)):
        is_valid = sk.compute_norm(positions[:, joint] - pelvis) < 1.5
        resampled_positions[:, joint] = resampled_pelvis
        if is_valid.any():
            # Interpolate relative to the pelvis, so that an untracked limb moves with
            # the body.
            offsets = positions[is_valid, joint] - pelvis[is_valid]
            resampled_positions[:, joint] += _interpolate_points(
                grid_s, time_s[is_valid], offsets
            )
            is_tracked[:, joint] = (
                _compute_nearest_offsets_s(grid_s, time_s[is_valid]) < 1.6 * step_s
            )
    for name, parent in _FALLBACK_JOINTS.items():
        joint, fallback_joint = sk.get_joint_indices(name, parent)
        if not is_tracked[:, joint].any():
            resampled_positions[:, joint] = resampled_positions[:, fallback_joint]
    return Body(_remove_spikes(resampled_positions), is_tracked, float(time_s[0]))


def _interpolate_points(grid_s: Doubles, time_s: Doubles, points: Doubles) -> Doubles:
    return np.column_stack([np.interp(grid_s, time_s, axis) for axis in points.T])


def _compute_nearest_offsets_s(grid_s: Doubles, time_s: Doubles) -> Doubles:
    next_indices = np.searchsorted(time_s, grid_s)
    padded_times_s = np.concatenate([[-np.inf], time_s, [np.inf]])
    offsets_s: Doubles = np.minimum(
        grid_s - padded_times_s[next_indices], padded_times_s[next_indices + 1] - grid_s
    )
    return offsets_s


def _remove_spikes(positions: Doubles) -> Doubles:
    padded_positions = np.pad(positions, [(2, 2), (0, 0), (0, 0)], mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded_positions, 5, axis=0)
    return sk.smooth_gaussian(np.sort(windows, axis=-1)[..., 2], 0.03)
