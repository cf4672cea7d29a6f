"""The column names and task tags of the caregiver paper's tables 1 and 2."""

from dataclasses import replace
from datetime import UTC

import numpy as np

from carelens.core.clock import SECOND_US
from carelens.core.streams import AXES, Placement, Stream
from carelens.engines.activity.catalogue import DEFAULT_TASKS
from carelens.formats.delimited_text import DelimitedText
from carelens.formats.native_format import read_channels
from carelens.formats.parse_types import ParseOptions, ParseResult
from carelens.formats.times import TimeFormat, TimeNotation, read_times

PAPER_RATE_HZ = 5
_PLACEMENT_BY_DEVICE = {
    "h": Placement.CHEST,
    "t1": Placement.LEFT_WRIST,
    "t2": Placement.RIGHT_WRIST,
}
_SENSOR_BY_PAPER_NAME = {
    "acc": "acc",
    "grty": "gravity",
    "gyscp": "gyro",
    "linr_acc": "linear",
}
_CHANNEL_BY_COLUMN = {
    f"{device}_{paper_name}_{axis}": f"{placement}_{sensor}_{axis}"
    for device, placement in _PLACEMENT_BY_DEVICE.items()
    for paper_name, sensor in _SENSOR_BY_PAPER_NAME.items()
    for axis in AXES
}
_CHANNEL_PATTERN = "|".join(_CHANNEL_BY_COLUMN)
_TASK_BY_TAG = {
    f"{letter}{number}": task.key
    for number, task in enumerate(DEFAULT_TASKS, start=1)
    for letter in "Ss"
}


def is_study_table(source: DelimitedText) -> bool:
    return bool(source.find_column(_CHANNEL_PATTERN))


def read_study_table(source: DelimitedText, options: ParseOptions) -> ParseResult:
    time_column = source.find_column("time|timestamp")
    label_column = source.find_column("activity|label|tags?|class|classification")
    table = source.to_table(
        required_columns=[source.find_column(_CHANNEL_PATTERN)],
        column_filter=lambda name: (
            name in _CHANNEL_BY_COLUMN or name in (time_column, label_column)
        ),
    )
    notes = []
    if any(name.startswith(("t1", "t2")) for name in table.columns):
        notes.append("t1 was read as the left wrist and t2 as the right.")
    if time_column:
        time_us, time_format = read_times(table, options.zone, time_column)
    else:
        rate_hz = options.frame_rate_hz or PAPER_RATE_HZ
        time_us = np.rint(np.arange(len(table)) * SECOND_US / rate_hz).astype(np.int64)
        time_format = TimeFormat(TimeNotation.SINCE_START, options.zone or UTC)
        notes.append(f"It has no times, so its rows were read at {rate_hz:g} a second.")
    if label_column:
        table = table.with_text(
            "activity", table.get_text(label_column).replace(_TASK_BY_TAG)
        )
    table = replace(table, cells=table.cells.rename(_CHANNEL_BY_COLUMN, strict=False))
    table = replace(
        table,
        cells=table.cells.drop(
            {time_column, label_column} - {"activity"}, strict=False
        ),
    )
    result = read_channels(table, Stream.IMU, time_us, time_format)
    return replace(result, notes=[*notes, *result.notes])
