from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.http.access import (
    ClinicianSession,
    CoordinatorSession,
)
from carelens_services.organisation.http.list_responses import build_download_response
from carelens_services.reporting.fhir import service
from carelens_services.reporting.fhir.elements import write_bundle
from carelens_services.reporting.fhir.schemas import FhirSelection


class FhirResponse(Response):
    media_type = "application/fhir+json"


router = APIRouter(tags=["FHIR R4"], default_response_class=FhirResponse)


@router.get("/fhir/visits")
def export_visit_bundle(
    request: Request,
    selection: Annotated[FhirSelection, Query()],
    scope: CoordinatorSession,
) -> Response:
    """A collection of Patient, Practitioner, Encounter and Task."""
    return _build_bundle_response(
        "visits", request, scope, selection, service.select_care_page(scope, selection)
    )


@router.get("/fhir/health")
def export_health_bundle(
    request: Request,
    selection: Annotated[FhirSelection, Query()],
    scope: ClinicianSession,
) -> Response:
    """A collection of Patient, Practitioner, Observation and RiskAssessment."""
    return _build_bundle_response(
        "health",
        request,
        scope,
        selection,
        service.select_health_page(scope, selection),
    )


def _build_bundle_response(
    name: str,
    request: Request,
    scope: UserSession,
    selection: FhirSelection,
    page: service.BundlePage,
) -> Response:
    next_url = None
    if page.next_cursor:
        # Explicit days, so that the range does not move at midnight between two pages.
        first_day, last_day = service.resolve_day_range(scope, selection)
        url = request.url.include_query_params(
            first_day=first_day, last_day=last_day, cursor=page.next_cursor
        )
        next_url = request.app.state.settings.build_url(f"{url.path}?{url.query}")
    simulated = scope.user.organisation.simulated
    file_name = f"{'simulated-' * simulated}{name}.fhir.json"
    write_content = partial(
        write_bundle, resources=page.resources, simulated=simulated, next_url=next_url
    )
    return build_download_response(file_name, FhirResponse.media_type, write_content)
