"""HTTP ingest throughput and disk usage against InfluxDB, as full servers loaded in
turn.

It posts to the one web process, which is what `carelens up` runs.
"""

import io
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl
import psycopg

from benchmarks.installations import ServicesInstallation
from benchmarks.speed.figures import BenchmarkInputs, BenchmarkResult
from benchmarks.speed.influx import InfluxServer
from benchmarks.speed.posting import build_request, time_posts
from benchmarks.speed.signals import (
    CHANNEL_COUNT,
    RATE_HZ,
    SignalSource,
    encode_json_body,
    encode_push_body,
    to_phone_samples,
)
from carelens.core.clock import HOUR_US, SECOND_US, get_utc_now, to_us
from carelens.core.samples import Samples, concatenate_samples
from harness.agency import ApiClient, DeviceApiClient
from harness.programs import wait_until
from harness.traffic import create_device

CONNECTION_COUNT = 8
ROUND_COUNT = 5
# Each entry is (samples per batch, batches per connection per round, target ratio).
LOADS = ((1500, 30, 4), (50, 300, 1.2))
# A Sensor Logger message of one second, at the app's default rate.
PUSH_ROW_COUNT, PUSH_BATCH_COUNT, MAX_PUSH_RATIO = 100, 100, 2
MAX_BYTES_PER_VALUE = 1.7
# Lets one server's background work finish before the other is loaded.
COOLDOWN_S = 2
# InfluxDB's compaction is complete when its size is constant for this long.
STABLE_SIZE_S = 7


@dataclass
class BatchGenerator:
    sensor: DeviceApiClient
    signal: SignalSource
    next_row: int
    next_us: int
    sent_samples: list[Samples] = field(default_factory=list)

    def generate_batches(self, batch_count: int, row_count: int) -> list[Samples]:
        for _ in range(batch_count):
            self.sent_samples.append(
                self.signal.build_batch(self.next_row, row_count, self.next_us)
            )
            self.next_row += row_count
            self.next_us += row_count * SECOND_US // RATE_HZ
        return self.sent_samples[-batch_count:]


def run_benchmark(inputs: BenchmarkInputs) -> Iterator[BenchmarkResult]:
    signal, start_us = (
        SignalSource(inputs.wearables),
        to_us(get_utc_now() - timedelta(days=1)),
    )
    with (
        ServicesInstallation(inputs.temp_directory) as platform,
        InfluxServer(inputs.temp_directory / "influx") as peer,
    ):
        admin = platform.create_first_admin()
        generators = [
            BatchGenerator(_create_wearable(admin), signal, index * 40_000, start_us)
            for index in range(inputs.select_size(CONNECTION_COUNT, smoke=2))
        ]
        for row_count, batch_count, target in LOADS:
            rates = [
                _measure_throughput(
                    platform,
                    peer,
                    generators,
                    row_count,
                    inputs.select_size(batch_count, smoke=1),
                    cooldown_s=inputs.select_size(COOLDOWN_S, smoke=0),
                )
                for _ in range(inputs.select_size(ROUND_COUNT, smoke=1) + 1)
            ]
            print(f"{row_count} a batch, samples a second: {rates}", file=sys.stderr)
            # The first round is a warm-up.
            carelens_result, peer_result = map(
                statistics.median, zip(*rates[1:], strict=True)
            )
            yield BenchmarkResult(
                f"Ingest, {row_count:,} samples a batch ({signal.source_name})",
                f"{carelens_result:,.0f} samples/s",
                f"InfluxDB {peer_result:,.0f}",
                f"{carelens_result / peer_result:.1f}×",
                f"≥ {target}×",
                carelens_result / peer_result >= target,
            )
        value_count = CHANNEL_COUNT * sum(
            len(batch) for generator in generators for batch in generator.sent_samples
        )
        carelens_result, peer_result = (
            _measure_compacted_bytes(platform) / value_count,
            peer.measure_compacted_bytes(inputs.select_size(STABLE_SIZE_S, smoke=1))
            / value_count,
        )
        _assert_stored_by_both(generators[0], admin, peer)
        yield BenchmarkResult(
            f"Disk per value, lossless ({signal.source_name})",
            f"{carelens_result:.2f} bytes",
            f"InfluxDB {peer_result:.2f}",
            f"{carelens_result / peer_result:.2f}",
            f"≤ {MAX_BYTES_PER_VALUE} bytes",
            carelens_result <= MAX_BYTES_PER_VALUE,
        )
        yield _compare_push_format(platform, admin, signal, inputs)


