"""Reports, exports, codes and spot checks."""

import pytest

from harness.visits import NOW, VISIT_START, YESTERDAY, from_minutes
from tests.support.visits import TODAY, LiveScenario


@pytest.mark.parametrize(
    ("ruling", "expected_outcome", "expected_share"),
    [("missed", "not_done", 0), ("excused", "excused", None)],
)
def test_an_absent_caregiver_gets_no_credit_for_a_colleagues_work(
    clock, agency, ruling, expected_outcome, expected_share
):
    scenario, sam = LiveScenario(agency, clock), agency.add_caregiver("Sam Second")
    visit = scenario.perform_visit(caregivers=[scenario.caregiver, sam])

    scenario.coordinator.post(
        f"/visits/{visit}/caregivers/{sam.id}/decisions",
        {"ruling": ruling, "reason": "emergency"},
    )

    report = scenario.get_report("completion")
    assert {row["provider"]: row["completed"] for row in scenario.export_rows()} == {
        "Cara Giver": "Medication (self_reported)",
        "Sam Second": "",
    }
    assert report["Sam Second"]["outcomes"] == {expected_outcome: 1}
    assert (report["Cara Giver"]["share"], report["Sam Second"]["share"]) == (
        1,
        expected_share,
    )
    assert scenario.get_report("hours")["Sam Second"]["missed"] == (ruling == "missed")
    assert ">Missed<" not in scenario.coordinator.get_page("/visits")


def test_an_excused_visit_is_in_its_caregivers_row_and_reads_as_excused(live_scenario):
    visit = live_scenario.plan_visit(NOW - from_minutes(60))

    live_scenario.post_decision(visit, None, "excused")

    for grouping in ("caregiver", "resident", "week"):
        [row] = live_scenario.get_report("completion", grouping).values()
        assert row["outcomes"] == {"excused": 2}
    live_scenario.advance_minutes(24 * 60)
    for path in ("/my/visits", "/my/month"):
        page = live_scenario.caregiver.get_page(path)
        assert ">Excused<" in page
        assert "0 of 2" not in page


def test_an_approved_export_keeps_its_names_zone_and_codes_until_erasure(clock, agency):
    scenario = LiveScenario(agency, clock)
    coordinator, resident_path = (
        scenario.coordinator,
        f"/residents/{scenario.resident_id}",
    )
    coordinator.patch("/tasks/medication", {"service_code": "T1019"})
    coordinator.patch(
        "/visit-policy", {"reasons": [{"name": "Road closed", "code": "R14"}]}
    )
    visit = scenario.perform_visit(minutes=5)
    scenario.post_decision(visit, None, "attended", reason="unlisted", status=422)
    scenario.post_decision(visit, None, "attended", reason="road_closed")
    scenario.advance_minutes(24 * 60)
    coordinator.post("/periods", TODAY)
    [approved_row] = scenario.export_rows()
    assert (approved_row["service_codes"], approved_row["reason_codes"]) == (
        "T1019",
        "R14",
    )

    coordinator.patch(
        resident_path,
        {"name": "Ada Married", "timezone": "Asia/Tokyo", "address": "Elsewhere"},
    )
    coordinator.patch(f"/caregivers/{scenario.caregiver.id}", {"name": "Cara Married"})
    coordinator.patch("/tasks/medication", {"name": "Tablets", "service_code": "X"})
    coordinator.patch(
        "/visit-policy",
        {
            "min_stay_percent": 0,
            "reasons": [{"key": "road_closed", "name": "Roads", "code": "Y"}],
        },
    )
    agency.run_jobs()
    assert scenario.export_rows() == [approved_row]

    agency.admin.post(f"{resident_path}/erasure", {"name": "Ada Married"})
    agency.run_jobs()
    [row] = scenario.export_rows()
    assert (row["recipient"], row["provider"]) == ("Erased resident", "Cara Giver")


def test_a_sample_is_left_out_of_bulk_acceptance_and_its_findings_are_reported(
    visit_scenario,
):
    coordinator = visit_scenario.coordinator
    visits = [
        visit_scenario.attend_visit(None, VISIT_START + from_minutes(60 * index))
        for index in range(3)
    ]

    [sampled_visit] = coordinator.post("/review/samples", {"size": 1})

    assert coordinator.post("/review/samples", {"size": 1}) == [sampled_visit]
    assert coordinator.post("/review/accept", {"visit_ids": visits}) == {"accepted": 4}
    assert visit_scenario.list_review_ids("lower") == [sampled_visit["id"]]
    visit_scenario.post_decision(sampled_visit["id"], "feeding", "done")
    visit_scenario.post_decision(sampled_visit["id"], "sweeping", "not_done")
    assert coordinator.get("/reports/samples", params=YESTERDAY) == {
        "upheld": 1,
        "not_upheld": 1,
        "excused": 0,
        "waiting": 0,
    }
    assert "1 upheld, 1 not done in full" in coordinator.get_page(
        "/review?review=lower"
    )


def test_a_residents_report_has_the_visits_evidence_and_decisions(live_scenario):
    visit = live_scenario.perform_visit(minutes=5)
    live_scenario.post_decision(
        visit, None, "excused", reason="other", note="She asked to rest."
    )

    page = live_scenario.coordinator.get_page(
        f"/residents/{live_scenario.resident_id}/visit-report", params=TODAY
    )

    for expected_text in (
        "0 h 05 min of care",
        "Stayed 5 of 30",
        "She asked to rest.",
        "Medication: self-reported",
    ):
        assert expected_text in page


def test_a_request_is_applied_once_for_each_idempotency_key(agency):
    options = {"headers": {"Idempotency-Key": "first"}}
    agency.coordinator.post("/residents", {"name": ""}, status=422, **options)
    agency.coordinator.post("/residents", {"name": "Ada"}, **options)

    agency.coordinator.post("/residents", {"name": "Ada"}, status=409, **options)

    assert len(agency.coordinator.get("/residents")) == 1
