"""Visits as CSV for payroll and payers: a row for each caregiver on each visit."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from carelens_services.care.review.approved_terms import ExportTerms, load_export_terms
from carelens_services.care.review.credit import get_caregiver_outcome
from carelens_services.care.review.schemas import DayRange
from carelens_services.care.visits.evidence import list_sources
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.care.visits.states import (
    COMPLETED_OUTCOMES,
    FAILED_OUTCOMES,
    ReviewQueue,
    SourceResult,
    Stage,
    TaskOutcome,
)
from carelens_services.care.visits.visibility import (
    select_visits_between,
    stream_visits,
)
from carelens_services.platform.database.tenancy import TenantSession

COLUMNS = (
    # The six data elements that visit verification requires; the sixth is start and
    # end.
    *("service", "recipient", "date", "place", "provider", "start", "end"),
    *("minutes", "status", "times_from", "check_in_location", "check_out_location"),
    *("completed", "failed", "neither", "reason_codes", "approved", "amended"),
    *("planned_start", "planned_end", "visit_id", "recipient_id", "provider_id"),
    *("service_codes", "grade", "supported_by", "contradicted_by"),
    *("visit_external_id", "recipient_external_id", "provider_external_id"),
    *("recipient_date_of_birth", "recipient_member_id", "provider_member_id"),
)
_NEUTRAL_OUTCOMES = frozenset(TaskOutcome) - {*COMPLETED_OUTCOMES, *FAILED_OUTCOMES}


def iter_visit_rows(scope: TenantSession, days: DayRange) -> Iterator[list[object]]:
    """Return a row for each attendance in `days`, excluding cancelled visits.

    An unassigned visit has one row, with no provider.
    """
    visit_query = select_visits_between(days.first_day, days.last_day).filter_by(
        cancellation=None
    )
    terms = load_export_terms(scope, days)
    return (
        _build_row(visit, attendance, terms)
        for visit in stream_visits(scope, visit_query)
        for attendance in visit.attendances or [Attendance(ruling=visit.ruling)]
    )


def _get_row_status(visit: Visit, attendance: Attendance) -> str:
    if visit.stage is not Stage.OVER:
        return visit.current_stage
    if visit.review is not ReviewQueue.NONE and not visit.period_id:
        return "in_review"
    return attendance.ruling or ("attended" if attendance.checked_in_at else "expected")


def _build_row(
    visit: Visit, attendance: Attendance, terms: ExportTerms
) -> list[object]:
    zone = terms.get_zone(visit)
    task_outcomes = [
        (task.name, get_caregiver_outcome(visit, attendance, task))
        for task in visit.tasks
    ]

    def format_local_time(timestamp: datetime | None) -> str | None:
        return (
            timestamp.astimezone(zone).isoformat(timespec="seconds")
            if timestamp
            else None
        )

    def format_tasks(outcomes: Collection[TaskOutcome]) -> str:
        return "; ".join(
            f"{name} ({outcome})"
            for name, outcome in task_outcomes
            if outcome in outcomes
        )

    start, end = attendance.checked_in_at, attendance.checked_out_at
    caregiver_ids = (None, attendance.caregiver_id)
    decisions = [
        entry
        for entry in visit.statements
        if entry.reason and entry.caregiver_id in caregiver_ids
    ]
    reason_codes = (
        terms.get_reason_code(visit, str(decision.reason)) for decision in decisions
    )
    return [
        "; ".join(task.name for task in visit.tasks) or "Care visit",
        terms.get_name(visit, visit.resident),
        visit.day,
        visit.place or "Recipient's home",
        terms.get_name(visit, attendance.caregiver)
        if attendance.caregiver_id
        else None,
        format_local_time(start),
        format_local_time(end),
        round((end - start).total_seconds() / 60, 1) if start and end else None,
        _get_row_status(visit, attendance),
        start and _get_time_source(attendance),
        _format_geo_uri(attendance.check_in_place),
        _format_geo_uri(attendance.check_out_place),
        format_tasks(COMPLETED_OUTCOMES),
        format_tasks(FAILED_OUTCOMES),
        format_tasks(_NEUTRAL_OUTCOMES),
        "; ".join(dict.fromkeys(reason_codes)),
        "yes" if visit.period_id else "no",
        "yes" if any(decision.is_amendment for decision in decisions) else "no",
        format_local_time(visit.starts_at),
        format_local_time(visit.ends_at),
        visit.id,
        visit.resident_id,
        attendance.caregiver_id,
        "; ".join(terms.list_service_codes(visit)),
        attendance.grade,
        "; ".join(list_sources(attendance, SourceResult.SUPPORTS)),
        "; ".join(list_sources(attendance, SourceResult.CONTRADICTS)),
        visit.external_id,
        visit.resident.external_id,
        attendance.caregiver_id and attendance.caregiver.external_id,
        visit.resident.date_of_birth,
        visit.resident.member_id,
        attendance.caregiver_id and attendance.caregiver.member_id,
    ]


def _get_time_source(attendance: Attendance) -> str:
    if attendance.times_corrected:
        return "coordinator"
    return "rostering_system" if attendance.is_from_roster else "caregiver"


def _format_geo_uri(position: dict[str, Any] | None) -> str | None:
    """Format `position` as a geo URI.

    A spreadsheet would evaluate a leading minus sign as a formula.
    """
    return f"geo:{position['latitude']},{position['longitude']}" if position else None
