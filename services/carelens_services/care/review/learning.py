"""Turns a coordinator's decision on an uncertain task into training labels."""

from sqlalchemy import delete

from carelens.engines.activity.feedback import select_task_spans
from carelens.engines.activity.results import Verdict
from carelens_services.care.policy.schemas import Reason
from carelens_services.care.recognition.model_selection import request_training
from carelens_services.care.review.schemas import TaskDecision
from carelens_services.care.visits.models import Audit, Visit, VisitTask
from carelens_services.care.visits.schemas import AuditResult
from carelens_services.care.visits.states import Ruling
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.telemetry.labels.models import Label, LabelKind, LabelSource
from carelens_services.telemetry.labels.service import add_label

# With any other reason, the decision may rest on the caregiver's word alone.
_INDEPENDENT_REASONS = (Reason.EVIDENCE_REVIEWED, Reason.RESIDENT_OR_FAMILY_CONFIRMED)


def update_detected_labels(
    scope: UserSession, visit: Visit, task: VisitTask, decision: TaskDecision
) -> list[str]:
    """Label the time in which `task` was detected if `decision` upholds it.

    An earlier decision's labels are removed. Return the effects for the history.
    """
    if visit.audit_id is None:
        return []
    result = AuditResult.model_validate(scope.get(Audit, visit.audit_id).result)
    is_upheld = (
        task.verdict is Verdict.UNCERTAIN
        and decision.ruling is Ruling.DONE
        and decision.reason in _INDEPENDENT_REASONS
        and not decision.stretch_starts_at
    )
    removed_count = added_count = 0
    for evidence in result.witnesses:
        for start_us, end_us in evidence.windows:
            deletion = (
                delete(Label)
                .filter_by(person_id=evidence.caregiver_id, value=task.task)
                .where(Label.source == LabelSource.DETECTED)
                .where(Label.start_us < end_us, Label.end_us > start_us)
            )
            removed_count += len(
                scope.session.scalars(deletion.returning(Label.id)).all()
            )
        if is_upheld:
            for span in select_task_spans(
                evidence.timeline, task.task, task.min_seconds
            ):
                add_label(
                    scope,
                    evidence.caregiver_id,
                    LabelKind.ACTIVITY,
                    span,
                    LabelSource.DETECTED,
                )
                added_count += 1
    if not (removed_count or added_count):
        return []
    request_training(scope)
    verb = "learns" if added_count else "no longer learns"
    return [f"The model {verb} from the time in which it saw this task."]
