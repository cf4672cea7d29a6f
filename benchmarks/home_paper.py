"""The paper's simulation: its sweeps of beta and lambda, and its anomaly detector.

    python benchmarks/home_paper.py

Rooms, doors, activities and gains are the paper's. It does not print its activity
weights or the size of its anomalies, so those are ours. Simulated data proves no
accuracy.
"""

import argparse
from dataclasses import dataclass
from itertools import pairwise, permutations

import numpy as np
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from carelens.core.arrays import Doubles
from carelens.engines.home import graphs
from carelens.engines.home.graphs import DualGraph, RoomGraph

ACTIVITIES_BY_ROOM = {
    "kitchen": ("prepare meal", "clean dishes", "make tea"),
    "dining": ("eat", "read mail"),
    "living": ("watch television", "read a book", "rest"),
    "bedroom": ("sleep", "dress"),
    "bathroom": ("brush teeth", "bathe"),
    "patio": ("sit outside", "water plants"),
}
DOORS = (0, 1), (0, 4), (1, 2), (2, 3), (2, 5), (3, 4)
DAILY_SEQUENCE = (
    "sleep, brush teeth, bathe, dress, prepare meal, eat, clean dishes, make tea, "
    "read mail, water plants, sit outside, read a book, watch television, rest, sleep"
)
STEP_COUNT, STAY_PROBABILITY, TAU = 120, 0.65, 0.6
ACTIVITY_NOISE, PROCESS_NOISE, SENSOR_NOISE = 0.01, 0.01, 0.015
ANOMALIES, ANOMALY_STEPS = ("conflict", "jump", "sensor"), 5


def build_home_graph(beta: float) -> DualGraph:
    names = [
        name
        for room_activities in ACTIVITIES_BY_ROOM.values()
        for name in room_activities
    ]
    doors = np.zeros((len(ACTIVITIES_BY_ROOM),) * 2)
    for a, b in DOORS:
        doors[a, b] = doors[b, a] = 1
    directed, undirected = np.zeros((2, len(names), len(names)))
    for a, b in pairwise(map(names.index, DAILY_SEQUENCE.split(", "))):
        directed[a, b] = 1
    for room_activities in ACTIVITIES_BY_ROOM.values():
        for a, b in permutations(map(names.index, room_activities), 2):
            undirected[a, b] = 1
    binary_mapping = np.array(
        [
            [name in room_activities for name in names]
            for room_activities in ACTIVITIES_BY_ROOM.values()
        ],
        float,
    )
    return DualGraph(
        RoomGraph(doors, np.full(len(ACTIVITIES_BY_ROOM), STAY_PROBABILITY)),
        graphs.build_activity_matrix(directed, undirected, beta=beta, persistence=0.5),
        graphs.build_room_mapping(binary_mapping + 0.1 * doors @ binary_mapping),
    )


@dataclass
class Simulation:
    rng: np.random.Generator
    beta: float = 0.6
    coupling: float = 0.5

    def simulate_residuals(self, anomaly: str = "") -> tuple[Doubles, Doubles]:
        """Return the residuals, shape (STEP_COUNT, 4), and the mask of abnormal steps.

        Columns 0 and 1 are the paper's residuals. Columns 2 and 3 filter the
        expectation as well as the observation, as Carelens does in real homes.
        """
        graph = build_home_graph(self.beta)
        kernel = graph.rooms.compute_heat_kernel(TAU)
        a = self.rng.dirichlet(np.ones(len(graph.activities)))
        x = graph.predict_rooms(a)
        abnormal = np.zeros(STEP_COUNT)
        first_abnormal_step = self.rng.integers(10, STEP_COUNT - ANOMALY_STEPS)
        abnormal[first_abnormal_step : first_abnormal_step + ANOMALY_STEPS] = bool(
            anomaly
        )
        residuals = []
        for is_abnormal in abnormal:
            previous_x = x
            a, x = graph.predict_next_state(a, x, coupling=self.coupling)
            a, x = self._add_noise(a, ACTIVITY_NOISE), self._add_noise(x, PROCESS_NOISE)
            reported_a, observed_x = a, self._add_noise(x, SENSOR_NOISE)
            if is_abnormal:
                reported_a, observed_x = self._inject_anomaly(
                    anomaly, graph, reported_a, observed_x
                )
            errors = (
                graph.compute_semantic_error(kernel @ observed_x, reported_a),
                graph.compute_movement_error(kernel @ observed_x, previous_x),
                kernel @ graph.compute_semantic_error(observed_x, reported_a),
                kernel @ graph.compute_movement_error(observed_x, previous_x),
            )
            residuals.append(np.linalg.norm(errors, axis=1))
        return np.array(residuals), abnormal

    def _inject_anomaly(
        self, anomaly: str, graph: DualGraph, a: Doubles, x: Doubles
    ) -> tuple[Doubles, Doubles]:
        doors, current_room = graph.rooms.adjacency, x.argmax()
        if anomaly == "sensor":
            return a, np.eye(len(x))[self.rng.integers(len(x))] * 0.8 + 0.2 * x
        distant_room = self.rng.choice(
            np.flatnonzero(doors[current_room] + np.eye(len(x))[current_room] == 0)
        )
        if anomaly == "jump":
            return a, np.eye(len(x))[distant_room]
        return np.eye(len(a))[graph.mapping[distant_room].argmax()], x

    def _add_noise(self, state: Doubles, noise_std: float) -> Doubles:
        state = np.maximum(state + self.rng.normal(0, noise_std, len(state)), 0)
        return np.asarray(state / state.sum())


def report_detection(simulation: Simulation) -> None:
    """Run the paper's experiment at five times its size, with thresholds from nominal
    runs.

    The paper's 99th percentile threshold flags 1% of nominal steps, which bounds its
    precision.
    """
    nominal = np.concatenate([simulation.simulate_residuals()[0] for _ in range(150)])
    runs = [
        simulation.simulate_residuals(anomaly)
        for anomaly in ("", *ANOMALIES)
        for _ in range(75)
    ]
    residuals, truth = map(np.concatenate, zip(*runs, strict=True))
    for name, columns, percentile in (
        ("the paper's residuals", slice(0, 2), 99),
        ("the paper's residuals", slice(0, 2), 99.9),
        ("both sides filtered", slice(2, 4), 99.9),
    ):
        nominal_scores, scores = (
            values[:, columns].sum(axis=1) for values in (nominal, residuals)
        )
        precision, recall, f1, _ = precision_recall_fscore_support(
            truth, scores > np.percentile(nominal_scores, percentile), average="binary"
        )
        print(
            f"{name}, at the {percentile}th percentile: recall {recall:.3f}, precision "
            f"{precision:.3f}, F1 {f1:.3f}, AUC {roc_auc_score(truth, scores):.4f}"
        )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rng = np.random.default_rng(0)
    report_detection(Simulation(rng))
    for gain in ("beta", "coupling"):
        print(f"{gain}: semantic and movement residual, mean and spread of 12 runs")
        for value in np.linspace(0, 1, 6):
            simulation = Simulation(rng, **{gain: value})
            means = np.mean(
                [simulation.simulate_residuals()[0][:, :2] for _ in range(12)], axis=1
            )
            statistics = zip(means.mean(axis=0), means.std(axis=0), strict=True)
            print(
                f"  {value:.1f}",
                *(f"{m:.3f} ±{s:.3f}" for m, s in statistics),
                sep="  ",
            )


if __name__ == "__main__":
    main()
