"""Sensor records, hubs' reports, and a clinician's urgent limits."""

from datetime import timedelta

import pytest

from carelens.core.clock import MINUTE_US, from_us, get_utc_now
from carelens_services.platform.jobs.kinds import JobKind
from harness.agency import open_agency
from tests.support.home import (
    HomeScenario,
    build_events,
    merge_samples,
    simulate_room_log,
    simulate_step_totals,
    to_time_us,
)

LOUNGE = {"name": "lounge", "kind": "motion"}
KITCHEN = {"name": "kitchen", "kind": "motion"}


@pytest.fixture
def ada(tmp_path, sqlite_url, time_machine):
    with open_agency(tmp_path, sqlite_url) as agency:
        yield HomeScenario(agency, time_machine)


def send_event(home, room, day_index, local_time, kind="motion"):
    time_us = to_time_us(day_index, local_time)
    home.send_samples(build_events(room, [time_us], kind), time_us + 1)


def test_the_hub_gives_settings_and_staff_override_them(agency, time_machine):
    ada = HomeScenario(agency, time_machine)
    motion = {
        "name": "Melder 7",
        "kind": "motion",
        "area": "Badezimmer",
        "hardware_id": "7",
    }
    door = {
        "name": "k2",
        "kind": "contact",
        "outside_door": True,
        "battery_percent": 80,
    }
    ada.report_sensors(motion, door)
    sensors = ada.list_sensors()
    assert (sensors["melder 7"]["room"], sensors["melder 7"]["use"]) == (
        "badezimmer",
        "bathroom",
    )
    assert [sensors["k2"][key] for key in ("kind", "source", "battery_percent")] == [
        "exit",
        "hub",
        80,
    ]

    ada.correct_sensor("melder 7", room="Wet room")
    ada.report_sensors(motion | {"name": "wet"}, door)

    sensors = ada.list_sensors()
    assert (sensors["wet"]["room"], sensors["wet"]["source"]) == ("wet room", "staff")
    assert (sensors["melder 7"]["removed"], sensors["melder 7"]["available"]) == (
        True,
        True,
    )


def test_a_late_or_invalid_report_changes_nothing(ada):
    ada.report_sensors(LOUNGE)
    earlier = (get_utc_now() - timedelta(hours=1)).isoformat()
    body = {"time": earlier, "sensors": [LOUNGE | {"available": False}]}
    ada.hub.post("/ingest/rooms/sensors", body)

    problem = ada.report_sensors(LOUNGE | {"battery_percent": 140}, status=422)

    assert "sensors.0.battery_percent" in problem["detail"]
    assert ada.list_sensors()["lounge"]["available"]
    ada.agency.add_device("imu").post("/ingest/rooms/sensors", body, status=403)


def test_correcting_an_exit_raises_the_stillness_that_it_hid(ada):
    ada.send_events_until_still()
    send_event(ada, "door 2", 1, "10:01", "exit")
    ada.advance_clock(to_time_us(1, "17:00"))
    assert ada.list_alerts() == {}

    ada.correct_sensor("door 2", kind="contact")

    assert list(ada.list_alerts()) == ["stillness"]


def test_an_unknown_sensor_s_history_counts_once_it_has_a_type(ada):
    log = simulate_room_log(range(3))
    ada.send_samples(build_events("x1", log.time_us, "unknown"), to_time_us(3, "00:20"))
    assert {day["level"] for day in ada.list_days(3)} == {"no_data"}
    assert "do not count until they have a type: x1" in ada.agency.clinician.get_page(
        f"{ada.path}/home"
    )

    ada.correct_sensor("x1", kind="motion", room="lounge")

    assert {day["level"] for day in ada.list_days(3)} == {"learning"}


def test_a_low_battery_reaches_a_coordinator_and_does_not_flap(ada):
    ada.send_events_until_still()
    alert_ids = []
    for percent in (15, 25, 100):
        ada.report_sensors(LOUNGE | {"battery_percent": percent})
        alert_ids.append(
            [alert["id"] for alert in ada.agency.coordinator.get("/alerts")]
        )
        if percent == 15:
            assert (
                "lounge sensor's battery is low"
                in ada.list_alerts()["low_battery"]["summary"]
            )
            assert "hub has a fault" not in str(ada.get_status())

    assert alert_ids[0] == alert_ids[1] != alert_ids[2] == []


def test_a_sensor_that_leaves_the_hub_is_unavailable_until_staff_remove_it(ada):
    ada.send_events_until_still()
    ada.report_sensors(LOUNGE, KITCHEN)
    ada.report_sensors(LOUNGE)
    assert ada.list_alerts() == {}

    ada.advance_clock(to_time_us(1, "10:20"))
    assert (
        "kitchen sensor is unavailable" in ada.list_alerts()["faulty_sensor"]["summary"]
    )
    assert "hub has a fault" in str(ada.get_status())

    ada.correct_sensor("kitchen", removed=True)
    assert ada.list_alerts() == {}


