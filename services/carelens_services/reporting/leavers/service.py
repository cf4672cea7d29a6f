"""The one step by which a person leaves. Disabling an account also takes it."""

from collections.abc import Sequence
from uuid import UUID

from carelens.core.clock import get_utc_now, to_us
from carelens.core.errors import InputError
from carelens_services.care.plans.models import CarePlan
from carelens_services.care.plans.scheduling import sync_plan_visits
from carelens_services.care.roster.service import replace_caregiver
from carelens_services.care.tasks.service import get_task_catalogue
from carelens_services.care.visits.service import lock_visits
from carelens_services.organisation.accounts import service as accounts
from carelens_services.organisation.accounts.models import Role, User
from carelens_services.organisation.accounts.schemas import UserChange
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.alerts.policy import get_policy, set_policy
from carelens_services.organisation.alerts.schemas import Policy
from carelens_services.organisation.alerts.service import restart_escalation
from carelens_services.organisation.people import service as people
from carelens_services.organisation.people.models import Caregiver
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError, ForbiddenError
from carelens_services.platform.outbox.models import Topic
from carelens_services.reporting.leavers import duties
from carelens_services.reporting.leavers.duties import StaffMember
from carelens_services.reporting.leavers.schemas import LeavingOut, Successors
from carelens_services.telemetry.devices.service import reassign_from_now


def get_member_by_user(scope: TenantSession, user_id: UUID) -> StaffMember:
    user = scope.get(User, user_id)
    return StaffMember(user, people.find_user_caregiver(scope, user))


def get_member_by_caregiver(scope: UserSession, caregiver_id: UUID) -> StaffMember:
    """Return the caregiver, with their account only if the caller is an admin."""
    caregiver = scope.get(Caregiver, caregiver_id)
    if caregiver.user_id and scope.user.may_act_as(Role.ADMIN):
        return StaffMember(scope.get(User, caregiver.user_id), caregiver)
    return StaffMember(None, caregiver)


def needs_admin(member: StaffMember) -> bool:
    """Return whether `member` has an active account that the caller cannot disable."""
    caregiver = member.caregiver
    return bool(
        not member.user and caregiver and caregiver.user_id and not caregiver.left_at
    )


def change_user(scope: TenantSession, user: User, change: UserChange) -> None:
    """Apply `change`, and keep the user's duties consistent with it."""
    previous_email, was_disabled = user.email, user.disabled
    accounts.change_user(scope, user, change)
    policy = get_policy(scope)
    if policy.contact_email == previous_email != user.email:
        policy.contact_email = user.email
        set_policy(scope, _clear_contact(policy) if user.disabled else policy)
    if not user.disabled:
        people.link_caregiver(scope, user, change.caregiver)
    member = get_member_by_user(scope, user.id)
    if change.name and member.caregiver:
        member.caregiver.name = change.name
    if user.disabled:
        hand_over_duties(scope, member, Successors())
        return
    if was_disabled and member.caregiver:
        _reinstate_caregiver(scope, member.caregiver)
    hand_over_clinical_duties(scope, user, None)


def record_leaving(
    scope: TenantSession, member: StaffMember, successors: Successors
) -> LeavingOut:
    """End the access of `member` and hand over their duties. It may be repeated."""
    if needs_admin(member):
        raise ForbiddenError("They have an account, so an admin must record this.")
    previous = duties.list_duties(scope, member)
    if member.user:
        accounts.change_user(scope, member.user, UserChange(disabled=True))
    hand_over_duties(scope, member, successors)
    return LeavingOut(previous=previous, remaining=duties.list_duties(scope, member))


def undo_leaving(scope: TenantSession, member: StaffMember) -> None:
    """Make `member` active again. What was handed over stays with the successors."""
    if member.user:
        change_user(scope, member.user, UserChange(disabled=False))
    elif member.caregiver and member.caregiver.user_id:
        raise ForbiddenError("They have an account, so an admin must enable it.")
    elif member.caregiver:
        if member.caregiver.is_anonymized:
            raise ConflictError("This caregiver has been erased.")
        _reinstate_caregiver(scope, member.caregiver)


