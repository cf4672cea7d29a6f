"""A resident's status, for every page, print and call.

A resident is as usual only if each of their streams has a fresh result that says so,
nothing prevents that stream from seeing them now, and no finding stands.
"""

from collections.abc import Sequence
from datetime import date, timedelta

from carelens.core.levels import Level
from carelens_services.health.assessments.models import MobilityStatus
from carelens_services.health.checks.schemas import RequestState
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.alerts.kinds import (
    MOBILITY_KINDS,
    SOURCE_BY_KIND,
)
from carelens_services.organisation.alerts.models import (
    AlertOutcome,
    AlertState,
    Severity,
)
from carelens_services.organisation.alerts.team import Team
from carelens_services.organisation.people.models import Resident, ResidentStatus
from carelens_services.organisation.people.service import (
    get_local_today,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.schemas import NamedRef
from carelens_services.reporting.today.evidence import ResidentEvidence, read_evidence
from carelens_services.reporting.today.schemas import (
    CaseAlert,
    PriorityGroup,
    ResidentPriority,
    StreamStatus,
)

TREND_DAYS = 14
# An older assessment is not representative of the resident's current state.
MAX_MOBILITY_AGE = timedelta(days=90)
MOBILITY_SOURCE = "mobility"
_LEVELS_BY_PRIORITY = (
    Level.ALERT,
    Level.WATCH,
    Level.NO_DATA,
    Level.LEARNING,
    Level.NORMAL,
)
_GROUPS_BY_PRIORITY = tuple(PriorityGroup)
_FLAGGED_LEVELS = _LEVELS_BY_PRIORITY[:2]
_OUTCOME_LABELS = {
    AlertOutcome.CONFIRMED: "Closed as a real problem",
    AlertOutcome.FALSE_ALARM: "Closed as a false alarm",
    AlertOutcome.EXPLAINED: "Closed as explained",
    AlertOutcome.ENDED: "Closed as over",
}
_UNMONITORED = StreamStatus(
    source="",
    group=PriorityGroup.UNMONITORED,
    level=Level.NO_DATA,
    sentence="Has no home device in use and no recent assessment.",
)


def rank_residents(scope: UserSession) -> list[ResidentPriority]:
    """Rank the residents who are at home or have an open alert, highest priority first.

    `trends.add_trends` fills in the trends of the residents that will be shown.
    """
    priorities = [
        priority
        for priority in compute_statuses(scope)
        if priority.status is ResidentStatus.HOME
        or any(not alert.closed_at for alert in priority.alerts)
    ]
    return sorted(
        priorities, key=lambda priority: (*_get_sort_key(priority), -len(priority.also))
    )


def compute_statuses(
    scope: TenantSession, residents: Sequence[Resident] | None = None
) -> list[ResidentPriority]:
    """Return the status of each of `residents`, or of everyone."""
    team = Team(scope)
    residents = list(team.residents.values()) if residents is None else residents
    evidence = read_evidence(scope, team, residents)
    return [_build_priority(resident, evidence[resident.id]) for resident in residents]


def _get_sort_key(status: StreamStatus | ResidentPriority) -> tuple[int, bool, int]:
    return (
        _GROUPS_BY_PRIORITY.index(status.group),
        not status.is_urgent,
        _LEVELS_BY_PRIORITY.index(status.level),
    )


def _build_priority(resident: Resident, evidence: ResidentEvidence) -> ResidentPriority:
    today = get_local_today(resident)
    status = resident.get_status(today)
    streams = [
        stream
        for source in (*DailyStream, MOBILITY_SOURCE)
        if (stream := _assess_stream(source, evidence, today, status))
    ]
    streams += [
        _assess_alert("", alert)
        for alert in evidence.alerts
        if not (SOURCE_BY_KIND[alert.kind] or alert.closed_at)
    ]
    if evidence.unwell_day:
        when = "today" if evidence.unwell_day == today else "yesterday"
        streams.append(
            StreamStatus(
                source="",
                group=PriorityGroup.ATTENTION,
                level=Level.WATCH,
                sentence=f"Marked unwell {when}.",
            )
        )
    streams += [
        StreamStatus(
            source="",
            group=PriorityGroup.ATTENTION,
            level=Level.WATCH,
            sentence=f"The requested {request.kind.label} is {request.state}.",
        )
        for request in evidence.requests
        if request.state is not RequestState.WAITING
    ]
    lead = min(streams, key=_get_sort_key, default=_UNMONITORED)
    others = [stream for stream in streams if stream is not lead and stream.source]
    mobility, flags = evidence.mobility, []
    if mobility and today - mobility.day <= MAX_MOBILITY_AGE:
        shown = [alert.summary for alert in evidence.alerts if not alert.closed_at]
        shown += [
            stream.sentence for stream in streams if stream.level in _FLAGGED_LEVELS
        ]
        flags = [flag for flag in mobility.flags if not flag.endswith(tuple(shown))]
    is_at_home = status is ResidentStatus.HOME
    is_unchanged = flags and lead.group is PriorityGroup.AS_USUAL
    return ResidentPriority(
        resident=NamedRef.model_validate(resident),
        clinician_id=resident.clinician_id,
        level=lead.level
        if is_at_home or lead.level in _FLAGGED_LEVELS
        else Level.NO_DATA,
        is_urgent=lead.is_urgent and is_at_home,
        source=lead.source,
        sentence="No change." if is_unchanged else lead.sentence,
        page=f"/residents/{resident.id}/{lead.source}".rstrip("/"),
        trend=[],
        trend_of="",
        also=[stream.source for stream in others if stream.level in _FLAGGED_LEVELS],
        blind_spots=[
            stream.source for stream in others if stream.level is Level.NO_DATA
        ],
        group=lead.group if is_at_home else PriorityGroup.NOT_AT_HOME,
        status=status,
        timezone=resident.timezone,
        streams=streams,
        alerts=evidence.alerts,
        requests=evidence.requests,
        flags=flags,
    )


def _assess_stream(
    source: str, evidence: ResidentEvidence, today: date, status: ResidentStatus
) -> StreamStatus | None:
    """Return the source's most pressing status, or None if it has nothing to say."""
    alerts = [
        alert for alert in evidence.alerts if SOURCE_BY_KIND[alert.kind] == source
    ]
    statuses = [
        _assess_alert(source, alert)
        for alert in alerts
        if not (alert.closed_at and alert.kind in MOBILITY_KINDS)
    ]
    if source == MOBILITY_SOURCE:
        result = _assess_mobility(evidence.mobility, today)
    else:
        result = _assess_yesterday(DailyStream(source), evidence)
    obstacle = evidence.obstacles.get(source)
    if result and status is not ResidentStatus.HOME:
        result = StreamStatus(
            source=source,
            group=PriorityGroup.NOT_AT_HOME,
            level=Level.NO_DATA,
            sentence=f"Not at home ({status}).",
        )
    elif result and obstacle:
        statuses.append(
            StreamStatus(
                source=source,
                group=PriorityGroup.CANNOT_SEE,
                level=Level.NO_DATA,
                sentence=obstacle,
            )
        )
    # A daily alert, open or answered, already stands for the flagged days behind it.
    if result and not (
        result.level in _FLAGGED_LEVELS
        and any(alert.kind == source for alert in alerts)
    ):
        statuses.append(result)
    lead = min(statuses, key=_get_sort_key, default=None)
    if lead and obstacle and lead.level in _FLAGGED_LEVELS and result:
        lead.obstacle = obstacle
    return lead


def _assess_alert(source: str, alert: CaseAlert) -> StreamStatus:
    group, level, sentence = PriorityGroup.ATTENTION, Level.ALERT, alert.summary
    if alert.outcome:
        sentence = f"{_OUTCOME_LABELS[alert.outcome]}, and it still holds: {sentence}"
    elif alert.state is AlertState.SNOOZED:
        sentence = f"Snoozed: {sentence}"
    if alert.state is AlertState.SNOOZED or alert.outcome not in (
        None,
        AlertOutcome.CONFIRMED,
    ):
        group, level = PriorityGroup.ANSWERED, Level.WATCH
    elif alert.severity is Severity.LOW:
        level = Level.WATCH
    is_urgent = alert.severity is Severity.URGENT and level is Level.ALERT
    return StreamStatus(
        source=source, group=group, level=level, sentence=sentence, is_urgent=is_urgent
    )


def _assess_yesterday(
    daily: DailyStream, evidence: ResidentEvidence
) -> StreamStatus | None:
    if daily not in evidence.yesterday:
        return None
    level, reason = evidence.yesterday[daily] or (Level.NO_DATA, None)
    device = "camera" if daily is DailyStream.WEAKNESS else "room sensors"
    reason = reason or "nothing was recorded"
    group, sentence = {
        Level.NORMAL: (PriorityGroup.AS_USUAL, "As usual."),
        Level.LEARNING: (
            PriorityGroup.CANNOT_SEE,
            f"Still learning what is usual from their {device}.",
        ),
        Level.NO_DATA: (
            PriorityGroup.CANNOT_SEE,
            f"No score from their {device} yesterday: {reason}.",
        ),
    }.get(level, (PriorityGroup.ATTENTION, f"{reason[:1].upper()}{reason[1:]}."))
    return StreamStatus(source=daily, group=group, level=level, sentence=sentence)


def _assess_mobility(status: MobilityStatus | None, today: date) -> StreamStatus | None:
    """Flag only a recent change. Findings have alerts, and the rest are flags."""
    since = today - timedelta(days=TREND_DAYS)
    if (
        status is None
        or status.day < since
        or status.level in (Level.NO_DATA, Level.ALERT)
    ):
        return None
    group, level, sentence = (
        PriorityGroup.AS_USUAL,
        Level.NORMAL,
        status.summary.splitlines()[0],
    )
    if status.level is Level.LEARNING:
        group, level = PriorityGroup.CANNOT_SEE, Level.LEARNING
    elif status.level is Level.WATCH and (status.changed_on or status.day) >= since:
        group, level, sentence = (
            PriorityGroup.ATTENTION,
            Level.WATCH,
            f"{status.headline}. {sentence}",
        )
    return StreamStatus(
        source=MOBILITY_SOURCE, group=group, level=level, sentence=sentence
    )
