from datetime import timedelta

import pytest

from carelens_services.platform.jobs.kinds import JobKind
from harness.visits import NOW, VISIT_START, VisitScenario, from_minutes


@pytest.fixture
def visit_scenario(clock, agency):
    return VisitScenario(agency)


def build_plan_body(visit_scenario, **changes):
    return {
        "resident_id": visit_scenario.resident_id,
        "caregiver_ids": [visit_scenario.caregiver.id],
        "rrule": "FREQ=WEEKLY;BYDAY=FR",
        "start_time": "09:00",
        "minutes": 30,
        "tasks": [{"task": "feeding", "min_minutes": 10}],
    } | changes


def list_upcoming_visits(visit_scenario):
    return visit_scenario.coordinator.get(
        "/visits?first_day=2026-03-11&last_day=2026-12-31&limit=99"
    )


def test_visits_keep_their_local_time_when_the_clocks_change(visit_scenario):
    visit_scenario.coordinator.post("/plans", build_plan_body(visit_scenario))

    assert [visit["starts_at"] for visit in list_upcoming_visits(visit_scenario)] == [
        "2026-03-13T09:00:00Z",
        "2026-03-20T09:00:00Z",
        "2026-03-27T09:00:00Z",
        "2026-04-03T08:00:00Z",
    ]


def test_a_plan_makes_no_visit_in_the_past_and_rolls_forward(visit_scenario, clock):
    visit_scenario.coordinator.post(
        "/plans",
        build_plan_body(visit_scenario, rrule="FREQ=DAILY", first_day="2026-01-01"),
    )
    assert (
        visit_scenario.coordinator.get(
            "/visits?first_day=2026-01-01&last_day=2026-03-11"
        )
        == []
    )
    visits_before = list_upcoming_visits(visit_scenario)

    clock.shift(timedelta(days=2))
    visit_scenario.agency.run_jobs(JobKind.SCHEDULE_VISITS)

    visits_after = list_upcoming_visits(visit_scenario)
    assert [visit["id"] for visit in visits_after[:-2]] == [
        visit["id"] for visit in visits_before
    ]
    assert visits_after[2:-2] == visits_before[2:]


@pytest.mark.parametrize(
    ("rule", "expected_days"),
    [
        ("rrule:freq=daily;count=2", ["11", "12"]),
        ("FREQ=DAILY;INTERVAL=2;UNTIL=20260315", ["11", "13", "15"]),
        ("FREQ=DAILY;UNTIL=20260312T235959Z", ["11", "12"]),
        ("FREQ=MONTHLY;BYDAY=-1TU", ["31"]),
    ],
)
def test_rules_give_their_days(visit_scenario, rule, expected_days):
    visit_scenario.coordinator.post(
        "/plans", build_plan_body(visit_scenario, rrule=rule, start_time="18:00")
    )

    assert [
        visit["day"][-2:] for visit in list_upcoming_visits(visit_scenario)
    ] == expected_days


@pytest.mark.parametrize(
    "change",
    [
        {"rrule": "FREQ=SECONDLY"},
        {"rrule": "FREQ=DAILY;BYHOUR=8,18"},
        {"rrule": "FREQ=WEEKLY;BYDAY=XX"},
        {"rrule": "BYDAY=MO"},
        {"rrule": "FREQ=DAILY;UNTIL=20200101"},
        {"tasks": [{"task": "juggling"}]},
        {"minutes": 0},
    ],
)
def test_a_plan_that_cannot_work_is_refused_by_field(visit_scenario, change):
    problem = visit_scenario.coordinator.post(
        "/plans", build_plan_body(visit_scenario, **change), status=422
    )

    assert [error["field"] for error in problem["errors"]] == list(change)
    assert visit_scenario.coordinator.get("/plans") == []


def test_changing_a_plan_keeps_what_was_rearranged_or_cancelled_by_hand(visit_scenario):
    plan = visit_scenario.coordinator.post("/plans", build_plan_body(visit_scenario))[
        "id"
    ]
    first, second, *_ = (visit["id"] for visit in list_upcoming_visits(visit_scenario))
    substitute = visit_scenario.agency.add_caregiver("Sam Second")
    visit_scenario.coordinator.patch(
        f"/visits/{first}", {"caregiver_ids": [substitute.id]}
    )
    visit_scenario.coordinator.post(
        f"/visits/{second}/cancellation", {"note": "Family is there"}
    )

    changed_body = build_plan_body(
        visit_scenario, start_time="10:00", tasks=[{"task": "company"}]
    )
    visit_scenario.coordinator.put(f"/plans/{plan}", changed_body)

    visits = list_upcoming_visits(visit_scenario)
    assert [v["starts_at"][11:13] for v in visits[:3]] == ["09", "10", "10"]
    assert [v["stage"] for v in visits[:3]] == ["planned", "cancelled", "planned"]
    assert {task["task"] for v in visits for task in v["tasks"]} == {"company"}
    assert [v["id"] for v in substitute.get("/visits")] == [first]
    visit_scenario.caregiver.get(f"/visits/{first}", status=404)


