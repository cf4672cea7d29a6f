"""The rule that attributes a visit's task outcomes to one of its caregivers."""

from carelens_services.care.visits.models import Attendance, Visit, VisitTask
from carelens_services.care.visits.states import Ruling, TaskOutcome


def attribute_outcome(
    outcome: TaskOutcome,
    *,
    has_attended: bool,
    has_anyone_attended: bool,
    ruling: Ruling | None,
) -> TaskOutcome:
    """Return the outcome for one caregiver, who is never credited while absent."""
    if has_attended or outcome is TaskOutcome.PENDING:
        return outcome
    if ruling is Ruling.EXCUSED:
        return TaskOutcome.EXCUSED
    if not has_anyone_attended:
        return outcome
    return TaskOutcome.NOT_DONE if ruling is Ruling.MISSED else TaskOutcome.IN_REVIEW


def get_caregiver_outcome(
    visit: Visit, attendance: Attendance, task: VisitTask
) -> TaskOutcome:
    return attribute_outcome(
        task.outcome,
        has_attended=attendance.checked_in_at is not None,
        has_anyone_attended=bool(visit.present),
        ruling=attendance.ruling,
    )
