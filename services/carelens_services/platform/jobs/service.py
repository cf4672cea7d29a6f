"""Requests jobs, in the transaction that causes them."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, SQLColumnExpression, case, select

from carelens.core.clock import EARLIEST_US, LATEST_US, get_utc_now
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.database.upserts import Upsert
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import MAX_ATTEMPTS, Job

IS_PENDING = Job.generation > Job.finished_generation


def request_job(
    scope: TenantSession,
    kind: JobKind,
    subject_id: UUID,
    *,
    start_us: int = EARLIEST_US,
    end_us: int = LATEST_US,
    delay_s: float = 0,
) -> None:
    """Request a job, merging the time range into any pending request for the subject.

    `delay_s` lets further requests coalesce; a later request never postpones the run. A
    job that has stopped after failing gets one more attempt.
    """
    JOB_REQUESTS.execute_one(
        scope, build_job_request(kind, subject_id, start_us, end_us, delay_s)
    )


def build_job_request(
    kind: JobKind, subject_id: UUID, start_us: int, end_us: int, delay_s: float
) -> dict[str, object]:
    return {
        "kind": kind,
        "subject_id": subject_id,
        "start_us": start_us,
        "end_us": end_us,
        "due_at": get_utc_now() + timedelta(seconds=delay_s),
    }


def find_pending_job(
    scope: TenantSession, kind: JobKind, subject_id: UUID
) -> Job | None:
    """Return the job if it is waiting, running or failed."""
    return scope.first(
        select(Job).where(Job.kind == kind, Job.subject_id == subject_id, IS_PENDING)
    )


def build_sql_least(a: SQLColumnExpression[Any], b: Any) -> ColumnElement[Any]:
    """Return the lesser of `a` and `b`, ignoring NULL, on both databases."""
    return case((a.is_(None), b), (a > b, b), else_=a)


def build_sql_greatest(a: SQLColumnExpression[Any], b: Any) -> ColumnElement[Any]:
    return case((a.is_(None), b), (a < b, b), else_=a)


JOB_REQUESTS = Upsert(
    Job,
    lambda insert: insert.on_conflict_do_update(
        index_elements=["kind", "subject_id"],
        set_={
            "generation": Job.generation + 1,
            "start_us": build_sql_least(Job.start_us, insert.excluded.start_us),
            "end_us": build_sql_greatest(Job.end_us, insert.excluded.end_us),
            "due_at": build_sql_least(Job.due_at, insert.excluded.due_at),
            "attempts": build_sql_least(Job.attempts, MAX_ATTEMPTS - 1),
        },
    ),
)


def retry_job(job: Job) -> None:
    job.attempts, job.due_at = 0, get_utc_now()
