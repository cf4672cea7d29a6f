"""Identifies the rows of each table that are about a person.

Export and erasure both use it.
"""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from sqlalchemy import (
    ColumnElement,
    SQLColumnExpression,
    Text,
    cast,
    false,
    select,
)

from carelens.core.clock import to_us
from carelens_services.care.plans.models import CarePlan
from carelens_services.care.visits.models import (
    Attendance,
    Audit,
    ReviewEntry,
    Visit,
    VisitTask,
)
from carelens_services.health.assessments.models import (
    Assessment,
    CohortAnalysis,
    Measurement,
)
from carelens_services.organisation.accounts.lists import match_subject_id
from carelens_services.organisation.accounts.models import AuditEntry, Credential, User
from carelens_services.organisation.alerts.models import Alert, AlertEvent
from carelens_services.organisation.people.models import Caregiver, Person, Resident
from carelens_services.platform.database.tables import Base, TenantModel
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.model_store.models import StoredModel
from carelens_services.platform.outbox.models import (
    Delivery,
    PushSubscription,
    ReceiverFailure,
)
from carelens_services.reporting.privacy.service import (
    is_assigned_to,
    list_person_assignments,
)
from carelens_services.telemetry.devices.models import (
    CONTACT_SLOT_US,
    Assignment,
    Contact,
    Device,
)
from carelens_services.telemetry.labels.models import Label

type FiltersByTable = dict[type[TenantModel], ColumnElement[bool]]
# A table with one of these columns is included automatically.
_PERSON_COLUMNS = (
    "caregiver_id",
    "resident_id",
    "person_id",
    "subject_id",
    "closed_for",
)


def list_tenant_tables() -> list[type[TenantModel]]:
    classes = (mapper.class_ for mapper in Base.registry.mappers)
    tenant_tables = [table for table in classes if issubclass(table, TenantModel)]
    return sorted(tenant_tables, key=lambda table: table.__tablename__)


def contains_id(column: SQLColumnExpression[Any], id: UUID) -> ColumnElement[bool]:
    """Return a condition that the JSON `column` contains `id`."""
    return cast(column, Text).contains(str(id))


def build_personal_data_filters(scope: TenantSession, person: Person) -> FiltersByTable:
    filters_by_table: FiltersByTable = {}
    for table, condition in (
        *_iter_direct_filters(person),
        *_iter_indirect_filters(scope, person),
    ):
        filters_by_table[table] = filters_by_table.get(table, false()) | condition
    return filters_by_table


def _iter_direct_filters(
    person: Person,
) -> Iterator[tuple[type[TenantModel], ColumnElement[bool]]]:
    # Also filtering on the other role's column would make the database scan every
    # attendance.
    skipped_column = "resident_id" if isinstance(person, Caregiver) else "caregiver_id"
    for table in list_tenant_tables():
        for name in _PERSON_COLUMNS:
            if name != skipped_column and name in table.__table__.columns:
                yield table, getattr(table, name) == person.id


def _iter_indirect_filters(
    scope: TenantSession, person: Person
) -> Iterator[tuple[type[TenantModel], ColumnElement[bool]]]:
    device_ids = {row.device_id for row in list_person_assignments(scope, person.id)}
    yield Device, Device.id.in_(device_ids)
    slot_us = Contact.slot * CONTACT_SLOT_US
    for table, start, end in (
        (Contact, slot_us, slot_us + CONTACT_SLOT_US),
        (Label, Label.start_us, Label.end_us),
    ):
        overlapping_assignments = select(Assignment.id).where(
            is_assigned_to(person.id),
            Assignment.device_id == table.device_id,
            Assignment.start_us < end,
            Assignment.end_us > start,
        )
        # EXISTS would become a join that each page of an export must sort again.
        is_assigned = overlapping_assignments.limit(1).scalar_subquery().is_not(None)
        yield table, table.device_id.in_(device_ids) & is_assigned
    is_device_alert = Alert.id.in_(_list_device_alert_ids(scope, person.id))
    yield Alert, is_device_alert
    alert_ids = select(Alert.id).where(
        (Alert.subject_id == person.id) | is_device_alert
    )
    yield AlertEvent, AlertEvent.alert_id.in_(alert_ids)
    yield Delivery, Delivery.subject_id.in_(alert_ids)
    yield StoredModel, contains_id(StoredModel.trained_on, person.id)
    yield AuditEntry, match_subject_id(scope, str(person.id))
    if isinstance(person, Caregiver):
        visit_ids = select(Attendance.visit_id).filter_by(caregiver_id=person.id)
        yield Caregiver, Caregiver.id == person.id
        yield Visit, Visit.id.in_(visit_ids)
        yield (
            ReviewEntry,
            ReviewEntry.visit_id.in_(visit_ids) & ReviewEntry.caregiver_id.is_(None),
        )
        yield CarePlan, contains_id(CarePlan.caregiver_ids, person.id)
        if person.user_id:
            yield from _iter_account_filters(scope.get(User, person.user_id))
    else:
        visit_ids = select(Visit.id).filter_by(resident_id=person.id)
        assessment_ids = select(Assessment.id).filter_by(resident_id=person.id)
        yield Resident, Resident.id == person.id
        yield Attendance, Attendance.visit_id.in_(visit_ids)
        yield (
            ReviewEntry,
            ReviewEntry.visit_id.in_(visit_ids) & ReviewEntry.caregiver_id.is_(None),
        )
        yield Measurement, Measurement.assessment_id.in_(assessment_ids)
        yield Job, Job.subject_id.in_(assessment_ids)
        yield CohortAnalysis, contains_id(CohortAnalysis.result, person.id)
    yield VisitTask, VisitTask.visit_id.in_(visit_ids)
    yield Audit, Audit.visit_id.in_(visit_ids)


def _iter_account_filters(
    user: User,
) -> Iterator[tuple[type[TenantModel], ColumnElement[bool]]]:
    yield User, User.id == user.id
    yield Credential, Credential.user_id == user.id
    yield PushSubscription, PushSubscription.user_id == user.id
    yield ReceiverFailure, ReceiverFailure.receiver == user.email
    yield AuditEntry, AuditEntry.user_id == user.id
    yield (
        Delivery,
        (Delivery.subject_id == user.id) | (Delivery.recipient == user.email),
    )


def _list_device_alert_ids(scope: TenantSession, person_id: UUID) -> list[UUID]:
    rows = scope.session.execute(
        select(Alert.id, Alert.last_true_at, Assignment.start_us, Assignment.end_us)
        .join(Assignment, Assignment.device_id == Alert.subject_id)
        .where(is_assigned_to(person_id))
    )
    return [
        id
        for id, last_observed_at, start_us, end_us in rows
        if start_us <= to_us(last_observed_at) < end_us
    ]
