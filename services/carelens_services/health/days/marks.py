"""Days marked unwell or fine. A mark is a health label, and holds for every stream."""

from datetime import date, timedelta

from carelens.core.clock import (
    EARLIEST_US,
    LATEST_US,
    compute_day_bounds_us,
    list_dates,
)
from carelens.core.errors import InputError
from carelens.core.levels import DayLabel, compute_day_labels
from carelens.core.samples import Span
from carelens.core.streams import Stream
from carelens_services.health.days.schemas import NewMark
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.service import request_job
from carelens_services.telemetry.labels.models import LabelKind, LabelSource
from carelens_services.telemetry.labels.service import add_label, list_labels

MAX_MARKED_DAYS = 366
_UNMARKED = "unmarked"


def get_day_labels(
    scope: TenantSession,
    resident: Resident,
    first_day: date | None = None,
    last_day: date | None = None,
) -> dict[date, DayLabel]:
    """Return the day labels. A clinician's overrides the log's `health` column."""
    start_us = (
        compute_day_bounds_us(first_day, resident.zone)[0] if first_day else EARLIEST_US
    )
    end_us = (
        compute_day_bounds_us(last_day, resident.zone)[1] if last_day else LATEST_US
    )
    spans = list_labels(
        scope, resident.id, Stream.MOTION, LabelKind.HEALTH, start_us, end_us
    )
    return compute_day_labels(spans, resident.zone)


def mark_days(scope: UserSession, resident: Resident, new: NewMark) -> None:
    first_day, last_day = new.first_day, new.last_day or new.first_day
    if last_day < first_day:
        raise InputError("is before the first day", field="last_day")
    if last_day > get_local_today(resident):
        field = "last_day" if new.last_day else "first_day"
        raise InputError("is in the future", field=field)
    if last_day - first_day >= timedelta(days=MAX_MARKED_DAYS):
        message = f"mark at most {MAX_MARKED_DAYS} days at once"
        raise InputError(message, field="last_day")
    for day in list_dates(first_day, last_day):
        span = Span(*compute_day_bounds_us(day, resident.zone), new.mark or _UNMARKED)
        add_label(scope, resident.id, LabelKind.HEALTH, span, LabelSource.CLINICIAN)
    for daily in DailyStream:
        rescore_from(scope, resident, daily, first_day)


def rescore_from(
    scope: TenantSession, resident: Resident, daily: DailyStream, day: date
) -> None:
    """Request scoring of `day`. The job rescores all later days too."""
    start_us, end_us = compute_day_bounds_us(day, resident.zone)
    request_job(scope, daily.job, resident.id, start_us=start_us, end_us=end_us)
