"""Selects what a user or a caregiver is responsible for."""

from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import Select, Text, cast, func, or_, select

from carelens.core.clock import get_utc_now, to_us
from carelens_services.care.plans.models import CarePlan
from carelens_services.care.visits.models import Attendance, Visit
from carelens_services.organisation.accounts.models import User
from carelens_services.organisation.accounts.service import get_organisation_today
from carelens_services.organisation.alerts.models import Alert
from carelens_services.organisation.alerts.policy import get_policy
from carelens_services.organisation.people.models import Caregiver, Resident
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.schemas import NamedRef
from carelens_services.reporting.leavers.schemas import Duties
from carelens_services.telemetry.devices.models import Assignment, Device


@dataclass(frozen=True)
class StaffMember:
    """An account, a caregiver, or both for one person."""

    user: User | None
    caregiver: Caregiver | None


def list_duties(scope: TenantSession, member: StaffMember) -> Duties:
    duties = Duties()
    if user := member.user:
        residents = scope.all(select_residents(user))
        duties.residents = list(map(NamedRef.model_validate, residents))
        duties.alert_ids = [alert.id for alert in scope.all(select_alerts(user))]
        duties.is_contact = get_policy(scope).contact_email == user.email
    if caregiver := member.caregiver:
        plan_ids = select_plans(scope, caregiver).with_only_columns(CarePlan.id)
        visit_ids = select_visits(caregiver).with_only_columns(Visit.id)
        duties.plan_ids = list(scope.all(plan_ids))
        duties.visit_ids = list(scope.all(visit_ids.filter_by(cancellation=None)))
        devices = scope.all(select_devices(caregiver))
        duties.devices = list(map(NamedRef.model_validate, devices))
    return duties


def select_residents(user: User) -> Select[Resident]:
    return select(Resident).filter_by(clinician_id=user.id).order_by(Resident.name)


def select_alerts(user: User) -> Select[Alert]:
    """Select the open alerts that others believe `user` has in hand."""
    is_owner = (Alert.assignee_id == user.id) | (Alert.acknowledged_by == user.id)
    return select(Alert).filter_by(closed_at=None).where(is_owner).order_by(Alert.id)


def select_plans(scope: TenantSession, caregiver: Caregiver) -> Select[CarePlan]:
    today = get_organisation_today(scope)
    return (
        select(CarePlan)
        .where(cast(CarePlan.caregiver_ids, Text).contains(str(caregiver.id)))
        .where(or_(CarePlan.last_day.is_(None), CarePlan.last_day >= today))
        .order_by(CarePlan.id)
    )


def select_visits(caregiver: Caregiver) -> Select[Visit]:
    """Select the visits still expected of `caregiver`, with the cancelled ones."""
    visit_ids = select(Attendance.visit_id).filter_by(
        caregiver_id=caregiver.id, checked_in_at=None, ruling=None
    )
    return (
        select(Visit)
        .where(Visit.id.in_(visit_ids), Visit.ends_at > get_utc_now())
        .filter_by(period_id=None)
        .order_by(Visit.starts_at)
    )


def select_devices(caregiver: Caregiver) -> Select[Device]:
    device_ids = select(Assignment.device_id).where(
        (Assignment.caregiver_id == caregiver.id)
        | (Assignment.closed_for == caregiver.id),
        Assignment.end_us > to_us(get_utc_now()),
    )
    return select(Device).where(Device.id.in_(device_ids)).order_by(Device.id)


def count_uncovered_visits(scope: TenantSession) -> dict[UUID, int]:
    """Return the number of upcoming visits of each caregiver who has left.

    Erasure leaves these, as did disabling a user in release 0.2.0.
    """
    leaver_ids = select(Caregiver.id).where(Caregiver.left_at.is_not(None))
    query = (
        select(Attendance.caregiver_id, func.count())
        .join(Visit, Visit.id == Attendance.visit_id)
        .where(
            Attendance.caregiver_id.in_(leaver_ids), Attendance.checked_in_at.is_(None)
        )
        .where(Visit.ends_at > get_utc_now(), Visit.cancellation.is_(None))
        .group_by(Attendance.caregiver_id)
    )
    return dict(scope.session.execute(query).all())
