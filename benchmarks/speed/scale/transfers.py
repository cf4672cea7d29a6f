"""Uploads and exports, each at a typical size and at ten times that size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import httpx

from benchmarks.speed.figures import BenchmarkInputs
from benchmarks.speed.scale.originals import SeedData, get_today
from carelens.core.clock import SECOND_US, get_utc_now, to_us
from carelens.core.samples import Samples, concatenate_samples
from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.formats.samples_csv import encode_samples_csv


@dataclass(frozen=True)
class Transfer:
    """`prepare(scale)` returns the call to time, at `scale` times the typical size."""

    name: str
    prepare: Callable[[int], Callable[[], None]]


def iter_transfers(
    http: httpx.Client, seed_data: SeedData, inputs: BenchmarkInputs
) -> Iterator[Transfer]:
    """Yield each transfer. `http` must be authenticated as the admin."""
    ids, row_count = seed_data.ids, inputs.select_size(300, smoke=2)

    def prepare_request(method: str, path: str, **options) -> Callable[[], None]:
        def send_request() -> None:
            with http.stream(method, f"/api/v1{path}", **options) as response:
                assert response.is_success, response.read()
                for _ in response.iter_raw():
                    pass

        return send_request

    def prepare_period_export(
        path: str, base_day_count: int, scale: int, **query: str
    ) -> Callable[[], None]:
        last_day = get_today() - timedelta(days=1)
        first_day = last_day - timedelta(days=base_day_count * scale - 1)
        return prepare_request(
            "GET", path, params={"first_day": first_day, "last_day": last_day, **query}
        )

    def prepare_sample_export(scale: int) -> Callable[[], None]:
        start = (get_utc_now() - timedelta(days=30 * scale)).isoformat()
        path = f"/devices/{ids['resident_motion_id']}/samples"
        return prepare_request("GET", path, params={"start": start})

    def prepare_person_export(scale: int) -> Callable[[], None]:
        resident_id = ids["newcomer_id" if scale == 1 else "resident_id"]
        return prepare_request("GET", f"/residents/{resident_id}/data")

    def prepare_upload(
        path: str, build_body: Callable[[int], bytes], scale: int, **query: str
    ):
        return prepare_request("POST", path, content=build_body(scale), params=query)

    yield Transfer(
        "visits as CSV, 1 day",
        partial(prepare_period_export, "/visits", 1, format="csv"),
    )
    yield Transfer(
        "period export, 2 days",
        partial(prepare_period_export, "/reports/visits.csv", 2),
    )
    yield Transfer(
        "FHIR visits, 2 days", partial(prepare_period_export, "/fhir/visits", 2)
    )
    yield Transfer(
        "FHIR health, 2 days", partial(prepare_period_export, "/fhir/health", 2)
    )
    for report in ("completion", "hours"):
        yield Transfer(
            f"{report} report by caregiver, 36 days",
            partial(prepare_period_export, f"/reports/{report}", 36, by="caregiver"),
        )
    yield Transfer("samples as CSV, 30 days", prepare_sample_export)
    yield Transfer("a person's data, 2 months (against 12)", prepare_person_export)
    yield Transfer(
        "Kinect upload, 1 walk",
        partial(prepare_upload, "/assessments/upload", _build_walks_csv, task="walk"),
    )
    for name, build_body in (
        ("schedule", partial(_build_schedule_csv, http, row_count)),
        ("people", partial(_build_people_csv, row_count)),
    ):
        path = f"/imports/{name}/upload"
        yield Transfer(
            f"{name} import, {row_count} rows",
            partial(prepare_upload, path, build_body, apply="true"),
        )


def _build_people_csv(row_count: int, scale: int) -> bytes:
    rows = [
        f"Person {scale}-{n},{'resident' if n % 2 else 'caregiver'}"
        for n in range(row_count * scale)
    ]
    return "\n".join(["name,role", *rows]).encode()


def _build_schedule_csv(http: httpx.Client, row_count: int, scale: int) -> bytes:
    residents, caregivers = (
        [person["id"] for person in http.get(f"/api/v1/{kind}?limit=300").json()]
        for kind in ("residents", "caregivers")
    )
    rows = [
        f"{residents[n % len(residents)]},{caregivers[n % len(caregivers)]},"
        f"{get_today() + timedelta(days=1 + n // len(residents))},22:{scale:02},30,"
        "feeding;sweeping"
        for n in range(row_count * scale)
    ]
    return "\n".join(["resident,caregiver,date,start,minutes,tasks", *rows]).encode()


def _build_walks_csv(scale: int) -> bytes:
    start_us, parts = to_us(get_utc_now() - timedelta(hours=scale)), list[Samples]()
    for seed in range(scale):
        walk = simulate_recording(
            MobilityTask.WALK, frailty=0.2, seed=seed, start_us=start_us
        )
        parts.append(walk.samples)
        start_us = int(parts[-1].time_us[-1]) + SECOND_US // 30
    return encode_samples_csv(concatenate_samples(parts))
