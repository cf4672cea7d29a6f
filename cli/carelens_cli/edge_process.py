"""Logging and signals of the commands that run beside a device."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event


@contextmanager
def log_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("carelens.edge"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("carelens: %(message)s"))
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def create_stop_event() -> Event:
    """Return an event that SIGINT and SIGTERM set."""
    stop_event = Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop_event.set())
    return stop_event
