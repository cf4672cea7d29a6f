"""The data stored by each release must load completely."""

import io
import json
import lzma
from base64 import b64decode
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import select

from carelens.core.clock import LATEST_US
from carelens.core.streams import Stream
from carelens.engines.home import summary as home
from carelens.engines.mobility.performance import TaskPerformance
from carelens.engines.weakness import summary as weakness
from carelens_migrations.backup import restore_backup
from carelens_services.health.assessments.models import Assessment, Measurement
from carelens_services.health.days.models import StoredSummary
from carelens_services.organisation.accounts import credentials
from carelens_services.organisation.accounts.models import CredentialType
from carelens_services.organisation.accounts.service import open_user_scope
from carelens_services.organisation.alerts.models import Alert, AlertEvent
from carelens_services.platform.encryption import SecretKey
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.model_store.models import StoredModel
from carelens_services.schema import open_database
from carelens_services.telemetry.samples.codec import decode_chunk
from carelens_services.telemetry.samples.models import Chunk
from carelens_services.telemetry.samples.writing import get_or_append_chunk, pack_chunk
from harness.agency import ApiClient, open_agency
from harness.visits import YESTERDAY
from tests.stored.predictions import MODELS, compute_predictions

pytestmark = pytest.mark.both_databases

SUMMARY_CLASSES = {
    Stream.MOTION: weakness.WeaknessDaySummary,
    Stream.ROOMS: home.HomeDaySummary,
}
BACKUPS = sorted(Path(__file__).parent.glob("*.backup.xz"))


def assert_round_trip(model_class, data):
    assert_contents_are_kept(data, model_class.from_bytes(data).to_bytes())


def assert_contents_are_kept(*model_files):
    """The second file has every key, value and array of the first. It may add keys."""
    stored, saved = (np.load(io.BytesIO(content)) for content in model_files)
    stored_metadata, saved_metadata = (
        json.loads(archive["manifest.json"])["facts"] for archive in (stored, saved)
    )
    # The weakness classifier embeds a model file, whose compression may differ.
    if isinstance(stored_metadata.get("network"), str):
        assert_contents_are_kept(
            b64decode(stored_metadata.pop("network")),
            b64decode(saved_metadata["network"]),
        )
    assert saved_metadata | stored_metadata == saved_metadata
    for name in set(stored) - {"manifest.json"}:
        np.testing.assert_array_equal(saved[name], stored[name], strict=True)


def test_the_first_releases_backup_is_kept():
    assert BACKUPS[0].name == "0.1.0.backup.xz"


@pytest.mark.parametrize("backup_path", BACKUPS, ids=lambda path: path.name)
def test_a_releases_backup_loads_completely(backup_path, database_url, tmp_path, clock):
    (tmp_path / "backup").write_bytes(lzma.decompress(backup_path.read_bytes()))
    database = open_database(database_url)
    restore_backup(tmp_path / "backup", database, tmp_path, SecretKey("k" * 32))

    with open_user_scope(database, "admin@elm.example") as (scope, user):
        token = credentials.issue_credential(scope, user, CredentialType.API)[1]
        user.set_email("restored@elm.example")
        models = scope.all(select(StoredModel))
        assert {model.kind for model in models} == set(MODELS)
        expected_path = backup_path.with_name(
            backup_path.name.replace("backup.xz", "predictions.json")
        )
        expected = json.loads(expected_path.read_text())
        assert compute_predictions(models) == {
            key: pytest.approx(numbers, rel=1e-3, abs=1e-3)
            for key, numbers in expected.items()
        }
        for model in models:
            assert_round_trip(MODELS[model.kind][0], model.data)
        days = scope.all(select(StoredSummary))
        assert {day.stream for day in days} == set(SUMMARY_CLASSES)
        for day in days:
            assert_round_trip(SUMMARY_CLASSES[day.stream], day.data)
        assert all(
            len(decode_chunk(stored_chunk.data)) == stored_chunk.rows
            for stored_chunk in scope.all(select(Chunk))
        )
        performance_blobs = scope.all(select(Measurement.performance))
        assert len(performance_blobs) == 10
        for data in performance_blobs:
            assert_round_trip(TaskPerformance, data)
        # A different compressor gives a different digest for the same recording.
        chunk = scope.get(Chunk, scope.first(select(Assessment.chunk_id)))
        resent_chunk = replace(pack_chunk(decode_chunk(chunk.data)), digest=bytes(16))
        assert get_or_append_chunk(scope, chunk.device_id, resent_chunk) == chunk.id

    with open_agency(tmp_path, database_url) as agency:
        admin = ApiClient(agency.http, token)
        [visit] = admin.get("/visits")
        [report] = admin.get("/reports/completion", params=YESTERDAY)
        assert report["outcomes"] == {"confirmed": 1, "not_done": 1}
        assert (visit["grade"], visit["review"]) == ("supported", "none")
        admin.post(f"/visits/{visit['id']}/rescore")
        agency.run_jobs()
        tasks = admin.get(f"/visits/{visit['id']}")["tasks"]
        assert [task["outcome"] for task in tasks] == ["confirmed", "not_done"]
        resident = f"/residents/{visit['resident']['id']}"
        for path in (
            f"/visits/{visit['id']}",
            f"{resident}/weakness",
            f"{resident}/home",
        ):
            assert "data-figure" in admin.get_page(path)
        assessment = admin.get("/assessments")[0]["id"]
        assert "Walking speed" in admin.get_page(f"/assessments/{assessment}")


def test_migrated_alerts_stay_open_and_notify_nobody_again(sqlite_url, tmp_path, clock):
    compressed = Path(__file__).with_name("0.2.0.backup.xz").read_bytes()
    (tmp_path / "backup").write_bytes(lzma.decompress(compressed))
    database = open_database(sqlite_url)
    restore_backup(tmp_path / "backup", database, tmp_path, SecretKey("k" * 32))
    open_alerts = select(Alert.id, Alert.severity, Alert.closed_at).order_by(Alert.id)
    with open_user_scope(database, "admin@elm.example") as (scope, user):
        user.set_email("restored@elm.example")
        expected = scope.session.execute(open_alerts).all()
        event_count = scope.count(select(AlertEvent))
        [resident_id] = set(scope.all(select(Alert.subject_id)))
        for kind in (JobKind.SCORE_WEAKNESS, JobKind.SCORE_HOME):
            request_job(scope, kind, resident_id, start_us=0, end_us=LATEST_US)
    assert len(expected) == 2
    clock.shift(60)

    with open_agency(tmp_path, sqlite_url) as agency:
        agency.run_jobs()

    with open_user_scope(database, "restored@elm.example") as (scope, _):
        assert scope.session.execute(open_alerts).all() == expected
        assert scope.count(select(AlertEvent)) == event_count
