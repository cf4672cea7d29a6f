"""The enums in which a visit's status is stored and shown."""

from enum import StrEnum, auto


class Stage(StrEnum):
    PLANNED = auto()
    OVERDUE = auto()
    UNDER_WAY = auto()
    CHECKING = auto()
    OVER = auto()
    CANCELLED = auto()


class Cancellation(StrEnum):
    COORDINATOR = auto()
    PLAN_CHANGED = auto()
    NOT_AT_HOME = auto()


class TaskSelfReport(StrEnum):
    """The caregiver's own report of a task."""

    DONE = auto()
    DECLINED = auto()
    NOT_NEEDED = auto()
    BY_COLLEAGUE = auto()


class ReviewFlag(StrEnum):
    """The reason why a task or an attendance needs review."""

    MISSED = auto()
    LATE = auto()
    EARLY = auto()
    NO_CHECK_OUT = auto()
    LATE_CHECK_OUT = auto()
    SHORT_STAY = auto()
    CONTRADICTED = auto()
    TWO_HOMES = auto()
    REPEATED_DATA = auto()
    DELAYED_TAPS = auto()
    # Taps that arrived after a coordinator had set or approved the times.
    UNAPPLIED_TAPS = auto()
    AUDIT_FAILED = auto()
    ESSENTIAL = auto()
    SHORT = auto()
    NOT_SEEN = auto()
    DISPUTED = auto()
    CHANGED = auto()
    # Low priority: reported as done but not confirmed by sensors, or accepted and later
    # confirmed.
    UNVERIFIED = auto()


class EvidenceSource(StrEnum):
    DURATION = auto()
    LOCATION = auto()
    DOOR_CODE = auto()
    HOME_SENSORS = auto()
    WEARABLE = auto()


class SourceResult(StrEnum):
    SUPPORTS = auto()
    CONTRADICTS = auto()
    # The source is missing or cannot tell. It never counts against anyone.
    INCONCLUSIVE = auto()


class Grade(StrEnum):
    """What the evidence says about a visit, from strongest to weakest."""

    SUPPORTED = auto()
    UNVERIFIED = auto()
    CONTRADICTED = auto()


class TapKind(StrEnum):
    CHECK_IN = auto()
    CHECK_OUT = auto()
    MARK = auto()


class ReviewQueue(StrEnum):
    """The review queue that a visit is in."""

    NONE = auto()
    LOWER = auto()
    QUEUE = auto()


class Ruling(StrEnum):
    """A coordinator's decision on a task or on a caregiver's attendance."""

    DONE = auto()
    PARTLY_DONE = auto()
    NOT_DONE = auto()
    ATTENDED = auto()
    LATE = auto()
    MISSED = auto()
    EXCUSED = auto()
    # Undoes a check-in, and resolves no review flag.
    MISTAKEN = auto()


class TaskOutcome(StrEnum):
    """The status of a task. Only a coordinator's decision makes it a failure."""

    PENDING = auto()
    IN_REVIEW = auto()
    CONFIRMED = auto()
    DONE = auto()
    SELF_REPORTED = auto()
    PARTLY_DONE = auto()
    NOT_DONE = auto()
    DECLINED = auto()
    NOT_NEEDED = auto()
    BY_COLLEAGUE = auto()
    EXCUSED = auto()
    UNCERTAIN = auto()
    NO_DATA = auto()
    NOT_TICKED = auto()


COMPLETED_OUTCOMES = (
    TaskOutcome.CONFIRMED,
    TaskOutcome.DONE,
    TaskOutcome.SELF_REPORTED,
)
FAILED_OUTCOMES = (TaskOutcome.PARTLY_DONE, TaskOutcome.NOT_DONE)
