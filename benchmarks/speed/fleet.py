"""Load test: adds live wearables until a latency limit is exceeded."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import psutil
import uvloop

from benchmarks.installations import ServicesInstallation
from benchmarks.speed.figures import BenchmarkInputs, BenchmarkResult
from benchmarks.speed.posting import post_sequentially
from benchmarks.speed.wearers import BATCH_S, ActiveVisit, Fleet
from carelens_services.platform.operations.backlog import compute_backlogs
from carelens_workers.job_table import QUEUE_BY_KIND

TARGET_DEVICE_COUNT = 6000
DEVICE_COUNTS = (1500, 3000, 4500, TARGET_DEVICE_COUNT, 9000)
RAMP_S, MEASURED_S = 10, 60
VISIT_COUNT, VISIT_MINUTES = 4, 60
MAX_P99_S, MAX_VERDICT_S, MAX_URGENT_S = 0.25, 10, 60
# A longer lag would noticeably delay the audit of late samples.
MAX_JOB_LAG_S = 30
_LAG_SAMPLE_COUNT = 12


@dataclass
class LoadTestResult:
    error_count: int = 0
    post_s: list[float] = field(default_factory=list)
    verdict_s: list[float] = field(default_factory=list)
    urgent_s: float = 0
    lag_s: float = 0
    cores: dict[str, float] = field(default_factory=dict)

    @property
    def p99_s(self) -> float:
        return float(np.percentile(self.post_s, 99))

    @property
    def meets_targets(self) -> bool:
        meets_latency = self.p99_s <= MAX_P99_S and max(self.verdict_s) <= MAX_VERDICT_S
        keeps_up = self.urgent_s <= MAX_URGENT_S and self.lag_s <= MAX_JOB_LAG_S
        return meets_latency and keeps_up and not self.error_count

    def __str__(self) -> str:
        cores = ", ".join(f"{name} {usage:.2f}" for name, usage in self.cores.items())
        return (
            f"{self.error_count} errors, p99 {1000 * self.p99_s:.0f} "
            "ms, verdicts within "
            f"{max(self.verdict_s):.1f} s, a room event checked after "
            f"{self.urgent_s:.0f} s, jobs {self.lag_s:.0f} s behind; "
            f"cores used: {cores}"
        )


def run_benchmark(inputs: BenchmarkInputs) -> Iterator[BenchmarkResult]:
    with ServicesInstallation(inputs.temp_directory) as platform:
        fleet = Fleet(platform, inputs.select_size(VISIT_MINUTES, smoke=10))
        for device_count in inputs.select_size(DEVICE_COUNTS, smoke=(30,)):
            fleet.add_devices_up_to(device_count)
            visits = fleet.start_visits(inputs.select_size(VISIT_COUNT, smoke=1))
            result = uvloop.run(_run_load_test(platform, fleet, visits, inputs))
            print(f"{device_count} devices: {result}", file=sys.stderr)
            is_target = device_count == TARGET_DEVICE_COUNT
            yield BenchmarkResult(
                f"{device_count:,} live devices (simulated)",
                str(result),
                target="no errors, p99 ≤ 250 ms, verdicts ≤ 10 s, room events ≤ 60 s"
                * is_target,
                is_met=result.meets_targets if is_target else None,
            )
            if not result.meets_targets:
                break


async def _run_load_test(
    platform: ServicesInstallation,
    fleet: Fleet,
    visits: list[ActiveVisit],
    inputs: BenchmarkInputs,
) -> LoadTestResult:
    result = LoadTestResult()
    ramp_s, measured_s = inputs.select_size((RAMP_S, MEASURED_S), smoke=(0, 1))
    fleet.request_steady_state_jobs(ramp_s + measured_s)

    async def post_request(request: bytes, due_time: float) -> None:
        """Post `request` on a new connection; time it from `due_time`."""
        try:
            await post_sequentially(platform.ingest_url, [request])
        except OSError, EOFError:
            result.error_count += 1
        result.post_s.append(time.monotonic() - due_time)

    async def end_visit(visit: ActiveVisit, delay_s: float) -> None:
        await asyncio.sleep(delay_s)
        result.verdict_s.append(await asyncio.to_thread(visit.time_check_out))

    async def monitor_resources() -> None:
        await asyncio.sleep(ramp_s)
        initial_cpu_s = _read_cpu_seconds(platform)
        for _ in range(_LAG_SAMPLE_COUNT):
            await asyncio.sleep(measured_s / _LAG_SAMPLE_COUNT)
            backlogs = await asyncio.to_thread(
                compute_backlogs, fleet.database, QUEUE_BY_KIND
            )
            result.lag_s = max(
                result.lag_s, *(backlog.lag_s for backlog in backlogs.values())
            )
        cpu_s = _read_cpu_seconds(platform) - initial_cpu_s
        result.cores = {name: s / measured_s for name, s in cpu_s.most_common(4)}
        result.cores["all"] = cpu_s.total() / measured_s

    async def time_room_event() -> None:
        await asyncio.sleep(ramp_s + measured_s / 4)
        # An older event is routed at once, which keeps a smoke run short.
        age_s = inputs.select_size(0, smoke=300)
        result.urgent_s = await asyncio.to_thread(fleet.time_room_event, age_s)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(monitor_resources())
        tasks.create_task(time_room_event())
        for index, visit in enumerate(visits):
            tasks.create_task(
                end_visit(visit, ramp_s + measured_s * (index + 0.5) / len(visits))
            )
        start_time, step_s = time.monotonic(), BATCH_S / len(fleet.devices)
        for index in count():
            if index * step_s >= ramp_s + measured_s:
                break
            due_time = start_time + index * step_s
            await asyncio.sleep(due_time - time.monotonic())
            device = fleet.devices[index % len(fleet.devices)]
            tasks.create_task(
                post_request(device.build_batch_request(time.time()), due_time)
            )
    return result


def _read_cpu_seconds(platform: ServicesInstallation) -> Counter[str]:
    cpu_s: Counter[str] = Counter()
    for process in platform.list_processes():
        args = process.cmdline()
        name = " ".join(args[args.index("run") + 1 :]) if "run" in args else "Redis"
        cpu_s[name.split(" --")[0]] += sum(process.cpu_times()[:2])
    server = psutil.Process(platform.postgres.process.pid)
    for process in (server, *server.children()):
        cpu_s["PostgreSQL"] += sum(process.cpu_times()[:4])
    return cpu_s
