"""Compares Carelens's cuckoo search with NiaPy's, Optuna's TPE and random search.

All tune the same five settings on the same binned folds for the same log loss, on one
core, in CPU time, and all evaluate the default settings first. A peer fits every fold
fully in each trial. Every third person is held out of the folds to score the selected
settings.
"""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import geometric_mean, mean, stdev

import numpy as np
import optuna
import xgboost
from niapy.algorithms.basic import CuckooSearch
from niapy.problems import Problem
from niapy.task import Task
from threadpoolctl import threadpool_limits

from benchmarks.speed import movement
from benchmarks.speed.figures import BenchmarkInputs, BenchmarkResult
from carelens.core.samples import Samples
from carelens.core.streams import Placement
from carelens.engines.activity import corpus, cuckoo
from carelens.engines.activity.augmentation import concatenate_matrices
from carelens.engines.activity.search import search_tree_settings, to_point, to_settings
from carelens.engines.activity.trees import TreeSettings
from carelens.engines.activity.trial_pruning import ValidationSplit
from carelens.engines.activity.validation import prepare_cross_validation

SEEDS = range(5)
EQUAL_BUDGET_S = 10
NIAPY_BUDGET_S = 30  # The default of `carelens activity train`.
DEFAULT_SETTINGS = TreeSettings()


@dataclass(frozen=True)
class Folds:
    """Validation and held-out splits, keyed by whether the inputs use PCA."""

    validation: Mapping[bool, Sequence[ValidationSplit]]
    held_out: Mapping[bool, ValidationSplit]

    def compute_validation_loss(self, settings: TreeSettings) -> float:
        return mean(
            _fit_and_score(settings, split)
            for split in self.validation[settings.use_pca]
        )

    def compute_held_out_loss(self, settings: TreeSettings) -> float:
        return _fit_and_score(settings, self.held_out[settings.use_pca])


@dataclass(frozen=True)
class SearchRun:
    """One search's result. `curve` has (seconds, validation loss) for each trial."""

    settings: TreeSettings
    curve: list[tuple[float, float]]

    @property
    def loss(self) -> float:
        return min(loss for _, loss in self.curve)

    def find_time_to_loss(self, target_loss: float) -> float:
        return next(seconds for seconds, loss in self.curve if loss <= target_loss)


Searcher = Callable[[Folds, float, int], SearchRun]


def run_benchmark(inputs: BenchmarkInputs) -> Iterator[BenchmarkResult]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with threadpool_limits(1):
        folds = _build_folds(inputs)
        yield from compare_searchers(folds, inputs)


def compare_searchers(
    folds: Folds, inputs: BenchmarkInputs
) -> Iterator[BenchmarkResult]:
    source_name = movement.describe_source(inputs.wearables)
    seeds = inputs.select_size(SEEDS, smoke=SEEDS[:2])
    # On any machine, the smoke run's budget lets the first trial finish.
    start_time = time.process_time()
    folds.compute_validation_loss(DEFAULT_SETTINGS)
    smoke_budget_s = round(3 * (time.process_time() - start_time) + 0.2, 1)
    equal_budget_s = inputs.select_size(EQUAL_BUDGET_S, smoke=smoke_budget_s)
    niapy_budget_s = inputs.select_size(NIAPY_BUDGET_S, smoke=0.2)

    def run_all_seeds(searcher: Searcher, seconds: float) -> list[SearchRun]:
        runs = [searcher(folds, seconds, seed) for seed in seeds]
        for run in runs:
            summary = f"{run.loss:.3f} after {run.find_time_to_loss(run.loss):.1f} s"
            print(f"{searcher.__name__}: {summary}, {run.settings}", file=sys.stderr)
        return runs

    carelens_runs = run_all_seeds(run_carelens, equal_budget_s)
    yield _compare_time_to_loss(
        carelens_runs, run_all_seeds(run_niapy, niapy_budget_s), source_name
    )
    carelens_losses = [
        folds.compute_held_out_loss(run.settings) for run in carelens_runs
    ]
    for name, searcher in (
        ("Optuna's TPE", run_tpe),
        ("random search", run_random_search),
    ):
        losses = [
            folds.compute_held_out_loss(run.settings)
            for run in run_all_seeds(searcher, equal_budget_s)
        ]
        yield BenchmarkResult(
            "Cuckoo search, log loss on unseen people after "
            f"{equal_budget_s} s, mean ± sd of "
            f"{len(seeds)} seeds ({source_name}; "
            f"{folds.compute_held_out_loss(DEFAULT_SETTINGS):.3f} unsearched)",
            _format_mean_and_sd(carelens_losses),
            f"{name} {_format_mean_and_sd(losses)}",
            f"{mean(losses) / mean(carelens_losses):.2f}×",
            "no worse",
            mean(carelens_losses) <= mean(losses),
        )


