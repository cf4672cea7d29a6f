"""Prometheus metrics. No label names a person, a device or an organisation."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import REGISTRY, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy.exc import OperationalError

from carelens_services.platform.database.connection import Database
from carelens_services.platform.jobs.kinds import JobKind, Queue
from carelens_services.platform.operations.backlog import Backlog, compute_backlogs
from carelens_services.platform.operations.heartbeats import (
    SERVICES,
    list_live_services,
)

SAMPLES = Counter(
    "carelens_samples", "Samples posted to this process.", ["stream", "outcome"]
)
REQUESTS = Histogram(
    "carelens_request_seconds",
    "Requests that this process answered.",
    ["route", "status"],
    buckets=(0.01, 0.05, 0.25, 1, 5, 30),
)


def render_metrics(database: Database, queue_by_kind: Mapping[JobKind, Queue]) -> bytes:
    return generate_latest(REGISTRY) + generate_latest(
        _DatabaseCollector(database, queue_by_kind)
    )


@dataclass
class _DatabaseCollector(Collector):
    """Reads metrics from the database, so every process reports the same values."""

    database: Database
    queue_by_kind: Mapping[JobKind, Queue]

    def collect(self) -> Iterator[Metric]:
        database_up = GaugeMetricFamily("carelens_database_up", "Whether it answers.")
        try:
            queues, live_services = (
                compute_backlogs(self.database, self.queue_by_kind),
                list_live_services(self.database),
            )
        except OperationalError:
            database_up.add_metric([], 0)
            yield database_up
            return
        database_up.add_metric([], 1)
        yield database_up
        gauges: list[tuple[str, Callable[[Backlog], float], str]] = [
            (
                "jobs_waiting",
                lambda backlog: backlog.waiting,
                "Jobs that are due and not running.",
            ),
            (
                "job_lag_seconds",
                lambda backlog: backlog.lag_s,
                "How long the oldest of them has been due.",
            ),
            (
                "jobs_failed",
                lambda backlog: backlog.failed,
                "Jobs that have stopped after failing.",
            ),
        ]
        for name, get_value, description in gauges:
            gauge = GaugeMetricFamily(f"carelens_{name}", description, labels=["queue"])
            for queue, backlog in queues.items():
                gauge.add_metric([queue], get_value(backlog))
            yield gauge
        service_up = GaugeMetricFamily(
            "carelens_service_up", "Whether one has a pulse.", labels=["service"]
        )
        for service in SERVICES:
            service_up.add_metric([service], service in live_services)
        yield service_up
