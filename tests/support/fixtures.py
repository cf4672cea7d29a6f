"""Fixtures for databases, servers and an organisation."""

import os
import shutil
import socket
import subprocess
import tempfile
import zlib

import pytest
from sqlalchemy import Engine, event
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.util import LRUCache

from carelens_migrations.runner import migrate_database
from carelens_services.schema import open_database
from harness.agency import open_agency
from harness.programs import (
    PostgresServer,
    find_free_port,
    find_program,
    run_process,
    wait_until,
)
from harness.visits import (
    NOW,
    VisitScenario,
)
from tests.support.visits import LiveScenario


@pytest.fixture(scope="session")
def postgres():
    with tempfile.TemporaryDirectory() as directory:
        server = PostgresServer(directory)
        server.start()
        try:
            _migrate_database(server.create_database(name="migrated"))
            yield server
        finally:
            server.stop(immediate=True)


@pytest.fixture
def redis_url(tmp_path):
    port = find_free_port()
    command = [find_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port)]
    with run_process([*command, "--save", ""], cwd=tmp_path, stdout=subprocess.DEVNULL):
        wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() or 1)
        yield f"redis://127.0.0.1:{port}/0"


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "migrated.sqlite"
    _migrate_database(f"sqlite:///{path}")
    return path


@pytest.fixture
def sqlite_url(migrated_sqlite, tmp_path):
    return f"sqlite:///{shutil.copy(migrated_sqlite, tmp_path / 'carelens.sqlite')}"


def pytest_generate_tests(metafunc):
    """Give each test one database, by its name, unless both are asked for."""
    if "database_kind" in metafunc.fixturenames:
        kinds = ["sqlite", "postgresql"]
        if not (
            os.environ.get("CARELENS_TESTS_BOTH_DATABASES")
            or metafunc.definition.get_closest_marker("both_databases")
        ):
            kinds = [kinds[zlib.crc32(metafunc.function.__name__.encode()) % 2]]
        metafunc.parametrize("database_kind", kinds)


@pytest.fixture(scope="session", autouse=True)
def share_compiled_statements():
    """Compile each SQL statement once, although each test has its own engine.

    SQLAlchemy's cache key includes the dialect object, so those must compare equal.
    """
    compiled_cache = LRUCache(5000)

    def use_shared_cache(connection):
        connection.execution_options(compiled_cache=compiled_cache)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DefaultDialect, "__eq__", lambda a, b: type(a) is type(b))
        patch.setattr(DefaultDialect, "__hash__", lambda dialect: hash(type(dialect)))
        event.listen(Engine, "engine_connect", use_shared_cache)
        yield


@pytest.fixture
def database_url(request, database_kind):
    if database_kind == "sqlite":
        return request.getfixturevalue("sqlite_url")
    return request.getfixturevalue("postgres").create_database(template="migrated")


def _migrate_database(url):
    database = open_database(url)
    migrate_database(database)
    database.engine.dispose()


@pytest.fixture
def agency(tmp_path, database_url):
    with open_agency(tmp_path, database_url) as opened_agency:
        yield opened_agency


@pytest.fixture
def clock(time_machine):
    time_machine.move_to(NOW)
    return time_machine


@pytest.fixture
def visit_scenario(clock, agency):
    scenario = VisitScenario(agency)
    scenario.add_pool_model()
    return scenario


@pytest.fixture
def live_scenario(clock, tmp_path, sqlite_url):
    with open_agency(tmp_path, sqlite_url) as opened_agency:
        yield LiveScenario(opened_agency, clock)
