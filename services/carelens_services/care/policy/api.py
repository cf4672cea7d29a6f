from fastapi import APIRouter

from carelens_services.care.policy import service
from carelens_services.care.policy.schemas import VisitPolicy, VisitPolicyChange
from carelens_services.organisation.http.access import CoordinatorSession

router = APIRouter(prefix="/visit-policy", tags=["visits"])


@router.get("")
def read_visit_policy(scope: CoordinatorSession) -> VisitPolicy:
    return service.get_visit_policy(scope)


@router.patch("")
def change_visit_policy(
    body: VisitPolicyChange, scope: CoordinatorSession
) -> VisitPolicy:
    """Limits apply to later taps. Codes apply to every period that is not approved."""
    return service.change_visit_policy(scope, body)
