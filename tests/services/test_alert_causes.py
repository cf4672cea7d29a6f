"""An alert follows its cause through corrections, and is answered as part of a case."""

import pytest

from carelens.core.clock import get_utc_now
from carelens_services.platform.jobs.kinds import JobKind
from harness.mobility import AssessmentScenario
from harness.motion import (
    VERY_WEAK_EFFECTS,
    WeaknessScenario,
    get_day,
    simulate_motion_log,
)
from tests.support.home import HomeScenario, to_time_us


@pytest.fixture
def ada(agency, time_machine):
    """A resident with an unanswered urgent stillness at 15:00 on day 1."""
    scenario = HomeScenario(agency, time_machine)
    scenario.send_events_until_still()
    scenario.advance_clock(to_time_us(1, "15:00"))
    return scenario


@pytest.fixture
def assessments(clock, agency):
    return AssessmentScenario(agency)


def list_open_alerts(agency):
    return sorted(
        (alert["id"], alert["kind"], alert["severity"], alert["subject_id"])
        for alert in agency.clinician.get("/alerts")
    )


def test_hospital_then_home_keeps_an_urgent_alert(ada, agency):
    expected = list_open_alerts(agency)
    assert [alert[1:3] for alert in expected] == [("stillness", "urgent")]

    for status in ("hospital", "home"):
        ada.post("/status", {"status": status, "since": str(get_day(1))})

    assert list_open_alerts(agency) == expected


def test_an_undone_status_or_restart_restores_a_weakness_alert(agency, time_machine):
    ada = WeaknessScenario(agency, time_machine)
    effects = dict.fromkeys(range(16, 19), VERY_WEAK_EFFECTS)
    ada.move_to_day(19).send_samples(simulate_motion_log(range(19), effects))
    expected = list_open_alerts(agency)
    assert [alert[1] for alert in expected] == ["weakness"]
    assert ada.list_alerts()[0]["last_true_at"].startswith(str(get_day(18)))

    for day_index in (19, 16):
        for status in ("hospital", "home"):
            ada.post("/status", {"status": status, "since": str(get_day(day_index))})
        assert list_open_alerts(agency) == expected

    body = {"since": str(get_day(16)), "reason": "Camera moved"}
    restart = ada.post("/days/weakness/restarts", body)
    agency.clinician.delete(f"/baseline-restarts/{restart['id']}")
    agency.run_jobs()
    assert list_open_alerts(agency) == expected


@pytest.mark.parametrize("has_new_resident", [False, True])
def test_moving_the_hub_keeps_the_unanswered_alert(ada, agency, has_new_resident):
    expected = list_open_alerts(agency)

    ada.assign_hub(agency.add_resident("Ben") if has_new_resident else None)
    ada.advance_clock(to_time_us(1, "15:30"))

    assert list_open_alerts(agency) == expected


def test_correcting_an_assignment_moves_the_alert(ada, agency):
    ben = agency.add_resident("Ben")

    ada.assign_hub(ben, starts_at=f"{get_day(1)}T00:00")
    ada.advance_clock(to_time_us(1, "15:05"))

    assert [alert[1:] for alert in list_open_alerts(agency)] == [
        ("stillness", "urgent", ben)
    ]


def test_the_time_without_a_hub_is_not_stillness(agency, time_machine):
    ada = HomeScenario(agency, time_machine)
    ada.send_events_until_still()
    ada.advance_clock(to_time_us(1, "10:30"))
    ada.assign_hub(None)
    ada.advance_clock(to_time_us(1, "16:00"), heartbeat=False)

    ada.hub = agency.add_device("rooms", resident_id=ada.id)
    ada.advance_clock(to_time_us(1, "16:05"))
    assert list_open_alerts(agency) == []

    ada.advance_clock(to_time_us(1, "20:30"))
    assert list(ada.list_alerts()) == ["stillness"]


def test_a_corrected_weight_keeps_the_alert_that_it_still_supports(assessments, agency):
    ada = agency.add_resident()
    wrong_id = assessments.add_record(ada, "weights", 30, weight_kg=72)
    assessments.add_record(ada, "weights", weight_kg=62)
    [alert] = assessments.list_alerts()

    agency.clinician.delete(f"/clinical-records/{wrong_id}")
    assert assessments.list_alerts() == []
    assessments.add_record(ada, "weights", 30, weight_kg=70)

    [corrected_alert] = assessments.list_alerts()
    assert corrected_alert["id"] == alert["id"]
    assert "from 70 to 62 kg" in corrected_alert["summary"]


