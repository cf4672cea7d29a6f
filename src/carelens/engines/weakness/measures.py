"""A day's measures, each as the logarithm of its ratio to the resident's baseline.

Comparisons are stratified. Amounts are compared within the same hours of the day, so
that a gap or a visit does not count as inactivity. Movement patterns are compared
within the same activities, so that a day of reading does not count as slowness.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from carelens.core.arrays import Doubles, Flags
from carelens.engines.weakness import catalogue
from carelens.engines.weakness.network import BayesianNetwork
from carelens.engines.weakness.summary import PeriodKind, WeaknessDaySummary

# A day with less time alone in view has no movement measures.
MIN_ALONE_S = 20 * 60
# Added to each ratio, so that a day with no movement has a finite logarithm.
RATIO_OFFSET = 0.02


@dataclass(frozen=True)
class MeasureDefinition:
    """One measure.

    `prior_sd` is the day-to-day standard deviation assumed before any day is observed.
    """

    label: str
    prior_sd: float


AMOUNT_MEASURES = {
    "in_view": MeasureDefinition("time in view", 0.25),
    "movement": MeasureDefinition("amount of movement", 0.28),
    "moving": MeasureDefinition("time spent moving", 0.17),
    "stirred": MeasureDefinition("part of the day with any movement", 0.10),
    "lively": MeasureDefinition("time in livelier activities", 0.17),
    "peak": MeasureDefinition("strength of the most active minutes", 0.12),
    "strength": MeasureDefinition("strength of movement", 0.12),
}
_BODY_MEASURES = {
    name: MeasureDefinition(label, 0.10)
    for name, label in catalogue.FEATURES.items()
    if name.endswith("_moving") and not name.startswith(("motion", "speed_sd"))
}
_BOUT_MEASURES = {
    name: MeasureDefinition(catalogue.FEATURES[name], 0.20)
    for name in (
        *("pause_2_5", "pause_5_10", "pause_10_30", "pause_30_up"),
        *("move_2_5", "move_5_10", "move_10_up"),
    )
}
PATTERN_MEASURES = _BODY_MEASURES | _BOUT_MEASURES
MEASURES = AMOUNT_MEASURES | PATTERN_MEASURES
MEASURE_NAMES = tuple(MEASURES)
PRIOR_SDS = np.array([measure.prior_sd for measure in MEASURES.values()])
# Speed quartiles count in the score but are not reported, because to a reader they
# duplicate "speed".
REPORTED_MEASURES = tuple(
    name for name in MEASURE_NAMES if not name.startswith("speed_q")
)
IS_PATTERN_MEASURE = np.array([name in PATTERN_MEASURES for name in MEASURE_NAMES])


@dataclass(frozen=True, eq=False)
class MeasureTotals:
    """One day's sums for each measure, stratified by hour or by activity.

    `amount / exposure` is the measure within one stratum. Both have shape (measures,
    24).
    """

    amount: Doubles
    exposure: Doubles
    activity_s: Doubles  # Shape (A,).


def compute_measure_totals(
    day: WeaknessDaySummary, network: BayesianNetwork | None
) -> MeasureTotals:
    amount, exposure = np.zeros((2, len(MEASURE_NAMES), 24))

    def set_measure(name: str, amounts: Doubles, exposures: Doubles) -> None:
        amount[MEASURE_NAMES.index(name), : len(amounts)] = amounts
        exposure[MEASURE_NAMES.index(name), : len(amounts)] = exposures

    hourly_totals, windows = day.hourly_totals, day.windows
    set_measure("in_view", hourly_totals.in_view_s, hourly_totals.monitored_s)
    posterior = (
        network.compute_posterior(windows)[:, 0]
        if network
        else np.ones((len(windows), 1))
    )
    activity_s = windows.duration_s @ posterior
    if hourly_totals.alone_s.sum() < MIN_ALONE_S:
        return MeasureTotals(amount, exposure, activity_s)

    set_measure("movement", hourly_totals.movement, hourly_totals.alone_s)
    if day.period_kind is not PeriodKind.DAY:
        set_measure("stirred", hourly_totals.active_period_s, hourly_totals.alone_s)
    if day.period_kind is not PeriodKind.MINUTE:
        return MeasureTotals(amount, exposure, activity_s)

    set_measure("moving", hourly_totals.moving_s, hourly_totals.alone_s)
    set_measure("peak", np.array([day.peak]), np.ones(1))
    moving_s = max(hourly_totals.moving_s.sum(), 1)
    set_measure(
        "strength", np.array([hourly_totals.movement.sum() / moving_s]), np.ones(1)
    )
    if network:
        intensity_ranks = _compute_intensity_ranks(network)
        activity_prior = network.p_activity[
            0, network.environment.encode_states(windows)
        ]
        set_measure(
            "lively",
            np.array([activity_s @ intensity_ranks]),
            np.array([windows.duration_s @ activity_prior @ intensity_ranks]),
        )
    moving_fraction = windows.to_matrix(["moving_share"])
    for names, weight in ((_BODY_MEASURES, moving_fraction), (_BOUT_MEASURES, 1)):
        values = windows.to_matrix(list(names))
        weights = windows.duration_s[:, None] * weight * ~np.isnan(values)
        sums, totals = (
            (np.nan_to_num(values) * weights).T @ posterior,
            weights.T @ posterior,
        )
        for name, amounts, exposures in zip(names, sums, totals, strict=True):
            set_measure(name, amounts, exposures)
    return MeasureTotals(amount, exposure, activity_s)


class RateComparison:
    """Compares each day with the rates of the days selected by `is_baseline`."""

    def __init__(
        self, daily_totals: Sequence[MeasureTotals], is_baseline: Flags
    ) -> None:
        amount = np.array([totals.amount for totals in daily_totals])
        exposure = np.array([totals.exposure for totals in daily_totals])
        rates = _estimate_baseline_rates(
            amount[is_baseline].sum(axis=0), exposure[is_baseline].sum(axis=0)
        )
        self.observed: Doubles = amount.sum(axis=2)
        self.expected: Doubles = (exposure * rates).sum(axis=2)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.where(self.expected > 0, self.observed / self.expected, np.nan)
        # Shape (days, measures); NaN where a day lacks the measure.
        self.log_ratios: Doubles = np.log(ratios + RATIO_OFFSET)
        self._exposure, self._rates, self._is_baseline = exposure, rates, is_baseline

    def compute_coverage(self, name: str) -> Doubles:
        """Return each day's exposure to `name` as a fraction of the baseline median.

        Hours with more baseline movement have more weight.
        """
        measure_index = MEASURE_NAMES.index(name)
        rates = self._rates[MEASURE_NAMES.index("movement")]
        if name == "in_view":
            rates = rates * self._rates[measure_index]
        weighted_exposure = self._exposure[:, measure_index] @ (
            rates + rates.mean() / 10
        )
        baseline_exposure = weighted_exposure[
            self._is_baseline & (weighted_exposure > 0)
        ]
        if not len(baseline_exposure):
            return np.zeros(len(weighted_exposure))
        fractions: Doubles = np.minimum(
            weighted_exposure / np.median(baseline_exposure), 1
        )
        return fractions


def _estimate_baseline_rates(amount: Doubles, exposure: Doubles) -> Doubles:
    """Return the rate in each stratum.

    A stratum with little exposure is shrunk towards the measure's overall rate.
    """
    total_exposure = np.maximum(exposure.sum(axis=1, keepdims=True), 1e-9)
    prior_exposure = total_exposure / 500
    overall_rate = amount.sum(axis=1, keepdims=True) / total_exposure
    rates: Doubles = (amount + prior_exposure * overall_rate) / (
        exposure + prior_exposure
    )
    return rates


def _compute_intensity_ranks(network: BayesianNetwork) -> Doubles:
    """Return each activity's mean bin index of the `motion` feature."""
    bin_probabilities = network.p_feature[network.features.index("motion"), :, 0]
    return np.arange(len(bin_probabilities)) @ bin_probabilities
