from datetime import datetime
from typing import Any
from uuid import UUID

from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import JobState
from carelens_services.platform.schemas import Schema


class JobOut(Schema):
    id: int
    kind: JobKind
    subject_id: UUID
    state: JobState
    progress: float | None
    attempts: int
    error: str | None
    due_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None


class ModelOut(Schema):
    id: UUID
    kind: str
    subject_id: UUID
    version: int
    published: bool
    withdrawn_at: datetime | None
    summary: str
    created_at: datetime


class ModelDetails(ModelOut):
    report: dict[str, Any]
