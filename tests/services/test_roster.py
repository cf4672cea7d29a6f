"""Plan changes, absences, cover and the week board."""

from datetime import date, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from carelens_services.care.roster import board
from carelens_services.platform.jobs.kinds import JobKind
from harness.visits import NOW, VisitScenario, from_minutes
from tests.support.visits import TODAY, LiveScenario


def list_start_times(scenario):
    return [visit["starts_at"][11:16] for visit in scenario.list_visits()]


def list_caregiver_names(visits):
    return [
        [attendance["caregiver"]["name"] for attendance in visit["attendances"]]
        for visit in visits
    ]


def set_status(scenario, status, since):
    scenario.coordinator.post(
        f"/residents/{scenario.resident_id}/status", {"status": status, "since": since}
    )
    scenario.agency.run_jobs()


def test_a_change_from_next_wednesday_keeps_the_old_terms_until_tuesday(clock, agency):
    scenario = LiveScenario(agency, clock)
    plan, body = scenario.add_daily_plan()
    visit_ids = [visit["id"] for visit in scenario.list_visits()]
    body |= {"first_day": "2026-03-18", "start_time": "19:00"}

    preview = scenario.coordinator.post(f"/plans/{plan}/preview", body)

    assert {visit["effect"] for visit in preview} == {"changed"}
    assert (preview[0]["day"], preview[0]["after"]) == (
        "2026-03-18",
        "19:00–19:30, Cara Giver: no tasks",
    )
    assert (list_start_times(scenario), len(scenario.coordinator.get("/plans"))) == (
        ["18:00"] * 10,
        1,
    )

    for _ in range(2):
        scenario.coordinator.put(f"/plans/{plan}", body)
    agency.run_jobs(JobKind.SCHEDULE_VISITS)

    assert list_start_times(scenario) == ["18:00"] * 7 + ["19:00"] * 3
    assert [visit["id"] for visit in scenario.list_visits()] == visit_ids


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(day_offsets=st.lists(st.integers(0, 8), min_size=1, max_size=4))
def test_correcting_the_first_day_leaves_one_visit_on_each_day(
    live_scenario, day_offsets
):
    resident_id = live_scenario.agency.add_resident()
    plan, body = live_scenario.add_daily_plan(
        resident_id=resident_id, last_day="2026-03-20"
    )

    for offset in day_offsets:
        first_day = date(2026, 3, 11) + timedelta(days=offset)
        live_scenario.coordinator.put(
            f"/plans/{plan}",
            body | {"first_day": str(first_day), "start_time": "19:00"},
        )

    visits = live_scenario.coordinator.get(
        f"/visits?resident_id={resident_id}&stage=planned"
    )
    assert [visit["day"] for visit in visits] == [
        f"2026-03-{day}" for day in range(11, 21)
    ]
    assert all("T19:00" in visit["starts_at"] for visit in visits[offset:])


def test_the_preview_names_hand_arranged_visits(live_scenario):
    coordinator, sam = (
        live_scenario.coordinator,
        live_scenario.agency.add_caregiver("Sam"),
    )
    plan, body = live_scenario.add_daily_plan(last_day="2026-03-14")
    for visit in live_scenario.list_visits()[2:]:
        coordinator.patch(f"/visits/{visit['id']}", {"caregiver_ids": [sam.id]})
    body["rrule"] = "FREQ=WEEKLY;BYDAY=WE,TH,FR"

    preview = coordinator.post(f"/plans/{plan}/preview", body)
    coordinator.put(f"/plans/{plan}", body)

    assert [
        (visit["day"], visit["effect"], visit["is_arranged_by_hand"])
        for visit in preview
    ] == [
        ("2026-03-13", "kept", True),
        ("2026-03-14", "removed", True),
    ]
    assert len(live_scenario.list_visits()) == 3
    assert [
        visit["effect"] for visit in coordinator.post(f"/plans/{plan}/end/preview")
    ] == ["removed"] * 3


@pytest.mark.parametrize("has_cover", [True, False])
def test_an_absence_moves_present_and_later_visits_until_it_is_undone(
    clock, agency, has_cover
):
    scenario, sam = LiveScenario(agency, clock), agency.add_caregiver("Sam")
    coordinator, substitutes = scenario.coordinator, ["Sam"] if has_cover else []
    plan, plan_body = scenario.add_daily_plan()
    scenario.plan_visit(NOW + from_minutes(24 * 60))
    body = {
        "caregiver_id": scenario.caregiver.id,
        "cover_id": sam.id if has_cover else None,
        "first_day": "2026-03-12",
        "last_day": "2026-04-30",
    }

    absence = coordinator.post("/absences", body)
    coordinator.post("/absences", body, status=409)
    coordinator.put(f"/plans/{plan}", plan_body | {"minutes": 45})
    clock.shift(from_minutes(20 * 60))
    agency.run_jobs(JobKind.SCHEDULE_VISITS)

    visits = coordinator.get("/visits?first_day=2026-03-12&sort=caregiver")
    assert list_caregiver_names(visits) == [substitutes] * 30
    assert len(coordinator.get("/visits?unassigned=true")) == (0 if has_cover else 30)

    coordinator.delete(f"/absences/{absence['id']}")

    assert (
        list_caregiver_names(coordinator.get("/visits?first_day=2026-03-12"))
        == [["Cara Giver"]] * 30
    )
    assert coordinator.get("/visits?unassigned=true") == []


