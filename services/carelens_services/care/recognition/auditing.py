"""Audits one visit: the caregivers' samples against its planned tasks."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from cachetools import LRUCache, cached

from carelens.core.clock import get_utc_now, to_us
from carelens.core.samples import Samples
from carelens.core.streams import Handedness, Placement, Stream
from carelens.engines.activity.audit import Evidence, collect_evidence, compute_verdicts
from carelens.engines.activity.model import ActivityModel
from carelens.engines.activity.results import Verdict
from carelens.engines.activity.tracks import format_device_name
from carelens_services.care.recognition.model_selection import (
    choose_model,
    format_model_name,
    request_training,
)
from carelens_services.care.recognition.replays import (
    Match,
    find_matches,
    index_recording,
    request_audits_of_matches,
)
from carelens_services.care.visits.evidence import check_wearable, set_finding
from carelens_services.care.visits.models import Attendance, Audit, Visit, VisitTask
from carelens_services.care.visits.schemas import (
    AuditResult,
    CaregiverEvidence,
    TaskResult,
)
from carelens_services.care.visits.states import EvidenceSource, Stage
from carelens_services.care.visits.windows import (
    AttendanceWindow,
    compute_attendance_window,
)
from carelens_services.organisation.people.consent import (
    list_withdrawals,
    overlaps_interval,
)
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.model_store.models import StoredModel
from carelens_services.telemetry.devices.clock_offsets import find_clock_offset
from carelens_services.telemetry.devices.person_data import (
    has_expired,
    iter_assigned_intervals,
    read_person_samples,
)

_NOT_SENSED = "Sensors cannot see this task, so it is self-reported."
_NOT_LEARNED = "No model has learned this task yet, so it is self-reported."
_NOT_MONITORED = "Sensors were not in use for the whole visit, so it is self-reported."
_UNCERTAIN_TEMPLATE = (
    "Not seen for the planned time, but {}, so it may have been missed."
)
_REPLAY_FAULT = "the recording matches another recording"
_TIME_SHARED = "part of this visit counted for another"
_COLLEAGUE_HAS_NO_MODEL = "no model could read one caregiver's devices"


@dataclass(frozen=True)
class _CaregiverInput:
    """The data needed to audit one caregiver's attendance outside a transaction."""

    caregiver_evidence: CaregiverEvidence
    window_text: AttendanceWindow
    handedness: Handedness
    samples: Sequence[Samples]
    model: ActivityModel | None
    is_unmonitored: bool
    clock_faults: Mapping[Placement, str]
    matches: Sequence[Match] = ()

    @property
    def may_be_replay(self) -> bool:
        return bool(self.model) and any(match.may_be_original for match in self.matches)

    @property
    def known_faults(self) -> Mapping[Placement, str]:
        if self.may_be_replay:
            return dict.fromkeys(Placement, _REPLAY_FAULT)
        return self.clock_faults


def audit_visit(context: JobContext) -> None:
    with context.open_read_scope() as scope:
        visit = scope.get(Visit, context.subject_id)
        if not visit.present or visit.stage is Stage.UNDER_WAY:
            return
        previous_result = _load_latest_result(scope, visit)
        previous_model_ids = (
            {} if visit.rescore_requested else _get_model_ids(previous_result)
        )
        sources = [
            _load_caregiver_input(
                scope, attendance, previous_model_ids.get(attendance.caregiver_id)
            )
            for attendance in visit.present
        ]
        if previous_result and any(
            _has_lost_samples(scope, attendance) for attendance in visit.present
        ):
            return
        are_models_unchanged = bool(previous_result) and all(
            _is_model_unchanged(scope, source.caregiver_evidence, previous_model_ids)
            for source in sources
        )
    sources = _add_matches(context, sources)
    # Samples from the hours around a visit request its audit again without changing its
    # inputs.
    input_digest = _compute_input_digest(sources)
    is_unchanged = are_models_unchanged and input_digest == visit.audit_inputs
    result = (
        previous_result
        if previous_result and is_unchanged
        else _compute_audit_result(sources, visit.tasks)
    )
    is_model_pending = any(
        not source.model and any(map(len, source.samples)) for source in sources
    )
    with context.open_final_scope() as scope:
        visit, rescore_requested = (
            scope.get(Visit, visit.id, lock=True),
            visit.rescore_requested,
        )
        visit.rescore_requested &= not rescore_requested
        if result != previous_result:
            _store_result(scope, visit, result)
        if not is_unchanged:
            matches = [match for source in sources for match in source.matches]
            request_audits_of_matches(scope, visit.id, matches)
        if is_model_pending:
            # Every existing model may have been trained on this interval before it
            # became a visit.
            request_training(scope)
        visit.is_model_pending, visit.audit_inputs = is_model_pending, input_digest


