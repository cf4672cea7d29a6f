"""The engines on one core, in CPU time: an audit, a year of weakness, and DTW."""

import time
import timeit
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from statistics import median
from uuid import UUID

import numpy as np
from dtaidistance import dtw_cc
from scipy.ndimage import uniform_filter1d
from threadpoolctl import threadpool_limits

from benchmarks.speed import movement
from benchmarks.speed.figures import BenchmarkInputs, BenchmarkResult
from carelens.core.clock import (
    HOUR_US,
    MINUTE_US,
    SECOND_US,
    get_utc_now,
    list_dates,
    to_us,
)
from carelens.core.levels import LEARNING_DAYS
from carelens.core.samples import Samples
from carelens.core.streams import AXES, OBJECT_PREFIX, STANDARD_KIT, Placement
from carelens.engines.activity.corpus import PersonRecording
from carelens.engines.activity.model import ActivityModel
from carelens.engines.activity.training import personalise_model, train_pool
from carelens.engines.camera.detection import OBJECT_CLASSES
from carelens.engines.mobility.dtw import compute_dtw_distances
from carelens.engines.mobility.performance import TaskPerformance
from carelens.engines.mobility.preparation import prepare_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.engines.weakness import scoring
from carelens.engines.weakness.presence import find_presence
from carelens.engines.weakness.simulation import SimulatedResident
from carelens.engines.weakness.summary import summarise_day
from carelens_migrations.runner import migrate_database
from carelens_services.care.recognition.training_manifest import TrainingManifest
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import find_pending_job
from carelens_services.platform.model_store.models import ModelKind
from carelens_services.platform.model_store.service import save_model
from carelens_services.schema import open_database
from carelens_services.telemetry.samples.writing import append_chunk, pack_chunk
from carelens_workers.job_table import run_job
from harness.agency import Agency, open_agency
from harness.visits import VisitScenario

RATE_HZ = 50
BATCH_US = 10 * SECOND_US
VISIT_COUNT = 6
SEARCH_S = 9  # Enough to grow as many trees as a real model has.
DTW_RECORDING_COUNT = 6


def run_benchmark(inputs: BenchmarkInputs) -> Iterator[BenchmarkResult]:
    with threadpool_limits(1):
        yield benchmark_audit(inputs)
        yield benchmark_weakness(inputs)
        yield benchmark_dtw(inputs)


def benchmark_audit(inputs: BenchmarkInputs) -> BenchmarkResult:
    """Time the whole audit job on SQLite with a personal model, the slower kind.

    Each of three devices has its own clock and stores a chunk every ten seconds. The
    first visit loads the model and is excluded.
    """
    *pool_recordings, caregiver_recording = movement.load_imu_recordings(inputs)[:4]
    *pool_people, caregiver = (
        PersonRecording(samples, samples.find_spans("activity"))
        for samples in (*pool_recordings, caregiver_recording)
    )
    search_s = inputs.select_size(SEARCH_S, smoke=0)
    # A few minutes of a real recording may hold too little of any task to confirm it.
    smoke_visit_us = HOUR_US if inputs.wearables else 6 * MINUTE_US
    visit_us = inputs.select_size(HOUR_US, smoke=smoke_visit_us)
    pool_model = train_pool(pool_people, search_seconds=search_s)
    model = personalise_model(pool_model, caregiver, search_seconds=search_s / 3)
    url = f"sqlite:///{inputs.temp_directory}/audit.sqlite"
    migrate_database(open_database(url))
    with open_agency(inputs.temp_directory, url) as agency:
        scenario = VisitScenario(agency)
        _publish_model(agency, scenario.caregiver.id, model)
        device_ids = {
            placement: agency.add_device(
                "imu", caregiver_id=scenario.caregiver.id, placement=placement
            ).id
            for placement in STANDARD_KIT
        }
        starts = [
            get_utc_now() - timedelta(hours=2 * n)
            for n in range(inputs.select_size(VISIT_COUNT, smoke=2), 0, -1)
        ]
        durations_s = []
        for seed, start in enumerate(starts):
            devices = _build_device_samples(
                movement.repeat_to_duration(caregiver_recording, visit_us, seed),
                visit_us,
            )
            samples_by_device = {device_ids[key]: devices[key] for key in devices}
            durations_s.append(
                _time_audit(
                    scenario, samples_by_device, model.tasks[:5], start, visit_us
                )
            )
    channel_count = sum(len(samples.numbers) for samples in devices.values())
    elapsed_s = median(durations_s[1:])
    return _compare_with_real_time(
        f"Audit of a one-hour visit, {channel_count} channels "
        f"at {RATE_HZ} Hz, from stored "
        f"chunks to verdicts ({movement.describe_source(inputs.wearables)})",
        elapsed_s,
        visit_us / SECOND_US,
        target=2000,
    )


