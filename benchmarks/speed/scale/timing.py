"""Times requests against a real web server, and counts their SQL queries."""

import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import ceil

import httpx
import numpy as np
import psutil

from benchmarks.speed.figures import BenchmarkInputs
from benchmarks.speed.scale.originals import ReopenedAgency, SeedData
from benchmarks.speed.scale.urls import PageRequest
from harness.programs import find_free_port, run_process, wait_until
from harness.traffic import CLI_COMMAND, get_clean_environment

SAMPLE_COUNT = 20
_RETIMED_REQUEST_COUNT = 10


@contextmanager
def run_web_server(
    agency: ReopenedAgency,
) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    """Yield a client, authenticated as the admin by default, and the server process."""
    port = find_free_port()
    overrides = {
        "CARELENS_HOME": str(agency.settings.home),
        "CARELENS_DATABASE_URL": agency.settings.database_url,
    }
    command = [*CLI_COMMAND, "run", "web", "--port", str(port)]
    with (
        run_process(
            command, env=get_clean_environment() | overrides, stdout=subprocess.DEVNULL
        ) as web,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers=_build_auth_headers(agency.seed_data, "admin"),
            timeout=300,
            trust_env=False,
        ) as http,
    ):
        wait_until(lambda: http.get("/healthz").is_success)
        yield http, psutil.Process(web.pid)


def measure_p95_by_route(
    http: httpx.Client,
    seed_data: SeedData,
    requests: Sequence[PageRequest],
    inputs: BenchmarkInputs,
) -> dict[str, tuple[float, PageRequest]]:
    """Return each route's p95 latency in seconds and its slowest request.

    A route's fast requests could hide a slow one, so the slowest requests overall are
    timed again individually, and the higher p95 is used.
    """

    def time_request(request: PageRequest) -> float:
        start_time = time.perf_counter()
        response = http.get(
            request.url, headers=_build_auth_headers(seed_data, request.role)
        )
        assert not response.is_error, (request, response.text)
        return time.perf_counter() - start_time

    requests_by_route = defaultdict(list)
    for request in requests:
        requests_by_route[request.route].append(request)
    durations_s: dict[PageRequest, list[float]] = {}
    for route_requests in requests_by_route.values():
        time_request(route_requests[0])  # The first use of a route loads its template.
        repeat_count = inputs.select_size(
            max(2, ceil(SAMPLE_COUNT / len(route_requests))), smoke=1
        )
        durations_s |= {
            request: [time_request(request) for _ in range(repeat_count)]
            for request in route_requests
        }
    sorted_requests = sorted(
        durations_s, key=lambda request: np.median(durations_s[request])
    )
    slowest = {request.route: request for request in sorted_requests}
    p95 = {
        route: _compute_p95(
            [seconds for request in route_requests for seconds in durations_s[request]]
        )
        for route, route_requests in requests_by_route.items()
    }
    for slow_request in sorted_requests[-_RETIMED_REQUEST_COUNT:]:
        retimed_p95 = _compute_p95(
            [
                time_request(slow_request)
                for _ in range(inputs.select_size(SAMPLE_COUNT, smoke=1))
            ]
        )
        p95[slow_request.route] = max(p95[slow_request.route], retimed_p95)
    return {route: (p95[route], slowest[route]) for route in requests_by_route}


def count_queries_by_route(
    agency: ReopenedAgency, requests: Sequence[PageRequest]
) -> dict[str, int]:
    """Return each route's maximum query count; a request with no rows needs fewer."""
    max_counts: dict[str, int] = defaultdict(int)
    for request in requests:
        with agency.capture_queries() as queries:
            headers = _build_auth_headers(agency.seed_data, request.role)
            agency.http.get(request.url, headers=headers, follow_redirects=False)
        max_counts[request.route] = max(max_counts[request.route], len(queries))
    return max_counts


def measure_time_and_memory(
    action: Callable[[], None], server: psutil.Process
) -> tuple[float, float]:
    """Return the duration of `action` in seconds and the peak RSS growth of `server` in
    MB.
    """
    rss_samples, stop_event = [server.memory_info().rss], threading.Event()

    def sample_memory() -> None:
        while not stop_event.wait(0.02):
            rss_samples.append(server.memory_info().rss)

    threading.Thread(target=sample_memory, daemon=True).start()
    start_time = time.perf_counter()
    try:
        action()
    finally:
        stop_event.set()
    return time.perf_counter() - start_time, (max(rss_samples) - rss_samples[0]) / 1e6


def _build_auth_headers(seed_data: SeedData, role: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {seed_data.tokens[role]}"}


def _compute_p95(seconds: Sequence[float]) -> float:
    return float(np.percentile(seconds, 95))
