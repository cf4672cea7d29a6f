"""A resident is as usual only on fresh evidence. Otherwise the cause is shown."""

import shutil
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import event, select, update

from carelens.core.clock import HOUR_US, MINUTE_US, from_us, get_utc_now, to_us
from carelens_services.platform.jobs.kinds import JobKind, Queue
from carelens_services.platform.jobs.models import Job
from carelens_services.platform.jobs.service import IS_PENDING, request_job
from carelens_services.platform.model_store.models import StoredModel
from carelens_services.platform.operations.heartbeats import SERVICES
from carelens_workers.job_table import run_job
from harness.mobility import AssessmentScenario, get_time_days_ago
from harness.motion import (
    WeaknessScenario,
    get_day,
    set_constant_channels,
    simulate_motion_log,
)
from tests.support.home import (
    HomeScenario,
    build_events,
    merge_samples,
    simulate_room_log,
    to_time_us,
)
from tests.support.messages import run_mail_server


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.fixture
def ada(agency, time_machine):
    """A resident with a learned routine who is as usual at 01:00 on day 16."""
    scenario = HomeScenario(agency, time_machine)
    scenario.send_samples(simulate_room_log(range(17)), to_time_us(16, "01:00"))
    assert scenario.get_status()["sentence"] == "As usual."
    return scenario


def run_due_jobs(agency, kind):
    """Run the pending jobs of one kind, whether they succeed or not."""
    with agency.open_scope() as scope:
        job_ids = scope.all(select(Job.id).where(IS_PENDING, Job.kind == kind))
        scope.session.execute(
            update(Job).where(Job.id.in_(job_ids)).values(due_at=get_utc_now())
        )
    for job_id in job_ids:
        run_job(agency.database, agency.settings, job_id)


def assert_never_as_usual(agency, resident_path, expected_cause):
    [priority] = agency.clinician.get("/needs")
    assert priority["level"] != "normal"
    for path in ("/today", resident_path):
        assert expected_cause in agency.clinician.get_page(path)


def test_a_stopped_scoring_worker_is_shown_and_mailed_to_admins(ada, agency):
    running_services = [name for name in SERVICES if name != Queue.SCORING]
    with run_mail_server(agency.settings) as inbox:
        for minutes in (360, 1):
            ada.time_machine.shift(60 * minutes)
            agency.record_heartbeats(running_services)
            with agency.open_scope() as scope:
                request_job(scope, JobKind.WATCH_WORKERS, agency.id)
            for kind in ("watch_workers", "deliver_alerts", "deliver_messages"):
                run_due_jobs(agency, JobKind(kind))
        [message] = [m for m in inbox.pop_messages() if m["To"].startswith("admin")]
        assert "scoring worker has stopped" in message.get_content()

    assert_never_as_usual(agency, ada.path, "stopped checking new data")
    for path in ("/visits", "/devices"):
        assert "stopped checking new data" in agency.coordinator.get_page(path)

    agency.run_jobs(JobKind.WATCH_WORKERS)
    assert "stopped_worker" not in ada.list_alerts()
    assert "stopped checking" not in agency.coordinator.get_page("/visits")


def test_a_truncated_model_gives_no_data_with_the_cause(ada, agency):
    with agency.open_scope() as scope:
        for model in scope.all(select(StoredModel)):
            model.data = model.data[:100]
    door_us = to_time_us(16, "02:00")
    ada.time_machine.move_to(from_us(door_us + 11 * MINUTE_US))
    agency.record_heartbeats()

    ada.hub.send_samples(build_events("front door", [door_us], "exit"))
    for kind in (JobKind.ROUTE_SAMPLES, JobKind.SCORE_HOME):
        run_due_jobs(agency, kind)

    assert_never_as_usual(agency, ada.path, "Checking their data failed")


@pytest.mark.parametrize("death_time", ["10:17", "12:58"])
def test_a_dead_hubs_day_has_no_data_even_after_its_alerts_are_closed(
    ada, agency, death_time
):
    log, death_us = simulate_room_log([16]), to_time_us(16, death_time)
    for now_us in range(
        to_time_us(16, "02:00"), to_time_us(16, "04:00"), 10 * MINUTE_US
    ):
        ada.time_machine.move_to(from_us(now_us))
        ada.hub.send_samples({})
    ada.send_samples(log, death_us)

    ada.advance_clock(to_time_us(17, "08:00"), heartbeat=False)
    agency.run_jobs(JobKind.WATCH_DEVICES, JobKind.CLOSE_DAYS)

    [day] = ada.list_days(1)
    assert day["level"] == "no_data"
    assert "hub" in day["reasons"][0]
    assert "silent_device" in ada.list_alerts()
    for alert in ada.list_alerts().values():
        agency.admin.post(f"/alerts/{alert['id']}/close", {"outcome": "explained"})
    agency.run_jobs(JobKind.WATCH_HOMES, JobKind.WATCH_DEVICES)
    assert ada.list_alerts() == {}
    assert_never_as_usual(agency, ada.path, "Has stopped sending")


def test_a_confirmed_stillness_stays_flagged_while_it_lasts(ada, agency):
    ada.send_samples(simulate_room_log([16]), to_time_us(16, "08:30"))
    ada.advance_clock(to_time_us(16, "16:00"))
    closure = {"outcome": "confirmed", "note": "Found on the floor"}
    agency.clinician.post(
        f"/alerts/{ada.list_alerts()['stillness']['id']}/close", closure
    )

    ada.advance_clock(to_time_us(16, "16:30"))

    assert ada.list_alerts() == {}
    assert ada.get_status()["level"] == "alert"
    assert_never_as_usual(agency, ada.path, "Found on the floor")