def run_carelens(folds: Folds, seconds: float, seed: int) -> SearchRun:
    result = search_tree_settings(
        folds.validation.__getitem__,
        time_budget_s=seconds,
        initial_settings=DEFAULT_SETTINGS,
        seed=seed,
        clock=time.process_time,
    )
    run = SearchRun(
        result.settings, [(s["seconds"], s["loss"]) for s in result.loss_curve]
    )
    # The loss reported after pruning must equal the loss of a full fit.
    assert abs(folds.compute_validation_loss(run.settings) - run.loss) < 1e-3
    return run


def run_niapy(folds: Folds, seconds: float, seed: int) -> SearchRun:
    """Run NiaPy with Carelens's population size: initializing its default 25 exceeds
    the budget.
    """
    objective = _FullFitObjective(folds, seconds)

    class TuningProblem(Problem):
        def _evaluate(self, point: cuckoo.Point) -> float:
            return objective.evaluate_settings(to_settings(point))

    def initialize_population(
        task: Task, population_size: int, rng: np.random.Generator, **_
    ):
        points = rng.random((population_size, task.dimension))
        points[0] = to_point(DEFAULT_SETTINGS)
        return points, np.array([task.eval(point) for point in points])

    algorithm = CuckooSearch(
        cuckoo.NEST_COUNT,
        cuckoo.ABANDON_PROBABILITY,
        seed=seed,
        initialization_function=initialize_population,
    )
    with suppress(TimeoutError):
        algorithm.run(Task(TuningProblem(len(to_point(DEFAULT_SETTINGS)), 0, 1)))
    return objective.to_search_run()


def run_tpe(folds: Folds, seconds: float, seed: int) -> SearchRun:
    """Run TPE with three startup trials; its default ten would make it random search
    here.
    """
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=3)
    return _run_optuna(sampler, _FullFitObjective(folds, seconds))


def run_random_search(folds: Folds, seconds: float, seed: int) -> SearchRun:
    sampler = optuna.samplers.RandomSampler(seed=seed + len(SEEDS))
    return _run_optuna(sampler, _FullFitObjective(folds, seconds))


class _FullFitObjective:
    """Cached objective with a time budget.

    The first trial always runs, and a trial in progress at the deadline counts.
    """

    def __init__(self, folds: Folds, seconds: float) -> None:
        self.folds, self.seconds, self.start_time = folds, seconds, time.process_time()
        self.trials: dict[TreeSettings, tuple[float, float]] = {}

    def evaluate_settings(self, settings: TreeSettings) -> float:
        if self.trials and time.process_time() - self.start_time >= self.seconds:
            raise TimeoutError
        if settings not in self.trials:
            loss = round(self.folds.compute_validation_loss(settings), 4)
            self.trials[settings] = time.process_time() - self.start_time, loss
        return self.trials[settings][1]

    def to_search_run(self) -> SearchRun:
        best = min(self.trials, key=lambda settings: self.trials[settings][1])
        return SearchRun(best, list(self.trials.values()))


