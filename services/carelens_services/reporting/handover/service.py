"""Builds a resident's handover from stored results and records."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import groupby

from sqlalchemy import select

from carelens.core.clock import compute_day_bounds_us, from_us, get_utc_now
from carelens.core.levels import Level
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.health.assessments.records import read_records
from carelens_services.health.assessments.service import (
    list_resident_assessments,
    serialize_assessment,
)
from carelens_services.health.checks.concerns import list_concerns
from carelens_services.health.days.marks import get_day_labels
from carelens_services.health.days.results import (
    find_scored_range,
    get_last_closed_day,
    list_day_results,
)
from carelens_services.health.days.streams import DailyStream
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.alerts.models import Alert
from carelens_services.organisation.alerts.service import (
    list_open_alerts,
    match_audience,
)
from carelens_services.organisation.alerts.team import Team
from carelens_services.organisation.notes.models import ResidentNote
from carelens_services.organisation.notes.schemas import NoteOut
from carelens_services.organisation.notes.service import build_note_listing
from carelens_services.organisation.people.models import Resident
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.schemas import NamedRef
from carelens_services.reporting.handover.schemas import (
    EventCategory,
    Handover,
    TimelineEvent,
)
from carelens_services.reporting.today.evidence import serialize_case_alert
from carelens_services.reporting.today.priorities import compute_statuses

TIMELINE_DURATION = timedelta(weeks=6)
RECENT_DURATION = timedelta(days=7)
_DAILY_CATEGORIES = {
    DailyStream.WEAKNESS: EventCategory.WEAKNESS,
    DailyStream.HOME: EventCategory.HOME,
}


def build_handover(
    scope: UserSession, resident: Resident, until: date | None
) -> Handover:
    """Return the six weeks up to `until`, or up to today."""
    today = get_local_today(resident)
    last_day = min(until or today, today)
    first_day = last_day - TIMELINE_DURATION
    notes = _list_notes(scope, resident, first_day, last_day)
    events = list(_iter_care_events(scope, resident, notes, first_day, last_day))
    if is_clinician := scope.user.may_act_as(Role.CLINICIAN):
        events += _iter_results(scope, resident, first_day, last_day)
        events += _iter_clinical_records(scope, resident)
    events = [event for event in events if first_day <= event.day <= last_day]
    events.sort(key=lambda event: list(EventCategory).index(event.category))
    recent_events = [
        event
        for event in events
        if event.day > last_day - RECENT_DURATION and not _is_routine(event)
    ]
    team = Team(scope)
    closed_alerts = select(Alert).where(
        Alert.subject_id == resident.id,
        match_audience(scope),
        Alert.closed_at > get_utc_now() - RECENT_DURATION,
    )
    return Handover(
        resident=NamedRef.model_validate(resident),
        first_day=first_day,
        last_day=last_day,
        status=compute_statuses(scope, [resident])[0] if is_clinician else None,
        alerts=[
            serialize_case_alert(alert, team)
            for alert in list_open_alerts(scope, resident.id)
        ],
        closed_alerts=[
            serialize_case_alert(alert, team)
            for alert in scope.all(closed_alerts.order_by(Alert.closed_at.desc()))
        ],
        events=events,
        recent_events=sorted(recent_events, key=lambda event: event.day, reverse=True),
        notes=[NoteOut.model_validate(note) for note in notes],
    )


def _list_notes(
    scope: UserSession, resident: Resident, first_day: date, last_day: date
) -> Sequence[ResidentNote]:
    start = from_us(compute_day_bounds_us(first_day, resident.zone)[0])
    end = from_us(compute_day_bounds_us(last_day, resident.zone)[1])
    notes = build_note_listing(scope, resident).query.where(
        ResidentNote.created_at.between(start, end)
    )
    return scope.all(notes.order_by(ResidentNote.created_at.desc()))


def _is_routine(event: TimelineEvent) -> bool:
    if event.category in _DAILY_CATEGORIES.values():
        return event.level is Level.NORMAL
    return event.category in (EventCategory.VISITS, EventCategory.NOTES)


def _iter_care_events(
    scope: TenantSession,
    resident: Resident,
    notes: Sequence[ResidentNote],
    first_day: date,
    last_day: date,
) -> Iterator[TimelineEvent]:
    """Yield events for visits, notes and status changes.

    Visit events have no result, because clinicians must not see caregiver performance.
    """
    attended_days = select(Visit.day).where(
        Visit.resident_id == resident.id,
        Visit.day.between(first_day, last_day),
        Visit.attendances.any(Attendance.checked_in_at.is_not(None)),
    )
    for day in scope.all(attended_days.distinct()):
        yield TimelineEvent(category=EventCategory.VISITS, day=day, text="Care visit")
    for note in notes:
        day = note.created_at.astimezone(resident.zone).date()
        yield TimelineEvent(category=EventCategory.NOTES, day=day, text=note.text)
    for change in resident.status_changes:
        yield TimelineEvent(
            category=EventCategory.WHEREABOUTS,
            day=change.since,
            text=change.status.capitalize(),
        )


def _iter_results(
    scope: TenantSession, resident: Resident, first_day: date, last_day: date
) -> Iterator[TimelineEvent]:
    for daily_stream, category in _DAILY_CATEGORIES.items():
        if scored_range := find_scored_range(scope, resident, daily_stream):
            bounds = (
                max(first_day, scored_range[0]),
                min(last_day, get_last_closed_day(resident)),
            )
            for result in list_day_results(scope, resident, daily_stream, *bounds):
                text = "; ".join(result.reasons[:2]) or "As usual"
                yield TimelineEvent(
                    category=category,
                    day=result.day,
                    text=text[0].upper() + text[1:],
                    level=result.level,
                )
    since = from_us(compute_day_bounds_us(first_day, resident.zone)[0])
    for concern in list_concerns(scope, resident.id, since):
        level = Level.NORMAL if concern.is_as_usual else Level.WATCH
        yield TimelineEvent(
            category=EventCategory.CONCERNS,
            day=concern.observed_at.astimezone(resident.zone).date(),
            text=f"By a caregiver: {concern.summary}. {concern.note}".strip(),
            level=Level.ALERT if concern.has_fallen else level,
        )
    for day, label in get_day_labels(scope, resident, first_day, last_day).items():
        yield TimelineEvent(
            category=EventCategory.MARKS,
            day=day,
            text=f"Marked {label}",
            figure=label[0].upper(),
        )
    for assessment in map(
        serialize_assessment, list_resident_assessments(scope, resident.id)
    ):
        if assessment.review:
            yield TimelineEvent(
                category=EventCategory.MOBILITY,
                day=assessment.recorded_at.astimezone(resident.zone).date(),
                text=assessment.review.summary,
                level=assessment.review.level,
            )


def _iter_clinical_records(
    scope: TenantSession, resident: Resident
) -> Iterator[TimelineEvent]:
    records = read_records(scope, resident.id)
    for day, group in groupby(records.ratings, key=lambda rating: rating.day):
        ratings = list(group)
        yield TimelineEvent(
            category=EventCategory.ECOG,
            day=day,
            text=", ".join(
                f"{rating.grade} by the {rating.rater}" for rating in ratings
            ),
            figure=str(max(rating.grade for rating in ratings)),
        )
    for weight in records.weights:
        yield TimelineEvent(
            category=EventCategory.WEIGHT,
            day=weight.day,
            text=f"{weight.weight_kg:g} kg",
            figure=f"{weight.weight_kg:.0f}",
        )
    for visit in records.hospital_visits:
        yield TimelineEvent(
            category=EventCategory.HOSPITAL,
            day=visit.day,
            text=visit.reason or "Hospital visit",
        )
    for cycle in records.therapy_cycles:
        yield TimelineEvent(
            category=EventCategory.THERAPY, day=cycle.day, text=f"{cycle.therapy} began"
        )
