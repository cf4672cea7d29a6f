"""Coordinators' decisions and caregivers' disputes.

A model's verdict is only advisory.
"""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from carelens.core.clock import to_us
from carelens.core.errors import InputError
from carelens_services.care.policy.schemas import Reason
from carelens_services.care.policy.service import validate_reason
from carelens_services.care.recognition.enrolment import label_interval
from carelens_services.care.review.learning import update_detected_labels
from carelens_services.care.review.schemas import (
    AttendanceDecision,
    Decision,
    Dispute,
    TaskDecision,
    UnassignedVisitDecision,
)
from carelens_services.care.visits.attendance import set_attendance_times, undo_check_in
from carelens_services.care.visits.evidence import list_sources
from carelens_services.care.visits.models import (
    Attendance,
    ReviewEntry,
    Visit,
    VisitTask,
)
from carelens_services.care.visits.service import check_unlocked
from carelens_services.care.visits.states import ReviewFlag, Ruling, SourceResult, Stage
from carelens_services.care.visits.status import (
    build_evidence_key,
    find_attendance_faults,
    list_review_entries,
)
from carelens_services.care.visits.visibility import get_visit_task
from carelens_services.care.visits.windows import compute_attendance_window
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.platform.errors import ConflictError, ForbiddenError
from carelens_services.platform.schemas import to_utc
from carelens_services.telemetry.labels.models import LabelSource

# With one of these flags, a caregiver who has checked in can be ruled to have missed.
_DOUBTFUL_PRESENCE_FLAGS = {
    ReviewFlag.CONTRADICTED,
    ReviewFlag.DELAYED_TAPS,
    ReviewFlag.REPEATED_DATA,
    ReviewFlag.TWO_HOMES,
}


def decide_task(
    scope: UserSession, visit: Visit, task: VisitTask, decision: TaskDecision
) -> None:
    _check_decidable(scope, visit, decision, is_open=task.concern is not None)
    _check_visit_over(visit)
    has_interval = decision.stretch_starts_at or decision.stretch_ends_at
    effects = [_label_interval(scope, visit, task, decision)] if has_interval else []
    effects += update_detected_labels(scope, visit, task, decision)
    _record_entry(
        scope, visit, task, decision.ruling, decision.reason, decision.note, effects
    )


def decide_attendance(
    scope: UserSession,
    visit: Visit,
    attendance: Attendance,
    decision: AttendanceDecision,
) -> None:
    _check_decidable(scope, visit, decision, is_open=bool(attendance.concerns))
    if decision.ruling is Ruling.MISTAKEN:
        effects = _undo_check_in(scope, visit, attendance)
        _record_entry(
            scope,
            visit,
            attendance,
            Ruling.MISTAKEN,
            decision.reason,
            decision.note,
            effects,
        )
        return
    has_times = decision.checked_in_at or decision.checked_out_at
    effects = [_correct_times(scope, visit, attendance, decision)] if has_times else []
    ruling = decision.ruling
    if ruling is Ruling.MISSED and attendance.checked_in_at:
        if has_times or not _DOUBTFUL_PRESENCE_FLAGS & {*attendance.concerns}:
            message = "they have checked in; if that was a mistake, decide so first"
            raise InputError(message, field="ruling")
        effects = _undo_check_in(scope, visit, attendance)
    if attendance.checked_in_at is None and ruling in (Ruling.ATTENDED, Ruling.LATE):
        raise InputError("is needed to record that they came", field="checked_in_at")
    if ReviewFlag.NO_CHECK_OUT in find_attendance_faults(visit, attendance):
        raise InputError("is needed, since they gave none", field="checked_out_at")
    if not (attendance.checked_in_at or find_attendance_faults(visit, attendance)):
        raise ConflictError("This visit is not over yet. Cancel or reassign it.")
    _record_entry(
        scope, visit, attendance, ruling, decision.reason, decision.note, effects
    )


def decide_unassigned_visit(
    scope: UserSession, visit: Visit, decision: UnassignedVisitDecision
) -> None:
    _check_decidable(scope, visit, decision, is_open=False)
    _check_visit_over(visit)
    if visit.attendances:
        raise ConflictError("This visit has a caregiver. Decide on their attendance.")
    _record_entry(scope, visit, None, decision.ruling, decision.reason, decision.note)


def accept_unverified_tasks(scope: UserSession, visit_ids: Sequence[UUID]) -> int:
    """Rule as done each task flagged UNVERIFIED on these visits, and return the count.

    Other flags, sampled tasks and the user's own visits are skipped.
    """
    accepted_count = 0
    for visit_id in sorted(set(visit_ids)):
        visit = scope.get(Visit, visit_id, lock=True)
        for task in [] if _is_own_visit(scope, visit) else visit.tasks:
            if task.concern is ReviewFlag.UNVERIFIED and not task.is_sampled:
                _record_entry(
                    scope, visit, task, Ruling.DONE, Reason.CAREGIVER_CONFIRMED
                )
                accepted_count += 1
    return accepted_count


