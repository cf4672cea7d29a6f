"""Queries for the visits that await review."""

from sqlalchemy import Select, select

from carelens_services.care.review.schemas import DayRange
from carelens_services.care.visits.models import Visit
from carelens_services.care.visits.states import ReviewQueue
from carelens_services.platform.database.tenancy import TenantSession


def select_review_queue(review: ReviewQueue) -> Select[Visit]:
    """Select the visits in queue `review`, oldest first because they block approval."""
    return select(Visit).filter_by(review=review).order_by(Visit.starts_at, Visit.id)


def count_for_review(
    scope: TenantSession, review: ReviewQueue, days: DayRange | None = None
) -> int:
    query = select_review_queue(review)
    if days:
        query = query.where(Visit.day.between(days.first_day, days.last_day))
    return scope.count(query)


def find_next_for_review(scope: TenantSession, visit: Visit) -> Visit | None:
    """Return the queued visit after `visit`, wrapping around to the oldest."""
    other_visits = select_review_queue(ReviewQueue.QUEUE).where(Visit.id != visit.id)
    later_visits = other_visits.where(Visit.starts_at >= visit.starts_at)
    return scope.first(later_visits) or scope.first(other_visits)
