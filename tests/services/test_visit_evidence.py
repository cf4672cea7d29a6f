"""The evidence for a visit, its grade, and the reasons that send it to review."""

import pytest
from sqlalchemy import select

from carelens.core.clock import get_utc_now
from carelens_services.care.recognition import auditing
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.platform.jobs.models import MAX_ATTEMPTS, Job
from carelens_services.platform.jobs.service import request_job
from carelens_workers.job_table import run_job
from harness.visits import BOTH_TASKS_SCRIPT, NOW, VISIT_START, from_minutes
from tests.support.visits import ABROAD, HOME, TODAY, LiveScenario


def test_three_minutes_from_abroad_with_no_medication_goes_to_review(clock, agency):
    scenario = LiveScenario(agency, clock)
    scenario.coordinator.patch(scenario.access_path, {"position": "51.5, -0.1"})

    visit = scenario.perform_visit(minutes=3, mark=None, place=ABROAD)

    attendance, [row] = scenario.get_attendance(visit), scenario.export_rows()
    assert attendance["concerns"] == ["short_stay", "contradicted"]
    assert "342 km from the home" in attendance["sources"]["location"]["detail"]
    assert scenario.get_task_values(visit, "concern") == ["essential"]
    assert [
        match["id"] for match in scenario.coordinator.get("/visits?grade=contradicted")
    ] == [visit]
    assert (row["status"], row["grade"], row["contradicted_by"]) == (
        "in_review",
        "contradicted",
        "duration; location",
    )
    hours = scenario.get_report("hours")["Cara Giver"]
    assert (hours["short"], hours["short_in_review"], hours["contradicted"]) == (
        0,
        1,
        1,
    )
    assert (hours["planned_minutes"], hours["delivered_minutes"]) == (
        30,
        pytest.approx(3, abs=0.2),
    )

    scenario.post_decision(visit, None, "attended")
    scenario.post_decision(visit, "medication", "not_done")

    assert scenario.list_review_ids() == []
    assert scenario.get_report("hours", "week")["2026-03-09"]["short"] == 1
    assert scenario.caregiver.get("/me/figures") == {
        "hours": scenario.get_report("hours")["Cara Giver"],
        "completion": scenario.get_report("completion")["Cara Giver"],
    }


@pytest.mark.parametrize(
    ("place", "expected_grade"),
    [
        (None, "unverified"),
        (HOME | {"latitude": 51.501}, "supported"),
        (HOME | {"latitude": 51.503}, "unverified"),
        (HOME | {"accuracy_m": 3000}, "unverified"),
        (HOME | {"latitude": 51.52, "accuracy_m": 1500}, "unverified"),
        (HOME | {"latitude": 51.52, "accuracy_m": 30}, "contradicted"),
    ],
)
def test_a_position_counts_only_as_far_as_its_accuracy_allows(
    live_scenario, place, expected_grade
):
    live_scenario.coordinator.patch(live_scenario.access_path, {"position": HOME})

    visit = live_scenario.get_visit(live_scenario.perform_visit(place=place))

    assert visit["grade"] == expected_grade
    assert (visit["review"] == "queue") == (expected_grade == "contradicted")


def test_no_position_is_compared_without_consent_or_after_a_move(live_scenario):
    live_scenario.coordinator.patch(live_scenario.access_path, {"position": HOME})
    live_scenario.caregiver.put("/me/location-consent", {"shares_location": False})
    private_visit = live_scenario.perform_visit(place=ABROAD)
    live_scenario.caregiver.put("/me/location-consent", {"shares_location": True})
    live_scenario.coordinator.patch(
        f"/residents/{live_scenario.resident_id}", {"address": "2 Rue Neuve"}
    )

    for visit in (private_visit, live_scenario.perform_visit(place=ABROAD)):
        assert live_scenario.get_source_results(visit) == {"duration": "supports"}


