"""Runs a handler under a lease and records its failure."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import tenacity
from sqlalchemy.exc import OperationalError

from carelens_services.platform.errors import RetryLaterError
from carelens_services.platform.jobs.context import JobContext, LeaseLostError

type Handler = Callable[[JobContext], None]

RENEW_INTERVAL_S = 3
RETRY_LATER_S = 30
logger = logging.getLogger(__name__)


def execute_job(context: JobContext, handler: Handler) -> None:
    start_time = time.monotonic()
    try:
        with _run_lease_renewal(context):
            handler(context)
        if not context.finished:
            with context.open_final_scope():
                pass
        seconds = round(time.monotonic() - start_time, 3)
        logger.info(
            "Job",
            extra={"job": context.job_id, "kind": context.kind, "seconds": seconds},
        )
    except LeaseLostError:
        logger.warning(
            "Job %s (%s) passed to another worker", context.job_id, context.kind
        )
    except OperationalError as error:
        logger.warning("Job %s waits for the database: %s", context.job_id, error.orig)
        _release_for_retry(context, None, delay_s=1, is_failure=False)
    except RetryLaterError as error:
        logger.warning("Job %s (%s) waits: %s", context.job_id, context.kind, error)
        _release_for_retry(context, error, delay_s=RETRY_LATER_S, is_failure=False)
    except Exception as error:
        logger.exception("Job %s (%s) failed", context.job_id, context.kind)
        _release_for_retry(context, error, delay_s=2**context.attempt, is_failure=True)


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(OperationalError),
    wait=tenacity.wait_exponential(max=10),
)
def _release_for_retry(
    context: JobContext, error: Exception | None, *, delay_s: float, is_failure: bool
) -> None:
    message = f"{type(error).__name__}: {error}"[:1000] if error else None
    with suppress(LeaseLostError):
        context.release_for_retry(error=message, delay_s=delay_s, is_failure=is_failure)


@contextmanager
def _run_lease_renewal(context: JobContext) -> Iterator[None]:
    done = threading.Event()

    def renew_until_done() -> None:
        with suppress(LeaseLostError):
            while not done.wait(RENEW_INTERVAL_S):
                with suppress(OperationalError):
                    context.renew_lease()

    threading.Thread(target=renew_until_done, daemon=True).start()
    try:
        yield
    finally:
        done.set()
