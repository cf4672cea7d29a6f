"""`carelens up`."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from carelens.core.errors import InputError
lazy from carelens_cli.launch import read_settings, resolve_wildcard_host, run_platform
lazy from carelens_services.organisation.accounts.service import list_organisation_ids

HostOption = Annotated[str, typer.Option(help="0.0.0.0 serves other machines too.")]
PortOption = Annotated[int, typer.Option(min=1, max=65535)]
TlsFileOption = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="A PEM file, for HTTPS."),
]


def start_platform(
    host: HostOption = "127.0.0.1",
    port: PortOption = 8000,
    public_url: Annotated[
        str | None, typer.Option(help="The address that users and devices reach.")
    ] = None,
    tls_certificate: TlsFileOption = None,
    tls_key: TlsFileOption = None,
) -> None:
    """Migrate the database, then run the web server, the workers and the scheduler."""

    if bool(tls_certificate) != bool(tls_key):
        raise InputError("--tls-certificate and --tls-key must be given together")
    tls_args = [f"--tls-certificate={tls_certificate}", f"--tls-key={tls_key}"]
    settings = read_settings()
    if public_url:
        settings.public_url = public_url
    elif "public_url" not in settings.model_fields_set:
        url_host = (
            f"[{resolve_wildcard_host(host)}]"
            if ":" in host
            else resolve_wildcard_host(host)
        )
        settings.public_url = f"{'https' if tls_key else 'http'}://{url_host}:{port}"
    with (
        suppress(KeyboardInterrupt),
        run_platform(settings, host, port, tls_args if tls_key else []) as database,
    ):
        settings.save_public_url()
        typer.echo(f"Carelens is running at {settings.public_url}. Ctrl-C stops it.")
        if not list_organisation_ids(database):
            typer.echo(
                "To begin, run in another terminal:\n"
                "  carelens org create NAME --timezone Europe/London --admin EMAIL"
            )
        # Sleep instead of waiting on a lock: once Polars is imported, Ctrl-C cannot
        # interrupt a lock wait.
        while True:
            time.sleep(3600)
