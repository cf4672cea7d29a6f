"""The visits that a report covers, and the keys and names of its rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, null

from carelens_services.care.review.schemas import CompletionGrouping, DayRange
from carelens_services.care.tasks.service import get_task_catalogue
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.care.visits.states import Stage
from carelens_services.organisation.people.service import get_names_by_id
from carelens_services.platform.database.aggregates import configure_large_aggregates
from carelens_services.platform.database.tenancy import TenantSession

UNASSIGNED_KEY = "unassigned"
GROUP_COLUMNS: Mapping[CompletionGrouping, Any] = {
    CompletionGrouping.CAREGIVER: Attendance.caregiver_id,
    CompletionGrouping.RESIDENT: Visit.resident_id,
    CompletionGrouping.TASK: null(),
    CompletionGrouping.WEEK: Visit.day,
}


@dataclass(frozen=True)
class ReportQuery:
    """With `person_id`, only that caregiver's or resident's row of `grouping`."""

    days: DayRange
    grouping: CompletionGrouping
    person_id: UUID | None = None

    def prepare_session(self, scope: TenantSession) -> None:
        if (self.days.last_day - self.days.first_day).days > 31 and not self.person_id:
            configure_large_aggregates(scope)

    def build_filter(self) -> ColumnElement[bool]:
        condition = Visit.day.between(self.days.first_day, self.days.last_day) & (
            Visit.stage == Stage.OVER
        )
        if self.person_id:
            condition &= GROUP_COLUMNS[self.grouping] == self.person_id
        return condition


def to_row_key(group_value: UUID | date | None) -> str:
    if isinstance(group_value, date):
        return str(group_value - timedelta(days=group_value.weekday()))
    return str(group_value or UNASSIGNED_KEY)


def load_row_names(
    scope: TenantSession, grouping: CompletionGrouping
) -> Mapping[str, str]:
    if grouping is CompletionGrouping.TASK:
        return {key: task.name for key, task in get_task_catalogue(scope).items()}
    if grouping is CompletionGrouping.WEEK:
        return {}
    names = {str(id): name for id, name in get_names_by_id(scope).items()}
    return names | {UNASSIGNED_KEY: "Unassigned"}
