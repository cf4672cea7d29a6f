"""Adds and changes people, and requests rescoring when a change affects results."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Literal
from uuid import UUID

from sqlalchemy import Row, select
from sqlalchemy.orm import joinedload

from carelens.core.clock import EARLIEST_US, compute_day_bounds_us, get_utc_now
from carelens.core.errors import InputError
from carelens_services.organisation.accounts.models import Role, User
from carelens_services.organisation.accounts.schemas import NewUser
from carelens_services.organisation.accounts.service import add_user, get_organisation
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.organisation.people import schemas
from carelens_services.organisation.people.models import (
    Caregiver,
    Person,
    Resident,
    StatusChange,
)
from carelens_services.platform.database.external_ids import check_external_id
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError, ForbiddenError
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job


def list_caregivers(scope: TenantSession) -> Sequence[Caregiver]:
    return scope.all(
        select(Caregiver).filter_by(is_anonymized=False).order_by(Caregiver.name)
    )


def list_residents(scope: TenantSession) -> Sequence[Resident]:
    query = select(Resident).filter_by(is_anonymized=False).order_by(Resident.name)
    eager_query = query.options(joinedload(Resident.status_changes))
    return scope.session.scalars(eager_query).unique().all()


def list_names(scope: TenantSession, table: type[Person]) -> Sequence[Row[UUID, str]]:
    """Return the `id` and `name` of each person, for a page's choices."""
    query = select(table.id, table.name).filter_by(is_anonymized=False)
    return scope.session.execute(query.order_by(table.name)).all()


def list_assignable_caregivers(scope: TenantSession) -> Sequence[Row[UUID, str]]:
    """Return the `id` and `name` of each caregiver who has not left."""
    query = select(Caregiver.id, Caregiver.name).filter_by(
        is_anonymized=False, left_at=None
    )
    return scope.session.execute(query.order_by(Caregiver.name)).all()


def list_unlinked_caregivers(scope: TenantSession) -> Sequence[Caregiver]:
    query = select(Caregiver).filter_by(is_anonymized=False, left_at=None, user_id=None)
    return scope.all(query.order_by(Caregiver.name))


def find_user_caregiver(scope: TenantSession, user: User) -> Caregiver | None:
    return scope.first(select(Caregiver).filter_by(user_id=user.id))


def check_not_left(
    caregivers: Iterable[Caregiver], until: datetime, field: str
) -> None:
    """Raise InputError if one of `caregivers` left before `until`."""
    for caregiver in caregivers:
        if caregiver.left_at and caregiver.left_at <= until:
            raise InputError(f"{caregiver.name} has left", field=field)


def get_names_by_id(scope: TenantSession) -> dict[UUID, str]:
    """Return the names of all caregivers and residents."""
    queries = select(Caregiver.id, Caregiver.name), select(Resident.id, Resident.name)
    return {id: name for query in queries for id, name in scope.session.execute(query)}


def get_local_today(resident: Resident) -> date:
    return get_utc_now().astimezone(resident.zone).date()


def get_current_caregiver(scope: UserSession) -> Caregiver:
    caregiver = find_user_caregiver(scope, scope.user)
    if caregiver is None:
        raise ForbiddenError(
            "Your account is not linked to a caregiver yet. An admin can link it "
            "under Users."
        )
    return caregiver


def add_caregiver(scope: TenantSession, new: schemas.NewCaregiver) -> Caregiver:
    if new.user_id:
        _check_account_is_free(scope, new.user_id)
    _check_identifiers(scope, Caregiver, new)
    return scope.add(Caregiver(**new.model_dump()))


def change_caregiver(
    scope: TenantSession, caregiver: Caregiver, change: schemas.CaregiverChange
) -> None:
    if change.user_id and change.user_id != caregiver.user_id:
        _check_account_is_free(scope, change.user_id)
    _change_identifiers(scope, caregiver, change)
    if change.handedness not in (None, caregiver.handedness):
        request_job(scope, JobKind.MATCH_WEARABLE_DATA, caregiver.id)
    for name, value in change.model_dump(exclude_none=True).items():
        setattr(caregiver, name, value)


