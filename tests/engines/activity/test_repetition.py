import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from carelens.core.streams import Placement
from carelens.engines.activity.repetition import (
    MovementSignal,
    group_candidates,
    has_loop,
    is_copy,
)
from carelens.engines.activity.tracks import ImuTrack, read_tracks
from tests.engines.activity.simulated_data import (
    TASKS,
    loop_samples,
    simulate_caregiver,
)


def read_watch(samples):
    return read_tracks(samples)[Placement.RIGHT_WRIST]


def count_copies(track, source_track):
    signal, source = MovementSignal(track), MovementSignal(source_track)
    time_by_key = dict(source.stored_fingerprints.list_pairs())
    return sum(
        is_copy(signal, time_us, source, time_by_key[key])
        for key, time_us in signal.query_fingerprints.list_pairs()
        if key in time_by_key
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_copy_is_found_when_shifted_trimmed_rotated_and_noisy(seed):
    rng, script = np.random.default_rng(seed), [(TASKS[seed % 4], 120)]
    source = read_watch(simulate_caregiver(script, seed=seed, rate_hz=25))
    part = source.select_rows(slice(rng.integers(500), -rng.integers(1, 500)))
    values = Rotation.random(rng=rng).apply(part.values[:, :3].astype(float))
    copy = ImuTrack(part.time_us + rng.integers(10**12), rng.normal(values, 0.05))
    other = read_watch(simulate_caregiver(script, seed=seed + 100, rate_hz=25))

    assert count_copies(copy, source) > 0
    assert count_copies(other, source) == 0


@pytest.mark.parametrize("clip_s", [1, 2, 5, 13, 50])
@pytest.mark.parametrize("task", TASKS[:2])
def test_a_looped_clip_is_found_and_rhythmic_work_is_not(task, clip_s):
    looped = loop_samples(simulate_caregiver([(task, clip_s)]), 120 // clip_s)
    genuine = simulate_caregiver([(task, 120)], seed=clip_s)

    assert has_loop(MovementSignal(read_watch(looped)))
    assert not has_loop(MovementSignal(read_watch(genuine)))


@pytest.mark.parametrize("row_count", [1, 2, 600])
def test_a_constant_or_tiny_track_is_no_loop(row_count):
    track = ImuTrack(
        np.arange(row_count) * 200_000, np.full((row_count, 6), 5.7, np.float32)
    )
    assert not has_loop(MovementSignal(track))


def test_repeated_rides_in_a_lift_are_no_loop():
    time_s = np.arange(3000) / 10
    values = np.random.default_rng(0).normal(0, 0.02, (3000, 6))
    values[:, 2] += 9.81 + np.sin(2 * np.pi * time_s / 14) ** 15
    assert not has_loop(MovementSignal(ImuTrack(np.arange(3000) * 100_000, values)))


def test_one_specific_match_outranks_hundreds_from_plain_bursts():
    plain = [
        ("other", time_s * 10**6, (day * 86_400 + time_s) * 10**6)
        for day in range(1, 200)
        for time_s in (0, 10)
    ]
    specific = ("source", 60 * 10**6, 10**15)

    best, *others = group_candidates([*plain, specific])

    assert best == [specific]
    assert others == [plain[0:2], plain[2:4]]


def test_a_resting_arm_that_changes_its_posture_is_no_loop():
    rng = np.random.default_rng(0)
    postures = np.tile([[0, 0, 9.81], [0, 9.81, 0]], (20, 1))
    values = rng.normal(np.repeat(postures, 25 * 40, axis=0), 0.05)
    track = ImuTrack(np.arange(len(values)) * 40_000, values)

    assert not has_loop(MovementSignal(track))