def benchmark_weakness(inputs: BenchmarkInputs) -> BenchmarkResult:
    """Time daily summaries and scoring from an in-memory camera log."""
    resident = SimulatedResident(
        seed=0, step_s=inputs.select_size(0.1, smoke=1), watched_hours=(9, 13)
    )
    dates = list_dates(
        date(2025, 1, 1),
        inputs.select_size(date(2025, 12, 31), smoke=date(2025, 1, 16)),
    )
    summaries, elapsed_s = [], 0.0
    for day in dates:
        log = resident.simulate_day(day)
        objects = {
            OBJECT_PREFIX + name: log.numbers["scale"] for name in OBJECT_CLASSES
        }
        log = replace(log, numbers={**log.numbers, **objects})
        start_time = time.process_time()
        summaries.append(summarise_day(find_presence(log), day, UTC))
        elapsed_s += time.process_time() - start_time
    start_time = time.process_time()
    network = scoring.fit_resident_network(scoring.select_training_windows(summaries))
    days = scoring.score_days(
        summaries, dates, scoring.ResidentProfile(network=network)
    )
    elapsed_s += time.process_time() - start_time
    unscored_count = len(dates) - sum(day.score is not None for day in days)
    assert unscored_count <= LEARNING_DAYS + 0.06 * len(dates), unscored_count
    return _compare_with_real_time(
        "Weakness: a year of 10 Hz log, 4 hours a day, to daily scores (simulated)",
        elapsed_s,
        len(dates) * 4 * 3600,
        target=50_000,
    )


def benchmark_dtw(inputs: BenchmarkInputs) -> BenchmarkResult:
    """Compare DTW with dtaidistance's C routine, called with and without pruning."""
    series = [
        TaskPerformance.from_recording(
            prepare_recording(samples, MobilityTask.TUG)
        ).series
        for samples in movement.load_tug_recordings(
            inputs.skeletons, inputs.select_size(DTW_RECORDING_COUNT, smoke=2)
        )
    ]
    columns = [np.ascontiguousarray(matrix.T, float) for matrix in series]

    def run_carelens() -> list[np.ndarray]:
        return [
            compute_dtw_distances(first, second) for first, second in pairwise(series)
        ]

    def run_peer(use_pruning: bool) -> list[list[float]]:
        return [
            [
                dtw_cc.distance(a, b, use_pruning=use_pruning)
                for a, b in zip(first, second, strict=True)
            ]
            for first, second in pairwise(columns)
        ]

    np.testing.assert_allclose(run_carelens(), run_peer(False), rtol=1e-5)
    repeat_count = inputs.select_size(20, smoke=1)
    carelens_ms, *peer_ms = (
        1000
        * min(
            timeit.repeat(
                implementation, timer=time.process_time, number=1, repeat=repeat_count
            )
        )
        for implementation in (
            run_carelens,
            lambda: run_peer(False),
            lambda: run_peer(True),
        )
    )
    pair_count, ratio = len(series) - 1, min(peer_ms) / carelens_ms
    return BenchmarkResult(
        f"DTW of 53 series, about {median(map(len, series)):.0f} frames each "
        f"({movement.describe_source(inputs.skeletons)})",
        f"{carelens_ms / pair_count:.2f} ms",
        f"dtaidistance {min(peer_ms) / pair_count:.1f} ms",
        f"{ratio:.0f}×",
        "≥ 20×",
        ratio >= 20,
    )