def test_the_board_shows_clashes_and_a_missing_second_caregiver(live_scenario):
    agency = live_scenario.agency
    sam, start = agency.add_caregiver("Sam"), NOW + from_minutes(60)
    live_scenario.plan_visit(start, caregivers=[live_scenario.caregiver, sam])
    live_scenario.plan_visit(
        start + from_minutes(15), resident_id=agency.add_resident("Bea")
    )
    live_scenario.plan_visit(start + from_minutes(45))
    live_scenario.coordinator.post("/absences", TODAY | {"caregiver_id": sam.id})

    for grouping in ("caregiver", "resident"):
        page = live_scenario.coordinator.get_page(f"/week?by={grouping}")
        assert "3 visits: 1 without a caregiver, and 2 with a clash" in page
        assert "needs a second caregiver" in page
    today_page = live_scenario.coordinator.get_page("/today")
    assert "1 visit in the next 7 days needs a caregiver" in today_page
    assert "<h2>Still to come</h2>" in today_page


def test_a_visit_that_nobody_was_given_is_reviewed_reported_and_exported(live_scenario):
    visit = live_scenario.plan_visit(NOW, caregiver_ids=[])
    live_scenario.advance_minutes(24 * 60)
    assert live_scenario.list_review_ids() == [visit]
    assert "Nobody was assigned" in live_scenario.coordinator.get_page(
        f"/visits/{visit}"
    )

    live_scenario.coordinator.post(
        f"/visits/{visit}/decisions", {"ruling": "missed", "reason": "emergency"}
    )
    live_scenario.coordinator.post("/periods", TODAY)

    [row] = live_scenario.export_rows()
    assert (row["provider"], row["status"]) == ("", "missed")
    assert live_scenario.get_report("hours")["Unassigned"]["missed"] == 1
    assert live_scenario.get_report("completion")["Unassigned"]["failed"] == 2


@pytest.mark.parametrize(("travel_min", "expected_flags"), [(25, []), (90, ["late"])])
def test_cover_for_an_overdue_visit_has_time_to_travel(
    live_scenario, travel_min, expected_flags
):
    visit = live_scenario.plan_visit(
        NOW, caregivers=[live_scenario.agency.add_caregiver("Sam")]
    )
    live_scenario.advance_minutes(20)
    live_scenario.coordinator.patch(
        f"/visits/{visit}", {"caregiver_ids": [live_scenario.caregiver.id]}
    )
    live_scenario.advance_minutes(travel_min)

    live_scenario.caregiver.post(f"/visits/{visit}/check-in", {})

    assert live_scenario.get_attendance(visit)["concerns"] == expected_flags


def test_undoing_a_hospital_stay_restores_past_visits_and_review_says_why(
    live_scenario,
):
    live_scenario.add_daily_plan(
        start_time="09:00", first_day="2026-03-12", last_day="2026-03-14"
    )
    live_scenario.advance_minutes(24 * 60)
    set_status(live_scenario, "hospital", "2026-03-12")
    assert "recorded as in hospital" in live_scenario.coordinator.get_page("/review")
    live_scenario.advance_minutes(3 * 24 * 60)
    assert len(live_scenario.list_review_ids()) == 1

    set_status(live_scenario, "home", "2026-03-12")

    assert len(live_scenario.list_review_ids()) == 3
    assert "showed as cancelled at the time" in live_scenario.coordinator.get_page(
        "/review"
    )


def test_the_phone_shows_access_notes_and_drops_a_deceased_resident(live_scenario):
    live_scenario.add_daily_plan(tasks=[{"task": "bathing"}])
    details = {
        "notes": "Ring twice.",
        "instructions": [{"task": "bathing", "text": "Use the stool."}],
    }
    live_scenario.coordinator.patch(live_scenario.access_path, details)
    page = live_scenario.caregiver.get_page("/my/visits")
    for expected_text in ("Ada Resident", "1 Elm Row", "Ring twice.", "Use the stool."):
        assert expected_text in page

    set_status(live_scenario, "deceased", "2026-03-11")

    assert "Ada Resident" not in live_scenario.caregiver.get_page("/my/visits")


def test_a_page_of_the_board_still_counts_the_whole_week(live_scenario, monkeypatch):
    monkeypatch.setattr(board, "MAX_LISTED_VISITS", 1)
    agency = live_scenario.agency
    abe, zoe = (
        agency.admin.post("/caregivers", {"name": name})["id"]
        for name in ("Abe", "Zoe")
    )
    for index, caregiver_ids in enumerate(([zoe], [zoe], [abe], [], [])):
        times = {"starts_at": "2026-03-13T09:00Z", "ends_at": "2026-03-13T10:00Z"}
        resident_id = agency.add_resident(f"Resident {index}")
        agency.admin.post(
            "/visits",
            times | {"resident_id": resident_id, "caregiver_ids": caregiver_ids},
        )

    summary, rows = agency.admin.get_page("/week?limit=1").split("<table>")
    assert "5 visits: 2 without a caregiver, and 2 with a clash" in summary
    assert "See every visit without a caregiver" in summary
    assert [name in rows for name in ("Unassigned", "Abe", "Zoe", "Next")] == [
        True,
        True,
        False,
        True,
    ]
    rows = agency.admin.get_page("/week?q=zoe").split("<table>")[1]
    assert (rows.count("Clash"), "Abe" in rows) == (2, False)
    assert "Resident 0" not in agency.outsider.get_page("/week?day=2026-03-13")


def test_a_planned_visits_page_says_when_it_needs_a_caregiver(agency, clock):
    scenario = VisitScenario(agency)
    start = NOW + timedelta(days=1)
    assigned_id = scenario.plan_visit(start)
    unassigned_id = scenario.plan_visit(start + timedelta(days=1), caregiver_ids=[])

    assert [
        "Needs a caregiver" in agency.coordinator.get_page(f"/visits/{visit_id}")
        for visit_id in (assigned_id, unassigned_id)
    ] == [False, True]
