"""Caregiver pages, and enrolment by the caregiver alone or with a coordinator."""

from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens.core.clock import get_utc_now
from carelens_services.care.recognition.enrolment import build_enrolment_progress
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.service import list_users
from carelens_services.organisation.alerts.service import list_open_alerts
from carelens_services.organisation.http.access import (
    CaregiverSession,
    CoordinatorSession,
)
from carelens_services.organisation.people import lists
from carelens_services.organisation.people.models import Caregiver
from carelens_services.organisation.people.service import (
    get_current_caregiver,
    get_names_by_id,
    list_caregivers,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import find_pending_job
from carelens_services.platform.model_store.models import ModelKind
from carelens_services.platform.model_store.service import (
    get_current_model,
    get_current_models,
)
from carelens_services.reporting.leavers.duties import count_uncovered_visits
from carelens_services.reporting.privacy.service import get_consent
from carelens_services.reporting.status.rollback import has_rolled_back_model
from carelens_web.rendering import render_page

router = APIRouter()


@router.get("/caregivers", name="caregivers_page")
def show_caregivers_page(
    request: Request,
    list_query: Annotated[lists.CaregiverFilter, Query()],
    scope: CoordinatorSession,
) -> Response:
    return render_page(
        request,
        "caregivers/list.html",
        page=lists.build_caregiver_listing(list_query).fetch_counted_page(
            scope, list_query
        ),
        pool=get_current_model(scope, ModelKind.ACTIVITY_POOL, scope.organisation_id),
        was_rolled_back=has_rolled_back_model(scope, ModelKind.ACTIVITY_POOL),
        names=get_names_by_id(scope),
        uncovered_counts=count_uncovered_visits(scope),
        models=get_current_models(scope, ModelKind.ACTIVITY_PERSONAL),
    )


@router.get("/caregivers/{caregiver_id}", name="caregiver_page")
def show_caregiver_page(
    request: Request, caregiver_id: UUID, scope: CoordinatorSession
) -> Response:
    caregiver = scope.get(Caregiver, caregiver_id)
    users, linked_user_ids = (
        list_users(scope),
        {other_caregiver.user_id for other_caregiver in list_caregivers(scope)},
    )
    return render_page(
        request,
        "caregivers/caregiver.html",
        account=next((user for user in users if user.id == caregiver.user_id), None),
        free_accounts=[
            user
            for user in users
            if Role.CAREGIVER in user.roles
            and not user.disabled
            and user.id not in linked_user_ids
        ],
        consent=get_consent(scope, caregiver),
        alerts=list_open_alerts(scope, caregiver.id),
        **_build_enrolment_context(scope, caregiver),
    )


@router.get("/my/enrolment", name="enrolment_page")
def show_enrolment_page(request: Request, scope: CaregiverSession) -> Response:
    return render_page(
        request,
        "caregivers/own.html",
        **_build_enrolment_context(scope, get_current_caregiver(scope)),
    )


def _build_enrolment_context(
    scope: TenantSession, caregiver: Caregiver
) -> dict[str, Any]:
    enrolment = build_enrolment_progress(scope, caregiver)
    pool_job = find_pending_job(scope, JobKind.TRAIN_POOL_MODEL, scope.organisation_id)
    recording = enrolment.take
    return {
        "caregiver": caregiver,
        "enrolment": enrolment,
        "elapsed_s": (get_utc_now() - recording.started_at).total_seconds()
        if recording
        else None,
        "job": pool_job
        or find_pending_job(scope, JobKind.TRAIN_CAREGIVER_MODEL, caregiver.id),
    }
