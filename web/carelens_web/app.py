"""The web application: ingest, the API and the pages."""

import gc
from collections.abc import Mapping
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.middleware.gzip import GZipMiddleware

from carelens_services.organisation.http.access import reject_cross_site_request
from carelens_services.platform.database.connection import Database
from carelens_services.platform.jobs.kinds import JobKind, Queue
from carelens_services.platform.settings import Settings
from carelens_web.ingest_app import NO_TELEMETRY, configure_app
from carelens_web.problems import PROBLEM_RESPONSES
from carelens_web.routers import API_ROUTERS, PAGE_ROUTERS

# At Python's default threshold, rendering a long page triggers a full garbage
# collection, which takes 0.15 s.
_GC_THRESHOLD = 50_000


def create_app(
    settings: Settings, database: Database, queue_by_kind: Mapping[JobKind, Queue]
) -> FastAPI:
    gc.set_threshold(_GC_THRESHOLD)
    app = FastAPIOffline(
        title="Carelens",
        version=version("carelens"),
        redoc_url=None,
        telemetry=NO_TELEMETRY,
        swagger_ui_parameters={"validatorUrl": None},
        dependencies=[Depends(reject_cross_site_request)],
    )
    for router in API_ROUTERS:
        app.include_router(router, prefix="/api/v1", responses=PROBLEM_RESPONSES)
    for router in PAGE_ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    app.mount("/plotly", StaticFiles(directory=str(files("plotly") / "package_data")))
    configure_app(app, settings, database, queue_by_kind)
    app.add_middleware(GZipMiddleware, minimum_size=2000, compresslevel=1)
    return app
