"""A user's own password and authenticator, available before two-factor setup."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import APIRouter, Request, Response

from carelens_services.organisation.accounts import passwords, schemas, totp
from carelens_services.organisation.accounts.api import set_cookie
from carelens_services.organisation.accounts.models import AuditEntry, User
from carelens_services.organisation.accounts.throttle import throttle_login
from carelens_services.organisation.http.access import (
    AppDatabase,
    AppSecretKey,
    CurrentUser,
    get_client_address,
)
from carelens_services.platform.database.connection import Database
from carelens_services.platform.database.tenancy import TenantSession

router = APIRouter(prefix="/me", tags=["accounts"])


@router.put("/password", status_code=204)
def change_password(
    body: schemas.PasswordChange,
    request: Request,
    response: Response,
    current_user: CurrentUser,
    database: AppDatabase,
) -> None:
    """Signs out every other browser."""
    new_hash = passwords.hash_password(body.new_password)
    with _open_account_change(request, database, current_user, body.password) as (
        scope,
        user,
    ):
        set_cookie(request, response, passwords.replace_password(scope, user, new_hash))


@router.post("/authenticator", status_code=201)
def begin_authenticator(
    body: schemas.CurrentPassword,
    request: Request,
    current_user: CurrentUser,
    database: AppDatabase,
    key: AppSecretKey,
) -> schemas.AuthenticatorSetup:
    with _open_account_change(request, database, current_user, body.password) as (
        _,
        user,
    ):
        return totp.start_setup(user, key)


@router.post("/authenticator/confirmation", status_code=204)
def confirm_authenticator(
    body: schemas.TotpCode,
    request: Request,
    current_user: CurrentUser,
    database: AppDatabase,
    key: AppSecretKey,
) -> None:
    """From now on, signing in takes a code."""
    with _open_account_change(request, database, current_user, None) as (_, user):
        totp.confirm_setup(user, body.code, key)


@router.post("/authenticator/removal", status_code=204)
def remove_authenticator(
    body: schemas.TotpCode,
    request: Request,
    current_user: CurrentUser,
    database: AppDatabase,
    key: AppSecretKey,
) -> None:
    with _open_account_change(request, database, current_user, None) as (_, user):
        totp.check_code(user, body.code, key)
        totp.remove_authenticator(user)


@contextmanager
def _open_account_change(
    request: Request, database: Database, current_user: User, password: str | None
) -> Iterator[tuple[TenantSession, User]]:
    with throttle_login(
        database, f"user {current_user.id}", get_client_address(request)
    ):
        if password is not None:
            passwords.confirm_password(current_user, password)
        with database.open_tenant_session(
            current_user.organisation_id, write=True
        ) as scope:
            yield scope, scope.get(User, current_user.id, lock=True)
            action = f"{request.method} {request.url.path}"
            scope.add(
                AuditEntry(
                    user_id=current_user.id,
                    action=action,
                    subject_ids=[str(current_user.id)],
                )
            )
