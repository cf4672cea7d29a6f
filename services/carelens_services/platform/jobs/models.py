"""One row per job kind and subject, reused for each new request."""

from datetime import datetime
from enum import StrEnum
from uuid import UUID

from sqlalchemy import Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from carelens.core.clock import get_utc_now
from carelens_services.platform.database.tables import Serial, TenantModel
from carelens_services.platform.jobs.kinds import JobKind

MAX_ATTEMPTS = 5
_PENDING = text("generation > finished_generation")


class JobState(StrEnum):
    FAILED = "failed"
    RUNNING = "running"
    WAITING = "waiting"
    DONE = "done"


class Job(TenantModel):
    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("kind", "subject_id"),
        Index(
            "ix_jobs_pending",
            "kind",
            "due_at",
            sqlite_where=_PENDING,
            postgresql_where=_PENDING,
        ),
    )

    id: Mapped[Serial]
    kind: Mapped[JobKind]
    subject_id: Mapped[UUID]
    # Each request adds one; a run finishes only the generation that it claimed.
    generation: Mapped[int] = mapped_column(default=1)
    finished_generation: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime | None]
    sent_at: Mapped[datetime | None]
    # The time range requested since the last claim, and the one being worked on.
    # Kept apart so that a steady stream of data does not widen one range for ever.
    start_us: Mapped[int | None]
    end_us: Mapped[int | None]
    claimed_start_us: Mapped[int | None]
    claimed_end_us: Mapped[int | None]
    lease_token: Mapped[UUID | None]
    leased_until: Mapped[datetime | None]
    attempts: Mapped[int] = mapped_column(default=0)
    progress: Mapped[float | None]
    error: Mapped[str | None]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    @property
    def state(self) -> JobState:
        if self.leased_until and self.leased_until > get_utc_now():
            return JobState.RUNNING
        if self.generation == self.finished_generation:
            return JobState.DONE
        return JobState.FAILED if self.attempts >= MAX_ATTEMPTS else JobState.WAITING
