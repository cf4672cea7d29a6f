"""The log of a caregiver's client events, with the time at which each arrived."""

from datetime import datetime, timedelta

from carelens.core.clock import get_utc_now
from carelens_services.care.visits.models import Attendance
from carelens_services.care.visits.schemas import Tap
from carelens_services.care.visits.states import TapKind

# The correction of the phone's clock shifts each retry by its network latency.
_RETRY_TOLERANCE = timedelta(seconds=30)


def list_effective_taps(attendance: Attendance) -> list[Tap]:
    taps = map(Tap.model_validate, attendance.taps or [])
    return [tap for tap in taps if not tap.is_undone]


def is_repeated_tap(
    attendance: Attendance, kind: TapKind, event_time: datetime
) -> bool:
    return any(
        tap.kind is kind and abs(tap.at - event_time) <= _RETRY_TOLERANCE
        for tap in list_effective_taps(attendance)
    )


def record_tap(
    attendance: Attendance,
    kind: TapKind,
    event_time: datetime,
    *,
    is_delayed: bool,
    is_applied: bool = True,
    task: str | None = None,
) -> None:
    tap = Tap(
        kind=kind,
        task=task,
        at=event_time,
        received_at=get_utc_now(),
        is_delayed=is_delayed,
        is_applied=is_applied,
        is_undone=False,
    )
    attendance.taps = [*attendance.taps, tap.model_dump(mode="json")]


def undo_taps(attendance: Attendance) -> None:
    attendance.taps = [tap | {"is_undone": True} for tap in attendance.taps]
