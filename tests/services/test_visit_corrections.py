"""Visit edge cases: mistaken check-ins, offline phones and late plan changes."""

from datetime import timedelta

import pytest

from carelens.core.clock import get_utc_now
from carelens_services.platform.jobs.kinds import JobKind
from harness.visits import (
    NO_SWEEPING_SCRIPT,
    NOW,
    VISIT_START,
    YESTERDAY,
    VisitScenario,
    from_minutes,
    simulate_imu_samples,
)

DAILY_SCHEDULE = {"rrule": "FREQ=DAILY", "start_time": "18:00", "minutes": 30}


def from_hours(count):
    return timedelta(hours=count)


def list_review_flags(visit_scenario, visit):
    visit_scenario.agency.run_jobs(JobKind.WATCH_VISITS)
    return [
        flag
        for attendance in visit_scenario.get_visit(visit)["attendances"]
        for flag in attendance["concerns"]
    ]


def set_status(visit_scenario, status, since):
    visit_scenario.coordinator.post(
        f"/residents/{visit_scenario.resident_id}/status",
        {"status": status, "since": since},
    )
    visit_scenario.agency.run_jobs()


def build_plan_body(visit_scenario, **changes):
    return (
        DAILY_SCHEDULE
        | {
            "resident_id": visit_scenario.resident_id,
            "caregiver_ids": [visit_scenario.caregiver.id],
        }
        | changes
    )


def test_a_check_out_tapped_hours_late_stays_in_review(visit_scenario):
    visit = visit_scenario.plan_visit(tasks=["medication"])
    visit_scenario.post_check_event(visit, "check-in", VISIT_START)
    visit_scenario.post_check_event(visit, "check-out", VISIT_START + from_hours(2))

    assert list_review_flags(visit_scenario, visit) == ["late_check_out"]


def test_a_check_in_on_the_wrong_card_is_flagged_and_can_be_taken_away(
    visit_scenario, clock
):
    visit = visit_scenario.plan_visit(NOW + from_hours(8))
    visit_scenario.post_check_event(visit, "check-in", NOW)
    visit_scenario.post_check_event(visit, "check-out", NOW + from_minutes(1))
    assert list_review_flags(visit_scenario, visit) == ["early"]

    visit_scenario.post_decision(visit, None, "mistaken")
    assert (
        list_review_flags(visit_scenario, visit),
        visit_scenario.get_visit(visit)["stage"],
    ) == ([], "planned")
    clock.shift(from_hours(8))
    visit_scenario.post_check_event(visit, "check-in", get_utc_now())
    assert (
        list_review_flags(visit_scenario, visit),
        visit_scenario.get_visit(visit)["stage"],
    ) == ([], "under_way")


def test_a_miss_on_the_morning_that_a_resident_went_to_hospital_stays(visit_scenario):
    visit = visit_scenario.plan_visit(NOW - from_hours(3))
    set_status(visit_scenario, "hospital", "2026-03-11")

    assert list_review_flags(visit_scenario, visit) == ["missed"]


def test_coming_home_at_noon_does_not_flag_the_morning_visit_as_missed(visit_scenario):
    set_status(visit_scenario, "hospital", "2026-03-08")
    morning_visit, evening_visit = (
        visit_scenario.plan_visit(NOW - from_hours(3)),
        visit_scenario.plan_visit(NOW + from_hours(6)),
    )
    set_status(visit_scenario, "home", "2026-03-11")

    assert [
        visit_scenario.get_visit(visit)["stage"]
        for visit in (morning_visit, evening_visit)
    ] == [
        "cancelled",
        "planned",
    ]


def test_a_visit_that_was_decided_on_cannot_be_moved(visit_scenario):
    visit = visit_scenario.plan_visit()
    visit_scenario.post_decision(visit, None, "excused")

    visit_scenario.coordinator.patch(
        f"/visits/{visit}", {"starts_at": "2026-03-12T09:00"}, status=409
    )


def test_a_decline_that_arrives_after_a_decision_reopens_it(visit_scenario):
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT, marks={"sweeping": None})
    visit_scenario.post_decision(visit, "sweeping", "not_done")
    visit_scenario.mark_task(
        visit, "sweeping", "declined", at=VISIT_START + from_minutes(3)
    )

    assert visit_scenario.get_task_values(visit, "outcome") == [
        "confirmed",
        "in_review",
    ]


def test_whoever_was_there_with_no_signal_counts_after_a_reassignment(visit_scenario):
    visit, substitute = (
        visit_scenario.plan_visit(NOW - from_minutes(20)),
        visit_scenario.agency.add_caregiver("Sam Second"),
    )
    visit_scenario.coordinator.patch(
        f"/visits/{visit}", {"caregiver_ids": [substitute.id]}
    )
    visit_scenario.post_check_event(visit, "check-in", NOW - from_minutes(20))

    assert len(visit_scenario.get_visit(visit)["attendances"]) == 2
    visit_scenario.post_check_event(
        visit,
        "check-in",
        NOW,
        caregiver=visit_scenario.agency.add_caregiver("Tess Third"),
        status=404,
    )


