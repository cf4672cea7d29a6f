from datetime import datetime
from uuid import UUID

from carelens_services.platform.schemas import Explanation, NamedRef, Schema


class NewNote(Schema):
    text: Explanation

    example = {"text": "Ate little today."}


class NoteOut(Schema):
    id: UUID
    resident_id: UUID
    text: str
    is_clinical: bool
    author: NamedRef
    created_at: datetime
