"""Audit result types, importable by pages and the API without heavy dependencies."""

from dataclasses import dataclass
from enum import StrEnum

from carelens.core.samples import Span

WORN = "worn"
NOT_WORN = "not_worn"


class Verdict(StrEnum):
    CONFIRMED = "confirmed"
    SHORT = "short"
    NOT_SEEN = "not_seen"
    UNCERTAIN = "uncertain"
    NO_DATA = "no_data"


@dataclass(frozen=True)
class TaskVerdict:
    """`seconds` is the best estimate of the time spent; `reason` is a sentence."""

    task: str
    verdict: Verdict
    seconds: float
    reason: str


@dataclass(frozen=True)
class ActivitySpan(Span):
    """A span of the timeline, with the model's mean probability for its label."""

    confidence: float