def test_ending_a_plan_keeps_a_visit_that_has_begun(visit_scenario):
    plan = visit_scenario.coordinator.post(
        "/plans",
        build_plan_body(visit_scenario, rrule="FREQ=DAILY", start_time="11:50"),
    )
    visit_scenario.post_check_event(
        list_upcoming_visits(visit_scenario)[0]["id"], "check-in", NOW
    )
    visit_scenario.coordinator.post(f"/plans/{plan['id']}/end")

    assert [visit["stage"] for visit in list_upcoming_visits(visit_scenario)] == [
        "under_way",
        "cancelled",
    ]


def test_no_visit_is_expected_or_missed_while_the_resident_is_in_hospital(
    visit_scenario,
):
    missed_visit = visit_scenario.plan_visit()
    visit_scenario.coordinator.post("/plans", build_plan_body(visit_scenario))
    for status, since in [("hospital", "2026-03-09"), ("home", "2026-03-25")]:
        body = {"status": status, "since": since}
        visit_scenario.coordinator.post(
            f"/residents/{visit_scenario.resident_id}/status", body
        )
        visit_scenario.agency.run_jobs()

    assert visit_scenario.get_visit(missed_visit)["cancellation"] == "not_at_home"
    assert visit_scenario.list_review_ids() == []
    assert [v["stage"] for v in list_upcoming_visits(visit_scenario)] == [
        "cancelled"
    ] * 2 + ["planned"] * 2


def test_a_visit_keeps_its_copy_of_a_task(visit_scenario):
    task = visit_scenario.coordinator.post("/tasks", {"name": "Making the bed"})
    visit = visit_scenario.plan_visit(tasks=[task["key"]])
    visit_scenario.coordinator.patch(
        "/tasks/making_the_bed", {"name": "Bed", "sensed": False}
    )

    assert visit_scenario.get_task_values(visit, "name") == ["Making the bed"]
    assert len(visit_scenario.coordinator.get("/tasks")) == 17
    assert [
        task["name"]
        for task in visit_scenario.coordinator.get("/tasks?q=BED&sensed=false")
    ] == ["Bed"]
    visit_scenario.coordinator.post("/tasks", {"name": "FEEDING"}, status=422)


def test_a_check_in_keeps_its_time_corrects_clock_offset_and_is_idempotent(
    visit_scenario,
):
    visit, clock_offset = visit_scenario.plan_visit(), from_minutes(10)
    check_in_body = {
        "at": (VISIT_START + clock_offset).isoformat(),
        "sent_at": (NOW + clock_offset).isoformat(),
    }
    visit_scenario.post_check_event(visit, "check-out", VISIT_START, status=409)
    visit_scenario.caregiver.post(f"/visits/{visit}/check-in", check_in_body)
    repeat_response = visit_scenario.post_check_event(
        visit, "check-in", VISIT_START + from_minutes(20)
    )

    assert repeat_response["attendances"][0]["checked_in_at"].startswith(
        "2026-03-10T09:00:"
    )
    visit_scenario.post_check_event(
        visit, "check-out", VISIT_START - from_minutes(5), status=422
    )
    visit_scenario.post_check_event(
        visit_scenario.plan_visit(NOW + from_minutes(24 * 60)),
        "check-in",
        NOW,
        status=422,
    )


@pytest.mark.parametrize("has_consent", [True, False])
def test_a_location_is_kept_only_with_consent(visit_scenario, has_consent):
    visit_scenario.caregiver.put(
        "/me/location-consent", {"shares_location": has_consent}
    )
    location = {"latitude": 51.5, "longitude": -0.1, "accuracy_m": 9}
    visit = visit_scenario.caregiver.post(
        f"/visits/{visit_scenario.plan_visit(NOW)}/check-in", {"place": location}
    )

    assert visit["attendances"][0]["check_in_place"] == (
        location if has_consent else None
    )
