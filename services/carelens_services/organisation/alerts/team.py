"""Who can answer an alert, and whose it is."""

from collections.abc import Sequence
from uuid import UUID

from carelens_services.organisation.accounts.models import Role, User
from carelens_services.organisation.accounts.service import list_users
from carelens_services.organisation.alerts.models import Alert
from carelens_services.organisation.people.models import ResidentStatus
from carelens_services.organisation.people.service import (
    get_local_today,
    list_residents,
)
from carelens_services.platform.database.tenancy import TenantSession


class Team:
    """An organisation's active users, read once for any number of alerts."""

    def __init__(self, scope: TenantSession) -> None:
        self._users = {user.id: user for user in list_users(scope) if not user.disabled}
        self.residents = {resident.id: resident for resident in list_residents(scope)}

    def get_resident_status(self, subject_id: UUID) -> ResidentStatus:
        """Return the resident's status today, or HOME for any other subject."""
        resident = self.residents.get(subject_id)
        return (
            resident.get_status(get_local_today(resident))
            if resident
            else ResidentStatus.HOME
        )

    def find_owner(self, alert: Alert) -> User | None:
        """Return the assignee or else the responsible clinician, if active."""
        resident = self.residents.get(alert.subject_id)
        for user_id in (alert.assignee_id, resident.clinician_id if resident else None):
            user = self._users.get(user_id) if user_id else None
            if user and user.may_act_as(alert.audience):
                return user
        return None

    def list_role_holders(self, role: Role) -> Sequence[User]:
        """Return the users who hold `role`, or the admins if there are none."""
        holders = [user for user in self._users.values() if role in user.roles]
        return holders or self.list_permitted_users(role)

    def list_permitted_users(self, role: Role) -> Sequence[User]:
        return [user for user in self._users.values() if user.may_act_as(role)]
