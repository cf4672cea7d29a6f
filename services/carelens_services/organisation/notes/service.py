from sqlalchemy import select

from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.notes.models import ResidentNote
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.listing import Listing


def add_note(scope: UserSession, resident: Resident, text: str) -> ResidentNote:
    note = ResidentNote(
        resident_id=resident.id,
        text=text,
        is_clinical=scope.user.may_act_as(Role.CLINICIAN),
        author_id=scope.user.id,
    )
    return scope.add(note)


def build_note_listing(scope: UserSession, resident: Resident) -> Listing[ResidentNote]:
    query = select(ResidentNote).filter_by(resident_id=resident.id)
    if not scope.user.may_act_as(Role.CLINICIAN):
        query = query.filter_by(is_clinical=False)
    return Listing(
        query, {"time": ResidentNote.created_at}, "-time", [ResidentNote.text]
    )
