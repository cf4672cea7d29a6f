"""The complete database schema, which spans all contexts."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

import carelens_services.care.absences.models
import carelens_services.care.access.models
import carelens_services.care.imports.models
import carelens_services.care.plans.models
import carelens_services.care.policy.models
import carelens_services.care.recognition.models
import carelens_services.care.tasks.models
import carelens_services.care.visits.models
import carelens_services.health.assessments.models
import carelens_services.health.checks.models
import carelens_services.health.days.models
import carelens_services.health.home.models
import carelens_services.health.weakness.models
import carelens_services.organisation.accounts.models
import carelens_services.organisation.alerts.models
import carelens_services.organisation.notes.models
import carelens_services.organisation.people.models
import carelens_services.platform.idempotency.models
import carelens_services.platform.jobs.models
import carelens_services.platform.model_store.models
import carelens_services.platform.operations.models
import carelens_services.platform.outbox.models
import carelens_services.reporting.privacy.models
import carelens_services.telemetry.devices.models
import carelens_services.telemetry.labels.models
import carelens_services.telemetry.samples.models
import carelens_services.telemetry.sensors.models  # noqa: F401
from carelens_services.care.visits.status import recompute_changed_visits
from carelens_services.platform.database.connection import (
    MAX_SERVER_CONNECTIONS,
    Database,
)
from carelens_services.platform.database.tables import Base
from carelens_services.platform.object_store import ObjectStore
from carelens_services.platform.settings import Settings

# Foreign keys name their tables as strings, so every `models` module is imported above.
METADATA = Base.metadata

sa.event.listen(Session, "before_flush", recompute_changed_visits)


def open_database(url: str, max_connections: int = MAX_SERVER_CONNECTIONS) -> Database:
    """Connect to `url`. Importing this module has registered all tables and hooks."""
    return Database(url, max_connections)


def open_configured_database(
    settings: Settings, max_connections: int = MAX_SERVER_CONNECTIONS
) -> Database:
    """Connect to the installation's database, and its object store if it has one."""
    has_store = settings.sample_store_url and not settings.simulated
    store = ObjectStore(settings.sample_store_url) if has_store else None
    return Database(settings.database_url, max_connections, store)