def test_correcting_a_mistyped_home_position_clears_the_contradiction(live_scenario):
    path = live_scenario.access_path
    live_scenario.coordinator.patch(path, {"position": "Elm Row"}, status=422)
    live_scenario.coordinator.patch(path, {"position": "-0.1, 51.5"})
    visit = live_scenario.perform_visit(place=HOME)
    assert live_scenario.list_review_ids() == [visit]

    live_scenario.coordinator.patch(path, {"position": "51.5, -0.1"})

    assert (
        live_scenario.get_visit(visit)["grade"],
        live_scenario.list_review_ids(),
    ) == ("supported", [])


def test_a_door_code_supports_only_while_it_is_this_homes_current_code(live_scenario):
    other_path = f"/residents/{live_scenario.agency.add_resident('Bea')}/access"
    old_code, code, other_code = (
        live_scenario.coordinator.post(f"{path}/door-code")["door_code"]
        for path in (live_scenario.access_path, live_scenario.access_path, other_path)
    )

    grades = [
        live_scenario.get_visit(live_scenario.perform_visit(door_code=text))["grade"]
        for text in (f"{code[:4]} {code[4:]}".lower(), old_code, "typo", other_code)
    ]

    assert grades == ["supported", "unverified", "unverified", "contradicted"]
    assert code not in live_scenario.caregiver.get_page("/my/visits")


def send_room_events(hub, start, **minutes_by_kind):
    events = sorted(
        (minute, kind)
        for kind, minutes in minutes_by_kind.items()
        for minute in minutes
    )
    kinds = [kind for _, kind in events]
    hub.send_samples(
        {
            "time": [start.timestamp() + 60 * minute for minute, _ in events],
            "channels": {"room": ["conservatory"] * len(kinds), "kind": kinds},
        }
    )


@pytest.mark.parametrize(
    ("events", "is_hub_online", "expected_result"),
    [
        ({"exit": [-1, 30], "motion": [5, 20]}, False, "supports"),
        ({"motion": [-60, 5, 20, 80]}, True, "inconclusive"),
        ({"motion": [-60, 80]}, True, "contradicts"),
        ({"motion": [-60, 80]}, False, "inconclusive"),
        ({"motion": [-60]}, True, "inconclusive"),
    ],
)
def test_the_homes_sensors_contradict_only_if_they_were_working(
    live_scenario, events, is_hub_online, expected_result
):
    hub = live_scenario.agency.add_device(
        "rooms", resident_id=live_scenario.resident_id
    )
    visit = live_scenario.plan_visit(NOW, [])
    live_scenario.caregiver.post(f"/visits/{visit}/check-in", {})
    live_scenario.advance_minutes(15)
    if is_hub_online:
        hub.send_samples({})
    live_scenario.advance_minutes(15)
    live_scenario.caregiver.post(f"/visits/{visit}/check-out", {})
    live_scenario.advance_minutes(60)

    send_room_events(hub, NOW, **events)
    live_scenario.agency.run_jobs()

    assert live_scenario.get_source_results(visit)["home_sensors"] == expected_result
    assert "conservatory" not in live_scenario.coordinator.get_page(f"/visits/{visit}")


def test_a_door_that_saw_the_last_three_visits_and_not_this_one_contradicts(
    live_scenario,
):
    hub = live_scenario.agency.add_device(
        "rooms", resident_id=live_scenario.resident_id
    )
    results = []
    for door_minutes in ([0, 30], [-40, 80], [0, 30], [0, 30], [0, 30], [-40, 80]):
        start = get_utc_now()
        visit = live_scenario.plan_visit(start, [])
        live_scenario.caregiver.post(f"/visits/{visit}/check-in", {})
        hub.send_samples({})
        live_scenario.clock.shift(from_minutes(30))
        live_scenario.caregiver.post(f"/visits/{visit}/check-out", {})
        live_scenario.clock.shift(from_minutes(120))
        send_room_events(hub, start, exit=door_minutes, motion=[10])
        live_scenario.agency.run_jobs()
        results.append(live_scenario.get_source_results(visit)["home_sensors"])

    assert results == ["supports", "inconclusive", *["supports"] * 3, "contradicts"]


