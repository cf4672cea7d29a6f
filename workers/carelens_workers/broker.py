"""The Celery app. A message holds a job's id and nothing else."""

import warnings
from typing import Any

from celery import Celery
from kombu.transport import sqlalchemy as sql_transport
from sqlalchemy import delete

from carelens_services.platform.jobs.kinds import Queue

RUN_JOB = "carelens.run_job"


def create_celery(broker_url: str) -> Celery:
    # The latest kombu declares this strategy on a relationship that it never reads.
    warnings.filterwarnings("ignore", "The ``noload`` loader", module="kombu")
    app = Celery("carelens", broker=broker_url, set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        task_default_queue=Queue.SCORING.value,
        # With these two settings, a busy worker reserves no message that another could
        # take.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    return app


def set_polling_interval(queue: Queue) -> None:
    """Set how often an idle worker polls the SQLite broker. Redis does not poll."""
    # This transport hands its options to SQLAlchemy, so the interval is on the class.
    sql_transport.Transport.polling_interval = 0.25 if queue is Queue.SCORING else 1


def send_job(app: Celery, queue: Queue, job_id: int) -> None:
    app.send_task(RUN_JOB, [job_id], queue=queue.value, ignore_result=True)


def count_messages(app: Celery, queue: Queue) -> int:
    """Return the number of messages that no worker has taken yet."""
    with app.pool.acquire(block=True) as connection:

        def declare_queue() -> Any:
            return connection.default_channel.queue_declare(queue.value)

        # `ensure` converts each transport's own errors to kombu's OperationalError.
        declaration = connection.ensure(connection, declare_queue, max_retries=0)()
    return int(declaration.message_count)


def clean_broker(app: Celery) -> None:
    """Create the SQLite transport's queues, and delete its delivered messages.

    Run it before the workers start, since they would race to create the same tables.
    """
    if not app.conf.broker_url.startswith("sqla+"):
        return
    with app.connection_for_write() as connection:
        channel = connection.default_channel
        for queue in Queue:
            channel.queue_declare(queue.value)
        messages = channel.message_cls
        channel.session.execute(delete(messages).where(~messages.visible))
        channel.session.commit()
