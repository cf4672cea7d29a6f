"""Care delivered and function, month by month, for a review of a resident's care."""

from collections import Counter, defaultdict
from datetime import date, timedelta
from statistics import median
from uuid import UUID

from pydantic import Field
from sqlalchemy import func, select

from carelens.core.clock import compute_day_bounds_us, from_us
from carelens.engines.mobility.findings import PRIMARY_SCALES
from carelens_services.care.review.grouping import ReportQuery
from carelens_services.care.review.hours import compute_hours, sum_hours
from carelens_services.care.review.schemas import CompletionGrouping, DayRange
from carelens_services.care.visits.models import Visit, VisitTask
from carelens_services.care.visits.states import TaskOutcome
from carelens_services.health.assessments.history import evaluate_history
from carelens_services.health.assessments.models import AssessmentCompletion
from carelens_services.health.assessments.records import read_records
from carelens_services.health.assessments.service import list_resident_assessments
from carelens_services.health.checks.concerns import list_concerns
from carelens_services.organisation.accounts.models import Role
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.people.models import Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.schemas import Schema

MONTH_COUNT = 6
type _Values = defaultdict[tuple[date, str], list[float]]


class MonthSummary(Schema):
    month: date = Field(description="Its first day.")
    planned_hours: float = Field(
        description="Of visits that are over, for each caregiver."
    )
    delivered_hours: float
    declined_tasks: dict[str, int]
    function: dict[str, str] = Field(description="By measure. Only clinicians get it.")


def summarize_months(
    scope: UserSession, resident: Resident, last_day: date
) -> list[MonthSummary]:
    """Return the MONTH_COUNT calendar months that end with that of `last_day`."""
    months = [DayRange.from_month(last_day)]
    while len(months) < MONTH_COUNT:
        months.insert(0, DayRange.from_month(months[0].first_day - timedelta(days=1)))
    is_clinician = scope.user.may_act_as(Role.CLINICIAN)
    function = (
        _describe_function(scope, resident, months[0].first_day) if is_clinician else {}
    )
    summaries = []
    for month in months:
        query = ReportQuery(month, CompletionGrouping.RESIDENT, resident.id)
        hours = sum_hours(compute_hours(scope, query))
        summaries.append(
            MonthSummary(
                month=month.first_day,
                planned_hours=round(hours.planned_minutes / 60, 1),
                delivered_hours=round(hours.delivered_minutes / 60, 1),
                declined_tasks=_count_declined_tasks(scope, resident.id, month),
                function=function.get(month.first_day, {}),
            )
        )
    return summaries


def _count_declined_tasks(
    scope: TenantSession, resident_id: UUID, month: DayRange
) -> dict[str, int]:
    query = (
        select(VisitTask.name, func.count())
        .join(Visit, Visit.id == VisitTask.visit_id)
        .where(
            Visit.resident_id == resident_id, VisitTask.outcome == TaskOutcome.DECLINED
        )
        .where(Visit.day.between(month.first_day, month.last_day))
        .group_by(VisitTask.name)
    )
    return dict(scope.session.execute(query).all())


def _describe_function(
    scope: TenantSession, resident: Resident, first_day: date
) -> dict[date, dict[str, str]]:
    """Return each month's median test results, last grades and weight, and counts."""
    function: defaultdict[date, dict[str, str]] = defaultdict(dict)
    values: _Values = defaultdict(list)
    counts = Counter[tuple[date, str]]()
    for result in evaluate_history(
        resident, list_resident_assessments(scope, resident.id)
    ):
        month, name = result.day.replace(day=1), result.task.label.capitalize()
        if change := result.main_change:
            name += f" ({result.assessment.method.short_label})"
            values[month, name].append(change.value)
            function[month][name] = PRIMARY_SCALES[result.task].format_value(
                median(values[month, name])
            )
        elif result.assessment.completion is not AssessmentCompletion.COMPLETED:
            counts[month, f"{name}, not completed"] += 1
    records = read_records(scope, resident.id)
    for rating in records.ratings:
        function[rating.day.replace(day=1)][f"ECOG by the {rating.rater}"] = str(
            rating.grade
        )
    for weight in records.weights:
        function[weight.day.replace(day=1)]["Weight"] = f"{weight.weight_kg:g} kg"
    since = from_us(compute_day_bounds_us(first_day, resident.zone)[0])
    for concern in list_concerns(scope, resident.id, since):
        month = concern.observed_at.astimezone(resident.zone).date().replace(day=1)
        if not concern.is_as_usual:
            counts[
                month, "Falls reported" if concern.has_fallen else "Concerns reported"
            ] += 1
    for (month, name), count in counts.items():
        function[month][name] = str(count)
    return function
