"""Whether the database can take new data."""

import shutil
from pathlib import Path
from uuid import uuid4

from carelens.core.clock import get_utc_now
from carelens_services.platform.database.connection import Database
from carelens_services.platform.errors import UnavailableError
from carelens_services.platform.operations.models import Heartbeat

# SQLite can reuse space for the probe while it has none for a batch.
_MIN_FREE_BYTES = 16 * 2**20


def check_database(database: Database) -> None:
    """Raise unless a row can be committed. The probe row is deleted again."""
    if database.is_sqlite:
        free_bytes = shutil.disk_usage(
            Path(database.engine.url.database or "").parent
        ).free
        if free_bytes < _MIN_FREE_BYTES:
            raise UnavailableError("The database's disk is full.")
    with database.open_session(write=True) as session:
        session.add(
            probe := Heartbeat(service="probe", host=uuid4().hex, at=get_utc_now())
        )
        session.flush()
        session.delete(probe)
