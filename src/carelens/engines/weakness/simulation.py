"""Simulated camera logs of one seated resident. They demonstrate behaviour, not
accuracy.

A day is a sequence of sittings. Each has one of the paper's five activities and
consists of alternating movements and pauses. The logarithm of a day's total movement
has a standard deviation near 0.4, as in real step counts.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, tzinfo
from typing import NamedTuple

import numpy as np

from carelens.core.arrays import Doubles, Ints
from carelens.core.clock import SECOND_US, compute_day_bounds_us
from carelens.core.samples import Samples
from carelens.engines.weakness.catalogue import BODY_MEASURES, REGIONS

# Multipliers of the simulated values: "pause", "bout" and "sitting" for lengths, "fast"
# for the fastest movements, or a body channel such as "speed" or "left_scale".
type Effects = Mapping[str, float]


class _Activity(NamedTuple):
    name: str
    probability: float
    bout_s: float
    pause_s: float
    speed: float
    density: float
    scale: float


_ACTIVITIES = (
    _Activity("read", 0.25, 2.0, 9.0, 22, 0.04, 0.25),
    _Activity("computer", 0.15, 4.0, 4.0, 18, 0.03, 0.20),
    _Activity("eat", 0.15, 7.0, 2.5, 45, 0.10, 0.50),
    _Activity("nap", 0.12, 1.5, 60.0, 12, 0.02, 0.12),
    _Activity("watch", 0.33, 2.5, 16.0, 28, 0.06, 0.35),
)
# The five participants of the paper's Table 4. Changes to body channels are as printed;
# those to the distributions of bouts and pauses are approximated by their lengths.
PAPER_EFFECTS: tuple[Effects, ...] = (
    {
        "left_scale": 0.869,
        "fast": 0.907,
        "left_speed": 0.851,
        "density": 0.813,
        "pause": 1.1,
    },
    {
        "left_density": 1.212,
        "scale": 0.058,
        "top_speed": 1.299,
        "bout": 0.92,
        "pause": 1.08,
    },
    {
        "speed": 0.819,
        "left_speed": 0.926 / 0.819,
        "top_scale": 0.914,
        "bout": 0.82,
        "pause": 0.82,
    },
    {"speed": 1.368, "left_speed": 1.431 / 1.368, "bout": 1.3, "pause": 1.3},
    {
        "scale": 0.943,
        "density": 0.86,
        "top_density": 1.197 / 0.86,
        "top_speed": 0.946,
        "left_density": 1.281 / 0.86,
    },
)
# Day-to-day standard deviations of the logarithm of each factor.
_DAILY_LOG_SD = {
    "pause": 0.25,
    "bout": 0.12,
    "sitting": 0.15,
    "speed": 0.07,
    "density": 0.10,
    "scale": 0.07,
    **{f"{region}{measure}": 0.04 for region in REGIONS for measure in BODY_MEASURES},
}
_PREVIOUS_DAY_WEIGHT = 0.3
_BODY_PIXELS = 40_000
_SITTING_S, _BREAK_S = 35 * 60, 20 * 60
_VISITOR_PROBABILITY = 0.05


def make_weakness_effects(movement_loss: float) -> Effects:
    """Return effects that reduce total movement by the fraction `movement_loss`.

    Half of the reduction comes from longer pauses, and half from slower, smaller
    movements.
    """
    factor = (1 - movement_loss) ** 0.5
    # About a quarter of the time is movement, so pauses must grow by more than 1 /
    # `factor`.
    return {"pause": factor**-1.4, "speed": factor, "density": factor, "scale": factor}


@dataclass(frozen=True)
class SimulatedResident:
    """A resident whose days are deterministic for a given `seed` and date.

    Hours are in local time.
    """

    seed: int
    zone: tzinfo = UTC
    step_s: float = 60
    watched_hours: tuple[float, float] = (0, 24)
    awake_hours: tuple[float, float] = (8, 22)
    labelled: bool = False
    regions: tuple[str, ...] = field(default=tuple(REGIONS))

    def simulate_day(self, day: date, effects: Effects | None = None) -> Samples:
        rng = np.random.default_rng([self.seed, day.toordinal()])
        factors = self._draw_factors(day, effects or {})
        start_s, stop_s = (3600 * hour for hour in self.watched_hours)
        start_us, end_us = compute_day_bounds_us(day, self.zone)
        if self.watched_hours[1] == 24:
            stop_s = (end_us - start_us) / SECOND_US
        time_s = np.arange(start_s, stop_s, self.step_s)
        activity_index, people = np.full(len(time_s), -1), np.zeros(len(time_s))
        moving_fraction, intensity = np.zeros(len(time_s)), np.ones(len(time_s))
        for sitting_start_s, sitting_end_s in self._draw_sittings(
            rng, factors["sitting"]
        ):
            rows = slice(*np.searchsorted(time_s, [sitting_start_s, sitting_end_s]))
            drawn_index = rng.choice(
                len(_ACTIVITIES), p=[candidate.probability for candidate in _ACTIVITIES]
            )
            activity_index[rows], intensity[rows] = drawn_index, rng.lognormal(0, 0.15)
            people[rows] = 2 if rng.random() < _VISITOR_PROBABILITY else 1
            row_count = rows.stop - rows.start
            moving_fraction[rows] = self._draw_moving_fractions(
                rng, _ACTIVITIES[drawn_index], row_count, factors
            )
        numbers = self._draw_body_channels(
            rng, activity_index, moving_fraction, intensity * people, factors
        )
        daylight = np.maximum(np.sin((time_s / 3600 - 6) * np.pi / 14), 0)
        numbers |= {"people": people, "luma": np.rint(30 + 110 * daylight)}
        names = np.array([*(activity.name for activity in _ACTIVITIES), ""], object)
        return Samples(
            start_us + np.rint(time_s * SECOND_US).astype(np.int64),
            {name: values.astype(np.float32) for name, values in numbers.items()},
            {"activity": names[activity_index]} if self.labelled else {},
        )

    def _draw_factors(self, day: date, effects: Effects) -> dict[str, float]:
        def draw_deviations(*key: int) -> Doubles:
            rng = np.random.default_rng([self.seed, *key])
            # One common deviation affects the six non-regional factors, with the
            # opposite sign for pauses.
            common_deviation: Doubles = rng.normal() * np.array(
                [-1, *[1] * 5, *[0] * 9]
            )
            independent_deviation: Doubles = np.where(
                common_deviation, 0.8, 1
            ) * rng.normal(size=len(common_deviation))
            return independent_deviation + 0.6 * common_deviation

        today, yesterday = (
            draw_deviations(day.toordinal() - days_ago, 1) for days_ago in (0, 1)
        )
        daily_deviations = (today + _PREVIOUS_DAY_WEIGHT * yesterday) / np.hypot(
            1, _PREVIOUS_DAY_WEIGHT
        )
        subject_offsets = 1.5 * draw_deviations(0, 2) + 0.7 * draw_deviations(0, 3) * (
            day.weekday() >= 5
        )
        factors = np.exp(
            np.array(list(_DAILY_LOG_SD.values()))
            * (daily_deviations + subject_offsets)
        )
        factor_by_name = dict(
            zip(_DAILY_LOG_SD, factors.tolist(), strict=True), fast=1.0
        )
        return {
            name: factor * effects.get(name, 1)
            for name, factor in factor_by_name.items()
        }

    def _draw_sittings(
        self, rng: np.random.Generator, sitting_factor: float
    ) -> Doubles:
        """Return the start and end of each sitting in seconds, shape (n, 2)."""
        start_s, stop_s = (3600 * hour for hour in self.awake_hours)
        medians_s = [_BREAK_S / sitting_factor, _SITTING_S * sitting_factor]
        edges_s = start_s + np.cumsum(medians_s * rng.lognormal(0, 0.5, (60, 2)))
        sittings: Doubles = np.minimum(edges_s.reshape(-1, 2), stop_s)
        return sittings[: np.searchsorted(sittings[:, 0], stop_s)]

    def _draw_moving_fractions(
        self,
        rng: np.random.Generator,
        activity: _Activity,
        row_count: int,
        factors: Effects,
    ) -> Doubles:
        medians_s = np.array(
            [activity.pause_s * factors["pause"], activity.bout_s * factors["bout"]]
        )
        medians_s[0] *= rng.lognormal(0, 0.25)
        cycle_count = int(row_count * self.step_s / medians_s.sum()) + 10
        lengths_s = medians_s * rng.lognormal(0, 0.9, (cycle_count, 2))
        edges_s = np.append(0, np.cumsum(lengths_s))
        cumulative_moving_s = np.append(0, np.cumsum(lengths_s * [0, 1]))
        moving_s_at_rows = np.interp(
            np.arange(row_count + 1) * self.step_s, edges_s, cumulative_moving_s
        )
        return np.asarray(np.diff(moving_s_at_rows) / self.step_s)

    def _draw_body_channels(
        self,
        rng: np.random.Generator,
        activity_index: Ints,
        moving_fraction: Doubles,
        intensity: Doubles,
        factors: Effects,
    ) -> dict[str, Doubles]:
        rows = np.flatnonzero(moving_fraction > 1e-3)
        noise_sd = 0.5 / max(self.step_s, 1) ** 0.25
        effort = rng.lognormal(0, noise_sd, len(rows))
        effort *= np.where(effort > np.exp(0.67 * noise_sd), factors["fast"], 1)
        channels = {}
        for measure in BODY_MEASURES:
            typical_values = np.array(
                [getattr(activity, measure) for activity in _ACTIVITIES]
            )
            whole_body_values = (
                typical_values[activity_index[rows]]
                * intensity[rows]
                * effort
                * factors[measure]
            )
            for region in ("", *self.regions):
                region_noise = rng.lognormal(0, noise_sd / 2, len(rows))
                values = (
                    whole_body_values
                    * region_noise
                    * (factors[region + measure] if region else 1)
                )
                channels[region + measure] = np.zeros(len(moving_fraction))
                limit = np.inf if measure == "speed" else 1
                channels[region + measure][rows] = np.minimum(values, limit).round(4)
        motion = np.ceil(channels["density"] * moving_fraction * _BODY_PIXELS)
        return {"motion": motion, **channels}
