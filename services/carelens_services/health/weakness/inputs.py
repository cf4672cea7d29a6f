"""What scoring and training read of a resident."""

from datetime import date

from carelens.core.clock import compute_day_bounds_us
from carelens.core.levels import DayLabel
from carelens.core.streams import Stream
from carelens.engines.weakness.presence import Presence, find_presence
from carelens.engines.weakness.voting import MAX_DAYS_PER_CLASS, MIN_DAYS_PER_CLASS
from carelens_services.care.visits.presence import list_visit_intervals
from carelens_services.health.days.marks import get_day_labels
from carelens_services.health.days.models import StoredSummary
from carelens_services.health.days.results import select_summaries
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.weakness import service
from carelens_services.organisation.people.models import Resident, ResidentStatus
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from carelens_services.platform.model_store.models import ModelKind
from carelens_services.telemetry.devices.person_data import (
    list_person_extents,
    read_person_samples,
)

# Clinicians mark several days in a row, and one training should cover them all.
TRAINING_DELAY_S = 30


def read_presence(context: JobContext, resident: Resident, day: date) -> Presence:
    bounds = compute_day_bounds_us(day, resident.zone)
    with context.open_read_scope() as scope:
        samples = read_person_samples(scope, resident.id, Stream.MOTION, *bounds)
        visits = list_visit_intervals(scope, resident.id, *bounds)
    return find_presence(samples, visits)


def list_training_days(
    scope: TenantSession, resident: Resident, baseline: date
) -> dict[DayLabel, list[date]]:
    """Return the baseline's latest labelled days that have samples and were at home."""
    with_data = select_summaries(resident, DailyStream.WEAKNESS).where(
        StoredSummary.has_data, StoredSummary.day >= baseline
    )
    days = scope.all(with_data.with_only_columns(StoredSummary.day))
    marks = get_day_labels(scope, resident)
    at_home = [
        day
        for day in days
        if day in marks and resident.get_status(day) is ResidentStatus.HOME
    ]
    # A summary outlives its samples, and training needs those.
    sampled_days = [day for day in at_home if _has_samples(scope, resident, day)]
    return {
        mark: [day for day in sampled_days if marks[day] is mark][-MAX_DAYS_PER_CLASS:]
        for mark in DayLabel
    }


def _has_samples(scope: TenantSession, resident: Resident, day: date) -> bool:
    bounds = compute_day_bounds_us(day, resident.zone)
    return bool(list_person_extents(scope, resident.id, Stream.MOTION, *bounds))


def to_json(marks: dict[DayLabel, list[date]]) -> dict[str, list[str]]:
    return {mark: list(map(date.isoformat, days)) for mark, days in marks.items()}


def request_training(scope: TenantSession, resident: Resident) -> None:
    """Request training if there are enough labels, or if they have changed."""
    baseline = service.get_baseline_start(scope, resident)
    marks = list_training_days(scope, resident, baseline)
    last_model = service.find_newest_model(
        scope, ModelKind.WEAKNESS_CLASSIFIER, resident, baseline, include_withdrawn=True
    )
    if last_model:
        is_due = last_model.trained_on["marks"] != to_json(marks)
    else:
        is_due = min(map(len, marks.values())) >= MIN_DAYS_PER_CLASS
    if is_due:
        request_job(
            scope, JobKind.TRAIN_WEAKNESS, resident.id, delay_s=TRAINING_DELAY_S
        )
