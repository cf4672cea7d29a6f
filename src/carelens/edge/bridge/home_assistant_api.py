"""A connection to Home Assistant's WebSocket API."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from carelens.core.errors import InputError
from carelens.formats.files import MEGABYTE

_RESPONSE_TIMEOUT_S = 120
_MAX_MESSAGE_BYTES = 256 * MEGABYTE


class CommandError(ConnectionError):
    """Home Assistant answered a command with an error, as it may while it starts."""


class Connection:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket, self._ids = socket, count(1)
        self._events: deque[Any] = deque()

    def send_command(self, command: str, **fields: object) -> Any:
        """Return the command's result. Events that arrive meanwhile are queued."""
        command_id = next(self._ids)
        self._socket.send(json.dumps({"id": command_id, "type": command, **fields}))
        while (message := self._receive(_RESPONSE_TIMEOUT_S))["id"] != command_id:
            self._events.append(message["event"])
        if not message["success"]:
            raise CommandError(f"{command} failed: {message['error']['message']}")
        return message["result"]

    def receive_event(self, timeout_s: float) -> Any:
        """Return the next event of a subscription, or None after `timeout_s`."""
        try:
            return (
                self._events.popleft()
                if self._events
                else self._receive(timeout_s)["event"]
            )
        except TimeoutError:
            return None

    def authenticate(self, token: str) -> None:
        self._receive(_RESPONSE_TIMEOUT_S)
        self._socket.send(json.dumps({"type": "auth", "access_token": token}))
        if self._receive(_RESPONSE_TIMEOUT_S)["type"] != "auth_ok":
            raise InputError("Home Assistant refused it", field="--token")

    def _receive(self, timeout_s: float) -> Any:
        return json.loads(self._socket.recv(timeout_s))


@contextmanager
def open_connection(url: str, token: str) -> Iterator[Connection]:
    """Connect to the Home Assistant at the HTTP `url`. A failure raises OSError."""
    address = f"ws{url.removeprefix('http').rstrip('/')}/api/websocket"
    try:
        with connect(address, proxy=None, max_size=_MAX_MESSAGE_BYTES) as socket:
            connection = Connection(socket)
            connection.authenticate(token)
            yield connection
    except WebSocketException as error:
        raise ConnectionError(f"Home Assistant: {error}") from error