@pytest.mark.parametrize(
    ("is_available", "expected_result"),
    [(True, "contradicts"), (False, "inconclusive")],
)
def test_an_unavailable_room_sensor_contradicts_no_visit(
    live_scenario, is_available, expected_result
):
    hub = live_scenario.agency.add_device(
        "rooms", resident_id=live_scenario.resident_id
    )
    start = get_utc_now()

    def report_sensor(available):
        sensor = {"name": "conservatory", "kind": "motion", "available": available}
        body = {"time": get_utc_now().isoformat(), "sensors": [sensor]}
        hub.post("/ingest/rooms/sensors", body)

    report_sensor(is_available)
    visit = live_scenario.plan_visit(start, [])
    live_scenario.caregiver.post(f"/visits/{visit}/check-in", {})
    hub.send_samples({})
    live_scenario.clock.shift(from_minutes(30))
    live_scenario.caregiver.post(f"/visits/{visit}/check-out", {})
    live_scenario.clock.shift(from_minutes(120))
    report_sensor(True)
    send_room_events(hub, start, motion=[-40, 140])
    live_scenario.agency.run_jobs()

    assert live_scenario.get_source_results(visit)["home_sensors"] == expected_result


def test_a_wearable_supports_contradicts_or_is_missing(visit_scenario):
    visits = [
        visit_scenario.attend_visit(script, VISIT_START + from_minutes(60 * index))
        for index, script in enumerate([BOTH_TASKS_SCRIPT, [("other", 300)], None])
    ]

    assert [visit_scenario.get_visit(visit)["grade"] for visit in visits] == [
        "supported",
        "contradicted",
        "unverified",
    ]


def test_the_shortest_stay_is_adjustable_and_leaves_past_visits(live_scenario):
    earlier_visit = live_scenario.perform_visit(minutes=16)
    live_scenario.coordinator.patch("/visit-policy", {"min_stay_percent": 75})
    later_visit = live_scenario.perform_visit(minutes=16)
    live_scenario.mark_task(earlier_visit, "medication", at=None)

    assert live_scenario.list_review_ids() == [later_visit]


@pytest.mark.parametrize("mark", [None, "declined", "not_needed", "by_colleague"])
def test_an_essential_task_that_is_not_done_goes_to_review(live_scenario, mark):
    visit = live_scenario.perform_visit(mark=mark)
    assert live_scenario.list_review_ids() == [visit]

    live_scenario.post_decision(visit, "medication", "excused")

    assert live_scenario.list_review_ids() == []


@pytest.mark.parametrize(
    ("address", "expected_flags"), [("9 Oak Way", ["two_homes"]), ("1 elm row", [])]
)
def test_one_caregiver_at_two_homes_flags_both_visits(
    live_scenario, address, expected_flags
):
    visits = [
        live_scenario.plan_visit(NOW, [], resident_id=resident_id)
        for resident_id in (
            live_scenario.resident_id,
            live_scenario.agency.add_resident("Bea", address=address),
        )
    ]
    for event_name in ("check-in", "check-out"):
        for visit in visits:
            live_scenario.caregiver.post(f"/visits/{visit}/{event_name}", {})
        live_scenario.advance_minutes(25)

    for visit in visits:
        assert live_scenario.get_attendance(visit)["concerns"] == expected_flags


def test_back_dated_taps_do_not_clear_a_missed_visit(live_scenario):
    visit = live_scenario.plan_visit(NOW, [])
    live_scenario.advance_minutes(3 * 24 * 60)

    live_scenario.post_check_event(visit, "check-in", NOW)
    live_scenario.post_check_event(visit, "check-out", NOW + from_minutes(30))
    live_scenario.agency.run_jobs()

    assert live_scenario.get_attendance(visit)["concerns"] == ["delayed_taps"]
    assert "Arrived late, Sat 14 Mar" in live_scenario.coordinator.get_page(
        f"/visits/{visit}"
    )