def _compare_push_format(
    platform: ServicesInstallation,
    admin: ApiClient,
    signal: SignalSource,
    inputs: BenchmarkInputs,
) -> BenchmarkResult:
    """Post the same nine channels as Sensor Logger pushes and as JSON batches."""
    url, start_us = f"{platform.url}/api/v1/ingest/imu", to_us(get_utc_now()) - HOUR_US
    batch_count = inputs.select_size(PUSH_BATCH_COUNT, smoke=1)
    batches = [
        signal.build_batch(row, PUSH_ROW_COUNT, start_us + row * SECOND_US // RATE_HZ)
        for row in range(0, batch_count * PUSH_ROW_COUNT, PUSH_ROW_COUNT)
    ]
    durations_s = {encode_push_body: [], encode_json_body: []}
    for _ in range(inputs.select_size(ROUND_COUNT, smoke=1)):
        for encode_body, durations in durations_s.items():
            bodies = [encode_body(to_phone_samples(batch)) for batch in batches]
            phones = [
                _create_wearable(admin, placement="chest")
                for _ in range(CONNECTION_COUNT)
            ]
            requests = [
                [build_request(url, f"Bearer {phone.token}", body) for body in bodies]
                for phone in phones
            ]
            durations.append(time_posts(platform.url, requests))
            stored_lines = admin.get(f"/devices/{phones[0].id}/samples").splitlines()
            assert len(stored_lines) == 1 + batch_count * PUSH_ROW_COUNT
    push_s, json_s = map(statistics.median, durations_s.values())
    sample_count = CONNECTION_COUNT * batch_count * PUSH_ROW_COUNT
    return BenchmarkResult(
        f"Sensor Logger push, {PUSH_ROW_COUNT} samples each ({signal.source_name})",
        f"{sample_count / push_s:,.0f} samples/s",
        f"JSON batches {sample_count / json_s:,.0f}",
        f"{push_s / json_s:.1f}× the time",
        f"≤ {MAX_PUSH_RATIO}×",
        push_s <= MAX_PUSH_RATIO * json_s,
    )


def _create_wearable(admin: ApiClient, **assignment: str) -> DeviceApiClient:
    caregiver = admin.post("/caregivers", {"name": "Wearer"})
    return create_device(admin, "imu", caregiver_id=caregiver["id"], **assignment)


def _measure_throughput(
    platform: ServicesInstallation,
    peer: InfluxServer,
    generators: list[BatchGenerator],
    row_count: int,
    batch_count: int,
    *,
    cooldown_s: float,
) -> tuple[int, int]:
    """Return the samples per second of `platform` and `peer` on equal input."""
    url = f"{platform.url}/api/v1/ingest/imu"
    carelens_requests, peer_requests = [], []
    for generator in generators:
        batches, authorization = (
            generator.generate_batches(batch_count, row_count),
            f"Bearer {generator.sensor.token}",
        )
        carelens_requests.append(
            [
                build_request(url, authorization, encode_json_body(batch))
                for batch in batches
            ]
        )
        peer_requests.append(
            [peer.build_write_request(generator.sensor.id, batch) for batch in batches]
        )
    sample_count = len(generators) * batch_count * row_count
    carelens_s = time_posts(platform.url, carelens_requests)
    time.sleep(cooldown_s)
    return round(sample_count / carelens_s), round(
        sample_count / time_posts(peer.url, peer_requests)
    )


def _measure_compacted_bytes(platform: ServicesInstallation) -> int:
    """Run pending compaction, then return the size of `chunks` with its indexes."""
    pending = "FROM jobs WHERE generation > finished_generation"
    with psycopg.connect(platform.database_url, autocommit=True) as database:

        def is_done() -> bool:
            database.execute("UPDATE jobs SET due_at = NULL WHERE due_at IS NOT NULL")
            return not database.execute(f"SELECT 1 {pending}").fetchone()

        wait_until(is_done)
        database.execute("VACUUM FULL chunks")
        return database.execute("SELECT pg_total_relation_size('chunks')").fetchone()[0]


def _assert_stored_by_both(
    generator: BatchGenerator, admin: ApiClient, peer: InfluxServer
) -> None:
    sent_samples = concatenate_samples(generator.sent_samples)
    stored = pl.read_csv(
        io.StringIO(admin.get(f"/devices/{generator.sensor.id}/samples"))
    )
    for name, values in sent_samples.numbers.items():
        np.testing.assert_array_equal(stored[name].cast(pl.Float32), values)
    np.testing.assert_array_equal(peer.read_values(generator.sensor.id, name), values)
