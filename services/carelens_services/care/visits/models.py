from datetime import date, datetime, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import ForeignKey, Index, String, UniqueConstraint, false, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from carelens.core.clock import get_utc_now
from carelens.engines.activity.results import Verdict
from carelens_services.care.visits.states import (
    Cancellation,
    Grade,
    ReviewFlag,
    ReviewQueue,
    Ruling,
    Stage,
    TaskOutcome,
    TaskSelfReport,
)
from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.people.models import (
    Caregiver,
    Resident,
    ResidentStatus,
)
from carelens_services.platform.database.tables import (
    AppendOnly,
    CreatedAt,
    Id,
    Serial,
    TenantModel,
    make_foreign_key,
)

LATE_THRESHOLD = timedelta(minutes=15)


class Attendance(TenantModel):
    """One caregiver's part in a visit."""

    __tablename__ = "attendances"
    __table_args__ = (
        UniqueConstraint("visit_id", "caregiver_id"),
        Index(None, "caregiver_id", "checked_in_at"),
        Index(None, "organisation_id", "checked_in_at"),
    )

    id: Mapped[Id]
    visit_id: Mapped[UUID] = make_foreign_key("visits", index=False)
    caregiver_id: Mapped[UUID] = make_foreign_key("caregivers", index=False)
    checked_in_at: Mapped[datetime | None]
    checked_out_at: Mapped[datetime | None]
    check_in_place: Mapped[dict[str, Any] | None]
    check_out_place: Mapped[dict[str, Any] | None]
    # The assumed end of the attendance if there is no check-out.
    auto_check_out_at: Mapped[datetime | None]
    # The check-out came after the automatic check-out time, so it was probably
    # forgotten on leaving.
    overran: Mapped[bool] = mapped_column(default=False)
    times_corrected: Mapped[bool] = mapped_column(default=False)
    # The times came from the rostering system.
    is_from_roster: Mapped[bool] = mapped_column(default=False, server_default=false())
    concerns: Mapped[list[Any]] = mapped_column(default=list)
    ruling: Mapped[Ruling | None]
    # When the caregiver was added to a visit that existed already.
    assigned_at: Mapped[datetime | None]
    # A list of `Tap`, in order of arrival.
    taps: Mapped[list[Any]] = mapped_column(default=list, server_default="[]")
    # A `SourceFinding` for each `EvidenceSource` that has been checked.
    sources: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}")
    # The policy's value when the times were set, so a change leaves past visits.
    min_stay_percent: Mapped[int] = mapped_column(default=0, server_default="0")
    overlaps_other_home: Mapped[bool] = mapped_column(
        default=False, server_default=false()
    )
    # The wearable's data repeats itself or another recording.
    has_repeated_data: Mapped[bool] = mapped_column(
        default=False, server_default=false()
    )
    # Derived on each flush, regardless of any decision.
    grade: Mapped[Grade | None]
    is_late: Mapped[bool] = mapped_column(default=False, server_default=false())
    is_short: Mapped[bool] = mapped_column(default=False, server_default=false())

    caregiver: Mapped[Caregiver] = relationship(lazy="selectin")

    @property
    def ends_at(self) -> datetime | None:
        return self.checked_out_at or self.auto_check_out_at


class LateUnassignment(TenantModel):
    """A caregiver unassigned so late that they may already be at the visit, offline."""

    __tablename__ = "late_unassignments"

    id: Mapped[Id]
    visit_id: Mapped[UUID] = make_foreign_key("visits")
    caregiver_id: Mapped[UUID] = make_foreign_key("caregivers")


