"""From a caregiver's concern to a clinician's request, and back with its answer."""

from datetime import timedelta

import pytest

from carelens.core.clock import get_utc_now
from harness.mobility import simulate_motion_rows
from harness.visits import VisitScenario
from tests.support.privacy import erase_person, find_rows_containing


@pytest.fixture
def visits(clock, agency):
    scenario = VisitScenario(agency)
    scenario.next_id = scenario.plan_visit(get_utc_now() + timedelta(hours=1))
    scenario.path = f"/residents/{scenario.resident_id}"
    return scenario


def report_concern(visits, status=None, **body):
    return visits.caregiver.post(
        "/me/concerns", {"visit_id": visits.next_id, **body}, status=status
    )


def get_case(visits):
    visits.agency.run_jobs()
    [priority] = visits.agency.clinician.get("/needs")
    return priority


def test_a_concern_and_a_fall_join_the_case_once_each(visits, agency):
    body = {"signs": ["sleepy"], "note": "Left her tea.", "submission_id": "a"}
    assert report_concern(visits, **body) == report_concern(visits, **body)
    assert get_case(visits)["sentence"] == (
        "A caregiver reported: sleepier or harder to wake. “Left her tea.”"
    )

    report_concern(visits, has_fallen=True, age_s=3 * 86_400)

    case = get_case(visits)
    assert (case["group"], case["is_urgent"]) == ("attention", True)
    assert [alert["kind"] for alert in case["alerts"]] == ["fall", "concern"]
    assert " on 8 Mar at " in case["sentence"]
    assert len(agency.clinician.get(f"{visits.path}/concerns")) == 2
    assert agency.coordinator.get("/alerts") == []
    assert "Left her tea" not in agency.coordinator.get_page(visits.path)

    erase_person(agency, visits.path, "Ada Resident")
    assert find_rows_containing(agency, "Left her tea") == {}


def test_a_new_concern_needs_a_new_answer(visits, agency, clock):
    for action in ("acknowledge", "close", "acknowledge"):
        clock.shift(60)
        report_concern(visits, signs=["weak"])
        [alert] = get_case(visits)["alerts"]
        assert alert["state"] == "unanswered"
        answer = {"alert_ids": [alert["id"]], "action": action, "outcome": "explained"}
        agency.clinician.post(f"{visits.path}/case", answer)


def test_only_the_visits_caregiver_reports(visits, agency):
    other_caregiver, body = agency.add_caregiver("Other"), {"visit_id": visits.next_id}

    other_caregiver.post("/me/concerns", body, status=404)
    other_caregiver.post(
        "/me/trials", body | {"task": "tug", "duration_s": 9}, status=404
    )
    report_concern(visits, status=422, has_fallen=True, is_as_usual=True)

    assert agency.clinician.get("/alerts") == []


def test_a_requested_test_becomes_overdue_and_then_returns_its_result(
    visits, agency, clock
):
    path = f"{visits.path}/check-requests"
    request = agency.clinician.post(path, {"kind": "tug"})
    assert agency.clinician.post(path, {"kind": "tug"}) == request
    assert (request["state"], request["has_visit"]) == ("waiting", True)
    assert "asks for the timed up and go" in visits.caregiver.get_page("/my/visits")

    clock.shift(2 * 3600)
    trial = {
        "visit_id": visits.next_id,
        "task": "tug",
        "motion": simulate_motion_rows(15),
    }
    receipt = visits.caregiver.post(
        "/me/trials", trial | {"motion": trial["motion"][:500]}
    )
    assert "not the turn" in receipt["refusal"]
    assert get_case(visits)["sentence"] == "The requested timed up and go is overdue."

    receipt = visits.caregiver.post("/me/trials", trial)
    assert receipt.keys() == {"id", "refusal", "phases"}
    [request] = get_case(visits)["requests"]
    assert (request["state"], request["assessment_id"]) == ("answered", receipt["id"])
    assert "(phone motion sensors)" in request["answer"]
    assert "asks for" not in visits.caregiver.get_page("/my/visits")

    agency.clinician.delete(f"/check-requests/{request['id']}")
    assert get_case(visits)["requests"] == []


def test_a_checklist_with_no_sign_answers_a_request_and_alerts_nobody(visits, agency):
    agency.clinician.post(f"{visits.path}/check-requests", {"kind": "checklist"})

    report_concern(visits, is_as_usual=True)

    case = get_case(visits)
    assert (case["alerts"], case["requests"][0]["answer"]) == ([], "as usual.")


def test_the_monthly_summary_has_care_and_function_of_the_same_months(visits, agency):
    visits.attend_visit(None, marks={"feeding": "declined"})
    for duration_s in (10, 14):
        body = {
            "resident_id": visits.resident_id,
            "task": "tug",
            "duration_s": duration_s,
        }
        agency.clinician.post("/assessments", body)

    *earlier_months, month = agency.clinician.get(f"{visits.path}/monthly-summary")

    assert [summary["delivered_hours"] for summary in earlier_months] == [0] * 5
    assert (month["planned_hours"], month["delivered_hours"]) == (0.5, 0.1)
    assert month["declined_tasks"] == {"Feeding": 1}
    assert month["function"] == {"Timed up and go (typed)": "12.0 s"}
    assert (
        agency.coordinator.get(f"{visits.path}/monthly-summary")[-1]["function"] == {}
    )