def record_dispute(
    scope: UserSession, visit: Visit, attendance: Attendance, body: Dispute
) -> None:
    """Record a dispute.

    It is also allowed after approval, when the decision on it becomes an amendment.
    """
    _check_visit_over(visit)
    subject = get_visit_task(visit, body.task) if body.task else attendance
    if (entries := list_review_entries(visit, subject)) and entries[-1].ruling is None:
        raise ConflictError("This is disputed already, and waits for a coordinator.")
    _record_entry(scope, visit, subject, None, None, body.note)


def _check_visit_over(visit: Visit) -> None:
    if visit.stage is not Stage.OVER:
        raise ConflictError("This visit has no result yet.")


def _is_own_visit(scope: UserSession, visit: Visit) -> bool:
    return any(
        attendance.caregiver.user_id == scope.user.id
        for attendance in visit.attendances
    )


def _check_decidable(
    scope: UserSession, visit: Visit, decision: Decision, *, is_open: bool
) -> None:
    if _is_own_visit(scope, visit):
        raise ForbiddenError("Another coordinator must decide on your own visit.")
    if not is_open:
        check_unlocked(visit)
    if decision.audit_id not in (None, visit.audit_id):
        raise ConflictError("New data has changed this result. Reload and look again.")
    validate_reason(scope, decision.reason)
    if decision.reason == Reason.OTHER and not decision.note:
        raise InputError("is needed when the reason is other", field="note")


def _undo_check_in(
    scope: UserSession, visit: Visit, attendance: Attendance
) -> list[str]:
    """Remove the times, and return the effects that keep them on record."""
    check_unlocked(visit)
    if attendance.checked_in_at is None:
        raise ConflictError("They have not checked in.")
    previous_times = _format_interval(
        visit, attendance.checked_in_at, attendance.checked_out_at
    )
    effects = [f"Times taken away; were {previous_times}."]
    if sources := list_sources(attendance, SourceResult.CONTRADICTS):
        effects.append(f"Contradicted by: {', '.join(sources).replace('_', ' ')}.")
    undo_check_in(scope, visit, attendance)
    return effects


def _correct_times(
    scope: UserSession,
    visit: Visit,
    attendance: Attendance,
    decision: AttendanceDecision,
) -> str:
    zone = visit.resident.zone
    previous_times = attendance.checked_in_at, attendance.checked_out_at
    new_times = decision.checked_in_at, decision.checked_out_at
    start, end = (
        to_utc(new_time, zone) if new_time else old_time
        for new_time, old_time in zip(new_times, previous_times, strict=True)
    )
    if start is None:
        raise InputError("is needed with a check-out", field="checked_in_at")
    set_attendance_times(scope, visit, attendance, start, end)
    attendance.times_corrected = True
    return (
        f"Times set to {_format_interval(visit, start, end)}; were "
        f"{_format_interval(visit, *previous_times)}."
    )


def _label_interval(
    scope: UserSession, visit: Visit, task: VisitTask, decision: TaskDecision
) -> str:
    if not (decision.stretch_starts_at and decision.stretch_ends_at):
        raise InputError("a stretch needs a start and an end", field="stretch_ends_at")
    was_done = decision.ruling in (Ruling.DONE, Ruling.PARTLY_DONE)
    if not (label := decision.stretch_task or (task.task if was_done else None)):
        raise InputError("say what they were doing then", field="stretch_task")
    caregiver_id = decision.stretch_caregiver_id
    attendances = [
        attendance
        for attendance in visit.present
        if caregiver_id in (None, attendance.caregiver_id)
    ]
    if len(attendances) != 1:
        raise InputError("name one who checked in", field="stretch_caregiver_id")
    start = to_utc(decision.stretch_starts_at, visit.resident.zone)
    end = to_utc(decision.stretch_ends_at, visit.resident.zone)
    intervals_us = compute_attendance_window(scope, attendances[0]).intervals_us
    if not any(
        first_us <= to_us(start) and to_us(end) <= last_us
        for first_us, last_us in intervals_us
    ):
        message = "must lie within their time on this visit"
        raise InputError(message, field="stretch_starts_at")
    label_interval(
        scope, attendances[0].caregiver_id, label, start, end, LabelSource.REVIEW
    )
    return (
        f"Labelled {_format_interval(visit, start, end)} as {label.replace('_', ' ')}."
    )


def _format_interval(visit: Visit, start: datetime | None, end: datetime | None) -> str:
    return " to ".join(
        f"{timestamp.astimezone(visit.resident.zone):%d %b %H:%M:%S}"
        if timestamp
        else "none"
        for timestamp in (start, end)
    )


def _record_entry(
    scope: UserSession,
    visit: Visit,
    subject: Attendance | VisitTask | None,
    ruling: Ruling | None,
    reason: str | None,
    note: str = "",
    effects: Sequence[str] = (),
) -> None:
    entry = ReviewEntry(
        organisation_id=visit.organisation_id,
        audit_id=visit.audit_id,
        task=subject.task if isinstance(subject, VisitTask) else None,
        caregiver_id=subject.caregiver_id if isinstance(subject, Attendance) else None,
        cited=build_evidence_key(visit, subject) if subject else "",
        ruling=ruling,
        reason=reason,
        note=note,
        effects=list(effects),
        is_amendment=visit.period_id is not None,
        user_id=scope.user.id,
    )
    visit.statements.append(entry)
