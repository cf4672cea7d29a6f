"""The names, time zones and codes that an approved period's export keeps."""

from dataclasses import dataclass
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import BaseModel
from sqlalchemy import select

from carelens_services.care.policy.service import get_visit_policy
from carelens_services.care.review.schemas import DayRange
from carelens_services.care.tasks.service import get_task_catalogue
from carelens_services.care.visits.models import (
    ApprovalPeriod,
    ApprovedName,
    Attendance,
    Visit,
)
from carelens_services.care.visits.service import select_approved_periods
from carelens_services.organisation.people.models import Caregiver, Person, Resident
from carelens_services.platform.database.tenancy import TenantSession


class ExportCodes(BaseModel):
    """The organisation's codes, by task key and by reason key."""

    default_service: str = ""
    services: dict[str, str] = {}
    reasons: dict[str, str] = {}


@dataclass(frozen=True)
class ExportTerms:
    """Looks up a value as it was approved, or else as it is now."""

    codes_by_period: dict[UUID | None, ExportCodes]
    names: dict[tuple[UUID | None, UUID | None], ApprovedName]

    def get_name(self, visit: Visit, person: Person) -> str:
        return self.names.get((visit.period_id, person.id), person).name

    def get_zone(self, visit: Visit) -> ZoneInfo:
        approved = self.names.get((visit.period_id, visit.resident_id))
        return (
            ZoneInfo(approved.timezone)
            if approved and approved.timezone
            else visit.resident.zone
        )

    def list_service_codes(self, visit: Visit) -> list[str]:
        codes = self.codes_by_period[visit.period_id]
        task_codes = [
            codes.services[task.task]
            for task in visit.tasks
            if task.task in codes.services
        ]
        return list(dict.fromkeys(task_codes or [codes.default_service]))

    def get_reason_code(self, visit: Visit, reason: str) -> str:
        return self.codes_by_period[visit.period_id].reasons.get(reason, reason)


def store_approved_terms(scope: TenantSession, period: ApprovalPeriod) -> None:
    period.codes = _get_current_codes(scope).model_dump()
    resident_ids = select(Visit.resident_id).filter_by(period_id=period.id)
    caregiver_ids = (
        select(Attendance.caregiver_id).join(Visit).where(Visit.period_id == period.id)
    )
    ids = {"organisation_id": scope.organisation_id, "period_id": period.id}
    scope.session.add_all(
        ApprovedName(
            **ids,
            resident_id=resident.id,
            name=resident.name,
            timezone=resident.timezone,
        )
        for resident in scope.all(select(Resident).where(Resident.id.in_(resident_ids)))
    )
    scope.session.add_all(
        ApprovedName(**ids, caregiver_id=caregiver.id, name=caregiver.name)
        for caregiver in scope.all(
            select(Caregiver).where(Caregiver.id.in_(caregiver_ids))
        )
    )


def load_export_terms(scope: TenantSession, days: DayRange) -> ExportTerms:
    periods = scope.all(select_approved_periods(days.first_day, days.last_day))
    names = scope.all(
        select(ApprovedName).where(
            ApprovedName.period_id.in_([period.id for period in periods])
        )
    )
    return ExportTerms(
        {None: _get_current_codes(scope)}
        | {period.id: ExportCodes.model_validate(period.codes) for period in periods},
        {(row.period_id, row.resident_id or row.caregiver_id): row for row in names},
    )


def _get_current_codes(scope: TenantSession) -> ExportCodes:
    policy, tasks = get_visit_policy(scope), get_task_catalogue(scope).values()
    return ExportCodes(
        default_service=policy.service_code,
        services={task.key: task.service_code for task in tasks if task.service_code},
        reasons={reason.key: reason.code for reason in policy.reasons if reason.code},
    )