def test_ticking_medication_the_next_day_does_not_clear_the_review(live_scenario):
    visit = live_scenario.perform_visit(mark=None)
    live_scenario.advance_minutes(24 * 60)

    live_scenario.mark_task(visit, "medication", at=None)

    assert live_scenario.get_attendance(visit)["concerns"] == ["delayed_taps"]


@pytest.mark.parametrize("is_approved", [False, True])
def test_taps_that_arrive_after_typed_times_are_kept_and_reviewed(
    live_scenario, is_approved
):
    visit = live_scenario.plan_visit(NOW, [])
    live_scenario.advance_minutes(40)
    typed_times = {
        "checked_in_at": "2026-03-11T12:00:00Z",
        "checked_out_at": "2026-03-11T12:20:00Z",
    }
    live_scenario.post_decision(visit, None, "attended", **typed_times)
    live_scenario.advance_minutes(24 * 60 if is_approved else 1)
    if is_approved:
        live_scenario.coordinator.post("/periods", TODAY)

    for event_name, minute in (("check-in", 2), ("check-out", 33)):
        for _ in range(2):
            live_scenario.post_check_event(
                visit, event_name, NOW + from_minutes(minute)
            )
        assert "unapplied_taps" in live_scenario.get_attendance(visit)["concerns"]
        live_scenario.post_decision(visit, None, "attended")
        assert live_scenario.list_review_ids() == []

    attendance = live_scenario.get_attendance(visit)
    assert typed_times.items() <= attendance.items()
    assert [tap["at"][11:16] for tap in attendance["taps"]] == ["12:02", "12:33"]
    assert "Checked out at Wed 11 Mar, 12:33" in live_scenario.coordinator.get_page(
        f"/visits/{visit}"
    )


def test_a_visit_whose_audit_has_failed_for_good_can_be_decided(
    live_scenario, monkeypatch
):
    agency, visit = live_scenario.agency, live_scenario.plan_visit(NOW, ["feeding"])
    live_scenario.caregiver.post(f"/visits/{visit}/check-in", {})
    live_scenario.advance_minutes(30)
    live_scenario.caregiver.post(f"/visits/{visit}/check-out", {})
    monkeypatch.setattr(auditing, "_compute_audit_result", lambda *_: 1 / 0)
    with agency.open_scope() as scope:
        audit_job, watch_job = (
            scope.first(select(Job.id).filter_by(kind=kind))
            for kind in (JobKind.AUDIT_VISIT, JobKind.WATCH_VISITS)
        )
    for _ in range(MAX_ATTEMPTS):
        assert live_scenario.get_visit(visit)["stage"] == "checking"
        live_scenario.clock.shift(from_minutes(2))
        run_job(agency.database, agency.settings, audit_job)
        with agency.open_scope() as scope:
            request_job(scope, JobKind.WATCH_VISITS, agency.id)
        run_job(agency.database, agency.settings, watch_job)

    assert live_scenario.list_review_ids() == [visit]
    assert "The automatic check failed" in live_scenario.coordinator.get_page("/review")

    live_scenario.post_decision(visit, None, "attended")
    live_scenario.post_decision(visit, "feeding", "done")
    live_scenario.clock.shift(from_minutes(24 * 60))
    live_scenario.coordinator.post("/periods", TODAY)
    assert live_scenario.export_rows()[0]["completed"] == "Feeding (done)"


@pytest.mark.parametrize("elapsed_min", [16, 45, 24 * 60])
def test_a_visit_is_overdue_by_the_clock_with_no_worker(live_scenario, elapsed_min):
    coordinator, visit = live_scenario.coordinator, live_scenario.plan_visit(NOW)
    assert coordinator.get("/visits?stage=overdue") == []

    live_scenario.clock.shift(from_minutes(elapsed_min))

    assert [
        (row["id"], row["stage"]) for row in coordinator.get("/visits?stage=overdue")
    ] == [(visit, "overdue")]
    assert coordinator.get("/visits?stage=planned") == []
    assert "Nobody has checked in to 1 visit" in coordinator.get_page("/today")
    for path in ("/today", "/visits?first_day=2026-03-11", "/week"):
        assert ">Overdue<" in coordinator.get_page(path)


