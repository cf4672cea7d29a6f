"""An organisation's office hours, out-of-hours contact and waiting times."""

from typing import get_args

from sqlalchemy import select

from carelens.core.errors import InputError
from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.alerts.models import StoredPolicy
from carelens_services.organisation.alerts.schemas import Policy, Weekday
from carelens_services.platform.database.tenancy import TenantSession

WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)


def get_policy(scope: TenantSession) -> Policy:
    return Policy.model_validate(scope.first(select(StoredPolicy)) or {})


def set_policy(scope: TenantSession, policy: Policy) -> None:
    if scope.first(
        select(User.id).filter_by(email=policy.contact_email, disabled=True)
    ):
        raise InputError("belongs to someone who has left", field="contact_email")
    values = policy.model_dump()
    insert = scope.build_upsert(StoredPolicy, **values)
    scope.session.execute(
        insert.on_conflict_do_update(index_elements=["organisation_id"], set_=values)
    )
