"""The network P(H) P(E) P(A | H, E) P(F | A, H) of Chen et al., section 3.6.

Difference from the paper: features are discretised at the resident's quantiles instead
of being Gaussian. Most are exactly zero in a still window, where a Gaussian would be
degenerate. This module is the vectorised form; `graph` builds the same network in
pgmpy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from carelens.core.arrays import Doubles, Floats, Ints
from carelens.core.model_file import ModelFile, open_model_file
from carelens.core.serialization import NUMBER, STRINGS, Nullable
from carelens.engines.weakness.environment import EnvironmentEncoder
from carelens.engines.weakness.features import FeatureWindows

KIND = "weakness network"
FORMAT_VERSION = 1
BIN_COUNT = 8
LATENT_ACTIVITY_COUNT = 4
MAX_NAMED_ACTIVITIES = 8
EM_ITERATIONS = 20
# A pseudocount of windows that shrinks a sparse table row towards the pooled
# distribution.
PRIOR_WINDOWS = 8.0


@dataclass(frozen=True, eq=False)
class BayesianNetwork:
    """A discrete Bayesian network.

    With one state of H it is the paper's normal-only model; with two, state 1 is weak.
    """

    features: tuple[str, ...]
    activities: tuple[str, ...]  # "" for a latent state.
    environment: EnvironmentEncoder
    bin_edges: Doubles  # (F, BIN_COUNT - 1)
    p_health: Doubles  # (H,)
    p_environment: Doubles  # (E,)
    p_activity: Doubles  # (H, E, A)
    p_feature: Doubles  # (F, BIN_COUNT, H, A)

    def compute_bins(self, windows: FeatureWindows) -> Ints:
        return discretise_features(windows.to_matrix(self.features), self.bin_edges)

    def compute_posterior(self, windows: FeatureWindows) -> Doubles:
        """Return P(H, A | E, F), shape (n, H, A).

        A window with an activity label is also conditioned on A.
        """
        return _normalise_log_joint(self._compute_log_joint(windows))

    def compute_log_likelihood(self, windows: FeatureWindows) -> Doubles:
        """Return log P(F | E) of each window: the paper's normal-only score."""
        log_joint = self._compute_log_joint(windows).reshape(len(windows), -1)
        log_likelihood: Doubles = np.logaddexp.reduce(log_joint, axis=1)
        return log_likelihood

    def compute_log_odds(self, windows: FeatureWindows) -> Doubles:
        """Return the log odds of weakness from the activity and from each feature.

        The shape is (1 + F, n). H must have two states, and every window must have an
        activity label.
        """
        activity_index = _build_label_mask(windows, self.activities).argmax(axis=1)
        activity_probabilities = self.p_activity[
            :, self.environment.encode_states(windows), activity_index
        ]
        bin_log_odds = np.diff(_build_log_tables(self.p_feature), axis=2)[:, :, 0]
        feature_indices = np.arange(len(self.features))[:, None]
        feature_log_odds = bin_log_odds[
            feature_indices, self.compute_bins(windows).T, activity_index
        ]
        return np.vstack(
            [np.diff(np.log(activity_probabilities), axis=0), feature_log_odds]
        )

    def _compute_log_joint(self, windows: FeatureWindows) -> Doubles:
        states = self.environment.encode_states(windows)
        log_joint: Doubles = (
            np.log(self.p_health)[:, None]
            + np.log(self.p_activity).transpose(1, 0, 2)[states]
            + _sum_feature_log_likelihoods(self.compute_bins(windows), self.p_feature)
            + _build_label_mask(windows, self.activities)[:, None]
        )
        return log_joint

    def to_bytes(self) -> bytes:
        metadata = {
            "features": self.features,
            "activities": self.activities,
            "dim_luma": self.environment.dim_luma,
            "objects": self.environment.objects,
        }
        arrays = {
            "edges": self.bin_edges,
            "p_health": self.p_health,
            "p_environment": self.p_environment,
            "p_activity": self.p_activity,
            "p_feature": self.p_feature,
        }
        return ModelFile(KIND, FORMAT_VERSION, metadata, arrays).to_bytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with open_model_file(content, KIND, FORMAT_VERSION) as file:
            return cls(
                features=tuple(file.read_field("features", STRINGS)),
                activities=tuple(file.read_field("activities", STRINGS)),
                environment=EnvironmentEncoder(
                    file.read_field("dim_luma", Nullable(NUMBER)),
                    tuple(file.read_field("objects", STRINGS)),
                ),
                bin_edges=file.read_array("edges"),
                p_health=file.read_array("p_health"),
                p_environment=file.read_array("p_environment"),
                p_activity=file.read_array("p_activity"),
                p_feature=file.read_array("p_feature"),
            )


def fit_normal_only_network(
    windows: FeatureWindows, features: Sequence[str]
) -> BayesianNetwork:
    """Fit the normal-only network by EM.

    Activities are the log's labels if most windows have one. Otherwise they are latent
    states, initialised in order of increasing motion.
    """
    names = _select_activity_names(windows)
    label_mask = _build_label_mask(windows, names)
    initial_log_weights = (
        np.zeros_like(label_mask) if any(names) else _initialise_latent_states(windows)
    )
    trainer = NetworkTrainer(windows, features, names)
    responsibilities = _normalise_log_joint((initial_log_weights + label_mask)[:, None])
    for _ in range(EM_ITERATIONS):
        network = trainer.fit(responsibilities)
        responsibilities = network.compute_posterior(windows)
    return network


