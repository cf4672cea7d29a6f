"""Issues and checks user credentials."""

from datetime import timedelta

from sqlalchemy import delete, or_, select, true, update
from sqlalchemy.orm import Session, joinedload

from carelens.core.clock import get_utc_now
from carelens_services.organisation.accounts.models import (
    Credential,
    CredentialType,
    Role,
    User,
)
from carelens_services.organisation.accounts.secrets import generate_secret, hash_secret
from carelens_services.platform.database.connection import Database
from carelens_services.platform.database.tenancy import TenantSession

LIFETIMES = {
    CredentialType.BROWSER: timedelta(hours=14),  # Outlasts a long shift.
    CredentialType.PASSWORD_LINK: timedelta(days=7),
    CredentialType.DEMO_LINK: timedelta(days=7),
}
OFFICE_IDLE_TIMEOUT = timedelta(minutes=30)
# A caregiver sees only their own visits, and taps hours apart.
PHONE_IDLE_TIMEOUT = timedelta(hours=4)


def issue_credential(
    scope: TenantSession,
    user: User,
    credential_type: CredentialType,
    *,
    name: str = "",
    lifetime: timedelta | None = None,
) -> tuple[Credential, str]:
    """Return the new credential and its secret, which is not stored."""
    secret, lifetime = (
        generate_secret("clu"),
        lifetime or LIFETIMES.get(credential_type),
    )
    if credential_type is CredentialType.BROWSER:
        lifetime = _get_idle_timeout(user)
    credential = Credential(
        user_id=user.id,
        credential_type=credential_type,
        name=name,
        secret_hash=hash_secret(secret),
        expires_at=get_utc_now() + lifetime if lifetime else None,
    )
    return scope.add(credential), secret


def revoke_credentials(
    scope: TenantSession, user: User, *credential_types: CredentialType
) -> None:
    scope.session.execute(
        delete(Credential).where(
            Credential.user_id == user.id,
            Credential.credential_type.in_(credential_types),
        )
    )


def replace_password_link(scope: TenantSession, user: User, public_url: str) -> str:
    """Revoke the user's earlier password links and return a new one."""
    revoke_credentials(scope, user, CredentialType.PASSWORD_LINK)
    return add_password_link(scope, user, public_url)


def add_password_link(
    scope: TenantSession, user: User, public_url: str, lifetime: timedelta | None = None
) -> str:
    """Return a new password link. Earlier links stay valid until one is used."""
    _, secret = issue_credential(
        scope, user, CredentialType.PASSWORD_LINK, lifetime=lifetime
    )
    return f"{public_url}/password/{secret}"


def find_user_by_secret(
    session: Session,
    secret: str,
    credential_type: CredentialType,
    *,
    is_roster_call: bool = False,
) -> User | None:
    return session.scalar(
        select(User)
        .join(Credential, Credential.user_id == User.id)
        .options(joinedload(User.organisation))
        .where(
            Credential.secret_hash == hash_secret(secret),
            Credential.credential_type == credential_type,
            or_(Credential.expires_at.is_(None), Credential.expires_at > get_utc_now()),
            true() if is_roster_call else ~Credential.is_roster_only,
            ~User.disabled,
        )
    )


def extend_browser_session(database: Database, user: User, secret: str) -> None:
    """Postpone the idle expiry of a browser session, up to its maximum lifetime."""
    query = select(Credential).filter_by(secret_hash=hash_secret(secret))
    with database.open_session(write=False) as session:
        credential = session.scalar(query)
    if credential is None or credential.expires_at is None:
        return
    expires_at = min(
        get_utc_now() + _get_idle_timeout(user),
        credential.created_at + LIFETIMES[CredentialType.BROWSER],
    )
    if expires_at - credential.expires_at > timedelta(minutes=1):
        with database.open_session(write=True) as session:
            session.execute(
                update(Credential)
                .filter_by(id=credential.id)
                .values(expires_at=expires_at)
            )


def start_browser_session(database: Database, user: User) -> str:
    with database.open_tenant_session(user.organisation_id, write=True) as scope:
        return issue_credential(scope, user, CredentialType.BROWSER)[1]


def sign_out(database: Database, secret: str) -> None:
    with database.open_session(write=True) as session:
        session.execute(
            delete(Credential).where(Credential.secret_hash == hash_secret(secret))
        )


def _get_idle_timeout(user: User) -> timedelta:
    return (
        OFFICE_IDLE_TIMEOUT
        if user.may_act_as(Role.COORDINATOR, Role.CLINICIAN)
        else PHONE_IDLE_TIMEOUT
    )