class VisitTask(TenantModel):
    """A copy of the planned task, with the latest audit's verdict and the derived
    outcome.
    """

    __tablename__ = "visit_tasks"
    __table_args__ = (
        UniqueConstraint("visit_id", "task"),
        Index(
            "ix_visit_tasks_sampled",
            "organisation_id",
            sqlite_where=text("is_sampled = 1"),
            postgresql_where=text("is_sampled"),
        ),
    )

    id: Mapped[Serial]
    visit_id: Mapped[UUID] = make_foreign_key("visits", index=False)
    task: Mapped[str]
    name: Mapped[str]
    sensed: Mapped[bool]
    essential: Mapped[bool] = mapped_column(default=False, server_default=false())
    min_seconds: Mapped[float]
    mark: Mapped[TaskSelfReport | None]
    marked_at: Mapped[datetime | None]
    # The mark came from the rostering system.
    is_from_roster: Mapped[bool] = mapped_column(default=False, server_default=false())
    # No verdict after an audit means that the task is self-reported.
    verdict: Mapped[Verdict | None]
    seconds: Mapped[float | None]
    explanation: Mapped[str] = mapped_column(default="")
    judged_at: Mapped[datetime | None]
    outcome: Mapped[TaskOutcome] = mapped_column(default=TaskOutcome.PENDING)
    concern: Mapped[ReviewFlag | None]
    # Drawn for a spot check, which excludes it from bulk acceptance.
    is_sampled: Mapped[bool] = mapped_column(default=False, server_default=false())


class Audit(TenantModel, AppendOnly):
    """`result` is an `AuditResult`."""

    __tablename__ = "audits"

    id: Mapped[Serial]
    visit_id: Mapped[UUID] = make_foreign_key("visits")
    result: Mapped[dict[str, Any]]
    created_at: Mapped[CreatedAt]


class ReviewEntry(TenantModel, AppendOnly):
    """A coordinator's decision or, with no `ruling`, a caregiver's dispute.

    It is about one task, one caregiver's attendance, or else an unassigned visit.
    """

    __tablename__ = "statements"

    id: Mapped[Serial]
    visit_id: Mapped[UUID] = make_foreign_key("visits")
    audit_id: Mapped[int | None] = make_foreign_key("audits")
    task: Mapped[str | None]
    caregiver_id: Mapped[UUID | None] = make_foreign_key("caregivers")
    # The verdict and self-report, or the attendance faults, that this entry refers to.
    cited: Mapped[str]
    ruling: Mapped[Ruling | None]
    reason: Mapped[str | None] = mapped_column(String(40))
    note: Mapped[str]
    # Descriptions of what the entry changed or labelled, so that replaced times stay on
    # record.
    effects: Mapped[list[Any]] = mapped_column(default=list)
    is_amendment: Mapped[bool]
    user_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[CreatedAt]

    user: Mapped[User] = relationship()


class ApprovalPeriod(TenantModel):
    """An approved range of days.

    Reopening ends the row; approving again adds a new row.
    """

    __tablename__ = "periods"

    id: Mapped[Id]
    first_day: Mapped[date]
    last_day: Mapped[date]
    approved_by: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    approved_at: Mapped[CreatedAt]
    reopened_by: Mapped[UUID | None] = mapped_column(ForeignKey("users.id"))
    reopened_at: Mapped[datetime | None]
    reopening_reason: Mapped[str | None]
    # The organisation's `ExportCodes` at approval.
    codes: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}")


class ApprovedName(TenantModel):
    """A person's name, and a resident's time zone, when a period was approved.

    Erasing the person deletes the row.
    """

    __tablename__ = "approved_names"

    id: Mapped[Serial]
    period_id: Mapped[UUID] = make_foreign_key("periods")
    resident_id: Mapped[UUID | None] = make_foreign_key("residents")
    caregiver_id: Mapped[UUID | None] = make_foreign_key("caregivers")
    name: Mapped[str]
    timezone: Mapped[str | None]


