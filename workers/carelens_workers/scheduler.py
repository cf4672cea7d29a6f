"""Sends due jobs to the workers and requests the periodic ones.

Requests coalesce and claims are exclusive, so several schedulers do no harm.
"""

import logging
import time

from celery import Celery
from kombu.exceptions import OperationalError as BrokerError
from sqlalchemy.exc import OperationalError

from carelens_services.organisation.accounts.service import list_organisation_ids
from carelens_services.platform.database.connection import (
    MAX_WORKER_CONNECTIONS,
    Database,
)
from carelens_services.platform.jobs.dispatch import list_unsent_kinds, mark_jobs_sent
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.operations.heartbeats import SCHEDULER, send_heartbeats
from carelens_services.platform.settings import Settings
from carelens_services.schema import open_configured_database
from carelens_workers.broker import (
    clean_broker,
    count_messages,
    create_celery,
    send_job,
)
from carelens_workers.job_table import INTERVALS_S, JOB_TABLE, Priority

# One job often requests the next, so the scheduler polls faster after sending any.
BUSY_TICK_S, IDLE_TICK_S, BUSY_DURATION_S = 0.1, 0.4, 2
OUTAGE_RETRY_S = 3
# For each queue. The rest of a backlog waits in the database.
MAX_QUEUED_MESSAGES = 100
logger = logging.getLogger(__name__)


def run_scheduler(settings: Settings) -> None:
    database = open_configured_database(settings, MAX_WORKER_CONNECTIONS)
    with send_heartbeats(database, SCHEDULER):
        _run_loop(database, create_celery(settings.broker_url))


def _run_loop(database: Database, app: Celery) -> None:
    next_at = dict.fromkeys(INTERVALS_S, time.monotonic())
    busy_until = 0.0
    while True:
        try:
            if due_kinds := [
                kind
                for kind, due_time in next_at.items()
                if due_time <= time.monotonic()
            ]:
                request_periodic_jobs(database, due_kinds)
                next_at |= {
                    kind: time.monotonic() + INTERVALS_S[kind] for kind in due_kinds
                }
                clean_broker(app)
            if dispatch_due_jobs(database, app):
                busy_until = time.monotonic() + BUSY_DURATION_S
        except (OperationalError, BrokerError) as error:
            logger.warning("Waiting for the database or the broker: %s", error)
            time.sleep(OUTAGE_RETRY_S)
        time.sleep(BUSY_TICK_S if time.monotonic() < busy_until else IDLE_TICK_S)


def dispatch_due_jobs(database: Database, app: Celery) -> int:
    """Fill each queue with due jobs by priority, and return how many were sent.

    A repeated message is harmless.
    """
    specs = {kind: JOB_TABLE[kind] for kind in list_unsent_kinds(database)}
    sent_count = 0
    for queue in {spec.queue for spec in specs.values()}:
        free_count = MAX_QUEUED_MESSAGES - count_messages(app, queue)
        for priority in Priority:
            kinds = [
                kind
                for kind, spec in specs.items()
                if (spec.queue, spec.priority) == (queue, priority)
            ]
            if kinds and free_count > 0:
                for job_id in mark_jobs_sent(database, kinds, free_count):
                    send_job(app, queue, job_id)
                    free_count, sent_count = free_count - 1, sent_count + 1
    return sent_count


def request_periodic_jobs(database: Database, kinds: list[JobKind]) -> None:
    for organisation_id in list_organisation_ids(database):
        with database.open_tenant_session(organisation_id, write=True) as scope:
            for kind in kinds:
                request_job(scope, kind, organisation_id)
