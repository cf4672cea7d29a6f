"""Cuckoo search (Yang and Deb 2009) in the unit cube, for an expensive loss."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from carelens.core.arrays import Doubles

NEST_COUNT = 5
ABANDON_PROBABILITY = 0.25
LEVY_EXPONENT = 1.5
# Relative to the cube's side; the paper's step of 1 is in parameter units.
_STEP_SIZE = 0.15

Point = Doubles


class HasLoss(Protocol):
    @property
    def loss(self) -> float: ...


@dataclass(frozen=True, eq=False)
class _Nest[Solution: HasLoss]:
    point: Point
    solution: Solution


def sample_levy_steps(size: int, rng: np.random.Generator) -> Point:
    """Sample `size` heavy-tailed Lévy steps by Mantegna's method."""
    beta = LEVY_EXPONENT
    sigma = (
        math.gamma(1 + beta)
        * math.sin(math.pi * beta / 2)
        / (math.gamma((1 + beta) / 2) * beta * 2 ** ((beta - 1) / 2))
    ) ** (1 / beta)
    return rng.normal(0, sigma, size) / np.abs(rng.normal(size=size)) ** (1 / beta)


def run_cuckoo_search[Solution: HasLoss](
    evaluate: Callable[[Point, Solution], Solution],
    start_point: Point,
    start_solution: Solution,
    rng: np.random.Generator,
) -> Iterator[Solution]:
    """Yield the best solution so far after each trial, indefinitely.

    `evaluate(point, incumbent)` may stop early once it cannot improve on `incumbent`.
    Every nest starts at `start_point`, so no time is spent on a random initial
    population.
    """
    nests = [_Nest(start_point, start_solution)] * NEST_COUNT

    def run_levy_flight(origin: _Nest[Solution], nest_index: int) -> Solution:
        point = origin.point + _STEP_SIZE * sample_levy_steps(len(start_point), rng)
        point = np.abs((point + 1) % 2 - 1)  # Reflect at the cube's boundaries.
        solution = evaluate(point, nests[nest_index].solution)
        if solution.loss < nests[nest_index].solution.loss:
            nests[nest_index] = _Nest(point, solution)
            nests.sort(key=lambda nest: nest.solution.loss)
        return nests[0].solution

    while True:
        yield run_levy_flight(
            nests[rng.integers(NEST_COUNT)], int(rng.integers(NEST_COUNT))
        )
        for nest_index in range(1, NEST_COUNT):
            if rng.random() < ABANDON_PROBABILITY:
                nests[nest_index] = nests[0]
                yield run_levy_flight(nests[0], nest_index)
