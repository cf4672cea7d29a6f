from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from carelens_services.organisation.accounts.credentials import replace_password_link
from carelens_services.organisation.accounts.schemas import Invitation, NewUser
from carelens_services.organisation.accounts.service import (
    add_user,
    get_organisation_today,
)
from carelens_services.organisation.http.access import (
    AdminSession,
    AppSettings,
    CaregiverSession,
    CoordinatorSession,
    OfficeSession,
)
from carelens_services.organisation.http.list_responses import build_page_response
from carelens_services.organisation.people import lists, service
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.organisation.people.schemas import (
    CaregiverChange,
    CaregiverOut,
    Invitee,
    LocationConsent,
    NewCaregiver,
    NewResident,
    NewStatus,
    ResidentChange,
    ResidentOut,
)
from carelens_services.platform.listing import make_row_serializer

router = APIRouter(tags=["people"])


@router.get("/caregivers", response_model=list[CaregiverOut])
def list_caregivers(
    request: Request,
    list_query: Annotated[lists.CaregiverFilter, Query()],
    scope: CoordinatorSession,
) -> Response:
    """Sorts: name, added."""
    return build_page_response(
        lists.build_caregiver_listing(list_query),
        request,
        scope,
        list_query,
        make_row_serializer(CaregiverOut),
    )


@router.post("/caregivers", status_code=201)
def add_caregiver(body: NewCaregiver, scope: CoordinatorSession) -> CaregiverOut:
    return CaregiverOut.model_validate(service.add_caregiver(scope, body))


@router.get("/caregivers/{caregiver_id}")
def read_caregiver(caregiver_id: UUID, scope: CoordinatorSession) -> CaregiverOut:
    return CaregiverOut.model_validate(scope.get(Caregiver, caregiver_id))


@router.patch("/caregivers/{caregiver_id}")
def change_caregiver(
    caregiver_id: UUID, body: CaregiverChange, scope: CoordinatorSession
) -> CaregiverOut:
    caregiver = scope.get(Caregiver, caregiver_id)
    service.change_caregiver(scope, caregiver, body)
    return CaregiverOut.model_validate(caregiver)


@router.post("/caregivers/{caregiver_id}/invitation", status_code=201)
def invite_caregiver(
    caregiver_id: UUID, body: Invitee, scope: AdminSession, settings: AppSettings
) -> Invitation:
    """Gives them an account to sign in with, and a link to set its password."""
    caregiver = scope.get(Caregiver, caregiver_id, lock=True)
    user = service.add_account(scope, caregiver, body.email)
    link = replace_password_link(scope, user, settings.public_url)
    return Invitation(id=user.id, password_link=link)


@router.post("/users", status_code=201)
def invite_user(
    body: NewUser, scope: AdminSession, settings: AppSettings
) -> Invitation:
    """The invitation is also emailed, if email is set up."""
    user = add_user(scope, body)
    service.link_caregiver(scope, user, body.caregiver)
    link = replace_password_link(scope, user, settings.public_url)
    return Invitation(id=user.id, password_link=link)


@router.put("/me/location-consent")
def set_location_consent(
    body: LocationConsent, scope: CaregiverSession
) -> CaregiverOut:
    """Only the caregiver decides whether check-ins keep their location."""
    caregiver = service.get_current_caregiver(scope)
    caregiver.shares_location = body.shares_location
    return CaregiverOut.model_validate(caregiver)


@router.get("/residents", response_model=list[ResidentOut])
def list_residents(
    request: Request,
    list_query: Annotated[lists.ResidentFilter, Query()],
    scope: OfficeSession,
) -> Response:
    """Sorts: name, address."""
    listing = lists.build_resident_listing(list_query, get_organisation_today(scope))
    return build_page_response(
        listing, request, scope, list_query, make_row_serializer(ResidentOut)
    )


@router.post("/residents", status_code=201)
def add_resident(body: NewResident, scope: OfficeSession) -> ResidentOut:
    return ResidentOut.model_validate(service.add_resident(scope, body))


@router.get("/residents/{resident_id}")
def read_resident(resident_id: UUID, scope: OfficeSession) -> ResidentOut:
    return ResidentOut.model_validate(scope.get(Resident, resident_id))


@router.patch("/residents/{resident_id}")
def change_resident(
    resident_id: UUID, body: ResidentChange, scope: OfficeSession
) -> ResidentOut:
    resident = scope.get(Resident, resident_id)
    service.change_resident(scope, resident, body)
    return ResidentOut.model_validate(resident)


@router.post("/residents/{resident_id}/status")
def set_status(resident_id: UUID, body: NewStatus, scope: OfficeSession) -> ResidentOut:
    """Days not at home expect no visits, raise no alerts and stay out of baselines."""
    resident = scope.get(Resident, resident_id, lock=True)
    service.set_status(scope, resident, body)
    return ResidentOut.model_validate(resident)
