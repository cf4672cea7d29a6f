"""Simulated caregivers, each with a vest and two watches, and their visits."""

import time
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from math import ceil
from uuid import UUID

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import aliased

from benchmarks.installations import ServicesInstallation
from benchmarks.speed.posting import build_request, time_posts
from benchmarks.speed.signals import RATE_HZ, encode_json_channels, encode_json_times
from carelens.core.clock import (
    EARLIEST_US,
    HOUR_US,
    LATEST_US,
    SECOND_US,
    get_utc_now,
    to_us,
)
from carelens.core.samples import Samples
from carelens.core.streams import STANDARD_KIT, Handedness, Placement, Stream
from carelens.engines.activity.simulation import simulate_wearables
from carelens.engines.activity.training import PersonRecording, train_pool
from carelens_services.ingest.routing import COMPACTION_DELAY_S
from carelens_services.ingest.storage import LIVE_WEARABLE_DELAY_S
from carelens_services.organisation.accounts import credentials
from carelens_services.organisation.accounts.models import CredentialType, User
from carelens_services.organisation.accounts.secrets import generate_secret, hash_secret
from carelens_services.organisation.accounts.service import list_organisation_ids
from carelens_services.organisation.people.models import Caregiver
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import JOB_REQUESTS, build_job_request
from carelens_services.schema import open_database
from carelens_services.telemetry.devices.models import Assignment, Device
from carelens_services.telemetry.samples.writing import CHUNKS, pack_chunk
from harness.agency import ApiClient
from harness.programs import wait_until
from harness.traffic import create_device
from harness.visits import (
    BOTH_TASKS_SCRIPT,
    ENROLMENT_SCRIPT,
    from_minutes,
    save_pool_model,
)

BATCH_S = 10


