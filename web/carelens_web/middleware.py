"""ASGI middleware: rate limit, body size limit and security headers."""

import time
from dataclasses import dataclass, field
from http import HTTPStatus

from cachetools import TTLCache
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from carelens.formats.files import MEGABYTE
from carelens_services.ingest.parsing import MAX_BODY_BYTES
from carelens_services.organisation.accounts.secrets import hash_secret
from carelens_services.organisation.http.access import (
    SESSION_COOKIE,
    get_client_address,
)
from carelens_services.platform.errors import TooManyRequestsError
from carelens_web.problems import handle_service_error

# JSON bodies are read before authentication, so their limit is far lower than that of
# files.
MAX_JSON_BYTES = MEGABYTE
_MAX_RATE_LIMIT_KEYS = 200_000
_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'self'; "
    "style-src 'self' 'unsafe-inline'"  # Plotly injects inline styles.
)
# Swagger UI needs an inline script. The /docs page contains no user-supplied content.
_DOCS_SCRIPT_POLICY = "; script-src 'self' 'unsafe-inline'"


@dataclass
class RateLimitMiddleware:
    """Per-process request limit for each key, token or cookie, or else IP address.

    Requests whose secret is rejected also share a limit for their address, because
    each invented secret would otherwise have its own.
    """

    app: ASGIApp
    # Each entry is a list of one count, so that counting does not renew its expiry.
    counts: TTLCache[str, list[int]] = field(
        default_factory=lambda: TTLCache(_MAX_RATE_LIMIT_KEYS, ttl=60, timer=time.time)
    )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        max_requests = request.app.state.settings.requests_per_minute
        address = get_client_address(request)
        rejections_key = f"rejected {address}"
        secret_hashes = [hash_secret(secret) for secret in _extract_secrets(request)]

        async def send_and_count_rejection(message: Message) -> None:
            if message.get("status") == HTTPStatus.UNAUTHORIZED and secret_hashes:
                self._increment_count(rejections_key)
            await send(message)

        [rejection_count] = self.counts.get(rejections_key, [0])
        if rejection_count < max_requests and all(
            self._increment_count(key) <= max_requests
            for key in secret_hashes or [address]
        ):
            return await self.app(scope, receive, send_and_count_rejection)
        error = TooManyRequestsError(
            f"More than {max_requests:,} requests a minute.", 60
        )
        return await handle_service_error(request, error)(scope, receive, send)

    def _increment_count(self, key: str) -> int:
        count = self.counts.setdefault(key, [0])
        count[0] += 1
        return count[0]


def _extract_secrets(request: Request) -> list[str]:
    """Return each value that could authenticate `request`, whatever its spelling."""
    token = request.headers.get("authorization", "").split()[-1:]
    cookie = request.cookies.get(SESSION_COOKIE)
    return [*token, cookie] if cookie else token


@dataclass
class BodyLimitMiddleware:
    """Limits body size. Raises from `receive`, so the 413 is a problem detail."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        path = scope["path"]
        accepts_files = path.rpartition("/")[0] == "/api/v1/ingest" or path.endswith(
            "/upload"
        )
        max_bytes = MAX_BODY_BYTES if accepts_files else MAX_JSON_BYTES
        declared_bytes = int(Headers(scope=scope).get("content-length", 0))
        received_bytes = 0

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            if declared_bytes <= max_bytes:
                message = await receive()
                received_bytes += len(message.get("body", b""))
                if received_bytes <= max_bytes:
                    return message
            raise HTTPException(413, f"body: more than {max_bytes // MEGABYTE} MB")

        return await self.app(scope, receive_within_limit, send)


@dataclass
class SecurityHeadersMiddleware:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Referrer-Policy"] = "same-origin"
                is_static = "etag" in headers
                headers["Cache-Control"] = "no-cache" if is_static else "no-store"
                script_policy = _DOCS_SCRIPT_POLICY if scope["path"] == "/docs" else ""
                headers["Content-Security-Policy"] = (
                    _CONTENT_SECURITY_POLICY + script_policy
                )
            await send(message)

        await self.app(scope, receive, send_with_headers)
