"""Recording consent, requesting an erasure and setting retention."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import ColumnElement, delete, or_, select

from carelens.core.clock import to_us
from carelens.core.errors import InputError
from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.accounts.schemas import UserChange
from carelens_services.organisation.accounts.service import change_user
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.alerts.kinds import (
    DEVICE_KINDS,
    AlertKind,
)
from carelens_services.organisation.alerts.reconciliation import reconcile_alert
from carelens_services.organisation.people.consent import list_consents
from carelens_services.organisation.people.models import (
    Caregiver,
    Consent,
    ConsentBasis,
    Person,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import (
    ConflictError,
    ForbiddenError,
    NotFoundError,
)
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import request_job
from carelens_services.reporting.leavers.service import hand_over_clinical_duties
from carelens_services.reporting.privacy.models import Erasure, StoredRetention
from carelens_services.reporting.privacy.schemas import (
    ConsentOut,
    ConsentRecord,
    ConsentState,
    ErasureOut,
    RetentionPolicy,
)
from carelens_services.telemetry.devices.assignments import assign_interval
from carelens_services.telemetry.devices.models import Assignment, Device
from carelens_services.telemetry.devices.schemas import Assignee


def get_unerased_person(
    scope: TenantSession, table: type[Person], id: UUID, *, lock: bool = False
) -> Person:
    person: Person = scope.get(table, id, lock=lock)
    if person.is_anonymized:
        raise NotFoundError("This person has been erased.")
    return person


def is_assigned_to(person_id: UUID) -> ColumnElement[bool]:
    """Return a condition for the person's assignments, including the intervals blocked
    on their behalf.
    """
    person_columns = (
        Assignment.caregiver_id,
        Assignment.resident_id,
        Assignment.closed_for,
    )
    return or_(*(column == person_id for column in person_columns))


def list_person_assignments(
    scope: TenantSession, person_id: UUID
) -> Sequence[Assignment]:
    assignment_query = select(Assignment).where(is_assigned_to(person_id))
    return scope.all(
        assignment_query.order_by(Assignment.device_id, Assignment.start_us)
    )


def get_consent(scope: TenantSession, person: Person) -> ConsentOut:
    history = list(map(ConsentRecord.model_validate, list_consents(scope, person.id)))
    if not history:
        return ConsentOut(state=ConsentState.MISSING, history=[])
    state = ConsentState.GIVEN if history[-1].given else ConsentState.WITHDRAWN
    return ConsentOut(state=state, history=history[::-1])


def record_consent(
    scope: UserSession,
    person: Person,
    *,
    given: bool,
    basis: ConsentBasis,
    note: str = "",
) -> None:
    """Record consent, and block or unblock the person's devices from now.

    `person` must be locked.
    """
    if find_erasure(scope, person):
        raise ConflictError("This person is being erased.")
    if (
        given
        and basis is not ConsentBasis.OWN_ACCOUNT
        and has_self_withdrawn(scope, person)
    ):
        raise ForbiddenError(
            "They withdrew their consent themselves, so only they can give it again, "
            "under Privacy on their own account."
        )
    person_key = {
        "caregiver_id" if isinstance(person, Caregiver) else "resident_id": person.id
    }
    consent = scope.add(
        Consent(
            given=given, basis=basis, note=note, recorded_by=scope.user.id, **person_key
        )
    )
    now_us = to_us(consent.recorded_at)
    for row in list_person_assignments(scope, person.id):
        if row.end_us > now_us and row.refuses_samples == given:
            device = scope.get(Device, row.device_id, lock=True)
            assignee = Assignee.model_validate(
                {"placement": row.placement, **person_key}
            )
            assign_interval(
                scope, device, assignee, max(now_us, row.start_us), row.end_us
            )
            for kind in (
                (*DEVICE_KINDS, AlertKind.LOW_BATTERY) if row.start_us <= now_us else ()
            ):
                reconcile_alert(scope, device.id, kind, [])
    if isinstance(person, Caregiver) and not given:
        person.shares_location = False


def has_self_withdrawn(scope: TenantSession, person: Person) -> bool:
    """Return whether the person withdrew consent from their own account.

    An employer cannot undo that.
    """
    rows = list_consents(scope, person.id)
    self_recorded_consents = [
        row for row in rows if row.basis is ConsentBasis.OWN_ACCOUNT
    ]
    return bool(self_recorded_consents) and not self_recorded_consents[-1].given


def find_erasure(scope: TenantSession, person: Person) -> Erasure | None:
    return scope.first(select(Erasure).filter_by(person_id=person.id))


def request_erasure(scope: UserSession, person: Person, typed_name: str) -> Erasure:
    if typed_name.casefold().split() != person.name.casefold().split():
        raise InputError("is not this person's name; nothing was erased", field="name")
    return start_erasure(scope, person)


def start_erasure(scope: UserSession, person: Person) -> Erasure:
    """Block the person's devices and disable their account, and request the job."""
    if erasure := find_erasure(scope, person):
        return erasure
    if isinstance(person, Caregiver) and person.user_id:
        if person.user_id == scope.user.id:
            raise ConflictError(
                "This is your own account. Another admin must erase it."
            )
        user = scope.get(User, person.user_id)
        change_user(scope, user, UserChange(disabled=True))
        hand_over_clinical_duties(scope, user, None)
    record_consent(scope, person, given=False, basis=ConsentBasis.ERASURE)
    erasure = scope.add(Erasure(person_id=person.id, requested_by=scope.user.id))
    request_job(scope, JobKind.ERASE_PERSON, erasure.id)
    return erasure


def to_erasure_schemas(
    scope: TenantSession, rows: Sequence[Erasure]
) -> list[ErasureOut]:
    job_query = select(Job).filter_by(kind=JobKind.ERASE_PERSON)
    jobs = {job.subject_id: job for job in scope.all(job_query)}
    erasures = list(map(ErasureOut.model_validate, rows))
    for erasure in erasures:
        erasure.state, erasure.progress = (
            jobs[erasure.id].state,
            jobs[erasure.id].progress,
        )
    return erasures


def list_erasures(scope: TenantSession) -> list[ErasureOut]:
    erasure_query = select(Erasure).order_by(Erasure.requested_at.desc())
    return to_erasure_schemas(scope, scope.all(erasure_query))


def get_retention(scope: TenantSession) -> RetentionPolicy:
    return RetentionPolicy(sample_days=scope.first(select(StoredRetention.sample_days)))


def set_retention(scope: TenantSession, retention: RetentionPolicy) -> None:
    scope.session.execute(delete(StoredRetention))
    if retention.sample_days:
        scope.add(StoredRetention(sample_days=retention.sample_days))
