"""A clinician's urgent limits for one resident, and proposals of new ones."""

import math
from collections.abc import Sequence
from datetime import timedelta, tzinfo

from sqlalchemy import select

from carelens.core.clock import from_us, get_utc_now, to_us
from carelens.core.errors import InputError
from carelens.engines.home.events import format_minute_of_day
from carelens.engines.home.limits import LimitName, UrgentLimits
from carelens.engines.home.urgent import KIND_BY_LIMIT, UrgentEvent, measure_event
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.home import message_templates
from carelens_services.health.home.models import JSON_VERSION, HomeState, StoredLimits
from carelens_services.health.home.schemas import LimitChange, LimitMode, LimitOut
from carelens_services.organisation.alerts.kinds import AlertKind
from carelens_services.organisation.alerts.models import Alert, AlertOutcome
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.service import request_job

# The highest values fit within the events that a check reads.
MINUTE_RANGES = {
    LimitName.STILLNESS: (60, 10 * 60),
    LimitName.SINGLE_SENSOR: (4 * 60, 12 * 60),
    LimitName.RISING: (6 * 60, 16 * 60),
    LimitName.BATHROOM: (15, 6 * 60),
    LimitName.NIGHT_BATHROOM: (15, 10 * 60),
    LimitName.NIGHT_EXIT: (10, 4 * 60),
    LimitName.ABSENCE: (60, 48 * 60),
}
_EPISODE_MAX_AGE = timedelta(days=30)
_PROPOSAL_STEP_MINUTES = 15
# An urgent event that has ended: its limit, its due time and its `measure_event`.
type Episode = tuple[str, int, float]


def read_overrides(
    scope: TenantSession, resident: Resident
) -> tuple[dict[LimitName, int | None], int]:
    """Return the overrides, and the time of their last change in microseconds."""
    row = scope.first(select(StoredLimits).filter_by(resident_id=resident.id))
    if row is None:
        return {}, 0
    minutes_by_name = row.overrides["minutes"]
    return {LimitName(k): v for k, v in minutes_by_name.items()}, to_us(row.changed_at)


def change_limit(scope: TenantSession, resident: Resident, change: LimitChange) -> None:
    old_overrides = read_overrides(scope, resident)[0]
    overrides = {k: v for k, v in old_overrides.items() if k is not change.limit}
    if change.mode is LimitMode.FIXED:
        low, high = MINUTE_RANGES[change.limit]
        if change.minutes is None or not low <= change.minutes <= high:
            bounds = (
                f"{format_minute_of_day(low)} to {format_minute_of_day(high)}"
                if change.limit is LimitName.RISING
                else f"{low} to {high} minutes"
            )
            raise InputError(f"must be from {bounds}", field="minutes")
        overrides[change.limit] = change.minutes
    elif change.mode is LimitMode.OFF:
        overrides[change.limit] = None
    if overrides != old_overrides:
        values = {
            "overrides": {"version": JSON_VERSION, "minutes": overrides},
            "changed_at": get_utc_now(),
        }
        insert = scope.build_upsert(StoredLimits, resident_id=resident.id, **values)
        scope.session.execute(
            insert.on_conflict_do_update(index_elements=["resident_id"], set_=values)
        )
        request_job(
            scope, DailyStream.HOME.job, resident.id, start_us=to_us(get_utc_now())
        )


def merge_episodes(
    stored_episodes: Sequence[Episode], events: Sequence[UrgentEvent], zone: tzinfo
) -> list[Episode]:
    """Return the recent episodes, updated with those of `events` that have ended."""
    minutes_by_key = {
        (limit, due_us): minutes for limit, due_us, minutes in stored_episodes
    }
    minutes_by_key |= {
        (event.limit.value, event.due_us): measure_event(event, event.ended_us, zone)
        for event in events
        if event.ended_us
    }
    oldest_us = to_us(get_utc_now() - _EPISODE_MAX_AGE)
    return [
        (*key, minutes) for key, minutes in minutes_by_key.items() if key[1] > oldest_us
    ]


def list_limits(scope: TenantSession, resident: Resident) -> list[LimitOut]:
    overrides = read_overrides(scope, resident)[0]
    state = (
        scope.first(select(HomeState.state).filter_by(resident_id=resident.id)) or {}
    )
    learned_words = state.get(
        "learned_limits"
    ) or message_templates.describe_learned_limits(UrgentLimits())
    alerts = scope.all(
        select(Alert)
        .filter_by(subject_id=resident.id)
        .where(Alert.closed_at > get_utc_now() - _EPISODE_MAX_AGE)
    )
    limits = []
    for name in LimitName:
        minutes, mode = overrides.get(name), LimitMode.LEARNED
        if name in overrides:
            mode = LimitMode.FIXED if minutes else LimitMode.OFF
        proposal, count = _propose_limit(
            name, minutes or 0, state.get("episodes", []), alerts
        )
        limits.append(
            LimitOut(
                limit=name,
                mode=mode,
                minutes=minutes,
                words=learned_words[name]
                if mode is LimitMode.LEARNED
                else message_templates.describe_override(name, minutes),
                learned_words=learned_words[name],
                false_alarm_count=count,
                proposed_minutes=None if mode is LimitMode.OFF else proposal,
            )
        )
    return limits


def _propose_limit(
    name: LimitName,
    current_minutes: int,
    episodes: Sequence[Episode],
    alerts: Sequence[Alert],
) -> tuple[int | None, int]:
    """Return a limit above false alarms and below real problems, and their count."""

    def list_minutes(outcome: AlertOutcome) -> list[float]:
        minutes_by_alert = (
            [
                minutes
                for limit, due_us, minutes in episodes
                if limit == name
                and alert.started_at <= from_us(due_us) <= alert.last_true_at
            ]
            for alert in alerts
            if alert.kind is AlertKind(KIND_BY_LIMIT[name]) and alert.outcome is outcome
        )
        return [max(values) for values in minutes_by_alert if values]

    low, high = MINUTE_RANGES[name]
    ceiling = min([high, *list_minutes(AlertOutcome.CONFIRMED)])
    proposals = [
        proposal
        for minutes in list_minutes(AlertOutcome.FALSE_ALARM)
        if minutes > current_minutes
        and (
            proposal := max(
                low,
                _PROPOSAL_STEP_MINUTES
                * (math.floor(minutes / _PROPOSAL_STEP_MINUTES) + 1),
            )
        )
        <= ceiling
    ]
    return max(proposals, default=None), len(proposals)
