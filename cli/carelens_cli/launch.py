"""Starts all services on this machine. Shared by `up` and `demo`."""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy.exc import ArgumentError, OperationalError

from carelens.core.errors import InputError
from carelens_cli.supervisor import supervise_commands
from carelens_migrations.runner import migrate_database
from carelens_migrations.stored_secrets import encrypt_plaintext_secrets
from carelens_services.platform.database.connection import Database
from carelens_services.platform.encryption import load_or_create_secret_key
from carelens_services.platform.errors import UnavailableError
from carelens_services.platform.jobs.kinds import Queue
from carelens_services.platform.schemas import convert_validation_error
from carelens_services.platform.settings import Settings
from carelens_services.schema import open_configured_database
lazy from carelens_workers.broker import clean_broker, create_celery


def read_settings() -> Settings:
    with convert_validation_error("the setting "):
        return Settings()


@contextmanager
def connect_database(settings: Settings) -> Iterator[Database]:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield open_configured_database(settings)
    except (ArgumentError, OperationalError, OSError) as error:
        message = str(getattr(error, "orig", error)).splitlines()[0]
        raise InputError(f"cannot use the database: {message}") from error
    except UnavailableError as error:
        raise InputError(str(error)) from error


def open_migrated_database(settings: Settings) -> Database:
    with connect_database(settings) as database:
        migrate_database(database)
        encrypt_plaintext_secrets(database, load_or_create_secret_key(settings))
    return database


@contextmanager
def run_platform(
    settings: Settings, host: str, port: int, web_options: Sequence[str] = ()
) -> Iterator[Database]:

    check_port_is_free(host, port)
    database = open_migrated_database(settings)
    clean_broker(create_celery(settings.broker_url))
    commands = [
        ["run", "web", "--host", host, "--port", str(port), *web_options],
        *(["run", "worker", queue.value] for queue in Queue),
        ["run", "scheduler"],
    ]
    environment = {f"CARELENS_{name.upper()}": str(value) for name, value in settings}
    # Scoring and training share the cores, and idle OpenMP threads busy-wait.
    thread_count = str(max((os.cpu_count() or 1) // 2, 1))
    environment["OMP_NUM_THREADS"] = os.environ.get("OMP_NUM_THREADS", thread_count)
    with supervise_commands(commands, environment) as supervisor:
        supervisor.wait_until_listening(resolve_wildcard_host(host), port)
        yield database


def resolve_wildcard_host(host: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def check_port_is_free(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        message = (
            f"cannot listen on {host}:{port} ({error.strerror}); try another --port"
        )
        raise InputError(message) from error