class Visit(TenantModel):
    """Each flush recomputes its status columns, such as `stage` and `review`."""

    __tablename__ = "visits"
    __table_args__ = (
        UniqueConstraint("plan_id", "plan_day"),
        Index(None, "organisation_id", "day"),
        Index(None, "organisation_id", "starts_at", "id"),
        Index(None, "organisation_id", "review", "starts_at"),
        Index(None, "organisation_id", "stage", "starts_at"),
        Index(None, "organisation_id", "next_refresh_at"),
        Index(None, "resident_id", "day"),
        Index(None, "organisation_id", "external_id", unique=True),
        Index(
            "ix_visits_needing_caregiver",
            "organisation_id",
            "starts_at",
            sqlite_where=text("needs_caregiver = 1"),
            postgresql_where=text("needs_caregiver"),
        ),
    )

    id: Mapped[Id]
    resident_id: Mapped[UUID] = make_foreign_key("residents", index=False)
    external_id: Mapped[str | None]
    place: Mapped[str]
    day: Mapped[date]
    starts_at: Mapped[datetime]
    ends_at: Mapped[datetime]
    plan_id: Mapped[UUID | None] = mapped_column(ForeignKey("care_plans.id"))
    plan_day: Mapped[date | None]
    # Moved or reassigned manually, so the plan no longer sets its time or caregivers.
    rearranged: Mapped[bool] = mapped_column(default=False)
    cancellation: Mapped[Cancellation | None]
    cancellation_note: Mapped[str] = mapped_column(default="")
    period_id: Mapped[UUID | None] = mapped_column(ForeignKey("periods.id"), index=True)
    audit_id: Mapped[int | None]
    audit_inputs: Mapped[bytes | None]
    rescore_requested: Mapped[bool] = mapped_column(default=False)
    # The visit has wearable data for which no usable model exists yet.
    is_model_pending: Mapped[bool] = mapped_column(default=False)
    # The first audit job stopped after its last attempt.
    has_audit_failed: Mapped[bool] = mapped_column(
        default=False, server_default=false()
    )
    # Restored after its end, because the resident's absence was taken back.
    was_reinstated: Mapped[bool] = mapped_column(default=False, server_default=false())
    # The number of caregivers whom an absence removed without cover.
    vacancy_count: Mapped[int] = mapped_column(default=0, server_default="0")
    # Nobody is assigned, or there is a vacancy.
    needs_caregiver: Mapped[bool] = mapped_column(default=False, server_default=false())
    grade: Mapped[Grade | None]
    # The decision on a visit that ended with nobody assigned.
    ruling: Mapped[Ruling | None]
    stage: Mapped[Stage] = mapped_column(default=Stage.PLANNED)
    review: Mapped[ReviewQueue] = mapped_column(default=ReviewQueue.NONE)
    # Denormalised task outcomes, as "feeding:confirmed sweeping:done", for fast counts
    # in reports.
    outcomes: Mapped[str] = mapped_column(server_default="")
    # The next time at which the status changes through elapsed time alone.
    next_refresh_at: Mapped[datetime | None]

    resident: Mapped[Resident] = relationship(lazy="selectin")
    attendances: Mapped[list[Attendance]] = relationship(
        order_by=Attendance.id, lazy="selectin", cascade="all, delete-orphan"
    )
    tasks: Mapped[list[VisitTask]] = relationship(
        order_by=VisitTask.id, lazy="selectin", cascade="all, delete-orphan"
    )
    late_unassignments: Mapped[list[LateUnassignment]] = relationship(
        cascade="all, delete-orphan", passive_deletes=True
    )
    statements: Mapped[list[ReviewEntry]] = relationship(
        order_by=ReviewEntry.id, lazy="selectin", passive_deletes="all"
    )

    @property
    def present(self) -> list[Attendance]:
        return [
            attendance for attendance in self.attendances if attendance.checked_in_at
        ]

    @property
    def current_stage(self) -> Stage:
        """`stage`, or OVERDUE if the clock says so before a worker has stored it."""
        overdue_at = min(self.starts_at + LATE_THRESHOLD, self.ends_at)
        is_overdue = self.stage is Stage.PLANNED and overdue_at <= get_utc_now()
        return Stage.OVERDUE if is_overdue else self.stage

    @property
    def resident_status(self) -> ResidentStatus:
        return self.resident.get_status(self.day)

    @property
    def has_history(self) -> bool:
        """Whether the visit has a check-in, a decision or a dispute."""
        is_effective = (
            entry.ruling is not Ruling.MISTAKEN for entry in self.statements
        )
        return bool(self.present) or any(is_effective)
