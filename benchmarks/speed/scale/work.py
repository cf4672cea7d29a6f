"""Times periodic jobs, staff write requests and daily scoring."""

import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from statistics import median
from uuid import UUID

from sqlalchemy import delete, select

from benchmarks.speed.figures import BenchmarkInputs
from benchmarks.speed.scale.originals import TASKS, YEAR_DAYS, ReopenedAgency, get_today
from benchmarks.speed.scale.replication import OPEN_DAYS
from carelens.core.clock import HOUR_US, compute_day_bounds_us, get_utc_now
from carelens.engines.weakness.simulation import SimulatedResident
from carelens_services.care.visits.models import Visit
from carelens_services.health.days.models import StoredResult
from carelens_services.health.days.streams import DailyStream
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import request_job
from carelens_services.telemetry.samples.models import Chunk
from carelens_workers import job_table
from carelens_workers.job_table import INTERVALS_S
from harness.agency import DeviceApiClient
from harness.motion import LONDON
from harness.visits import from_minutes

Timings = Iterator[tuple[str, float]]
_REPEAT_COUNT = 9


def time_action(action: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    action()
    return time.perf_counter() - start_time


def time_job(
    agency: ReopenedAgency, kind: JobKind, subject_id=None, **span: int
) -> float:
    """Return the seconds that one job takes, from its claim to its last commit."""
    subject_id = UUID(str(subject_id or agency.id))
    with agency.open_scope() as scope:
        request_job(scope, kind, subject_id, **span)
        job_id = scope.first(select(Job.id).filter_by(kind=kind, subject_id=subject_id))

    return time_action(
        lambda: job_table.run_job(agency.database, agency.settings, job_id)
    )


def time_periodic_jobs(agency: ReopenedAgency, inputs: BenchmarkInputs) -> Timings:
    """Time each periodic job in steady state, and the daily run that adds visits."""
    agency.admin.put("/retention", {"sample_days": YEAR_DAYS + 2})
    for kind in INTERVALS_S:
        time_job(agency, kind)
        yield (
            kind.value,
            median(
                time_job(agency, kind) for _ in range(inputs.select_size(3, smoke=1))
            ),
        )
    with agency.open_scope() as scope:
        last_day = scope.first(select(Visit.day).order_by(Visit.day.desc()))
        scope.session.execute(delete(Visit).filter_by(day=last_day))
    yield "schedule_visits, daily", time_job(agency, JobKind.SCHEDULE_VISITS)


def compute_worker_utilisation(timings: dict[str, float]) -> float:
    return sum(timings[kind] / interval_s for kind, interval_s in INTERVALS_S.items())


def time_visit_requests(agency: ReopenedAgency, inputs: BenchmarkInputs) -> Timings:
    ids, durations_by_name = (
        agency.seed_data.ids,
        {"check-in": [], "check-out": [], "decision": []},
    )
    for number in range(inputs.select_size(_REPEAT_COUNT, smoke=1)):
        start = get_utc_now() - timedelta(days=1) + from_minutes(40 * number)
        new_visit = {
            "resident_id": ids["resident_id"],
            "caregiver_ids": [ids["caregiver_id"]],
            "starts_at": start.isoformat(),
            "ends_at": (start + from_minutes(30)).isoformat(),
            "tasks": [{"task": task} for task in TASKS],
        }
        path = f"/visits/{agency.coordinator.post('/visits', new_visit)['id']}"
        for event, time_key in (("check-in", "starts_at"), ("check-out", "ends_at")):
            post = partial(
                agency.caregiver.post, f"{path}/{event}", {"at": new_visit[time_key]}
            )
            durations_by_name[event].append(time_action(post))
        decide = partial(
            agency.coordinator.post,
            f"/visits/{ids['visit_id']}/tasks/sweeping/decisions",
            {"ruling": "not_done", "reason": "evidence_reviewed"},
        )
        durations_by_name["decision"].append(time_action(decide))
    yield from (
        (name, median(durations_s)) for name, durations_s in durations_by_name.items()
    )


def time_office_operations(agency: ReopenedAgency) -> Timings:
    first_day = get_today() - timedelta(days=OPEN_DAYS)
    week = {"first_day": str(first_day), "last_day": str(first_day + timedelta(days=6))}
    yield "approving a week", time_action(partial(agency.admin.post, "/periods", week))
    for kind in ("resident", "caregiver"):
        person = agency.admin.get(f"/{kind}s?q=ben")[0]
        erasure = agency.admin.post(
            f"/{kind}s/{person['id']}/erasure", {"name": person["name"]}
        )
        yield f"erasing a {kind}", time_job(agency, JobKind.ERASE_PERSON, erasure["id"])


def time_daily_scoring(
    agency: ReopenedAgency, daily: DailyStream, inputs: BenchmarkInputs
) -> tuple[float, float]:
    """Return the median seconds to score yesterday for each of _COMPARED_RESIDENTS."""
    ids = agency.seed_data.ids
    durations_s = [
        [
            _time_yesterday_scoring(agency, daily, ids[f"{person_key}_id"])
            for person_key in _COMPARED_RESIDENTS
        ]
        for _ in range(inputs.select_size(_REPEAT_COUNT, smoke=1))
    ]
    second_month_s, twelfth_month_s = map(median, zip(*durations_s, strict=True))
    return second_month_s, twelfth_month_s


_COMPARED_RESIDENTS = ("newcomer", "resident")


def time_camera_day(
    agency: ReopenedAgency, inputs: BenchmarkInputs
) -> tuple[int, float, float]:
    """Resend yesterday at 10 Hz.

    Return (row count, routing seconds, scoring seconds).
    """
    ids, yesterday = agency.seed_data.ids, get_today() - timedelta(days=1)
    camera_id = ids["resident_motion_id"]
    start_us, end_us = compute_day_bounds_us(yesterday, LONDON)
    with agency.open_scope() as scope:
        delete_chunks = delete(Chunk).filter_by(device_id=UUID(camera_id))
        scope.session.execute(delete_chunks.where(Chunk.last_us >= start_us))
    log = SimulatedResident(
        17, LONDON, step_s=inputs.select_size(0.1, smoke=10), labelled=True
    ).simulate_day(yesterday)
    key = agency.seed_data.tokens["resident_motion"]
    camera = DeviceApiClient(agency.http, "motion", camera_id, key)
    for hour_us in range(start_us, end_us, HOUR_US):
        camera.send_samples(log.slice_by_time(hour_us, hour_us + HOUR_US))
    span = {"start_us": start_us, "end_us": end_us}
    routing_s = time_job(agency, JobKind.ROUTE_SAMPLES, camera_id, **span)
    time_scoring = partial(
        _time_yesterday_scoring, agency, DailyStream.WEAKNESS, ids["resident_id"]
    )
    return (
        len(log),
        routing_s,
        median(time_scoring() for _ in range(inputs.select_size(3, smoke=1))),
    )


def _time_yesterday_scoring(
    agency: ReopenedAgency, daily: DailyStream, resident_id: str
) -> float:
    yesterday = get_today() - timedelta(days=1)
    result_key = {
        "resident_id": UUID(resident_id),
        "stream": daily.stream,
        "day": yesterday,
    }
    with agency.open_scope() as scope:
        scope.session.execute(delete(StoredResult).filter_by(**result_key))
    start_us, end_us = compute_day_bounds_us(yesterday, LONDON)
    duration_s = time_job(
        agency, daily.job, resident_id, start_us=start_us, end_us=end_us
    )
    with agency.open_scope() as scope:
        assert (
            scope.first(select(StoredResult.score).filter_by(**result_key)) is not None
        )
    return duration_s
