"""Reader for the JSON of Movesense's logbook and of its Showcase app.

Each packet has the sensor's time in milliseconds and several readings.
"""

import math
from collections.abc import Iterator
from datetime import UTC
from typing import Any

import numpy as np

from carelens.core.errors import InputError
from carelens.core.streams import AXES
from carelens.formats.parse_types import ParseOptions, ParseResult
from carelens.formats.times import TimeFormat, TimeNotation
from carelens.formats.wearable import SensorReadings, join_sensors

_SENSORS = {"ArrayAcc": ("acc", 1), "ArrayGyro": ("gyro", math.pi / 180)}


def is_movesense(body: Any) -> bool:
    has_container = isinstance(body, dict) and body.keys() & {"Meas", "data", "Samples"}
    return bool(has_container and "time" not in body and any(_iter_packets(body)))


def read_movesense(body: Any, options: ParseOptions) -> ParseResult:
    packets = list(_iter_packets(body))
    first_ms = min(packet["Timestamp"] for packet in packets)
    sensors = {}
    for key, (sensor, factor) in _SENSORS.items():
        if not (sensor_packets := [packet for packet in packets if packet.get(key)]):
            continue
        packet_ms = np.array(
            [packet["Timestamp"] - first_ms for packet in sensor_packets], np.uint32
        ).astype(float)
        counts = np.array([len(packet[key]) for packet in sensor_packets])
        if len(counts) < 2:
            raise InputError("needs two packets to show its rate", field=key)
        step_ms = np.median(np.diff(packet_ms) / counts[:-1])
        indices = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        time_us = np.rint((np.repeat(packet_ms, counts) + indices * step_ms) * 1000)
        xyz = [
            [row[axis] for axis in AXES]
            for packet in sensor_packets
            for row in packet[key]
        ]
        sensors[sensor] = SensorReadings.from_unsorted(
            time_us.astype(np.int64), np.array(xyz, float) * factor
        )
    return join_sensors(
        sensors, TimeFormat(TimeNotation.SINCE_START, options.zone or UTC)
    )


def _iter_packets(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict) and "Timestamp" in node and node.keys() & _SENSORS:
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _iter_packets(child)
