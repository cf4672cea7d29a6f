"""Gait features in body coordinates, used alongside the paper's DTW distances.

They are angles, or lengths divided by leg length, so they are independent of the camera
and of body size. Each signal is summarised by its range of motion and its phase in the
gait cycle.
"""

import numpy as np

from carelens.core.arrays import Doubles
from carelens.engines.mobility import skeleton as sk
from carelens.engines.mobility.measures import WalkPass

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_HARMONIC_COUNT = 2
# The first 2 * _PAIR_COUNT limb signals are left-right pairs.
_PAIR_COUNT, _SIGNAL_COUNT, _STATISTIC_COUNT = 9, 30, len(_QUANTILES) + 1
GAIT_FEATURE_COUNT = (
    _SIGNAL_COUNT * (_STATISTIC_COUNT + 2 * _HARMONIC_COUNT)
    + _PAIR_COUNT * _STATISTIC_COUNT
)


def extract_gait_features(walk_pass: WalkPass | None) -> Doubles:
    """Return GAIT_FEATURE_COUNT features; all NaN if no walking legs were in view."""
    if walk_pass is None or walk_pass.legs_in_view.sum() < sk.RATE_HZ // 2:
        return np.full(GAIT_FEATURE_COUNT, np.nan)
    positions = walk_pass.positions[walk_pass.legs_in_view]
    hips, knees, ankles = (positions[:, j] for j in (sk.HIPS, sk.KNEES, sk.ANKLES))
    leg_length_m = float(
        np.median(sk.compute_norm(knees - hips) + sk.compute_norm(ankles - knees))
    )
    limb_signals, trunk_signals = (
        _compute_limb_signals(positions, leg_length_m),
        _compute_trunk_signals(positions, leg_length_m),
    )
    # Subtract the median: trunk posture is specific to the person, and only its
    # variation reflects gait.
    signals = np.column_stack(
        [limb_signals, trunk_signals - np.median(trunk_signals, axis=0)]
    )
    quantiles = np.quantile(signals, _QUANTILES, axis=0)
    statistics = np.vstack([quantiles, np.log(quantiles[-1] - quantiles[0] + 0.01)])
    # The absolute difference measures a limp equally on either side.
    asymmetry = np.abs(
        statistics[:, 0 : 2 * _PAIR_COUNT : 2] - statistics[:, 1 : 2 * _PAIR_COUNT : 2]
    )
    harmonics = _fit_harmonics(signals, walk_pass.stride_m[walk_pass.legs_in_view])
    return np.concatenate([statistics, harmonics, asymmetry], axis=None)


def _compute_limb_signals(positions: Doubles, leg_length_m: float) -> Doubles:
    hips, knees, ankles = (positions[:, j] for j in (sk.HIPS, sk.KNEES, sk.ANKLES))
    thigh, shank, leg = map(
        sk.normalise_vectors, (knees - hips, ankles - knees, ankles - hips)
    )
    ankle_lift_m = ankles[..., 1] - np.quantile(ankles[..., 1], 0.2, axis=0)
    return np.column_stack(
        [
            *(
                np.arctan2(segment[..., 2], -segment[..., 1])
                for segment in (thigh, shank, leg)
            ),
            *(segment[..., 0] for segment in (thigh, shank, leg)),
            np.arccos(np.clip((thigh * shank).sum(axis=-1), -1, 1)),
            ankle_lift_m / leg_length_m,
            sk.compute_derivative(ankles[..., 2]) / leg_length_m,
            (ankles[:, 0] - ankles[:, 1]) / leg_length_m,
        ]
    )


def _compute_trunk_signals(positions: Doubles, leg_length_m: float) -> Doubles:
    pelvis = positions[:, sk.PELVIS]
    spine = sk.normalise_vectors(positions[:, sk.CHEST] - pelvis)
    girdles = [
        sk.normalise_vectors(positions[:, left] - positions[:, right])[:, 1:]
        for left, right in (sk.SHOULDERS, sk.HIPS)
    ]
    return np.column_stack(
        [spine[:, [0, 2]], *girdles, sk.detrend_path(pelvis) / leg_length_m]
    )


def _fit_harmonics(signals: Doubles, stride_m: Doubles) -> Doubles:
    """Fit each signal with harmonics of the gait phase, derived from `stride_m`."""
    position, velocity = (
        (values - values.mean()) / (values.std() + 1e-6)
        for values in (stride_m, sk.compute_derivative(stride_m))
    )
    angles = np.outer(np.arctan2(position, velocity), np.arange(1, _HARMONIC_COUNT + 1))
    basis = np.column_stack([np.sin(angles), np.cos(angles)])
    basis -= basis.mean(axis=0)
    regularised_gram = basis.T @ basis + np.eye(2 * _HARMONIC_COUNT)
    coefficients: Doubles = np.linalg.solve(regularised_gram, basis.T @ signals).astype(
        float
    )
    return coefficients
