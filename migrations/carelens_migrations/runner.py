"""Brings a database up to date, and drafts new revisions."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError

from carelens.core.errors import InputError
from carelens_services.platform.database.connection import Database
from carelens_services.platform.database.tables import EnumText, UtcDateTime
from carelens_services.schema import METADATA, open_database

_POSTGRES_LOCK = 0xCA7E1E25


def migrate_database(database: Database) -> None:
    """Apply all pending migrations in one transaction, under a lock."""
    with database.open_session(write=True) as session:
        if not database.is_sqlite:
            session.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
        try:
            command.upgrade(_build_config(session.connection()), "head")
        except CommandError as error:
            message = f"this database was written by a newer Carelens ({error})"
            raise InputError(message) from error


def get_revision(database: Database) -> str | None:
    with database.open_session(write=False) as session:
        return MigrationContext.configure(session.connection()).get_current_revision()


def check_is_current(database: Database) -> None:
    revision = get_revision(database)
    if revision is None:
        raise InputError("the database is empty; start with `carelens up`")
    if revision != ScriptDirectory(str(Path(__file__).parent)).get_current_head():
        raise InputError(
            "the database is of another version of Carelens; use that version, or "
            "upgrade it with `carelens run migrate`"
        )


def draft_revision(revision: str, message: str) -> None:
    """Write a revision into `versions` from the changes to the models."""
    with TemporaryDirectory() as directory:
        database = open_database(f"sqlite:///{directory}/draft.sqlite")
        migrate_database(database)
        with database.open_session(write=True) as session:
            options = {"target_metadata": METADATA, "render_item": _render_type}
            config = _build_config(session.connection(), **options)
            command.revision(config, message, autogenerate=True, rev_id=revision)


def _build_config(connection: sa.Connection, **options: Any) -> Config:
    config = Config(attributes={"connection": connection, **options})
    config.set_main_option(
        "script_location", str(Path(__file__).parent).replace("%", "%%")
    )
    config.set_main_option("file_template", "r%%(rev)s_%%(slug)s")
    return config


def _render_type(kind: str, item: Any, _: object) -> str | Literal[False]:
    """Render a plain SQLAlchemy type, so that revisions do not import the models."""
    if kind == "type" and isinstance(item, UtcDateTime):
        return "sa.DateTime()"
    if kind == "type" and isinstance(item, EnumText):
        return "sa.Text()"
    if kind == "type" and isinstance(item, sa.Enum):
        return f"sa.String({item.length})"
    if kind == "type" and isinstance(item, sa.BigInteger):
        return "INTEGER"
    return False