def test_rolling_a_model_back_leaves_its_verdicts(clock, agency):
    visit_scenario = VisitScenario(agency)
    model = visit_scenario.add_pool_model()
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)
    agency.admin.post(f"/models/{model.id}/rollback")
    visit_scenario.wearable.send_samples(
        simulate_imu_samples([("other", 60)], VISIT_START + from_minutes(5))
    )
    agency.run_jobs()

    assert visit_scenario.get_task_values(visit, "verdict") == ["confirmed", "not_seen"]


def test_last_nights_visit_can_be_checked_in_to_after_midnight(visit_scenario, clock):
    visit = visit_scenario.plan_visit(NOW + from_hours(11.5))
    clock.shift(from_hours(12.1))
    visit_scenario.agency.run_jobs(JobKind.WATCH_VISITS)

    assert f'data-visit="{visit}"' in visit_scenario.caregiver.get_page("/my/visits")


def test_a_live_in_visit_can_run_a_little_over_its_day(visit_scenario):
    visit = visit_scenario.plan_visit(
        tasks=[], ends_at=(VISIT_START + from_hours(24)).isoformat()
    )
    visit_scenario.post_check_event(visit, "check-in", VISIT_START - from_minutes(2))
    visit_scenario.post_check_event(visit, "check-out", VISIT_START + from_hours(24))

    assert (
        list_review_flags(visit_scenario, visit),
        visit_scenario.get_visit(visit)["stage"],
    ) == ([], "over")


def test_a_colleague_who_never_came_excuses_nothing_and_blocks_approval(visit_scenario):
    second_caregiver, ends_at = (
        visit_scenario.agency.add_caregiver("Sam Second"),
        NOW + from_hours(1),
    )
    start = VISIT_START + from_hours(13)
    visit = visit_scenario.plan_visit(
        start,
        caregivers=[visit_scenario.caregiver, second_caregiver],
        ends_at=ends_at.isoformat(),
    )
    visit_scenario.post_check_event(visit, "check-in", start)
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(NO_SWEEPING_SCRIPT, start)
    )
    visit_scenario.mark_task(visit, "sweeping", "by_colleague", start)
    visit_scenario.post_check_event(visit, "check-out", start + from_minutes(5))
    visit_scenario.agency.run_jobs()
    assert visit_scenario.get_task_values(visit, "concern") == [None, "not_seen"]

    visit_scenario.caregiver.post(
        f"/visits/{visit}/disputes", {"task": "sweeping", "note": "Sam's job"}
    )
    assert second_caregiver.get(f"/visits/{visit}")["statements"] == []
    visit_scenario.post_decision(visit, "sweeping", "excused")
    visit_scenario.coordinator.post("/periods", YESTERDAY, status=409)


def test_importing_a_rota_again_while_a_resident_is_away_adds_nothing(visit_scenario):
    schedule_csv = "resident,caregiver,date,start,minutes\n"
    schedule_csv += "Ada Resident,Cara Giver,2026-03-20,9am,30"
    for _ in range(2):
        visit_scenario.coordinator.post(
            "/imports/schedule/upload?apply=true", content=schedule_csv
        )
        set_status(visit_scenario, "hospital", "2026-03-11")

    assert len(visit_scenario.coordinator.get("/visits")) == 1


def test_a_night_visit_ends_at_its_usual_hour_when_the_clocks_change(visit_scenario):
    visit_scenario.coordinator.post(
        "/plans", build_plan_body(visit_scenario, start_time="22:00", minutes=540)
    )

    [night_visit] = visit_scenario.coordinator.get(
        "/visits?first_day=2026-03-28&last_day=2026-03-28"
    )
    assert night_visit["ends_at"] == "2026-03-29T06:00:00Z"


@pytest.mark.parametrize(("ends_plan", "expected_count"), [(False, 1), (True, 0)])
def test_a_visit_moved_by_hand_lasts_as_long_as_its_plan(
    visit_scenario, clock, ends_plan, expected_count
):
    plan = visit_scenario.coordinator.post("/plans", build_plan_body(visit_scenario))[
        "id"
    ]
    moved_visit = visit_scenario.coordinator.get("/visits")[0]["id"]
    visit_scenario.coordinator.patch(
        f"/visits/{moved_visit}", {"starts_at": "2026-03-14T10:00"}
    )
    clock.shift(from_hours(24))
    visit_scenario.coordinator.put(
        f"/plans/{plan}", build_plan_body(visit_scenario, rrule="FREQ=WEEKLY;BYDAY=TU")
    )
    if ends_plan:
        visit_scenario.coordinator.post(f"/plans/{plan}/end")

    assert (
        len(
            visit_scenario.coordinator.get(
                "/visits?first_day=2026-03-14&last_day=2026-03-14"
            )
        )
        == expected_count
    )


def test_a_plan_moved_to_an_hour_that_has_passed_still_changes_who_goes_today(
    visit_scenario,
):
    plan, substitute = (
        visit_scenario.coordinator.post("/plans", build_plan_body(visit_scenario)),
        visit_scenario.agency.add_caregiver("Sam"),
    )
    visit_scenario.coordinator.put(
        f"/plans/{plan['id']}",
        build_plan_body(
            visit_scenario, start_time="09:00", caregiver_ids=[substitute.id]
        ),
    )

    assert substitute.get("/visits")[0]["starts_at"] == "2026-03-11T18:00:00Z"