@dataclass(frozen=True)
class Wearable:
    url: str
    key: str
    # JSON channel data of consecutive batches, repeated cyclically.
    channel_batches: list[str]

    def build_batch_request(self, at_s: float) -> bytes:
        """Build the request for the last complete batch before `at_s`."""
        batch_number = int(at_s // BATCH_S) - 1
        channels = self.channel_batches[batch_number % len(self.channel_batches)]
        body = f'{{"time":{_encode_batch_times(batch_number)},"channels":{channels}}}'
        return build_request(self.url, f"Bearer {self.key}", body.encode())


@dataclass(frozen=True)
class ActiveVisit:
    admin: ApiClient
    caregiver: ApiClient
    path: str

    def time_check_out(self) -> float:
        start_time = time.monotonic()
        self.caregiver.post(f"{self.path}/check-out", {})
        tasks = wait_until(self._list_audited_tasks, 300)
        elapsed_s = time.monotonic() - start_time
        assert all(task["verdict"] == "confirmed" for task in tasks), tasks
        return elapsed_s

    def _list_audited_tasks(self) -> list[dict[str, object]]:
        """Return all tasks once each has a verdict, and none before."""
        tasks = self.admin.get(self.path)["tasks"]
        return tasks if all(task["verdict"] for task in tasks) else []


class Fleet:
    def __init__(self, platform: ServicesInstallation, visit_minutes: int) -> None:
        self._visit_minutes = visit_minutes
        self.admin, self.database = (
            platform.create_first_admin(),
            open_database(platform.database_url),
        )
        self.devices: list[Wearable] = []
        self._url = f"{platform.ingest_url}/api/v1/ingest/imu"
        self._idle_caregivers: list[tuple[UUID, list[Wearable]]] = []
        samples = _simulate_samples(BOTH_TASKS_SCRIPT, person=0)
        self._batches_by_placement = {
            placement: _encode_batches(samples, placement) for placement in STANDARD_KIT
        }
        [self._organisation_id] = list_organisation_ids(self.database)
        with self.database.open_tenant_session(
            self._organisation_id, write=True
        ) as scope:
            enrolments = [
                _simulate_samples(ENROLMENT_SCRIPT, person) for person in range(3)
            ]
            people = [
                PersonRecording(recording, recording.find_spans("activity"))
                for recording in enrolments
            ]
            save_pool_model(scope, train_pool(people, search_seconds=0))

    def add_devices_up_to(self, device_count: int) -> None:
        with self.database.open_tenant_session(
            self._organisation_id, write=True
        ) as scope:
            while len(self.devices) < device_count:
                caregiver = Caregiver(name="Cara", handedness=Handedness.RIGHT)
                scope.add(caregiver)
                wearables = [
                    self._create_wearable(scope, caregiver.id, placement)
                    for placement in STANDARD_KIT
                ]
                self._idle_caregivers.append((caregiver.id, wearables))
                self.devices += wearables

    def start_visits(self, count: int) -> list[ActiveVisit]:
        return [self._start_visit(*self._idle_caregivers.pop()) for _ in range(count)]

    def request_steady_state_jobs(self, duration_s: float) -> None:
        """Spread routing and compaction over `duration_s`, as hours of posting would.

        Each device whose compaction falls due gets the chunks that it would have sent.
        """
        compacted_count = ceil(len(self.devices) * duration_s / COMPACTION_DELAY_S)
        start_us, row_count = to_us(get_utc_now()) - 3 * HOUR_US, BATCH_S * RATE_HZ
        signal = _simulate_samples(BOTH_TASKS_SCRIPT * 3, person=0)
        samples = _select_placement(signal, Placement.CHEST)
        samples = replace(samples, time_us=samples.time_us + start_us)
        chunks = [
            pack_chunk(samples.select_rows(slice(row, row + row_count)))
            for row in range(0, COMPACTION_DELAY_S * RATE_HZ, row_count)
        ]
        with self.database.open_tenant_session(
            self._organisation_id, write=True
        ) as scope:
            ids = scope.all(select(Device.id).filter_by(stream=Stream.IMU))
            for id in ids[:compacted_count]:
                CHUNKS.execute_many(scope, [chunk.to_row(id) for chunk in chunks])
            now_us = to_us(get_utc_now())
            for kind, job_ids, span_us, period_s in (
                (
                    JobKind.COMPACT_SAMPLES,
                    ids[:compacted_count],
                    (start_us, start_us + HOUR_US),
                    duration_s,
                ),
                (
                    JobKind.ROUTE_WEARABLE_SAMPLES,
                    ids,
                    (now_us, now_us + 1),
                    min(duration_s, LIVE_WEARABLE_DELAY_S),
                ),
            ):
                requests = [
                    build_job_request(
                        kind, id, *span_us, period_s * index / len(job_ids)
                    )
                    for index, id in enumerate(job_ids)
                ]
                JOB_REQUESTS.execute_many(scope, requests)

    def time_room_event(self, age_s: float) -> float:
        """Return the seconds from a hub's POST to the end of its urgent check."""
        resident_id = self.admin.post("/residents", {"name": "Bob"})["id"]
        hub = create_device(self.admin, "rooms", resident_id=resident_id)
        posted_at = get_utc_now()
        event = {
            "time": [posted_at.timestamp() - age_s],
            "channels": {"room": ["hall"]},
        }
        hub.send_samples(event)
        routing, scoring = aliased(Job), aliased(Job)
        finished_at = select(scoring.finished_at).where(
            routing.kind == JobKind.ROUTE_SAMPLES,
            routing.subject_id == UUID(hub.id),
            scoring.kind == JobKind.SCORE_HOME,
            scoring.subject_id == UUID(resident_id),
            scoring.finished_generation == scoring.generation,
            scoring.finished_at > routing.finished_at,
        )

        def get_finish_time() -> datetime | None:
            with self.database.open_session(write=False) as session:
                return session.scalar(finished_at)

        return (wait_until(get_finish_time, 300) - posted_at).total_seconds()

    def _create_wearable(
        self, scope: TenantSession, caregiver_id: UUID, placement: Placement
    ) -> Wearable:
        key = generate_secret("cld")
        assignment = Assignment(
            organisation_id=self._organisation_id,
            caregiver_id=caregiver_id,
            placement=placement,
            start_us=EARLIEST_US,
            end_us=LATEST_US,
        )
        device_fields = {
            "name": placement,
            "stream": Stream.IMU,
            "key_hash": hash_secret(key),
        }
        scope.add(Device(**device_fields, assignments=[assignment]))
        return Wearable(self._url, key, [*self._batches_by_placement[placement]])

    def _start_visit(
        self, caregiver_id: UUID, wearables: list[Wearable]
    ) -> ActiveVisit:
        """Start a visit `visit_minutes` ago, with its batches stored uncompacted."""
        # The audit confirms no recording that repeats itself or another one.
        samples = simulate_wearables(
            BOTH_TASKS_SCRIPT * (self._visit_minutes // 5 + 1),
            person_seed=0,
            seed=caregiver_id.int,
            start_us=0,
            rate_hz=RATE_HZ,
        )
        for placement, wearable in zip(STANDARD_KIT, wearables, strict=True):
            wearable.channel_batches[:] = _encode_batches(samples, placement)
        start = get_utc_now() - from_minutes(self._visit_minutes)
        sent_s = np.arange(start.timestamp(), time.time(), BATCH_S)
        time_posts(
            self._url,
            [map(wearable.build_batch_request, sent_s) for wearable in wearables],
        )
        account = {"email": f"{caregiver_id}@elm.example", "name": "Cara"}
        user = self.admin.post("/users", account | {"roles": ["caregiver"]})
        with self.database.open_tenant_session(
            self._organisation_id, write=True
        ) as scope:
            user_row = scope.get(User, UUID(user["id"]))
            scope.get(Caregiver, caregiver_id).user_id = user_row.id
            token = credentials.issue_credential(scope, user_row, CredentialType.API)[1]
        plan = {
            "resident_id": self.admin.post("/residents", {"name": "Ada"})["id"],
            "caregiver_ids": [str(caregiver_id)],
            "starts_at": start.isoformat(),
            "ends_at": get_utc_now().isoformat(),
            "tasks": [
                {"task": t, "min_minutes": self._visit_minutes // 6}
                for t in ("feeding", "sweeping")
            ],
        }
        path = f"/visits/{self.admin.post('/visits', plan)['id']}"
        caregiver = ApiClient(self.admin.http, token)
        caregiver.post(f"{path}/check-in", {"at": start.isoformat()})
        return ActiveVisit(self.admin, caregiver, path)


def _simulate_samples(script: list[tuple[str, int]], person: int) -> Samples:
    return simulate_wearables(
        script, person_seed=person, seed=len(script), start_us=0, rate_hz=RATE_HZ
    )


def _select_placement(samples: Samples, placement: Placement) -> Samples:
    channels = {
        name.removeprefix(f"{placement}_"): values
        for name, values in samples.numbers.items()
        if name.startswith(placement)
    }
    return Samples(samples.time_us, channels)


def _encode_batches(samples: Samples, placement: Placement) -> list[str]:
    batch_size, device_samples = (
        BATCH_S * RATE_HZ,
        _select_placement(samples, placement),
    )
    start_indices = range(0, len(samples), batch_size)
    return [
        encode_json_channels(
            device_samples.select_rows(slice(start, start + batch_size))
        )
        for start in start_indices
    ]


@lru_cache(maxsize=1000)
def _encode_batch_times(batch_number: int) -> str:
    row_indices = batch_number * BATCH_S * RATE_HZ + np.arange(BATCH_S * RATE_HZ)
    return encode_json_times(row_indices * (SECOND_US // RATE_HZ))
