"""The checks of `carelens doctor`. Each failure message includes the remedy."""

import shutil
from collections.abc import Iterator
from enum import StrEnum
from urllib.parse import urlsplit

from kombu.exceptions import OperationalError as BrokerError

from carelens.core.errors import InputError
from carelens_cli.launch import connect_database
from carelens_migrations.runner import check_is_current
from carelens_migrations.stored_secrets import iter_unreadable_secrets
from carelens_services.organisation.accounts.service import (
    get_organisation,
    list_organisation_ids,
)
from carelens_services.organisation.alerts.delivery_health import assess_delivery
from carelens_services.platform.database.connection import Database
from carelens_services.platform.encryption import load_secret_key
from carelens_services.platform.errors import UnavailableError
from carelens_services.platform.operations.backlog import compute_backlogs
from carelens_services.platform.operations.heartbeats import (
    SCHEDULER,
    SERVICES,
    list_live_services,
)
from carelens_services.platform.settings import Settings
from carelens_services.telemetry.samples.objects import check_object_store
from carelens_workers.broker import create_celery
from carelens_workers.job_table import QUEUE_BY_KIND

_MAX_LAG_S = 300
_MIN_FREE_BYTES = 2**30


class CheckStatus(StrEnum):
    OK = "ok"
    NOTE = "note"
    BROKEN = "BROKEN"


CheckResults = Iterator[tuple[CheckStatus, str]]


def run_checks(settings: Settings) -> CheckResults:
    try:
        with connect_database(settings) as database:
            check_is_current(database)
            yield CheckStatus.OK, "The database answers and is up to date."
            yield from _check_services(database)
            yield from _check_delivery(database, settings)
            if database.is_sqlite:
                yield from _check_disk_space(settings)
            yield from _check_secrets(database, settings)
            yield from _check_sample_store(database)
    except InputError as error:
        yield CheckStatus.BROKEN, f"{error.message[:1].upper()}{error.message[1:]}."
    yield from _check_broker(settings)
    yield from _check_public_url_and_email(settings)


def _check_services(database: Database) -> CheckResults:
    live_services = list_live_services(database)
    for service in SERVICES:
        name = service if service == SCHEDULER else f"worker {service}"
        if service in live_services:
            yield CheckStatus.OK, f"The {' '.join(name.split()[::-1])} is running."
        else:
            yield (
                CheckStatus.BROKEN,
                f"Nothing runs `carelens run {name}`, or `carelens up`.",
            )
    for queue, backlog in compute_backlogs(database, QUEUE_BY_KIND).items():
        if backlog.failed:
            yield (
                CheckStatus.BROKEN,
                f"Failed {queue} jobs: {backlog.failed}. See the Jobs page.",
            )
        if backlog.lag_s > _MAX_LAG_S:
            lag_text = f"{backlog.lag_s / 60:.0f} minutes behind"
            yield CheckStatus.BROKEN, f"The {queue} queue is {lag_text}. Add a worker."
    if not list_organisation_ids(database):
        yield CheckStatus.NOTE, "There is no organisation yet: `carelens org create`."


def _check_delivery(database: Database, settings: Settings) -> CheckResults:
    for organisation_id in list_organisation_ids(database):
        with database.open_tenant_session(organisation_id, write=False) as scope:
            name = get_organisation(scope).name
            health = assess_delivery(scope, settings)
        if health.reaches_nobody:
            yield CheckStatus.BROKEN, f"Alerts of {name} are not reaching anyone."
        for failure in health.failures:
            yield (
                CheckStatus.BROKEN,
                f"{name}: {failure.description} is failing. {failure.message} "
                "Fix it, then send a test from Settings.",
            )


def _check_secrets(database: Database, settings: Settings) -> CheckResults:
    remedies = list(iter_unreadable_secrets(database, load_secret_key(settings)))
    if not remedies:
        yield CheckStatus.OK, "The secret key decrypts every stored secret."
    for remedy in remedies:
        yield CheckStatus.BROKEN, f"The secret key has changed. {remedy}"


def _check_sample_store(database: Database) -> CheckResults:
    try:
        if check_object_store(database):
            yield CheckStatus.OK, "The sample store answers."
    except UnavailableError as error:
        yield CheckStatus.BROKEN, str(error)


def _check_disk_space(settings: Settings) -> CheckResults:
    free_bytes = shutil.disk_usage(settings.home).free
    status = CheckStatus.OK if free_bytes > _MIN_FREE_BYTES else CheckStatus.BROKEN
    yield status, f"{free_bytes / 2**30:.1f} GB is free in {settings.home}."


def _check_broker(settings: Settings) -> CheckResults:
    try:
        with create_celery(settings.broker_url).connection_for_write() as connection:
            connection.ensure_connection(max_retries=0, timeout=5)
        yield CheckStatus.OK, "The broker answers."
    except (BrokerError, KeyError) as error:
        yield CheckStatus.BROKEN, f"The broker does not answer: {error}"


def _check_public_url_and_email(settings: Settings) -> CheckResults:
    url_parts = urlsplit(settings.public_url)
    if url_parts.hostname in ("localhost", "127.0.0.1", "::1"):
        yield CheckStatus.NOTE, f"Only this machine can reach {settings.public_url}."
    elif url_parts.scheme != "https":
        yield CheckStatus.NOTE, f"{settings.public_url} is not encrypted; set up TLS."
    if not settings.sends_email:
        yield CheckStatus.NOTE, "No alert is emailed: set CARELENS_SMTP_URL."
