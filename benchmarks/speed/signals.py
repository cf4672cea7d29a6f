"""Twelve channels of wearable data, split into batches for posting."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from carelens.core.clock import SECOND_US, get_utc_now
from carelens.core.samples import Samples, concatenate_samples
from carelens.core.streams import AXES, Stream
from carelens.engines.activity.catalogue import DEFAULT_TASKS
from carelens.formats.recordings import read_recording
from harness.visits import simulate_imu_samples

CHANNEL_COUNT = 12
RATE_HZ = 50
_PUSH_SENSORS = {"accelerometer": "linear", "gravity": "gravity", "gyroscope": "gyro"}


class SignalSource:
    """The recordings, concatenated and repeated cyclically at RATE_HZ."""

    def __init__(self, directory: Path | None) -> None:
        self.source_name = "real" if directory else "simulated"
        if directory:
            files = sorted(directory.glob("*.csv*"))
            samples = concatenate_samples(
                [read_recording(f, Stream.IMU).samples for f in files]
            )
        else:
            samples = simulate_imu_samples(
                [(task.key, 200) for task in DEFAULT_TASKS], get_utc_now()
            )
        names = list(samples.numbers)[:CHANNEL_COUNT]
        values = np.array([samples.numbers[name] for name in names])
        finite_values = values[:, np.isfinite(values).all(axis=0)]
        self._numbers = dict(zip(names, finite_values, strict=True))

    def build_batch(self, first_row: int, row_count: int, start_us: int) -> Samples:
        offsets = np.arange(row_count)
        return Samples(
            start_us + offsets * (SECOND_US // RATE_HZ),
            {
                name: values.take(first_row + offsets, mode="wrap")
                for name, values in self._numbers.items()
            },
        )


def to_string_frame(samples: Samples) -> pl.DataFrame:
    """Format each value with the fewest digits that round-trip as float32."""
    return pl.DataFrame(dict(samples.numbers)).cast(pl.String)


def encode_json_body(samples: Samples) -> bytes:
    time, channels = encode_json_times(samples.time_us), encode_json_channels(samples)
    return f'{{"time":{time},"channels":{channels}}}'.encode()


def encode_json_times(time_us: np.ndarray) -> str:
    return f"[{pl.Series(time_us / SECOND_US).cast(pl.String).str.join(',').item()}]"


def encode_json_channels(samples: Samples) -> str:
    joined_values = (
        to_string_frame(samples).select(pl.all().str.join(",")).row(0, named=True)
    )
    return (
        "{"
        + ",".join(f'"{name}":[{values}]' for name, values in joined_values.items())
        + "}"
    )


def to_phone_samples(samples: Samples) -> Samples:
    """Rename the first nine channels to those of a phone."""
    names = [f"{sensor}_{axis}" for sensor in _PUSH_SENSORS.values() for axis in AXES]
    return Samples(
        samples.time_us, dict(zip(names, samples.numbers.values(), strict=False))
    )


def encode_push_body(samples: Samples) -> bytes:
    """Encode a phone's samples as Sensor Logger does: an object for each reading."""
    rows = to_string_frame(samples).cast(pl.Float64).iter_rows(named=True)
    payload = [
        {
            "name": name,
            "time": time_us * 1000,
            "values": {axis: row[f"{sensor}_{axis}"] for axis in AXES},
        }
        for time_us, row in zip(samples.time_us.tolist(), rows, strict=True)
        for name, sensor in _PUSH_SENSORS.items()
    ]
    message = {"messageId": 0, "sessionId": "s", "deviceId": "d", "payload": payload}
    return json.dumps(message, separators=(",", ":")).encode()
