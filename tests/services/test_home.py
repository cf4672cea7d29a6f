from uuid import UUID

import pytest

from carelens.core.clock import MINUTE_US
from carelens.engines.home.log import HomeLog
from carelens.engines.home.summary import HomeData
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.service import request_job
from harness.motion import LONDON, get_day
from tests.support.home import (
    HomeScenario,
    build_events,
    merge_samples,
    simulate_room_log,
    to_time_us,
)


@pytest.fixture
def ada(agency, time_machine):
    return HomeScenario(agency, time_machine)


def test_batches_in_any_order_score_as_the_whole_log_does(ada):
    log = simulate_room_log(range(24), {n: {"restless": 1} for n in (22, 23)})
    split_times_us = to_time_us(9, "12:00"), to_time_us(20, "00:00")
    for part in (
        log.slice_by_time(split_times_us[1], 2**62),
        log.slice_by_time(0, split_times_us[0]),
        log.slice_by_time(*split_times_us),
    ):
        ada.send_samples(part, to_time_us(24, "00:30"))

    expected = HomeLog(HomeData(log, LONDON)).score_dates(list(map(get_day, range(24))))
    days = ada.list_days(24)
    assert [(d["level"], d["score"]) for d in days] == [
        (d.level, d.score) for d in expected
    ]
    assert days[14]["model_version"] < days[-1]["model_version"]
    assert ada.get_home_status()["model_version"] == days[-1]["model_version"]
    assert list(ada.list_alerts()) == ["home"]
    assert "on 2 days since" in ada.list_alerts()["home"]["summary"]

    ada.agency.clinician.post(
        f"{ada.path}/marks", {"first_day": str(get_day(2)), "mark": "fine"}
    )
    ada.agency.run_jobs()
    assert ada.get_home_status()["model_version"] == days[-1]["model_version"]


def test_stillness_is_raised_by_the_clock_and_downgraded_by_movement(ada):
    ada.send_events_until_still()
    ada.advance_clock(to_time_us(1, "13:59"))
    assert ada.list_alerts() == {}

    ada.advance_clock(to_time_us(1, "14:01"))
    [alert] = ada.list_alerts().values()
    assert (alert["kind"], alert["severity"]) == ("stillness", "urgent")
    assert (
        alert["summary"]
        == "No movement since Tue 6 Jan at 10:00 GMT, last in the lounge."
    )
    assert "Urgent" in ada.agency.clinician.get_page("/residents")

    ada.send_samples(
        build_events("hallway", [to_time_us(1, "14:30")]), to_time_us(1, "14:31")
    )
    [downgraded_alert] = ada.list_alerts().values()
    assert (downgraded_alert["id"], downgraded_alert["severity"]) == (
        alert["id"],
        "high",
    )
    assert downgraded_alert["summary"].endswith("That ended on Tue 6 Jan at 14:30 GMT.")
    assert ada.get_home_status()["concerns"] == []


def test_an_outage_is_worded_as_one_and_its_backlog_withdraws_the_alert(ada):
    ada.send_events_until_still()
    ada.advance_clock(to_time_us(1, "15:00"), heartbeat=False)
    assert "no movement or no signal" in ada.list_alerts()["stillness"]["summary"]

    ada.send_samples(simulate_room_log([1]), to_time_us(1, "16:00"))

    assert ada.list_alerts() == {}


def test_days_of_silence_stay_one_urgent_alert_and_a_closed_one_stays_closed(ada):
    ada.send_events_until_still()
    for day_index in range(1, 7):
        ada.advance_clock(to_time_us(day_index, "15:00"))
        assert [alert["severity"] for alert in ada.list_alerts().values()] == ["urgent"]

    ada.send_samples(
        build_events("lounge", [to_time_us(7, "09:00")]), to_time_us(7, "09:01")
    )
    alert = ada.list_alerts()["stillness"]
    assert alert["severity"] == "high"
    ada.advance_clock(to_time_us(7, "13:30"))
    ada.agency.clinician.post(f"/alerts/{alert['id']}/close", {"outcome": "confirmed"})
    ada.advance_clock(to_time_us(7, "14:00"))
    assert ada.list_alerts() == {}


