"""Parsers for the hand-typed cells of a visit schedule."""

import re
from datetime import date, time

from carelens.core.errors import InputError

_WEEKDAY_NAMES = (
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
)
_DAY_RANGE_ALIASES = {"daily": "mon-sun", "every day": "mon-sun", "weekdays": "mon-fri"}
_DAY_RANGE_ALIASES |= {"weekends": "sat-sun"}
_NO_REPEAT_VALUES = (
    "",
    "no",
    "none",
    "once",
    "never",
    "-",
    "one-off",
    "one off",
    "single",
)
_TIME_PATTERN = (
    r"(\d{1,2}?)(?:[:.h]?(\d\d)(?::00(?:[.,]0+)?)?)?\s*(?:([ap])\.?m\.?|hrs)?"
)
_MINUTES_PATTERN = r"(\d+(?:[.,]\d+)?)\s*(?:m|mins?|minutes?)?"
_HOURS_PATTERN = (
    r"(\d+(?:[.,]\d+)?)\s*(?::|h|hrs?|hours?)\s*(?:(\d\d?)(?::00|\s*m|\s*mins?)?)?"
)
_MINUTES_PER_DAY = 24 * 60
_FORTNIGHTLY_VALUES = ("fortnightly", "every 2 weeks", "every other week")
# Few visits start from 1:00 to 5:59, and many twelve hours later.
_LAST_NIGHT_HOUR = 5


def parse_time(text: str, column: str) -> time:
    """Parse a time of day such as 9:30, 09.30, 0930, 9h30, 9:30 pm or 9pm."""
    match = _match_time(text)
    # A spreadsheet turns 9.30 into 9.3 and 9.00 into 9, so neither is read as a time.
    if match and (match[2] or match[3]):
        hour, minute, meridiem = int(match[1]), int(match[2] or 0), match[3]
        if minute < 60 and hour <= (12 if meridiem else 24):
            return time(
                (hour % 12 + 12 * (meridiem == "p") if meridiem else hour) % 24, minute
            )
    raise InputError(f"{text[:40]!r} is not a time like 09:30", field=column)


def is_24_hour_time(text: str) -> bool:
    """Return whether only a 24-hour clock writes `text`, as it does 13:15 and 08:30."""
    match = _match_time(text)
    return bool(match and not match[3] and (text[0] == "0" or int(match[1]) > 12))


def parse_start(text: str, *, is_24_hour_file: bool) -> time:
    start = parse_time(text, "start")
    if 1 <= start.hour <= _LAST_NIGHT_HOUR and not (
        is_24_hour_file or _has_meridiem(text)
    ):
        raise _build_meridiem_error(text, start, "start")
    return start


def parse_end_minutes(start_text: str, end_text: str) -> int:
    """Return the minutes from start to end. An earlier end is on the next day.

    Raise InputError if a missing am or pm would make the visit twelve hours shorter.
    """
    start, end = parse_time(start_text, "start"), parse_time(end_text, "end")
    if end == start:
        raise InputError("is the same as the start", field="end")
    minutes = (
        (end.hour - start.hour) * 60 + end.minute - start.minute
    ) % _MINUTES_PER_DAY
    if minutes > _MINUTES_PER_DAY // 2:
        is_start_certain = is_24_hour_time(start_text) and not 1 <= start.hour <= 12
        if 1 <= end.hour < 12 and not (_has_meridiem(end_text) or is_start_certain):
            raise _build_meridiem_error(end_text, end, "end")
        if _has_meridiem(end_text) and not (
            _has_meridiem(start_text) or is_24_hour_time(start_text)
        ):
            raise _build_meridiem_error(start_text, start, "start")
    return minutes


def parse_minutes(text: str, column: str, *, min_bare_number: int = 1) -> int:
    """Parse a duration such as 45, 45 min, 0:45, 1.5 hours or 1h 30.

    A number with no unit below `min_bare_number` is rejected, as it may be hours.
    """
    minutes = 0.0
    if match := re.fullmatch(_HOURS_PATTERN, text.casefold()):
        minutes = 60 * _parse_decimal(match[1]) + int(match[2] or 0)
    elif match := re.fullmatch(_MINUTES_PATTERN, text.casefold()):
        minutes = _parse_decimal(match[1])
        if match[1] == text and minutes < min_bare_number > 1:
            message = (
                f"{text!r} could be hours or minutes; write {text} h or {text} min"
            )
            raise InputError(message, field=column)
    if not 1 <= minutes <= _MINUTES_PER_DAY:
        message = f"{text[:40]!r} is not a number from 1 to {_MINUTES_PER_DAY}"
        raise InputError(message, field=column)
    return round(minutes)


def parse_tasks(text: str) -> list[tuple[str, float]]:
    """Parse `Feeding 10; Medication` into (name, minimum minutes) pairs."""
    tasks = []
    # A comma between digits is a decimal comma.
    for part in re.split(r"[;|\n]|(?<!\d),|,(?!\d)", text):
        match = re.fullmatch(
            rf"(?i)(.*?[^\s:=(])[\s:=(]+{_MINUTES_PATTERN}\)?", part.strip()
        )
        if part.strip():
            tasks.append(
                (match[1], _parse_decimal(match[2])) if match else (part.strip(), 0)
            )
    return tasks


def parse_repeat(text: str, first_day: date) -> str | list[str]:
    """Return `text` unchanged if it is an RRULE, or else its RRULE weekday codes.

    The list is empty for a visit that does not repeat.
    """
    normalised_text = " ".join(text.casefold().split())
    if "freq=" in normalised_text:
        return text
    if normalised_text in _NO_REPEAT_VALUES:
        return []
    if normalised_text in _FORTNIGHTLY_VALUES:
        return "FREQ=WEEKLY;INTERVAL=2"
    normalised_text = (
        _WEEKDAY_NAMES[first_day.weekday()]
        if normalised_text == "weekly"
        else _DAY_RANGE_ALIASES.get(normalised_text, normalised_text)
    )
    normalised_text = re.sub(r"\b(and|every|weekly|on)\b|\.", " ", normalised_text)
    normalised_text = re.sub(
        r"\s*(?:[-–—]|\b(?:to|through|thru)\b)\s*", "-", normalised_text
    )
    weekdays = []
    for part in re.findall(r"[\w-]+", normalised_text):
        days = [_parse_weekday(name, text) for name in part.split("-")]
        # Two days joined by a dash are a range, and more are a list.
        if len(days) == 2:
            days = [
                (days[0] + offset) % 7 for offset in range((days[1] - days[0]) % 7 + 1)
            ]
        weekdays += days
    return [
        _WEEKDAY_NAMES[weekday][:2].upper()
        for weekday in weekdays or [_parse_weekday("", text)]
    ]


def _parse_weekday(name: str, cell: str) -> int:
    for index, day in enumerate(_WEEKDAY_NAMES):
        if len(name) >= 2 and f"{day}s".startswith(name):
            return index
    message = f"{cell[:40]!r} is not daily, weekly, days like Mon Thu, or an RRULE"
    raise InputError(message, field="repeat")


def _match_time(text: str) -> re.Match[str] | None:
    return re.fullmatch(_TIME_PATTERN, text.casefold())


def _has_meridiem(text: str) -> bool:
    return text.casefold().rstrip(".").endswith("m")


def _build_meridiem_error(text: str, value: time, column: str) -> InputError:
    hour, minute = value.hour % 12, value.minute
    return InputError(
        f"{text!r} could be am or pm; write {hour + 12}:{minute:02}, or add am or pm",
        field=column,
    )


def _parse_decimal(text: str) -> float:
    return float(text.replace(",", "."))
