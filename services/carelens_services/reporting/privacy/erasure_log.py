"""The ids of erased people, kept outside the database so that no restore revives them.

The log is a directory with an empty file for each id, which needs no locking.
"""

from contextlib import suppress
from pathlib import Path
from uuid import UUID

from sqlalchemy import select

from carelens_services.organisation.accounts.models import Role, User
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.platform.database.connection import Database
from carelens_services.reporting.privacy.service import start_erasure


def log_erasure(directory: Path, person_id: UUID) -> None:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    (directory / str(person_id)).touch()


def repeat_erasures(database: Database, directory: Path) -> int:
    """Start erasing each logged person who is in `database`. Return their number."""
    person_ids, erasure_count = [], 0
    for path in directory.glob("*"):
        with suppress(ValueError):
            person_ids.append(UUID(path.name))
    for person_id in person_ids:
        with database.open_session(write=True) as session:
            person = session.get(Resident, person_id) or session.get(
                Caregiver, person_id
            )
            if person is None:
                continue
            users = session.scalars(
                select(User).filter_by(organisation_id=person.organisation_id)
            )
            own_user_id = person.user_id if isinstance(person, Caregiver) else None
            requester = max(
                users,
                key=lambda user: (user.id != own_user_id, Role.ADMIN in user.roles),
            )
            start_erasure(UserSession(session, requester), person)
            erasure_count += 1
    return erasure_count
