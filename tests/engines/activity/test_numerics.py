import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carelens.core import intervals
from carelens.core.clock import SECOND_US
from carelens.core.samples import Samples
from carelens.core.streams import Placement
from carelens.engines.activity.calibration import Calibration, merge_calibrations
from carelens.engines.activity.clocks import synchronise_clocks
from carelens.engines.activity.decoding import HsmmParameters
from carelens.engines.activity.features import (
    choose_window_config,
    compute_ticks,
    extract_features,
)
from carelens.engines.activity.fitting import compute_subject_offsets
from carelens.engines.activity.network import fit_network, initialise_network
from carelens.engines.activity.non_wear_detection import detect_mechanical_motion
from carelens.engines.activity.tracks import ImuTrack, read_tracks
from tests.engines.activity.simulated_data import (
    START_US,
    shift_vest_clock,
    simulate_caregiver,
)

interval_sets = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40))).map(
    lambda pairs: np.array(pairs, np.int64).reshape(-1, 2)
)


def to_instant_set(pairs):
    return {instant for start, end in pairs for instant in range(start, end)}


@given(interval_sets, interval_sets)
def test_intervals_behave_as_sets_of_instants(first, second):
    a, b = intervals.compute_union(first), intervals.compute_union(second)
    assert to_instant_set(intervals.compute_union(first, second)) == to_instant_set(
        first
    ) | to_instant_set(second)
    assert to_instant_set(intervals.compute_intersection(a, b)) == to_instant_set(
        a
    ) & to_instant_set(b)
    assert to_instant_set(intervals.compute_complement(a, 5, 30)) == set(
        range(5, 30)
    ) - to_instant_set(a)
    assert round(intervals.sum_seconds(a) * SECOND_US) == len(to_instant_set(first))


@given(st.integers(1, 200), st.floats(0, 400), st.sampled_from([5, 25]))
def test_features_are_finite_for_any_length_and_size_of_signal(count, size, rate_hz):
    placement = Placement.CHEST
    window_config = choose_window_config(
        rate_hz, 30, ((placement, "acc"), (placement, "gyro"))
    )
    values = np.random.default_rng(count).uniform(-size, size, (count, 6))
    tracks = {
        placement: ImuTrack(
            np.arange(count) * window_config.step_us, values.astype(np.float32)
        )
    }
    assert np.isfinite(
        extract_features(tracks, compute_ticks(tracks, window_config), window_config)[0]
    ).all()


@given(st.integers(0, 1000), st.integers(2, 5), st.integers(1, 30))
def test_smoothing_equals_the_plain_forward_backward_pass(seed, labels, count):
    rng = np.random.default_rng(seed)
    label_transitions = (1 - np.eye(labels)) * rng.uniform(0.1, 1, (labels, labels))
    label_transitions /= label_transitions.sum(axis=1, keepdims=True)
    hsmm = HsmmParameters(
        rng.uniform(4, 30, labels), label_transitions, np.ones(labels), 0.5
    )
    probabilities = rng.dirichlet(np.ones(labels), count).astype(np.float32)

    exit_probabilities = np.repeat(3 / hsmm.bout_ticks, 3)
    successors = np.kron(np.eye(labels), np.eye(3, k=1)) + np.kron(
        label_transitions, np.eye(3, k=-2)
    )
    transition_matrix = (
        np.diag(1 - exit_probabilities) + exit_probabilities[:, None] * successors
    )
    likelihood = np.repeat((probabilities + 1e-3) ** 0.5, 3, axis=1)
    forward, backward = [np.ones(3 * labels)], [np.ones(3 * labels)]
    for forward_likelihood, backward_likelihood in zip(
        likelihood, likelihood[::-1], strict=True
    ):
        forward.append(forward[-1] @ transition_matrix * forward_likelihood)
        backward.append(transition_matrix @ (backward_likelihood * backward[-1]))
    joint = (np.array(forward[1:]) * backward[-2::-1]).reshape(count, labels, 3).sum(2)
    expected = joint / joint.sum(axis=1, keepdims=True)
    assert hsmm.smooth_probabilities(probabilities) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seconds", [0, 2.4, -7, 95])
def test_a_vest_is_set_to_the_watches_clock(seconds):
    tracks, has_clock_conflict = synchronise_clocks(
        read_tracks(shift_vest_clock(simulate_caregiver(), seconds))
    )
    assert not has_clock_conflict
    for track in tracks.values():
        assert abs(track.time_us[0] - START_US) <= 0.3 * SECOND_US


