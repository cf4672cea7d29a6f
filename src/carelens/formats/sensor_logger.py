"""Reader for the Sensor Logger app's exports and HTTP pushes.

The format is described at github.com/tszheichoi/awesome-sensor-logger.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from carelens.core.errors import InputError
from carelens.core.streams import AXES, Placement
from carelens.formats.delimited_text import DelimitedText
from carelens.formats.layouts import WATCH_MARKER_COLUMN
from carelens.formats.parse_types import ParseOptions, ParseResult
from carelens.formats.times import TimeFormat, TimeNotation, read_counter_us
from carelens.formats.wearable import (
    STANDARD_GRAVITY_M_S2,
    SensorReadings,
    index_by_sensor,
    join_sensors,
)

_PHONE_SENSORS = {
    "totalacceleration": "acc",
    "accelerometer": "linear",
    "gravity": "gravity",
    "gyroscope": "gyro",
}
_WEAR_OS_SENSORS = {f"watch{name}": sensor for name, sensor in _PHONE_SENSORS.items()}
_APPLE_WATCH_SENSOR = "wristmotion"
_FIELDS_BY_SENSOR = dict.fromkeys(_PHONE_SENSORS | _WEAR_OS_SENSORS, AXES) | {
    _APPLE_WATCH_SENSOR: tuple(
        f"{measure}{axis.upper()}"
        for measure in ("acceleration", "gravity", "rotationRate")
        for axis in AXES
    )
}
_UNKNOWN_PLATFORM_NOTE = (
    "It does not name the phone's system, so its signs were kept. An iPhone's may be "
    "the reverse of Android's."
)
_PHONE_ONLY_PLACEMENTS = (Placement.CHEST, Placement.POCKET)
# A push with only these is a heartbeat. `test` is the app's check of the connection.
_STATUS_SENSORS = {"test", "battery", "metadata"}
_NO_MOTION_REASON = (
    "payload: no motion readings; turn on Accelerometer, Gravity and Gyroscope, or "
    "the watch's motion sensors"
)
_PHONE_DROPPED_REASON = (
    "payload: this device is the watch, so turn the phone's own sensors off"
)
_WATCH_DROPPED_REASON = (
    "payload: this device is the phone, so turn the watch's sensors off and the "
    "phone's on, or change where the device is worn"
)

# Maps the app's sensor name to times in microseconds and one value column per field.
type RawReadings = Mapping[str, tuple[NDArray[np.int64], NDArray[np.float64]]]


def is_sensor_table(source: DelimitedText) -> bool:
    return bool(source.find_column("seconds_elapsed|recording_time"))


def read_sensor_tables(
    sources: Sequence[DelimitedText], options: ParseOptions
) -> ParseResult:
    """Parse one or all of a recording's files.

    The sensor of each file is identified by the file name.
    """
    files, metadata = [], {}
    for source in sources:
        name = re.sub(r"[^a-z].*", "", source.name.lower().replace(" ", ""))
        name = (
            _APPLE_WATCH_SENSOR
            if source.find_column("rotationratex") and name != "headphone"
            else name
        )
        with source.add_name_to_errors():
            if name == "metadata":
                table = source.to_table(required_columns=["platform"])
                metadata = next(table.cells.iter_rows(named=True), {})
            elif name in _FIELDS_BY_SENSOR and source.text.strip():
                files.append((name, source.name, _read_table_readings(source, name)))
    if not files:
        raise InputError(
            "no Sensor Logger file with a motion sensor's name, such as Gravity.csv; "
            "give the recording's folder or zip, or over HTTP add ?filename="
        )
    return _select_device(index_by_sensor(files), metadata, options)


def is_json_export(body: Any) -> bool:
    first_item = body[0] if isinstance(body, list) and body else None
    return isinstance(first_item, dict) and "sensor" in first_item


def is_push(body: Any) -> bool:
    return isinstance(body, dict) and "payload" in body


def read_push(body: Mapping[str, Any], options: ParseOptions) -> ParseResult:
    """Parse a push, with the phone's battery level if it reports one."""
    result = read_json(body["payload"], options)
    battery_percent = None
    for reading in [item for item in body["payload"] if item.get("name") == "battery"]:
        match reading.get("values"):
            case {"batteryLevel": float() | int() as level} if 0 <= level <= 1:
                battery_percent = round(100 * level)
    return replace(result, battery_percent=battery_percent)


def read_json(payload: Any, options: ParseOptions) -> ParseResult:
    """Parse a push payload or a JSON export.

    Other sensors are ignored, and rejected if there is no motion sensor.
    """
    if not isinstance(payload, list):
        raise InputError("must be a list of readings", field="payload")
    readings_by_sensor: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    try:
        names = [
            str(reading.get("sensor") or reading.get("name")) for reading in payload
        ]
    except AttributeError as error:
        raise InputError("must hold only objects", field="payload") from error
    normalised = {name: name.replace(" ", "").lower() for name in set(names)}
    for name, reading in zip(names, payload, strict=True):
        readings_by_sensor[normalised[name]].append(reading)
    metadata = readings_by_sensor.get("metadata", [{}])[-1]
    ignored_count = sum(
        len(readings_by_sensor[name])
        for name in readings_by_sensor.keys() - _STATUS_SENSORS
    )
    raw_readings = {
        name: _read_json_readings(name, readings)
        for name, readings in readings_by_sensor.items()
        if name in _FIELDS_BY_SENSOR
    }
    result = _select_device(raw_readings, metadata, options)
    if ignored_count and not raw_readings:
        return replace(result, dropped_counts={_NO_MOTION_REASON: ignored_count})
    return result


