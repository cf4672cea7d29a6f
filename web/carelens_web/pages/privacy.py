"""A person's consent, download and erasure, and the organisation's retention."""

from typing import Any
from uuid import UUID

from fastapi import APIRouter, Request, Response

from carelens_services.organisation.accounts.service import list_users
from carelens_services.organisation.http.access import (
    AdminSession,
    CaregiverSession,
    CoordinatorSession,
    OfficeSession,
)
from carelens_services.organisation.people.models import Caregiver, Person, Resident
from carelens_services.organisation.people.service import get_current_caregiver
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.reporting.privacy import service
from carelens_services.reporting.privacy.schemas import MIN_SAMPLE_DAYS
from carelens_web.rendering import render_page

router = APIRouter()


@router.get("/residents/{resident_id}/privacy", name="resident_privacy_page")
def show_resident_privacy_page(
    request: Request, resident_id: UUID, scope: OfficeSession
) -> Response:
    resident = service.get_unerased_person(scope, Resident, resident_id)
    return render_page(
        request,
        "privacy/resident.html",
        resident=resident,
        **_build_person_context(scope, resident),
    )


@router.get("/caregivers/{caregiver_id}/privacy", name="caregiver_privacy_page")
def show_caregiver_privacy_page(
    request: Request, caregiver_id: UUID, scope: CoordinatorSession
) -> Response:
    caregiver = service.get_unerased_person(scope, Caregiver, caregiver_id)
    return render_page(
        request, "privacy/caregiver.html", **_build_person_context(scope, caregiver)
    )


@router.get("/my/privacy", name="own_privacy_page")
def show_my_privacy_page(request: Request, scope: CaregiverSession) -> Response:
    return render_page(
        request,
        "privacy/own.html",
        **_build_person_context(scope, get_current_caregiver(scope)),
    )


@router.get("/settings/privacy", name="privacy_settings_page")
def show_privacy_settings_page(request: Request, scope: AdminSession) -> Response:
    return render_page(
        request,
        "privacy/settings.html",
        retention=service.get_retention(scope),
        fewest_days=MIN_SAMPLE_DAYS,
        erasures=service.list_erasures(scope),
        users={user.id: user.name for user in list_users(scope)},
    )


def _build_person_context(scope: TenantSession, person: Person) -> dict[str, Any]:
    return {
        "person": person,
        "consent": service.get_consent(scope, person),
        "is_being_erased": service.find_erasure(scope, person) is not None,
        "only_they_may_give": service.has_self_withdrawn(scope, person),
    }