def test_heartbeats_prove_nothing_while_all_sensors_are_unavailable(ada):
    ada.send_events_until_still()
    ada.report_sensors(LOUNGE | {"available": False}, KITCHEN | {"available": False})

    ada.advance_clock(to_time_us(1, "14:05"))
    assert "no movement or no signal" in ada.list_alerts()["stillness"]["summary"]

    ada.report_sensors(LOUNGE, KITCHEN)
    evening = simulate_room_log([1]).slice_by_time(to_time_us(1, "14:06"), 2**62)
    ada.send_samples(evening, to_time_us(2, "00:20"))
    [day] = ada.list_days(1)
    assert (day["level"], day["reasons"]) == (
        "no_data",
        ["the hub sent no usable data for 4 hours"],
    )


def test_a_dead_fridge_sensor_is_not_as_usual(ada):
    log = simulate_room_log(range(18), {n: {"dead": "fridge"} for n in (16, 17)})

    ada.send_samples(log, to_time_us(18, "00:20"))

    assert "fridge sensor is probably dead" in str(ada.get_status())
    weeks = ada.agency.clinician.get(f"{ada.path}/home/weeks")
    assert [week["day_count"] for week in weeks] == [7, 7, 4]
    assert all(6 * 60 <= week["rise_minute"] <= 9 * 60 for week in weeks)


def test_a_clinician_s_limit_applies_and_leaves_an_open_alert(agency, time_machine):
    ada = HomeScenario(agency, time_machine)
    ada.send_events_until_still()
    assert (
        "from 60 to 600 minutes"
        in ada.change_limit("stillness", "fixed", 5, status=422)["detail"]
    )
    ada.change_limit("stillness", "fixed", 90)
    ada.advance_clock(to_time_us(1, "11:29"))
    assert ada.list_alerts() == {}
    ada.advance_clock(to_time_us(1, "11:31"))
    alert = ada.list_alerts()["stillness"]

    ada.change_limit("stillness", "off")

    assert ada.list_alerts()["stillness"]["id"] == alert["id"]


@pytest.mark.parametrize(
    ("limit", "stop_time", "quiet_until", "expected_kind"),
    [
        ("stillness", "10:00", "05:00", "no_morning_movement"),
        ("rising", "21:00", "11:30", "stillness"),
    ],
)
def test_a_silence_outlasts_a_limit_that_is_off(
    ada, limit, stop_time, quiet_until, expected_kind
):
    ada.change_limit(limit, "off")
    log = simulate_room_log([0, 1]).slice_by_time(0, to_time_us(1, stop_time))
    last_event = build_events("lounge", [to_time_us(1, stop_time)])
    ada.send_samples(merge_samples(log, last_event), to_time_us(1, stop_time) + 1)

    ada.advance_clock(to_time_us(2, quiet_until))
    assert ada.list_alerts() == {}
    ada.advance_clock(to_time_us(2, "12:30"))
    assert list(ada.list_alerts()) == [expected_kind]


def test_false_alarms_propose_a_limit_below_any_real_problem(ada):
    def close_stillness(day_index, end_time, outcome):
        morning = simulate_room_log([day_index]).slice_by_time(
            0, to_time_us(day_index, "10:00")
        )
        ada.send_samples(morning, to_time_us(day_index, "10:00"))
        send_event(ada, "lounge", day_index, "10:00")
        ada.advance_clock(to_time_us(day_index, end_time) - MINUTE_US)
        send_event(ada, "hallway", day_index, end_time)
        alert_id = ada.list_alerts()["stillness"]["id"]
        ada.agency.clinician.post(f"/alerts/{alert_id}/close", {"outcome": outcome})
        rest = simulate_room_log([day_index]).slice_by_time(
            to_time_us(day_index, end_time), 2**62
        )
        ada.send_samples(rest, to_time_us(day_index + 1, "00:00"))
        limit = ada.get_limit("stillness")
        return limit["proposed_minutes"], limit["false_alarm_count"]

    assert close_stillness(0, "14:20", "false_alarm") == (270, 1)
    assert close_stillness(1, "15:40", "false_alarm") == (345, 2)
    assert close_stillness(2, "15:00", "confirmed") == (270, 1)

    ada.change_limit("stillness", "fixed", 270)
    limit = ada.get_limit("stillness")
    assert (limit["proposed_minutes"], limit["words"]) == (
        None,
        "No movement at home for 4 h 30 min, counting 08:00 to 22:00",
    )


def test_a_tracker_of_daily_totals_is_scored_and_is_not_silent_in_between(ada):
    agency = ada.agency
    resident_id = agency.add_resident("Ben")
    tracker = agency.add_device("motion", resident_id=resident_id)
    ada.time_machine.move_to(from_us(to_time_us(16, "06:00")))
    tracker.send_samples(simulate_step_totals([1] * 16, 1))
    agency.run_jobs()
    [day] = agency.clinician.get(f"/residents/{resident_id}/days/weakness?count=1")
    assert day["level"] == "normal"
    assert "data-figure" in agency.clinician.get_page(
        f"/residents/{resident_id}/weakness"
    )

    def is_silent(day_index, local_time):
        ada.time_machine.move_to(from_us(to_time_us(day_index, local_time)))
        agency.run_jobs(JobKind.WATCH_DEVICES)
        return tracker.id in str(agency.coordinator.get("/alerts"))

    assert (is_silent(17, "07:00"), is_silent(17, "19:00")) == (False, True)
