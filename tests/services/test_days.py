"""Daily scoring, tested through the weakness stream."""

from datetime import timedelta
from uuid import UUID

import pytest
from sqlalchemy import select

from carelens.core.clock import to_us
from carelens.core.samples import concatenate_samples
from carelens.engines.weakness.log import MotionLog
from carelens_services.health.days.models import StoredResult
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.telemetry.devices.models import Device
from harness.motion import (
    LONDON,
    VERY_WEAK_EFFECTS,
    WeaknessScenario,
    get_day,
    get_morning,
    set_constant_channels,
    simulate_motion_log,
)


@pytest.fixture
def ada(agency, time_machine):
    return WeaknessScenario(agency, time_machine)


def test_days_sent_in_any_order_score_as_the_whole_log_does(ada):
    effects = dict.fromkeys([18, 19], VERY_WEAK_EFFECTS)
    ada.move_to_day(20)
    for day_indices in (range(12, 20), range(6), range(5, 11)):
        ada.send_samples(simulate_motion_log(day_indices, effects))

    full_log = MotionLog(
        simulate_motion_log([*range(11), *range(12, 20)], effects), LONDON
    )
    expected, days = (
        full_log.score_dates(list(map(get_day, range(20)))),
        ada.list_days(20),
    )
    assert [day_result["level"] for day_result in days] == [
        day_result.level for day_result in expected
    ]
    assert [day_result["score"] for day_result in days] == pytest.approx(
        [d.score for d in expected]
    )
    assert days[11]["level"] == "no_data"
    # The late days changed the first 14 days, so the model was retrained.
    assert days[-1]["model_version"] == 2


def test_a_day_is_scored_once_it_has_ended_and_a_silent_one_has_no_data(ada, agency):
    ada.move_to_day(15).send_samples(simulate_motion_log(range(15)))
    agency.run_jobs(JobKind.CLOSE_DAYS)
    ada.time_machine.move_to(get_morning(15) + timedelta(hours=14, minutes=58))
    ada.send_samples(simulate_motion_log([15]))
    assert ada.list_days(1)[0]["day"] == str(get_day(14))

    ada.move_to_day(17)
    agency.run_jobs(JobKind.CLOSE_DAYS)

    assert ada.list_levels(2) == ["normal", "no_data"]


def test_an_episode_is_one_alert_that_is_updated_and_stays_closed(ada, agency):
    ada.move_to_day(18).send_samples(
        simulate_motion_log(range(18), dict.fromkeys([16, 17], VERY_WEAK_EFFECTS))
    )
    [first_alert] = ada.list_alerts()

    ada.move_to_day(19).send_samples(simulate_motion_log([18], {18: VERY_WEAK_EFFECTS}))
    [updated_alert] = ada.list_alerts()
    agency.clinician.post(
        f"/alerts/{first_alert['id']}/close", {"outcome": "confirmed"}
    )
    ada.move_to_day(20).send_samples(simulate_motion_log([19], {19: VERY_WEAK_EFFECTS}))

    assert updated_alert["id"] == first_alert["id"]
    assert updated_alert["summary"] != first_alert["summary"]
    assert ada.list_levels(1) == ["alert"]
    assert ada.list_alerts() == []

    ada.move_to_day(28).send_samples(
        simulate_motion_log(range(20, 28), dict.fromkeys([26, 27], VERY_WEAK_EFFECTS))
    )
    assert len(ada.list_alerts()) == 1


def test_a_backlog_is_scored_without_alerts_for_old_days(ada):
    ada.move_to_day(30).send_samples(
        simulate_motion_log(range(30), dict.fromkeys([18, 19, 20], VERY_WEAK_EFFECTS))
    )

    assert "alert" in ada.list_levels(30)
    assert ada.list_alerts() == []


