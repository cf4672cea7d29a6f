from datetime import date, datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from carelens.core.levels import Level
from carelens.engines.mobility.tasks import MobilityTask
from carelens_services.platform.database.tables import (
    AppendOnly,
    CreatedAt,
    Id,
    Serial,
    TenantModel,
    make_foreign_key,
)
from carelens_services.platform.model_store.models import ModelKind


class Aid(StrEnum):
    NONE = "none"
    STICK = "stick"
    CRUTCHES = "crutches"
    FRAME = "frame"
    ROLLATOR = "rollator"
    OTHER = "other"


class Assistance(StrEnum):
    NONE = "none"
    STANDING_BY = "standing_by"
    HANDS_ON = "hands_on"


class AssessmentMethod(StrEnum):
    KINECT = "kinect"
    PHONE = "phone"
    STOPWATCH = "stopwatch"
    TYPED = "typed"

    @property
    def short_label(self) -> str:
        return "Kinect" if self is AssessmentMethod.KINECT else self.value

    @property
    def label(self) -> str:
        return {
            AssessmentMethod.KINECT: "Kinect skeleton tracking",
            AssessmentMethod.PHONE: "Phone motion sensors",
            AssessmentMethod.STOPWATCH: "Stopwatch",
            AssessmentMethod.TYPED: "Typed result",
        }[self]


class AssessmentCompletion(StrEnum):
    COMPLETED = "completed"
    STOPPED_EARLY = "stopped_early"
    UNABLE = "unable"


class AssessmentState(StrEnum):
    WAITING = "waiting"
    MEASURING = "measuring"
    REFUSED = "refused"
    DONE = "done"
    DISCARDED = "discarded"


class Rater(StrEnum):
    PHYSICIAN = "physician"
    COORDINATOR = "coordinator"
    PATIENT = "patient"


RATER_BY_MODEL_KIND = {
    ModelKind.PHYSICIAN_ECOG: Rater.PHYSICIAN,
    ModelKind.COORDINATOR_ECOG: Rater.COORDINATOR,
    ModelKind.PATIENT_ECOG: Rater.PATIENT,
}
MODEL_KIND_BY_RATER = {rater: kind for kind, rater in RATER_BY_MODEL_KIND.items()}


class Measurement(TenantModel, AppendOnly):
    """A recording or a time, read as one task. With no task it has only a replay."""

    __tablename__ = "measurements"

    id: Mapped[Id]
    assessment_id: Mapped[UUID] = make_foreign_key("assessments")
    task: Mapped[MobilityTask | None]
    refusal: Mapped[str | None]
    result: Mapped[dict[str, Any] | None]  # schemas.Measured
    performance: Mapped[bytes | None] = mapped_column(deferred=True)
    replay: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    created_at: Mapped[CreatedAt]


class Assessment(TenantModel):
    """One try at one task. Only a Kinect's recording is stored."""

    __tablename__ = "assessments"

    id: Mapped[Id]
    chunk_id: Mapped[int | None] = mapped_column(
        ForeignKey("chunks.id", ondelete="SET NULL"), unique=True
    )
    resident_id: Mapped[UUID | None] = make_foreign_key("residents")
    task: Mapped[MobilityTask | None]
    method: Mapped[AssessmentMethod] = mapped_column(
        default=AssessmentMethod.KINECT, server_default=AssessmentMethod.KINECT
    )
    recorded_at: Mapped[datetime]
    aid: Mapped[Aid | None]
    help: Mapped[Assistance | None]
    completion: Mapped[AssessmentCompletion] = mapped_column(
        default=AssessmentCompletion.COMPLETED
    )
    is_reference: Mapped[bool] = mapped_column(default=False)
    discarded: Mapped[bool] = mapped_column(default=False)
    note: Mapped[str] = mapped_column(default="")
    # schemas.AssessmentReview. Recomputed whenever the resident's history changes.
    review: Mapped[dict[str, Any] | None]
    created_at: Mapped[CreatedAt]
    # When its resident, task or completion was last set.
    changed_at: Mapped[CreatedAt]

    measurement: Mapped[Measurement | None] = relationship(
        primaryjoin="and_(Assessment.id == foreign(Measurement.assessment_id), "
        "Assessment.task.is_not_distinct_from(Measurement.task))",
        viewonly=True,
        lazy="selectin",
    )

    @property
    def state(self) -> AssessmentState:
        if self.discarded:
            return AssessmentState.DISCARDED
        if not (self.task and (self.resident_id or self.is_reference)):
            return AssessmentState.WAITING
        if self.completion is not AssessmentCompletion.COMPLETED:
            return AssessmentState.DONE
        if self.measurement is None:
            return AssessmentState.MEASURING
        return (
            AssessmentState.REFUSED
            if self.measurement.refusal
            else AssessmentState.DONE
        )


