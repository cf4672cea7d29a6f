"""The job that deletes old raw samples, except those that models are trained on.

It also deletes finished jobs that will not be used again.
"""

from collections.abc import Iterator
from datetime import date, timedelta
from uuid import UUID

from sqlalchemy import delete, select

from carelens.core import intervals
from carelens.core.clock import (
    DAY_US,
    EARLIEST_US,
    MINUTE_US,
    compute_day_bounds_us,
    from_us,
    get_utc_now,
    to_us,
)
from carelens.core.streams import Stream
from carelens_services.care.recognition.models import Fingerprint
from carelens_services.care.recognition.training_manifest import (
    as_intervals,
    load_labelled_intervals,
)
from carelens_services.care.visits.models import Visit
from carelens_services.health.assessments.models import Assessment, Measurement
from carelens_services.health.weakness.inputs import list_training_days
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import IS_PENDING, build_sql_least
from carelens_services.reporting.privacy.service import get_retention
from carelens_services.telemetry.devices.contacts import delete_old_contacts
from carelens_services.telemetry.devices.models import Assignment, Device
from carelens_services.telemetry.samples.deletion import delete_sample_batch
from carelens_services.telemetry.samples.models import Chunk
from carelens_services.telemetry.samples.objects import delete_orphaned_objects
from carelens_services.telemetry.samples.reading import list_extents

# A new device's history may be imported in several uploads, and must be scored first.
NEW_DEVICE_GRACE_PERIOD = timedelta(days=7)
# Feature windows at the edge of a labelled interval extend slightly beyond it.
MARGIN_US = MINUTE_US // 2


# Each visit and recording has its own job, so these rows would accumulate without
# limit.
ONE_OFF_JOBS = (JobKind.AUDIT_VISIT, JobKind.MEASURE_ASSESSMENT)
FINISHED_JOB_RETENTION = timedelta(days=7)


def expire_samples(context: JobContext) -> None:
    with context.open_write_scope() as scope:
        is_old = Job.finished_at < get_utc_now() - FINISHED_JOB_RETENTION
        job_deletion = delete(Job).where(
            Job.kind.in_(ONE_OFF_JOBS), ~IS_PENDING, is_old
        )
        scope.session.execute(
            job_deletion, execution_options={"synchronize_session": False}
        )
    with context.open_read_scope() as scope:
        if (sample_days := get_retention(scope).sample_days) is None:
            return
        cutoff_us = (to_us(get_utc_now()) // DAY_US - sample_days) * DAY_US
        expired_us = (
            select(Chunk.first_us)
            .where(Chunk.device_id == Device.id, Chunk.first_us < cutoff_us)
            .where(Chunk.last_us <= cutoff_us + DAY_US)
            .limit(1)
            .scalar_subquery()
        )
        device_ids = scope.all(
            select(Device.id).where(
                Device.created_at < get_utc_now() - NEW_DEVICE_GRACE_PERIOD,
                expired_us.is_not(None),
            )
        )
    for index, device_id in enumerate(device_ids):
        context.report_progress(index / len(device_ids))
        _expire_device_samples(context, device_id, cutoff_us)
    delete_orphaned_objects(context)


def _expire_device_samples(
    context: JobContext, device_id: UUID, cutoff_us: int
) -> None:
    with context.open_read_scope() as scope:
        device = scope.get(Device, device_id)
        spans = _find_expired_spans(scope, device, cutoff_us)
    if not spans:
        return
    with context.open_write_scope() as scope:
        device = scope.get(Device, device_id, lock=True)
        if device.stream is Stream.SKELETON:
            _delete_recordings(scope, device_id, cutoff_us)
            return
        # Also close the following day, because scoring a day reads the preceding night.
        closed_before_us = cutoff_us + DAY_US
        if _has_pending_scoring(scope, device, closed_before_us):
            return
        device.expired_before_us = max(device.expired_before_us, closed_before_us)
        delete_old_contacts(scope, device_id, cutoff_us)
        caregiver_ids = {row.caregiver_id for row in device.assignments} - {None}
        scope.session.execute(
            delete(Fingerprint).where(
                Fingerprint.caregiver_id.in_(caregiver_ids),
                Fingerprint.time_us < cutoff_us,
                ~Fingerprint.is_labelled,
            )
        )
    for span in spans:
        has_more = True
        while has_more:
            with context.open_write_scope() as scope:
                has_more = delete_sample_batch(scope, device_id, *span)


def _find_expired_spans(
    scope: TenantSession, device: Device, cutoff_us: int
) -> list[list[int]]:
    stored_intervals = as_intervals(
        list_extents(scope, device.id, EARLIEST_US, cutoff_us)
    )
    if not len(stored_intervals):
        return []
    retained_intervals = as_intervals(
        (max(start_us, row.start_us), min(end_us, row.end_us))
        for row in device.assignments
        for start_us, end_us in _iter_training_intervals(scope, device.stream, row)
    )
    deletable_intervals = intervals.compute_complement(
        retained_intervals, EARLIEST_US, cutoff_us
    )
    starts = intervals.compute_intersection(deletable_intervals, stored_intervals)[:, 0]
    # Return whole gaps, so that years of chunks are deleted in batches and not
    # individually.
    has_samples = starts.searchsorted(deletable_intervals[:, 0]) < starts.searchsorted(
        deletable_intervals[:, 1]
    )
    spans: list[list[int]] = deletable_intervals[has_samples].tolist()
    return spans


def _iter_training_intervals(
    scope: TenantSession, stream: Stream, row: Assignment
) -> Iterator[tuple[int, int]]:
    if row.caregiver_id:
        for bout in load_labelled_intervals(
            scope, scope.get(Caregiver, row.caregiver_id)
        ).bouts:
            yield bout.start_us - MARGIN_US, bout.end_us + MARGIN_US
    if row.resident_id and stream is Stream.MOTION:
        resident = scope.get(Resident, row.resident_id)
        # Include the days of every baseline, because a restart can be undone.
        for days in list_training_days(scope, resident, date.min).values():
            yield from (compute_day_bounds_us(day, resident.zone) for day in days)


def _has_pending_scoring(scope: TenantSession, device: Device, before_us: int) -> bool:
    assignee_ids = [row.person_id for row in device.assignments if row.person_id]
    job_filter = Job.subject_id.in_([device.id, *assignee_ids]) & (
        build_sql_least(Job.start_us, Job.claimed_start_us) < before_us
    )
    if device.stream is Stream.IMU:
        old_visit_ids = select(Visit.id).where(Visit.starts_at < from_us(before_us))
        job_filter |= old_visit_ids.where(Visit.id == Job.subject_id).exists()
    return scope.first(select(Job.id).where(IS_PENDING, job_filter)) is not None


def _delete_recordings(scope: TenantSession, device_id: UUID, cutoff_us: int) -> None:
    """Delete the recordings before `cutoff_us` that are measured or discarded.

    Models are trained on the measurement. An assessment without one keeps its
    recording.
    """
    is_measured = Assessment.id.in_(
        select(Measurement.assessment_id).where(Measurement.task == Assessment.task)
    )
    deletable_chunk_ids = select(Assessment.chunk_id).where(
        is_measured | Assessment.discarded
    )
    chunk_deletion = delete(Chunk).where(
        Chunk.device_id == device_id, Chunk.last_us < cutoff_us
    )
    scope.session.execute(chunk_deletion.where(Chunk.id.in_(deletable_chunk_ids)))
