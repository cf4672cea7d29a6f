"""A tenant session that also knows which user acts in it."""

from sqlalchemy.orm import Session

from carelens_services.organisation.accounts.models import (
    User,
)
from carelens_services.platform.database.tenancy import TenantSession


class UserSession(TenantSession):
    def __init__(self, session: Session, user: User) -> None:
        super().__init__(session, user.organisation_id)
        self.user = user
