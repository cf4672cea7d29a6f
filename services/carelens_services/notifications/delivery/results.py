"""The result of one attempt to send a message."""

from dataclasses import dataclass
from enum import Enum, auto


class SendStatus(Enum):
    SENT = auto()
    RETRY = auto()
    UNREACHABLE = auto()  # Retry; later messages would fail too.
    UNCONFIRMED = auto()  # The mail server got the message and did not answer.
    REFUSED = auto()  # Permanently.
    GONE = auto()  # The receiver wants no more.


@dataclass(frozen=True)
class SendResult:
    status: SendStatus
    message: str
    retry_after_s: float | None = None
