"""Exception handlers that return an RFC 9457 problem detail, or an HTML error page."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from pydantic import BaseModel
from sqlalchemy.exc import OperationalError, SQLAlchemyError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException

from carelens.core.errors import InputError, TooLargeError
from carelens_services.platform.errors import (
    ServiceError,
    TooManyRequestsError,
    TwoFactorRequiredError,
)
from carelens_services.platform.operations.logs import request_id
from carelens_services.platform.validation_messages import format_validation_error
from carelens_web.rendering import render_page

MEDIA_TYPE = "application/problem+json"
logger = logging.getLogger(__name__)


class FieldError(BaseModel):
    field: str
    cause: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: Sequence[FieldError] = ()


PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": f"Refused, as {MEDIA_TYPE}."}
}


def register_error_handlers(app: FastAPI) -> None:
    app.exception_handler(InputError)(_handle_input_error)
    app.exception_handler(RequestValidationError)(_handle_validation_error)
    app.exception_handler(ServiceError)(handle_service_error)
    app.exception_handler(HTTPException)(_handle_http_error)
    app.exception_handler(OperationalError)(_handle_database_error)
    app.exception_handler(PoolTimeoutError)(_handle_database_error)
    app.exception_handler(Exception)(_handle_unexpected_error)


def _handle_input_error(request: Request, error: InputError) -> Response:
    status = 413 if isinstance(error, TooLargeError) else 422
    message = f"{error.location}: {error.message}" if error.location else error.message
    errors = [FieldError(field=error.field or "body", cause=message)]
    return _build_error_response(request, status, str(error), errors)


def _handle_validation_error(
    request: Request, error: RequestValidationError
) -> Response:
    if any(item["loc"][0] == "path" for item in error.errors()):
        return _build_error_response(request, 404, "Nothing is at this address.")
    errors = [
        FieldError(
            field=".".join(map(str, item["loc"][1:])) or item["loc"][0],
            cause=format_validation_error(item),
        )
        for item in error.errors()[:20]
    ]
    detail = "; ".join(f"{item.field}: {item.cause}" for item in errors)
    return _build_error_response(request, 422, detail, errors)


def handle_service_error(request: Request, error: ServiceError) -> Response:
    if isinstance(error, TooManyRequestsError):
        retry_headers = {"Retry-After": str(error.retry_after_s)}
        return _build_error_response(
            request, error.status, str(error), headers=retry_headers
        )
    if isinstance(error, TwoFactorRequiredError) and _is_page_request(request):
        return render_page(request, "accounts/second_step_due.html")
    if error.status != HTTPStatus.UNAUTHORIZED:
        return _build_error_response(request, error.status, str(error))
    if _is_page_request(request):
        return_path = request.url.path + (
            f"?{request.url.query}" if request.url.query else ""
        )
        return RedirectResponse(f"/sign-in?{urlencode({'next': return_path})}", 303)
    return _build_error_response(
        request, 401, str(error), headers={"WWW-Authenticate": "Bearer"}
    )


def _handle_http_error(request: Request, error: HTTPException) -> Response:
    return _build_error_response(
        request, error.status_code, error.detail, headers=error.headers
    )


def _handle_database_error(request: Request, error: SQLAlchemyError) -> Response:
    logger.warning("The database is unavailable: %s", getattr(error, "orig", error))
    detail = "The database is unavailable. Try again shortly."
    return _build_error_response(request, 503, detail, headers={"Retry-After": "5"})


def _handle_unexpected_error(request: Request, _: Exception) -> Response:
    detail = f"Carelens failed. The server's log has it as request {request_id.get()}."
    return _build_error_response(request, 500, detail)


def _is_page_request(request: Request) -> bool:
    return not request.url.path.startswith(("/api/", "/healthz", "/metrics"))


def _build_error_response(
    request: Request,
    status: int,
    detail: str,
    errors: Sequence[FieldError] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    title = HTTPStatus(status).phrase
    problem = Problem(title=title, status=status, detail=detail, errors=errors)
    if _is_page_request(request):
        page = render_page(request, "problem.html", problem=problem)
        page.status_code = status
        return page
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)
