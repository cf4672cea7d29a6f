"""The rules that derive a visit's status from client events, verdicts and decisions."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import flag_dirty

from carelens.core.clock import get_utc_now
from carelens.engines.activity.results import Verdict
from carelens_services.care.visits import evidence
from carelens_services.care.visits.models import (
    LATE_THRESHOLD,
    Attendance,
    ReviewEntry,
    Visit,
    VisitTask,
)
from carelens_services.care.visits.states import (
    EvidenceSource,
    ReviewFlag,
    ReviewQueue,
    Ruling,
    SourceResult,
    Stage,
    TaskOutcome,
    TaskSelfReport,
)
from carelens_services.care.visits.taps import list_effective_taps
from carelens_services.platform.database.tenancy import TenantSession

# Cover needs time to travel, so it is not late until this long after its assignment.
COVER_TRAVEL_TIME = timedelta(hours=1)
EARLY_THRESHOLD = timedelta(hours=1)
_ADVERSE_VERDICTS = (Verdict.SHORT, Verdict.NOT_SEEN)
# Unless it is ticked as done, these outcomes do not show that a task was given.
_UNDONE_OUTCOMES = (
    TaskOutcome.NOT_TICKED,
    TaskOutcome.SELF_REPORTED,
    TaskOutcome.DECLINED,
    TaskOutcome.NOT_NEEDED,
    TaskOutcome.BY_COLLEAGUE,
    TaskOutcome.UNCERTAIN,
    TaskOutcome.NO_DATA,
)


def recompute_changed_visits(session: Session, *_: object) -> None:
    """Recompute the status of each visit that this flush changes.

    This `before_flush` hook is the only caller of the rules below.
    """
    visits: dict[Visit, None] = {}
    for row in (*session.new, *session.dirty):
        if isinstance(row, Visit):
            visits[row] = None
        elif isinstance(row, Attendance | VisitTask | ReviewEntry) and row.visit_id:
            visits[session.get_one(Visit, row.visit_id)] = None
    for visit in visits:
        _recompute_visit_status(visit)


def apply_current_time(scope: TenantSession, visits: Iterable[Visit]) -> None:
    """Recompute visits that have not changed, but whose status depends on the clock."""
    for visit in visits:
        flag_dirty(visit)
    scope.session.flush()


def _recompute_visit_status(visit: Visit) -> None:
    current_time = get_utc_now()
    visit.stage = _compute_stage(visit, current_time)
    for attendance in visit.attendances:
        _recompute_attendance_status(visit, attendance)
    visit.grade = evidence.combine_grades(
        attendance.grade for attendance in visit.attendances
    )
    visit.needs_caregiver = bool(visit.vacancy_count) or not visit.attendances
    visit.ruling = None if visit.attendances else _find_unassigned_ruling(visit)
    for task in visit.tasks:
        _recompute_task_status(visit, task)
    visit.outcomes = " ".join(f"{task.task}:{task.outcome}" for task in visit.tasks)
    flags = {task.concern for task in visit.tasks if task.concern}
    flags.update(
        flag for attendance in visit.attendances for flag in attendance.concerns
    )
    if visit.stage is Stage.OVER and not (visit.attendances or visit.ruling):
        flags.add(ReviewFlag.MISSED)
    if flags - {ReviewFlag.UNVERIFIED}:
        visit.review = ReviewQueue.QUEUE
    else:
        visit.review = ReviewQueue.LOWER if flags else ReviewQueue.NONE
    transition_times = [visit.starts_at + LATE_THRESHOLD, visit.ends_at]
    transition_times += [
        attendance.ends_at for attendance in visit.attendances if attendance.ends_at
    ]
    future_times = [
        timestamp
        for timestamp in transition_times
        if timestamp > current_time and not visit.cancellation
    ]
    visit.next_refresh_at = min(future_times, default=None)


def find_attendance_faults(visit: Visit, attendance: Attendance) -> list[ReviewFlag]:
    """Return the faults in the attendance, regardless of any decision."""
    taps = list_effective_taps(attendance)
    tap_faults = {
        ReviewFlag.DELAYED_TAPS: any(tap.is_delayed for tap in taps),
        ReviewFlag.UNAPPLIED_TAPS: any(not tap.is_applied for tap in taps),
    }
    if visit.cancellation:
        faults = {}
    elif attendance.checked_in_at is None:
        faults = {ReviewFlag.MISSED: visit.ends_at <= get_utc_now()}
    else:
        is_auto_checked_out = bool(
            attendance.auto_check_out_at
            and attendance.auto_check_out_at <= get_utc_now()
        )
        faults = {
            ReviewFlag.LATE: _is_late(visit, attendance),
            ReviewFlag.EARLY: attendance.checked_in_at
            < visit.starts_at - EARLY_THRESHOLD,
            ReviewFlag.NO_CHECK_OUT: is_auto_checked_out
            and not attendance.checked_out_at,
            ReviewFlag.LATE_CHECK_OUT: attendance.overran,
            ReviewFlag.SHORT_STAY: _is_short(visit, attendance),
            ReviewFlag.CONTRADICTED: bool(_list_contradictions(attendance)),
            ReviewFlag.TWO_HOMES: attendance.overlaps_other_home,
            ReviewFlag.REPEATED_DATA: attendance.has_repeated_data,
            ReviewFlag.AUDIT_FAILED: visit.has_audit_failed and not visit.audit_id,
        }
    return [fault for fault, applies in (faults | tap_faults).items() if applies]


def build_evidence_key(visit: Visit, subject: Attendance | VisitTask) -> str:
    """Return a key for the current evidence on `subject`.

    A decision is valid while this key is unchanged.
    """
    if isinstance(subject, VisitTask):
        return "+".join(filter(None, [subject.verdict, subject.mark]))
    questioned_taps = [
        tap.kind
        for tap in list_effective_taps(subject)
        if tap.is_delayed or not tap.is_applied
    ]
    faults = find_attendance_faults(visit, subject)
    key_parts = [*faults, *_list_contradictions(subject), *questioned_taps]
    return "+".join(key_parts)


def _is_late(visit: Visit, attendance: Attendance) -> bool:
    deadline = visit.starts_at + LATE_THRESHOLD
    if attendance.assigned_at:
        deadline = max(deadline, attendance.assigned_at + COVER_TRAVEL_TIME)
    return bool(attendance.checked_in_at and attendance.checked_in_at > deadline)


def _is_short(visit: Visit, attendance: Attendance) -> bool:
    finding = evidence.check_duration(visit, attendance)
    return finding is not None and finding.result is SourceResult.CONTRADICTS


def _list_contradictions(attendance: Attendance) -> list[EvidenceSource]:
    """Return the contradicting sources except the duration, which has its own flag."""
    sources = evidence.list_sources(attendance, SourceResult.CONTRADICTS)
    return [source for source in sources if source is not EvidenceSource.DURATION]


def _find_unassigned_ruling(visit: Visit) -> Ruling | None:
    rulings = [
        entry.ruling
        for entry in visit.statements
        if not (entry.task or entry.caregiver_id)
    ]
    return rulings[-1] if rulings else None


def list_review_entries(
    visit: Visit, subject: Attendance | VisitTask
) -> Sequence[ReviewEntry]:
    if isinstance(subject, VisitTask):
        return [entry for entry in visit.statements if entry.task == subject.task]
    return [
        entry
        for entry in visit.statements
        if entry.caregiver_id == subject.caregiver_id
    ]


def _compute_stage(visit: Visit, current_time: datetime) -> Stage:
    if visit.cancellation:
        return Stage.CANCELLED
    if any(
        attendance.auto_check_out_at and attendance.auto_check_out_at > current_time
        for attendance in visit.present
    ):
        return Stage.UNDER_WAY
    if visit.present:
        return (
            Stage.OVER if visit.audit_id or visit.has_audit_failed else Stage.CHECKING
        )
    if visit.ends_at <= current_time:
        return Stage.OVER
    return (
        Stage.OVERDUE
        if visit.starts_at + LATE_THRESHOLD <= current_time
        else Stage.PLANNED
    )


def _recompute_attendance_status(visit: Visit, attendance: Attendance) -> None:
    # An approved visit from before durations were checked keeps its exported sources.
    if attendance.min_stay_percent or not visit.period_id:
        duration = evidence.check_duration(visit, attendance)
        evidence.set_finding(attendance, EvidenceSource.DURATION, duration)
    attendance.grade = evidence.compute_grade(attendance)
    attendance.is_late = _is_late(visit, attendance)
    attendance.is_short = _is_short(visit, attendance)
    entries = list_review_entries(visit, attendance)
    flags = find_attendance_faults(visit, attendance)
    ruling = None
    if entries and entries[-1].ruling is Ruling.MISTAKEN:
        pass
    elif entries and entries[-1].ruling is None:
        flags.append(ReviewFlag.DISPUTED)
    elif entries and entries[-1].cited == build_evidence_key(visit, attendance):
        flags, ruling = [], entries[-1].ruling
    elif entries:
        flags.append(ReviewFlag.CHANGED)
    attendance.concerns = flags
    if ruling or not visit.period_id:
        attendance.ruling = ruling


def _recompute_task_status(visit: Visit, task: VisitTask) -> None:
    entries = list_review_entries(visit, task)
    last_entry = entries[-1] if entries else None
    outcome, flag = _compute_default_outcome(visit, task)
    if (
        task.essential
        and outcome in _UNDONE_OUTCOMES
        and task.mark is not TaskSelfReport.DONE
    ):
        flag = ReviewFlag.ESSENTIAL
    is_decided = not visit.present and outcome is not TaskOutcome.IN_REVIEW
    if last_entry and last_entry.ruling is None:
        outcome, flag, is_decided = TaskOutcome.IN_REVIEW, ReviewFlag.DISPUTED, False
    elif (
        last_entry
        and last_entry.ruling
        and last_entry.cited == build_evidence_key(visit, task)
    ):
        outcome, flag, is_decided = TaskOutcome(last_entry.ruling), None, True
    elif (
        last_entry
        and last_entry.ruling is Ruling.DONE
        and task.verdict is Verdict.CONFIRMED
    ):
        flag = ReviewFlag.UNVERIFIED
    elif last_entry:
        outcome, flag, is_decided = TaskOutcome.IN_REVIEW, ReviewFlag.CHANGED, False
    if visit.period_id and not is_decided and outcome is not task.outcome:
        # An approved outcome is kept until a coordinator amends it.
        task.concern = flag if flag is ReviewFlag.DISPUTED else ReviewFlag.CHANGED
    else:
        task.outcome, task.concern = outcome, flag


def _compute_default_outcome(
    visit: Visit, task: VisitTask
) -> tuple[TaskOutcome, ReviewFlag | None]:
    if visit.stage is not Stage.OVER:
        return TaskOutcome.PENDING, None
    if not visit.present:
        rulings = {attendance.ruling for attendance in visit.attendances} or {
            visit.ruling
        }
        if None in rulings:
            return TaskOutcome.IN_REVIEW, None
        return (
            TaskOutcome.NOT_DONE if Ruling.MISSED in rulings else TaskOutcome.EXCUSED
        ), None
    if task.verdict is Verdict.CONFIRMED:
        return TaskOutcome.CONFIRMED, None
    if (
        task.mark
        and task.mark is not TaskSelfReport.DONE
        and _is_excused_by_self_report(visit, task)
    ):
        return TaskOutcome(task.mark), None
    if task.verdict is None:
        return (
            TaskOutcome.SELF_REPORTED if task.mark else TaskOutcome.NOT_TICKED
        ), None
    if task.verdict in _ADVERSE_VERDICTS:
        return TaskOutcome.IN_REVIEW, ReviewFlag(task.verdict)
    return TaskOutcome(task.verdict), ReviewFlag.UNVERIFIED if task.mark else None


def _is_excused_by_self_report(visit: Visit, task: VisitTask) -> bool:
    """Return whether the caregiver's reason for not doing `task` resolves it."""
    if task.mark is TaskSelfReport.BY_COLLEAGUE and len(visit.attendances) > 1:
        # The colleague is on this visit, so their evidence must show the task.
        return False
    if task.verdict in _ADVERSE_VERDICTS and task.marked_at and task.judged_at:
        # The self-report must not postdate the verdict.
        return task.marked_at <= task.judged_at
    return True