def _load_latest_result(scope: TenantSession, visit: Visit) -> AuditResult | None:
    if visit.audit_id is None:
        return None
    return AuditResult.model_validate(scope.get(Audit, visit.audit_id).result)


def _get_model_ids(result: AuditResult | None) -> dict[UUID, UUID | None]:
    return (
        {evidence.caregiver_id: evidence.model_id for evidence in result.witnesses}
        if result
        else {}
    )


def _is_model_unchanged(
    scope: TenantSession,
    caregiver_evidence: CaregiverEvidence,
    previous_model_ids: Mapping[UUID, UUID | None],
) -> bool:
    """Return whether the caregiver's model is the one in `previous_model_ids`.

    An erased model counts as unchanged: its verdicts stay valid, and its replacement
    does not cause a new audit.
    """
    if caregiver_evidence.caregiver_id not in previous_model_ids:
        return False
    previous_model_id = previous_model_ids[caregiver_evidence.caregiver_id]
    is_erased = (
        previous_model_id is not None
        and scope.get(StoredModel, previous_model_id).erased
    )
    return is_erased or caregiver_evidence.model_id == previous_model_id


def _has_lost_samples(scope: TenantSession, attendance: Attendance) -> bool:
    start_us = to_us(attendance.checked_in_at or get_utc_now())
    return attendance.caregiver.is_anonymized or has_expired(
        scope, attendance.caregiver_id, Stream.IMU, start_us
    )


def _load_caregiver_input(
    scope: TenantSession, attendance: Attendance, previous_model_id: UUID | None
) -> _CaregiverInput:
    caregiver, window = (
        attendance.caregiver,
        compute_attendance_window(scope, attendance),
    )
    stored_model = choose_model(
        scope, caregiver.id, window.intervals_us, previous_model_id
    )
    caregiver_evidence = CaregiverEvidence(
        caregiver_id=caregiver.id,
        windows=list(window.intervals_us),
        model_id=stored_model.id if stored_model else None,
        model_name=format_model_name(stored_model) if stored_model else "",
    )
    samples = [
        read_person_samples(scope, caregiver.id, Stream.IMU, *interval)
        for interval in window.intervals_us
    ]
    model = _load_model(stored_model) if stored_model else None
    withdrawal_intervals = list_withdrawals(scope, caregiver.id)
    is_unmonitored = caregiver.is_anonymized or any(
        overlaps_interval(withdrawal_intervals, *interval)
        for interval in window.intervals_us
    )
    return _CaregiverInput(
        caregiver_evidence,
        window,
        caregiver.handedness,
        samples,
        model,
        is_unmonitored,
        _find_clock_faults(scope, caregiver.id, window),
    )


def _find_clock_faults(
    scope: TenantSession, caregiver_id: UUID, window: AttendanceWindow
) -> dict[Placement, str]:
    faults: dict[Placement, str] = {}
    for interval in window.intervals_us:
        for row, start_us, end_us in iter_assigned_intervals(
            scope, caregiver_id, Stream.IMU, *interval
        ):
            if offset := find_clock_offset(scope, row.device_id, start_us, end_us):
                name = format_device_name(row.placement) if row.placement else "device"
                faults |= dict.fromkeys(
                    [row.placement] if row.placement else Placement,
                    f"the {name}'s clock was {offset.describe()}",
                )
    return faults


def _add_matches(
    context: JobContext, sources: Sequence[_CaregiverInput]
) -> list[_CaregiverInput]:
    """Return `sources` with the other recordings that each one matches.

    All are indexed first, so that colleagues, and concurrent jobs, find each other.
    """
    recordings = [
        [
            index_recording(context, source.caregiver_evidence.caregiver_id, samples)
            for samples in source.samples
            if len(samples)
        ]
        for source in sources
    ]
    with context.open_read_scope() as scope:
        return [
            replace(
                source,
                matches=[
                    match for part in parts for match in find_matches(scope, part)
                ],
            )
            for source, parts in zip(sources, recordings, strict=True)
        ]


