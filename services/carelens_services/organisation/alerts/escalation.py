"""The escalation rule: who is notified of an alert, when, and when it starts over."""

from datetime import UTC, datetime, timedelta, tzinfo

from carelens.core.clock import get_utc_now
from carelens_services.organisation.accounts.models import Role, User
from carelens_services.organisation.alerts.kinds import (
    MOBILITY_KINDS,
    REPORTED_KINDS,
)
from carelens_services.organisation.alerts.models import (
    Alert,
    AlertState,
    Severity,
)
from carelens_services.organisation.alerts.policy import WEEKDAYS
from carelens_services.organisation.alerts.schemas import Policy
from carelens_services.organisation.alerts.team import Team
from carelens_services.organisation.people.models import ResidentStatus
from carelens_services.platform.outbox.models import Topic

# Old data is scored, but only a finding this recent notifies anyone.
MAX_FINDING_AGE = timedelta(hours=48)


# The owner, then the team, then the admins.
ESCALATION_LEVELS = 3
# A level whose messages have all failed this often, or been refused, does not wait.
MAX_ATTEMPTS_PER_LEVEL = 3


def requires_notification(
    alert: Alert, severity: Severity, started_at: datetime
) -> bool:
    """Return whether a finding is worse than notified, or recurred after ending."""
    if severity.exceeds(alert.notified_severity):
        return True
    if started_at <= alert.last_true_at or severity is Severity.LOW:
        return False
    is_escalating = (
        alert.state is AlertState.UNANSWERED
        and alert.escalation_level < ESCALATION_LEVELS
    )
    return severity.exceeds(alert.severity) or not is_escalating


def compute_next_notification_at(
    alert: Alert, policy: Policy, zone: tzinfo
) -> datetime | None:
    if (
        alert.state is not AlertState.UNANSWERED
        or alert.escalation_level >= ESCALATION_LEVELS
    ):
        return None
    is_old = alert.last_true_at < get_utc_now() - MAX_FINDING_AGE
    if alert.escalation_level and alert.notified_at:
        due_at = compute_escalation_time(
            policy, alert.severity, alert.notified_at, zone
        )
        return None if is_old else due_at
    was_requested = alert.notification_topic in (
        Topic.ASSIGNED,
        Topic.WOKE,
        Topic.REOPENED,
    )
    is_new = alert.created_at >= get_utc_now() - MAX_FINDING_AGE
    return alert.created_at if was_requested or is_new or not is_old else None


def is_escalation_paused(alert: Alert, team: Team) -> bool:
    """Return whether the alert's resident is where nobody needs to be sent for it."""
    status = team.get_resident_status(alert.subject_id)
    if status in (ResidentStatus.DISCHARGED, ResidentStatus.DECEASED):
        return True
    return status is not ResidentStatus.HOME and alert.kind not in (
        *MOBILITY_KINDS,
        *REPORTED_KINDS,
    )


def choose_recipients(
    alert: Alert, team: Team, policy: Policy, zone: tzinfo
) -> dict[str, str]:
    """Return the names to notify at the alert's escalation level, by email address."""
    is_first, is_last = (
        alert.escalation_level == 0,
        alert.escalation_level == ESCALATION_LEVELS - 1,
    )
    owner = team.find_owner(alert)
    users = [owner] if owner else []
    if not (is_first and owner):
        users += team.list_role_holders(alert.audience)
    if is_last:
        users += team.list_role_holders(Role.ADMIN)
    recipients = {user.email: user.name for user in users}
    is_pressing = alert.severity is Severity.URGENT or not is_first
    is_on_call = is_pressing and is_out_of_hours(policy, get_utc_now(), zone)
    if policy.contact_email and (is_on_call or is_last):
        recipients.setdefault(
            policy.contact_email, policy.contact_name or "the contact"
        )
    return recipients


def should_push(alert: Alert, policy: Policy, zone: tzinfo) -> bool:
    """Return whether the alert also goes to phones. Only an urgent one wakes anyone."""
    return alert.severity is Severity.URGENT or (
        alert.severity is Severity.HIGH
        and not is_out_of_hours(policy, get_utc_now(), zone)
    )


def is_out_of_hours(policy: Policy, timestamp: datetime, zone: tzinfo) -> bool:
    local_time = timestamp.astimezone(zone)
    is_daytime = policy.office_opens <= local_time.time() < policy.office_closes
    return not (is_daytime and WEEKDAYS[local_time.weekday()] in policy.office_days)


def compute_escalation_time(
    policy: Policy, severity: Severity, notified_at: datetime, zone: tzinfo
) -> datetime | None:
    """Return when an unanswered alert escalates, or None for a low one.

    A high alert does not escalate at night, but does on days off.
    """
    if severity is Severity.LOW:
        return None
    if severity is Severity.URGENT:
        return notified_at + timedelta(minutes=policy.urgent_minutes)
    delay = timedelta(minutes=policy.high_minutes)
    return _shift_to_daytime(
        policy, _shift_to_daytime(policy, notified_at, zone) + delay, zone
    )


def _shift_to_daytime(policy: Policy, timestamp: datetime, zone: tzinfo) -> datetime:
    """Return `timestamp` or, if it is at night, the next opening time."""
    local_time = timestamp.astimezone(zone)
    day = local_time.date() + timedelta(days=local_time.time() >= policy.office_closes)
    return max(
        timestamp, datetime.combine(day, policy.office_opens, zone).astimezone(UTC)
    )


def may_be_notified(
    alert: Alert, address: str, user: User | None, policy: Policy
) -> bool:
    """Return whether `address`, the email of `user` if any, may still get the alert."""
    if user and user.disabled:
        return False
    return address == policy.contact_email or bool(
        user and user.may_act_as(alert.audience)
    )
