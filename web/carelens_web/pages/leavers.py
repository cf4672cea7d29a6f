"""The page on which a person's leaving is recorded and their duties handed over."""

from uuid import UUID

from fastapi import APIRouter, Request, Response

from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.service import list_users
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.http.access import AdminSession, CoordinatorSession
from carelens_services.organisation.people.service import list_assignable_caregivers
from carelens_services.reporting.leavers import service
from carelens_services.reporting.leavers.duties import StaffMember, list_duties
from carelens_web.rendering import render_page

router = APIRouter()


@router.get("/users/{user_id}/leaving")
def show_user_leaving_page(
    request: Request, user_id: UUID, scope: AdminSession
) -> Response:
    return _render_leaving_page(
        request, scope, service.get_member_by_user(scope, user_id)
    )


@router.get("/caregivers/{caregiver_id}/leaving")
def show_caregiver_leaving_page(
    request: Request, caregiver_id: UUID, scope: CoordinatorSession
) -> Response:
    member = service.get_member_by_caregiver(scope, caregiver_id)
    return _render_leaving_page(request, scope, member)


def _render_leaving_page(
    request: Request, scope: UserSession, member: StaffMember
) -> Response:
    colleagues = [
        user
        for user in list_users(scope)
        if not user.disabled and user is not member.user
    ]
    caregiver_id = member.caregiver.id if member.caregiver else None
    return render_page(
        request,
        "accounts/leaving.html",
        account=member.user,
        caregiver=member.caregiver,
        duties=list_duties(scope, member),
        needs_admin=service.needs_admin(member),
        clinicians=[user for user in colleagues if Role.CLINICIAN in user.roles],
        contacts=[
            user
            for user in colleagues
            if user.may_act_as(Role.CLINICIAN, Role.COORDINATOR)
        ],
        caregivers=[
            row for row in list_assignable_caregivers(scope) if row.id != caregiver_id
        ],
    )
