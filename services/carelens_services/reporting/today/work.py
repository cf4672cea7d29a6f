"""A coordinator's current work: visits, the review queue and silent devices."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens_services.care.review.queue import count_for_review, select_review_queue
from carelens_services.care.visits.lists import match_current_stage
from carelens_services.care.visits.models import Visit
from carelens_services.care.visits.monitoring import select_unattended_visits
from carelens_services.care.visits.states import ReviewQueue, Stage
from carelens_services.organisation.accounts.service import get_organisation_today
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.listing import Page
from carelens_services.telemetry.devices import lists as device_lists
from carelens_services.telemetry.devices.models import Device

_MAX_ROWS = 10
_MAX_UPCOMING_ROWS = 20
# Late in the day, the first visits after midnight are listed too.
_UPCOMING_WINDOW = timedelta(hours=3)
_UNASSIGNED_WINDOW = timedelta(days=7)


@dataclass(frozen=True)
class WorkSummary:
    overdue: Sequence[Visit]
    under_way: Sequence[Visit]
    upcoming: Sequence[Visit]
    upcoming_count: int
    unassigned_count: int
    last_unassigned_day: date
    queue: Sequence[Visit]
    queue_length: int
    lower_length: int
    silent: Page[Device]


def summarise_work(scope: TenantSession) -> WorkSummary:
    active_visits = (
        select(Visit)
        .where(Visit.next_refresh_at.is_not(None))
        .order_by(Visit.starts_at)
    )
    today = get_organisation_today(scope)
    planned_visits = active_visits.where(match_current_stage(Stage.PLANNED))
    upcoming_visits = planned_visits.where(
        (Visit.day <= today) | (Visit.starts_at < get_utc_now() + _UPCOMING_WINDOW),
        # Implied by the day, and lets the index skip later weeks.
        Visit.starts_at < get_utc_now() + timedelta(days=3),
    )
    unassigned_visits = planned_visits.where(
        Visit.day <= today + _UNASSIGNED_WINDOW, Visit.needs_caregiver
    )
    # Overdue is derived from the clock, so that it shows while the worker is stopped.
    overdue_visits = {
        *scope.all(select_unattended_visits()),
        *scope.all(active_visits.where(match_current_stage(Stage.OVERDUE))),
    }
    silent_filter = device_lists.DeviceFilter(silent=True, limit=_MAX_ROWS)
    return WorkSummary(
        overdue=sorted(overdue_visits, key=lambda visit: (visit.starts_at, visit.id)),
        under_way=scope.all(active_visits.filter_by(stage=Stage.UNDER_WAY)),
        upcoming=scope.all(upcoming_visits.limit(_MAX_UPCOMING_ROWS)),
        upcoming_count=scope.count(upcoming_visits),
        unassigned_count=scope.count(unassigned_visits),
        last_unassigned_day=today + _UNASSIGNED_WINDOW,
        queue=scope.all(select_review_queue(ReviewQueue.QUEUE).limit(_MAX_ROWS)),
        queue_length=count_for_review(scope, ReviewQueue.QUEUE),
        lower_length=count_for_review(scope, ReviewQueue.LOWER),
        silent=device_lists.build_device_listing(silent_filter).fetch_counted_page(
            scope, silent_filter
        ),
    )
