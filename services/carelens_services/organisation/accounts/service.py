"""Organisations and their users."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from uuid import UUID

from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_services.organisation.accounts import credentials
from carelens_services.organisation.accounts.models import (
    CredentialType,
    Organisation,
    Role,
    User,
)
from carelens_services.organisation.accounts.schemas import (
    NewOrganisation,
    NewUser,
    UserChange,
)
from carelens_services.platform.database.connection import Database
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.errors import ConflictError
from carelens_services.platform.outbox.models import Delivery, PushSubscription, Topic
from carelens_services.platform.outbox.service import (
    enqueue_delivery,
    is_addressed_to,
    redirect_waiting_deliveries,
    skip_waiting_deliveries,
)


def create_organisation(
    database: Database,
    new: NewOrganisation,
    public_url: str,
    *,
    simulated: bool = False,
) -> dict[str, str]:
    """Create an organisation and its admin, who has no password until setting one."""
    with database.open_session(write=True) as session:
        if _find_users(session, new.admin, new.name):
            raise InputError(f"already has an account at {new.name}", field="admin")
        row = Organisation(name=new.name, timezone=new.timezone, simulated=simulated)
        session.add(row)
        session.flush()
        scope = TenantSession(session, row.id)
        name = new.admin.partition("@")[0]
        admin = _store_user(
            scope, NewUser(email=new.admin, name=name, roles=[Role.ADMIN])
        )
        _, token = credentials.issue_credential(
            scope, admin, CredentialType.API, name="First token"
        )
        return {
            "id": str(row.id),
            "token": token,
            "password_link": credentials.replace_password_link(
                scope, admin, public_url
            ),
        }


def _find_users(session: Session, email: str, organisation: str | None) -> list[User]:
    """Return the users with `email`, in the organisation with that name or id."""
    return [
        user
        for user in session.scalars(select(User).filter_by(email=email.casefold()))
        if organisation in (None, user.organisation.name, str(user.organisation_id))
    ]


@contextmanager
def open_user_scope(
    database: Database, email: str, organisation: str | None = None
) -> Iterator[tuple[TenantSession, User]]:
    """Open a tenant session for the user with `email`. For operator commands only."""
    with database.open_session(write=True) as session:
        users = _find_users(session, email, organisation)
        if not users:
            suffix = f" at {organisation}" if organisation else ""
            raise InputError(f"no user has the address {email}{suffix}")
        if len(users) > 1:
            choices = ", ".join(
                f"{user.organisation.name} ({user.organisation_id})" for user in users
            )
            raise InputError(f"{email} is in {choices}; choose with --organisation")
        yield TenantSession(session, users[0].organisation_id), users[0]


def list_organisation_ids(database: Database) -> Sequence[UUID]:
    with database.open_session(write=False) as session:
        return session.scalars(select(Organisation.id)).all()


def get_organisation(scope: TenantSession) -> Organisation:
    return scope.session.get_one(Organisation, scope.organisation_id)


def get_organisation_today(scope: TenantSession) -> date:
    return get_utc_now().astimezone(get_organisation(scope).zone).date()


def add_user(scope: TenantSession, new: NewUser) -> User:
    """Add a user and queue their invitation email."""
    user = _store_user(scope, new)
    enqueue_delivery(scope, Topic.INVITATION, user.id, user.email)
    return user


def _store_user(scope: TenantSession, new: NewUser) -> User:
    with _reject_duplicate_email():
        return scope.add(User(email=new.email, name=new.name, roles=list(new.roles)))


@contextmanager
def _reject_duplicate_email() -> Iterator[None]:
    """An address is unique only within an organisation, so this reveals no other's."""
    try:
        yield
    except IntegrityError as error:
        message = "already has an account in this organisation"
        raise InputError(message, field="email") from error


def list_users(scope: TenantSession) -> Sequence[User]:
    return scope.all(select(User).order_by(User.name))


def change_user(scope: TenantSession, user: User, change: UserChange) -> None:
    users = scope.all(select(User).order_by(User.id).with_for_update(key_share=True))
    if change.email and change.email != user.email:
        _change_email(scope, user, change.email)
    if change.name is not None:
        user.name = change.name
    if change.roles is not None:
        user.roles = list(change.roles)
    if change.disabled is not None:
        user.disabled = change.disabled
    if user.disabled:
        _revoke_access(scope, user, "Their account is disabled.")
    if not any(
        Role.ADMIN in other_user.roles and not other_user.disabled
        for other_user in users
    ):
        raise ConflictError("An organisation needs at least one active admin.")


def reset_access(scope: TenantSession, user: User) -> None:
    """Remove everything with which anyone could use the account."""
    user.password_hash = user.totp_secret = user.totp_last_step = None
    _revoke_access(scope, user, "Their access was reset.")


def _revoke_access(scope: TenantSession, user: User, reason: str) -> None:
    credentials.revoke_credentials(scope, user, *CredentialType)
    scope.session.execute(delete(PushSubscription).filter_by(user_id=user.id))
    skip_waiting_deliveries(scope, is_addressed_to(user.email), reason)


def _change_email(scope: TenantSession, user: User, email: str) -> None:
    """Change the address, and invalidate the links that were sent to the old one."""
    previous_email = user.email
    with _reject_duplicate_email():
        user.set_email(email)
        scope.session.flush()
    credentials.revoke_credentials(scope, user, CredentialType.PASSWORD_LINK)
    skip_waiting_deliveries(
        scope, Delivery.subject_id == user.id, "Their address was changed."
    )
    redirect_waiting_deliveries(scope, previous_email, email)
    if user.password_hash is None and not user.disabled:
        enqueue_delivery(scope, Topic.INVITATION, user.id, email)