def hand_over_duties(
    scope: TenantSession, member: StaffMember, successors: Successors
) -> None:
    """Hand over the duties of `member`, whose account, if any, is disabled."""
    if member.user:
        people.check_clinician(scope, successors.clinician_id)
        hand_over_clinical_duties(scope, member.user, successors.clinician_id)
        _hand_over_contact(scope, member.user, successors.contact_id)
    if caregiver := member.caregiver:
        caregiver.left_at = caregiver.left_at or get_utc_now()
        successor = _get_successor(scope, successors)
        _hand_over_devices(scope, caregiver, successors)
        _hand_over_visits(scope, caregiver, successor)


def hand_over_clinical_duties(
    scope: TenantSession, user: User, clinician_id: UUID | None
) -> None:
    """Release the residents and alerts that `user` may no longer have."""
    if user.disabled or Role.CLINICIAN not in user.roles:
        for resident in scope.all(duties.select_residents(user)):
            resident.clinician_id = clinician_id
    for alert in scope.all(duties.select_alerts(user).with_for_update(key_share=True)):
        if user.disabled or not user.may_act_as(alert.audience):
            if alert.assignee_id == user.id:
                is_clinical = alert.audience is Role.CLINICIAN
                alert.assignee_id = clinician_id if is_clinical else None
            detail = "The person who had it can no longer answer it."
            restart_escalation(scope, alert, Topic.ASSIGNED, detail)


def _hand_over_contact(
    scope: TenantSession, user: User, contact_id: UUID | None
) -> None:
    policy = get_policy(scope)
    if policy.contact_email != user.email:
        return
    contact = scope.get(User, contact_id) if contact_id else None
    if contact and (
        contact.disabled or not contact.may_act_as(Role.CLINICIAN, Role.COORDINATOR)
    ):
        raise InputError(
            "is not an active clinician or coordinator", field="contact_id"
        )
    policy = _clear_contact(policy)
    if contact:
        policy.contact_name, policy.contact_email = contact.name, contact.email
    set_policy(scope, policy)


def _clear_contact(policy: Policy) -> Policy:
    cleared = {"contact_name": "", "contact_email": None, "contact_phone": ""}
    return policy.model_copy(update=cleared)


def _get_successor(scope: TenantSession, successors: Successors) -> Caregiver | None:
    if successors.caregiver_id is None:
        if successors.device_ids:
            raise InputError(
                "choose who takes the ticked devices", field="caregiver_id"
            )
        return None
    successor = scope.get(Caregiver, successors.caregiver_id)
    if successor.left_at or successor.is_anonymized:
        raise InputError(f"{successor.name} has left", field="caregiver_id")
    return successor


def _hand_over_devices(
    scope: TenantSession, caregiver: Caregiver, successors: Successors
) -> None:
    """Revoke the key of each device that is not handed over: they may still have it."""
    now_us = to_us(get_utc_now())
    for device in scope.all(
        duties.select_devices(caregiver).with_for_update(key_share=True)
    ):
        is_handed_over = device.id in successors.device_ids
        current = device.get_assignment_at(now_us)
        is_current_assignee = current and caregiver.id in (
            current.caregiver_id,
            current.closed_for,
        )
        if is_current_assignee and not is_handed_over:
            device.key_hash = None
        successor_id = successors.caregiver_id if is_handed_over else None
        reassign_from_now(scope, device, caregiver.id, successor_id)


def _hand_over_visits(
    scope: TenantSession, caregiver: Caregiver, successor: Caregiver | None
) -> None:
    """Replace `caregiver` by `successor`, or else leave a vacancy in each visit.

    A plan that has both needs two caregivers, so it keeps naming `caregiver`.
    """
    successor_id = successor.id if successor else None
    plans = _lock_plans(scope, caregiver)
    lock_visits(scope, duties.select_visits(caregiver))
    for plan in plans:
        if successor_id and str(successor_id) not in plan.caregiver_ids:
            plan.caregiver_ids = [
                str(successor_id) if id == str(caregiver.id) else id
                for id in plan.caregiver_ids
            ]
        sync_plan_visits(scope, plan, get_task_catalogue(scope))
    for visit in scope.all(duties.select_visits(caregiver)):
        replace_caregiver(scope, visit, caregiver.id, successor_id)


def _reinstate_caregiver(scope: TenantSession, caregiver: Caregiver) -> None:
    caregiver.left_at = None
    for plan in _lock_plans(scope, caregiver):
        sync_plan_visits(scope, plan, get_task_catalogue(scope))


def _lock_plans(scope: TenantSession, caregiver: Caregiver) -> Sequence[CarePlan]:
    return scope.all(
        duties.select_plans(scope, caregiver).with_for_update(key_share=True)
    )
