"""Embedded and multi-service installations as temporary processes, with fault
injection.
"""

import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Self

import httpx
import psutil
import psycopg
import redis
import tenacity

from carelens_services.platform.jobs.kinds import Queue
from harness.agency import ApiClient
from harness.programs import (
    PostgresServer,
    find_free_port,
    find_program,
    run_process,
    wait_until,
)
from harness.traffic import CLI_COMMAND, create_first_admin, get_clean_environment

FaultsByName = dict[str, Callable[[], None]]
OUTAGE_S = 3
_DISK_FULL_TRIGGER_SQL = """
CREATE OR REPLACE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF (SELECT is_full FROM disk) THEN RAISE disk_full; END IF; RETURN NULL;
END $$"""


class Installation(ExitStack):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.directory, self.port = directory, find_free_port()
        self.url = self.ingest_url = f"http://127.0.0.1:{self.port}"
        overrides = {"CARELENS_HOME": str(directory), "CARELENS_SEARCH_SECONDS": "0"}
        self.environment = (
            get_clean_environment() | overrides | {"OMP_NUM_THREADS": "1"}
        )
        self.device_key, self.killed_training_count = "", 0
        self.log = self.enter_context((directory / "log").open("w"))

    def list_processes(self) -> list[psutil.Process]:
        raise NotImplementedError

    def build_faults(self, admin: ApiClient) -> FaultsByName:
        raise NotImplementedError

    def create_first_admin(self) -> ApiClient:
        """Wait until the installation is healthy, then create an organisation and its
        admin.
        """
        http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        wait_until(lambda: http.get("/healthz").is_success and self.is_healthy())
        return create_first_admin(http, self.environment)

    def is_healthy(self) -> bool:
        return httpx.get(f"{self.ingest_url}/healthz", trust_env=False).is_success

    def kill_process(self, argument: str) -> None:
        [target, *_] = wait_until(
            lambda: [
                process
                for process in self.list_processes()
                if argument in process.cmdline()
            ]
        )
        target.kill()
        time.sleep(0.2)

    def kill_trainer(self, admin: ApiClient) -> None:
        """Kill the training worker, during a job if one starts within 8 s."""
        with suppress(AssertionError, tenacity.RetryError):
            wait_until(lambda: admin.get("/jobs?state=running&q=train"), timeout_s=8)
            self.killed_training_count += 1
        self.kill_process("training")

    def assert_ingest_status(self, expected_status: int) -> None:
        headers = {"Authorization": f"Bearer {self.device_key}"}
        url = f"{self.ingest_url}/api/v1/ingest/imu"
        response = httpx.post(url, headers=headers, timeout=60, trust_env=False)
        assert response.status_code == expected_status, response.text
        assert expected_status == 200 or response.headers["Retry-After"]

    def build_worker_faults(self, admin: ApiClient) -> FaultsByName:
        return {
            "kill -9 the training worker": partial(self.kill_trainer, admin),
            "kill -9 the scoring worker": partial(self.kill_process, "scoring"),
            "kill -9 the scheduler": partial(self.kill_process, "scheduler"),
        }


class EmbeddedInstallation(Installation):
    def __enter__(self) -> Self:
        command = [*CLI_COMMAND, "up", "--port", str(self.port)]
        self.supervisor = self.enter_context(
            run_process(command, env=self.environment, stdout=self.log, stderr=self.log)
        )
        return self

    def list_processes(self) -> list[psutil.Process]:
        children = psutil.Process(self.supervisor.pid).children()
        return [
            process for process in children if process.status() != psutil.STATUS_ZOMBIE
        ]

    def build_faults(self, admin: ApiClient) -> FaultsByName:
        return self.build_worker_faults(admin) | {
            "kill -9 the web server, which is ingest": partial(
                self.kill_process, "web"
            ),
            "writes fail as on a full disk": self.simulate_full_disk,
        }

    def simulate_full_disk(self) -> None:
        """Limit every process's file size to one byte for OUTAGE_S."""
        processes = self.list_processes()
        for limit in (1, resource.RLIM_INFINITY):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.rlimit(
                        resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY)
                    )
            if limit == 1:
                time.sleep(OUTAGE_S)
                self.assert_ingest_status(503)


