"""Creates the demo's organisation, its people and a sign-in link for each role."""

from datetime import timedelta
from zoneinfo import ZoneInfo

from carelens.core.clock import compute_day_bounds_us, get_utc_now
from carelens_cli.demo import personas
from carelens_cli.demo.agency import DemoAgency, DemoPerson, DemoState
from carelens_services.organisation.accounts import credentials
from carelens_services.organisation.accounts.models import CredentialType, Role
from carelens_services.organisation.accounts.schemas import NewOrganisation
from carelens_services.organisation.accounts.service import (
    create_organisation,
    open_user_scope,
)
from carelens_services.platform.database.connection import Database


def create_demo_agency(database: Database, url: str) -> DemoAgency:
    new_organisation = NewOrganisation(
        name=personas.ORGANISATION,
        timezone=personas.TIMEZONE,
        admin=_format_email(Role.ADMIN),
    )
    zone = ZoneInfo(personas.TIMEZONE)
    first_day = get_utc_now().astimezone(zone).date() - timedelta(
        days=personas.HISTORY_DAYS
    )
    state = DemoState(
        admin_token=create_organisation(
            database, new_organisation, url, simulated=True
        )["token"],
        first_day=first_day,
        fed_until_us=compute_day_bounds_us(first_day, zone)[0],
    )
    agency = DemoAgency(url, state)
    staff_ids = {
        role: _add_user(agency, _format_email(role), name, role)
        for role, name in personas.STAFF.items()
    }
    for number, name in enumerate(personas.CAREGIVERS):
        email = _format_email(f"{Role.CAREGIVER}{number or ''}")
        user_id = _add_user(agency, email, name, Role.CAREGIVER)
        response = agency.call_api(
            "POST", "/caregivers", {"name": name, "user_id": user_id}
        )
        token = _issue_credential(database, email, CredentialType.API)
        person = DemoPerson(number=number, id=response["id"], name=name, token=token)
        agency.caregivers.append(person)
    for number, (name, scenario) in enumerate(personas.RESIDENTS.items()):
        body = {"name": name, "address": f"{2 * number + 1} Willow Lane"}
        body["clinician_id"] = staff_ids[Role.CLINICIAN]
        response = agency.call_api("POST", "/residents", body)
        person = DemoPerson(number=number, id=response["id"], name=name, story=scenario)
        agency.residents.append(person)
    for kind, people in (
        ("caregivers", agency.caregivers),
        ("residents", agency.residents),
    ):
        for person in people:
            consent = {"given": True, "basis": "written"}
            agency.call_api("POST", f"/{kind}/{person.id}/consent", consent)
    return agency


def create_sign_in_links(database: Database, url: str) -> dict[Role, str]:
    return {
        role: f"{url}/demo/"
        + _issue_credential(database, _format_email(role), CredentialType.DEMO_LINK)
        for role in Role
    }


def _add_user(agency: DemoAgency, email: str, name: str, role: str) -> str:
    body = {"email": email, "name": name, "roles": [role]}
    return str(agency.call_api("POST", "/users", body)["id"])


def _issue_credential(
    database: Database, email: str, credential_type: CredentialType
) -> str:
    with open_user_scope(database, email) as (scope, user):
        return credentials.issue_credential(scope, user, credential_type, name="Demo")[
            1
        ]


def _format_email(name: str) -> str:
    return f"{name}@demo.example"