def test_a_night_exit_is_raised_within_minutes_and_sets_no_level(ada):
    door_us = to_time_us(15, "02:00")
    log = simulate_room_log(range(16))
    ada.send_samples(
        merge_samples(log, build_events("front door", [door_us], "exit")), door_us + 1
    )

    ada.advance_clock(door_us + 51 * MINUTE_US)

    assert list(ada.list_alerts()) == ["night_exit"]
    assert ada.get_home_status()["whereabouts"] == "Out since Tue 20 Jan at 02:00 GMT."
    ada.send_samples(
        log.slice_by_time(to_time_us(15, "03:00"), 2**62), to_time_us(16, "00:10")
    )
    assert ada.list_days(1)[0]["level"] == "normal"


def test_a_resident_in_hospital_is_not_watched(ada):
    ada.send_events_until_still()
    change = {"status": "hospital", "since": str(get_day(1))}
    ada.agency.admin.post(f"{ada.path}/status", change)

    ada.advance_clock(to_time_us(1, "20:00"))

    assert ada.list_alerts() == {}
    assert "Not at home (hospital)" in ada.get_home_status()["whereabouts"]


def test_an_old_log_alerts_nobody_and_shows_its_last_day(ada):
    ada.send_samples(
        simulate_room_log(range(17), {16: {"restless": 1}}), to_time_us(200, "12:00")
    )

    assert ada.list_alerts() == {}
    assert ada.get_home_status()["day"] == str(get_day(16))
    assert "kitchen" in {room["name"] for room in ada.get_home_status()["rooms"]}


def test_a_dead_sensor_reaches_a_coordinator_until_it_fires_again(ada):
    log = simulate_room_log(range(18), {n: {"dead": "bathroom"} for n in (15, 16)})
    ada.send_samples(log, to_time_us(17, "00:20"))

    [alert] = ada.agency.coordinator.get("/alerts")
    assert alert["summary"].startswith("The bathroom sensor is probably dead")
    assert ada.agency.clinician.get("/alerts") == []
    assert [s["name"] for s in ada.get_home_status()["sensors"] if s["fault"]] == [
        "bathroom"
    ]
    ada.send_samples(log, to_time_us(17, "12:00"))
    assert ada.list_alerts() == {}


def test_the_floor_plan_changes_what_is_given_and_rescores(ada):
    clinician, path = ada.agency.clinician, f"{ada.path}/floor-plan"
    noise_events = build_events(
        "Garage", [to_time_us(15, "01:00") + n * n * MINUTE_US for n in range(15)]
    )
    bedroom_events = build_events("bedroom", noise_events.time_us + MINUTE_US // 2)
    ada.send_samples(
        merge_samples(simulate_room_log(range(16)), noise_events, bedroom_events),
        to_time_us(16, "00:20"),
    )
    assert ada.list_days(1)[0]["level"] != "normal"

    garage = {"name": "garage", "room": "garage", "use": "other", "kind": "motion"}
    clinician.patch(path, {"sensors": [garage | {"ignored": True}]})
    clinician.patch(path, {"doors": [{"between": ["Lounge", "kitchen"]}]})
    ada.agency.run_jobs()

    assert ada.list_days(1)[0]["level"] == "normal"
    assert ada.get_home_status()["doors"] == [{"between": ["kitchen", "lounge"]}]
    assert clinician.get(path)["sensors"][0]["ignored"]
    problem = clinician.patch(path, {"doors": [{"between": ["a", "A"]}]}, status=422)
    assert "two different rooms" in problem["detail"]


def test_a_camera_log_gives_the_activities(ada):
    log = simulate_room_log(range(16))
    kitchen_events = log.select_rows(log.texts["room"] == "kitchen")
    camera = ada.agency.add_device("motion", resident_id=ada.id)
    ada.time_machine.shift(16 * 86400)
    columns = {
        "motion": [1] * len(kitchen_events),
        "activity": ["cook"] * len(kitchen_events),
    }
    camera.send_samples(
        {"time": (kitchen_events.time_us / 1e6).tolist(), "channels": columns}
    )
    ada.agency.run_jobs()

    ada.send_samples(log, to_time_us(16, "00:20"))

    assert ada.get_home_status()["activities"] == [
        {"name": "cook", "rooms": ["kitchen"]}
    ]


def test_scoring_a_resident_with_no_hub_takes_two_queries(agency):
    resident_id = UUID(agency.add_resident())
    agency.run_jobs()
    with agency.open_scope() as scope:
        request_job(scope, JobKind.SCORE_HOME, resident_id)

    with agency.capture_queries() as queries:
        agency.run_jobs()

    reads = [query for query in queries if query.startswith("SELECT")]
    assert sum("jobs" not in read and "heartbeats" not in read for read in reads) == 2
    agency.clinician.get(f"/residents/{resident_id}/home", status=404)
