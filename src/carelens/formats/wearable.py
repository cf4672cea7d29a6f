"""Merges a wearable's independently sampled sensors into rows of the imu stream."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from carelens.core.clock import SECOND_US
from carelens.core.errors import InputError, NoRowsError
from carelens.core.samples import Samples
from carelens.core.streams import AXES, IMU_SENSORS, Stream
from carelens.formats.parse_types import ParseResult, to_float32
from carelens.formats.times import TimeFormat

STANDARD_GRAVITY_M_S2 = 9.80665
# Gravity is a smoothed estimate, so a reading within this time is still valid.
_MAX_GRAVITY_OFFSET_US = SECOND_US // 10


@dataclass(frozen=True, eq=False)
class SensorReadings:
    """The readings of one sensor. `xyz` is (n, 3), in m/s² or rad/s."""

    time_us: NDArray[np.int64]
    xyz: NDArray[np.float32]

    @staticmethod
    def from_unsorted(
        time_us: NDArray[np.int64], xyz: NDArray[np.float64]
    ) -> SensorReadings:
        order = np.argsort(time_us, kind="stable")
        return SensorReadings(time_us[order], to_float32(xyz[order]))

    def __len__(self) -> int:
        return len(self.time_us)


def index_by_sensor[Content](
    files: Sequence[tuple[str, str, Content]],
) -> dict[str, Content]:
    """Map each sensor to its content, from (sensor, file name, content) tuples.

    Two files for one sensor raise InputError, because they may come from two devices.
    """
    if not files:
        raise NoRowsError("no rows with data under the header")
    file_name_by_sensor: dict[str, str] = {}
    for sensor, name, _ in files:
        if sensor in file_name_by_sensor:
            raise InputError(
                f"{file_name_by_sensor[sensor]} and {name} are of the same sensor; "
                "give each recording a folder of its own"
            )
        file_name_by_sensor[sensor] = name
    return {sensor: content for sensor, _, content in files}


def join_sensors(
    sensors: Mapping[str, SensorReadings],
    time_format: TimeFormat,
    notes: Sequence[str] = (),
) -> ParseResult:
    """Merge `sensors` into rows, one per timestamp, without resampling."""
    sensors = {name: sensors[name] for name in IMU_SENSORS if sensors.get(name)}
    if not sensors:
        return ParseResult(Stream.IMU, Samples(np.empty(0, np.int64)), time_format)
    time_us, rows = _assign_rows([readings.time_us for readings in sensors.values()])
    rows_by_sensor = dict(zip(sensors, rows, strict=True))
    incomplete_mask = np.zeros(len(time_us), bool)
    for name, readings in sensors.items():
        incomplete_mask[rows_by_sensor[name]] |= np.isnan(readings.xyz).any(axis=1)
    xyz_by_sensor = {name: readings.xyz for name, readings in sensors.items()}
    if "acc" not in sensors and {"linear", "gravity"} <= sensors.keys():
        xyz_by_sensor = {
            "acc": _add_gravity(sensors["linear"], sensors["gravity"])
        } | xyz_by_sensor
        rows_by_sensor["acc"] = rows_by_sensor["linear"]
    numbers: dict[str, NDArray[np.float32]] = {}
    for name, xyz in xyz_by_sensor.items():
        columns = np.full((3, len(time_us)), np.nan, np.float32)
        columns[:, rows_by_sensor[name]] = xyz.T
        numbers |= {
            f"{name}_{axis}": column for axis, column in zip(AXES, columns, strict=True)
        }
    return ParseResult(
        Stream.IMU, Samples(time_us, numbers), time_format, incomplete_mask, notes=notes
    )


def _assign_rows(
    times_us: Sequence[NDArray[np.int64]],
) -> tuple[NDArray[np.int64], list[NDArray[np.intp]]]:
    """Return the time of each merged row, and each sensor's row indices.

    A timestamp that repeats within one sensor gets one row per occurrence.
    """
    if all(np.array_equal(times, times_us[0]) for times in times_us[1:]):
        return times_us[0], [np.arange(len(times_us[0]))] * len(times_us)
    time_us = np.concatenate(times_us)
    duplicate_ranks = np.concatenate(
        [np.arange(len(times)) - times.searchsorted(times) for times in times_us]
    )
    order = np.lexsort((duplicate_ranks, time_us))
    is_new_row = np.ones(len(order), bool)
    is_new_row[1:] = (np.diff(time_us[order]) != 0) | (
        np.diff(duplicate_ranks[order]) != 0
    )
    rows = np.empty(len(order), np.intp)
    rows[order] = np.cumsum(is_new_row) - 1
    end_indices = np.cumsum([len(sensor_times_us) for sensor_times_us in times_us])
    return time_us[order][is_new_row], np.split(rows, end_indices[:-1])


def _add_gravity(
    linear: SensorReadings, gravity: SensorReadings
) -> NDArray[np.float32]:
    """Return `linear` plus the nearest `gravity` reading.

    The result is NaN where no gravity reading is close enough, as when it arrived in
    another message; the engine adds gravity in that case.
    """
    midpoints_us = gravity.time_us[:-1] + np.diff(gravity.time_us) // 2
    nearest_indices = midpoints_us.searchsorted(linear.time_us)
    total = linear.xyz.astype(np.float64) + gravity.xyz[nearest_indices]
    total[
        np.abs(gravity.time_us[nearest_indices] - linear.time_us)
        > _MAX_GRAVITY_OFFSET_US
    ] = np.nan
    return to_float32(total)
