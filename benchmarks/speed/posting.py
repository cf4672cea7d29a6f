"""A minimal, low-CPU HTTP client, since it shares the cores with the server."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from time import perf_counter
from urllib.parse import urlsplit

import uvloop


def build_request(url: str, authorization: str, body: bytes) -> bytes:
    url_parts = urlsplit(url)
    head = (
        f"POST {url_parts.path}?{url_parts.query} "
        f"HTTP/1.1\r\nHost: {url_parts.netloc}\r\n"
        f"Authorization: {authorization}\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


async def post_sequentially(url: str, requests: Iterable[bytes]) -> None:
    """Send `requests` in order on one connection.

    Raise at the first non-2xx response.
    """
    url_parts = urlsplit(url)
    reader, writer = await asyncio.open_connection(url_parts.hostname, url_parts.port)
    try:
        for request in requests:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            length_match = re.search(rb"(?i)content-length: (\d+)", head)
            body = await reader.readexactly(int(length_match[1]) if length_match else 0)
            if not head.startswith(b"HTTP/1.1 2"):
                raise ConnectionError(f"{head.splitlines()[0]!r} {body!r}")
    finally:
        writer.close()


def time_posts(url: str, connections: Sequence[Iterable[bytes]]) -> float:
    """Return the seconds to send all requests, on concurrent `connections`."""

    async def post_all() -> float:
        start_time = perf_counter()
        await asyncio.gather(
            *(post_sequentially(url, requests) for requests in connections)
        )
        return perf_counter() - start_time

    return uvloop.run(post_all())
