"""`carelens backup`, `restore` and `doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from carelens.core.errors import InputError
lazy from carelens_cli.diagnosis import CheckStatus, run_checks
lazy from carelens_cli.launch import connect_database, read_settings
lazy from carelens_migrations import runner
lazy from carelens_migrations.backup import create_backup
lazy from carelens_migrations.backup import restore_backup as restore_backup
lazy from carelens_migrations.stored_secrets import iter_unreadable_secrets
lazy from carelens_services.platform.encryption import load_or_create_secret_key
lazy from carelens_services.reporting.privacy.erasure_log import repeat_erasures


def back_up_database(file: Annotated[Path, typer.Argument(dir_okay=False)]) -> None:
    """Write everything to one file, safely while Carelens runs."""

    if not file.absolute().parent.is_dir():
        raise InputError("the parent directory does not exist", location=str(file))
    settings = read_settings()
    with connect_database(settings) as database:
        row_count = create_backup(database, file.absolute())
    key_source = (
        "CARELENS_SECRET_KEY" if settings.secret_key else settings.secret_key_path
    )
    typer.echo(
        f"Wrote {row_count:,} rows to {file}. It is not encrypted: keep it safe.\n"
        f"Save the secret key too, apart from the backup. It is in {key_source}. "
        "Without it, authenticators, webhooks and phone notifications must be set up "
        "again after a restore."
    )


def restore_database(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
) -> None:
    """Fill an empty database, SQLite or PostgreSQL, from a backup."""

    settings = read_settings()
    with connect_database(settings) as database:
        runner.migrate_database(database)
        key = load_or_create_secret_key(settings)
        row_count = restore_backup(file, database, settings.home, key)
        erasure_count = repeat_erasures(database, settings.erasure_log)
        remedies = list(iter_unreadable_secrets(database, key))
    typer.echo(f"Restored {row_count:,} rows.")
    typer.echo(
        f"Erasures to repeat when the workers start: {erasure_count}."
        if settings.erasure_log.is_dir()
        else f"There is no erasure log at {settings.erasure_log}. If anyone was erased "
        "since this backup, erase them again."
    )
    if remedies:
        typer.echo(
            "The backup was made with another secret key. Put that key in "
            f"CARELENS_SECRET_KEY or {settings.secret_key_path}. If it is lost:"
        )
        typer.echo("\n".join(f"  {remedy}" for remedy in remedies))


def check_installation() -> None:
    """Check this installation. Exits with 1 if something is broken."""

    statuses = set()
    for status, text in run_checks(read_settings()):
        typer.echo(f"{status:<8}{text}")
        statuses.add(status)
    raise typer.Exit(CheckStatus.BROKEN in statuses)
