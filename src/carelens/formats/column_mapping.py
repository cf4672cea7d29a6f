"""Builds a table layout from a mapping such as `time=Stamp:ms,acc_x=ax:g,motion=3`.

Each item is `target=source`, with an optional `:unit`. A source is a column's name, or
its number in a table with no header.
"""

import math
import re

from carelens.core.errors import InputError
from carelens.formats.dates import DateOrder
from carelens.formats.delimited_text import DelimitedText
from carelens.formats.layouts import LAYOUTS
from carelens.formats.parse_types import format_names
from carelens.formats.table import normalise_name
from carelens.formats.table_reader import Clock, Column, TableLayout
from carelens.formats.wearable import STANDARD_GRAVITY_M_S2

_CLOCKS = {
    "": Clock(),
    "s": Clock(unit="seconds"),
    "ms": Clock(unit="milliseconds"),
    "us": Clock(unit="microseconds"),
    "ns": Clock(unit="nanoseconds"),
    "dmy": Clock(date_order=DateOrder.DAY_FIRST),
    "mdy": Clock(date_order=DateOrder.MONTH_FIRST),
}
# The units of the targets that match each pattern, and their factors to SI.
_FACTORS: dict[str, dict[str, float]] = {
    r".*(acc|gravity|linear)_[xyz]": {
        "g": STANDARD_GRAVITY_M_S2,
        "mg": STANDARD_GRAVITY_M_S2 / 1000,
    },
    r".*gyro_[xyz]": {"deg/s": math.pi / 180},
    r".*[xyz]": {"mm": 0.001, "cm": 0.01},
    "motion": {"total": 1},
    "time": dict.fromkeys(filter(None, _CLOCKS), 1),
}
_EXTRA_TARGETS = ("time", "date", "state", "sensor")


def build_mapped_layout(mapping: str) -> TableLayout:
    columns, units = [], {}
    for item in mapping.split(","):
        target, _, source = map(str.strip, item.partition("="))
        target, (source, _, unit) = normalise_name(target), source.partition(":")
        is_known = target in _EXTRA_TARGETS or any(
            layout.has_column(target) for layout in LAYOUTS.values()
        )
        if not source or not is_known or target in units:
            message = (
                f"{item[:60]!r} is not a new column and its source, like acc_x=ax:g"
            )
            raise InputError(message, field="columns")
        units[target] = unit.strip().lower()
        pattern = (
            f"column {source}"
            if source.isdigit()
            else re.escape(normalise_name(source))
        )
        target = _resolve_channel(target).lower()
        columns.append(
            Column(target, pattern, _get_factor(target, unit.strip().lower()))
        )
    if {"room", "sensor"} <= units.keys():
        raise InputError("map either room or sensor", field="columns")
    has_header = not all(column.pattern.startswith("column ") for column in columns)
    return TableLayout(
        "Mapped columns",
        None,
        columns,
        first_row=None if has_header else r'"?-?\d',
        is_running_total=units.get("motion") == "total",
        read_clock=lambda _: _CLOCKS[units.get("time", "")],
    )


def build_unknown_layout_error(source: DelimitedText, cause: InputError) -> InputError:
    """Add the columns of `source` and the mapping option to `cause`."""
    header = source.guess_header()
    description = (
        f"its columns are {format_names(header)}" if header else "it has no header"
    )
    example = "time=Stamp:ms,acc_x=ax:g" if header else "time=1:ms,acc_x=2:g"
    return InputError(
        f"{cause.message}. This is not a known layout: {description}. Map them with "
        f"--columns {example},... (?columns= over HTTP)",
        field=cause.field,
    )


def _resolve_channel(target: str) -> str:
    channels = (layout.resolve_numeric_channel(target) for layout in LAYOUTS.values())
    return next(filter(None, channels), target)


def _get_factor(target: str, unit: str) -> float:
    if not unit:
        return 1
    factors = next(
        (units for pattern, units in _FACTORS.items() if re.fullmatch(pattern, target)),
        {},
    )
    if unit not in factors:
        known_units = ", ".join(factors) or "none"
        message = f"{unit[:20]!r} is not a unit of {target}, which takes {known_units}"
        raise InputError(message, field="columns")
    return factors[unit]