def test_samples_with_equal_timestamps_are_spread_and_all_retained():
    numbers = {f"chest_acc_{axis}": np.arange(6, dtype=np.float32) for axis in "xyz"}
    samples = Samples(np.array([0, 0, 0, 30, 30, 30]) * 1000, numbers)
    track = read_tracks(samples)[Placement.CHEST]
    assert track.time_us.tolist() == [0, 10_000, 20_000, 30_000, 40_000, 50_000]


def test_personal_thresholds_are_never_looser_than_those_of_a_reliable_pool():
    # The four labels: enrolled and reliable in the pool; enrolled but unreliable in the
    # pool; not enrolled; absent from the pool.
    personal_calibration = Calibration(
        np.array([1, 1, 0, 1.0]), np.full(4, 0.1), np.full((4, 4), 0.6), np.ones(4), 1
    )
    pool_calibration = Calibration(
        np.array([0.9, 0.2, 0.8]), np.full(3, 0.03), np.full((4, 3), 0.9), np.ones(3), 2
    )
    is_in_pool, is_enrolled = np.array([[1, 1, 1, 0], [1, 1, 0, 1]], bool)
    combined = merge_calibrations(
        personal_calibration, pool_calibration, is_in_pool, is_enrolled
    )
    assert combined.f1.tolist() == [1, 1, 0.8, 1]
    assert combined.possible_thresholds.tolist() == [0.03, 0.1, 0.03, 0.1]
    assert combined.confident_thresholds[0].tolist() == [0.9, 0.6, 0.9, 0.6]


def test_time_far_from_any_gravity_reading_is_missing():
    seconds = np.arange(600) / 10
    is_gap = (seconds > 20) & (seconds < 40)
    gravity = np.where(is_gap | (np.arange(600) % 2 == 1), np.nan, 5).astype(np.float32)
    numbers = {f"chest_gravity_{axis}": gravity for axis in "xyz"}
    numbers |= {f"chest_linear_{axis}": np.ones(600, np.float32) for axis in "xyz"}

    track = read_tracks(Samples(np.arange(600) * 100_000, numbers))[Placement.CHEST]

    assert (track.to_intervals(100_000) / SECOND_US).tolist() == [[0, 21.1], [39, 60]]
    assert (track.values[:, :3] == 6).all()


def test_the_network_ignores_offsets_between_subjects():
    """The first input separates the labels best, but has a per-subject offset."""
    rng = np.random.default_rng(0)
    labels, subject_ids = rng.integers(2, size=(2, 2000))
    inputs = (2 * labels[:, None] - 1 + rng.normal(0, [0.05, 0.6], (2000, 2))).astype(
        np.float32
    )
    inputs[:, 0] += 1.6 * subject_ids - 0.8

    def compute_held_out_accuracy(subject_ids):
        network = fit_network(
            initialise_network(2, 2, rng),
            inputs,
            labels,
            np.ones(2000, np.float32),
            outage_masks=np.ones((1, 2), np.float32),
            subject_offsets=compute_subject_offsets(inputs, labels, subject_ids),
            step_count=300,
            rng=rng,
        )
        predictions = network.compute_logits(
            network.compute_activations(held_out_inputs)
        ).argmax(axis=1)
        return (predictions == labels).mean()

    held_out_inputs = np.column_stack([2 * labels + 0.5, inputs[:, 1]])
    assert (
        compute_held_out_accuracy(subject_ids)
        > compute_held_out_accuracy(0 * subject_ids) + 0.05
    )


@pytest.mark.parametrize("frequency_hz", [1, 2.3, 4])
def test_a_shaker_is_mechanical_motion_and_rhythmic_work_is_not(frequency_hz):
    time_us = np.arange(1200) * SECOND_US // 10
    values = np.random.default_rng(0).normal(5.7, 0.2, (1200, 6)).astype(np.float32)
    values[:, 0] += 3 * np.sin(2 * np.pi * frequency_hz * time_us / SECOND_US)
    work = read_tracks(simulate_caregiver([("thumping_legs", 120)]))

    assert (
        intervals.sum_seconds(detect_mechanical_motion(ImuTrack(time_us, values)))
        == 120
    )
    assert not len(detect_mechanical_motion(work[Placement.RIGHT_WRIST]))
