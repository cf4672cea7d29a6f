"""Times each serverless command as a process, on a typical input and one ten times
larger.

Times are CPU times, including start-up. Details go to standard error.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from typer.main import get_command

from benchmarks.speed import movement
from benchmarks.speed.figures import BenchmarkInputs, BenchmarkResult
from benchmarks.speed.workloads import COMMANDS, write_input_files
from carelens_cli.main import app

CARELENS_PATH = Path(sys.executable).with_name("carelens")
SCALE_FACTOR = 10
# A child inherits its parent's peak memory figure, so this small intermediate process
# launches the command.
_RUSAGE_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""


@dataclass(frozen=True)
class ResourceUsage:
    seconds: float
    megabytes: float
    has_compiled: bool

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def run_benchmark(inputs: BenchmarkInputs) -> Iterator[BenchmarkResult]:
    yield benchmark_help(inputs)
    # The first run is a warm-up that fills numba's cache. A smoke run executes each
    # command once, and reports that usage for both sizes.
    scales = inputs.select_size((1, 1, SCALE_FACTOR), smoke=(1,))
    directories = {scale: inputs.temp_directory / f"scale{scale}" for scale in scales}
    for scale, directory in directories.items():
        write_input_files(directory, inputs, scale)
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    if not inputs.is_smoke:
        # Starts with an empty cache outside the package, as in a read-only install.
        environment["NUMBA_CACHE_DIR"] = str(inputs.temp_directory / "numba")
    usages: dict[str, tuple[ResourceUsage, ResourceUsage]] = {}
    for command, size in COMMANDS.items():
        name = " ".join(filter(str.isalpha, command.split()[:2]))
        first_usage, *later_usages = (
            _run_command(command, directories[scale], environment) for scale in scales
        )
        base_usage, large_usage = later_usages or (first_usage, first_usage)
        usages[name] = base_usage, large_usage
        detail = f"{name} ({size}): {base_usage}; ×{SCALE_FACTOR}: {large_usage}"
        compile_note = (
            f"; first start, compiling: {first_usage}"
            if first_usage.has_compiled
            else ""
        )
        print(detail + compile_note, file=sys.stderr)
    origins = ", ".join(
        {*map(movement.describe_source, (inputs.wearables, inputs.skeletons))}
    )
    for metric_label, field in (("time", "seconds"), ("peak memory", "megabytes")):
        growth = {
            name: getattr(large_usage, field) / getattr(base_usage, field)
            for name, (base_usage, large_usage) in usages.items()
        }
        worst_command = max(growth, key=growth.__getitem__)
        yield BenchmarkResult(
            f"Ten times the input: {metric_label}, worst of "
            f"{len(usages)} commands ({origins})",
            f"{worst_command}: {' to '.join(map(str, usages[worst_command]))}",
            ratio=f"{growth[worst_command]:.1f}×",
            target=f"≤ {SCALE_FACTOR}×",
            is_met=growth[worst_command] <= SCALE_FACTOR,
        )
    recompiled_commands = [
        name
        for name, usage_pair in usages.items()
        if any(usage.has_compiled for usage in usage_pair)
    ]
    yield BenchmarkResult(
        "Commands that compile numba code on a second start",
        ", ".join(recompiled_commands) or "none",
        target="none",
        is_met=not recompiled_commands,
    )


def benchmark_help(inputs: BenchmarkInputs) -> BenchmarkResult:
    """Time `--help` of every command, as the best wall-clock time of three runs."""

    def time_help(args: Sequence[str]) -> float:
        start_time = time.perf_counter()
        subprocess.run(
            [CARELENS_PATH, *args, "--help"], check=True, capture_output=True
        )
        return time.perf_counter() - start_time

    command_paths = list(_iter_command_paths(get_command(app)))
    durations_s = [
        min(time_help(args) for _ in range(inputs.select_size(3, smoke=1)))
        for args in inputs.select_size(command_paths, smoke=command_paths[-2:])
    ]
    return BenchmarkResult(
        f"`--help`, the slowest of {len(durations_s)} pages",
        f"{max(durations_s):.2f} s",
        target="≤ 0.3 s",
        is_met=max(durations_s) <= 0.3,
    )


def _iter_command_paths(group: Any, *args: str) -> Iterator[Sequence[str]]:
    yield args
    for name, command in getattr(group, "commands", {}).items():
        yield from _iter_command_paths(command, *args, name)


def _run_command(
    command: str, directory: Path, environment: dict[str, str]
) -> ResourceUsage:
    args = [
        name
        for pattern in command.split()
        for name in sorted(path.name for path in directory.glob(pattern)) or [pattern]
    ]
    process = subprocess.run(
        [sys.executable, "-c", _RUSAGE_SCRIPT, CARELENS_PATH, *args],
        cwd=directory,
        env=environment,
        capture_output=True,
    )
    assert process.returncode == 0, process.stderr.decode()
    seconds, peak_rss = map(float, process.stderr.split()[-2:])
    megabytes = peak_rss / (1e6 if sys.platform == "darwin" else 1e3)
    return ResourceUsage(seconds, megabytes, b"[cache] data saved" in process.stdout)
