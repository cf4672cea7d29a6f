"""The layouts of other programs' tables, in the order in which they are tried."""

import math
import re
from datetime import timedelta, timezone

from carelens.core.clock import SECOND_US
from carelens.core.errors import InputError
from carelens.core.streams import (
    AXES,
    Stream,
)
from carelens.formats.dates import DateOrder
from carelens.formats.room_sensors import STATE_COLUMNS
from carelens.formats.table_reader import Clock, Column, TableLayout, list_axis_columns
from carelens.formats.wearable import STANDARD_GRAVITY_M_S2 as G

_DEGREE = math.pi / 180
_TIME_PATTERN = r"time_?stamp|date_?time|time|activity_?minute|start_?(time|date)"
_TIME_COLUMNS = (
    Column("time", _TIME_PATTERN),
    Column("date", "date", is_required=False),
)
_STATE_COLUMNS = [Column(name, name, is_required=False) for name in STATE_COLUMNS]
_DATE_CELL = r'"?\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T][\d:.,]+"?'
_NEXT_NUMBER = r'[,;\t|] ?"?-?[\d.]+(?:,\d+(?=[;\t|"]|$))?(?:[eE]-?\d+)?"?'
_FIRST_NUMBER = r'"?-?\d[\d.,]*"?[,;\t|]'
_ACTIGRAPH = "(?i)Data (Table )?File Created By ActiGraph"
_ACTIGRAPH_RAW = rf"{_ACTIGRAPH}.* at \d+ Hz"
_SHIMMER = "([^_]+_){0,2}"  # The device's name precedes each column's.
_COUNTS_NOTE = "Its motion is the activity counts of axis 1."


def _list_numbered_columns(
    sensor: str, first_number: int, factor: float
) -> list[Column]:
    return [
        Column(f"{sensor}_{axis}", f"column {number}", factor, sensor == "acc")
        for number, axis in enumerate(AXES, first_number)
    ]


def _read_actigraph_clock(head: str) -> Clock:
    def find_value(pattern: str) -> str:
        if not (match := re.search(pattern, head, re.IGNORECASE)):
            raise InputError(
                "the ActiGraph header lacks its date format, start or epoch"
            )
        return match[1]

    if rate_match := re.search(r" at ([1-9]\d{0,3}) Hz", head, re.IGNORECASE):
        step_us = SECOND_US / int(rate_match[1])
    else:
        period = find_value(r"Epoch Period \(hh:mm:ss\) (\d\d:\d\d:\d\d)")
        hours, minutes, seconds = map(int, period.split(":"))
        step_us = (hours * 3600 + minutes * 60 + seconds) * SECOND_US
    is_month_first = find_value(r"date format (\w)").lower() == "m"
    return Clock(
        date_order=DateOrder.MONTH_FIRST if is_month_first else DateOrder.DAY_FIRST,
        start=find_value(r"Start Date ([-\d/.]+)")
        + " "
        + find_value(r"Start Time ([\d:]+)"),
        step_us=step_us,
    )


def _read_geneactiv_clock(head: str) -> Clock:
    if not (
        match := re.search(r"(?i)Time Zone\W+GMT ?([+-])([01]?\d)(?::(\d\d))?", head)
    ):
        return Clock()
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return Clock(utc_offset=timezone(-offset if match[1] == "-" else offset))


def _build_actigraph_layout(
    columns: list[Column], first_row: str | None = None
) -> TableLayout:
    is_raw = columns[-1].target != "motion"
    return TableLayout(
        "ActiGraph raw" if is_raw else "ActiGraph epochs",
        Stream.IMU if is_raw else Stream.MOTION,
        columns,
        signature=_ACTIGRAPH_RAW if is_raw else _ACTIGRAPH,
        first_row=first_row,
        read_clock=_read_actigraph_clock,
        notes=[] if is_raw else [_COUNTS_NOTE],
    )


