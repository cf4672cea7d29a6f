"""Approving a range of days locks its visits. Reopening it requires a reason."""

from collections.abc import Iterator, Sequence
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens_services.care.review.approved_terms import store_approved_terms
from carelens_services.care.review.schemas import DayRange
from carelens_services.care.visits.models import ApprovalPeriod, Visit
from carelens_services.care.visits.service import (
    lock_approvals,
    lock_visits,
    select_approved_periods,
)
from carelens_services.care.visits.states import ReviewQueue, Stage
from carelens_services.care.visits.status import apply_current_time
from carelens_services.care.visits.visibility import select_visits_between
from carelens_services.organisation.accounts.service import (
    get_organisation_today,
)
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.platform.database.batches import load_batches
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError
from carelens_services.platform.listing import Listing

PERIOD_LISTING = Listing(
    select(ApprovalPeriod),
    {"days": ApprovalPeriod.first_day, "approved": ApprovalPeriod.approved_at},
    "-days",
)


def approve_period(scope: UserSession, days: DayRange) -> ApprovalPeriod:
    lock_approvals(scope)
    if days.last_day >= get_organisation_today(scope):
        raise ConflictError("A period can be approved once its last day is over.")
    if overlapping_period := scope.first(
        select_approved_periods(days.first_day, days.last_day)
    ):
        raise ConflictError(
            f"{overlapping_period.first_day} to {overlapping_period.last_day} "
            "is approved already."
        )
    visit_ids = lock_visits(scope, select_visits_between(days.first_day, days.last_day))
    period = scope.add(ApprovalPeriod(**days.model_dump(), approved_by=scope.user.id))
    unresolved_days = []
    for visit in _iter_visits_in_batches(scope, visit_ids):
        if _is_resolved(visit):
            visit.period_id = period.id
        else:
            unresolved_days.append(visit.day)
    if unresolved_days:
        raise ConflictError(
            f"{len(unresolved_days)} of these {len(visit_ids)} "
            "visits are unfinished or wait "
            f"for review, the first on {min(unresolved_days)}. Settle them first."
        )
    store_approved_terms(scope, period)
    return period


def reopen_period(scope: UserSession, period: ApprovalPeriod, reason: str) -> None:
    if period.reopened_at:
        raise ConflictError("This period has been reopened already.")
    period.reopened_at, period.reopened_by = get_utc_now(), scope.user.id
    period.reopening_reason = reason
    period_visits = select(Visit).filter_by(period_id=period.id)
    for visit in _iter_visits_in_batches(scope, lock_visits(scope, period_visits)):
        visit.period_id = None


def _iter_visits_in_batches(
    scope: TenantSession, visit_ids: Sequence[UUID]
) -> Iterator[Visit]:
    """Yield the visits with their status recomputed.

    A year of visits is too large to load at once.
    """
    for visits in load_batches(scope, Visit, visit_ids):
        apply_current_time(scope, visits)
        yield from visits


def _is_resolved(visit: Visit) -> bool:
    is_attendance_resolved = all(
        attendance.checked_in_at or attendance.ruling
        for attendance in visit.attendances
    )
    is_over = visit.cancellation or (
        visit.stage is Stage.OVER and is_attendance_resolved
    )
    return bool(is_over) and visit.review is ReviewQueue.NONE


def list_covering_periods(
    scope: TenantSession, days: DayRange
) -> Sequence[ApprovalPeriod]:
    """Return the approved periods that contain all of `days`."""
    periods = select_approved_periods(days.first_day, days.last_day)
    return scope.all(
        periods.where(
            ApprovalPeriod.first_day <= days.first_day,
            ApprovalPeriod.last_day >= days.last_day,
        )
    )
