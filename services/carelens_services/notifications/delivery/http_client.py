"""Posts to a URL that a user supplied: a webhook or a push service."""

import asyncio
import ssl
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx

from carelens.core.clock import get_utc_now
from carelens.core.errors import InputError
from carelens_services.notifications.delivery import ssrf_guard
from carelens_services.notifications.delivery.results import SendResult, SendStatus
from carelens_services.platform.settings import Settings

# Covers the whole request. Standard Webhooks recommends 15 to 30 s.
REQUEST_TIMEOUT_S = 20.0
MAX_RETRY_AFTER_S = 24 * 3600
# A separate pool, because the event loop waits for its own if a DNS lookup hangs.
_resolvers = ThreadPoolExecutor(16)
# Short enough to leave time for a second address.
_TIMEOUT = httpx.Timeout(None, connect=4)
_OVERLOAD_STATUSES = (
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


async def post_message(
    settings: Settings,
    url: str,
    headers: Mapping[str, str],
    body: str | bytes,
    *,
    gone_statuses: Collection[HTTPStatus],
) -> SendResult:
    """Post `body`. The host is resolved once, and only checked addresses are used."""
    try:
        async with asyncio.timeout(REQUEST_TIMEOUT_S):
            response = await _post_to_checked_address(settings, url, headers, body)
    except InputError as error:
        return SendResult(SendStatus.REFUSED, f"Not sent: the URL {error.message}.")
    except TimeoutError:
        message = f"No answer within {REQUEST_TIMEOUT_S:g} s."
        return SendResult(SendStatus.UNREACHABLE, message)
    return _classify_response(response, gone_statuses)


async def _post_to_checked_address(
    settings: Settings, url_text: str, headers: Mapping[str, str], body: str | bytes
) -> httpx.Response:
    url = httpx.URL(url_text)
    host = url.raw_host.decode()
    loop = asyncio.get_running_loop()
    addresses = await loop.run_in_executor(_resolvers, ssrf_guard.resolve_host, host)
    for address in addresses:
        ssrf_guard.check_target(url.scheme, address, settings)
    # A proxy from the environment would resolve the host again.
    async with httpx.AsyncClient(
        trust_env=False, verify=ssl.create_default_context(), timeout=_TIMEOUT
    ) as client:
        for address in addresses:
            try:
                async with client.stream(
                    "POST",
                    url.copy_with(host=address),
                    content=body,
                    headers={
                        "Host": url.netloc.decode(),
                        "User-Agent": "Carelens",
                        **headers,
                    },
                    extensions={"sni_hostname": host},
                ) as response:
                    return response
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                message = str(error) or "it timed out"
    raise ConnectionError(message)


def _classify_response(
    response: httpx.Response, gone_statuses: Collection[HTTPStatus]
) -> SendResult:
    message = f"Answered {response.status_code}"
    if response.is_success:
        return SendResult(SendStatus.SENT, f"{message}.")
    if response.status_code in gone_statuses:
        return SendResult(SendStatus.GONE, f"{message}: it wants no more messages.")
    if response.status_code in _OVERLOAD_STATUSES:
        retry_after_s = _parse_retry_after(response.headers.get("retry-after", ""))
        return SendResult(SendStatus.UNREACHABLE, f"{message}.", retry_after_s)
    if response.is_redirect:
        message += "; redirects are not followed"
    return SendResult(SendStatus.RETRY, f"{message}.")


def _parse_retry_after(value: str) -> float | None:
    """Return the seconds that `value`, a number or an HTTP date, asks for."""
    try:
        seconds = (
            int(value)
            if value.isdecimal()
            else (parsedate_to_datetime(value) - get_utc_now()).total_seconds()
        )
    except ValueError, TypeError:
        return None
    return min(max(seconds, 0), MAX_RETRY_AFTER_S)
