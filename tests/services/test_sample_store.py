"""Archived chunks in a real S3 server, through outages and interrupted jobs."""

import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import pytest
from pydantic import ValidationError
from sqlalchemy import func, select

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_migrations.backup import create_backup, restore_backup
from carelens_migrations.runner import migrate_database
from carelens_services.platform.encryption import SecretKey
from carelens_services.platform.jobs.context import LEASE_DURATION
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.object_store import ObjectStore
from carelens_services.platform.settings import Settings
from carelens_services.schema import open_configured_database, open_database
from carelens_services.telemetry.devices.archiving import MIN_ROW_COUNT, UPLOAD_TIMEOUT
from carelens_services.telemetry.samples.models import Chunk
from carelens_workers.job_table import run_job
from harness.agency import Agency, DeviceApiClient, open_agency
from harness.programs import ObjectStoreServer, find_free_port
from harness.visits import NOW
from tests.support.privacy import PersonalDataExport, erase_person

AGES_DAYS = (50, 5, 0)


class KilledError(BaseException):
    """Leaves a job as `kill -9` would, since no handler catches it."""


@dataclass
class StoreScenario:
    agency: Agency
    server: ObjectStoreServer
    store: ObjectStore
    camera: DeviceApiClient
    resident_path: str

    def read_stream(self):
        return self.agency.admin.get(f"/devices/{self.camera.id}/samples")

    def list_keys(self):
        return list(self.store.iter_keys())

    def archive(self):
        self.agency.run_jobs(JobKind.ARCHIVE_SAMPLES)

    def request_erasure(self):
        path = f"{self.resident_path}/erasure"
        return self.agency.admin.post(path, {"name": "Ada Resident"})["id"]

    def run_once(self, kind):
        """Make one attempt at the job of `kind`, and return its row."""
        with self.agency.open_scope() as scope:
            if kind is JobKind.ARCHIVE_SAMPLES:
                request_job(scope, kind, self.agency.id)
            job = scope.first(select(Job).filter_by(kind=kind))
            job.due_at = get_utc_now()
        run_job(self.agency.database, self.agency.settings, job.id)
        with self.agency.open_scope() as scope:
            return scope.get(Job, job.id)

    def connect_to(self, **options):
        url = self.server.build_url("other", **options)
        self.agency.database.object_store = ObjectStore(url)

    def reconnect(self):
        self.agency.database.object_store = self.store


@pytest.fixture(scope="module")
def server():
    with tempfile.TemporaryDirectory() as directory:
        server = ObjectStoreServer(Path(directory))
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture
def scenario(server, database_url, tmp_path, clock):
    url = server.build_url(uuid4().hex)
    with open_agency(tmp_path, database_url, sample_store_url=url) as agency:
        resident_id = agency.add_resident()
        camera = agency.add_device("motion", resident_id=resident_id)
        for age_days in AGES_DAYS:
            start_s = (NOW - timedelta(days=age_days, minutes=1)).timestamp() // 60 * 60
            times = [start_s + index / 20 for index in range(MIN_ROW_COUNT)]
            camera.send_samples(
                {"time": times, "channels": {"motion": [1] * len(times)}}
            )
        agency.run_jobs()
        store = agency.database.object_store
        yield StoreScenario(agency, server, store, camera, f"/residents/{resident_id}")


def interrupt_after(monkeypatch, store, method_name, action=None):
    """Run `action` after the store's next call of `method_name`, or kill the job."""
    method = getattr(store, method_name)

    def call_and_interrupt(*args):
        monkeypatch.setattr(store, method_name, method)
        result = method(*args)
        if action is None:
            raise KilledError
        action()
        return result

    monkeypatch.setattr(store, method_name, call_and_interrupt)


def test_archived_samples_are_read_exported_expired_and_erased(scenario, clock):
    agency, stream = scenario.agency, scenario.read_stream()
    scenario.archive()

    with agency.open_scope() as scope:
        sizes = scope.all(select(func.length(Chunk.data)).order_by(Chunk.last_us))
    assert [size > 0 for size in sizes] == [False, False, True]
    assert (len(scenario.list_keys()), scenario.read_stream()) == (2, stream)
    assert (
        stream
        in PersonalDataExport(agency.admin, scenario.resident_path).files.values()
    )

    clock.shift(timedelta(days=8))
    agency.admin.put("/retention", {"sample_days": 35})
    agency.run_jobs(JobKind.EXPIRE_SAMPLES)
    assert len(scenario.list_keys()) == 1
    assert (
        scenario.read_stream().splitlines()[1:]
        == stream.splitlines()[1 + MIN_ROW_COUNT :]
    )

    erase_person(agency, scenario.resident_path, "Ada Resident")
    assert scenario.list_keys() == []


def test_erasure_keeps_the_rest_of_a_chunk_that_another_resident_shares(scenario):
    agency, rows = scenario.agency, scenario.read_stream().splitlines()
    scenario.archive()
    agency.admin.post(
        f"/devices/{scenario.camera.id}/assignments",
        {
            "resident_id": agency.add_resident("Bob"),
            "starts_at": datetime.fromtimestamp(
                float(rows[1501].split(",")[0]), UTC
            ).isoformat(),
        },
    )
    erase_person(agency, scenario.resident_path, "Ada Resident")

    assert scenario.list_keys() == []
    assert scenario.read_stream().splitlines()[1:] == rows[1501:]


