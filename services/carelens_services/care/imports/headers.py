"""The fields of each kind of import, and the headers that map to them by themselves."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from carelens.core.errors import InputError

IGNORE = "ignore"
_RESIDENT = "resident|client|service_user|patient|customer|recipient"
_CAREGIVER = (
    "care_?giver|carer|care_(worker|assistant)|support_worker|staff(_member)?"
    "|employee|worker|aide"
)
_TIME_PREFIX = "((visit|shift|call|planned|scheduled)_)?"
_TIME_SUFFIX = "s?(_?time|_date_?time|_at)?"
_FIRST_NAME = "(first|given|fore)_?names?"
_LAST_NAME = "(last|family|sur)_?name"
_ID = "id|ref|reference|no|number|code"


@dataclass(frozen=True)
class ImportKind:
    """`patterns` match header keys. One field of each `required` group must exist."""

    name: str
    patterns: Mapping[str, str]
    required: Sequence[Sequence[str]]

    def find_field(self, header: str, mapping: Mapping[str, str]) -> str | None:
        key = to_header_key(header)
        if key in mapping:
            return mapping[key] if mapping[key] in self.patterns else None
        fields = (
            field
            for field, pattern in self.patterns.items()
            if key == field or re.fullmatch(pattern, key)
        )
        return next(fields, None)

    def parse_mapping(self, text: str) -> dict[str, str]:
        """Return the field of each header key in `field=header,...`."""
        mapping = {}
        for item in filter(str.strip, text.split(",")):
            field, _, header = map(str.strip, item.partition("="))
            if not header or field not in (*self.patterns, IGNORE):
                fields = ", ".join(self.patterns)
                message = f"{item[:60]!r} is not field=header; the fields are {fields}"
                raise InputError(message, field="columns")
            mapping[to_header_key(header)] = field
        return mapping


PEOPLE = ImportKind(
    "people",
    {
        "name": f"full_name|({_RESIDENT}|{_CAREGIVER})_name",
        "first_name": _FIRST_NAME,
        "last_name": _LAST_NAME,
        "role": "type|(person|user)_type|job_title|position",
        "external_id": f"(({_RESIDENT}|{_CAREGIVER}|person|external)_)?({_ID})",
        "handedness": "(dominant_)?hand|handed",
        "address": "(home_|full_)address",
        "timezone": "time_zone",
        "status": "active",
        "date_of_birth": "dob|d_o_b|birth_?(date|day)|born",
        "member_id": f"(member(ship)?|payer|medicaid|insurance|policy|nhs)_({_ID})",
    },
    [["name", "first_name"], ["role"]],
)
SCHEDULE = ImportKind(
    "schedule",
    {
        "resident": f"({_RESIDENT})(_(full_)?name)?",
        "resident_first_name": f"({_RESIDENT})_{_FIRST_NAME}",
        "resident_last_name": f"({_RESIDENT})_{_LAST_NAME}",
        "resident_id": f"({_RESIDENT})_({_ID})",
        "caregiver": f"((first|main|primary)_)?({_CAREGIVER})(_?1)?(_(full_)?name)?",
        "caregiver_first_name": f"({_CAREGIVER})_{_FIRST_NAME}",
        "caregiver_last_name": f"({_CAREGIVER})_{_LAST_NAME}",
        "caregiver_id": f"({_CAREGIVER})_({_ID})",
        "second_caregiver": (
            f"((second|2nd|secondary|additional)_({_CAREGIVER})"
            f"|({_CAREGIVER})_?(2|two))(_name)?|double_up"
        ),
        "date": "(visit|shift|call|service|start|planned|scheduled)_date",
        "start": f"{_TIME_PREFIX}(start|begin){_TIME_SUFFIX}|(time_)?from|time",
        "end": f"{_TIME_PREFIX}(end|finish){_TIME_SUFFIX}|(time_)?to",
        "actual_start": (
            "(actual_(start|in)|(clock|check)(ed)?_?in|arriv(ed|al))"
            f"{_TIME_SUFFIX}|time_in"
        ),
        "actual_end": (
            "(actual_(end|finish|out)|(clock|check)(ed)?_?out|depart(ed|ure))"
            f"{_TIME_SUFFIX}|time_out"
        ),
        "tasks_done": "(completed|done)_tasks|tasks_completed",
        "minutes": "mins|(duration|length)_(in_)?min(ute)?s?",
        "duration": "length|(visit|planned|scheduled)_(duration|length)",
        "tasks": "(care_)?tasks?",
        "repeat": "repeats|frequency|recurrence|recurring|rrule",
        "days": "week_?days|days_of_(the_)?week|repeat_(days|on)",
        "until": "(repeat_)?until(_date)?|end_date|last_(day|date)",
        "status": "(visit|shift|call)_status",
        "cancelled": "(is_)?cancell?ed",
        "external_id": f"(visit|shift|call|booking|appointment|external)_({_ID})",
    },
    [
        ["resident", "resident_first_name", "resident_id"],
        ["caregiver", "caregiver_first_name", "caregiver_id"],
        ["start"],
        ["end", "minutes", "duration"],
    ],
)


def to_header_key(header: str) -> str:
    """Normalise `Start Time` and `StartTime` to `start_time`."""
    tokens = re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", header))
    return "_".join(tokens).casefold()
