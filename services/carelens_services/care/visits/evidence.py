"""The sources that support or contradict an attendance, and its grade."""

from collections.abc import Iterable

from carelens.engines.activity.results import Verdict
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.care.visits.schemas import CaregiverEvidence, SourceFinding
from carelens_services.care.visits.states import (
    EvidenceSource,
    Grade,
    SourceResult,
    TaskSelfReport,
)

# One task that was not seen questions that task, not the visit.
_MIN_UNSEEN_TASK_COUNT = 2


def set_finding(
    attendance: Attendance, source: EvidenceSource, finding: SourceFinding | None
) -> None:
    """Store `finding` for `source`. None removes the source."""
    sources = dict(attendance.sources or {})
    if finding:
        sources[source] = finding.model_dump(mode="json")
    else:
        sources.pop(source, None)
    attendance.sources = sources


def list_sources(attendance: Attendance, result: SourceResult) -> list[EvidenceSource]:
    findings = attendance.sources or {}
    return [
        source
        for source in EvidenceSource
        if source in findings and findings[source]["result"] == result
    ]


def check_duration(visit: Visit, attendance: Attendance) -> SourceFinding | None:
    if not (attendance.checked_in_at and attendance.checked_out_at):
        return None
    stay_s = (attendance.checked_out_at - attendance.checked_in_at).total_seconds()
    planned_s = (visit.ends_at - visit.starts_at).total_seconds()
    is_short = 100 * stay_s < attendance.min_stay_percent * planned_s
    return SourceFinding(
        result=SourceResult.CONTRADICTS if is_short else SourceResult.SUPPORTS,
        detail=f"Stayed {stay_s // 60:.0f} of {planned_s / 60:.0f} planned minutes.",
    )


def check_wearable(visit: Visit, evidence: CaregiverEvidence) -> SourceFinding | None:
    """Compare one caregiver's recording with the visit's verdicts."""
    if evidence.has_repeated_data:
        return SourceFinding(
            result=SourceResult.INCONCLUSIVE,
            detail="Its data repeats itself or another recording. "
            "A device or upload fault can cause this.",
        )
    if not (evidence.model_id and evidence.covered_share):
        return None
    judged_tasks = [task for task in visit.tasks if task.verdict]
    labels = {span.label for span in evidence.timeline}
    if any(
        task.verdict is Verdict.CONFIRMED and task.task in labels
        for task in judged_tasks
    ):
        return SourceFinding(
            result=SourceResult.SUPPORTS, detail="It recorded planned care."
        )
    if len(judged_tasks) >= _MIN_UNSEEN_TASK_COUNT and all(
        task.verdict is Verdict.NOT_SEEN and task.mark is TaskSelfReport.DONE
        for task in judged_tasks
    ):
        return SourceFinding(
            result=SourceResult.CONTRADICTS,
            detail="A complete recording shows none of the ticked tasks.",
        )
    return SourceFinding(
        result=SourceResult.INCONCLUSIVE, detail="It confirmed no planned task."
    )


def compute_grade(attendance: Attendance) -> Grade | None:
    """Grade the attendance.

    The duration comes from the caregiver's own taps, so alone it is not support.
    """
    if attendance.checked_in_at is None:
        return None
    if list_sources(attendance, SourceResult.CONTRADICTS):
        return Grade.CONTRADICTED
    supporting_sources = set(list_sources(attendance, SourceResult.SUPPORTS))
    is_supported = supporting_sources - {EvidenceSource.DURATION}
    return Grade.SUPPORTED if is_supported else Grade.UNVERIFIED


def combine_grades(grades: Iterable[Grade | None]) -> Grade | None:
    """Return CONTRADICTED if any grade is, and otherwise the strongest grade."""
    distinct_grades = set(grades)
    precedence = (Grade.CONTRADICTED, Grade.SUPPORTED, Grade.UNVERIFIED)
    return next((grade for grade in precedence if grade in distinct_grades), None)
