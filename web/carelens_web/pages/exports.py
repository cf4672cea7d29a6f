"""The page that lists every export that the user's roles permit."""

from fastapi import APIRouter, Request, Response

from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.http.access import OfficeSession
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import list_names
from carelens_services.reporting.fhir.schemas import FhirSelection
from carelens_services.reporting.fhir.service import resolve_day_range
from carelens_web.rendering import render_page

router = APIRouter()

_OFFICE_ROLES = (Role.COORDINATOR, Role.CLINICIAN)
# Each entry is (title, API path, path of the page with filters, permitted roles).
EXPORTABLE_LISTS: tuple[tuple[str, str, str, tuple[Role, ...]], ...] = (
    ("Residents", "/residents?", "/residents", _OFFICE_ROLES),
    (
        "Alerts, open and closed",
        "/alerts?state=all&",
        "/alerts?state=all",
        _OFFICE_ROLES,
    ),
    ("Who needs attention", "/needs?", "/today", (Role.CLINICIAN,)),
    ("Assessments", "/assessments?", "/assessments", (Role.CLINICIAN,)),
    ("Visits", "/visits?", "/visits", (Role.COORDINATOR,)),
    ("Care plans", "/plans?", "", (Role.COORDINATOR,)),
    ("Absences", "/absences?", "/week", (Role.COORDINATOR,)),
    ("Approved periods", "/periods?", "/reports", (Role.COORDINATOR,)),
    ("Caregivers", "/caregivers?", "/caregivers", (Role.COORDINATOR,)),
    ("Tasks", "/tasks?", "/tasks", (Role.COORDINATOR,)),
    ("Devices", "/devices?", "/devices", (Role.COORDINATOR,)),
    ("Users", "/users?", "/users", (Role.ADMIN,)),
    ("Audit log", "/audit-log?", "/audit-log", (Role.ADMIN,)),
    ("Delivery log", "/deliveries?", "/settings/deliveries", (Role.ADMIN,)),
    ("Models", "/models?", "/models", (Role.ADMIN,)),
    ("Jobs", "/jobs?", "/jobs", (Role.ADMIN,)),
)


@router.get("/exports", name="exports_page")
def show_exports_page(request: Request, scope: OfficeSession) -> Response:
    first_day, last_day = resolve_day_range(scope, FhirSelection())
    return render_page(
        request,
        "exports.html",
        first=first_day,
        last=last_day,
        residents=list_names(scope, Resident),
        lists=[
            (title, f"/api/v1{api_path}format=csv", page_path)
            for title, api_path, page_path, roles in EXPORTABLE_LISTS
            if scope.user.may_act_as(*roles)
        ],
    )
