import threading
from itertools import count

import pytest
import sqlalchemy as sa

from carelens_services.schema import METADATA, open_database
from harness.agency import ApiClient, open_agency
from harness.programs import find_free_port
from harness.visits import NO_SWEEPING_SCRIPT

START_S = 1_767_225_600  # 2026-01-01, midnight UTC


@pytest.fixture
def run_on_database(run_cli, monkeypatch, tmp_path):
    def run_command(database_url, *args):
        monkeypatch.setenv("CARELENS_HOME", str(tmp_path))
        monkeypatch.setenv("CARELENS_DATABASE_URL", database_url)
        return run_cli(*args)

    return run_command


def dump_tables(url):
    with open_database(url).open_session(write=False) as session:
        return {
            table.name: sorted(map(repr, session.execute(sa.select(table))))
            for table in METADATA.sorted_tables
            if table.name != "heartbeats"  # Not in a backup.
        }


@pytest.mark.both_databases
def test_a_backup_moves_everything_to_the_other_database(
    visit_scenario, run_on_database, postgres, tmp_path
):
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)
    source_url, file = (
        visit_scenario.agency.settings.database_url,
        tmp_path / "monday.backup",
    )
    target_url = (
        postgres.create_database()
        if "sqlite" in source_url
        else f"sqlite:///{tmp_path}/new.sqlite"
    )

    assert (
        run_on_database(source_url, "backup", file).status
        == run_on_database(target_url, "restore", file).status
        == 0
    )

    assert dump_tables(target_url) == dump_tables(source_url)
    assert file.stat().st_mode & 0o077 == 0
    assert "in use" in run_on_database(target_url, "restore", file).stderr
    assert "exists already" in run_on_database(source_url, "backup", file).stderr
    visit_scenario.agency.app.state.database = open_database(target_url)
    visit_scenario.post_decision(visit, "sweeping", "done")
    assert visit_scenario.get_task_values(visit, "outcome") == ["confirmed", "done"]


def test_a_backup_is_a_consistent_snapshot_under_concurrent_writes(
    agency, run_on_database, tmp_path
):
    stop_event = threading.Event()

    def write_until_stopped():
        for index in count():
            camera = agency.add_device("motion", resident_id=agency.add_resident())
            camera.send_samples(
                {"time": [START_S + index], "channels": {"motion": [1]}}
            )
            if stop_event.is_set():
                return

    writer = threading.Thread(target=write_until_stopped)
    writer.start()
    result = run_on_database(agency.settings.database_url, "backup", tmp_path / "busy")
    stop_event.set()
    writer.join()

    assert result.status == 0
    backup_tables = dump_tables(f"sqlite:///{tmp_path}/busy")
    assert len(backup_tables["chunks"]) == len(backup_tables["contacts"]) > 0
    assert len(backup_tables["devices"]) == len(backup_tables["assignments"])


@pytest.mark.parametrize("content", [b"", b"time,motion\n" * 999])
def test_a_file_that_is_not_a_backup_is_refused(
    run_on_database, sqlite_url, tmp_path, content
):
    (tmp_path / "file").write_bytes(content)
    result = run_on_database(sqlite_url, "restore", tmp_path / "file")

    assert (result.status, "not a Carelens backup" in result.stderr) == (2, True)


def test_the_doctor_names_what_is_broken(run_on_database, sqlite_url, monkeypatch):
    idle_result = run_on_database(sqlite_url, "doctor")
    assert (idle_result.status, "run worker scoring" in idle_result.stdout) == (1, True)

    monkeypatch.setenv("CARELENS_BROKER_URL", f"redis://127.0.0.1:{find_free_port()}")
    outage_output = run_on_database(
        f"postgresql://me:secret@127.0.0.1:{find_free_port()}/none", "doctor"
    ).stdout
    assert [line.split(":")[0] for line in outage_output.splitlines()[:2]] == [
        "BROKEN  Cannot use the database",
        "BROKEN  The broker does not answer",
    ]
    assert "secret" not in outage_output


def test_with_the_database_down_ingest_returns_503_and_liveness_passes(
    tmp_path, sqlite_url
):
    with open_agency(tmp_path, sqlite_url) as agency:
        agency.settings.metrics_token = "token"
        agency.app.state.database = open_database(
            f"postgresql://me@127.0.0.1:{find_free_port()}/none"
        )
        responses = [
            agency.http.post("/api/v1/ingest/imu"),
            *map(agency.http.get, ["/healthz", "/livez", "/metrics"]),
        ]

        assert [response.status_code for response in responses] == [503, 503, 200, 401]
        assert responses[0].headers["retry-after"] == "5"
        assert "carelens_database_up 0.0" in ApiClient(agency.http, "token").get_page(
            "/metrics"
        )
