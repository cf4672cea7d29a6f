from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, BackgroundTasks, Query, Request, Response
from sqlalchemy import select

from carelens_services.organisation.accounts import (
    credentials,
    lists,
    passwords,
    recovery,
    schemas,
    service,
    totp,
)
from carelens_services.organisation.accounts.models import (
    Credential,
    CredentialType,
    User,
)
from carelens_services.organisation.http.access import (
    SESSION_COOKIE,
    AdminSession,
    AnyUserSession,
    AppDatabase,
    AppSecretKey,
    AppSettings,
    get_client_address,
)
from carelens_services.organisation.http.list_responses import build_page_response
from carelens_services.platform.errors import ConflictError, NotFoundError
from carelens_services.platform.listing import make_row_serializer
from carelens_services.platform.outbox.models import Topic
from carelens_services.platform.outbox.service import enqueue_delivery

router = APIRouter(tags=["accounts"])


def set_cookie(request: Request, response: Response, secret: str) -> None:
    response.set_cookie(
        SESSION_COOKIE,
        secret,
        max_age=int(credentials.LIFETIMES[CredentialType.BROWSER].total_seconds()),
        httponly=True,
        samesite="lax",
        secure=request.url.scheme == "https"
        or request.app.state.settings.public_url.startswith("https"),
    )


@router.post("/sign-in", status_code=204)
def sign_in(
    body: schemas.SignIn,
    request: Request,
    response: Response,
    database: AppDatabase,
    key: AppSecretKey,
) -> None:
    secret = passwords.sign_in(database, body, get_client_address(request), key)
    set_cookie(request, response, secret)


@router.post("/sign-out", status_code=204)
def sign_out(request: Request, response: Response, database: AppDatabase) -> None:
    credentials.sign_out(database, request.cookies.get(SESSION_COOKIE, ""))
    response.delete_cookie(SESSION_COOKIE)


@router.post("/password", status_code=204)
def set_password(
    body: schemas.NewPassword,
    request: Request,
    response: Response,
    database: AppDatabase,
    key: AppSecretKey,
) -> None:
    """Takes the secret at the end of a password link, and signs the browser in."""
    secret = passwords.set_password(database, body, get_client_address(request), key)
    set_cookie(request, response, secret)


@router.post(
    "/password/forgotten",
    name="ask_for_password_link",
    status_code=202,
    response_class=Response,
)
def request_password_link(
    body: schemas.ForgottenPassword,
    background_tasks: BackgroundTasks,
    database: AppDatabase,
    settings: AppSettings,
) -> None:
    """Emails a link if the address has an account. The answer is the same if not."""
    if not settings.sends_email:
        raise ConflictError("Email is not set up here. Ask your admin for a link.")
    # Run after the response, so that its timing reveals nothing.
    background_tasks.add_task(recovery.request_reset, database, body.email)


@router.get("/users", response_model=list[schemas.UserOut])
def list_users(
    request: Request,
    list_query: Annotated[lists.UserFilter, Query()],
    scope: AdminSession,
) -> Response:
    """Sorts: name, email."""
    return build_page_response(
        lists.build_user_listing(list_query),
        request,
        scope,
        list_query,
        make_row_serializer(schemas.UserOut),
    )


@router.post("/users/{user_id}/password-link", status_code=201)
def renew_password_link(
    user_id: UUID, scope: AdminSession, settings: AppSettings
) -> schemas.Invitation:
    """Ends earlier links. Someone with no password yet is also invited again."""
    user = scope.get(User, user_id)
    if user.password_hash is None:
        enqueue_delivery(scope, Topic.INVITATION, user.id, user.email)
    link = credentials.replace_password_link(scope, user, settings.public_url)
    return schemas.Invitation(id=user.id, password_link=link)


@router.post("/users/{user_id}/access-reset", status_code=201)
def reset_access(
    user_id: UUID, scope: AdminSession, settings: AppSettings
) -> schemas.Invitation:
    """For an account that reached the wrong person.

    Removes its password, authenticator, sign-ins and tokens, and invites them again.
    """
    user = scope.get(User, user_id, lock=True)
    if user.id == scope.user.id:
        raise ConflictError("This is your own account. Change your password instead.")
    service.reset_access(scope, user)
    return renew_password_link(user_id, scope, settings)


@router.delete("/users/{user_id}/authenticator", status_code=204)
def remove_users_authenticator(user_id: UUID, scope: AdminSession) -> None:
    """For a lost phone. It also ends their sign-ins."""
    user = scope.get(User, user_id, lock=True)
    totp.remove_authenticator(user)
    credentials.revoke_credentials(scope, user, CredentialType.BROWSER)


@router.put("/sign-in-policy")
def set_sign_in_policy(
    body: schemas.SignInPolicy, scope: AdminSession
) -> schemas.SignInPolicy:
    """Whoever has no authenticator must then set one up before they see anything."""
    service.get_organisation(scope).requires_authenticator = body.requires_authenticator
    return body


@router.get("/tokens")
def list_tokens(scope: AnyUserSession) -> list[schemas.TokenOut]:
    query = select(Credential).filter_by(
        user_id=scope.user.id, credential_type=CredentialType.API
    )
    tokens = scope.all(query.order_by(Credential.created_at))
    return [schemas.TokenOut.model_validate(token) for token in tokens]


@router.post("/tokens", status_code=201)
def issue_token(body: schemas.NewToken, scope: AnyUserSession) -> schemas.IssuedToken:
    """The token acts with your roles. It is shown this once."""
    row, token = credentials.issue_credential(
        scope, scope.user, CredentialType.API, name=body.name
    )
    row.is_roster_only = body.is_roster_only
    return schemas.IssuedToken(
        **schemas.TokenOut.model_validate(row).model_dump(), token=token
    )


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(token_id: UUID, scope: AnyUserSession) -> None:
    token = scope.get(Credential, token_id)
    if token.user_id != scope.user.id:
        raise NotFoundError("No such credential.")
    scope.session.delete(token)


@router.get("/audit-log", response_model=list[schemas.AuditEntryOut])
def list_audit_entries(
    request: Request,
    list_query: Annotated[lists.AuditFilter, Query()],
    scope: AdminSession,
) -> Response:
    """Search finds a call's path or an id. Sorts: at, action."""
    return build_page_response(
        lists.build_audit_listing(list_query),
        request,
        scope,
        list_query,
        make_row_serializer(schemas.AuditEntryOut),
    )
