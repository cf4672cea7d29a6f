from uuid import uuid4

from sqlalchemy import select

from carelens.core.errors import InputError
from carelens_services.care.policy.models import StoredVisitPolicy
from carelens_services.care.policy.schemas import (
    ReasonCode,
    VisitPolicy,
    VisitPolicyChange,
)
from carelens_services.care.tasks.service import to_task_key
from carelens_services.platform.database.tenancy import TenantSession

_MAX_KEY_LENGTH = 40


def get_visit_policy(scope: TenantSession) -> VisitPolicy:
    return VisitPolicy.model_validate(scope.first(select(StoredVisitPolicy)) or {})


def change_visit_policy(scope: TenantSession, change: VisitPolicyChange) -> VisitPolicy:
    """Apply `change`. A reason can be retired but not deleted, as decisions cite it."""
    policy = get_visit_policy(scope)
    reasons = {reason.key: reason for reason in policy.reasons}
    for reason in change.reasons:
        if reason.key and reason.key not in reasons:
            raise InputError(
                f"there is no reason with the key {reason.key!r}", field="reasons"
            )
        key = reason.key or to_task_key(reason.name)[:_MAX_KEY_LENGTH] or uuid4().hex
        if not reason.key and key in reasons:
            raise InputError(f"{reason.name!r} is listed already", field="reasons")
        reasons[key] = ReasonCode(**reason.model_dump() | {"key": key})
    if all(reason.retired for reason in reasons.values()):
        raise InputError("at least one reason must stay on offer", field="reasons")
    policy = policy.model_copy(
        update=change.model_dump(exclude_none=True)
        | {"reasons": list(reasons.values())}
    )
    values = policy.model_dump(mode="json")
    insert = scope.build_upsert(StoredVisitPolicy, **values)
    scope.session.execute(
        insert.on_conflict_do_update(index_elements=["organisation_id"], set_=values)
    )
    return policy


def validate_reason(scope: TenantSession, key: str) -> None:
    keys = [
        reason.key for reason in get_visit_policy(scope).reasons if not reason.retired
    ]
    if key not in keys:
        raise InputError(f"must be one of {', '.join(keys)}", field="reason")
