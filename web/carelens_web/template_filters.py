"""Template filters that format times, durations and counts."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from carelens.core.clock import get_utc_now


def format_day(value: date) -> str:
    """Format `value` as "Sat 2 Jan", adding the year unless it is the current year."""
    year = "" if value.year == get_utc_now().year else f" {value.year}"
    return f"{value:%a} {value.day} {value:%b}{year}"


def format_time(value: datetime, zone: tzinfo) -> str:
    return f"{value.astimezone(zone):%H:%M}"


def format_datetime(value: datetime, zone: tzinfo) -> str:
    local_time = value.astimezone(zone)
    return f"{format_day(local_time)}, {local_time:%H:%M %Z}"


def format_input_time(value: datetime, zone: tzinfo) -> str:
    """Format `value` in `zone` for a datetime-local input."""
    return f"{value.astimezone(zone):%Y-%m-%dT%H:%M}"


def format_age(value: datetime | None) -> str:
    if value is None:
        return "never"
    elapsed = get_utc_now() - value
    for unit, unit_s in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if elapsed >= timedelta(seconds=unit_s):
            return f"{format_count(int(elapsed.total_seconds() // unit_s), unit)} ago"
    return "just now"


def format_duration(seconds: float) -> str:
    minutes, remainder_s = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    if minutes:
        return f"{minutes} min {remainder_s} s" if remainder_s else f"{minutes} min"
    return f"{remainder_s} s"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_percent(fraction: float) -> str:
    return f"{fraction:.0%}"


def humanize_key(key: str) -> str:
    """Convert a key such as `left_wrist` to a label such as "Left wrist"."""
    text = key.replace("_", " ")
    return text[:1].upper() + text[1:]


def select_by_id(rows: Iterable[Any], id: object) -> list[Any]:
    return [row for row in rows if str(row.id) == str(id)] if id else []


FILTERS = {
    "select_by_id": select_by_id,
    "to_zone": ZoneInfo,
    "format_day": format_day,
    "format_time": format_time,
    "format_datetime": format_datetime,
    "format_input_time": format_input_time,
    "format_age": format_age,
    "format_duration": format_duration,
    "format_count": format_count,
    "format_percent": format_percent,
    "humanize_key": humanize_key,
}
