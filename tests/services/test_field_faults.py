"""Faulty device data, on every stream and by every transport that supports it."""

import csv
import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from playwright.sync_api import expect

from carelens.core.clock import SECOND_US, compute_day_bounds_us, get_utc_now, to_us
from carelens.core.samples import Samples, concatenate_samples
from carelens.core.streams import SKELETON_CHANNELS
from harness.motion import (
    LONDON,
    WeaknessScenario,
    get_day,
    set_constant_channels,
    simulate_motion_log,
)
from harness.visits import VISIT_START
from tests.support.home import HomeScenario, simulate_room_log, to_time_us

START_S = 1_767_225_600  # 2026-01-01, midnight UTC
CHANNELS = {
    "imu": "chest_acc_x",
    "motion": "motion",
    "skeleton": "Head_x",
    "rooms": "room",
}


class IngestRoute:
    """One device, and one transport for sending its (time, value) rows."""

    def __init__(self, site, stream, transport, run_cli, directory):
        self.site, self.transport, self.channel = site, transport, CHANNELS[stream]
        self.device, self._run_cli, self._directory = (
            site.add_device(stream),
            run_cli,
            directory,
        )

    def send_samples(self, rows):
        """Send `rows`. Return the rejected count, or the error message on failure."""
        if self.transport == "json":
            cast = str if self.channel == "room" else float
            values = [None if value is None else cast(value) for _, value in rows]
            times = [time for time, _ in rows]
            return self._post_body(
                json.dumps({"time": times, "channels": {self.channel: values}})
            )
        lines = (
            f"{time},{'NaN' if value is None else value}\n" for time, value in rows
        )
        file = f"time,{self.channel}\n{''.join(lines)}"
        return (
            self._post_body(file)
            if self.transport == "csv"
            else self._send_with_cli(file)
        )

    def _post_body(self, body):
        response = self.site.http.post(
            f"/api/v1/ingest/{self.device.stream}",
            content=body,
            headers={"Authorization": self.device.token},
        )
        return response.json()["rejected" if response.is_success else "detail"]

    def _send_with_cli(self, file):
        (path := self._directory / "rows.csv").write_text(file)
        server_args = ["--url", self.site.url, "--key", self.device.token]
        result = self._run_cli(
            "send", path, *server_args, "--spool", self._directory / "spool"
        )
        return result.stderr if result.status else int(result.rows[0]["rejected"])

    @property
    def stored_rows(self):
        lines = self.site.admin.get(f"/devices/{self.device.id}/samples").splitlines()
        rows = csv.DictReader(lines)
        return [
            (round(float(r["time"]) - START_S, 3), float(r[self.channel])) for r in rows
        ]

    @property
    def last_sample_at(self):
        return self.site.admin.get(f"/devices/{self.device.id}")["last_sample_at"]

    def __repr__(self):
        return f"{self.device.stream} by {self.transport}"


@pytest.fixture
def ingest_routes(site, run_cli, tmp_path):
    return [
        IngestRoute(site, stream, transport, run_cli, tmp_path)
        for stream in CHANNELS
        for transport in ("json", "csv", "send")
    ]


def test_repeats_and_overlaps_are_stored_once_and_the_latest_is_the_last_measured(
    ingest_routes,
):
    newer_rows, older_rows = (
        [(START_S + 1, 1), (START_S + 2, 2)],
        [(START_S, 0), (START_S + 1, 1)],
    )
    for route in ingest_routes:
        with ThreadPoolExecutor(1 if route.transport == "send" else 2) as executor:
            assert list(executor.map(route.send_samples, [newer_rows] * 2)) == [0, 0], (
                route
            )
        route.send_samples(older_rows)

        assert route.stored_rows == [(0, 0), (1, 1), (2, 2)], route
        assert route.last_sample_at == "2026-01-01T00:00:02Z", route


def test_milliseconds_and_nanoseconds_are_refused_by_name(ingest_routes):
    for route in ingest_routes:
        assert "milliseconds" in route.send_samples([(START_S * 10**3, 1)]), route
        assert "nanoseconds" in route.send_samples([(START_S * 10**9, 1)]), route
        assert route.stored_rows == [], route


def test_a_time_in_1970_or_2070_is_refused_alone(ingest_routes):
    for route in ingest_routes:
        assert (
            route.send_samples(
                [(12, 9), (START_S, 0), (START_S + 1, 1), (3_155_760_000, 9)]
            )
            == 2
        ), route
        assert route.stored_rows == [(0, 0), (1, 1)], route
        assert route.last_sample_at == "2026-01-01T00:00:01Z", route


def test_different_samples_that_share_a_time_all_stay(ingest_routes):
    rows = [(0, 1), (0, 2), (0, 3), (0.03, 4), (0.03, 5), (0.03, 6)]
    for route in ingest_routes:
        route.send_samples([(START_S + time, value) for time, value in rows])

        assert route.stored_rows == rows, route


def test_both_half_past_twos_of_an_autumn_night_are_kept(ingest_routes):
    for route in ingest_routes:
        if route.transport != "json" and route.device.stream != "skeleton":
            route.send_samples(
                [("2025-10-26T02:30+02:00", 1), ("2025-10-26T02:30+01:00", 1)]
            )

            (first, _), (second, _) = route.stored_rows
            assert second - first == 3600, route


