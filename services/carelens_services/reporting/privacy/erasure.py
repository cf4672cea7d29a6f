"""The job that erases a person.

Each step is idempotent, so it can resume after a worker crash.
"""

from uuid import UUID

from sqlalchemy import delete, select, update

from carelens.core.clock import get_utc_now
from carelens.core.streams import Stream
from carelens_services.health.assessments.models import Assessment
from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.alerts.models import Alert
from carelens_services.organisation.people.models import Caregiver, Person, Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import IS_PENDING
from carelens_services.platform.outbox.models import Delivery
from carelens_services.reporting.privacy import anonymization
from carelens_services.reporting.privacy.blocked_samples import purge_blocked_intervals
from carelens_services.reporting.privacy.erasure_log import log_erasure
from carelens_services.reporting.privacy.models import Erasure
from carelens_services.reporting.privacy.personal_data import (
    build_personal_data_filters,
)
from carelens_services.reporting.privacy.redaction import redact_name
from carelens_services.reporting.privacy.service import list_person_assignments
from carelens_services.reporting.privacy.unlearning import erase_trained_models
from carelens_services.telemetry.devices.models import Assignment, Device
from carelens_services.telemetry.labels.models import Label
from carelens_services.telemetry.samples.models import Chunk


def erase_person(context: JobContext) -> None:
    """Erase the person.

    Their records are deleted in one commit, so that no job sees a partial erasure.
    """
    with context.open_write_scope() as scope:
        person_id = scope.get(Erasure, context.subject_id).person_id
        if person_id is None:
            return
        log_erasure(context.settings.erasure_log, person_id)
        caregiver = scope.session.get(Caregiver, person_id, with_for_update=True)
        if person := caregiver or scope.session.get(
            Resident, person_id, with_for_update=True
        ):
            _restart_other_jobs(scope)
            _erase_records(scope, person)
        device_ids = sorted(
            {row.device_id for row in list_person_assignments(scope, person_id)}
        )
    for step, device_id in enumerate(device_ids, start=1):
        context.report_progress(step / (len(device_ids) + 1))
        purge_blocked_intervals(context, device_id)
    with context.open_final_scope() as scope:
        assignment_update = update(Assignment).filter_by(closed_for=person_id)
        scope.session.execute(assignment_update.values(closed_for=None))
        scope.session.execute(delete(Job).filter_by(subject_id=person_id))
        erasure = scope.get(Erasure, context.subject_id)
        erasure.person_id, erasure.finished_at = None, get_utc_now()


def _restart_other_jobs(scope: TenantSession) -> None:
    """Revoke the leases of running jobs, so that none stores results derived from the
    person's data.
    """
    # Restarting a delivery would send messages twice, and two erasures would restart
    # each other.
    # Routing requests deletion of what it stores in blocked intervals, and ingest needs
    # its job rows.
    exempt_kinds = (
        JobKind.ERASE_PERSON,
        JobKind.ROUTE_SAMPLES,
        JobKind.ROUTE_WEARABLE_SAMPLES,
        JobKind.DELIVER_ALERTS,
        JobKind.DELIVER_MESSAGES,
    )
    kinds = [kind for kind in JobKind if kind not in exempt_kinds]
    pending_jobs = select(Job).where(IS_PENDING, Job.kind.in_(kinds)).order_by(Job.id)
    for job in scope.all(pending_jobs.with_for_update()):
        if job.lease_token:
            job.lease_token = job.leased_until = job.progress = None
            job.attempts, job.due_at = 0, get_utc_now()


def _erase_records(scope: TenantSession, person: Person) -> None:
    """Delete the person's records.

    Rows with a foreign key to the person are deleted with them.
    """
    filters_by_table = build_personal_data_filters(scope, person)
    user_id = person.user_id if isinstance(person, Caregiver) else None
    user = scope.get(User, user_id) if user_id else None
    # First, because redaction changes the recipients by which deliveries are found.
    scope.session.execute(delete(Delivery).where(filters_by_table[Delivery]))
    redact_name(scope, person, user)
    if isinstance(person, Resident):
        _claim_unassigned_recordings(scope, person.id)
    erase_trained_models(scope, person)
    recording_chunk_ids = select(Assessment.chunk_id).filter_by(resident_id=person.id)
    scope.session.execute(delete(Chunk).where(Chunk.id.in_(recording_chunk_ids)))
    for table in (Alert, Job):
        scope.session.execute(delete(table).where(filters_by_table[table]))
    scope.session.execute(delete(Label).filter_by(person_id=person.id))
    for row in list_person_assignments(scope, person.id):
        if not row.refuses_samples:
            row.close()
    if isinstance(person, Caregiver):
        anonymization.replace_caregiver(scope, person)
    else:
        anonymization.replace_resident(scope, person)
    scope.session.execute(delete(type(person)).filter_by(id=person.id))
    if user:
        anonymization.replace_user(scope, user)


def _claim_unassigned_recordings(scope: TenantSession, resident_id: UUID) -> None:
    """Assign to the resident the recordings from their Kinect that name no other
    resident.
    """
    for row in list_person_assignments(scope, resident_id):
        if scope.get(Device, row.device_id).stream is Stream.SKELETON:
            chunk_ids = select(Chunk.id).where(
                Chunk.device_id == row.device_id,
                Chunk.first_us.between(row.start_us, row.end_us - 1),
            )
            assessment_update = update(Assessment).filter_by(
                resident_id=None, is_reference=False
            )
            scope.session.execute(
                assessment_update.where(Assessment.chunk_id.in_(chunk_ids)).values(
                    resident_id=resident_id
                )
            )
