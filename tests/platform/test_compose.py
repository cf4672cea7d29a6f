"""Tests of docker-compose.yml that run its commands as local processes."""

import json
import re
import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from carelens_cli.run import KEEP_ALIVE_TIMEOUT_S
from carelens_services.platform.database.connection import (
    MAX_SERVER_CONNECTIONS,
    MAX_WORKER_CONNECTIONS,
)
from harness.programs import find_free_port, find_program, run_process, wait_until
from harness.traffic import (
    create_first_admin,
    get_clean_environment,
    send_enrolment_and_visit,
)

ROOT = Path(__file__).parents[2]


def run_compose_config(directory):
    command = [find_program("docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


@pytest.fixture
def checkout(tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    shutil.copytree(ROOT / "infra", tmp_path / "infra")
    return tmp_path


def run_new_env(checkout):
    return subprocess.run(
        [checkout / "infra/new-env.sh", "localhost"], capture_output=True
    )


def test_no_secret_has_a_default_and_none_is_ever_replaced(checkout):
    assert "run infra/new-env.sh" in run_compose_config(checkout).stderr

    assert [run_new_env(checkout).returncode == 0 for _ in range(2)] == [True, False]
    assert (checkout / ".env").stat().st_mode & 0o077 == 0


def test_only_the_proxy_is_published_and_all_is_pinned_and_checked(checkout):
    run_new_env(checkout)
    services = json.loads(run_compose_config(checkout).stdout)["services"]

    assert [name for name, service in services.items() if "ports" in service] == [
        "proxy"
    ]
    assert [
        name for name, service in services.items() if "healthcheck" not in service
    ] == ["migrate"]
    assert all(
        service["image"].partition(":")[2][0].isdigit() for service in services.values()
    )


def test_an_earlier_env_file_gains_only_the_secret_key(checkout):
    run_new_env(checkout)
    path = checkout / ".env"
    old_lines = [
        line for line in path.read_text().splitlines() if "SECRET_KEY" not in line
    ]
    path.write_text("\n".join(old_lines))
    assert "CARELENS_SECRET_KEY" in run_compose_config(checkout).stderr

    assert (
        run_new_env(checkout).returncode == run_compose_config(checkout).returncode == 0
    )
    assert path.read_text().splitlines()[:-1] == old_lines


def test_one_service_builds_and_postgres_admits_two_of_every_service(checkout):
    run_new_env(checkout)
    services = json.loads(run_compose_config(checkout).stdout)["services"]
    postgres = services["postgres"]
    commands = [
        row["command"] for row in services.values() if row["command"][0] == "carelens"
    ]
    connection_count = sum(
        MAX_SERVER_CONNECTIONS if "--port" in command else MAX_WORKER_CONNECTIONS
        for command in commands
    )

    assert [name for name, service in services.items() if "build" in service] == [
        "migrate"
    ]
    assert 2 * connection_count < int(postgres["command"][-1].partition("=")[2])
    assert postgres["volumes"][0]["target"] == "/var/lib/postgresql"


def test_the_proxy_closes_an_idle_connection_before_the_server_does():
    variables = {
        "SITE": "localhost",
        "WEB": "web:1",
        "INGEST": "ingest:1",
        "HTTP_PORT": "80",
        "CHECK_PORT": "2020",
    }
    config = subprocess.check_output(
        [find_program("caddy"), "adapt", "--config", ROOT / "infra/Caddyfile"],
        env=get_clean_environment() | variables,
        text=True,
    )
    timeouts_s = [int(ns) / 1e9 for ns in re.findall(r'"idle_timeout":(\d+)', config)]
    assert len(timeouts_s) == config.count('"reverse_proxy"') == 2
    assert max(timeouts_s) < KEEP_ALIVE_TIMEOUT_S


def test_the_services_work_together_through_the_tls_proxy(checkout, postgres):
    run_new_env(checkout)
    web_port, ingest_port, redis_port, https_port, http_port, health_port = (
        str(find_free_port()) for _ in range(6)
    )
    database = postgres.create_database().partition("@")[2]
    text = run_compose_config(checkout).stdout
    for container_value, local_value in {
        "postgres:5432/carelens": database,
        "redis:6379": f"127.0.0.1:{redis_port}",
        "web:8000": f"127.0.0.1:{web_port}",
        "ingest:8001": f"127.0.0.1:{ingest_port}",
        '"0.0.0.0"': '"127.0.0.1"',
        '"8000"': f'"{web_port}"',
        '"8001"': f'"{ingest_port}"',
        ":8000/": f":{web_port}/",
        ":8001/": f":{ingest_port}/",
        "/etc/caddy": f"{checkout}/infra",
    }.items():
        text = text.replace(container_value, local_value)
    services = json.loads(text)["services"]
    del services["postgres"]
    services["redis"]["command"] += ["--bind", "127.0.0.1", "--port", redis_port]
    services["proxy"]["environment"] |= {
        "SITE": f"localhost:{https_port}",
        "HTTP_PORT": http_port,
        "CHECK_PORT": health_port,
    }
    local_environment = {
        "HOME": str(checkout),
        "CARELENS_HOME": str(checkout),
        "CARELENS_SEARCH_SECONDS": "0",
    }
    local_environment |= {
        "XDG_DATA_HOME": str(checkout),
        "XDG_CONFIG_HOME": str(checkout),
    }
    programs = {name: find_program(name) for name in ("caddy", "redis-server")}
    programs |= {
        "python": sys.executable,
        "carelens": Path(sys.executable).with_name("carelens"),
    }

    def build_process_options(name, args):
        environment = (
            get_clean_environment() | local_environment | services[name]["environment"]
        )
        return {
            "args": [programs[args[0]], *args[1:]],
            "env": environment,
            "cwd": checkout,
        }

    subprocess.run(
        **build_process_options("migrate", services["migrate"]["command"]), check=True
    )
    with ExitStack() as exit_stack, (checkout / "log").open("w") as log:
        for name in [*services.keys() - {"migrate"}, "scheduler"]:
            options = build_process_options(name, services[name]["command"])
            output = (
                log
                if options["args"][0] == programs["carelens"]
                else subprocess.DEVNULL
            )
            exit_stack.enter_context(
                run_process(
                    options.pop("args"), **options, stdout=output, stderr=output
                )
            )
        for name in services.keys() - {"migrate", "proxy", "redis"}:
            probe = build_process_options(
                name, services[name]["healthcheck"]["test"][1:]
            )
            wait_until(
                lambda probe=probe: (
                    subprocess.run(**probe, capture_output=True).returncode == 0
                )
            )
        ca_path = checkout / "caddy/pki/authorities/local/root.crt"
        ssl_context = wait_until(lambda: ssl.create_default_context(cafile=ca_path))
        http = httpx.Client(
            base_url=f"https://localhost:{https_port}",
            verify=ssl_context,
            trust_env=False,
            timeout=60,
        )
        wait_until(lambda: http.get("/healthz").is_success)
        admin = create_first_admin(
            http, build_process_options("web", ["carelens"])["env"]
        )
        visit = send_enrolment_and_visit(
            admin, admin.post("/residents", {"name": "Ada Private"})["id"]
        )

        wait_until(lambda: "was not seen" in admin.get_page(f"/visits/{visit}"))
        admin.get_page("/residents?q=Private")
        secret = services["web"]["environment"]["CARELENS_METRICS_TOKEN"]
        headers = {"Authorization": f"Bearer {secret}"}
        metrics = httpx.get(
            f"http://127.0.0.1:{ingest_port}/metrics", headers=headers, trust_env=False
        ).text
        assert (
            'carelens_samples_total{outcome="accepted",stream="imu"} 3000.0' in metrics
        )
        assert 'carelens_service_up{service="training"} 1.0' in metrics
        assert http.get("/metrics", headers=headers).status_code == 404
        request_id = http.get("/livez").headers["x-request-id"]
        assert (
            subprocess.run(
                **build_process_options("web", ["carelens", "doctor"]),
                stdout=subprocess.DEVNULL,
            ).returncode
            == 0
        )

    log_text = (checkout / "log").read_text()
    lines = [json.loads(line) for line in log_text.splitlines() if line.startswith("{")]
    assert [
        line["route"] for line in lines if line.get("request_id") == request_id
    ] == ["check_liveness"]
    assert "audit_visit" in {line.get("kind") for line in lines}
    assert "Private" not in log_text
