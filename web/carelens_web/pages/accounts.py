"""Signing in, a user's own account and the admin's list of users."""

import re
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from carelens_services.notifications.delivery.push import get_public_key
from carelens_services.notifications.delivery.subscriptions import (
    list_own_subscriptions,
)
from carelens_services.organisation.accounts import credentials, lists
from carelens_services.organisation.accounts.api import list_tokens, set_cookie
from carelens_services.organisation.accounts.models import CredentialType, Role, User
from carelens_services.organisation.accounts.service import list_users
from carelens_services.organisation.alerts.delivery_health import assess_delivery
from carelens_services.organisation.http.access import (
    AdminSession,
    AnyUserSession,
    AppDatabase,
    AppSecretKey,
    AppSettings,
)
from carelens_services.organisation.people.service import (
    find_user_caregiver,
    list_unlinked_caregivers,
)
from carelens_services.platform.errors import NotFoundError
from carelens_web.rendering import render_page

router = APIRouter()


@router.get("/", name="start_page")
def redirect_to_start_page(scope: AnyUserSession) -> Response:
    is_office_staff = scope.user.may_act_as(Role.COORDINATOR, Role.CLINICIAN)
    return RedirectResponse("/today" if is_office_staff else "/my/visits", 303)


@router.get("/sign-in", name="sign_in_page")
def show_sign_in_page(request: Request, next: str = "/") -> Response:
    is_local_path = re.fullmatch(r"(/\w[\w-]*)+(\?[\w=&%.+-]*)?", next)
    return render_page(
        request, "accounts/sign_in.html", next=next if is_local_path else "/"
    )


@router.get("/password/{secret}", name="password_page")
def show_password_page(
    request: Request, secret: str, database: AppDatabase
) -> Response:
    with database.open_session(write=False) as session:
        invited_user = credentials.find_user_by_secret(
            session, secret, CredentialType.PASSWORD_LINK
        )
    return render_page(
        request, "accounts/password.html", invited=invited_user, secret=secret
    )


@router.get("/demo/{secret}", name="demo_sign_in")
def sign_in_demo_user(request: Request, secret: str, database: AppDatabase) -> Response:
    with database.open_session(write=False) as session:
        user = credentials.find_user_by_secret(
            session, secret, CredentialType.DEMO_LINK
        )
    if user is None or not user.organisation.simulated:
        raise NotFoundError("This link has expired. `carelens demo` prints new ones.")
    response = RedirectResponse("/", 303)
    set_cookie(request, response, credentials.start_browser_session(database, user))
    return response


@router.get("/account", name="account_page")
def show_account_page(
    request: Request, scope: AnyUserSession, key: AppSecretKey
) -> Response:
    return render_page(
        request,
        "accounts/account.html",
        tokens=list_tokens(scope),
        subscriptions=list_own_subscriptions(scope),
        push_failures={
            failure.key: failure
            for failure in assess_delivery(scope, request.app.state.settings).failures
        },
        push_key=get_public_key(key),
    )


@router.get("/users", name="users_page")
def show_users_page(
    request: Request,
    list_query: Annotated[lists.UserFilter, Query()],
    scope: AdminSession,
) -> Response:
    page = lists.build_user_listing(list_query).fetch_counted_page(scope, list_query)
    return render_page(
        request,
        "accounts/users.html",
        page=page,
        roles=Role,
        unlinked_caregivers=list_unlinked_caregivers(scope),
    )


@router.get("/users/{user_id}")
def show_user_page(request: Request, user_id: UUID, scope: AdminSession) -> Response:
    member = scope.get(User, user_id)
    return render_page(
        request,
        "accounts/user.html",
        member=member,
        caregiver=find_user_caregiver(scope, member),
        roles=Role,
        unlinked_caregivers=list_unlinked_caregivers(scope),
    )


@router.get("/audit-log", name="audit_log_page")
def show_audit_log_page(
    request: Request,
    list_query: Annotated[lists.AuditFilter, Query()],
    scope: AdminSession,
) -> Response:
    page = lists.build_audit_listing(list_query).fetch_counted_page(scope, list_query)
    user_names = {user.id: user.name for user in list_users(scope)}
    return render_page(request, "accounts/audit_log.html", page=page, users=user_names)


@router.get("/password", name="forgotten_password_page")
def show_forgotten_password_page(request: Request, settings: AppSettings) -> Response:
    return render_page(
        request, "accounts/forgotten.html", sends_email=settings.sends_email
    )
