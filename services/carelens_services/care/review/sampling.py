"""Random spot checks of the ticks that sensors could not confirm."""

import random
from collections import Counter

from sqlalchemy import Select, func, select

from carelens_services.care.review.queue import select_review_queue
from carelens_services.care.review.schemas import DayRange, SampleReport
from carelens_services.care.visits.models import Attendance, Visit, VisitTask
from carelens_services.care.visits.states import (
    COMPLETED_OUTCOMES,
    FAILED_OUTCOMES,
    ReviewFlag,
    ReviewQueue,
    TaskOutcome,
)
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.platform.database.tenancy import TenantSession

_IS_WAITING = VisitTask.is_sampled & (VisitTask.concern == ReviewFlag.UNVERIFIED)


def select_sampled_visits() -> Select[Visit]:
    """Select the sampled visits that still await a decision."""
    return select_review_queue(ReviewQueue.LOWER).where(Visit.tasks.any(_IS_WAITING))


def draw_sample(scope: UserSession, size: int) -> None:
    """Draw visits until `size` are waiting, so a repeated request draws no more."""
    candidates = select_review_queue(ReviewQueue.LOWER).where(
        ~Visit.tasks.any(_IS_WAITING),
        ~Visit.attendances.any(Attendance.caregiver.has(user_id=scope.user.id)),
    )
    visit_ids = scope.all(candidates.with_only_columns(Visit.id))
    missing_count = max(size - scope.count(select_sampled_visits()), 0)
    for visit_id in sorted(
        random.sample(visit_ids, min(missing_count, len(visit_ids)))
    ):
        for task in scope.get(Visit, visit_id, lock=True).tasks:
            task.is_sampled |= task.concern is ReviewFlag.UNVERIFIED


def summarise_samples(scope: TenantSession, days: DayRange) -> SampleReport:
    rows = scope.session.execute(
        select(VisitTask.outcome, func.count())
        .join(Visit, Visit.id == VisitTask.visit_id)
        .where(VisitTask.is_sampled, Visit.day.between(days.first_day, days.last_day))
        .group_by(VisitTask.outcome)
    )
    counts = Counter(dict(rows.all()))
    upheld_count = sum(counts.pop(outcome, 0) for outcome in COMPLETED_OUTCOMES)
    failed_count = sum(counts.pop(outcome, 0) for outcome in FAILED_OUTCOMES)
    excused_count = counts.pop(TaskOutcome.EXCUSED, 0)
    return SampleReport(
        upheld=upheld_count,
        not_upheld=failed_count,
        excused=excused_count,
        waiting=counts.total(),
    )