class ServicesInstallation(Installation):
    """The services of docker-compose.yml, plus `extra_services`, as local processes."""

    extra_services: tuple[list[str], ...] = ()

    def __enter__(self) -> Self:
        self.postgres = PostgresServer(
            Path(self.enter_context(tempfile.TemporaryDirectory())), durable=True
        )
        self.postgres.start()
        self.callback(self.postgres.stop)
        self.database_url, self.redis_port = (
            self.postgres.create_database(),
            find_free_port(),
        )
        self.environment |= {
            "CARELENS_DATABASE_URL": self.database_url,
            "CARELENS_BROKER_URL": f"redis://127.0.0.1:{self.redis_port}",
        }
        subprocess.run(
            [*CLI_COMMAND, "run", "migrate"], env=self.environment, check=True
        )
        ingest_port = find_free_port()
        self.ingest_url = f"http://127.0.0.1:{ingest_port}"
        services = [
            ["web", "--port", str(self.port)],
            ["ingest", "--port", str(ingest_port)],
            *(["worker", queue] for queue in Queue),
            ["scheduler"],
            *self.extra_services,
        ]
        broker_command = [
            find_program("redis-server"),
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--port",
            str(self.redis_port),
        ]
        self.children = [
            self._start_process(args)
            for args in (
                broker_command,
                *([*CLI_COMMAND, "run", *service] for service in services),
            )
        ]
        self.callback(lambda: [(child.kill(), child.wait()) for child in self.children])
        return self

    def list_processes(self) -> list[psutil.Process]:
        return [
            psutil.Process(process.pid)
            for process in self.children
            if process.poll() is None
        ]

    def is_healthy(self) -> bool:
        """Restart exited children, as Docker would, then check the health of ingest."""
        self.children = [
            process if process.poll() is None else self._start_process(process.args)
            for process in self.children
        ]
        return super().is_healthy()

    def build_faults(self, admin: ApiClient) -> FaultsByName:
        self._prepare_full_disk()
        return self.build_worker_faults(admin) | {
            "kill -9 ingest": partial(self.kill_process, "ingest"),
            "flush Redis": lambda: redis.Redis("127.0.0.1", self.redis_port).flushall(),
            "stop Redis": self.stop_redis,
            "restart PostgreSQL without a checkpoint": self.restart_postgres_uncleanly,
            "writes fail as on a full disk": self.simulate_full_disk,
        }

    def stop_redis(self) -> None:
        self.children[0].kill()
        time.sleep(OUTAGE_S)
        self.assert_ingest_status(200)

    def restart_postgres_uncleanly(self) -> None:
        self.postgres.stop(immediate=True)
        time.sleep(OUTAGE_S)
        self.assert_ingest_status(503)
        self.postgres.start()

    def simulate_full_disk(self) -> None:
        with self._connect_database() as database:
            database.execute("UPDATE disk SET is_full = true")
            time.sleep(OUTAGE_S)
            self.assert_ingest_status(503)
            database.execute("UPDATE disk SET is_full = false")

    def _prepare_full_disk(self) -> None:
        """Add triggers that raise disk_full on every write while `disk.is_full` is
        true.
        """
        with self._connect_database() as database:
            tables = database.execute(
                "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
            ).fetchall()
            database.execute("CREATE TABLE disk AS SELECT false AS is_full")
            database.execute(_DISK_FULL_TRIGGER_SQL)
            for (table,) in tables:
                database.execute(
                    f"CREATE TRIGGER no_space BEFORE INSERT OR UPDATE ON {table} "
                    "EXECUTE FUNCTION no_space()"
                )

    def _connect_database(self) -> psycopg.Connection:
        return psycopg.connect(self.database_url, autocommit=True)

    def _start_process(self, args: list[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            args,
            env=self.environment,
            cwd=self.directory,
            stdout=self.log,
            stderr=self.log,
        )


class ReplicatedInstallation(ServicesInstallation):
    """Adds a second scoring worker and scheduler, to test replication."""

    extra_services = (["worker", Queue.SCORING], ["scheduler"])
