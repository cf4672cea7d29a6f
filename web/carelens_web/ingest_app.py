"""The ingest-only application, and setup shared with the full one. Fast to import."""

from collections.abc import Mapping

from fastapi import FastAPI
from fastapi.telemetry import TelemetryConfig

from carelens_services.ingest import api as ingest
from carelens_services.platform.database.connection import Database
from carelens_services.platform.jobs.kinds import JobKind, Queue
from carelens_services.platform.settings import Settings
from carelens_web import operations_api as operations
from carelens_web.middleware import (
    BodyLimitMiddleware,
    RateLimitMiddleware,
    SecurityHeadersMiddleware,
)
from carelens_web.problems import register_error_handlers
from carelens_web.request_logging import RequestLoggingMiddleware

# If OpenTelemetry is configured, it would export URL paths, which can contain one-time
# link secrets.
NO_TELEMETRY = TelemetryConfig(tracing=False, metrics=False, logs=False)


def create_ingest_app(
    settings: Settings, database: Database, queue_by_kind: Mapping[JobKind, Queue]
) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry=NO_TELEMETRY)
    app.include_router(ingest.router, prefix="/api/v1")
    configure_app(app, settings, database, queue_by_kind)
    return app


def configure_app(
    app: FastAPI,
    settings: Settings,
    database: Database,
    queue_by_kind: Mapping[JobKind, Queue],
) -> None:
    app.state.settings, app.state.database = settings, database
    app.state.queue_by_kind = queue_by_kind
    app.include_router(operations.router)
    app.add_middleware(BodyLimitMiddleware)
    app.add_middleware(RateLimitMiddleware)
    app.add_middleware(SecurityHeadersMiddleware)
    app.add_middleware(RequestLoggingMiddleware)
    register_error_handlers(app)
