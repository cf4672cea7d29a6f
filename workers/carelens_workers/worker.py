"""A Celery worker for one queue."""

import warnings

from celery.exceptions import SecurityWarning
from celery.signals import setup_logging

from carelens_services.platform.database.connection import MAX_WORKER_CONNECTIONS
from carelens_services.platform.jobs.kinds import Queue
from carelens_services.platform.operations.heartbeats import send_heartbeats
from carelens_services.platform.settings import Settings
from carelens_services.schema import open_configured_database
from carelens_workers.broker import RUN_JOB, create_celery, set_polling_interval
from carelens_workers.job_table import run_job_in_order


def run_worker(settings: Settings, queue: Queue) -> None:
    database = open_configured_database(settings, MAX_WORKER_CONNECTIONS)
    app = create_celery(settings.broker_url)
    set_polling_interval(queue)

    def run_task(job_id: int) -> None:
        run_job_in_order(database, settings, queue, job_id)

    # Celery warns of pickled tasks run as root, but only JSON is accepted.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    # Celery would otherwise put its own format in place of ours.
    setup_logging.connect(lambda **_: None, weak=False)
    app.task(name=RUN_JOB)(run_task)
    # Solo, since XGBoost and numba are not safe in a forked child. Scale by process.
    worker = app.Worker(
        pool="solo",
        concurrency=1,
        queues=[queue.value],
        quiet=True,
        loglevel="WARNING",
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    with send_heartbeats(database, queue):
        worker.start()
