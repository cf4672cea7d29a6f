"""The current weather from Open-Meteo, as a value for the log's `weather` column."""

import logging
from threading import Event

import httpx

from carelens.core.errors import InputError

log = logging.getLogger(__name__)

# Open-Meteo updates its data at this interval.
REFRESH_INTERVAL_S = 15 * 60
_WMO_CODES = {
    "clear": [0],
    "fair": [1],
    "cloudy": [2],
    "overcast": [3],
    "fog": [45, 48],
    "drizzle": [51, 53, 55, 56, 57],
    "rain": [61, 63, 65, 66, 67, 80, 81, 82],
    "snow": [71, 73, 75, 77, 85, 86],
    "storm": [95, 96, 99],
}
_CONDITION_BY_CODE = {
    code: condition for condition, codes in _WMO_CODES.items() for code in codes
}


class WeatherClient:
    """Polls Open-Meteo. `condition` is empty while the weather is unknown."""

    def __init__(self, url: str) -> None:
        try:
            self._url = httpx.URL(url).copy_set_param("current", "weather_code")
        except httpx.InvalidURL as error:
            raise InputError(str(error), field="weather-url") from error
        has_coordinates = {"latitude", "longitude"} <= set(self._url.params)
        if self._url.scheme not in ("http", "https") or not has_coordinates:
            message = "must be an http(s) address with a latitude and a longitude"
            raise InputError(message, field="weather-url")
        self.condition = ""

    def refresh_condition(self) -> None:
        try:
            body = httpx.get(self._url, timeout=10).raise_for_status().json()
            self.condition = _CONDITION_BY_CODE[body["current"]["weather_code"]]
        except (httpx.HTTPError, KeyError, TypeError, ValueError) as error:
            # The error's message would include the URL, which reveals the resident's
            # location.
            log.warning("the weather is unknown (%s)", type(error).__name__)
            self.condition = ""

    def run_refresh_loop(self, stop_event: Event) -> None:
        while not stop_event.is_set():
            self.refresh_condition()
            stop_event.wait(REFRESH_INTERVAL_S)
