from dataclasses import replace

import numpy as np
import pytest

from carelens.engines.weakness import graph
from carelens.engines.weakness.classifiers import LabelledWindows, fit_network
from carelens.engines.weakness.features import extract_window_features
from carelens.engines.weakness.network import BIN_COUNT, BayesianNetwork
from carelens.engines.weakness.presence import find_presence
from carelens.engines.weakness.scoring import fit_resident_network
from harness.motion import LONDON, simulate_motion_log


@pytest.fixture(scope="module")
def labelled_windows():
    samples = simulate_motion_log(range(4), step_s=2, labelled=True)
    return extract_window_features(find_presence(samples), LONDON)


@pytest.fixture(scope="module")
def unlabelled_windows(labelled_windows):
    return replace(labelled_windows, activity=np.full(len(labelled_windows), ""))


@pytest.fixture(scope="module")
def two_state_network(labelled_windows):
    is_weak = np.arange(len(labelled_windows)) < 150
    examples = LabelledWindows(
        labelled_windows,
        tuple(np.unique(labelled_windows.activity)),
        1 * is_weak,
        is_weak,
    )
    return fit_network(examples, ["motion", "speed_moving", "pause_5_10"])


@pytest.mark.parametrize("is_activity_observed", [True, False])
def test_vectorised_inference_agrees_with_pgmpy(
    two_state_network, labelled_windows, unlabelled_windows, is_activity_observed
):
    network = two_state_network
    windows = (
        labelled_windows if is_activity_observed else unlabelled_windows
    ).select_rows(np.arange(0, 300, 15))
    windows.features["speed_moving"][::3] = np.nan
    inference = graph.VariableElimination(graph.to_pgmpy_model(network))
    states, posterior = (
        network.environment.encode_states(windows),
        network.compute_posterior(windows),
    )

    for row, bins in enumerate(network.compute_bins(windows)):
        observations = {
            feature: bin_index
            for feature, bin_index in zip(network.features, bins, strict=True)
            if bin_index < BIN_COUNT
        }
        observations[graph.ENVIRONMENT] = states[row]
        if is_activity_observed:
            observations[graph.ACTIVITY] = network.activities.index(
                windows.activity[row]
            )
        expected = inference.query([graph.HEALTH], observations).values
        assert posterior[row].sum(axis=1) == pytest.approx(expected)


def test_the_evidence_of_single_features_adds_up_to_the_posterior(
    two_state_network, labelled_windows
):
    normal, weak = (
        two_state_network.compute_posterior(labelled_windows).sum(axis=2)
        / two_state_network.p_health
    ).T

    assert two_state_network.compute_log_odds(labelled_windows).sum(
        axis=0
    ) == pytest.approx(np.log(weak / normal))


def test_the_papers_score_agrees_with_pgmpy(unlabelled_windows):
    network, window = (
        fit_resident_network(unlabelled_windows),
        unlabelled_windows.select_rows(np.array([40])),
    )
    inference = graph.VariableElimination(graph.to_pgmpy_model(network))
    evidence = {graph.ENVIRONMENT: network.environment.encode_states(window)[0]}
    observations = dict(
        zip(network.features, network.compute_bins(window)[0], strict=True)
    )

    joint = inference.query(list(observations), evidence).get_value(**observations)

    assert network.compute_log_likelihood(window) == pytest.approx([np.log(joint)])


def test_latent_states_keep_napping_apart_from_eating(
    labelled_windows, unlabelled_windows
):
    states = (
        fit_resident_network(unlabelled_windows)
        .compute_posterior(unlabelled_windows)[:, 0]
        .argmax(axis=1)
    )

    assert np.mean(states[labelled_windows.activity == "nap"] == 0) > 0.9
    assert np.mean(states[labelled_windows.activity == "eat"] == 3) > 0.9


def test_a_logs_activity_labels_are_retained_and_round_trip_through_bytes(
    labelled_windows, unlabelled_windows
):
    network = fit_resident_network(labelled_windows)
    restored = BayesianNetwork.from_bytes(network.to_bytes())

    assert set(restored.activities) == {"read", "computer", "eat", "nap", "watch"}
    assert (
        restored.compute_posterior(unlabelled_windows)
        == network.compute_posterior(unlabelled_windows)
    ).all()