def test_removing_one_raters_grade_keeps_the_alert_of_the_other(assessments, agency):
    ada = agency.add_resident()
    for rater in ("physician", "patient"):
        assessments.add_rating(ada, 0, age_days=20, rater=rater)
        rating_id = assessments.add_rating(ada, 2, rater=rater)
    [alert] = assessments.list_alerts()

    agency.clinician.delete(f"/clinical-records/{rating_id}")

    assert [alert["id"] for alert in assessments.list_alerts()] == [alert["id"]]


def test_discarding_one_assessment_keeps_the_alert_of_the_others(assessments, agency):
    ada = agency.add_resident()
    for frailty, age_days in ((0.05, 40), (0.05, 30), (0.9, 1), (0.9, 1), (0.9, 0)):
        assessment_id = assessments.add_assessment(ada, frailty, age_days)
    [alert] = assessments.list_alerts()

    agency.clinician.patch(f"/assessments/{assessment_id}", {"discarded": True})

    assert [alert["id"] for alert in assessments.list_alerts()] == [alert["id"]]


@pytest.mark.parametrize("status", ["hospital", "discharged", "deceased"])
def test_an_absent_residents_alert_shows_the_status_and_stops_escalating(
    alert_scenario, inbox, status
):
    alert_scenario.report_finding(kind="weakness", is_ongoing=True, severity="urgent")
    assert inbox.pop_recipient_names() == ["nina"]

    change = {"status": status, "since": str(get_utc_now().date())}
    alert_scenario.admin.post(f"/residents/{alert_scenario.ada}/status", change)
    alert_scenario.advance_clock(180)

    assert inbox.pop_messages() == []
    [priority] = alert_scenario.nina.get("/needs")
    assert (priority["group"], priority["status"]) == ("not_at_home", status)


def test_nobody_is_expected_to_visit_a_resident_in_hospital(
    visit_scenario, agency, clock
):
    visit_scenario.plan_visit()
    change = {"status": "hospital", "since": "2026-03-01"}
    agency.admin.post(f"/residents/{visit_scenario.resident_id}/status", change)

    clock.shift(6 * 3600)
    agency.run_jobs(JobKind.WATCH_VISITS)

    assert agency.admin.get("/alerts") == []


def test_a_residents_findings_are_one_case_and_one_message(alert_scenario, inbox):
    for kind, severity in (("weakness", "high"), ("night_exit", "urgent")):
        alert_scenario.report_finding(
            severity, kind=kind, summary=f"Finding {kind}.", run_jobs=False
        )
    alert_scenario.advance_clock(0)
    nina, path = alert_scenario.nina, f"/residents/{alert_scenario.ada}/case"

    assert inbox.pop_recipient_names() == ["nina"]
    page = nina.get_page("/today")
    assert "Finding weakness." in page
    assert "Finding night_exit." in page

    shown_ids = [alert["id"] for alert in nina.get("/needs")[0]["alerts"]]
    alert_scenario.report_finding(kind="stillness")
    assert inbox.pop_recipient_names() == ["nina"]
    nina.post(path, {"alert_ids": shown_ids, "action": "take"})
    assert {alert["kind"]: alert["state"] for alert in nina.get("/alerts")} == {
        "weakness": "acknowledged",
        "night_exit": "acknowledged",
        "stillness": "unanswered",
    }
    alert_scenario.agency.outsider.post(
        path, {"alert_ids": shown_ids, "action": "take"}, status=404
    )


def test_a_case_that_worsened_after_it_was_shown_is_not_closed(alert_scenario):
    alert_scenario.report_finding("high")
    [alert] = alert_scenario.nina.get("/alerts")
    answer = {
        "alert_ids": [alert["id"]],
        "action": "close",
        "outcome": "false_alarm",
        "shown_at": get_utc_now().isoformat(),
    }

    alert_scenario.advance_clock(1)
    alert_scenario.report_finding("urgent")

    alert_scenario.nina.post(
        f"/residents/{alert_scenario.ada}/case", answer, status=409
    )
    assert len(alert_scenario.nina.get("/alerts")) == 1


def test_slow_but_unchanged_gait_is_a_flag_and_needs_no_attention(assessments, agency):
    ada = agency.add_resident()
    for age_days in (60, 30, 2):
        assessments.add_assessment(ada, 0.8, age_days)
    agency.run_jobs()

    [priority] = agency.clinician.get("/needs")

    assert (priority["group"], priority["sentence"]) == ("as_usual", "No change.")
    assert priority["flags"][0] in agency.clinician.get_page(f"/residents/{ada}")