def _run_optuna(
    sampler: optuna.samplers.BaseSampler, objective: _FullFitObjective
) -> SearchRun:
    start = {
        str(axis): value
        for axis, value in enumerate(to_point(DEFAULT_SETTINGS).tolist())
    }

    def evaluate_trial(trial: optuna.Trial) -> float:
        point = [trial.suggest_float(axis, 0, 1) for axis in start]
        return objective.evaluate_settings(to_settings(np.array(point)))

    study = optuna.create_study(sampler=sampler)
    study.enqueue_trial(start)
    with suppress(TimeoutError):
        study.optimize(evaluate_trial)
    return objective.to_search_run()


def _compare_time_to_loss(
    carelens_runs: list[SearchRun], peer_runs: list[SearchRun], source_name: str
) -> BenchmarkResult:
    """Compare the time, per seed, to the best validation loss that both searches
    reached.
    """
    pairs = [
        [
            run.find_time_to_loss(max(carelens_run.loss, peer_run.loss))
            for run in (carelens_run, peer_run)
        ]
        for carelens_run, peer_run in zip(carelens_runs, peer_runs, strict=True)
    ]
    carelens_s, peer_s = map(geometric_mean, zip(*pairs, strict=True))
    ratios = [peer_time_s / carelens_time_s for carelens_time_s, peer_time_s in pairs]
    return BenchmarkResult(
        "Cuckoo search, time to the same validation loss, geometric mean of "
        f"{len(pairs)} seeds ({source_name})",
        f"{carelens_s:.1f} s",
        f"NiaPy {peer_s:.1f} s",
        f"{peer_s / carelens_s:.1f}× ({min(ratios):.1f} to {max(ratios):.1f})",
        "≥ 5×",
        peer_s >= 5 * carelens_s,
    )


def _build_folds(inputs: BenchmarkInputs) -> Folds:
    recordings = movement.load_imu_recordings(inputs)
    # With watch channels, simulated data is too easy for tuning to matter.
    if not inputs.wearables:
        recordings = list(map(_select_vest_channels, recordings))
    people = [
        corpus.PersonRecording(samples, samples.find_spans("activity"))
        for samples in recordings
    ]
    sessions = corpus.read_wear_sessions(people)
    window_config = corpus.derive_window_config(sessions)
    bouts, _ = corpus.extract_bouts(sessions, window_config)
    labels = tuple(corpus.sum_seconds_by_label(bouts))
    training_bouts = [bout for bout in bouts if bout.person % 3 != 2]
    test_bouts = [bout for bout in bouts if bout.person % 3 == 2]
    cross_validation = prepare_cross_validation(
        corpus.choose_folds(training_bouts, window_config.step_us)[0],
        labels,
        window_config,
    )
    build_splits = cross_validation.make_split_builder(
        [
            cross_validation.build_training_set(held_out_fold=fold)
            for fold in cross_validation.folds
        ]
    )
    full_training_set = cross_validation.build_training_set(held_out_fold=None)
    held_out = concatenate_matrices(
        prepare_cross_validation([test_bouts], labels, window_config).folds[0].visits
    )
    return Folds(
        {pca: build_splits(pca) for pca in (False, True)},
        {
            pca: full_training_set.build_split(held_out, use_pca=pca)
            for pca in (False, True)
        },
    )


def _select_vest_channels(samples: Samples) -> Samples:
    vest_channels = {
        k: v for k, v in samples.numbers.items() if k.startswith(Placement.CHEST)
    }
    return replace(samples, numbers=vest_channels)


def _fit_and_score(settings: TreeSettings, split: ValidationSplit) -> float:
    parameters = settings.to_xgboost_parameters(split.label_count)
    return split.compute_loss(
        xgboost.train(parameters, split.training_matrix, settings.tree_count)
    )


def _format_mean_and_sd(losses: Sequence[float]) -> str:
    return f"{mean(losses):.3f} ± {stdev(losses):.3f}"
