"""Reads what is known of residents now, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from uuid import UUID

from sqlalchemy import select

from carelens.core.clock import get_utc_now, to_local_date, to_us
from carelens.core.levels import DayLabel, Level
from carelens.core.streams import Stream
from carelens_services.health.assessments.models import MobilityStatus
from carelens_services.health.checks.requests import list_open_requests
from carelens_services.health.checks.schemas import CheckRequestOut
from carelens_services.health.days.models import StoredResult
from carelens_services.health.days.results import get_last_closed_day
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.alerts.models import (
    Alert,
)
from carelens_services.organisation.alerts.team import Team
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.kinds import JobKind, Queue
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import IS_PENDING
from carelens_services.platform.operations.heartbeats import (
    SCHEDULER,
    list_stopped_services,
)
from carelens_services.platform.schemas import NamedRef
from carelens_services.reporting.today.schemas import CaseAlert
from carelens_services.telemetry.devices.models import Assignment, Device
from carelens_services.telemetry.devices.monitoring import get_device_faults
from carelens_services.telemetry.labels.models import Label, LabelKind

# A job that has been due for this long means that the results are out of date.
MAX_JOB_DELAY = timedelta(minutes=15)
# A closed alert is shown as the answer to a finding for at most this long after the
# finding was last seen.
MAX_ANSWER_AGE = timedelta(days=7)
_SOURCE_BY_JOB = {
    JobKind.SCORE_WEAKNESS: "weakness",
    JobKind.SCORE_HOME: "home",
    JobKind.REVIEW_MOBILITY: "mobility",
}


@dataclass(frozen=True)
class ResidentEvidence:
    """`yesterday` has an entry for each stream with a device; None is no result.

    `obstacles` says, by source, why its results cannot be relied on now.
    """

    yesterday: dict[DailyStream, tuple[Level, str | None] | None]
    obstacles: dict[str, str]
    alerts: list[CaseAlert]
    mobility: MobilityStatus | None
    unwell_day: date | None
    requests: list[CheckRequestOut]


def read_evidence(
    scope: TenantSession, team: Team, residents: Sequence[Resident]
) -> dict[UUID, ResidentEvidence]:
    ids, now_us = [resident.id for resident in residents], to_us(get_utc_now())
    results, alerts = _read_yesterday(scope, residents), _read_alerts(scope, team, ids)
    unwell_days, requests = (
        _read_unwell_days(scope, residents),
        list_open_requests(scope, ids),
    )
    statuses = select(MobilityStatus).where(
        scope.match_any(MobilityStatus.resident_id, ids)
    )
    mobility = {status.resident_id: status for status in scope.all(statuses)}
    evidence = {
        id: ResidentEvidence(
            {}, {}, alerts[id], mobility.get(id), unwell_days.get(id), requests[id]
        )
        for id in ids
    }
    job_faults, device_faults = _read_job_faults(scope), get_device_faults(scope)
    is_stopped = not {SCHEDULER, Queue.SCORING}.isdisjoint(
        list_stopped_services(scope.session)
    )
    daily_by_stream = {daily.stream: daily for daily in DailyStream}
    devices = (
        select(
            Assignment.resident_id, Device.id, Device.stream, Device.key_hash.is_(None)
        )
        .join(Device, Device.id == Assignment.device_id)
        .where(Assignment.start_us <= now_us, Assignment.end_us > now_us)
        .where(
            scope.match_any(Assignment.resident_id, ids),
            Device.stream.in_(daily_by_stream),
        )
    )
    has_key = set()
    for resident_id, device_id, stream, is_revoked in scope.session.execute(devices):
        assert resident_id is not None
        daily, entry = daily_by_stream[stream], evidence[resident_id]
        entry.yesterday[daily] = results.get((resident_id, stream))
        noun = "camera" if daily is DailyStream.WEAKNESS else "hub"
        if not is_revoked:
            has_key.add((resident_id, daily))
        if fault := device_faults.get(device_id):
            entry.obstacles[daily] = f"Their {noun} has a fault. {fault}"
        elif fault := job_faults.get((device_id, JobKind.ROUTE_SAMPLES)):
            entry.obstacles[daily] = fault
    for resident_id, entry in evidence.items():
        for daily in entry.yesterday:
            if (resident_id, daily) not in has_key:
                entry.obstacles[daily] = (
                    "Their device's key is revoked, so it cannot send."
                )
        for kind, source in _SOURCE_BY_JOB.items():
            if is_stopped:
                entry.obstacles[source] = "Carelens has stopped checking new data."
            elif fault := job_faults.get((resident_id, kind)):
                entry.obstacles[source] = fault
    return evidence


def serialize_case_alert(alert: Alert, team: Team) -> CaseAlert:
    owner = team.find_owner(alert)
    case_alert = CaseAlert.model_validate(alert)
    case_alert.owner = NamedRef.model_validate(owner) if owner else None
    return case_alert


def _read_yesterday(
    scope: TenantSession, residents: Sequence[Resident]
) -> dict[tuple[UUID, Stream], tuple[Level, str | None]]:
    days = {resident.id: get_last_closed_day(resident) for resident in residents}
    row = StoredResult
    first_reason = row.reasons[0].as_string()
    query = select(row.resident_id, row.stream, row.day, row.level, first_reason).where(
        row.day.in_(set(days.values())),
        row.stream.in_([daily.stream for daily in DailyStream]),
    )
    return {
        (resident_id, stream): (level, reason)
        for resident_id, stream, day, level, reason in scope.session.execute(
            query.order_by(row.id)
        )
        if days.get(resident_id) == day
    }


def _read_alerts(
    scope: TenantSession, team: Team, resident_ids: Collection[UUID]
) -> defaultdict[UUID, list[CaseAlert]]:
    """Return each resident's clinical alerts: open first, then the most severe."""
    is_standing_answer = Alert.is_ongoing & (
        Alert.last_true_at > get_utc_now() - MAX_ANSWER_AGE
    )
    query = select(Alert).where(
        Alert.audience == Role.CLINICIAN,
        scope.match_any(Alert.subject_id, resident_ids),
        Alert.closed_at.is_(None) | is_standing_answer,
    )
    newest_first = scope.all(query.order_by(Alert.last_true_at.desc(), Alert.id))
    alerts = defaultdict(list)
    for alert in sorted(
        newest_first, key=lambda a: (bool(a.closed_at), a.severity.rank)
    ):
        alerts[alert.subject_id].append(serialize_case_alert(alert, team))
    return alerts


