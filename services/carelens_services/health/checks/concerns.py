"""A caregiver's report that a resident is not themselves, and its alert."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from textwrap import shorten
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_services.care.visits.models import Visit
from carelens_services.health.assessments.trials import (
    compute_event_time,
    derive_row_id,
)
from carelens_services.health.checks.models import Concern
from carelens_services.health.checks.schemas import NewConcern
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.alerts.kinds import AlertKind
from carelens_services.organisation.alerts.models import Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alert,
)
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import get_current_caregiver
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import NotFoundError

_RECENT_DURATION = timedelta(hours=48)
_MAX_UNSTATED_DELAY = timedelta(minutes=15)
_NOTE_EXCERPT_LENGTH = 200


def get_visited_resident_id(scope: UserSession, visit_id: UUID) -> UUID:
    """Return the resident of a visit that is the caller's, or was until lately."""
    visit, caregiver_id = scope.get(Visit, visit_id), get_current_caregiver(scope).id
    caregiver_ids = [row.caregiver_id for row in visit.attendances]
    caregiver_ids += [row.caregiver_id for row in visit.late_unassignments]
    if caregiver_id not in caregiver_ids:
        raise NotFoundError("No such visit for this caregiver.")
    return visit.resident_id


def add_concern(scope: UserSession, new: NewConcern) -> Concern:
    resident = scope.get(
        Resident, get_visited_resident_id(scope, new.visit_id), lock=True
    )
    id = derive_row_id(scope, new)
    if concern := scope.session.get(Concern, id):
        return concern
    if new.is_as_usual and (new.signs or new.has_fallen):
        raise InputError(
            "cannot be ticked together with a sign or a fall", field="is_as_usual"
        )
    concern = scope.add(
        Concern(
            id=id,
            resident_id=resident.id,
            author_id=scope.user.id,
            signs=list(dict.fromkeys(new.signs)),
            observed_at=compute_event_time(new),
            **new.model_dump(include={"has_fallen", "is_as_usual", "note"}),
        )
    )
    if not concern.is_as_usual:
        kind = AlertKind.FALL if concern.has_fallen else AlertKind.CONCERN
        # The episode is timed by its arrival, so that a late report still notifies.
        candidate = AlertCandidate(
            severity=Severity.URGENT if concern.has_fallen else Severity.HIGH,
            summary=_format_summary(scope, resident, concern),
            started_at=concern.created_at,
            last_true_at=concern.created_at,
            is_ongoing=False,
        )
        reconcile_alert(scope, resident.id, kind, [candidate])
    return concern


def list_concerns(
    scope: TenantSession, resident_id: UUID, since: datetime
) -> Sequence[Concern]:
    query = (
        select(Concern)
        .filter_by(resident_id=resident_id)
        .where(Concern.observed_at >= since)
    )
    return scope.all(query.order_by(Concern.observed_at.desc()))


def describe_concern(concern: Concern) -> str:
    excerpt = shorten(concern.note, _NOTE_EXCERPT_LENGTH, placeholder="…")
    return f"{concern.summary}." + (f" “{excerpt}”" if excerpt else "")


def _format_summary(scope: TenantSession, resident: Resident, concern: Concern) -> str:
    local_time = concern.observed_at.astimezone(resident.zone)
    is_late = concern.created_at - concern.observed_at > _MAX_UNSTATED_DELAY
    when = f" on {local_time.day} {local_time:%b at %H:%M %Z}" if is_late else ""
    earlier = [
        other.summary
        for other in list_concerns(scope, resident.id, get_utc_now() - _RECENT_DURATION)
        if other is not concern and not other.is_as_usual
    ]
    history = f" Reported before that: {earlier[0]}." if earlier else ""
    return f"A caregiver reported{when}: {describe_concern(concern)}{history}"
