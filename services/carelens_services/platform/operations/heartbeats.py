"""Workers and the scheduler serve no port, so each updates a heartbeat row."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from carelens.core.clock import get_utc_now
from carelens_services.platform.database.connection import Database
from carelens_services.platform.jobs.kinds import Queue
from carelens_services.platform.operations.models import Heartbeat

SCHEDULER = "scheduler"
SERVICES = (SCHEDULER, *Queue)
HEARTBEAT_INTERVAL_S = 15
HEARTBEAT_TIMEOUT = timedelta(seconds=4 * HEARTBEAT_INTERVAL_S)
# Longer than a restart, so that staff are told only of a service that stays stopped.
OUTAGE_TIMEOUT = timedelta(minutes=3)


@contextmanager
def send_heartbeats(database: Database, service: str) -> Iterator[None]:
    """Update the heartbeat row of `service` from a thread until the block ends."""
    stopping = threading.Event()

    def write_heartbeats() -> None:
        while not stopping.is_set():
            # A database outage, or another process on this host inserted the row.
            with suppress(DBAPIError):
                write_heartbeat(database, service)
            stopping.wait(HEARTBEAT_INTERVAL_S)

    thread = threading.Thread(target=write_heartbeats, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def write_heartbeat(database: Database, service: str) -> None:
    is_stale = Heartbeat.at < get_utc_now() - timedelta(days=1)
    heartbeat = Heartbeat(service=service, host=socket.gethostname(), at=get_utc_now())
    with database.open_session(write=True) as session:
        session.execute(delete(Heartbeat).where(is_stale))
        session.merge(heartbeat)


def delete_heartbeat(database: Database, service: str) -> None:
    deletion = delete(Heartbeat).filter_by(service=service, host=socket.gethostname())
    with database.open_session(write=True) as session:
        session.execute(deletion)


def list_live_services(
    database: Database, *, this_host_only: bool = False
) -> dict[str, datetime]:
    """Return the last heartbeat of each service that has a recent one."""
    latest_heartbeats = select(Heartbeat.service, func.max(Heartbeat.at)).where(
        Heartbeat.at > get_utc_now() - HEARTBEAT_TIMEOUT
    )
    if this_host_only:
        latest_heartbeats = latest_heartbeats.where(
            Heartbeat.host == socket.gethostname()
        )
    with database.open_session(write=False) as session:
        return dict(
            session.execute(latest_heartbeats.group_by(Heartbeat.service)).all()
        )


def list_stopped_services(session: Session) -> list[str]:
    """Return the services with no heartbeat on any host within OUTAGE_TIMEOUT."""
    is_recent = Heartbeat.at > get_utc_now() - OUTAGE_TIMEOUT
    running = set(session.scalars(select(Heartbeat.service).where(is_recent)))
    return [service for service in SERVICES if service not in running]