class NetworkTrainer:
    """The M step of EM: estimates the tables from responsibilities over (H, A)."""

    def __init__(
        self,
        windows: FeatureWindows,
        features: Sequence[str],
        activities: Sequence[str],
    ) -> None:
        self.features, self.activities = tuple(features), tuple(activities)
        self.environment = EnvironmentEncoder.from_windows(windows)
        self.states = self.environment.encode_states(windows)
        table = windows.to_matrix(features)
        self.bin_edges = np.array([_compute_bin_edges(column) for column in table.T])
        self.bins = discretise_features(table, self.bin_edges)

    def fit(self, responsibilities: Doubles) -> BayesianNetwork:
        state_counts = _count_by_state(
            self.states, self.environment.size, responsibilities
        )
        activity_prior = _normalise_counts(state_counts.sum(axis=(0, 1)) + 1, axis=0)
        bin_counts = np.array(
            [
                _count_by_state(feature_bins, BIN_COUNT + 1, responsibilities)[
                    :BIN_COUNT
                ]
                for feature_bins in self.bins.T
            ]
        )
        # Both states of H use the same prior, so an empty cell favours neither.
        bin_prior = _normalise_counts(
            bin_counts.sum(axis=2, keepdims=True) + 0.1, axis=1
        )
        return BayesianNetwork(
            self.features,
            self.activities,
            self.environment,
            self.bin_edges,
            _normalise_counts(responsibilities.sum(axis=(0, 2)) + 1, axis=0),
            _normalise_counts(state_counts.sum(axis=(1, 2)) + 0.1, axis=0),
            _normalise_counts(
                state_counts + PRIOR_WINDOWS * activity_prior, axis=2
            ).swapaxes(0, 1),
            _normalise_counts(bin_counts + PRIOR_WINDOWS * bin_prior, axis=1),
        )


def discretise_features(table: Floats, bin_edges: Doubles) -> Ints:
    """Return bin indices, shape (n, F).

    A missing value gets the extra bin BIN_COUNT.
    """
    bins: Ints = (table[:, :, None] > bin_edges).sum(axis=2)
    bins[np.isnan(table)] = BIN_COUNT
    return bins


def _compute_bin_edges(values: Floats) -> Doubles:
    """Return quantile bin edges, with a separate bin for zero (no movement)."""
    positive_values = values[values > 0]
    if not len(positive_values):
        return np.zeros(BIN_COUNT - 1)
    return np.append(
        0, np.quantile(positive_values, np.linspace(0, 1, BIN_COUNT)[1:-1])
    )


def _sum_feature_log_likelihoods(bins: Ints, p_feature: Doubles) -> Doubles:
    tables = _build_log_tables(p_feature)
    log_likelihood: Doubles = tables[np.arange(len(tables))[:, None], bins.T].sum(
        axis=0
    )
    return log_likelihood


def _build_log_tables(p_feature: Doubles) -> Doubles:
    """Return log `p_feature` with an extra bin for missing values.

    A missing feature is marginalised out, which leaves a factor of 1.
    """
    missing_bin = np.zeros_like(p_feature[:, :1])
    return np.concatenate([np.log(p_feature), missing_bin], axis=1)


def _select_activity_names(windows: FeatureWindows) -> tuple[str, ...]:
    names, counts = np.unique(
        windows.activity[windows.activity != ""], return_counts=True
    )
    if counts.sum() < len(windows) / 2:
        return ("",) * LATENT_ACTIVITY_COUNT
    return tuple(
        names[np.argsort(-counts, kind="stable")][:MAX_NAMED_ACTIVITIES].tolist()
    )


def _build_label_mask(windows: FeatureWindows, activities: Sequence[str]) -> Doubles:
    """Return (n, A): -inf where a window's label excludes the activity, else 0."""
    labels = windows.activity[:, None]
    matches_label = (labels == np.array(activities)) & (labels != "")
    return np.where(
        matches_label.any(axis=1, keepdims=True) & ~matches_label, -np.inf, 0
    )


def _initialise_latent_states(windows: FeatureWindows) -> Doubles:
    motion = windows.features["motion"]
    nonzero_motion = motion[motion > 0] if motion.any() else motion
    # The lowest state also includes every window with zero motion.
    first_quantile = max(0.02, 1 / LATENT_ACTIVITY_COUNT - np.mean(motion == 0))
    thresholds = np.quantile(
        nonzero_motion, np.linspace(first_quantile, 1, LATENT_ACTIVITY_COUNT)[:-1]
    )
    state = np.searchsorted(thresholds, motion)
    return np.where(state[:, None] == np.arange(LATENT_ACTIVITY_COUNT), 0.0, -np.inf)


def _count_by_state(
    states: Ints, state_count: int, responsibilities: Doubles
) -> Doubles:
    cells = responsibilities.reshape(len(responsibilities), -1).T
    counts = np.array([np.bincount(states, cell, state_count) for cell in cells], float)
    return counts.T.reshape(state_count, *responsibilities.shape[1:])


def _normalise_counts(counts: Doubles, *, axis: Any) -> Doubles:
    probabilities: Doubles = counts / counts.sum(axis=axis, keepdims=True)
    return probabilities


def _normalise_log_joint(log_joint: Doubles) -> Doubles:
    max_log_joint = log_joint.max(axis=(1, 2), keepdims=True)
    return _normalise_counts(np.exp(log_joint - max_log_joint), axis=(1, 2))
