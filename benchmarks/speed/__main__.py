"""Runs the speed benchmarks, one after another, and prints their figures as one table.

python -m benchmarks.speed [NAME ...] [--smoke] [--wearables DIR] [--skeletons DIR]
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from types import ModuleType

from benchmarks.speed.figures import BenchmarkInputs, BenchmarkResult
lazy from benchmarks.speed import (
    commands,
    engines,
    fleet,
    ingest,
    pages,
    search,
    server,
)

# Each module's `run_benchmark(inputs)` yields BenchmarkResult. The lambdas defer the
# imports, so that a benchmark needs only its own peers to be installed.
MODULE_LOADERS: dict[str, Callable[[], ModuleType]] = {
    "ingest": lambda: ingest,
    "engines": lambda: engines,
    "search": lambda: search,
    "commands": lambda: commands,
    "pages": lambda: pages,
    "fleet": lambda: fleet,
    "server": lambda: server,
}
_STATUS_LABELS = {True: "met", False: "MISSED", None: ""}
_SMOKE_NOTICE = (
    "Smoke run: the figures mean nothing. Sizes, durations and repeat counts are "
    "reduced, including those that a row names, and no target is checked."
)
# Exceeds CI's two cores, because a benchmark spends part of its time waiting.
_SMOKE_PROCESS_COUNT = 3


def run_named_benchmark(args: argparse.Namespace, name: str) -> list[BenchmarkResult]:
    print(f"Measuring {name}", file=sys.stderr)
    start_time = time.monotonic()
    with tempfile.TemporaryDirectory() as temp_directory:
        inputs = BenchmarkInputs(
            Path(temp_directory), args.wearables, args.skeletons, is_smoke=args.smoke
        )
        results = list(MODULE_LOADERS[name]().run_benchmark(inputs))
    print(f"Measured {name} in {time.monotonic() - start_time:.0f} s", file=sys.stderr)
    return results


def format_table(results: Sequence[BenchmarkResult], *, is_smoke: bool) -> str:
    lines = [_SMOKE_NOTICE, ""] if is_smoke else []
    lines += ["| Path | Carelens | Peer | Ratio | Target | |", "|---" * 6 + "|"]
    for result in results:
        cells = (
            result.description,
            result.carelens,
            result.peer,
            result.ratio,
            result.target,
            "smoke run" if is_smoke else _STATUS_LABELS[result.is_met],
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"of {', '.join(MODULE_LOADERS)}; default all"
    )
    parser.add_argument("--wearables", type=Path, help="labelled imu files")
    parser.add_argument("--skeletons", type=Path, help="up-and-go recordings")
    parser.add_argument(
        "--smoke",
        action="store_true",
        help="run in parallel at minimal sizes, only to check that the benchmarks work",
    )
    args = parser.parse_args()
    if unknown_names := set(args.names) - set(MODULE_LOADERS):
        parser.error(f"no benchmark is called {', '.join(unknown_names)}")
    run, names = partial(run_named_benchmark, args), args.names or MODULE_LOADERS
    if args.smoke:
        # Other start methods cannot load a function from a package's `__main__`.
        context = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(_SMOKE_PROCESS_COUNT, context) as executor:
            results = list(chain.from_iterable(executor.map(run, names)))
    else:
        results = list(chain.from_iterable(map(run, names)))
    print(format_table(results, is_smoke=args.smoke))


if __name__ == "__main__":
    main()
