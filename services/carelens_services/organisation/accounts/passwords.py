"""Signing in with a password, and setting one. Hashes are Argon2id."""

from collections.abc import Sequence

from pwdlib import PasswordHash
from sqlalchemy import select
from sqlalchemy.orm import joinedload

from carelens.core.errors import InputError
from carelens_services.organisation.accounts import schemas, totp
from carelens_services.organisation.accounts.credentials import (
    find_user_by_secret,
    issue_credential,
    revoke_credentials,
)
from carelens_services.organisation.accounts.models import CredentialType, User
from carelens_services.organisation.accounts.throttle import throttle_login
from carelens_services.platform.database.connection import Database
from carelens_services.platform.database.tenancy import TenantSession
from carelens_services.platform.encryption import SecretKey
from carelens_services.platform.errors import UnauthenticatedError
from carelens_services.platform.outbox.models import Delivery
from carelens_services.platform.outbox.service import skip_waiting_deliveries

_hasher = PasswordHash.recommended()
# The response time must not tell someone who has one account with an address whether
# another organisation has a second.
_MIN_HASH_COUNT = 2


def sign_in(
    database: Database, body: schemas.SignIn, client_address: str, key: SecretKey
) -> str:
    """Check the password and code, and return the secret for the session cookie."""
    query = select(User).filter_by(email=body.email, disabled=False)
    with database.open_session(write=False) as session:
        candidates = session.scalars(
            query.options(joinedload(User.organisation)).order_by(User.created_at)
        ).all()
    with throttle_login(database, body.email, client_address):
        matching_user = _choose_account(candidates, body)
        with database.open_tenant_session(
            matching_user.organisation_id, write=True
        ) as scope:
            user = scope.get(User, matching_user.id, lock=True)
            totp.check_code(user, body.code, key)
            return issue_credential(scope, user, CredentialType.BROWSER)[1]


def _choose_account(candidates: Sequence[User], body: schemas.SignIn) -> User:
    """Return the account that the password fits. Each is in another organisation."""
    for _ in range(_MIN_HASH_COUNT - len(candidates)):
        _verify_password(None, body.password)
    users = [user for user in candidates if _verify_password(user, body.password)]
    if not users:
        raise UnauthenticatedError("The email address or the password is wrong.")
    chosen_name = (body.organisation or "").casefold()
    for user in users:
        if len(users) == 1 or user.organisation.name.casefold() == chosen_name:
            return user
    names = " or ".join(user.organisation.name for user in users)
    raise InputError(f"enter which one to open: {names}", field="organisation")


def set_password(
    database: Database, body: schemas.NewPassword, client_address: str, key: SecretKey
) -> str:
    """Set a password with a one-time link. A two-factor code is still required."""
    expired_error = UnauthenticatedError(
        "This link has been used or has expired. Ask for a new one."
    )
    with database.open_session(write=False) as session:
        matching_user = find_user_by_secret(
            session, body.secret, CredentialType.PASSWORD_LINK
        )
    if matching_user is None:
        raise expired_error
    password_hash = _hasher.hash(body.password)
    with (
        # This limits guesses of the code. Wrong passwords must not block a reset.
        throttle_login(database, f"link {matching_user.id}", client_address),
        database.open_tenant_session(
            matching_user.organisation_id, write=True
        ) as scope,
    ):
        user = scope.get(User, matching_user.id, lock=True)
        if (
            find_user_by_secret(
                scope.session, body.secret, CredentialType.PASSWORD_LINK
            )
            is None
        ):
            raise expired_error
        totp.check_code(user, body.code, key)
        return replace_password(scope, user, password_hash)


def hash_password(password: str) -> str:
    return _hasher.hash(password)


def confirm_password(user: User, password: str) -> None:
    """Require the current password, which an unattended browser cannot supply."""
    if not _verify_password(user, password):
        raise InputError("is not your current password", field="password")


def replace_password(scope: TenantSession, user: User, password_hash: str) -> str:
    """Set the password, revoke all browser sessions and return a new one's secret."""
    user.password_hash = password_hash
    revoke_credentials(
        scope, user, CredentialType.PASSWORD_LINK, CredentialType.BROWSER
    )
    skip_waiting_deliveries(
        scope, Delivery.subject_id == user.id, "They set a password."
    )
    return issue_credential(scope, user, CredentialType.BROWSER)[1]


def _verify_password(user: User | None, password: str) -> bool:
    if user is None or user.password_hash is None:
        _hasher.hash(password)  # Equalise the response time.
        return False
    return _hasher.verify(password, user.password_hash)
