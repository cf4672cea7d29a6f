from secrets import compare_digest

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from carelens_services.organisation.http.access import AppDatabase, AppSettings, Bearer
from carelens_services.platform.errors import UnauthenticatedError
from carelens_services.platform.operations.metrics import render_metrics
from carelens_services.platform.operations.readiness import check_database

router = APIRouter(tags=["health"])


@router.get("/livez")
async def check_liveness() -> dict[str, str]:
    """200 while the process answers, whatever the database does."""
    return {"status": "alive"}


@router.get("/healthz")
def check_readiness(database: AppDatabase) -> dict[str, str]:
    """200 when the database has been migrated and can be written."""
    check_database(database)
    return {"status": "ready"}


@router.get("/metrics", response_class=Response)
def read_metrics(
    request: Request, database: AppDatabase, settings: AppSettings, bearer: Bearer
) -> Response:
    """For Prometheus, with CARELENS_METRICS_TOKEN as the bearer token."""
    expected, supplied = settings.metrics_token, bearer.credentials if bearer else ""
    if not (expected and compare_digest(expected.encode(), supplied.encode())):
        raise UnauthenticatedError("Send CARELENS_METRICS_TOKEN as the bearer token.")
    metrics = render_metrics(database, request.app.state.queue_by_kind)
    return Response(metrics, media_type=CONTENT_TYPE_LATEST)
