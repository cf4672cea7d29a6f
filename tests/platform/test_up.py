"""`carelens up` as real processes: posts go through Celery workers and reach pages."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import psutil
import pytest

from harness.programs import find_free_port, run_process, wait_until
from harness.traffic import (
    CLI_COMMAND,
    create_first_admin,
    get_clean_environment,
    send_enrolment_and_visit,
    send_home_streams,
)


@pytest.fixture(params=["embedded", "postgresql and redis"])
def environment(request, tmp_path):
    settings = {"CARELENS_HOME": str(tmp_path / "home"), "CARELENS_SEARCH_SECONDS": "1"}
    if request.param != "embedded":
        database_url = request.getfixturevalue("postgres").create_database()
        broker_url = request.getfixturevalue("redis_url")
        settings |= {
            "CARELENS_DATABASE_URL": database_url,
            "CARELENS_BROKER_URL": broker_url,
        }
    return get_clean_environment() | settings


@contextmanager
def run_platform(environment):
    port = find_free_port()
    with (
        run_process(
            [*CLI_COMMAND, "up", "--port", str(port)], env=environment
        ) as process,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False
        ) as http,
    ):
        wait_until(lambda: http.get("/healthz").is_success)
        yield psutil.Process(process.pid), create_first_admin(http, environment)
        children = psutil.Process(process.pid).children()
    assert process.returncode == 0
    assert [child for child in children if child.is_running()] == []


def test_all_four_streams_reach_their_pages_though_a_worker_is_killed(environment):
    with run_platform(environment) as (supervisor, admin):
        resident = admin.post("/residents", {"name": "Ada"})["id"]
        visit = send_enrolment_and_visit(admin, resident)
        send_home_streams(admin, resident)

        def is_training():
            jobs = admin.get("/jobs")
            return any(
                (j["kind"], j["state"]) == ("train_pool_model", "running") for j in jobs
            )

        wait_until(is_training)
        [trainer] = [
            child for child in supervisor.children() if "training" in child.cmdline()
        ]
        trainer.send_signal(signal.SIGKILL)

        wait_until(
            lambda: (
                "Sweeping the floor was not seen" in admin.get_page(f"/visits/{visit}")
            ),
            240,
        )
        wait_until(
            lambda: "data-figure" in admin.get_page(f"/residents/{resident}/weakness")
        )
        wait_until(
            lambda: "data-figure" in admin.get_page(f"/residents/{resident}/home")
        )
        [assessment] = admin.get("/assessments")
        speed = assessment["measured"]["measures"]["gait_speed_m_s"]
        assert f"{speed:.2f}" in admin.get_page(f"/assessments/{assessment['id']}")
        kinds = [model["kind"] for model in admin.get("/models")]
        assert kinds.count("activity_pool") == 1
        assert len(set(kinds)) == 3
        assert [job for job in admin.get("/jobs") if job["error"]] == []


def test_a_port_in_use_is_named(run_cli, site):
    result = run_cli("up", "--port", site.url.rpartition(":")[2])

    assert result.status == 2
    assert "try another --port" in result.stderr


def test_help_loads_no_heavy_library():
    code = "import sys, carelens_cli.main; print(*sys.modules)"
    loaded_modules = subprocess.check_output(
        [sys.executable, "-c", code], text=True
    ).split()

    assert {"sqlalchemy", "polars", "sklearn", "xgboost", "numba", "fastapi"} & set(
        loaded_modules
    ) == set()
