"""Times pages, API calls, jobs and transfers in a simulated agency with a year of data.

Runs on PostgreSQL with 500 and with 50 residents. Details go to standard error.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.speed.figures import BenchmarkInputs, BenchmarkResult
from benchmarks.speed.scale import timing, work
from benchmarks.speed.scale.originals import ReopenedAgency, SeedData, create_seed_data
from benchmarks.speed.scale.replication import AgencySize, replicate_seed_data
from benchmarks.speed.scale.transfers import iter_transfers
from benchmarks.speed.scale.urls import PageRequest, iter_page_requests
from carelens_migrations.runner import migrate_database
from carelens_services.health.days.streams import DailyStream
from carelens_services.platform.settings import Settings
from carelens_services.schema import open_database
from harness.programs import PostgresServer

LARGE, SMALL = AgencySize(500, 300), AgencySize(50, 30)
# `work` erases a resident and a caregiver named Ben, who is the tenth caregiver.
SMOKE = AgencySize(3, 10)
MAX_P95_S = 0.1
# Maximum time ratios for work that should take constant time, and for a tenfold input.
MAX_CONSTANT_RATIO, MAX_TENFOLD_RATIO = 1.2, 12


@dataclass(frozen=True)
class _PageTimings:
    url_count: int
    p95: dict[str, tuple[float, PageRequest]]
    query_counts: dict[str, int]


def run_benchmark(inputs: BenchmarkInputs) -> Iterator[BenchmarkResult]:
    with TemporaryDirectory() as directory:
        postgres = PostgresServer(Path(directory))
        postgres.start()
        try:
            yield from _run_on_postgres(postgres, inputs)
        finally:
            postgres.stop(immediate=True)


def _run_on_postgres(
    postgres: PostgresServer, inputs: BenchmarkInputs
) -> Iterator[BenchmarkResult]:
    url = postgres.create_database(name="originals")
    migrate_database(database := open_database(url))
    database.engine.dispose()
    home, seed_data = inputs.temp_directory, create_seed_data(inputs, url)
    # A smoke run has one size, which is compared with itself.
    sizes = inputs.select_size((SMALL, LARGE), smoke=(SMOKE,))
    page_timings, operation_timings = [], []
    for size in sizes:
        with _open_scaled_agency(size, postgres, home, seed_data) as agency:
            page_timings.append(time_pages(agency, inputs))
            if size is not sizes[-1]:
                operation_timings.append(time_operations(agency, inputs))
                continue
            yield from report_pages(page_timings[-1], page_timings[0])
            yield from report_scoring(agency, inputs)
            operation_timings.append(time_operations(agency, inputs))
            yield from report_operations(operation_timings[-1], operation_timings[0])
            yield from report_transfers(agency, inputs)


@contextmanager
def _open_scaled_agency(
    size: AgencySize, postgres: PostgresServer, home: Path, seed_data: SeedData
) -> Iterator[ReopenedAgency]:
    url = postgres.create_database(template="originals")
    replicate_seed_data(url, seed_data, size)
    agency = ReopenedAgency(Settings(home=home, database_url=url), seed_data)
    with agency.http:
        yield agency
    agency.database.engine.dispose()


def time_pages(agency: ReopenedAgency, inputs: BenchmarkInputs) -> _PageTimings:
    with timing.run_web_server(agency) as (http, _):
        page_requests = list(iter_page_requests(http, agency.seed_data))
        p95 = timing.measure_p95_by_route(http, agency.seed_data, page_requests, inputs)
    slowest_requests = [request for _, request in p95.values()]
    query_counts = timing.count_queries_by_route(
        agency, inputs.select_size(page_requests, smoke=slowest_requests)
    )
    return _PageTimings(len(page_requests), p95, query_counts)


def time_operations(
    agency: ReopenedAgency, inputs: BenchmarkInputs
) -> dict[str, float]:
    return dict(
        chain(
            work.time_periodic_jobs(agency, inputs),
            work.time_visit_requests(agency, inputs),
            work.time_office_operations(agency),
        )
    )


def report_pages(large: _PageTimings, small: _PageTimings) -> Iterator[BenchmarkResult]:
    _print_detail(
        "p95 at 500, at 50 | queries at 500, at 50 | route, and its slowest address"
    )
    for route, (seconds, slowest) in sorted(large.p95.items(), key=lambda i: i[1][0]):
        _print_detail(
            f"{_format_ms(seconds):>8} {_format_ms(small.p95[route][0]):>8} | "
            f"{large.query_counts[route]:3} {small.query_counts[route]:3} | "
            f"{route} as {slowest.role} {slowest.variant}"
        )
    for kind, is_api in (("page", False), ("GET call", True)):
        routes = [route for route in large.p95 if route.startswith("/api/") == is_api]
        at_500, at_50 = (
            [size.p95[route][0] for route in routes] for size in (large, small)
        )
        slowest_route = routes[at_500.index(max(at_500))]
        yield BenchmarkResult(
            f"Slowest of {len(routes)} {kind}s, p95, 500 residents (50)",
            f"{_format_ms(max(at_500))}, `{slowest_route}` ({_format_ms(max(at_50))})",
            target=f"≤ {_format_ms(MAX_P95_S)}",
            is_met=max(*at_500, *at_50) <= MAX_P95_S,
        )
        yield BenchmarkResult(
            f"Median {kind}, p95, 500 residents (50)",
            f"{_format_ms(median(at_500))} ({_format_ms(median(at_50))})",
        )
    equal_count = sum(
        small.query_counts[route] == n for route, n in large.query_counts.items()
    )
    yield BenchmarkResult(
        f"Routes with the same query count at both sizes, {large.url_count} addresses",
        f"{equal_count} of {len(large.query_counts)}",
        target="all",
        is_met=equal_count == len(large.query_counts),
    )


def report_scoring(
    agency: ReopenedAgency, inputs: BenchmarkInputs
) -> Iterator[BenchmarkResult]:
    for daily in DailyStream:
        second_month_s, twelfth_month_s = work.time_daily_scoring(agency, daily, inputs)
        yield BenchmarkResult(
            f"A day's {daily} score, twelfth month (second)",
            f"{_format_ms(twelfth_month_s)} ({_format_ms(second_month_s)})",
            ratio=f"{twelfth_month_s / second_month_s:.2f}×",
            target=f"≤ {MAX_CONSTANT_RATIO}×",
            is_met=twelfth_month_s <= MAX_CONSTANT_RATIO * second_month_s,
        )
    row_count, routing_s, scoring_s = work.time_camera_day(agency, inputs)
    yield BenchmarkResult(
        f"A camera's day of {row_count:,} rows: scoring (finding its labels)",
        f"{_format_ms(scoring_s)} ({_format_ms(routing_s)})",
    )


def report_operations(
    large: dict[str, float], small: dict[str, float]
) -> Iterator[BenchmarkResult]:
    _print_detail("at 500, at 50 | work")
    for name, seconds in large.items():
        _print_detail(f"{_format_ms(seconds):>9} {_format_ms(small[name]):>9} | {name}")
    at_500, at_50 = (work.compute_worker_utilisation(size) for size in (large, small))
    yield BenchmarkResult(
        "All sweeps by the clock, share of one worker, 500 residents (50)",
        f"{at_500:.1%} ({at_50:.1%})",
    )
    for name in ("check-out", "approving a week", "erasing a resident"):
        yield BenchmarkResult(
            f"{name.capitalize()}, 500 residents (50)",
            f"{_format_ms(large[name])} ({_format_ms(small[name])})",
        )


def report_transfers(
    agency: ReopenedAgency, inputs: BenchmarkInputs
) -> Iterator[BenchmarkResult]:
    _print_detail("usual, tenfold | the server's growth | transfer")
    ratios, memory_growth_mb = {}, {}
    with timing.run_web_server(agency) as (http, server):
        for transfer in iter_transfers(http, agency.seed_data, inputs):
            base_s, _ = timing.measure_time_and_memory(transfer.prepare(1), server)
            tenfold_s, memory_growth_mb[transfer.name] = timing.measure_time_and_memory(
                transfer.prepare(inputs.select_size(10, smoke=2)), server
            )
            ratios[transfer.name] = tenfold_s / base_s
            _print_detail(
                f"{_format_ms(base_s):>9} {_format_ms(tenfold_s):>9} | "
                f"{memory_growth_mb[transfer.name]:4.0f} MB | "
                f"{transfer.name}"
            )
    worst_transfer = max(ratios, key=ratios.get)
    yield BenchmarkResult(
        f"Ten times the input, the steepest of {len(ratios)} uploads and exports",
        f"{worst_transfer}; the server grows by "
        f"{max(memory_growth_mb.values()):.0f} MB at most",
        ratio=f"{ratios[worst_transfer]:.1f}×",
        target=f"≤ {MAX_TENFOLD_RATIO}×",
        is_met=ratios[worst_transfer] <= MAX_TENFOLD_RATIO,
    )


def _format_ms(seconds: float) -> str:
    return f"{1000 * seconds:,.0f} ms"


def _print_detail(line: str) -> None:
    print(line, file=sys.stderr)