def _read_unwell_days(
    scope: TenantSession, residents: Sequence[Resident]
) -> dict[UUID, date]:
    """Return the latest of today and yesterday that is marked, if it is as unwell."""
    by_id = {resident.id: resident for resident in residents}
    since_us = to_us(get_utc_now() - timedelta(days=2))
    query = select(Label).where(
        scope.match_any(Label.person_id, by_id),
        Label.kind == LabelKind.HEALTH,
        Label.end_us > since_us,
    )
    labels: defaultdict[UUID, dict[date, str]] = defaultdict(dict)
    for label in scope.all(query.order_by(Label.created_at)):
        assert label.person_id is not None
        resident = by_id[label.person_id]
        day = to_local_date(label.start_us, resident.zone)
        if day >= get_last_closed_day(resident):
            labels[resident.id][day] = label.value
    latest = {
        id: max((item for item in by_day.items() if item[1] in DayLabel), default=None)
        for id, by_day in labels.items()
    }
    return {
        id: item[0]
        for id, item in latest.items()
        if item and item[1] == DayLabel.UNWELL
    }


def _read_job_faults(scope: TenantSession) -> dict[tuple[UUID, JobKind], str]:
    """Return why each failed or overdue scoring job has no current result."""
    is_overdue = Job.due_at < get_utc_now() - MAX_JOB_DELAY
    query = select(Job.subject_id, Job.kind, Job.error).where(
        IS_PENDING,
        Job.kind.in_([JobKind.ROUTE_SAMPLES, *_SOURCE_BY_JOB]),
        Job.error.is_not(None) | is_overdue,
    )
    return {
        (
            subject_id,
            kind,
        ): "Checking their data failed. An admin can see why under Jobs."
        if error
        else "Their latest data has not been checked yet."
        for subject_id, kind, error in scope.session.execute(query)
    }
