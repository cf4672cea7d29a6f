"""Permissions as typed dependencies: a route's parameter states who may call it.

`scope: CoordinatorSession` authenticates, checks the role, opens the transaction,
writes the audit entry and commits before the response is sent. An admin passes every
check.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy.exc import OperationalError

from carelens_services.organisation.accounts.credentials import (
    extend_browser_session,
    find_user_by_secret,
)
from carelens_services.organisation.accounts.models import (
    AuditEntry,
    CredentialType,
    Role,
    User,
)
from carelens_services.organisation.accounts.sessions import UserSession
from carelens_services.platform.database.connection import Database
from carelens_services.platform.encryption import SecretKey, load_secret_key
from carelens_services.platform.errors import (
    ForbiddenError,
    TwoFactorRequiredError,
    UnauthenticatedError,
)
from carelens_services.platform.idempotency.service import claim_idempotency_key
from carelens_services.platform.settings import Settings

SESSION_COOKIE = "carelens"
# Set for a moment by a page that reloads itself, which does not count as use.
UNATTENDED_COOKIE = "carelens_unattended"
logger = logging.getLogger(__name__)
# The routes with this tag also accept a roster token.
ROSTER_TAG = "roster sync"
_READ_METHODS = ("GET", "HEAD")


async def _get_database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _get_settings(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


def _get_secret_key(request: Request) -> SecretKey:
    return load_secret_key(request.app.state.settings)


AppSecretKey = Annotated[SecretKey, Depends(_get_secret_key)]
AppDatabase = Annotated[Database, Depends(_get_database)]
AppSettings = Annotated[Settings, Depends(_get_settings)]
Bearer = Annotated[
    HTTPAuthorizationCredentials | None,
    Depends(HTTPBearer(auto_error=False, description="An API token or a device key")),
]


async def reject_cross_site_request(request: Request) -> None:
    """Reject a write whose Sec-Fetch-Site or Origin header names another site."""
    if request.method in _READ_METHODS:
        return
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site == "same-origin":
        return
    if site or (origin and urlsplit(origin).netloc != request.headers.get("host")):
        raise ForbiddenError("This request came from another site.")


def get_current_user(request: Request, database: AppDatabase, bearer: Bearer) -> User:
    secret = bearer.credentials if bearer else request.cookies.get(SESSION_COOKIE, "")
    with database.open_session(write=False) as session:
        user = find_user_by_secret(
            session,
            secret,
            CredentialType.API if bearer else CredentialType.BROWSER,
            is_roster_call=ROSTER_TAG in request.scope["route"].tags,
        )
    if user is None:
        is_browser = not bearer and (secret or "sec-fetch-site" in request.headers)
        raise UnauthenticatedError(
            "You have been signed out."
            if is_browser
            else "Sign in, or send a valid API token."
        )
    if not bearer and UNATTENDED_COOKIE not in request.cookies:
        with suppress(OperationalError):  # A full disk must not stop reading.
            extend_browser_session(database, user, secret)
    request.state.user = user
    return user


CurrentUser = Annotated[User, Depends(get_current_user)]


def get_client_address(request: Request) -> str:
    return request.client.host if request.client else ""


def require_roles(*roles: Role) -> Any:
    def open_scope(
        request: Request,
        database: AppDatabase,
        user: CurrentUser,
        bearer: Bearer,
    ) -> Iterator[UserSession]:
        lacks_authenticator = (
            user.organisation.requires_authenticator and not user.has_authenticator
        )
        if lacks_authenticator and not bearer:
            raise TwoFactorRequiredError("Set up an authenticator app first.")
        if not user.may_act_as(*roles):
            role_names = " or ".join(roles)
            raise ForbiddenError(f"This needs the {role_names} role.")
        is_write = request.method not in _READ_METHODS
        with database.open_session(write=is_write) as session:
            scope = UserSession(session, user)
            if is_write and (key := request.headers.get("idempotency-key")):
                claim_idempotency_key(scope, user.id, key)
            yield scope
            if is_write:
                session.flush()
                scope.add(_build_audit_entry(request, scope))
        if not is_write:
            _record_read(database, user, _build_audit_entry(request, scope))

    return Depends(open_scope, scope="function")


@contextmanager
def open_audited_scope(request: Request) -> Iterator[UserSession]:
    """Open a write transaction for an authorised request that outlives its handler."""
    with request.app.state.database.open_session(write=True) as session:
        scope = UserSession(session, request.state.user)
        yield scope
        session.flush()
        scope.add(_build_audit_entry(request, scope))


def _record_read(database: Database, user: User, entry: AuditEntry) -> None:
    """Store the audit entry of a read, or log it if the database cannot be written.

    It has its own transaction, because SQLite cannot upgrade the read to a write.
    """
    fields = {
        "user_id": user.id,
        "action": entry.action,
        "subject_ids": entry.subject_ids,
    }
    try:
        with database.open_tenant_session(user.organisation_id, write=True) as scope:
            scope.add(entry)
    except OperationalError:
        logger.error("Audit entry could not be stored", extra=fields)


def _build_audit_entry(request: Request, scope: UserSession) -> AuditEntry:
    parameters = {**request.query_params, **request.path_params}
    ids = {
        str(value)[:36] for name, value in parameters.items() if name.endswith("_id")
    }
    return AuditEntry(
        user_id=scope.user.id,
        action=f"{request.method} {request.scope['route'].path}",
        subject_ids=sorted(ids | set(map(str, scope.changed_ids))),
    )


AdminSession = Annotated[UserSession, require_roles(Role.ADMIN)]
CoordinatorSession = Annotated[UserSession, require_roles(Role.COORDINATOR)]
ClinicianSession = Annotated[UserSession, require_roles(Role.CLINICIAN)]
CaregiverSession = Annotated[UserSession, require_roles(Role.CAREGIVER)]
OfficeSession = Annotated[UserSession, require_roles(Role.COORDINATOR, Role.CLINICIAN)]
VisitStaffSession = Annotated[
    UserSession, require_roles(Role.COORDINATOR, Role.CAREGIVER)
]
AnyUserSession = Annotated[UserSession, require_roles(*Role)]