def _compare_with_real_time(
    description: str, elapsed_s: float, recorded_s: float, *, target: int
) -> BenchmarkResult:
    ratio = recorded_s / elapsed_s
    return BenchmarkResult(
        description,
        f"{elapsed_s:.2f} s",
        "real time",
        f"{round(ratio, -2):,.0f}×",
        f"≥ {target:,}×",
        ratio >= target,
    )


def _build_device_samples(
    samples: Samples, duration_us: int
) -> dict[Placement, Samples]:
    """Build the paper's channels at RATE_HZ.

    Watch gravity is a moving average of `acc`.
    """
    devices = {}
    for index, placement in enumerate(STANDARD_KIT):
        time_us = np.arange(3000 * index, duration_us, SECOND_US // RATE_HZ)
        numbers = {
            name.removeprefix(f"{placement}_"): np.interp(
                time_us, samples.time_us, values
            )
            for name, values in samples.numbers.items()
            if name.startswith(
                f"{placement}_acc" if placement is Placement.CHEST else placement
            )
        }
        if numbers and placement is not Placement.CHEST:
            for axis in AXES:
                gravity = uniform_filter1d(numbers[f"acc_{axis}"], RATE_HZ)
                numbers[f"gravity_{axis}"] = gravity
                numbers[f"linear_{axis}"] = numbers[f"acc_{axis}"] - gravity
        if numbers:
            float32_channels = {
                name: values.astype(np.float32) for name, values in numbers.items()
            }
            devices[placement] = Samples(time_us, float32_channels)
    return devices


def _publish_model(agency: Agency, caregiver_id: str, model: ActivityModel) -> None:
    for task in set(model.tasks) - {
        catalogue_task["key"] for catalogue_task in agency.admin.get("/tasks")
    }:
        agency.admin.post("/tasks", {"name": task, "key": task})
    with agency.open_scope() as scope:
        save_model(
            scope,
            ModelKind.ACTIVITY_PERSONAL,
            UUID(caregiver_id),
            data=model.to_bytes(),
            summary="For timing.",
            report=model.report | {"tasks": model.tasks},
            trained_on=TrainingManifest(lessons={}).model_dump(mode="json"),
        )


def _time_audit(
    scenario: VisitScenario,
    samples_by_device: dict[str, Samples],
    tasks: tuple[str, ...],
    start: datetime,
    duration_us: int,
) -> float:
    agency, end = scenario.agency, start + timedelta(microseconds=duration_us)
    with agency.open_scope() as scope:
        for device_id, samples in samples_by_device.items():
            for first_us in range(0, duration_us, BATCH_US):
                batch = samples.slice_by_time(first_us, first_us + BATCH_US)
                batch = replace(batch, time_us=batch.time_us + to_us(start))
                append_chunk(scope, UUID(device_id), pack_chunk(batch))
    visit_id = scenario.plan_visit(start, tasks, ends_at=end.isoformat())
    scenario.post_check_event(visit_id, "check-in", start)
    scenario.post_check_event(visit_id, "check-out", end)
    with agency.open_scope() as scope:
        job = find_pending_job(scope, JobKind.AUDIT_VISIT, UUID(visit_id))
        job.due_at = get_utc_now()
    start_time = time.process_time()
    run_job(agency.database, agency.settings, job.id)
    elapsed_s = time.process_time() - start_time
    verdicts = scenario.get_task_values(visit_id, "verdict")
    assert "confirmed" in verdicts, verdicts
    return elapsed_s
