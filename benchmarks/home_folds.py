"""Selection of a rule on some homes, measurement on the others, and intervals."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

FOLD_COUNT, REPEAT_COUNT, RESAMPLE_COUNT = 5, 20, 1000
# One home's observations by name, such as a flag for each day or a delay for each
# onset.
Outcomes = Mapping[str, np.ndarray]
Figures = dict[str, float]


def pool_outcomes(homes: Sequence[Outcomes]) -> Outcomes:
    return {name: np.concatenate([home[name] for home in homes]) for name in homes[0]}


def report_selection[Rule](
    outcomes_by_rule: Mapping[Rule, Sequence[Outcomes]],
    default_rule: Rule,
    compute_figures: Callable[[Outcomes], Figures],
    compute_loss: Callable[[Figures], float],
) -> None:
    """Print each figure for `default_rule`, and for rules selected without the home.

    The interval is a 95% bootstrap over homes, which also varies the split into folds.
    """
    rng, home_count = np.random.default_rng(0), len(outcomes_by_rule[default_rule])

    def measure_rule(rule: Rule, indices: Sequence[int]) -> Figures:
        return compute_figures(
            pool_outcomes([outcomes_by_rule[rule][i] for i in indices])
        )

    def select_rule(indices: Sequence[int]) -> Rule:
        return min(
            outcomes_by_rule, key=lambda rule: compute_loss(measure_rule(rule, indices))
        )

    repeats = []
    for _ in range(REPEAT_COUNT):
        folds = rng.permutation(home_count) % FOLD_COUNT
        rules = {
            fold: select_rule(np.flatnonzero(folds != fold)) for fold in set(folds)
        }
        repeats.append(
            [outcomes_by_rule[rules[fold]][i] for i, fold in enumerate(folds)]
        )
    held_out = compute_figures(
        pool_outcomes([home for homes in repeats for home in homes])
    )
    resamples = [
        compute_figures(
            pool_outcomes(
                [
                    repeats[n % REPEAT_COUNT][i]
                    for i in rng.choice(home_count, home_count)
                ]
            )
        )
        for n in range(RESAMPLE_COUNT)
    ]
    print(f"selected on all homes: {select_rule(range(home_count))}")
    for name, value in measure_rule(default_rule, range(home_count)).items():
        low, high = np.quantile(
            [figures[name] for figures in resamples], [0.025, 0.975]
        )
        print(
            f"{name}: {value:.3f} with the defaults, "
            f"{held_out[name]:.3f} held out ({low:.2f} to {high:.2f})"
        )


def compute_mean(values: np.ndarray) -> float:
    """Return the mean, or 0 for a resample that has no such values."""
    return float(values.sum() / max(len(values), 1))
