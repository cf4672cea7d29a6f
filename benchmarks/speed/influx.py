"""InfluxDB 1.6 on loopback, with authentication and a WAL fsync per request."""

import base64
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import httpx
import numpy as np
import polars as pl

from benchmarks.speed.posting import build_request
from benchmarks.speed.signals import to_string_frame
from carelens.core.samples import Samples
from harness.programs import find_free_port, find_program, run_process, wait_until

_CONFIGURATION = """
reporting-enabled = false
bind-address = "127.0.0.1:{admin_port}"
[meta]
dir = "{directory}/meta"
[data]
dir = "{directory}/data"
wal-dir = "{directory}/wal"
wal-fsync-delay = "0s"
query-log-enabled = false
cache-snapshot-write-cold-duration = "{cold}"
compact-full-write-cold-duration = "{cold}"
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
auth-enabled = true
log-enabled = false
"""
_CREDENTIALS = ("bench", "bench")


class InfluxServer(ExitStack):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.directory, self.port = directory, find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        self._start_server(cold_duration="1h")
        self._run_query("CREATE USER bench WITH PASSWORD 'bench' WITH ALL PRIVILEGES")
        self._run_query("CREATE DATABASE care")
        return self

    def build_write_request(self, device: str, samples: Samples) -> bytes:
        """Build a line protocol request with the same digits that Carelens receives."""
        fields = ",".join(f"{name}={{}}" for name in samples.numbers)
        line = pl.format(f"imu,device={device} {fields} {{}}", *samples.numbers, "time")
        table = to_string_frame(samples).with_columns(time=samples.time_us)
        body = table.select(line.str.join("\n")).item().encode()
        key = base64.b64encode(":".join(_CREDENTIALS).encode()).decode()
        return build_request(
            f"{self.url}/write?db=care&precision=u", f"Basic {key}", body
        )

    def read_values(self, device: str, channel: str) -> np.ndarray:
        result = self._run_query(f"SELECT {channel} FROM imu WHERE device = '{device}'")
        return np.array([value for _, value in result["series"][0]["values"]], "f4")

    def measure_compacted_bytes(self, stable_s: int) -> int:
        """Restart the server to force compaction, and return the TSM size once it has
        not changed for `stable_s` seconds.
        """
        self.close()
        self._start_server(cold_duration="1s")
        wait_until(lambda: any((self.directory / "data").rglob("*.tsm")))
        sizes = [-1, -2]
        # Data left in the WAL is not counted, which favours InfluxDB.
        while len(set(sizes[-stable_s - 1 :])) > 1:
            time.sleep(1)
            files = (self.directory / "data").rglob("*.tsm*")
            sizes.append(sum(file.stat().st_size for file in files))
        return sizes[-1]

    def _start_server(self, *, cold_duration: str) -> None:
        self.directory.mkdir(exist_ok=True)
        path = self.directory / "influxdb.conf"
        ports = {"port": self.port, "admin_port": find_free_port()}
        path.write_text(
            _CONFIGURATION.format(directory=self.directory, cold=cold_duration, **ports)
        )
        command = [find_program("influxd"), "-config", path]
        output_options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.enter_context(run_process(command, **output_options))
        wait_until(lambda: httpx.get(f"{self.url}/ping", trust_env=False).is_success)

    def _run_query(self, statement: str) -> dict[str, Any]:
        params = {"db": "care", "q": statement, "epoch": "u"}
        response = httpx.post(
            f"{self.url}/query",
            params=params,
            auth=_CREDENTIALS,
            trust_env=False,
            timeout=60,
        )
        [result] = response.raise_for_status().json()["results"]
        assert "error" not in result, result
        return result
