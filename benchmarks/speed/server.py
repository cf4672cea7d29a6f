"""`carelens up` on SQLite: idle load, assessment latency and command durations."""

import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from statistics import median

import psutil

from benchmarks.installations import EmbeddedInstallation
from benchmarks.speed import movement
from benchmarks.speed.figures import BenchmarkInputs, BenchmarkResult
from benchmarks.speed.signals import RATE_HZ, SignalSource
from carelens.core.clock import get_utc_now, to_us
from carelens.formats.samples_csv import encode_samples_csv
from harness.agency import ApiClient
from harness.traffic import CLI_COMMAND, create_device

# Periodic jobs run once a minute.
MINUTE_S = 60
HOUR_S = 3600
MAX_IDLE_CPU_FRACTION = 0.03
RECORDING_COUNT = 11


def run_benchmark(inputs: BenchmarkInputs) -> Iterator[BenchmarkResult]:
    with EmbeddedInstallation(inputs.temp_directory) as platform:
        admin = platform.create_first_admin()
        yield _benchmark_idle(platform, inputs)
        yield _benchmark_assessment(admin, inputs)
        timings = [
            _time_commands(platform, admin, inputs, recorded_s)
            for recorded_s in inputs.select_size((HOUR_S, 10 * HOUR_S), smoke=(10,))
        ]
        base_durations_s, tenfold_durations_s = timings[0], timings[-1]
        for name, seconds in base_durations_s.items():
            yield BenchmarkResult(
                f"`carelens {name}` with an hour of 12 channels (with ten more)",
                f"{seconds:.1f} s ({tenfold_durations_s[name]:.1f} s)",
                ratio=f"{tenfold_durations_s[name] / seconds:.1f}×",
                target="≤ 10×",
                is_met=tenfold_durations_s[name] <= 10 * seconds,
            )


def _benchmark_idle(
    platform: EmbeddedInstallation, inputs: BenchmarkInputs
) -> BenchmarkResult:
    # Skips the first run of each periodic job, which imports its modules.
    time.sleep(inputs.select_size(MINUTE_S + 5, smoke=0))
    processes = [psutil.Process(platform.supervisor.pid), *platform.list_processes()]

    def read_cpu_s() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    initial_cpu_s, duration_s = read_cpu_s(), inputs.select_size(MINUTE_S, smoke=0.2)
    time.sleep(duration_s)
    cpu_fraction = (read_cpu_s() - initial_cpu_s) / duration_s
    megabytes = sum(process.memory_full_info().pss for process in processes) / 2**20
    return BenchmarkResult(
        "`carelens up`, idle",
        f"{cpu_fraction:.1%} of a core, {megabytes:.0f} MB",
        target=f"< {MAX_IDLE_CPU_FRACTION:.0%}",
        is_met=cpu_fraction < MAX_IDLE_CPU_FRACTION,
    )


def _benchmark_assessment(admin: ApiClient, inputs: BenchmarkInputs) -> BenchmarkResult:
    """Time upload to result.

    The first, which loads the engine, is reported separately.
    """
    resident_query = {"resident_id": admin.post("/residents", {"name": "Ada"})["id"]}
    kinect, durations_s = create_device(admin, "skeleton", **resident_query), []
    recording_count = inputs.select_size(RECORDING_COUNT, smoke=2)
    for index, walk in enumerate(
        movement.load_tug_recordings(inputs.skeletons, recording_count)
    ):
        start_us = to_us(get_utc_now() - timedelta(days=recording_count - index))
        shifted_walk = replace(walk, time_us=walk.time_us - walk.time_us[0] + start_us)
        csv_bytes, start_time = encode_samples_csv(shifted_walk), time.monotonic()
        kinect.send_samples(csv_bytes, task="tug")
        while not admin.get("/assessments", params=resident_query | {"limit": 1})[0][
            "review"
        ]:
            time.sleep(0.05)
        durations_s.append(time.monotonic() - start_time)
    return BenchmarkResult(
        "A Kinect's POST to its result, median "
        f"({movement.describe_source(inputs.skeletons)})",
        f"{median(durations_s[1:]):.1f} s; the first {durations_s[0]:.1f} s",
    )


def _time_commands(
    platform: EmbeddedInstallation,
    admin: ApiClient,
    inputs: BenchmarkInputs,
    recorded_s: int,
) -> dict[str, float]:
    caregiver = admin.post("/caregivers", {"name": "Cara"})["id"]
    key = create_device(admin, "imu", caregiver_id=caregiver).token
    start_us = to_us(get_utc_now() - timedelta(days=1))
    samples = SignalSource(inputs.wearables).build_batch(
        0, recorded_s * RATE_HZ, start_us
    )
    file, backup = (
        inputs.temp_directory / f"{recorded_s}.{kind}" for kind in ("csv", "backup")
    )
    file.write_bytes(encode_samples_csv(samples))
    restore_environment = {
        "CARELENS_HOME": str(inputs.temp_directory / f"restored {recorded_s}")
    }
    durations_s = {}
    for args, overrides in (
        (["send", file, "--url", platform.url, "--key", key], {}),
        (["backup", backup], {}),
        (["restore", backup], restore_environment),
        (["doctor"], {}),
    ):
        start_time, environment = time.monotonic(), platform.environment | overrides
        subprocess.run(
            [*CLI_COMMAND, *args], env=environment, check=True, capture_output=True
        )
        durations_s[args[0]] = time.monotonic() - start_time
    return durations_s
