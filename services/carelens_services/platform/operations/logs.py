"""Logs as JSON lines. They hold ids, route patterns and code, never people's data."""

import logging
import traceback
from contextvars import ContextVar
from typing import Any

from pythonjsonlogger.json import JsonFormatter

# Other libraries keep the root level, because their INFO lines can quote URLs.
_LOGGED_PACKAGES = (
    "carelens",
    "carelens_cli",
    "carelens_migrations",
    "carelens_services",
    "carelens_web",
    "carelens_workers",
)

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Formatter(JsonFormatter):
    def add_fields(
        self,
        log_data: dict[str, Any],
        record: logging.LogRecord,
        message_dict: dict[str, Any],
    ) -> None:
        super().add_fields(log_data, record, message_dict)
        if current := request_id.get():
            log_data["request_id"] = current

    def formatException(self, ei: Any) -> str:
        return format_exception_chain(ei[1]) if ei[1] else ""


def format_exception_chain(error: BaseException) -> str:
    """Return the type and traceback of `error` and of each cause, root cause first.

    Exception messages are omitted, because they can quote personal values.
    """
    sections = []
    current: traceback.TracebackException | None
    current = traceback.TracebackException.from_exception(error)
    while current:
        sections.append("".join([*current.stack.format(), current.exc_type_str]))
        context = None if current.__suppress_context__ else current.__context__
        current = current.__cause__ or context
    return "\nwhich caused\n".join(reversed(sections))


def create_log_handler() -> logging.Handler:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        _Formatter(
            "%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp=True
        )
    )
    return handler


def configure_logging(level: str) -> None:
    logging.basicConfig(handlers=[create_log_handler()])
    for package in _LOGGED_PACKAGES:
        logging.getLogger(package).setLevel(level)