def test_a_first_severe_grade_and_an_unwell_mark_are_flagged(ada, agency):
    ada.post("/marks", {"first_day": str(get_day(15)), "mark": "unwell"})
    assert_never_as_usual(agency, ada.path, "Marked unwell yesterday")

    assessments = AssessmentScenario(agency)
    assessments.add_assessment(ada.id, 0.9, age_days=17)
    assessments.add_rating(ada.id, 4)

    assert assessments.list_alert_kinds() == ["ecog_worse"]
    assert_never_as_usual(agency, ada.path, "first ECOG rating is 4")
    assert any("up and go" in flag for flag in ada.get_status()["flags"])


def cover_lens(samples, start_us, **channels):
    covered = set_constant_channels(
        samples.slice_by_time(start_us, 2**62), people=0, motion=0, **channels
    )
    return merge_samples(samples.slice_by_time(0, start_us), covered)


@pytest.mark.parametrize(
    ("start_time", "channels"),
    [
        ("09:00", {"luma": 2}),
        ("15:00", {"luma": 2}),
        ("15:00", {"luma": 70, "blank": 1}),
    ],
)
def test_a_covered_lens_alerts_within_an_hour_and_the_day_has_no_data(
    agency, time_machine, start_time, channels
):
    ada = WeaknessScenario(agency, time_machine)
    start_us = to_time_us(16, start_time)
    log = cover_lens(simulate_motion_log(range(17)), start_us, **channels)

    time_machine.move_to(from_us(start_us + HOUR_US))
    ada.send_samples(log.slice_by_time(0, start_us + HOUR_US))
    assert [a["kind"] for a in agency.admin.get("/alerts")] == ["blocked_camera"]
    assert_never_as_usual(agency, ada.path, "It can see nothing")

    ada.move_to_day(17).send_samples(log.slice_by_time(start_us + HOUR_US, 2**62))
    assert ada.list_levels(1) == ["no_data"]
    assert ada.list_alerts() == []


def test_a_dark_room_at_night_is_no_fault(agency, time_machine):
    ada = WeaknessScenario(agency, time_machine)
    log = cover_lens(simulate_motion_log([0, 1]), to_time_us(0, "21:00"), luma=2)

    time_machine.move_to(from_us(to_time_us(1, "06:00")))
    ada.send_samples(log.slice_by_time(0, to_time_us(1, "06:00")))

    assert agency.admin.get("/alerts") == []


def test_a_fast_hub_clock_is_reported_and_raises_no_stillness(ada, agency):
    ada.send_samples(simulate_room_log([16]), to_time_us(16, "08:30"))
    for hour in range(9, 17):
        now_us = to_time_us(16, f"{hour:02}:00")
        ada.time_machine.move_to(from_us(now_us))
        ada.hub.send_samples(build_events("lounge", [now_us + HOUR_US]))
        agency.run_jobs(JobKind.WATCH_HOMES, JobKind.WATCH_DEVICES)

    assert list(ada.list_alerts()) == ["wrong_clock"]
    assert_never_as_usual(agency, ada.path, "about 60 minutes fast")

    ada.time_machine.shift(60)
    ada.hub.send_samples(build_events("lounge", [to_us(get_utc_now())]))
    agency.run_jobs(JobKind.WATCH_HOMES, JobKind.WATCH_DEVICES)
    assert ada.list_alerts() == {}


def test_a_fast_camera_clock_is_not_reported_as_a_power_fault(agency, time_machine):
    ada = WeaknessScenario(agency, time_machine)
    for _ in range(4):
        time_machine.shift(3600)
        sample_time = get_utc_now() + timedelta(minutes=10)
        batch = {"time": [sample_time.timestamp()], "channels": {"motion": [1]}}
        ada.camera.send_samples(batch)
        agency.run_jobs(JobKind.WATCH_DEVICES)

    [alert] = agency.coordinator.get("/alerts")
    assert "about 10 minutes fast" in alert["summary"]
    assert "about 10 minutes fast" in agency.coordinator.get_page("/devices")


def test_a_full_disk_keeps_pages_readable_and_fails_the_health_check(agency, caplog):
    resident_id, clinician = agency.add_resident(), agency.clinician
    assert agency.http.get("/healthz").status_code == 200

    @event.listens_for(agency.database.engine, "before_cursor_execute", retval=True)
    def fail_writes(_connection, cursor, statement, parameters, *_):
        if statement.startswith(("INSERT", "UPDATE")):
            raise cursor.connection.OperationalError("database or disk is full")
        return statement, parameters

    for path in ("/today", "/alerts", f"/residents/{resident_id}"):
        clinician.get_page(path)
    assert [resident_id] in [getattr(r, "subject_ids", None) for r in caplog.records]
    assert agency.http.get("/healthz").status_code == 503


def test_the_health_check_fails_before_sqlite_runs_out_of_space(agency, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))

    assert agency.http.get("/healthz").status_code == 503


def test_an_implausible_value_is_rejected_with_its_channel(agency, clock):
    camera = agency.add_device("motion", resident_id=agency.add_resident())
    time_s = get_time_days_ago(0).timestamp()

    receipt = camera.send_samples(
        {
            "time": [time_s, time_s + 1],
            "channels": {"motion": [1, 1], "speed": [0.4, 3e38]},
        }
    )

    assert (receipt["accepted"], receipt["rejected"]) == (1, 1)
    assert "speed" in str(receipt)
