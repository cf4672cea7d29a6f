"""`carelens run`: one service at a time."""

import gc
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer
lazy import uvicorn
lazy from fastapi import FastAPI

from carelens_cli.server import HostOption, PortOption, TlsFileOption
from carelens_services.platform.jobs.kinds import JobKind, Queue
lazy from carelens_cli.launch import (
    connect_database,
    open_migrated_database,
    read_settings,
)
lazy from carelens_cli.supervisor import exit_with_supervisor
lazy from carelens_services.platform.database.connection import Database
lazy from carelens_services.platform.encryption import load_secret_key
lazy from carelens_services.platform.operations.heartbeats import list_live_services
lazy from carelens_services.platform.operations.logs import configure_logging
lazy from carelens_services.platform.settings import Settings
lazy from carelens_services.schema import open_configured_database
lazy from carelens_web.app import create_app
lazy from carelens_web.ingest_app import create_ingest_app
lazy from carelens_workers.job_table import QUEUE_BY_KIND
lazy from carelens_workers.scheduler import run_scheduler
lazy from carelens_workers.worker import run_worker

# Longer than the idle timeout of proxies and HTTP clients (Caddy's default is 120 s).
# If the server closes first, a request that the client sends at that moment is lost.
KEEP_ALIVE_TIMEOUT_S = 180

app = typer.Typer(help="Run one service, for a deployment that supervises its own.")


@app.command("migrate")
def migrate_database() -> None:
    """Bring the database up to date."""

    open_migrated_database(_initialize_service())


@app.command("web")
def serve_web(
    host: HostOption = "127.0.0.1",
    port: PortOption = 8000,
    tls_certificate: TlsFileOption = None,
    tls_key: TlsFileOption = None,
) -> None:
    """Serve ingest, the API and the pages."""

    load_secret_key(read_settings())  # Exit now, instead of failing at a sign-in.
    _serve_app(
        create_app, host, port, ssl_certfile=tls_certificate, ssl_keyfile=tls_key
    )


@app.command("ingest")
def serve_ingest(host: HostOption = "127.0.0.1", port: PortOption = 8001) -> None:
    """Serve ingest alone, so that devices and people do not slow each other."""

    _serve_app(create_ingest_app, host, port)


@app.command("worker")
def start_worker(queue: Queue) -> None:
    """Do one queue's jobs, one at a time."""

    settings = _initialize_service()
    if queue is Queue.DELIVERY:
        load_secret_key(settings)  # Exit now, instead of failing at the first alert.
    run_worker(settings, queue)


@app.command("scheduler")
def start_scheduler() -> None:
    """Send due jobs to the workers."""

    run_scheduler(_initialize_service())


@app.command("check")
def check_heartbeat(
    service: Annotated[str, typer.Argument(help="scheduler, or a queue.")],
) -> None:
    """Exit with 0 if the service has a recent heartbeat on this machine, else 1."""

    with connect_database(read_settings()) as database:
        raise typer.Exit(
            service not in list_live_services(database, this_host_only=True)
        )


def _serve_app(
    app_factory: Callable[[Settings, Database, Mapping[JobKind, Queue]], FastAPI],
    host: str,
    port: int,
    **tls_options: Any,
) -> None:

    settings = _initialize_service()
    asgi_app = app_factory(settings, open_configured_database(settings), QUEUE_BY_KIND)
    # Excludes imported modules from full garbage collections, which pause the server.
    gc.freeze()
    # Uvicorn's access log is off because paths can contain one-time link secrets.
    uvicorn.run(
        asgi_app,
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        timeout_keep_alive=KEEP_ALIVE_TIMEOUT_S,
        **tls_options,
    )


def _initialize_service() -> Settings:

    exit_with_supervisor()
    settings = read_settings()
    configure_logging(settings.log_level)
    return settings
