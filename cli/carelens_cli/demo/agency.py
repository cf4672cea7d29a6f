"""The demo agency's saved state and its HTTP client."""

import gzip
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import httpx
from pydantic import BaseModel

from carelens.core.clock import list_dates, to_local_date
from carelens.core.samples import Samples
from carelens.core.streams import Stream
from carelens.formats.samples_csv import encode_samples_csv
from carelens_cli.demo.personas import TIMEZONE, Scenario


class DemoPerson(BaseModel):
    """A simulated person. `number` is their index, which seeds their simulation."""

    number: int
    id: str
    name: str
    story: Scenario = Scenario.NONE
    token: str = ""


class DemoDevice(BaseModel):
    stream: Stream
    key: str


class DemoState(BaseModel):
    """State needed to resume the demo. Its keys give access to simulated data only."""

    version: int = 1
    admin_token: str
    first_day: date
    fed_until_us: int
    caregivers: list[DemoPerson] = []
    residents: list[DemoPerson] = []
    devices: dict[str, DemoDevice] = {}


class DemoAgency:
    def __init__(self, url: str, state: DemoState) -> None:
        self.state, self.zone = state, ZoneInfo(TIMEZONE)
        self.caregivers, self.residents = state.caregivers, state.residents
        self._http = httpx.Client(
            base_url=f"{url}/api/v1", timeout=120, trust_env=False
        )

    def get_date(self, day_number: int) -> date:
        return self.state.first_day + timedelta(days=day_number)

    def list_days(self, start_us: int, end_us: int) -> list[tuple[int, date]]:
        """Return (day number, date) for each local day that overlaps the interval."""
        first_date, last_date = (
            to_local_date(time_us, self.zone) for time_us in (start_us, end_us - 1)
        )
        dates = list_dates(first_date, last_date)
        return [((day - self.state.first_day).days, day) for day in dates]

    def call_api(
        self, method: str, path: str, body: object = None, *, token: str = ""
    ) -> Any:
        """Send `body` as JSON, authenticated with `token` or else the admin's token."""
        return self._send_request(
            method, path, token or self.state.admin_token, json=body
        )

    def add_device(self, name: str, stream: Stream, **assignment: str) -> None:
        device = self.call_api(
            "POST", "/devices", {"name": name, "stream": stream, **assignment}
        )
        self.state.devices[name] = DemoDevice(stream=stream, key=device["key"])

    def send_samples(self, device_name: str, samples: Samples, **query: str) -> None:
        """Post `samples` as the device `device_name`.

        Empty `samples` is a heartbeat.
        """
        device = self.state.devices[device_name]
        body = gzip.compress(encode_samples_csv(samples), compresslevel=1)
        path = f"/ingest/{device.stream}"
        self._send_request("POST", path, device.key, content=body, params=query)

    def save_state(self, path: Path) -> None:
        temporary_path = path.with_suffix(".draft")
        temporary_path.write_text(self.state.model_dump_json())
        temporary_path.replace(path)

    def _send_request(self, method: str, path: str, secret: str, **options: Any) -> Any:
        headers = {"Authorization": f"Bearer {secret}"}
        response = self._http.request(method, path, headers=headers, **options)
        if response.is_error:
            message = (
                f"{method} {path} returned status {response.status_code}: "
                f"{response.text}"
            )
            raise httpx.HTTPStatusError(
                message, request=response.request, response=response
            )
        return response.json() if response.content else None
