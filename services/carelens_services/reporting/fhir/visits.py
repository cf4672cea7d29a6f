"""Visits as Encounters, and their tasks as Tasks."""

from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo

from carelens_services.care.visits.models import Attendance, Visit, VisitTask
from carelens_services.care.visits.states import (
    COMPLETED_OUTCOMES,
    FAILED_OUTCOMES,
    Ruling,
    Stage,
    TaskOutcome,
)
from carelens_services.reporting.fhir.elements import (
    Json,
    build_annotations,
    build_carelens_system_urn,
    build_concept,
    build_hl7_system_url,
    build_identifiers,
    build_reference,
    build_resource,
    derive_id,
)

_HOME_HEALTH = {
    "system": build_hl7_system_url("v3-ActCode"),
    "code": "HH",
    "display": "home health",
}
_ENCOUNTER_STATUS = {
    Stage.PLANNED: "planned",
    Stage.OVERDUE: "planned",
    Stage.UNDER_WAY: "in-progress",
    Stage.CHECKING: "finished",
    Stage.OVER: "finished",
    Stage.CANCELLED: "cancelled",
}
# Unlisted outcomes map to on-hold: only a coordinator's decision makes a task fail.
_TASK_STATUS = {
    TaskOutcome.PENDING: "requested",
    **dict.fromkeys(COMPLETED_OUTCOMES, "completed"),
    **dict.fromkeys(FAILED_OUTCOMES, "failed"),
    **dict.fromkeys(
        (
            TaskOutcome.DECLINED,
            TaskOutcome.NOT_NEEDED,
            TaskOutcome.BY_COLLEAGUE,
            TaskOutcome.EXCUSED,
        ),
        "cancelled",
    ),
}


def iter_visit_resources(visit: Visit) -> Iterator[Json]:
    yield _build_encounter(visit)
    yield from (_build_task(visit, task) for task in visit.tasks)


def _build_encounter(visit: Visit) -> Json:
    zone = visit.resident.zone
    planned_period = _build_period(visit.starts_at, visit.ends_at, zone)
    fields = {
        "extension": [
            {"url": build_carelens_system_urn("visit-grade"), "valueCode": visit.grade}
        ]
        if visit.grade
        else None,
        "identifier": build_identifiers({"roster-visit": visit.external_id}) or None,
        "status": _get_encounter_status(visit),
        "class": _HOME_HEALTH,
        "subject": build_reference(visit.resident_id),
        "participant": [
            {
                "individual": build_reference(attendance.caregiver_id),
                "period": _build_attended_period([attendance], zone),
            }
            for attendance in visit.present or visit.attendances
        ],
        "period": _build_attended_period(visit.present, zone) or planned_period,
        "location": [{"location": {"display": visit.place}}],
    }
    return build_resource("Encounter", visit.id, fields)


def _get_encounter_status(visit: Visit) -> str:
    if visit.stage is not Stage.OVER or visit.present:
        return _ENCOUNTER_STATUS[visit.stage]
    rulings = {attendance.ruling for attendance in visit.attendances} or {visit.ruling}
    return "cancelled" if rulings <= {Ruling.MISSED, Ruling.EXCUSED} else "unknown"


def _build_attended_period(
    attendances: Sequence[Attendance], zone: tzinfo
) -> Json | None:
    """Return the period of `attendances`.

    It has no end until every caregiver has checked out.
    """
    starts = [
        attendance.checked_in_at
        for attendance in attendances
        if attendance.checked_in_at
    ]
    ends = [
        attendance.checked_out_at
        for attendance in attendances
        if attendance.checked_out_at
    ]
    if not starts:
        return None
    return _build_period(
        min(starts), max(ends) if len(ends) == len(starts) else None, zone
    )


def _build_period(start: datetime, end: datetime | None, zone: tzinfo) -> Json:
    return {"start": start.astimezone(zone), "end": end and end.astimezone(zone)}


def _build_task(visit: Visit, task: VisitTask) -> Json:
    status = _TASK_STATUS.get(task.outcome, "on-hold")
    attendances = visit.present or visit.attendances
    outcome_text = task.outcome.replace("_", " ").capitalize()
    fields = {
        "status": "cancelled" if visit.cancellation else status,
        "businessStatus": None
        if visit.cancellation
        else build_concept(
            build_carelens_system_urn("task-outcome"), task.outcome, outcome_text
        ),
        "intent": "order",
        "code": build_concept(build_carelens_system_urn("task"), task.task, task.name),
        "for": build_reference(visit.resident_id),
        "encounter": build_reference(visit.id),
        "owner": build_reference(attendances[0].caregiver_id)
        if len(attendances) == 1
        else None,
        # The explanation of any other outcome may be adverse, or may have been
        # overruled.
        "note": build_annotations(task.explanation)
        if task.outcome is TaskOutcome.CONFIRMED
        else None,
    }
    return build_resource("Task", derive_id(visit.id, task.task), fields)
