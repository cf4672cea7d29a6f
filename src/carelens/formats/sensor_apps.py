"""Readers for phyphox, Polar Sensor Logger and MetaWear exports.

Each app writes one file per sensor, with the unit in the header.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC

import numpy as np
from numpy.typing import NDArray

from carelens.core.clock import LATEST_US, SECOND_US
from carelens.core.errors import InputError
from carelens.core.streams import AXES
from carelens.formats.delimited_text import DelimitedText
from carelens.formats.parse_types import ParseOptions, ParseResult
from carelens.formats.table import Table
from carelens.formats.times import TimeFormat, TimeNotation, read_counter_us, read_times
from carelens.formats.wearable import (
    STANDARD_GRAVITY_M_S2,
    SensorReadings,
    index_by_sensor,
    join_sensors,
)

# Phone timestamp jitter is below this; a larger jump means that the sensor's clock was
# set.
_MAX_POLAR_JITTER_US = 5 * SECOND_US


@dataclass(frozen=True)
class _HeaderPattern:
    """Regular expressions for an app's normalised column names.

    `units` maps each unit to its sensor and its conversion factor to SI.
    """

    time_column: str
    axis_pattern: str
    units: Mapping[str, tuple[str, float]]

    def find_unit(self, source: DelimitedText) -> str | None:
        if not source.find_column(self.time_column):
            return None
        return next(
            (unit for unit in self.units if self.find_axis_columns(source, unit)[0]),
            None,
        )

    def find_axis_columns(self, source: DelimitedText, unit: str) -> list[str]:
        patterns = (
            self.axis_pattern.format(axis=axis, unit=re.escape(unit)) for axis in AXES
        )
        return list(map(source.find_column, patterns))


@dataclass(frozen=True, eq=False)
class _SensorFile:
    source: DelimitedText
    table: Table
    time_column: str
    xyz: NDArray[np.float64]


_GYRO_DEGREES = ("gyro", math.pi / 180)
_PHYPHOX_HEADER = _HeaderPattern(
    r"time_\(s\)",
    r"((linear_)?acceleration_|gyroscope_|gravity_)?{axis}_\({unit}\)",
    {"m/s^2": ("acc", 1), "m/s²": ("acc", 1), "rad/s": ("gyro", 1)},
)
_POLAR_HEADER = _HeaderPattern(
    "phone_timestamp",
    r"{axis}_\[{unit}\]",
    {"mg": ("acc", STANDARD_GRAVITY_M_S2 / 1000), "dps": _GYRO_DEGREES},
)
_METAWEAR_HEADER = _HeaderPattern(
    r"epoch?_\(ms\)",
    r"{axis}_axis_\({unit}\)",
    {"g": ("acc", STANDARD_GRAVITY_M_S2), "deg/s": _GYRO_DEGREES},
)
_COMPONENT_NAME_PATTERN = r"(?:^|_)(linear(?=[ _]?acc)|gravity(?=[._]))"
_POLAR_CLOCK_COLUMN = "sensor_timestamp_[ns]"
_PHYPHOX_EVENT_COLUMNS = ["event", "experiment_time", "system_time"]


def is_phyphox(source: DelimitedText) -> bool:
    return bool(_PHYPHOX_HEADER.find_unit(source))


def is_polar(source: DelimitedText) -> bool:
    return bool(_POLAR_HEADER.find_unit(source))


def is_metawear(source: DelimitedText) -> bool:
    return bool(_METAWEAR_HEADER.find_unit(source))


def read_phyphox(
    sources: Sequence[DelimitedText], options: ParseOptions
) -> ParseResult:
    """Parse a phyphox export.

    Experiment time stops during a pause; meta/time.csv, if present, maps it to epoch
    time.
    """
    event_sources = [
        source
        for source in sources
        if all(map(source.find_column, _PHYPHOX_EVENT_COLUMNS))
    ]
    start_times_us = _read_phyphox_starts(event_sources[0]) if event_sources else None
    sensors = {}
    for name, file in _read_sensor_files(sources, _PHYPHOX_HEADER).items():
        with file.source.add_name_to_errors():
            time_us, time_format = read_times(
                file.table, options.zone, file.time_column
            )
        if start_times_us is not None and len(start_times_us):
            segment_indices = (
                np.searchsorted(start_times_us[:, 0], time_us, side="right").clip(1) - 1
            )
            time_us = (
                time_us
                - start_times_us[segment_indices, 0]
                + start_times_us[segment_indices, 1]
            )
            if time_us.min() < 0 or time_us.max() > LATEST_US:
                raise InputError(
                    "does not fit the readings", location=event_sources[0].name
                )
            time_format = replace(time_format, notation=TimeNotation.EPOCH)
        sensors[name] = SensorReadings.from_unsorted(time_us, file.xyz)
    return join_sensors(sensors, time_format)


def read_polar(sources: Sequence[DelimitedText], options: ParseOptions) -> ParseResult:
    """Parse a Polar export, with sensor clock intervals and phone clock origin.

    The phone's timestamps have a different delay in each file, so the minimum delay is
    used as the offset.
    """
    files = _read_sensor_files(sources, _POLAR_HEADER, _POLAR_CLOCK_COLUMN)
    phone_us, sensor_us = {}, {}
    for name, file in files.items():
        with file.source.add_name_to_errors():
            phone_us[name], time_format = read_times(
                file.table, options.zone, file.time_column
            )
            sensor_us[name] = read_counter_us(
                file.table, _POLAR_CLOCK_COLUMN, "nanoseconds"
            )
    delays_us = np.concatenate([phone_us[name] - sensor_us[name] for name in files])
    times_us = phone_us
    if np.ptp(delays_us) < _MAX_POLAR_JITTER_US:
        times_us = {name: sensor_us[name] + delays_us.min() for name in files}
    sensors = {
        name: SensorReadings.from_unsorted(times_us[name], files[name].xyz)
        for name in files
    }
    return join_sensors(sensors, time_format)


def read_metawear(
    sources: Sequence[DelimitedText], options: ParseOptions
) -> ParseResult:
    sensors = {}
    for name, file in _read_sensor_files(sources, _METAWEAR_HEADER).items():
        with file.source.add_name_to_errors():
            time_us = read_counter_us(file.table, file.time_column, "milliseconds")
        sensors[name] = SensorReadings.from_unsorted(time_us, file.xyz)
    return join_sensors(sensors, TimeFormat(TimeNotation.EPOCH, options.zone or UTC))


def _read_sensor_files(
    sources: Sequence[DelimitedText], header: _HeaderPattern, *extra_columns: str
) -> dict[str, _SensorFile]:
    files = []
    for source in sources:
        if not (unit := header.find_unit(source)):
            continue
        time_column, axis_columns = (
            source.find_column(header.time_column),
            header.find_axis_columns(source, unit),
        )
        with source.add_name_to_errors():
            if not all(axis_columns):
                raise InputError(f"needs a column in {unit} for each of x, y and z")
            table = source.to_table(
                required_columns=[time_column, *axis_columns, *extra_columns],
                column_filter=lambda _: False,
            )
            xyz = np.column_stack(
                [table.parse_numbers(name).to_numpy() for name in axis_columns]
            )
        sensor, factor = header.units[unit]
        # Total acceleration, linear acceleration and gravity have the same unit, so the
        # column or file name distinguishes them.
        component_match = re.search(r"(linear|gravity)", axis_columns[0]) or re.search(
            _COMPONENT_NAME_PATTERN, source.name.lower()
        )
        sensor = (
            component_match.group(1) if component_match and sensor == "acc" else sensor
        )
        if len(table):
            xyz_si = xyz.clip(-1e300, 1e300) * factor
            files.append(
                (sensor, source.name, _SensorFile(source, table, time_column, xyz_si))
            )
    return index_by_sensor(files)


def _read_phyphox_starts(source: DelimitedText) -> NDArray[np.int64]:
    """Return the (n, 2) experiment and epoch times of the START events."""
    with source.add_name_to_errors():
        table = source.to_table(
            required_columns=_PHYPHOX_EVENT_COLUMNS, column_filter=lambda _: False
        )
        times = [
            read_times(table, None, name)[0] for name in _PHYPHOX_EVENT_COLUMNS[1:]
        ]
        is_start = table.get_text("event", required=True).str.to_uppercase() == "START"
    return np.column_stack(times).compress(is_start.to_numpy(), axis=0)
