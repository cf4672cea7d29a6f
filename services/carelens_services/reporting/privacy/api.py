from uuid import UUID

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.http.access import (
    AdminSession,
    AppDatabase,
    CaregiverSession,
    CoordinatorSession,
    OfficeSession,
)
from carelens_services.organisation.people.models import (
    Caregiver,
    ConsentBasis,
    Person,
    Resident,
)
from carelens_services.organisation.people.service import get_current_caregiver
from carelens_services.platform.database.connection import Database
from carelens_services.reporting.privacy import service
from carelens_services.reporting.privacy.export import stream_export_zip
from carelens_services.reporting.privacy.models import Erasure
from carelens_services.reporting.privacy.schemas import (
    ConsentOut,
    ErasureOut,
    NewConsent,
    NewErasure,
    OwnConsent,
    RetentionPolicy,
)
from carelens_services.reporting.privacy.service import get_unerased_person

router = APIRouter(tags=["privacy"])


@router.get("/residents/{resident_id}/consent")
def read_resident_consent(resident_id: UUID, scope: OfficeSession) -> ConsentOut:
    return service.get_consent(scope, get_unerased_person(scope, Resident, resident_id))


@router.post("/residents/{resident_id}/consent", status_code=201)
def record_resident_consent(
    resident_id: UUID, body: NewConsent, scope: OfficeSession
) -> ConsentOut:
    """A withdrawal closes their devices at once; a later consent opens them again."""
    return _record_consent(
        scope, get_unerased_person(scope, Resident, resident_id, lock=True), body
    )


@router.get("/caregivers/{caregiver_id}/consent")
def read_caregiver_consent(caregiver_id: UUID, scope: CoordinatorSession) -> ConsentOut:
    return service.get_consent(
        scope, get_unerased_person(scope, Caregiver, caregiver_id)
    )


@router.post("/caregivers/{caregiver_id}/consent", status_code=201)
def record_caregiver_consent(
    caregiver_id: UUID, body: NewConsent, scope: CoordinatorSession
) -> ConsentOut:
    """Cannot undo a withdrawal that the caregiver made from their own account."""
    return _record_consent(
        scope, get_unerased_person(scope, Caregiver, caregiver_id, lock=True), body
    )


@router.get("/me/consent")
def read_own_consent(scope: CaregiverSession) -> ConsentOut:
    return service.get_consent(scope, get_current_caregiver(scope))


@router.post("/me/consent", status_code=201)
def record_own_consent(body: OwnConsent, scope: CaregiverSession) -> ConsentOut:
    caregiver = scope.get(Caregiver, get_current_caregiver(scope).id, lock=True)
    service.record_consent(
        scope, caregiver, given=body.given, basis=ConsentBasis.OWN_ACCOUNT
    )
    return service.get_consent(scope, caregiver)


@router.get("/residents/{resident_id}/data", response_class=StreamingResponse)
def export_resident(
    resident_id: UUID, scope: AdminSession, database: AppDatabase
) -> StreamingResponse:
    """All that is held on them, as a ZIP of records and samples."""
    return _build_export_response(
        database, get_unerased_person(scope, Resident, resident_id)
    )


@router.get("/caregivers/{caregiver_id}/data", response_class=StreamingResponse)
def export_caregiver(
    caregiver_id: UUID, scope: AdminSession, database: AppDatabase
) -> StreamingResponse:
    """All that is held on them, as a ZIP of records and samples."""
    return _build_export_response(
        database, get_unerased_person(scope, Caregiver, caregiver_id)
    )


@router.get("/me/data", response_class=StreamingResponse)
def export_own_data(
    scope: CaregiverSession, database: AppDatabase
) -> StreamingResponse:
    return _build_export_response(database, get_current_caregiver(scope))


@router.post("/residents/{resident_id}/erasure", status_code=202)
def erase_resident(
    resident_id: UUID, body: NewErasure, scope: AdminSession
) -> ErasureOut:
    """Cannot be undone. Follow it at `/erasures/{id}`."""
    return _request_erasure(
        scope, get_unerased_person(scope, Resident, resident_id, lock=True), body
    )


@router.post("/caregivers/{caregiver_id}/erasure", status_code=202)
def erase_caregiver(
    caregiver_id: UUID, body: NewErasure, scope: AdminSession
) -> ErasureOut:
    """Cannot be undone, and takes their account too. Follow it at `/erasures/{id}`."""
    return _request_erasure(
        scope, get_unerased_person(scope, Caregiver, caregiver_id, lock=True), body
    )


@router.get("/erasures")
def list_erasures(scope: AdminSession) -> list[ErasureOut]:
    return service.list_erasures(scope)


@router.get("/erasures/{erasure_id}")
def read_erasure(erasure_id: UUID, scope: AdminSession) -> ErasureOut:
    return service.to_erasure_schemas(scope, [scope.get(Erasure, erasure_id)])[0]


@router.get("/retention")
def read_retention(scope: AdminSession) -> RetentionPolicy:
    return service.get_retention(scope)


@router.put("/retention")
def set_retention(body: RetentionPolicy, scope: AdminSession) -> RetentionPolicy:
    """Takes effect within six hours. Results, and what models learn from, are kept."""
    service.set_retention(scope, body)
    return body


def _record_consent(scope: UserSession, person: Person, body: NewConsent) -> ConsentOut:
    service.record_consent(scope, person, **body.model_dump())
    return service.get_consent(scope, person)


def _request_erasure(
    scope: UserSession, person: Person, body: NewErasure
) -> ErasureOut:
    erasure = service.request_erasure(scope, person, body.name)
    return service.to_erasure_schemas(scope, [erasure])[0]


def _build_export_response(database: Database, person: Person) -> StreamingResponse:
    chunks = stream_export_zip(
        lambda: database.open_tenant_session(person.organisation_id, write=False),
        person,
    )
    content_disposition = f'attachment; filename="carelens-{person.id}.zip"'
    return StreamingResponse(
        chunks,
        media_type="application/zip",
        headers={"Content-Disposition": content_disposition},
    )