def test_a_kill_after_an_upload_loses_nothing_and_leaves_no_object(
    scenario, clock, monkeypatch
):
    stream = scenario.read_stream()
    interrupt_after(monkeypatch, scenario.store, "put_objects")
    with pytest.raises(KilledError):
        scenario.archive()
    assert (len(scenario.list_keys()), scenario.read_stream()) == (2, stream)

    erasure_path = f"/erasures/{scenario.request_erasure()}"
    assert "waits for an upload" in scenario.run_once(JobKind.ERASE_PERSON).error
    assert scenario.agency.admin.get(erasure_path)["state"] != "done"

    clock.shift(UPLOAD_TIMEOUT + timedelta(seconds=1))
    interrupt_after(monkeypatch, scenario.store, "delete_objects")
    with pytest.raises(KilledError):
        scenario.run_once(JobKind.ERASE_PERSON)
    clock.shift(LEASE_DURATION)
    scenario.run_once(JobKind.ERASE_PERSON)
    assert scenario.agency.admin.get(erasure_path)["state"] == "done"
    assert scenario.list_keys() == []


def test_an_upload_that_outlasts_its_deadline_is_not_attached(
    scenario, clock, monkeypatch
):
    stream = scenario.read_stream()

    def run_on_another_worker():
        clock.shift(UPLOAD_TIMEOUT + timedelta(seconds=1))
        scenario.run_once(JobKind.ARCHIVE_SAMPLES)

    interrupt_after(monkeypatch, scenario.store, "put_objects", run_on_another_worker)
    scenario.archive()

    assert (len(scenario.list_keys()), scenario.read_stream()) == (2, stream)


def test_an_erasure_during_an_upload_leaves_no_object(scenario, monkeypatch):
    def start_erasure():
        scenario.request_erasure()
        assert scenario.run_once(JobKind.ERASE_PERSON).error

    interrupt_after(monkeypatch, scenario.store, "put_objects", start_erasure)
    scenario.archive()

    assert scenario.list_keys() == []
    assert len(scenario.read_stream().splitlines()) == 1


def test_an_outage_delays_archiving_and_erasure_and_fails_neither(scenario, clock):
    agency, stream = scenario.agency, scenario.read_stream()
    scenario.connect_to(port=find_free_port())
    job = scenario.run_once(JobKind.ARCHIVE_SAMPLES)
    assert ("store is unavailable" in job.error, job.attempts) == (True, 0)
    assert scenario.read_stream() == stream

    scenario.reconnect()
    scenario.archive()
    scenario.connect_to(port=find_free_port())
    clock.shift(UPLOAD_TIMEOUT + timedelta(seconds=1))
    erasure_path = f"/erasures/{scenario.request_erasure()}"
    assert scenario.run_once(JobKind.ERASE_PERSON).attempts == 0
    assert agency.admin.get(erasure_path)["state"] != "done"

    scenario.reconnect()
    agency.run_jobs()
    assert (agency.admin.get(erasure_path)["state"], scenario.list_keys()) == (
        "done",
        [],
    )


def test_a_wrong_secret_or_a_missing_setting_is_reported(
    scenario, run_cli, monkeypatch
):
    scenario.connect_to(secret="wrong")
    job = scenario.run_once(JobKind.ARCHIVE_SAMPLES)
    assert ("refused a request" in job.error, job.attempts) == (True, 1)

    scenario.reconnect()
    scenario.archive()
    settings = scenario.agency.settings
    monkeypatch.setenv("CARELENS_HOME", str(settings.home))
    monkeypatch.setenv("CARELENS_DATABASE_URL", settings.database_url)
    assert "CARELENS_SAMPLE_STORE_URL is not set" in run_cli("doctor").stdout
    result = run_cli("backup", settings.home / "backup")
    assert (result.status, (settings.home / "backup").exists()) == (2, False)
    monkeypatch.setenv("CARELENS_SAMPLE_STORE_URL", settings.sample_store_url)
    assert "The sample store answers" in run_cli("doctor").stdout


def test_a_backup_holds_archived_samples_even_if_they_are_erased_meanwhile(
    scenario, tmp_path, monkeypatch
):
    agency, stream = scenario.agency, scenario.read_stream()
    scenario.archive()
    get_objects = scenario.store.get_objects

    def erase_and_get_objects(keys):
        scenario.request_erasure()
        assert "a backup" in scenario.run_once(JobKind.ERASE_PERSON).error
        return get_objects(keys)

    with monkeypatch.context() as patch:
        patch.setattr(scenario.store, "get_objects", erase_and_get_objects)
        create_backup(agency.database, tmp_path / "backup")
    settings = Settings(
        home=tmp_path / "restored", sample_store_url=agency.settings.sample_store_url
    )
    options = tmp_path, SecretKey("k" * 32)
    with pytest.raises(InputError, match="sample store is in use"):
        restore_backup(
            tmp_path / "backup", open_configured_database(settings), *options
        )
    agency.run_jobs()
    assert scenario.list_keys() == []

    migrate_database(restored := open_database(settings.database_url))
    restore_backup(tmp_path / "backup", restored, *options)
    agency.app.state.database = restored
    assert scenario.read_stream() == stream


@pytest.mark.parametrize(
    "url", ["s3://bucket", "http://127.0.0.1/bucket", "http://id:hunter2@127.0.0.1"]
)
def test_a_store_url_needs_a_host_credentials_and_a_bucket(url):
    with pytest.raises(ValidationError, match="KEY_ID:SECRET") as error:
        Settings(sample_store_url=url)
    assert "hunter2" not in str(error.value)
