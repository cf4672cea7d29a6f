"""Redacts a person's name from free text in other records."""

import re
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, or_, select, true, update
from sqlalchemy.orm import InstrumentedAttribute

from carelens_services.care.access.models import HomeAccess, TaskInstruction
from carelens_services.care.tasks.models import CareTask
from carelens_services.care.visits.models import (
    ApprovalPeriod,
    ReviewEntry,
    Visit,
    VisitTask,
)
from carelens_services.health.assessments.models import (
    Assessment,
    HospitalVisit,
    TherapyCycle,
)
from carelens_services.health.checks.models import Concern
from carelens_services.health.days.models import BaselineRestart
from carelens_services.organisation.accounts.models import Credential, User
from carelens_services.organisation.alerts.models import Alert, AlertEvent, StoredPolicy
from carelens_services.organisation.notes.models import ResidentNote
from carelens_services.organisation.people.models import Consent, Person, Resident
from carelens_services.organisation.people.service import get_names_by_id
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.listing import to_lowercase
from carelens_services.platform.model_store.models import StoredModel
from carelens_services.platform.outbox.models import (
    Delivery,
    PushSubscription,
    ReceiverFailure,
    Webhook,
)
from carelens_services.reporting.privacy.service import list_person_assignments
from carelens_services.telemetry.devices.models import Device

REDACTION_TEXT = "[erased]"
FREE_TEXT_COLUMNS = (
    Alert.note,
    Alert.summary,
    AlertEvent.detail,
    Assessment.note,
    BaselineRestart.reason,
    Concern.note,
    Consent.note,
    Delivery.result,
    Device.name,
    HomeAccess.notes,
    HospitalVisit.reason,
    ApprovalPeriod.reopening_reason,
    ResidentNote.text,
    ReviewEntry.note,
    TaskInstruction.text,
    Visit.cancellation_note,
    Alert.summary,
    CareTask.name,
    CareTask.technique,
    Credential.name,
    Delivery.recipient,
    HomeAccess.position_address,
    Job.error,
    PushSubscription.name,
    ReceiverFailure.message,
    Resident.address,
    StoredModel.summary,
    StoredPolicy.contact_name,
    StoredPolicy.contact_phone,
    TherapyCycle.therapy,
    Visit.place,
    VisitTask.explanation,
    VisitTask.name,
    Webhook.name,
)


def redact_name(scope: TenantSession, person: Person, user: User | None) -> None:
    """Redact the person's name and email, except within the name of another person on
    file.
    """
    known_names = get_names_by_id(scope) | dict(
        scope.session.execute(select(User.id, User.name)).all()
    )
    person_ids = (person.id, user and user.id)
    other_names = {name for id, name in known_names.items() if id not in person_ids}
    names = {person.name, user.name, user.email} if user else {person.name}
    for column in FREE_TEXT_COLUMNS:
        _redact_column(scope, column, true(), names, other_names)
    # A device is often named after only its assignee's first name.
    device_filter = Device.id.in_(
        [row.device_id for row in list_person_assignments(scope, person.id)]
    )
    name_parts = [part for part in person.name.split() if len(part) > 2]
    _redact_column(scope, Device.name, device_filter, name_parts or names, other_names)


def _redact_column(
    scope: TenantSession,
    column: InstrumentedAttribute[Any],
    row_filter: ColumnElement[bool],
    names: Collection[str],
    protected_names: Collection[str],
) -> None:
    containing_names = [
        protected_name
        for protected_name in protected_names
        if any(name.lower() in protected_name.lower() for name in names)
    ]
    name_pattern = "|".join(
        map(_build_name_pattern, sorted(names, key=len, reverse=True))
    )
    pattern = re.compile(
        rf"(?<!\w)(?:({'|'.join(map(_build_name_pattern, containing_names)) or '(?!)'})"
        rf"|{name_pattern})(?!\w)"
    )
    first_words = (name.split()[0].lower() for name in names)
    candidate_filter = or_(
        *(
            to_lowercase(column).contains(first_word, autoescape=True)
            for first_word in first_words
        )
    )
    table: Any = column.class_
    rows = scope.session.execute(
        select(table.id, column).where(row_filter, candidate_filter)
    )
    for id, text in rows.all():
        redacted_text = pattern.sub(lambda match: match[1] or REDACTION_TEXT, text)
        if redacted_text != text:
            scope.session.execute(
                update(table).filter_by(id=id).values({column: redacted_text})
            )


def _build_name_pattern(name: str) -> str:
    """Return a regular expression for `name`.

    A single word is case-sensitive: "Will" is a name and "will" is not.
    """
    tokens = list(map(re.escape, name.split()))
    pattern = r"\s+".join(tokens)
    return f"(?i:{pattern})" if tokens[1:] or "@" in name else pattern
