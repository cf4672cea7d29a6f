"""The Jinja environment, and the context shared by all templates."""

from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse
from sqlalchemy.exc import OperationalError

from carelens_services.organisation.accounts.models import Role, User
from carelens_services.reporting.status.outages import list_outage_notices
from carelens_web.template_filters import FILTERS


class StatusStyle(StrEnum):
    """Each style has its own colour and icon, so status is never colour alone."""

    GOOD = "good"
    WATCH = "watch"
    BAD = "bad"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class StatusCell:
    """One stream's latest status for one resident, for the list and the overview."""

    headline: str
    tone: StatusStyle
    detail: str = ""


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("carelens_web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    lstrip_blocks=True,
)
_environment.filters.update(FILTERS, zip=zip)


def render_page(
    request: Request, template_name: str, **context: object
) -> HTMLResponse:
    """Render `template_name` with `context`.

    Templates also receive `user`, the organisation's `zone`, `simulated`, `path`,
    `query`, `with_query` and `outage_notices`.
    """
    user = getattr(request.state, "user", None)
    shared_context = {
        "user": user,
        "zone": user.organisation.zone if user else None,
        "outage_notices": _read_outage_notices(request, user) if user else [],
        "path": request.url.path,
        "query": request.query_params,
        "with_query": partial(_build_query_string, request),
        "simulated": request.app.state.settings.simulated
        or bool(user and user.organisation.simulated),
    }
    return HTMLResponse(
        _environment.get_template(template_name).render(shared_context | context)
    )


def _build_query_string(request: Request, **overrides: object) -> str:
    """Return the request's query string with `overrides` applied and `cursor` reset."""
    parameters = {**request.query_params, "cursor": None, **overrides}
    return "?" + urlencode({k: v for k, v in parameters.items() if v not in (None, "")})


def _read_outage_notices(request: Request, user: User) -> list[str]:
    if not user.may_act_as(Role.COORDINATOR, Role.CLINICIAN):
        return []
    database = request.app.state.database
    try:
        with database.open_tenant_session(user.organisation_id, write=False) as scope:
            return list_outage_notices(scope, user, request.app.state.settings)
    except OperationalError:  # The page that reports a database outage still renders.
        return []
