"""Tests of the live camera agent, with an RTSP camera and a real server."""

import csv
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Event

import numpy as np
import pytest

from carelens.core.clock import MINUTE_US, SECOND_US, get_utc_now
from carelens.core.errors import InputError
from carelens.edge.camera import agent, live
from carelens.edge.camera.video import UnreadableVideoError, VideoSource
from carelens.edge.camera.weather import WeatherClient
from carelens.edge.client import DeviceClient
from carelens.engines.camera.motion_extractor import MotionExtractor
from carelens.engines.camera.simulation import simulate_frames
from carelens.engines.weakness.features import GOOD_WEATHER
from harness.camera import (
    HAND_PATCH,
    RtspCamera,
    detect_fixed_person,
    serve_in_thread,
    write_simulated_video,
)
from harness.programs import wait_until
from tests.support.browser import serve_app


@pytest.fixture
def camera(tmp_path):
    with serve_in_thread(
        RtspCamera(write_simulated_video(tmp_path / "room.avi", HAND_PATCH, seconds=4))
    ) as camera:
        yield camera


@pytest.fixture
def device(site):
    return site.add_device("motion", resident_id=site.add_resident())


@pytest.fixture
def stored_rows(site, device):
    def fetch_rows():
        text = site.admin.get(f"/devices/{device.id}/samples")
        return list(csv.DictReader(text.splitlines()))

    return fetch_rows


@pytest.fixture
def running_agent(site, device, camera, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(live, "REOPEN_DELAY_S", 0.1)
    monkeypatch.setattr(agent, "DELIVERY_INTERVAL_S", 0.1)
    monkeypatch.setattr(agent, "BATCH_DURATION_US", SECOND_US // 2)
    caplog.set_level(logging.INFO, "carelens.edge")

    @contextmanager
    def run_agent(url=site.url, key=device.token, weather=None):
        client, stop_event = DeviceClient(url, key, tmp_path / "spool"), Event()
        agent_args = (
            VideoSource(camera.url),
            MotionExtractor(detect_fixed_person),
            client,
            weather,
            stop_event,
        )
        with ThreadPoolExecutor(1) as executor:
            future = executor.submit(agent.run_agent, *agent_args)
            try:
                yield client.spool, future
            finally:
                stop_event.set()
            future.result()

    return run_agent


@pytest.fixture
def open_meteo():
    class WeatherHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.request_path = self.path
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(json.dumps(self.server.response_body).encode())

    with serve_in_thread(HTTPServer(("127.0.0.1", 0), WeatherHandler)) as server:
        location_query = "latitude=51.5&longitude=-0.1"
        server.url = (
            f"http://127.0.0.1:{server.server_port}/v1/forecast?{location_query}"
        )
        server.status, server.response_body = 200, {"current": {"weather_code": 61}}
        yield server


def test_a_lost_camera_sends_no_rows_until_it_reconnects(
    running_agent, camera, stored_rows, caplog
):
    with running_agent() as (spool, _):
        wait_until(stored_rows)
        camera.is_streaming = False
        wait_until(lambda: "the camera is lost" in caplog.text)
        Event().wait(2)
        wait_until(lambda: not spool.list_pending())
        rows_before, lost_at = stored_rows(), get_utc_now().timestamp()
        Event().wait(1.5)
        assert (stored_rows(), spool.list_pending()) == (rows_before, [])

        camera.is_streaming = True
        wait_until(lambda: float(stored_rows()[-1]["time"]) > lost_at)

    rows = stored_rows()
    assert {row["people"] for row in rows} == {"1.0"}
    assert np.nanmedian(
        [float(row["speed"] or "nan") for row in rows]
    ) == pytest.approx(20, rel=0.1)
    assert "weather" not in rows[0]
    assert "hunter2" not in caplog.text


def test_rows_persist_across_an_outage_and_a_restart(
    running_agent, site, stored_rows, caplog
):
    outage = Event()

    async def serve_with_outage(scope, receive, send):
        if scope["type"] == "http" and outage.is_set():
            await send({"type": "http.response.start", "status": 502})
            await send({"type": "http.response.body"})
        else:
            await site.app(scope, receive, send)

    def is_gapless(rows):
        return np.diff([float(row["time"]) for row in rows]).max() < 0.5

    with serve_app(serve_with_outage) as url:
        outage.set()
        with running_agent(url) as (spool, _):
            wait_until(
                lambda: len(spool.list_pending()) > 1 and "rows wait" in caplog.text
            )
            assert stored_rows() == []
            outage.clear()
            wait_until(lambda: "answers again" in caplog.text)
            outage.set()
            wait_until(spool.list_pending)
        pending_paths, delivered_count = set(spool.list_pending()), len(stored_rows())
        stopped_at = get_utc_now().timestamp()
        outage.clear()
        with running_agent(url):
            wait_until(lambda: pending_paths.isdisjoint(spool.list_pending()))

    first_run_rows = [row for row in stored_rows() if float(row["time"]) < stopped_at]
    assert len(first_run_rows) > delivered_count > 0
    assert is_gapless(first_run_rows)


def test_a_revoked_key_stops_the_agent(running_agent):
    with (
        pytest.raises(InputError, match="key: is wrong"),
        running_agent(key="cld_x") as agent_handles,
    ):
        agent_handles[1].result(60)


def test_the_weather_reaches_the_server(running_agent, open_meteo, stored_rows):
    with running_agent(weather=WeatherClient(open_meteo.url)):
        wait_until(lambda: stored_rows()[-1]["weather"] == "rain")

    assert open_meteo.request_path.endswith("longitude=-0.1&current=weather_code")


def test_the_engine_reads_dry_weather_as_good(open_meteo):
    weather, is_good = WeatherClient(open_meteo.url), []
    for code in (0, 1, 2, 3, 45, 53, 65, 75, 95):
        open_meteo.response_body = {"current": {"weather_code": code}}
        weather.refresh_condition()
        assert weather.condition
        is_good.append(weather.condition in GOOD_WEATHER)

    assert is_good == [True] * 4 + [False] * 5


@pytest.mark.parametrize(
    ("status", "response_body"),
    [(503, {}), (200, []), (200, {"current": {"weather_code": None}})],
)
def test_unavailable_weather_is_left_empty(open_meteo, status, response_body):
    weather = WeatherClient(open_meteo.url)
    weather.refresh_condition()
    open_meteo.status, open_meteo.response_body = status, response_body

    weather.refresh_condition()

    assert weather.condition == ""


def test_a_frozen_camera_is_lost():
    monitor = live.FrameQualityMonitor()
    frame, next_frame = simulate_frames(seconds=0.2)
    monitor.check_frame(frame)
    monitor.check_frame(replace(frame, time_us=4 * MINUTE_US))

    with pytest.raises(UnreadableVideoError, match="frozen"):
        monitor.check_frame(replace(frame, time_us=8 * MINUTE_US))
    monitor.check_frame(replace(next_frame, time_us=8 * MINUTE_US))


def test_buffered_frames_keep_their_spacing_until_the_clocks_diverge(time_machine):
    time_machine.move_to(1000.0, tick=False)
    clock = live.WallClock(use_stream_timing=True)
    assert [
        clock(camera_time_us) - 1000 * SECOND_US for camera_time_us in (0, 100_000)
    ] == [0, 100_000]

    time_machine.move_to(2000.0, tick=False)
    assert clock(200_000) == 2000 * SECOND_US
