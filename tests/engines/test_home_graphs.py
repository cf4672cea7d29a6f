import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from carelens.engines.home import graphs
from carelens.engines.home.graphs import DualGraph, RoomGraph

FRACTION, SEED = st.floats(0, 1), st.integers(0, 2**32 - 1)


def make_random_graph(rng, beta=0.6):
    """Return a sparse graph: rooms may lack doors, and activities successors."""
    room_count, activity_count = rng.integers(1, 8), rng.integers(1, 12)

    def make_sparse_matrix(*shape):
        return rng.random(shape) * (rng.random(shape) < 0.3)

    doors, similarity = (
        np.triu(make_sparse_matrix(room_count, room_count) > 0, 1),
        make_sparse_matrix(activity_count, activity_count),
    )
    return DualGraph(
        RoomGraph((doors | doors.T).astype(float), rng.random(room_count)),
        graphs.build_activity_matrix(
            make_sparse_matrix(activity_count, activity_count),
            similarity + similarity.T,
            beta=beta,
        ),
        graphs.build_room_mapping(make_sparse_matrix(room_count, activity_count)),
    )


def test_the_papers_worked_example():
    doors = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], float)
    directed, undirected = np.zeros((2, 6, 6))
    directed[0, [1, 2]] = undirected[0, 1] = undirected[1, 0] = 1
    graph = DualGraph(
        RoomGraph(doors, np.full(3, 0.6)),
        graphs.build_activity_matrix(directed, undirected, beta=0.7),
        graphs.build_room_mapping(np.repeat(np.eye(3), 2, axis=1)),
    )

    a, x = graph.predict_next_state(np.eye(6)[0], np.eye(3)[0], coupling=0)

    assert graph.rooms.movement_matrix[1] == pytest.approx([0.2, 0.6, 0.2])
    assert x == pytest.approx([0.6, 0.4, 0])
    assert a == pytest.approx([0, 0.588, 0.412, 0, 0, 0], abs=5e-4)
    assert np.linalg.norm(graph.compute_semantic_error(x, a)) == pytest.approx(
        0.017, abs=5e-4
    )
    bedroom_error = graph.compute_semantic_error(np.eye(3)[2], a)
    assert np.linalg.norm(bedroom_error) == pytest.approx(1.231, abs=5e-4)
    error_fractions = graphs.compute_signed_fractions(bedroom_error)
    assert error_fractions == pytest.approx([-0.228, -0.112, 0.660], abs=5e-4)
    assert graph.compute_movement_error(x, np.eye(3)[0]) == pytest.approx([0, 0, 0])


@given(SEED, FRACTION, FRACTION, FRACTION)
def test_total_probability_is_conserved(seed, beta, coupling, feedback):
    rng = np.random.default_rng(seed)
    graph = make_random_graph(rng, beta)
    x, a = (rng.dirichlet(np.ones(size)) for size in graph.mapping.shape)

    for _ in range(20):
        a, x = graph.predict_next_state(a, x, coupling=coupling, feedback=feedback)

    for state in (a, x, graph.rooms.compute_heat_kernel(0.6) @ x):
        assert state.sum() == pytest.approx(1)
        assert state.min() > -1e-12


@given(SEED, st.floats(0.01, 5))
def test_both_heat_kernels_are_matrix_exponentials(seed, tau):
    rooms = make_random_graph(np.random.default_rng(seed)).rooms
    degree = np.diag(rooms.adjacency.sum(axis=1))
    scale = np.linalg.pinv(np.sqrt(degree))

    assert rooms.compute_heat_kernel(tau) == pytest.approx(
        expm(-tau * (degree - rooms.adjacency))
    )
    normalised = expm(-tau * scale @ (degree - rooms.adjacency) @ scale)
    assert rooms.compute_heat_kernel(tau, normalised=True) == pytest.approx(normalised)


def test_full_gains_leave_only_the_other_layer():
    two_rooms = RoomGraph(1 - np.eye(2), np.full(2, 0.5))
    graph = DualGraph(two_rooms, np.eye(2), np.eye(2))
    first, second = np.eye(2)

    assert graph.predict_next_state(first, second, coupling=1)[1] == pytest.approx(
        first
    )
    assert graph.predict_next_state(first, second, coupling=0, feedback=1)[
        0
    ] == pytest.approx(second)
