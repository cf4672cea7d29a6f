from uuid import UUID

from fastapi import APIRouter

from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.accounts.schemas import UserChange, UserOut
from carelens_services.organisation.http.access import AdminSession, CoordinatorSession
from carelens_services.reporting.leavers import service
from carelens_services.reporting.leavers.duties import list_duties
from carelens_services.reporting.leavers.schemas import Duties, LeavingOut, Successors

router = APIRouter(tags=["accounts"])


@router.patch("/users/{user_id}")
def change_user(user_id: UUID, body: UserChange, scope: AdminSession) -> UserOut:
    """Disabling a user records their leaving, with no successors.

    A new address ends their password links, and repeats an unused invitation.
    """
    user = scope.get(User, user_id)
    service.change_user(scope, user, body)
    return UserOut.model_validate(user)


@router.get("/users/{user_id}/duties")
def read_user_duties(user_id: UUID, scope: AdminSession) -> Duties:
    return list_duties(scope, service.get_member_by_user(scope, user_id))


@router.post("/users/{user_id}/leaving")
def record_user_leaving(
    user_id: UUID, body: Successors, scope: AdminSession
) -> LeavingOut:
    """Ends all their access and messages, and hands over their duties."""
    return service.record_leaving(
        scope, service.get_member_by_user(scope, user_id), body
    )


@router.get("/caregivers/{caregiver_id}/duties")
def read_caregiver_duties(caregiver_id: UUID, scope: CoordinatorSession) -> Duties:
    return list_duties(scope, service.get_member_by_caregiver(scope, caregiver_id))


@router.post("/caregivers/{caregiver_id}/leaving")
def record_caregiver_leaving(
    caregiver_id: UUID, body: Successors, scope: CoordinatorSession
) -> LeavingOut:
    """As for a user. It needs an admin while they have an active account."""
    member = service.get_member_by_caregiver(scope, caregiver_id)
    return service.record_leaving(scope, member, body)


@router.delete("/caregivers/{caregiver_id}/leaving", status_code=204)
def undo_caregiver_leaving(caregiver_id: UUID, scope: CoordinatorSession) -> None:
    service.undo_leaving(scope, service.get_member_by_caregiver(scope, caregiver_id))
