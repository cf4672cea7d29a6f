"""A clinician's request for a check at the next visit, and its derived state."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import func, select

from carelens.core.clock import get_utc_now
from carelens_services.care.visits.models import Visit
from carelens_services.health.assessments.models import Assessment, AssessmentState
from carelens_services.health.checks.concerns import describe_concern
from carelens_services.health.checks.models import CheckKind, CheckRequest, Concern
from carelens_services.health.checks.schemas import CheckRequestOut, RequestState
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession

DUE_WITHOUT_VISIT = timedelta(days=7)


def add_request(
    scope: UserSession, resident_id: UUID, kind: CheckKind
) -> CheckRequestOut:
    """Return the unanswered request of this kind, after adding it if there is none."""
    scope.get(Resident, resident_id, lock=True)
    for request in list_open_requests(scope, [resident_id])[resident_id]:
        if request.kind is kind and request.state is not RequestState.ANSWERED:
            return request
    scope.add(
        CheckRequest(resident_id=resident_id, kind=kind, requested_by=scope.user.id)
    )
    return list_open_requests(scope, [resident_id])[resident_id][-1]


def close_request(scope: TenantSession, request_id: UUID) -> None:
    request = scope.get(CheckRequest, request_id)
    request.closed_at = request.closed_at or get_utc_now()


def list_open_requests(
    scope: TenantSession, resident_ids: Collection[UUID]
) -> defaultdict[UUID, list[CheckRequestOut]]:
    """Return each resident's requests that no clinician has closed, oldest first."""
    next_visit_end = (
        select(func.min(Visit.ends_at))
        .where(
            Visit.resident_id == CheckRequest.resident_id, Visit.cancellation.is_(None)
        )
        .where(Visit.starts_at > CheckRequest.created_at)
        .scalar_subquery()
    )
    query = select(CheckRequest, next_visit_end).where(
        scope.match_any(CheckRequest.resident_id, resident_ids),
        CheckRequest.closed_at.is_(None),
    )
    rows = scope.session.execute(query.order_by(CheckRequest.created_at)).all()
    requests: defaultdict[UUID, list[CheckRequestOut]] = defaultdict(list)
    if not rows:
        return requests
    requested_ids, since = {row.resident_id for row, _ in rows}, rows[0][0].created_at
    assessments = scope.all(
        select(Assessment)
        .where(
            Assessment.resident_id.in_(requested_ids), Assessment.recorded_at >= since
        )
        .order_by(Assessment.recorded_at)
    )
    concerns = scope.all(
        select(Concern)
        .where(Concern.resident_id.in_(requested_ids), Concern.observed_at >= since)
        .order_by(Concern.observed_at)
    )
    for row, visit_end in rows:
        requests[row.resident_id].append(
            _serialize_request(row, visit_end, assessments, concerns)
        )
    return requests


def _serialize_request(
    row: CheckRequest,
    visit_end: datetime | None,
    assessments: Sequence[Assessment],
    concerns: Sequence[Concern],
) -> CheckRequestOut:
    due_at = visit_end or row.created_at + DUE_WITHOUT_VISIT
    request = CheckRequestOut(
        id=row.id,
        kind=row.kind,
        state=RequestState.OVERDUE if due_at < get_utc_now() else RequestState.WAITING,
        created_at=row.created_at,
        due_at=due_at,
        has_visit=visit_end is not None,
    )
    for concern in () if row.kind.task else concerns:
        if (
            concern.resident_id == row.resident_id
            and concern.observed_at >= row.created_at
        ):
            request.state, request.answer = (
                RequestState.ANSWERED,
                describe_concern(concern),
            )
            break
    for assessment in assessments if row.kind.task else ():
        if (
            (assessment.resident_id, assessment.task)
            == (row.resident_id, row.kind.task)
            and assessment.recorded_at >= row.created_at
            and assessment.state is AssessmentState.DONE
        ):
            request.state, request.assessment_id = RequestState.ANSWERED, assessment.id
            request.answer = (
                assessment.review["summary"] if assessment.review else "Recorded."
            )
            break
    return request