class ClinicalRecord(TenantModel):
    """What a clinician enters about a resident's day. Entering it again corrects it."""

    __abstract__ = True

    id: Mapped[Id]
    resident_id: Mapped[UUID] = make_foreign_key("residents", index=False)
    day: Mapped[date]
    changed_at: Mapped[CreatedAt]


class Rating(ClinicalRecord):
    __tablename__ = "ecog_ratings"
    __table_args__ = (UniqueConstraint("resident_id", "day", "rater"),)

    rater: Mapped[Rater]
    grade: Mapped[int]


class Weight(ClinicalRecord):
    __tablename__ = "weights"
    __table_args__ = (UniqueConstraint("resident_id", "day"),)

    weight_kg: Mapped[float]


class HospitalVisit(ClinicalRecord):
    __tablename__ = "hospital_visits"
    __table_args__ = (UniqueConstraint("resident_id", "day", "planned"),)

    planned: Mapped[bool]
    reason: Mapped[str]


class TherapyCycle(ClinicalRecord):
    __tablename__ = "therapy_cycles"
    __table_args__ = (UniqueConstraint("resident_id", "day", "therapy"),)

    therapy: Mapped[str]
    last_day: Mapped[date | None]


class Estimate(TenantModel, AppendOnly):
    """`basis` names the measurements of the visit that was judged."""

    __tablename__ = "ecog_estimates"

    id: Mapped[Serial]
    resident_id: Mapped[UUID] = make_foreign_key("residents")
    model_id: Mapped[UUID] = make_foreign_key("models")
    rater: Mapped[Rater]
    basis: Mapped[str]
    result: Mapped[dict[str, Any]]  # schemas.EstimateOut
    created_at: Mapped[CreatedAt]


class EcogTrainingStatus(TenantModel):
    """The state of one rater's model: the version in use, or what training lacks."""

    __tablename__ = "ecog_training_statuses"
    __table_args__ = (UniqueConstraint("organisation_id", "rater"),)

    id: Mapped[Id]
    rater: Mapped[Rater]
    rated_visits: Mapped[int]
    residents: Mapped[int]
    model_id: Mapped[UUID | None] = make_foreign_key("models")
    explanation: Mapped[str]
    # Of the training data, so that unchanged data is not trained on again.
    digest: Mapped[str]


class MobilityStatus(TenantModel):
    """A resident's latest mobility level, for lists."""

    __tablename__ = "mobility_statuses"

    resident_id: Mapped[UUID] = make_foreign_key(
        "residents", index=False, primary_key=True
    )
    day: Mapped[date]
    level: Mapped[Level]
    headline: Mapped[str]
    summary: Mapped[str]
    estimate: Mapped[str]
    # Since when the results have had this headline. None if a finding gave it.
    changed_on: Mapped[date | None]
    # Sentences on what stands, whether or not it is a change.
    flags: Mapped[list[Any]] = mapped_column(server_default="[]")


class CohortAnalysis(TenantModel):
    __tablename__ = "cohort_analyses"
    __table_args__ = (UniqueConstraint("organisation_id"),)

    id: Mapped[Id]
    result: Mapped[dict[str, Any]]  # schemas.CohortOut