def test_declined_medication_tells_the_clinician_until_answered_or_corrected(
    live_scenario,
):
    clinician = live_scenario.agency.clinician
    mistaken_visit = live_scenario.perform_visit(mark="declined")
    live_scenario.mark_task(mistaken_visit, "medication", "done", at=None)
    assert clinician.get("/alerts") == []

    for _ in range(2):
        live_scenario.perform_visit(mark="declined")

    [alert] = clinician.get("/alerts")
    assert (
        alert["summary"]
        == "Declined medication on 11 Mar at 13:02 GMT. That is 2 times in 7 days."
    )
    assert live_scenario.coordinator.get("/alerts") == []
    for path in ("/today", alert["page"], f"/alerts/{alert['id']}"):
        assert "Declined medication" in clinician.get_page(path)

    clinician.post(
        f"/alerts/{alert['id']}/close", {"outcome": "explained", "note": "Rang the GP."}
    )
    live_scenario.perform_visit(mark="declined")
    assert "3 times" in clinician.get("/alerts")[0]["summary"]


def test_a_check_in_to_a_cancelled_and_approved_visit_is_reviewed(live_scenario):
    visit = live_scenario.plan_visit(NOW, [])
    live_scenario.coordinator.post(f"/visits/{visit}/cancellation", {"note": "Out"})
    live_scenario.advance_minutes(24 * 60)
    live_scenario.coordinator.post("/periods", TODAY)

    live_scenario.post_check_event(visit, "check-in", NOW)
    assert live_scenario.list_review_ids() == [visit]

    live_scenario.post_decision(visit, None, "excused")
    assert live_scenario.list_review_ids() == []


def test_medication_left_to_a_colleague_on_the_visit_goes_to_review(live_scenario):
    caregivers = [live_scenario.caregiver, live_scenario.agency.add_caregiver("Sam")]

    visit = live_scenario.perform_visit(mark="by_colleague", caregivers=caregivers)

    assert live_scenario.get_task_values(visit, "concern") == ["essential"]


def test_a_contradicted_visit_can_be_ruled_missed_and_keeps_its_record(live_scenario):
    live_scenario.coordinator.patch(live_scenario.access_path, {"position": HOME})
    visit = live_scenario.perform_visit(place=ABROAD)
    bundle = live_scenario.coordinator.get("/fhir/visits", params=TODAY)
    extensions = [
        item
        for entry in bundle["entry"]
        for item in entry["resource"].get("extension", [])
    ]
    assert extensions == [
        {"url": "urn:carelens:visit-grade", "valueCode": "contradicted"}
    ]

    decided_visit = live_scenario.post_decision(visit, None, "missed")

    [row], [entry] = live_scenario.export_rows(), decided_visit["statements"]
    assert (row["status"], row["minutes"], row["failed"]) == (
        "missed",
        "",
        "Medication (not_done)",
    )
    assert entry["effects"][1] == "Contradicted by: location."
    assert live_scenario.list_review_ids() == []


def test_erasing_a_caregiver_removes_their_distance_and_keeps_the_grade(live_scenario):
    live_scenario.coordinator.patch(live_scenario.access_path, {"position": HOME})
    visit = live_scenario.perform_visit(place=ABROAD)

    live_scenario.agency.admin.post(
        f"/caregivers/{live_scenario.caregiver.id}/erasure", {"name": "Cara Giver"}
    )
    live_scenario.agency.run_jobs()

    assert live_scenario.get_visit(visit)["grade"] == "contradicted"
    assert "342 km" not in live_scenario.coordinator.get_page(f"/visits/{visit}")
