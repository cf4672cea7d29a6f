"""Expands RFC 5545 recurrence rules into the local days on which a visit falls."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import MAXYEAR, UTC, date, datetime, time, timedelta, tzinfo
from itertools import takewhile

from dateutil.rrule import rrulestr

from carelens.core.errors import InputError

WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
# Rule parts that set a time of day are not accepted, because a plan has start_time.
_RULE_PART_PATTERN = (
    r"FREQ=(DAILY|WEEKLY|MONTHLY|YEARLY)|(INTERVAL|COUNT)=[1-9]\d{0,3}"
    r"|UNTIL=\d{8}(T\d{6}Z?)?|(BYDAY|BYMONTHDAY|BYMONTH|BYSETPOS|WKST)=[-+,A-Z\d]+"
)


_SEARCH_YEARS = 10


def normalise_rule(text: str) -> str:
    parts = text.upper().strip().removeprefix("RRULE:").split(";")
    parts = [part.strip() for part in parts if part.strip()]
    if invalid_part := next(
        (part for part in parts if not re.fullmatch(_RULE_PART_PATTERN, part)), None
    ):
        message = (
            f"{invalid_part[:40]!r} cannot be used. Write a rule like "
            "FREQ=WEEKLY;BYDAY=MO,TH, and make one plan for each time of day"
        )
        raise InputError(message, field="rrule")
    return ";".join(parts)


def iter_occurrences(
    rule: str, first_day: date, last_day: date | None, start_time: time, zone: tzinfo
) -> Iterator[date]:
    inclusive_rule = re.sub(r"(UNTIL=\d{8})(?!T)", r"\1T235959", rule)
    # dateutil requires dtstart to be time-zone-aware if and only if UNTIL is.
    start = datetime.combine(
        first_day, start_time, zone if re.search(r"\dZ", rule) else None
    )
    try:
        days = (
            occurrence.date() for occurrence in rrulestr(inclusive_rule, dtstart=start)
        )
        yield from takewhile(lambda day: day <= (last_day or date.max), days)
    except (IndexError, TypeError, ValueError) as error:
        raise InputError("is not a valid recurrence rule", field="rrule") from error


def list_occurrences_since(
    since: date,
    rule: str,
    first_day: date,
    last_day: date,
    start_time: time,
    zone: tzinfo,
) -> list[date]:
    """Return the occurrences on or after `since`.

    Complete cycles of a daily or weekly rule are skipped, so the cost does not depend
    on the age of the plan.
    """
    parts = dict(part.split("=") for part in rule.split(";"))
    if parts.get("FREQ") in ("DAILY", "WEEKLY") and "COUNT" not in parts:
        cycle = timedelta(weeks=int(parts.get("INTERVAL", 1)))
        # Skip one cycle fewer, because the first week of a rule may be partial.
        first_day += cycle * max((since - first_day) // cycle - 1, 0)
    days = iter_occurrences(rule, first_day, last_day, start_time, zone)
    return [day for day in days if day >= since]


def has_occurrence(rule: str, first_day: date) -> bool:
    """Return whether `rule`, ignoring UNTIL, occurs within ten years of `first_day`.

    dateutil searches for the next occurrence until the year 9999, so the rule is
    evaluated in the last years before 9999 that have the same calendar.
    """

    def build_calendar_signature(year: int) -> list[tuple[int, int]]:
        return [monthrange(year + offset, 2) for offset in range(_SEARCH_YEARS + 1)]

    signature = build_calendar_signature(first_day.year)
    years = range(MAXYEAR - _SEARCH_YEARS - 1, 0, -1)
    year = next(
        candidate_year
        for candidate_year in years
        if build_calendar_signature(candidate_year) == signature
    )
    unbounded_rule = ";".join(
        part for part in rule.split(";") if not part.startswith("UNTIL")
    )
    day_range = first_day.replace(year=year), date(year + _SEARCH_YEARS, 12, 31)
    return (
        next(iter_occurrences(unbounded_rule, *day_range, time(), UTC), None)
        is not None
    )


def build_weekly_rule(weekdays: list[str]) -> str:
    selected_days = [day for day in WEEKDAYS if day in weekdays]
    is_daily = len(selected_days) == len(WEEKDAYS)
    return "FREQ=DAILY" if is_daily else f"FREQ=WEEKLY;BYDAY={','.join(selected_days)}"


def parse_weekdays(rule: str) -> list[str]:
    """Return the weekdays from which `build_weekly_rule` builds `rule`, or [] for any
    other kind of rule.
    """
    listed_days = [day for day in WEEKDAYS if day in rule.partition("BYDAY=")[2]]
    weekdays = listed_days or list(WEEKDAYS)
    return weekdays if build_weekly_rule(weekdays) == rule else []