def test_one_null_or_nan_is_counted_and_the_rest_stored(ingest_routes):
    for route in ingest_routes:
        # In a CSV file, "NaN" is a valid room name.
        if route.transport == "json" or route.channel != "room":
            assert (
                route.send_samples(
                    [(START_S, 1), (START_S + 1, None), (START_S + 2, 3)]
                )
                == 1
            ), route
            assert route.stored_rows == [(0, 1), (2, 3)], route


def test_a_backlog_of_40_000_events_is_scored_with_no_alert_for_old_days(
    site, time_machine
):
    ada = HomeScenario(site, time_machine)
    options_by_day = {day_index: {"restless": 1} for day_index in (20, 21, 60, 61)}
    log = simulate_room_log(range(100), options_by_day)
    # Repeat each event 7 s apart to reach 40,000 events in 100 days.
    copy_count = -(-40_000 // len(log))
    shifted_logs = [
        Samples(log.time_us + 7 * SECOND_US * n, texts=log.texts)
        for n in range(copy_count)
    ]
    backlog = concatenate_samples(shifted_logs).sort_by_time()

    ada.send_samples(backlog, to_time_us(100, "00:10"))

    lines = site.admin.get(f"/devices/{ada.hub.id}/samples").splitlines()
    assert len(lines) > 40_000
    levels = [day_result["level"] for day_result in ada.list_days(100)]
    assert (len(levels), "alert" in levels, "no_data" in levels) == (100, True, False)
    assert ada.list_alerts() == {}


def test_a_day_with_a_twentieth_of_its_data_has_no_data(site, time_machine):
    camera, hub = (
        WeaknessScenario(site, time_machine),
        HomeScenario(site, time_machine, "Bo"),
    )

    def truncate_last_day(log):
        is_last_day = log.time_us >= compute_day_bounds_us(get_day(15), LONDON)[0]
        return log.select_rows(slice(len(log) - is_last_day.sum() * 19 // 20))

    camera.move_to_day(16).send_samples(
        truncate_last_day(simulate_motion_log(range(16)))
    )
    hub.send_samples(
        truncate_last_day(simulate_room_log(range(16))), to_time_us(16, "09:00")
    )

    for resident in (camera, hub):
        assert [day_result["level"] for day_result in resident.list_days(2)] == [
            "normal",
            "no_data",
        ]


def test_constant_signals_give_valid_json_and_pages(site, time_machine):
    camera = WeaknessScenario(site, time_machine)
    camera.move_to_day(17).send_samples(
        set_constant_channels(simulate_motion_log(range(17), regions=()), motion=5)
    )
    hub = site.add_device("rooms", resident_id=camera.id)
    every_minute = np.arange(
        to_time_us(0, "00:00"), to_time_us(17, "00:00"), 60 * SECOND_US
    )
    hub.send_samples(
        Samples(
            every_minute, texts={"room": np.full(len(every_minute), "hall", object)}
        )
    )
    frame_times_us = to_us(get_utc_now()) - np.arange(300, 0, -1) * SECOND_US // 30
    constant_channels = dict.fromkeys(SKELETON_CHANNELS, np.ones(300, np.float32))
    site.add_device("skeleton", resident_id=camera.id).send_samples(
        Samples(frame_times_us, constant_channels), task="walk"
    )
    site.run_jobs()

    [assessment] = site.admin.get("/assessments")
    paths = [camera.path + tab for tab in ("", "/weakness", "/home", "/mobility")]
    paths += [
        f"/api/v1{camera.path}/{suffix}"
        for suffix in ("days/weakness", "days/home", "home")
    ]
    paths += [
        "/today",
        "/residents",
        f"/assessments/{assessment['id']}",
        "/api/v1/assessments",
    ]
    for path in paths:
        response = str(site.admin.get_page(path))
        assert re.findall(r"(?i)\b(?:nan|inf|infinity)\b", response) == [], path
    assert "normal" not in camera.list_levels(3)


def test_a_constant_signal_in_a_visit_has_no_data_and_no_nan(visit_scenario):
    visit = visit_scenario.attend_visit(None)
    constant_channels = {
        f"chest_acc_{axis}": np.full(1500, 5.66, np.float32) for axis in "xyz"
    }
    visit_scenario.wearable.send_samples(
        Samples(
            to_us(VISIT_START) + np.arange(1500) * SECOND_US // 5, constant_channels
        )
    )
    visit_scenario.agency.run_jobs()

    assert visit_scenario.get_task_values(visit, "verdict") == ["no_data", "no_data"]
    assert not re.search(
        r"(?i)\bnan\b", visit_scenario.coordinator.get_page(f"/visits/{visit}")
    )


@pytest.mark.parametrize("name", ["=1+1", "<b>Ann</b>"])
def test_a_room_named_like_a_formula_or_markup_stays_text(
    name, site, open_page, time_machine
):
    ada = HomeScenario(site, time_machine, name)
    log = simulate_room_log(range(2))
    rooms = np.where(log.texts["room"] == "lounge", name, log.texts["room"])
    ada.send_samples(
        Samples(log.time_us, texts=log.texts | {"room": rooms}), to_time_us(2, "00:10")
    )

    page = open_page(site.clinician, f"{ada.path}/home")

    expect(page.locator("[data-figure]").get_by_text(name).first).to_be_visible()
    expect(page.locator("h1")).to_have_text(name)
    csv_text = site.admin.get(f"/devices/{ada.hub.id}/samples")
    cells = {row["room"] for row in csv.DictReader(csv_text.splitlines())}
    assert (f"'{name}" if name.startswith("=") else name) in cells