def _read_table_readings(
    source: DelimitedText, name: str
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    fields = [field.lower() for field in _FIELDS_BY_SENSOR[name]]
    table = source.to_table(
        required_columns=["time", *fields], column_filter=lambda _: False
    )
    values = np.column_stack(
        [table.parse_numbers(field).to_numpy() for field in fields]
    )
    return read_counter_us(table, "time", "nanoseconds"), values


def _read_json_readings(
    name: str, readings: list[dict[str, Any]]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    fields = _FIELDS_BY_SENSOR[name]
    try:
        time_ns = np.array([int(reading["time"]) for reading in readings], np.int64)
        # The app documents the fields at the top level but sends them under "values".
        value_objects = [reading.get("values", reading) for reading in readings]
        cells = chain.from_iterable(map(itemgetter(*fields), value_objects))
        values = np.array(list(cells), float)
        return time_ns // 1000, values.reshape(len(readings), len(fields))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        message = (
            f"{name} needs a time in nanoseconds and the numbers {', '.join(fields)}"
        )
        raise InputError(message, field="payload") from error


def _select_device(
    raw_readings: RawReadings, metadata: Mapping[str, Any], options: ParseOptions
) -> ParseResult:
    """Return the readings of the watch or the phone, never of both.

    If both are present, `options.placement` selects the device.
    """
    phone_sensors, watch_sensors = (
        _collect_sensors(raw_readings, _PHONE_SENSORS),
        _collect_sensors(raw_readings, _WEAR_OS_SENSORS),
    )
    platform = str(metadata.get("platform") or "").lower()
    is_standardised = str(metadata.get("standardisation")).lower() == "true"
    if platform == "ios" and not (is_standardised or options.keep_phone_signs):
        for name in phone_sensors.keys() - {"gyro"}:
            phone_sensors[name] = replace(
                phone_sensors[name], xyz=-phone_sensors[name].xyz
            )
    if _APPLE_WATCH_SENSOR in raw_readings and len(
        raw_readings[_APPLE_WATCH_SENSOR][0]
    ):
        watch_sensors = _convert_apple_watch(*raw_readings[_APPLE_WATCH_SENSOR])
    if phone_sensors and watch_sensors and options.placement is None:
        drop_reason = (
            "holds both a phone and a watch; say chest or pocket for one, a wrist for "
            "the other"
        )
        raise InputError(drop_reason, field="placement")
    time_format = TimeFormat(TimeNotation.EPOCH, options.zone or UTC)
    if watch_sensors and options.placement not in _PHONE_ONLY_PLACEMENTS:
        result, dropped_sensors, drop_reason = (
            _add_watch_marker(join_sensors(watch_sensors, time_format)),
            phone_sensors,
            _PHONE_DROPPED_REASON,
        )
    else:
        notes = [] if platform or options.keep_phone_signs else [_UNKNOWN_PLATFORM_NOTE]
        result = join_sensors(phone_sensors, time_format, notes)
        dropped_sensors, drop_reason = watch_sensors, _WATCH_DROPPED_REASON
    if not dropped_sensors:
        return result
    return replace(
        result,
        dropped_counts={
            drop_reason: len(join_sensors(dropped_sensors, time_format).samples)
        },
    )


def _add_watch_marker(result: ParseResult) -> ParseResult:
    marker_column = {WATCH_MARKER_COLUMN: np.full(len(result.samples), "watch", object)}
    return replace(result, samples=replace(result.samples, texts=marker_column))


def _collect_sensors(
    raw_readings: RawReadings, sensor_by_app_name: Mapping[str, str]
) -> dict[str, SensorReadings]:
    return {
        sensor_by_app_name[name]: SensorReadings.from_unsorted(*raw_readings[name])
        for name in sensor_by_app_name.keys() & raw_readings
        if len(raw_readings[name][0])
    }


def _convert_apple_watch(
    time_us: NDArray[np.int64], values: NDArray[np.float64]
) -> dict[str, SensorReadings]:
    """Convert Apple Watch readings to SI units and Android's sign convention.

    Unless the app standardised them, accelerations are in g with iOS signs. The
    magnitude of gravity identifies the unit.
    """
    linear, gravity, gyro = np.hsplit(values, 3)
    with np.errstate(over="ignore"):
        magnitudes = np.linalg.norm(gravity, axis=1)
        magnitudes = magnitudes[magnitudes > 0]
        # Without gravity readings the unit is unknown, so the values become NaN.
        median_magnitude = np.median(magnitudes) if len(magnitudes) else np.nan
        scale = np.select(
            [median_magnitude < 3, median_magnitude >= 3],
            [-STANDARD_GRAVITY_M_S2, 1],
            np.nan,
        )
        return {
            "linear": SensorReadings.from_unsorted(time_us, linear * scale),
            "gravity": SensorReadings.from_unsorted(time_us, gravity * scale),
            "gyro": SensorReadings.from_unsorted(time_us, gyro),
        }
