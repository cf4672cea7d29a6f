from datetime import datetime
from enum import StrEnum
from typing import Literal
from uuid import UUID

from pydantic import Field

from carelens_services.organisation.people.models import ConsentBasis
from carelens_services.platform.jobs.models import JobState
from carelens_services.platform.schemas import Name, NamedRef, Note, Schema

# Allows time for late data to be added to its day, and for a visit to be disputed.
MIN_SAMPLE_DAYS = 30


class ConsentState(StrEnum):
    MISSING = "missing"
    GIVEN = "given"
    WITHDRAWN = "withdrawn"


class OwnConsent(Schema):
    given: bool = Field(description="False withdraws it.")

    example = {"given": False}


class NewConsent(OwnConsent):
    basis: Literal[
        ConsentBasis.WRITTEN, ConsentBasis.SPOKEN, ConsentBasis.REPRESENTATIVE
    ]
    note: Note = ""

    example = {"given": True, "basis": "written", "note": "Form filed on 1 March"}


class ConsentRecord(Schema):
    given: bool
    basis: ConsentBasis
    note: str
    recorder: NamedRef
    recorded_at: datetime


class ConsentOut(Schema):
    state: ConsentState = Field(description="Only `withdrawn` stops collection.")
    history: list[ConsentRecord] = Field(description="The newest first.")


class NewErasure(Schema):
    name: Name = Field(description="The person's name, as a confirmation.")

    example = {"name": "Bob Example"}


class ErasureOut(Schema):
    id: UUID
    requested_by: UUID
    requested_at: datetime
    finished_at: datetime | None
    state: JobState = JobState.DONE
    progress: float | None = None


class RetentionPolicy(Schema):
    sample_days: int | None = Field(
        None,
        ge=MIN_SAMPLE_DAYS,
        le=36_500,
        description="Older raw samples are deleted. Null keeps them for good.",
    )

    example = {"sample_days": 365}
