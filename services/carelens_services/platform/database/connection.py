"""One code path for SQLite and PostgreSQL."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from uuid import UUID

import pydantic_core
from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.exc import DisconnectionError
from sqlalchemy.orm import Session
from sqlalchemy.pool import ConnectionPoolEntry
lazy import psycopg
lazy from psycopg.types.array import ListBinaryDumper

from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.object_store import ObjectStore

SQLITE_BUSY_TIMEOUT_S = 30
# More than a web server's 40 threads, so that no thread waits for the pool.
MAX_SERVER_CONNECTIONS = 50
# A worker or the scheduler runs one job, its lease renewal and a heartbeat.
MAX_WORKER_CONNECTIONS = 5
_MAX_IDLE_CONNECTIONS = 10
# `pool_pre_ping` would double the round trips of ingest, which is never this idle.
_MAX_UNCHECKED_S = 0.05
# TCP timeouts limit how long an unreachable server blocks the ingest writer.
_POSTGRES_CONNECT_ARGS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}


class Database:
    def __init__(
        self,
        url: str,
        max_connections: int = MAX_SERVER_CONNECTIONS,
        object_store: ObjectStore | None = None,
    ) -> None:
        """`object_store` holds the data of archived chunks."""
        self.object_store = object_store
        parsed_url = _add_driver(make_url(url))
        self.is_sqlite = parsed_url.get_backend_name() == "sqlite"
        pool_size = min(max_connections, _MAX_IDLE_CONNECTIONS)
        self.engine = create_engine(
            parsed_url,
            json_serializer=_to_json,
            pool_size=pool_size,
            max_overflow=max_connections - pool_size,
            hide_parameters=True,
            connect_args={} if self.is_sqlite else _POSTGRES_CONNECT_ARGS,
        )
        self._writing_engine = self.engine.execution_options(writes=True)
        self._autocommit_engine = self.engine.execution_options(
            isolation_level="AUTOCOMMIT"
        )
        if self.is_sqlite:
            Path(parsed_url.database or "").parent.mkdir(0o700, True, exist_ok=True)
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        else:
            event.listen(self.engine, "connect", _configure_postgres)
            event.listen(self.engine, "checkin", _record_checkin_time)
            event.listen(self.engine, "checkout", self._ping_if_idle)

    @contextmanager
    def open_session(self, *, write: bool) -> Iterator[Session]:
        """Open a session that is not confined to an organisation.

        Only authentication, the job queue and operator commands use it. With `write`,
        it commits at the end of the block.
        """
        engine = self._writing_engine if write else self.engine
        info = {"object_store": self.object_store}
        with Session(engine, expire_on_commit=False, info=info) as session:
            yield session
            if write:
                session.commit()

    def connect_single_statement(
        self, *, write: bool
    ) -> AbstractContextManager[Connection]:
        """Return a connection for one statement.

        PostgreSQL runs it in autocommit mode.
        """
        if self.is_sqlite:
            return (self._writing_engine if write else self.engine).begin()
        return self._autocommit_engine.connect()

    @contextmanager
    def open_tenant_session(
        self, organisation_id: UUID, *, write: bool
    ) -> Iterator[TenantSession]:
        with self.open_session(write=write) as session:
            yield TenantSession(session, organisation_id)

    def _ping_if_idle(
        self, connection: DBAPIConnection, entry: ConnectionPoolEntry, _: object
    ) -> None:
        """Replace a connection that the server has closed while it was in the pool."""
        current_time = time.monotonic()
        if (
            current_time - entry.info.get("checkin_time", current_time)
            > _MAX_UNCHECKED_S
        ):
            try:
                self.engine.dialect.do_ping(connection)
            except psycopg.OperationalError as error:
                raise DisconnectionError from error


def _record_checkin_time(_: object, entry: ConnectionPoolEntry) -> None:
    entry.info["checkin_time"] = time.monotonic()


def _add_driver(url: URL) -> URL:
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    return url


def _to_json(value: Any) -> str:
    """Serialize `value`, with NaN as null and NumPy values as plain ones."""
    return pydantic_core.to_json(
        value, inf_nan_mode="null", fallback=lambda array: array.tolist()
    ).decode()


def _configure_postgres(connection: psycopg.Connection, _: object) -> None:

    # The text format would send an array of chunks in hexadecimal.
    connection.adapters.register_dumper(list, ListBinaryDumper)
    # The default cost assumes a spinning disk, so a week's visits would be joined by
    # reading every year's attendances. No query here repays the time to compile it.
    connection.execute("SET random_page_cost = 1.1; SET jit = off")
    connection.commit()


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `_begin_sqlite` issues BEGIN.
    connection.execute(f"PRAGMA busy_timeout = {SQLITE_BUSY_TIMEOUT_S * 1000}")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # Overwrite erased data.
    # Its own knows only ASCII.
    connection.create_function("lower", 1, lambda text: text and text.lower())


def _begin_sqlite(connection: Connection) -> None:
    """Take the write lock at BEGIN. Upgrading a read can fail or lose an update."""
    is_writer = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if is_writer else "BEGIN")
