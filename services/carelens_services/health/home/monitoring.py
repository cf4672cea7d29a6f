"""Checks a home's current state after new events, and when a deadline passes."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from sqlalchemy import delete, func, select

from carelens.core.clock import (
    DAY_US,
    HOUR_US,
    MINUTE_US,
    compute_day_bounds_us,
    from_us,
    get_utc_now,
    to_local_date,
    to_us,
)
from carelens.core.errors import InputError
from carelens.core.streams import Stream
from carelens.engines.home.baseline import HomeBaseline
from carelens.engines.home.events import read_events
from carelens.engines.home.limits import UrgentLimits
from carelens.engines.home.occupancy import MIN_OUTING_US, OccupancyTimeline
from carelens.engines.home.summary import LOOK_BACK_US, HomeData
from carelens.engines.home.urgent import (
    UrgentEvent,
    UrgentEventKind,
    find_urgent_events,
)
from carelens_services.health.days.baselines import find_baseline_start, list_restarts
from carelens_services.health.days.models import StoredSummary
from carelens_services.health.days.streams import DailyStream
from carelens_services.health.home import alerts, message_templates
from carelens_services.health.home.limits import merge_episodes, read_overrides
from carelens_services.health.home.models import JSON_VERSION, HomeState
from carelens_services.health.home.observation import (
    is_departure_day,
    list_observed_intervals,
    merge_across_hub_gaps,
)
from carelens_services.health.home.rooms import describe_day
from carelens_services.health.home.schemas import HomeStateOut, UrgentEventOut
from carelens_services.health.home.sensors import assess_sensors, read_dead_sensors
from carelens_services.health.home.service import read_home
from carelens_services.health.home.versions import load_baseline
from carelens_services.organisation.alerts.kinds import (
    URGENT_HOME_KINDS,
)
from carelens_services.organisation.alerts.models import Alert
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
)
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.service import request_job
from carelens_services.telemetry.devices.assignments import list_assignments
from carelens_services.telemetry.sensors.service import record_events

WINDOW_US = 3 * DAY_US
_CHECK_INTERVAL_US = 15 * MINUTE_US
# An alert can be rechecked only with the events of this long before it.
_CONTEXT_US = 12 * HOUR_US
_DAY = timedelta(days=1)


def watch_homes(context: JobContext) -> None:
    """Request the scoring job of each home whose next check is due."""
    with context.open_final_scope() as scope:
        due_query = select(HomeState.resident_id).where(
            HomeState.next_check_at <= get_utc_now()
        )
        for resident_id in scope.all(due_query):
            request_job(
                scope, DailyStream.HOME.job, resident_id, start_us=to_us(get_utc_now())
            )


def check_home(context: JobContext) -> None:
    now_us = to_us(get_utc_now())
    with context.open_read_scope() as scope:
        resident = scope.session.get(Resident, context.subject_id)
        if resident is None:
            return
        today = to_local_date(now_us, resident.zone)
        # A hub's clock may run a little ahead.
        home = read_home(scope, resident, now_us - WINDOW_US, now_us + MIN_OUTING_US)
        now_us = max([now_us, *(home.samples.time_us[-1:] + 1).tolist()])
        day, displayed_home = _find_last_event_day(scope, resident, home)
        load_error = None
        try:
            home_baseline, version = _load_baseline(scope, resident, today)
            earlier_limits = _list_earlier_limits(scope, resident, version)
        except InputError as error:
            # Urgent events are still checked, with the default limits.
            home_baseline, version, earlier_limits, load_error = None, None, [], error
        hubs = list_assignments(scope, resident.id, Stream.ROOMS, now_us, now_us + 1)
        dead_sensors = read_dead_sensors(scope, resident, day or today)
        overrides, limits_changed_us = read_overrides(scope, resident)
        previous_state = (
            scope.first(select(HomeState.state).filter_by(resident_id=resident.id))
            or {}
        )
        window = now_us - WINDOW_US, now_us
        observed = list_observed_intervals(scope, resident, *window)
    with context.open_write_scope() as scope:
        records = record_events(scope, resident.id, home.samples)
    limits, *earlier_limits = (
        replace(learned_limits, overrides=overrides)
        for learned_limits in (
            home_baseline.limits if home_baseline else UrgentLimits(),
            *earlier_limits,
        )
    )
    is_observed = bool(observed) and observed[-1][1] == now_us
    occupancy = home.build_timeline(observed[-1][0] if is_observed else now_us, now_us)
    sensors = assess_sensors(records, occupancy, dead_sensors)
    # Like a care visit, a batch that was rejected for its clock restarts the timers,
    # and so does a time without a hub.
    periods, hub_gaps = merge_across_hub_gaps(resident, observed)
    active_home = replace(
        home, visits=sorted([*home.visits, *home.rejected_intervals, *hub_gaps])
    )
    candidates: list[tuple[UrgentEventKind, AlertCandidate]] = []
    urgent_events: list[UrgentEvent] = []
    for start_us, end_us in periods:
        timeline = active_home.build_timeline(start_us, end_us)
        for applied_limits in (limits, *earlier_limits):
            is_current = end_us == now_us and applied_limits is limits
            for event in find_urgent_events(timeline, applied_limits):
                if any(start < event.due_us <= end for start, end in hub_gaps):
                    continue
                urgent_events += [event] if is_current else []
                if event.due_us <= end_us:
                    summary = message_templates.describe_urgent_event(
                        event, home, timeline, sensors
                    )
                    candidates.append(
                        (
                            event.kind,
                            alerts.build_candidate(
                                event,
                                summary,
                                end_us,
                                is_current=is_current,
                                limits_changed_us=limits_changed_us,
                            ),
                        )
                    )
    ongoing = {
        kind: candidate.summary
        for kind, candidate in candidates
        if candidate.is_ongoing
    }

    def is_unknown(time_us: int) -> bool:
        return (
            load_error is not None
            or time_us < max(window[0] + _CONTEXT_US, limits_changed_us)
            or is_departure_day(resident, time_us)
        )

    state = day and HomeStateOut(
        looked_at=from_us(now_us),
        whereabouts=message_templates.describe_whereabouts(
            occupancy, resident.get_status(today)
        ),
        concerns=[
            UrgentEventOut(kind=kind, words=summary)
            for kind, summary in ongoing.items()
        ],
        sensors=sensors,
        limits=message_templates.describe_limits(limits),
        model_version=version,
        **describe_day(displayed_home, day, now_us, home_baseline),
    )
    with context.open_write_scope() as scope:
        counted_events = read_events(home.samples, resident.zone, home.plan)
        last_event_us = int(counted_events.time_us.max(initial=0))
        alerts.report_urgent_events(
            scope, resident, candidates, is_unknown, last_event_us
        )
        alerts.report_sensors(scope, [hub.device_id for hub in hubs], sensors)
        scope.session.execute(delete(HomeState).filter_by(resident_id=resident.id))
        if state:
            scope.add(
                HomeState(
                    resident_id=resident.id,
                    next_check_at=from_us(
                        _compute_next_check_us(occupancy, urgent_events)
                    )
                    if len(home.samples)
                    else None,
                    state={
                        "version": JSON_VERSION,
                        **state.model_dump(mode="json"),
                        "learned_limits": message_templates.describe_learned_limits(
                            limits
                        ),
                        "episodes": merge_episodes(
                            previous_state.get("episodes", []),
                            urgent_events,
                            resident.zone,
                        ),
                    },
                )
            )
    if load_error:
        raise load_error


def _load_baseline(
    scope: TenantSession, resident: Resident, day: date
) -> tuple[HomeBaseline | None, int | None]:
    restarts = list_restarts(scope, resident, DailyStream.HOME)
    return load_baseline(scope, resident, find_baseline_start(restarts, day), day) or (
        None,
        None,
    )


def _list_earlier_limits(
    scope: TenantSession, resident: Resident, current_version: int | None
) -> list[UrgentLimits]:
    """Return the limits under which open alerts began, where they are not today's.

    A newly learned baseline must not withdraw an event that exceeded the old limit.
    """
    query = select(Alert.started_at).filter_by(subject_id=resident.id, closed_at=None)
    limits_by_version = {}
    for started_at in scope.all(query.where(Alert.kind.in_(URGENT_HOME_KINDS))):
        baseline, version = _load_baseline(
            scope, resident, started_at.astimezone(resident.zone).date()
        )
        if version != current_version:
            limits_by_version[version] = baseline.limits if baseline else UrgentLimits()
    return list(limits_by_version.values())


def _find_last_event_day(
    scope: TenantSession, resident: Resident, recent: HomeData
) -> tuple[date | None, HomeData]:
    """Return the last day with events, and the data of that day and the one before."""
    zone = resident.zone
    if len(recent.samples):
        day: date | None = to_local_date(recent.samples.time_us[-1], zone)
    else:
        last = select(func.max(StoredSummary.day))
        day = scope.first(last.filter_by(resident_id=resident.id, stream=Stream.ROOMS))
    if day is None or day == to_local_date(to_us(get_utc_now()), zone):
        return day, recent
    start_us = compute_day_bounds_us(day - _DAY, zone)[0] - LOOK_BACK_US
    return day, read_home(
        scope, resident, start_us, compute_day_bounds_us(day, zone)[1]
    )


def _compute_next_check_us(
    occupancy: OccupancyTimeline, urgent_events: Sequence[UrgentEvent]
) -> int:
    deadlines = [event.due_us for event in urgent_events if event.ended_us is None]
    # An exit becomes an outing only after some silence.
    deadlines += (occupancy.events.time_us[-1:] + MIN_OUTING_US).tolist()
    later = [due_us for due_us in deadlines if due_us > occupancy.end_us]
    return min([occupancy.end_us + _CHECK_INTERVAL_US, *later])
