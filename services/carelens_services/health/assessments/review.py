"""The job that turns a resident's history into reviews, estimates and alerts."""

from collections.abc import Sequence
from datetime import date, timedelta

from sqlalchemy import delete, update

from carelens.core.levels import Level
from carelens_services.health.assessments.estimates import (
    estimate_visits,
    find_withholding_reason,
)
from carelens_services.health.assessments.findings import (
    MobilityFinding,
    find_mobility_findings,
)
from carelens_services.health.assessments.history import (
    SLOW_HEADLINE,
    AssessmentResult,
    evaluate_history,
)
from carelens_services.health.assessments.models import Assessment, MobilityStatus
from carelens_services.health.assessments.records import ClinicalRecords, read_records
from carelens_services.health.assessments.service import list_resident_assessments
from carelens_services.organisation.alerts.kinds import (
    MOBILITY_KINDS,
    AlertKind,
)
from carelens_services.organisation.alerts.models import Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alert,
)
from carelens_services.organisation.people.models import Resident, ResidentStatus
from carelens_services.organisation.people.service import get_local_today
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.jobs.context import JobContext
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job

# The latest result holds until the next, but an imported old one is no news.
MAX_ALERT_AGE = timedelta(days=7)
# A task or rating that was dropped this long ago no longer describes the person.
MAX_RESULT_AGE = timedelta(days=90)
_LEVELS_BY_PRIORITY = (Level.ALERT, Level.WATCH, Level.NORMAL, Level.LEARNING)


def review_mobility(context: JobContext) -> None:
    with context.open_read_scope() as scope:
        resident = scope.get(Resident, context.subject_id)
        assessments = list_resident_assessments(scope, resident.id)
        records = read_records(scope, resident.id)
    estimates = estimate_visits(context, resident, use_newest_model=False)
    results = evaluate_history(resident, assessments)
    for result in results:
        day_estimates = estimates.by_day.get(result.day, [])
        result.review.withheld = {
            estimate.rater: reason
            for estimate in day_estimates
            if (reason := find_withholding_reason(estimate))
        }
        result.review.estimates = [
            estimate
            for estimate in day_estimates
            if estimate.rater not in result.review.withheld
        ]
    findings = find_mobility_findings(results, records)
    with context.open_final_scope() as scope:
        for estimate in estimates.new:
            scope.add(estimate)
        for result in results:
            _store_review(scope, result)
        _update_alerts(scope, resident, findings)
        scope.session.execute(delete(MobilityStatus).filter_by(resident_id=resident.id))
        if status := _build_status(results, records, findings):
            status.resident_id = resident.id
            scope.add(status)


def estimate_again(context: JobContext) -> None:
    with context.open_read_scope() as scope:
        resident = scope.get(Resident, context.subject_id)
    estimates = estimate_visits(context, resident, use_newest_model=True)
    with context.open_final_scope() as scope:
        for estimate in estimates.new:
            scope.add(estimate)
        request_job(scope, JobKind.REVIEW_MOBILITY, resident.id)


def _store_review(scope: TenantSession, result: AssessmentResult) -> None:
    """Store the review, unless the assessment was edited since it was read."""
    assessment, review = result.assessment, result.review.model_dump(mode="json")
    if review != assessment.review:
        statement = update(Assessment).filter_by(
            id=assessment.id, changed_at=assessment.changed_at
        )
        scope.session.execute(statement.values(review=review))


def _update_alerts(
    scope: TenantSession, resident: Resident, findings: Sequence[MobilityFinding]
) -> None:
    today = get_local_today(resident)
    in_care = resident.get_status(today) not in (
        ResidentStatus.DISCHARGED,
        ResidentStatus.DECEASED,
    )
    candidates: dict[AlertKind, list[AlertCandidate]] = {
        kind: [] for kind in MOBILITY_KINDS
    }
    for finding in findings:
        is_ongoing = finding.is_current and today - finding.day <= MAX_ALERT_AGE
        was_at_home = resident.get_status(finding.day) is ResidentStatus.HOME
        candidates[finding.kind].append(
            AlertCandidate(
                severity=Severity.HIGH,
                summary=finding.summary,
                started_at=min(finding.first_known_at, finding.known_at),
                last_true_at=finding.known_at,
                is_ongoing=is_ongoing,
                may_open=is_ongoing and in_care and was_at_home,
            )
        )
    for kind, kind_candidates in candidates.items():
        reconcile_alert(scope, resident.id, kind, kind_candidates)


def _build_status(
    results: Sequence[AssessmentResult],
    records: ClinicalRecords,
    findings: Sequence[MobilityFinding],
) -> MobilityStatus | None:
    entries = [*records.ratings, *records.weights]
    days = [item.day for item in results] + [item.day for item in entries]
    if not days:
        return None
    since = max(days) - MAX_RESULT_AGE
    recent_results = [result for result in results if result.day >= since]
    changed_on = None
    if current_findings := [
        item for item in findings if item.is_current and item.day >= since
    ]:
        current_findings.sort(key=lambda item: MOBILITY_KINDS.index(item.kind))
        day, level, headline = max(days), Level.ALERT, current_findings[0].headline
        summary = "\n".join(item.summary for item in current_findings)
    elif recent_results:
        worst_result = min(
            {result.task: result for result in recent_results}.values(),
            key=lambda item: (
                _LEVELS_BY_PRIORITY.index(item.review.level),
                since - item.day,
            ),
        )
        review, changed_on = (
            worst_result.review,
            _find_change_day(worst_result, results),
        )
        # An alert's level is for what is new, and that would have been a concern.
        level = Level.WATCH if review.level is Level.ALERT else review.level
        day, headline, summary = recent_results[-1].day, review.headline, review.summary
    else:
        day, level, headline = max(days), Level.NO_DATA, "Not assessed"
        summary = "There is no recent assessment."
    estimate = _format_estimate(recent_results[-1], day) if recent_results else ""
    return MobilityStatus(
        day=day,
        level=level,
        headline=headline,
        summary=summary,
        estimate=estimate,
        changed_on=changed_on,
        flags=_list_flags(recent_results, current_findings),
    )


def _find_change_day(
    latest: AssessmentResult, results: Sequence[AssessmentResult]
) -> date:
    """Return the first day of the run of results that are like `latest`."""
    day = latest.day
    for result in reversed([item for item in results if item.task is latest.task]):
        was_slow = latest.review.headline == SLOW_HEADLINE and result.review.flags
        if result.review.headline != latest.review.headline and not was_slow:
            break
        day = result.day
    return day


def _list_flags(
    results: Sequence[AssessmentResult], findings: Sequence[MobilityFinding]
) -> list[str]:
    """Return what stands, changed or not: findings, and each task's flagged result."""
    flags = [
        f"{finding.day.day} {finding.day:%b}: {finding.summary}" for finding in findings
    ]
    for result in {result.task: result for result in results}.values():
        review = result.review
        is_reported = any(finding.summary == review.summary for finding in findings)
        if review.level in (Level.WATCH, Level.ALERT) and not is_reported:
            flags.append(
                f"{result.day.day} {result.day:%b}: {review.headline}. {review.summary}"
            )
    return flags


def _format_estimate(latest: AssessmentResult, as_of: date) -> str:
    """Format the first rater's estimate. The probability is capped at 99%."""
    if not latest.review.estimates:
        return ""
    estimate = latest.review.estimates[0]
    date_suffix = "" if latest.day == as_of else f" on {latest.day.day} {latest.day:%b}"
    return f"{estimate.label} ({min(estimate.probability, 0.99):.0%}){date_suffix}"