def test_a_recorded_absence_takes_back_the_alert_for_an_empty_room(ada, agency):
    empty_room_log = set_constant_channels(
        simulate_motion_log([16]), motion=0, people=0
    )
    ada.move_to_day(17).send_samples(
        concatenate_samples([simulate_motion_log(range(16)), empty_room_log])
    )
    assert "time in view" in ada.list_alerts()[0]["summary"]

    ada.post("/status", {"status": "hospital", "since": str(get_day(16))})

    assert ada.list_days(1)[0]["reasons"] == ["not at home (hospital)"]
    assert ada.list_alerts() == []


def test_a_restart_learns_anew_and_can_be_undone(ada, agency):
    ada.move_to_day(32).send_samples(
        simulate_motion_log(range(32), dict.fromkeys(range(16, 32), VERY_WEAK_EFFECTS))
    )
    results_before = ada.list_days(32)
    body = {"since": str(get_day(16)), "reason": "Camera moved"}

    restart = ada.post("/days/weakness/restarts", body)

    assert ada.list_days(32)[:16] == results_before[:16]
    assert ada.list_levels(16) == ["learning"] * 14 + ["normal"] * 2
    ada.post("/days/weakness/restarts", body, status=409)
    agency.outsider.delete(f"/baseline-restarts/{restart['id']}", status=404)
    agency.clinician.delete(f"/baseline-restarts/{restart['id']}")
    agency.run_jobs()
    assert ada.list_days(32) == results_before


def test_marks_rescore_later_days_and_keep_the_old_results(ada, agency):
    ada.move_to_day(26).send_samples(
        simulate_motion_log(range(26), dict.fromkeys(range(15, 26), VERY_WEAK_EFFECTS))
    )
    [result_before] = ada.list_days(1)

    ada.mark_days(15, 22, "unwell")
    [result_after] = ada.list_days(1)
    assert [day_result["mark"] for day_result in ada.list_days(5)] == ["unwell"] * 2 + [
        None
    ] * 3
    ada.mark_days(15, 22, None)

    assert result_after["score"] > result_before["score"]
    assert ada.list_days(1) == [result_before]
    with agency.open_scope() as scope:
        assert scope.count(select(StoredResult).filter_by(day=get_day(25))) == 3
        assert scope.count(select(StoredResult).filter_by(day=get_day(14))) == 1


def test_reassigning_a_camera_moves_its_days_to_the_new_resident(ada, agency):
    ada.move_to_day(3).send_samples(simulate_motion_log(range(3)))
    other_resident = agency.add_resident("Ben")
    assignee = {"resident_id": other_resident, "starts_at": f"{get_day(1)}T00:00"}

    agency.admin.post(f"/devices/{ada.camera.id}/assignments", assignee)
    agency.run_jobs()

    other_resident_days = agency.clinician.get(
        f"/residents/{other_resident}/days/weakness?count=3"
    )
    assert ada.list_levels(3) == ["learning", "no_data", "no_data"]
    assert [day_result["level"] for day_result in other_resident_days] == [
        "no_data",
        "learning",
        "learning",
    ]


def test_days_whose_samples_have_expired_keep_their_results(ada, agency):
    ada.move_to_day(4).send_samples(simulate_motion_log(range(4)))
    with agency.open_scope() as scope:
        scope.get(Device, UUID(ada.camera.id)).expired_before_us = to_us(get_morning(1))

    ada.post("/status", {"status": "away", "since": str(get_day(0))})

    assert ada.list_levels(4) == ["learning", "learning", "no_data", "no_data"]


def test_only_their_own_clinicians_read_and_mark_days(ada, agency):
    ada.move_to_day(3)
    mark = {"first_day": str(get_day(1)), "mark": "fine"}
    for client, status in ((agency.coordinator, 403), (agency.outsider, 404)):
        client.get(f"{ada.path}/days/weakness", status=status)
        client.get(f"{ada.path}/activities", status=status)
        client.post(f"{ada.path}/marks", mark, status=status)
        client.get_page(f"{ada.path}/weakness", status=status)

    assert "future" in ada.mark_days(2, 4, "fine", status=422)["detail"]
    assert "before the first" in ada.mark_days(2, 1, "fine", status=422)["detail"]