def _compute_audit_result(
    sources: Sequence[_CaregiverInput], tasks: Sequence[VisitTask]
) -> AuditResult:
    learned_tasks: set[str] = set()
    evidence, evidence_by_caregiver = [], []
    for source in sources:
        interval_evidence = []
        if model := source.model:
            learned_tasks.update(model.tasks)
            interval_evidence = [
                collect_evidence(
                    model,
                    samples,
                    start_us=start_us,
                    end_us=end_us,
                    handedness=source.handedness,
                    known_faults=source.known_faults,
                )
                for samples, (start_us, end_us) in zip(
                    source.samples, source.window_text.intervals_us, strict=True
                )
            ]
        evidence += interval_evidence
        caregiver_evidence = _merge_evidence(
            source.caregiver_evidence, interval_evidence
        )
        caregiver_evidence.has_repeated_data |= source.may_be_replay
        evidence_by_caregiver.append(caregiver_evidence)
    min_seconds_by_task = {
        task.task: task.min_seconds
        for task in tasks
        if task.sensed and task.task in learned_tasks
    }
    task_results = {
        task_verdict.task: TaskResult(
            task=task_verdict.task,
            verdict=task_verdict.verdict,
            seconds=task_verdict.seconds,
            explanation=task_verdict.reason,
        )
        for task_verdict in compute_verdicts(evidence, min_seconds_by_task)
    }
    if any(source.is_unmonitored for source in sources):
        # Withdrawing consent must not put a caregiver's visit in a review queue.
        for task_result in task_results.values():
            if task_result.verdict is not Verdict.CONFIRMED:
                task_result.verdict, task_result.seconds = None, None
                task_result.explanation = _NOT_MONITORED
    if uncertainty_reason := _find_uncertainty_reason(sources):
        for task_result in task_results.values():
            if task_result.verdict in (Verdict.SHORT, Verdict.NOT_SEEN):
                task_result.verdict = Verdict.UNCERTAIN
                task_result.explanation = _UNCERTAIN_TEMPLATE.format(uncertainty_reason)
    return AuditResult(
        findings=[
            task_results.get(task.task) or _build_self_reported_result(task)
            for task in tasks
        ],
        witnesses=evidence_by_caregiver,
    )


@cached(LRUCache(maxsize=16), key=lambda stored_model: stored_model.id)
def _load_model(stored_model: StoredModel) -> ActivityModel:
    return ActivityModel.from_bytes(stored_model.data)


def _compute_input_digest(sources: Sequence[_CaregiverInput]) -> bytes:
    digest = hashlib.sha256()
    for source in sources:
        # Visits store this digest. Changing the hashed text would audit every visit
        # again.
        intervals_text = ", ".join(
            f"({start}, {end})" for start, end in source.window_text.intervals_us
        )
        window_text = (
            f"Window(pieces=[{intervals_text}], "
            f"is_shared={source.window_text.is_shared})"
        )
        digest.update(
            f"{source.caregiver_evidence.caregiver_id} "
            f"{window_text} {source.handedness}".encode()
        )
        digest.update("".join(source.known_faults.values()).encode())
        for samples in source.samples:
            digest.update(samples.time_us.tobytes())
            for name, values in samples.numbers.items():
                digest.update(name.encode() + values.tobytes())
    return digest.digest()


def _find_uncertainty_reason(sources: Sequence[_CaregiverInput]) -> str | None:
    """Return why absence of evidence is inconclusive on this visit, or None."""
    if any(source.window_text.is_shared for source in sources):
        return _TIME_SHARED
    return None if all(source.model for source in sources) else _COLLEAGUE_HAS_NO_MODEL


def _build_self_reported_result(task: VisitTask) -> TaskResult:
    explanation = _NOT_LEARNED if task.sensed else _NOT_SENSED
    return TaskResult(
        task=task.task, verdict=None, seconds=None, explanation=explanation
    )


def _merge_evidence(
    template: CaregiverEvidence, evidence: Sequence[Evidence]
) -> CaregiverEvidence:
    caregiver_evidence = template.model_copy(deep=True)
    total_us = sum(
        interval_evidence.end_us - interval_evidence.start_us
        for interval_evidence in evidence
    )
    for interval_evidence in evidence:
        caregiver_evidence.covered_share += (
            interval_evidence.covered_fraction
            * (interval_evidence.end_us - interval_evidence.start_us)
            / total_us
        )
        caregiver_evidence.faults += [
            fault
            for fault in interval_evidence.faults
            if fault not in caregiver_evidence.faults
        ]
        caregiver_evidence.has_repeated_data |= interval_evidence.has_loop
        caregiver_evidence.timeline += interval_evidence.timeline
        for placement, spans in interval_evidence.coverage.items():
            caregiver_evidence.coverage.setdefault(placement, []).extend(spans)
    return caregiver_evidence


def _store_result(scope: TenantSession, visit: Visit, result: AuditResult) -> None:
    audit = scope.add(Audit(visit_id=visit.id, result=result.model_dump(mode="json")))
    visit.audit_id = audit.id
    for task, task_result in zip(visit.tasks, result.findings, strict=True):
        if task.judged_at is None or task.verdict is not task_result.verdict:
            task.judged_at = get_utc_now()
        task.verdict, task.seconds = task_result.verdict, task_result.seconds
        task.explanation = task_result.explanation
    evidence_by_id = {evidence.caregiver_id: evidence for evidence in result.witnesses}
    for attendance in visit.present:
        if evidence := evidence_by_id.get(attendance.caregiver_id):
            attendance.has_repeated_data = evidence.has_repeated_data
            if not visit.period_id:
                set_finding(
                    attendance, EvidenceSource.WEARABLE, check_wearable(visit, evidence)
                )
