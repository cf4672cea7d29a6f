"""Selects the due jobs to send to the workers, and those to run first."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    and_,
    bindparam,
    case,
    or_,
    select,
    update,
)
from sqlalchemy.orm import aliased

from carelens.core.clock import get_utc_now
from carelens_services.platform.database.connection import Database
from carelens_services.platform.database.tables import UtcDateTime
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import MAX_ATTEMPTS, Job
from carelens_services.platform.jobs.service import IS_PENDING

RESEND_AFTER = timedelta(seconds=30)
# Statements that run for every job are built once, with the time as a parameter.
NOW_PARAMETER = bindparam("at", type_=UtcDateTime)


def is_claimable(at: datetime | BindParameter[datetime]) -> ColumnElement[bool]:
    return and_(
        IS_PENDING,
        Job.attempts < MAX_ATTEMPTS,
        or_(Job.due_at.is_(None), Job.due_at <= at),
        or_(Job.leased_until.is_(None), Job.leased_until <= at),
    )


_IS_UNSENT = is_claimable(NOW_PARAMETER) & or_(
    Job.sent_at.is_(None), Job.sent_at <= bindparam("lost_if_before")
)
_UNSENT_KINDS = select(Job.kind).where(_IS_UNSENT).distinct()
_UNSENT_IDS = (
    select(Job.id)
    .where(_IS_UNSENT, Job.kind.in_(bindparam("kinds")))
    .order_by(Job.due_at.nulls_first())
    .limit(bindparam("max_count"))
)
_MARK_SENT = (
    update(Job)
    .where(Job.id.in_(_UNSENT_IDS.with_for_update(skip_locked=True)))
    .values(sent_at=NOW_PARAMETER)
    .returning(Job.id)
)


def list_unsent_kinds(database: Database) -> Sequence[JobKind]:
    """Return the kinds of the due jobs that have no message, or may have lost it."""
    with database.connect_single_statement(write=False) as connection:
        return connection.scalars(_UNSENT_KINDS, _build_time_parameters()).all()


def mark_jobs_sent(
    database: Database, kinds: Sequence[JobKind], max_count: int
) -> Sequence[int]:
    """Return the ids of up to `max_count` unsent jobs, those longest due first."""
    parameters = {"kinds": kinds, "max_count": max_count, **_build_time_parameters()}
    with database.connect_single_statement(write=True) as connection:
        return connection.scalars(_MARK_SENT, parameters).all()


def _build_time_parameters() -> dict[str, datetime]:
    return {"at": get_utc_now(), "lost_if_before": get_utc_now() - RESEND_AFTER}


class UrgentJobFinder:
    """Finds due jobs that must run before a given one. Lower priorities run first."""

    def __init__(self, priority_by_kind: Mapping[JobKind, int]) -> None:
        def build_priority(job: type[Job]) -> ColumnElement[int]:
            return case(
                {kind.value: int(rank) for kind, rank in priority_by_kind.items()},
                value=job.kind,
            )

        last_priority, given_job = max(priority_by_kind.values()), aliased(Job)
        given_priority = select(build_priority(given_job)).where(
            given_job.id == bindparam("job_id")
        )
        # Lets the index skip a backlog of the last priority.
        kinds = [
            kind for kind, rank in priority_by_kind.items() if rank < last_priority
        ]
        self._query = (
            select(Job.id)
            .where(is_claimable(NOW_PARAMETER), Job.kind.in_(kinds))
            .where(build_priority(Job) < given_priority.scalar_subquery())
            .order_by(build_priority(Job), Job.due_at.nulls_first())
            .limit(1)
        )

    def find_before(self, database: Database, job_id: int) -> int | None:
        parameters = {"at": get_utc_now(), "job_id": job_id}
        with database.connect_single_statement(write=False) as connection:
            return connection.scalar(self._query, parameters)
