from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Path, Query, Request, Response

from carelens_services.organisation.http.access import AdminSession
from carelens_services.organisation.http.list_responses import build_page_response
from carelens_services.platform.jobs import service
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.listing import make_row_serializer
from carelens_services.platform.model_store.models import StoredModel
from carelens_services.reporting.status import lists, rollback
from carelens_services.reporting.status.schemas import JobOut, ModelDetails, ModelOut

router = APIRouter(tags=["jobs and models"])


@router.get("/jobs", response_model=list[JobOut])
def list_jobs(
    request: Request,
    list_query: Annotated[lists.JobFilter, Query()],
    scope: AdminSession,
) -> Response:
    """Failed jobs come first. Sorts: state, kind, subject."""
    return build_page_response(
        lists.build_job_listing(list_query),
        request,
        scope,
        list_query,
        make_row_serializer(JobOut),
    )


@router.post("/jobs/{job_id}/retry")
def retry_job(
    job_id: Annotated[int, Path(ge=0, lt=2**63)], scope: AdminSession
) -> JobOut:
    job = scope.get(Job, job_id, lock=True)
    service.retry_job(job)
    return JobOut.model_validate(job)


@router.get("/models", response_model=list[ModelOut])
def list_models(
    request: Request,
    list_query: Annotated[lists.ModelFilter, Query()],
    scope: AdminSession,
) -> Response:
    """Every version, the newest first. Sorts: time, kind, subject."""
    return build_page_response(
        lists.build_model_listing(list_query),
        request,
        scope,
        list_query,
        make_row_serializer(ModelOut),
    )


@router.get("/models/{model_id}")
def read_model(model_id: UUID, scope: AdminSession) -> ModelDetails:
    """The model with its data, held-out figures and search curve."""
    return ModelDetails.model_validate(scope.get(StoredModel, model_id))


@router.post("/models/{model_id}/rollback")
def roll_back_model(model_id: UUID, scope: AdminSession) -> ModelOut:
    """Unpublishes the model, so that the previous version is used.

    Past results are kept.
    """
    model = scope.get(StoredModel, model_id, lock=True)
    rollback.roll_back_model(scope, model)
    return ModelOut.model_validate(model)


@router.delete("/models/{model_id}/rollback")
def restore_model(model_id: UUID, scope: AdminSession) -> ModelOut:
    model = scope.get(StoredModel, model_id, lock=True)
    rollback.restore_model(scope, model)
    return ModelOut.model_validate(model)
