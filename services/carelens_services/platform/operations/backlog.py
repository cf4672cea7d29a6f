"""How far each queue is behind, over all organisations."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import func, select

from carelens.core.clock import get_utc_now
from carelens_services.platform.database.connection import Database
from carelens_services.platform.jobs.dispatch import is_claimable
from carelens_services.platform.jobs.kinds import JobKind, Queue
from carelens_services.platform.jobs.models import MAX_ATTEMPTS, Job
from carelens_services.platform.jobs.service import IS_PENDING


@dataclass
class Backlog:
    """`lag_s` is the time for which the oldest waiting job has been due."""

    waiting: int = 0
    lag_s: float = 0
    failed: int = 0


def compute_backlogs(
    database: Database, queue_by_kind: Mapping[JobKind, Queue]
) -> dict[Queue, Backlog]:
    current_time, backlog_by_queue = (
        get_utc_now(),
        {queue: Backlog() for queue in Queue},
    )
    earliest_due_at = func.min(func.coalesce(Job.due_at, Job.leased_until))
    due_counts = select(Job.kind, func.count(), earliest_due_at).where(
        is_claimable(current_time)
    )
    is_unleased = Job.leased_until.is_(None) | (Job.leased_until <= current_time)
    failed = select(Job.kind, func.count()).where(
        IS_PENDING, Job.attempts >= MAX_ATTEMPTS, is_unleased
    )
    with database.open_session(write=False) as session:
        for kind, count, earliest in session.execute(due_counts.group_by(Job.kind)):
            backlog = backlog_by_queue[queue_by_kind[kind]]
            backlog.waiting += count
            backlog.lag_s = max(
                backlog.lag_s,
                (current_time - (earliest or current_time)).total_seconds(),
            )
        for kind, count in session.execute(failed.group_by(Job.kind)):
            backlog_by_queue[queue_by_kind[kind]].failed += count
    return backlog_by_queue
