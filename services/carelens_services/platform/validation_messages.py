"""Wording for pydantic's errors that a person who fills in a form can act on."""

from collections.abc import Mapping
from typing import Any

_TEMPLATES = {
    "missing": "is required",
    "string_type": "must be text",
    "string_too_short": "must have at least {min_length} characters",
    "string_too_long": "must have at most {max_length} characters",
    "string_pattern_mismatch": "must match the pattern {pattern}",
    "too_short": "needs at least {min_length}",
    "too_long": "takes at most {max_length}",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "finite_number": "must be a finite number",
    "enum": "must be {expected}",
    "literal_error": "must be {expected}",
    "json_invalid": "is not valid JSON: {error}",
    "extra_forbidden": "is not a known field",
}
_TEMPLATES_FOR_MINIMUM_OF_ONE = {
    "string_too_short": "must not be empty",
    "too_short": "choose at least one",
}
# By the first word of the error type, as in `date_parsing` or `uuid_type`.
_EXPECTED_VALUES = {
    "bool": "true or false",
    "date": "a date, such as 2027-03-01",
    "datetime": "a date and time, such as 2027-03-01T09:30",
    "dict": "an object",
    "float": "a number",
    "int": "a whole number",
    "list": "a list",
    "model": "an object",
    "time": "a time of day, such as 09:30",
    "url": "a web address, such as https://example.org/path",
    "uuid": "the id of an existing record",
}


def format_validation_error(error: Mapping[str, Any]) -> str:
    """Return the cause of `error`, one of `ValidationError.errors()`."""
    error_type, context = error["type"], error.get("ctx", {})
    if context.get("min_length") == 1 and error_type in _TEMPLATES_FOR_MINIMUM_OF_ONE:
        return _TEMPLATES_FOR_MINIMUM_OF_ONE[error_type]
    if error_type in _TEMPLATES:
        return _TEMPLATES[error_type].format_map(context)
    if expected := _EXPECTED_VALUES.get(error_type.partition("_")[0]):
        return f"must be {expected}"
    message: str = error["msg"]
    return message.removeprefix("Value error, ").replace("Input should", "must")
