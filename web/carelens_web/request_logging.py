"""Middleware that assigns each request an id, logs it and records its duration."""

import logging
import random
import time
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from carelens_services.platform.operations.logs import request_id
from carelens_services.platform.operations.metrics import REQUESTS

logger = logging.getLogger(__name__)


@dataclass
class RequestLoggingMiddleware:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start_time, status = time.monotonic(), 500
        request_id.set(new_request_id := f"{random.getrandbits(64):016x}")

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["X-Request-Id"] = new_request_id
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        finally:
            # Log the route name, not the URL: a path can contain a one-time link
            # secret, and a query string a person's name.
            route = getattr(scope.get("route"), "name", None) or "other"
            duration_s = time.monotonic() - start_time
            REQUESTS.labels(route, status).observe(duration_s)
            log_fields = {
                "route": route,
                "status": status,
                "seconds": round(duration_s, 3),
            }
            logger.info("Request", extra=log_fields)
