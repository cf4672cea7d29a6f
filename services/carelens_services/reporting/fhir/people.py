"""Residents as Patients; caregivers and clinicians as Practitioners."""

from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.people.models import (
    Caregiver,
    Resident,
    ResidentStatus,
)
from carelens_services.organisation.people.service import get_local_today
from carelens_services.reporting.fhir.elements import (
    Json,
    build_identifiers,
    build_resource,
)


def build_patient(resident: Resident) -> Json:
    status = resident.get_status(get_local_today(resident))
    fields = {
        "active": not resident.is_anonymized
        and status not in (ResidentStatus.DISCHARGED, ResidentStatus.DECEASED),
        "deceasedBoolean": status is ResidentStatus.DECEASED or None,
        "address": [{"text": resident.address}],
    }
    return build_resource(
        "Patient", resident.id, _build_identity_fields(resident) | fields
    )


def build_practitioner(person: Caregiver | User) -> Json:
    return build_resource("Practitioner", person.id, _build_identity_fields(person))


def _build_identity_fields(person: Resident | Caregiver | User) -> Json:
    """Return the identifier and name.

    The name is not split, because its given and family parts are unknown.
    """
    kind = type(person).__name__.lower()
    identifiers = build_identifiers({kind: person.id})
    birth_date = None
    if not isinstance(person, User):
        identifiers += build_identifiers(
            {f"roster-{kind}": person.external_id, "member": person.member_id}
        )
        birth_date = person.date_of_birth
    return {
        "identifier": identifiers,
        "birthDate": birth_date,
        "name": [{"text": person.name}],
    }