def add_account(scope: TenantSession, caregiver: Caregiver, email: str) -> User:
    if caregiver.user_id:
        raise ConflictError("This caregiver has an account already.")
    check_not_left([caregiver], get_utc_now(), "email")
    new = NewUser(email=email, name=caregiver.name, roles=[Role.CAREGIVER])
    user = add_user(scope, new)
    caregiver.user_id = user.id
    return user


def link_caregiver(
    scope: TenantSession, user: User, choice: UUID | Literal["new"] | None
) -> None:
    """Link a user who has the caregiver role to an existing or a new caregiver."""
    if (
        not choice
        or Role.CAREGIVER not in user.roles
        or find_user_caregiver(scope, user)
    ):
        return
    unlinked_caregivers = list_unlinked_caregivers(scope)
    if choice != "new":
        caregiver = scope.get(Caregiver, choice, lock=True)
        if caregiver not in unlinked_caregivers:
            raise InputError("has an account already, or has left", field="caregiver")
        caregiver.user_id = user.id
    elif user.name.casefold() in (row.name.casefold() for row in unlinked_caregivers):
        raise InputError(
            f"{user.name} is a caregiver already. Choose them here, or give this "
            "person a name that tells them apart",
            field="caregiver",
        )
    else:
        add_caregiver(scope, schemas.NewCaregiver(name=user.name, user_id=user.id))


def add_resident(scope: TenantSession, new: schemas.NewResident) -> Resident:
    check_clinician(scope, new.clinician_id)
    _check_identifiers(scope, Resident, new)
    timezone = new.timezone or get_organisation(scope).timezone
    return scope.add(Resident(**new.model_dump() | {"timezone": timezone}))


def change_resident(
    scope: TenantSession, resident: Resident, change: schemas.ResidentChange
) -> None:
    if "clinician_id" in change.model_fields_set:
        check_clinician(scope, change.clinician_id)
        resident.clinician_id = change.clinician_id
    _change_identifiers(scope, resident, change)
    previous_settings = resident.timezone, resident.handedness
    for name, value in change.model_dump(exclude_none=True).items():
        setattr(resident, name, value)
    if previous_settings != (resident.timezone, resident.handedness):
        _request_rescoring(scope, resident, EARLIEST_US)


def set_status(
    scope: TenantSession, resident: Resident, new: schemas.NewStatus
) -> None:
    same_day = [row for row in resident.status_changes if row.since == new.since]
    if same_day:
        same_day[0].status = new.status
    else:
        scope.add(StatusChange(resident_id=resident.id, **new.model_dump()))
        scope.session.refresh(resident, ["status_changes"])
    _request_rescoring(
        scope, resident, compute_day_bounds_us(new.since, resident.zone)[0]
    )


def _request_rescoring(scope: TenantSession, resident: Resident, since_us: int) -> None:
    for kind in (
        JobKind.SCORE_WEAKNESS,
        JobKind.SCORE_HOME,
        JobKind.REVIEW_MOBILITY,
        JobKind.REFRESH_VISITS,
    ):
        request_job(scope, kind, resident.id, start_us=since_us)


def check_clinician(scope: TenantSession, user_id: UUID | None) -> None:
    user = scope.get(User, user_id) if user_id else None
    if user and (user.disabled or Role.CLINICIAN not in user.roles):
        raise InputError("is not an active clinician", field="clinician_id")


def _check_identifiers(
    scope: TenantSession,
    table: type[Person],
    identifiers: schemas.PersonIdentifiers,
    owner: Person | None = None,
) -> None:
    check_external_id(scope, table, identifiers.external_id, owner)
    if identifiers.date_of_birth and identifiers.date_of_birth > get_utc_now().date():
        raise InputError("is in the future", field="date_of_birth")


def _change_identifiers(
    scope: TenantSession, person: Person, change: schemas.PersonIdentifiers
) -> None:
    _check_identifiers(scope, type(person), change, person)
    for name in change.model_fields_set & schemas.PersonIdentifiers.model_fields.keys():
        setattr(person, name, getattr(change, name))


def _check_account_is_free(scope: TenantSession, user_id: UUID) -> None:
    if scope.get(User, user_id).disabled:
        raise InputError("is a disabled account", field="user_id")
    if scope.first(select(Caregiver.id).filter_by(user_id=user_id)):
        raise InputError("is already another caregiver's account", field="user_id")
