"""Optimisations for large agencies must give the same results as unoptimised code."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, date, time, timedelta
from threading import Barrier, BrokenBarrierError
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import event

from carelens.core.clock import get_utc_now
from carelens_services.care.plans.recurrence import (
    iter_occurrences,
    list_occurrences_since,
)
from carelens_services.organisation.alerts.kinds import AlertKind
from carelens_services.organisation.alerts.models import Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alert,
)
from carelens_services.platform.jobs.kinds import JobKind
from harness.visits import NOW, VISIT_START, VisitScenario, from_minutes
from tests.services.test_lists import fetch_all_pages

pytestmark = pytest.mark.both_databases

DAILY_SCHEDULE = {"rrule": "FREQ=DAILY", "start_time": "18:00", "minutes": 30}


@pytest.fixture
def visit_scenario(clock, agency):
    return VisitScenario(agency)


def add_plan(visit_scenario, status=None, **overrides):
    participants = {
        "resident_id": visit_scenario.resident_id,
        "caregiver_ids": [visit_scenario.caregiver.id],
    }
    tasks = {"tasks": [{"task": "feeding"}]}
    return visit_scenario.coordinator.post(
        "/plans", DAILY_SCHEDULE | participants | tasks | overrides, status=status
    )


def test_concurrent_check_outs_of_overlapping_visits_both_count(visit_scenario):
    visits = [
        visit_scenario.plan_visit(VISIT_START + from_minutes(index))
        for index in range(2)
    ]
    for index, visit in enumerate(visits):
        visit_scenario.post_check_event(
            visit, "check-in", VISIT_START + from_minutes(index)
        )
    lock_barrier = Barrier(2, timeout=0.5)

    @event.listens_for(visit_scenario.agency.database.engine, "after_cursor_execute")
    def wait_at_barrier(_connection, _cursor, statement, *_):
        if "FOR NO KEY UPDATE" in statement:
            with suppress(BrokenBarrierError):
                lock_barrier.wait()

    with ThreadPoolExecutor(2) as executor:
        responses = executor.map(
            lambda visit: visit_scenario.post_check_event(
                visit, "check-out", VISIT_START + from_minutes(20)
            ),
            visits,
        )

    assert [visit["stage"] for visit in responses] == ["checking", "checking"]


def test_a_shared_visit_is_found_by_anyone_on_it_and_listed_once(visit_scenario):
    abe, zoe = map(visit_scenario.agency.add_caregiver, ["Abe", "Zoe"])
    solo_visit = visit_scenario.plan_visit(caregivers=[zoe])
    shared_visit = visit_scenario.plan_visit(
        VISIT_START + from_minutes(1), caregivers=[zoe, abe]
    )
    visit_scenario.resident_id = visit_scenario.agency.add_resident("Aaron Zoeller")
    other_visit = visit_scenario.plan_visit(VISIT_START + from_minutes(2))

    def list_visit_ids(query):
        return [
            v["id"]
            for v in fetch_all_pages(
                visit_scenario.agency, f"/api/v1/visits?limit=1&{query}"
            )
        ]

    assert list_visit_ids("sort=caregiver") == [shared_visit, other_visit, solo_visit]
    assert list_visit_ids("sort=-caregiver") == [solo_visit, other_visit, shared_visit]
    assert (
        list_visit_ids("sort=resident")[0]
        == list_visit_ids("sort=-resident")[-1]
        == other_visit
    )
    assert list_visit_ids("q=ZOE") == [solo_visit, shared_visit, other_visit]
    assert (list_visit_ids("q=zoe+abe+ada"), list_visit_ids("q=nobody")) == (
        [shared_visit],
        [],
    )


def test_the_audit_log_is_searched_by_path_by_id_and_by_part_of_one(agency):
    resident = agency.add_resident()
    agency.add_resident("Someone Else")
    agency.admin.get(f"/residents/{resident.upper()}/notes")

    def search_actions(search_text):
        return [e["action"] for e in agency.admin.get(f"/audit-log?q={search_text}")]

    expected_actions = ["GET /residents/{resident_id}/notes", "POST /residents"]
    assert search_actions(resident) == search_actions(resident[:13]) == expected_actions
    assert (search_actions("NOTES"), search_actions(f"post+{resident}")) == (
        expected_actions[:1],
        expected_actions[1:],
    )
    assert search_actions("nowhere") == []


def test_a_faulty_sensor_does_not_make_its_hub_silent(visit_scenario):
    hub = visit_scenario.agency.add_device(
        "rooms", resident_id=visit_scenario.resident_id
    )

    def check_silent_indicators(kind):
        finding = AlertCandidate(
            severity=Severity.LOW,
            summary="Check it.",
            started_at=NOW,
            last_true_at=NOW,
        )
        with visit_scenario.agency.open_scope() as scope:
            reconcile_alert(scope, UUID(hub.id), AlertKind(kind), [finding])
        return [
            len(visit_scenario.coordinator.get("/devices?silent=true")) == 1,
            "Silent devices" in visit_scenario.coordinator.get_page("/today"),
            "1 device should be sending"
            in visit_scenario.coordinator.get_page("/devices"),
        ]

    assert check_silent_indicators("faulty_sensor") == [False] * 3
    assert check_silent_indicators("silent_device") == [True] * 3


def test_the_hourly_sweep_query_count_is_constant(visit_scenario):
    def count_queries():
        add_plan(visit_scenario)
        visit_scenario.agency.run_jobs(JobKind.SCHEDULE_VISITS)
        with visit_scenario.agency.capture_queries() as queries:
            visit_scenario.agency.run_jobs(JobKind.SCHEDULE_VISITS)
        return len(queries)

    assert count_queries() == count_queries()


@pytest.mark.parametrize(
    ("path", "change", "expected"),
    [
        ("/residents/{}", {"address": "2 Oak Row"}, ("2 Oak Row", "Feeding")),
        ("/tasks/feeding", {"name": "Lunch"}, ("1 Elm Row", "Lunch")),
    ],
)
def test_the_hourly_sweep_brings_coming_visits_up_to_date(
    visit_scenario, path, change, expected
):
    visit_scenario.coordinator.patch("/tasks/feeding", {"name": "Feeding"})
    add_plan(visit_scenario, last_day="2026-03-13")
    visit_scenario.coordinator.patch(path.format(visit_scenario.resident_id), change)

    visit_scenario.agency.run_jobs(JobKind.SCHEDULE_VISITS)

    visits = visit_scenario.coordinator.get("/visits")
    assert [(visit["place"], visit["tasks"][0]["name"]) for visit in visits] == [
        expected
    ] * 3


def test_a_rule_with_no_occurrence_is_refused_and_a_rare_one_is_not(visit_scenario):
    for rule in ("DAILY;BYMONTH=2;BYMONTHDAY=30", "WEEKLY;BYDAY=MO;BYSETPOS=2"):
        problem = add_plan(visit_scenario, 422, rrule=f"FREQ={rule}")
        assert "gives no visit" in problem["detail"]
    add_plan(visit_scenario, 201, rrule="FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29")


@given(
    st.sampled_from(["DAILY", "WEEKLY", "MONTHLY"]),
    st.integers(1, 5),
    st.sampled_from(
        ["", ";BYDAY=MO,TU,WE,TH,FR,SA", ";BYDAY=MO,TU,WE,TH,FR,SA,SU;BYSETPOS=1"]
    ),
    st.sampled_from(["", ";COUNT=70", ";UNTIL=20260320", ";WKST=TH"]),
    st.dates(date(2024, 1, 1), date(2026, 4, 1)),
)
def test_skipping_a_plans_past_changes_none_of_its_days(freq, interval, on, end, first):
    rule, since = f"FREQ={freq};INTERVAL={interval}{on}{end}", NOW.date()
    rule_args = rule, first, since + timedelta(days=28), time(9), UTC

    expected = [day for day in iter_occurrences(*rule_args) if day >= since]
    assert list_occurrences_since(since, *rule_args) == expected


def test_a_visits_job_is_cleared_a_week_after_it_is_done(visit_scenario, clock):
    def count_audit_jobs():
        visit_scenario.agency.run_jobs(JobKind.EXPIRE_SAMPLES)
        return len(visit_scenario.agency.admin.get("/jobs?q=audit_visit"))

    visit = visit_scenario.attend_visit(None)
    assert count_audit_jobs() == 1
    clock.shift(timedelta(days=8))
    assert count_audit_jobs() == 0
    visit_scenario.coordinator.post(f"/visits/{visit}/rescore")
    assert count_audit_jobs() == 1


@pytest.mark.parametrize("apply", [False, True])
def test_a_row_twice_in_one_schedule_makes_one_visit(visit_scenario, apply):
    row = f"Ada Resident,{visit_scenario.caregiver.id},2026-03-12,09:00,30"
    file = "\n".join(["resident,caregiver,date,start,minutes", row, row])

    report = visit_scenario.coordinator.post(
        f"/imports/schedule/upload?apply={apply}", content=file
    )

    assert [row_report["effect"] for row_report in report["rows"]] == [
        "added",
        "exists",
    ]
    assert len(visit_scenario.coordinator.get("/visits")) == apply


def test_the_device_watch_query_count_is_constant(clock, agency):
    def count_queries():
        for stream, values in (
            ("rooms", {"room": ["hall"]}),
            ("motion", {"motion": [1]}),
        ):
            for lead_s in (0, 3600):
                device = agency.add_device(stream, resident_id=agency.add_resident())
                device.send_samples(
                    {"time": [get_utc_now().timestamp() + lead_s], "channels": values}
                )
        clock.shift(timedelta(hours=3))
        agency.run_jobs(JobKind.WATCH_DEVICES)
        with agency.capture_queries() as queries:
            agency.run_jobs(JobKind.WATCH_DEVICES)
        return sum(query.startswith("SELECT") for query in queries)

    assert count_queries() == count_queries()