_OPTIONAL_TIME = [
    Column("time", "time(stamp)?", is_required=False),
    Column("date", "date", is_required=False),
]
_STEPS_COLUMN = Column("motion", r"steps?(_?(count|total))?|total_?steps")
_FIRST_COLUMN_TIME = Column("time", "column 1")
TABLE_LAYOUTS = (
    _build_actigraph_layout(
        [
            *_OPTIONAL_TIME,
            *list_axis_columns("acc", "accelerometer_{}", G, is_required=True),
        ]
    ),
    _build_actigraph_layout(
        [_FIRST_COLUMN_TIME, *_list_numbered_columns("acc", 2, G)], _DATE_CELL
    ),
    _build_actigraph_layout(_list_numbered_columns("acc", 1, G), _FIRST_NUMBER),
    _build_actigraph_layout([*_OPTIONAL_TIME, Column("motion", "axis_?1|activity")]),
    _build_actigraph_layout(
        [_FIRST_COLUMN_TIME, Column("motion", "column 2")], _DATE_CELL
    ),
    _build_actigraph_layout([Column("motion", "column 1")], r'"?\d+"?(?:[,;\t|]|$)'),
    TableLayout(
        "GENEActiv",
        Stream.IMU,
        [_FIRST_COLUMN_TIME, *_list_numbered_columns("acc", 2, G)],
        # Then light, button and temperature. An export of epoch means has more columns.
        signature=r"(?ism)Device Type\W+GENEActiv.*"
        rf"^{_DATE_CELL}(?:{_NEXT_NUMBER}){{6}}[,;\t| ]*$",
        first_row=_DATE_CELL,
        read_clock=_read_geneactiv_clock,
    ),
    TableLayout(
        "Axivity",
        Stream.IMU,
        [
            Column("time", "time"),
            *list_axis_columns("acc", r"accel_{}_\(g\)", G, is_required=True),
            *list_axis_columns("gyro", r"gyro_{}_\(d/s\)", _DEGREE),
        ],
    ),
    TableLayout(
        "Shimmer",
        Stream.IMU,
        [
            Column("time", _SHIMMER + "timestamp(sync)?_unix_cal", is_required=False),
            Column("time", _SHIMMER + "timestamp(sync)?(_unix)?_cal"),
            # Prefer the wide-range accelerometer; the low-noise one saturates at 2 g.
            *list_axis_columns("acc", _SHIMMER + "accel_wr_{}_cal"),
            *list_axis_columns(
                "acc", _SHIMMER + "accel_(ln|wr)_{}_cal", is_required=True
            ),
            *list_axis_columns("gyro", _SHIMMER + "gyro_{}_cal", _DEGREE),
        ],
        has_unit_row=True,
        read_clock=lambda _: Clock(unit="milliseconds"),
    ),
    TableLayout(
        "SensorLog",
        Stream.IMU,
        [
            Column("time", r"loggingtime(\(txt\))?"),
            # iOS reports acceleration with the opposite sign to Android's.
            *list_axis_columns(
                "acc", r"accelerometeracceleration{}(\(g\))?", -G, is_required=True
            ),
            *list_axis_columns("gyro", r"motionrotationrate{}(\(rad/s\))?"),
            *list_axis_columns("gyro", r"gyrorotation{}(\(rad/s\))?"),
        ],
    ),
    TableLayout(
        "Physics Toolbox",
        Stream.IMU,
        [
            Column("time", r"time(_\(s\))?"),
            *list_axis_columns("acc", "gf{}", G, is_required=True),
            *list_axis_columns("gyro", r"w{}(_\(rad/s\))?"),
        ],
        notes=["The phone's axes were read with Android's signs."],
    ),
    TableLayout(
        "Step counts",
        Stream.MOTION,
        [*_TIME_COLUMNS, _STEPS_COLUMN],
    ),
    TableLayout(
        "Step totals",
        Stream.MOTION,
        [Column("time", "(activity_?)?(date|day)|activity_?hour"), _STEPS_COLUMN],
        # A spreadsheet's day numbers would be read as seconds.
        signature=r"\d[-/. ]\w+[-/. ]\d",
    ),
    TableLayout(
        "Room events",
        Stream.ROOMS,
        [
            *_TIME_COLUMNS,
            Column("room", "room(_name)?|location(_name)?"),
            Column("kind", "kind", is_required=False),
            *_STATE_COLUMNS,
        ],
        notes=["Each row that is not off was read as an event in its room."],
    ),
    TableLayout(
        "Sensor states",
        Stream.ROOMS,
        [
            *_TIME_COLUMNS,
            Column("sensor", "sensor(_?(name|id))?"),
            Column("state", "|".join(STATE_COLUMNS)),
        ],
    ),
    TableLayout(
        "Axivity",
        Stream.IMU,
        [
            _FIRST_COLUMN_TIME,
            *_list_numbered_columns("acc", 2, G),
            *_list_numbered_columns("gyro", 5, _DEGREE),
        ],
        # No line above the data may be a header, and a row has three or six numbers.
        signature=rf"(?m)\A(?:[^,;\t|\n]*[,;\t|]*\n)*(?:{_DATE_CELL}.*\n)*?"
        rf"{_DATE_CELL}(?:(?:{_NEXT_NUMBER}){{3}}){{1,2}}[,;\t| ]*$",
        first_row=_DATE_CELL,
        notes=[
            "With no header, its columns were read as Axivity's: time, x, y and z "
            "in g, then any rotation in degrees a second."
        ],
    ),
)
