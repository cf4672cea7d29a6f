"""The dual-graph model of rooms and activities.

It implements "A Dual-Graph Framework for Modelling and Analysis of Movements and
Activities".

States are probability vectors: `x` over R rooms and `a` over A activities. Entry (i, j)
of a graph's matrix is the edge from i to j.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from carelens.core.arrays import Doubles


@dataclass(frozen=True, eq=False)
class RoomGraph:
    """Rooms joined by doors.

    `adjacency` is symmetric, (R, R); `dwell_probability` has shape (R,).
    """

    adjacency: Doubles
    dwell_probability: Doubles

    @cached_property
    def movement_matrix(self) -> Doubles:
        """The transition matrix P. A room with no door is an absorbing state."""
        dwell_probability = self.dwell_probability[:, None]
        return dwell_probability * np.eye(len(dwell_probability)) + (
            1 - dwell_probability
        ) * build_transition_matrix(self.adjacency)

    def compute_heat_kernel(self, tau: float, *, normalised: bool = False) -> Doubles:
        """Return exp(-tau L).

        With `normalised`, the kernel does not preserve a vector's sum.
        """
        degree = self.adjacency.sum(axis=1)
        laplacian = np.diag(degree) - self.adjacency
        if normalised:
            scale = np.sqrt(np.where(degree > 0, degree, 1))
            laplacian = laplacian / np.outer(scale, scale)
        eigenvalues, eigenvectors = np.linalg.eigh(laplacian)
        return np.asarray(eigenvectors * np.exp(-tau * eigenvalues) @ eigenvectors.T)


@dataclass(frozen=True, eq=False)
class DualGraph:
    """`activities` is M, (A, A). `mapping` is B, (R, A), with columns that sum to 1."""

    rooms: RoomGraph
    activities: Doubles
    mapping: Doubles

    def predict_rooms(self, a: Doubles) -> Doubles:
        expected = self.mapping @ a
        return np.asarray(expected / expected.sum(axis=0))

    def predict_next_state(
        self, a: Doubles, x: Doubles, *, coupling: float, feedback: float = 0
    ) -> tuple[Doubles, Doubles]:
        """Return the next `a` and `x`. `coupling` is lambda and `feedback` is gamma.

        The paper does not specify C. Here C maps each room to the activities that
        `mapping` assigns to it.
        """
        inferred_activities = build_room_mapping(self.mapping.T) @ x
        a = (1 - feedback) * self.activities.T @ a + feedback * inferred_activities
        propagated_rooms = self.rooms.movement_matrix.T @ x
        return a, (1 - coupling) * propagated_rooms + coupling * self.predict_rooms(a)

    def compute_semantic_error(self, filtered_rooms: Doubles, a: Doubles) -> Doubles:
        """Return the error vector whose norm is the semantic residual."""
        return filtered_rooms - self.predict_rooms(a)

    def compute_movement_error(
        self, filtered_rooms: Doubles, previous_x: Doubles
    ) -> Doubles:
        """Return the error vector whose norm is the movement residual."""
        return filtered_rooms - self.rooms.movement_matrix.T @ previous_x


def build_transition_matrix(weights: Doubles) -> Doubles:
    """Scale each row of `weights` to sum to 1. An all-zero row becomes a self-loop."""
    weights = weights + np.diag(weights.sum(axis=1) == 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def build_activity_matrix(
    directed: Doubles, undirected: Doubles, *, beta: float, persistence: float = 0
) -> Doubles:
    """Return the activity transition matrix M.

    As in the paper's worked example, the weights are fused first and then normalised.
    """
    fused_weights = beta * directed + (1 - beta) * undirected
    return build_transition_matrix(
        fused_weights + persistence * np.eye(len(fused_weights))
    )


def build_room_mapping(weights: Doubles) -> Doubles:
    """Return B, shape (R, A), from configured weights or activity counts per room.

    An activity whose weights are all zero gets a uniform distribution over rooms.
    """
    weights = weights + (weights.sum(axis=0) == 0)
    return np.asarray(weights / weights.sum(axis=0))


def compute_signed_fractions(error: Doubles) -> Doubles:
    """Return each room's signed fraction of the squared norm of `error`.

    It is positive where occupancy was higher than expected.
    """
    squared_norm = error @ error
    return (
        error * np.abs(error) / squared_norm
        if squared_norm > 0
        else np.zeros_like(error)
    )
