from uuid import UUID

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped

from carelens.core.streams import Placement
from carelens_services.platform.database.tables import (
    CreatedAt,
    Serial,
    TenantModel,
    make_foreign_key,
)


class EnrolmentRecording(TenantModel):
    """An enrolment recording that has been started and not yet stopped."""

    __tablename__ = "enrolment_recordings"

    caregiver_id: Mapped[UUID] = make_foreign_key(
        "caregivers", index=False, primary_key=True
    )
    task: Mapped[str]
    started_at: Mapped[CreatedAt]


class Fingerprint(TenantModel):
    """The key of a burst of movement in a visit or in labelled time."""

    __tablename__ = "fingerprints"
    __table_args__ = (
        UniqueConstraint("caregiver_id", "time_us", "key"),
        Index(None, "organisation_id", "key"),
    )

    id: Mapped[Serial]
    caregiver_id: Mapped[UUID] = make_foreign_key("caregivers", index=False)
    time_us: Mapped[int]
    key: Mapped[int]
    placement: Mapped[Placement]
    # Labelled samples are exempt from retention, so their keys are too.
    is_labelled: Mapped[bool]
