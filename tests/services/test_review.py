import csv
import io
from collections import Counter
from uuid import UUID

import pytest
from sqlalchemy import select

from carelens_services.care.review.completion import summarise_outcomes
from carelens_services.care.visits.models import Visit
from carelens_services.care.visits.states import TaskOutcome
from carelens_services.platform.jobs.kinds import JobKind
from carelens_services.telemetry.labels.models import Label
from harness.visits import (
    BOTH_TASKS_SCRIPT,
    NO_SWEEPING_SCRIPT,
    NOW,
    VISIT_START,
    YESTERDAY,
    from_minutes,
    simulate_imu_samples,
)


def get_completion_counts(visit_scenario, group_by):
    rows = visit_scenario.coordinator.get(
        "/reports/completion", params=YESTERDAY | {"by": group_by}
    )
    return {row["name"]: (row["completed"], row["failed"]) for row in rows}


def export_visit_rows(visit_scenario):
    text = visit_scenario.coordinator.get("/reports/visits.csv", params=YESTERDAY)
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def test_only_a_decision_makes_a_failure(visit_scenario):
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)
    visit_scenario.attend_visit(None, VISIT_START + from_minutes(60))
    visit_scenario.attend_visit(
        NO_SWEEPING_SCRIPT,
        VISIT_START + from_minutes(120),
        marks={"sweeping": "declined"},
    )
    assert get_completion_counts(visit_scenario, "caregiver") == {"Cara Giver": (2, 0)}
    assert visit_scenario.list_review_ids() == [visit]

    visit_scenario.post_decision(visit, "sweeping", "not_done")

    assert visit_scenario.list_review_ids() == []
    assert get_completion_counts(visit_scenario, "caregiver") == {"Cara Giver": (2, 1)}
    assert get_completion_counts(visit_scenario, "resident") == {"Ada Resident": (2, 1)}
    assert get_completion_counts(visit_scenario, "task") == {
        "Feeding": (2, 0),
        "Sweeping the floor": (0, 1),
    }
    assert get_completion_counts(visit_scenario, "week") == {"2026-03-09": (2, 1)}


def test_declining_after_seeing_the_verdict_does_not_lift_it_from_review(
    visit_scenario,
):
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)
    visit_scenario.mark_task(visit, "sweeping", "declined", at=None)
    assert visit_scenario.list_review_ids() == [visit]


def test_a_decline_tapped_with_no_signal_counts_when_it_arrives(visit_scenario):
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)
    visit_scenario.mark_task(
        visit, "sweeping", "declined", at=VISIT_START + from_minutes(3)
    )
    visit_scenario.mark_task(
        visit, "sweeping", "done", at=VISIT_START + from_minutes(2)
    )

    assert visit_scenario.get_task_values(visit, "outcome") == ["confirmed", "declined"]


def test_history_keeps_every_decision_and_cannot_be_edited(visit_scenario):
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)
    visit_scenario.post_decision(visit, "sweeping", "not_done")
    visit_scenario.caregiver.post(
        f"/visits/{visit}/disputes", {"task": "sweeping", "note": "I did."}
    )
    assert visit_scenario.list_review_ids() == [visit]
    assert get_completion_counts(visit_scenario, "task")["Sweeping the floor"] == (0, 0)
    visit_scenario.post_decision(
        visit, "sweeping", "done", reason="resident_or_family_confirmed"
    )

    review_entries = visit_scenario.get_visit(visit)["statements"]
    assert [entry["ruling"] for entry in review_entries] == ["not_done", None, "done"]
    assert {entry["audit_id"] for entry in review_entries} == {
        visit_scenario.get_visit(visit)["audit_id"]
    }
    with (
        pytest.raises(TypeError, match="never changed"),
        visit_scenario.agency.open_scope() as scope,
    ):
        scope.get(Visit, UUID(visit)).statements[0].note = "Rewritten"


def test_a_decision_on_a_result_that_has_changed_is_refused(visit_scenario):
    visit = visit_scenario.attend_visit(None)
    stale_audit_id = visit_scenario.get_visit(visit)["audit_id"]
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(BOTH_TASKS_SCRIPT, VISIT_START)
    )
    visit_scenario.agency.run_jobs()

    visit_scenario.post_decision(
        visit, "sweeping", "not_done", status=409, audit_id=stale_audit_id
    )


def test_late_data_that_changes_a_decided_verdict_returns_it_to_review(visit_scenario):
    visit = visit_scenario.attend_visit(None)
    visit_scenario.post_decision(visit, "sweeping", "not_done")
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(BOTH_TASKS_SCRIPT, VISIT_START)
    )
    visit_scenario.agency.run_jobs()

    assert visit_scenario.get_task_values(visit, "concern") == [None, "changed"]
    assert get_completion_counts(visit_scenario, "caregiver") == {"Cara Giver": (1, 0)}


def test_bulk_acceptance_takes_only_ticked_tasks_that_sensors_could_not_see(
    visit_scenario,
):
    no_data_visit = visit_scenario.attend_visit(None, marks={"feeding": None})
    skipped_task_visit = visit_scenario.attend_visit(
        NO_SWEEPING_SCRIPT, VISIT_START + from_minutes(60)
    )

    response = visit_scenario.coordinator.post(
        "/review/accept", {"visit_ids": [no_data_visit, skipped_task_visit]}
    )

    assert response == {"accepted": 1}
    assert visit_scenario.get_task_values(no_data_visit, "outcome") == [
        "no_data",
        "done",
    ]
    assert (
        visit_scenario.list_review_ids(),
        visit_scenario.list_review_ids("lower"),
    ) == ([skipped_task_visit], [])


def test_the_clock_alone_makes_a_visit_overdue_and_then_missed(visit_scenario, clock):
    visit = visit_scenario.plan_visit(NOW)
    for elapsed_min, stage, expected_ids in [
        (16, "overdue", []),
        (15, "over", [visit]),
    ]:
        clock.shift(from_minutes(elapsed_min))
        visit_scenario.agency.run_jobs(JobKind.WATCH_VISITS)
        assert (
            visit_scenario.get_visit(visit)["stage"],
            visit_scenario.list_review_ids(),
        ) == (stage, expected_ids)

    assert visit_scenario.get_task_values(visit, "outcome") == ["in_review"] * 2
    assert [alert["page"] for alert in visit_scenario.coordinator.get("/alerts")] == [
        f"/visits/{visit}"
    ]
    visit_scenario.post_decision(visit, None, "missed", reason="no_explanation")
    visit_scenario.agency.run_jobs(JobKind.WATCH_VISITS)
    assert visit_scenario.coordinator.get("/alerts") == []
    assert visit_scenario.get_task_values(visit, "outcome") == ["not_done"] * 2


def test_a_check_in_that_arrives_after_the_visit_was_ruled_missed_reopens_it(
    visit_scenario,
):
    visit = visit_scenario.plan_visit()
    visit_scenario.post_decision(visit, None, "missed")
    visit_scenario.post_check_event(visit, "check-in", VISIT_START + from_minutes(20))
    visit_scenario.post_check_event(visit, "check-out", VISIT_START + from_minutes(25))
    visit_scenario.agency.run_jobs()

    assert visit_scenario.get_visit(visit)["attendances"][0]["concerns"] == [
        "late",
        "changed",
    ]
    assert get_completion_counts(visit_scenario, "caregiver") == {"Cara Giver": (0, 0)}


def test_a_decision_supplies_missing_times_and_the_visit_is_audited(visit_scenario):
    visit = visit_scenario.plan_visit()
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(BOTH_TASKS_SCRIPT, VISIT_START)
    )
    assert (
        "checked_in_at"
        in visit_scenario.post_decision(visit, None, "attended", status=422)["detail"]
    )
    times = {"checked_in_at": "2026-03-10T09:00", "checked_out_at": "2026-03-10T09:05"}
    visit_scenario.post_decision(
        visit, None, "attended", reason="forgot_to_tap", **times
    )
    visit_scenario.agency.run_jobs()

    assert visit_scenario.get_task_values(visit, "outcome") == [
        "confirmed",
        "confirmed",
    ]
    [row] = export_visit_rows(visit_scenario)
    assert (row["times_from"], row["reason_codes"]) == ("coordinator", "forgot_to_tap")


def test_a_marked_interval_becomes_a_training_label(visit_scenario):
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)
    interval = {
        "stretch_starts_at": "2026-03-10T09:03",
        "stretch_ends_at": "2026-03-10T09:09",
    }
    visit_scenario.post_decision(visit, "sweeping", "done", status=422, **interval)
    interval["stretch_ends_at"] = "2026-03-10T09:04"
    visit_scenario.post_decision(visit, "sweeping", "done", **interval)

    with visit_scenario.agency.open_scope() as scope:
        [label] = scope.all(select(Label))
    assert (label.value, label.source) == ("sweeping", "review")
    assert label.end_us - label.start_us == 60_000_000


def test_approval_waits_for_review_then_locks_until_reopened_with_a_reason(
    visit_scenario,
):
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)
    assert (
        "1 of these 1"
        in visit_scenario.coordinator.post("/periods", YESTERDAY, status=409)["detail"]
    )
    visit_scenario.post_decision(visit, "sweeping", "not_done")
    period = visit_scenario.coordinator.post("/periods", YESTERDAY)["id"]

    visit_scenario.coordinator.post("/periods", YESTERDAY, status=409)
    visit_scenario.post_decision(visit, "sweeping", "done", status=409)
    visit_scenario.mark_task(visit, "feeding", "declined", at=None, status=409)
    visit_scenario.coordinator.post(f"/visits/{visit}/rescore", status=409)
    with pytest.raises(AssertionError, match="approved period"):
        visit_scenario.plan_visit(VISIT_START + from_minutes(60))
    visit_scenario.coordinator.post(
        f"/periods/{period}/reopen", {"reason": " "}, status=422
    )
    visit_scenario.coordinator.post(
        f"/periods/{period}/reopen", {"reason": "Payroll query"}
    )

    visit_scenario.post_decision(visit, "sweeping", "done")
    assert (
        visit_scenario.coordinator.get("/periods")[0]["reopening_reason"]
        == "Payroll query"
    )


def test_what_was_approved_stands_until_a_coordinator_amends_it(visit_scenario):
    visit = visit_scenario.attend_visit(None)
    visit_scenario.coordinator.post("/review/accept", {"visit_ids": [visit]})
    visit_scenario.coordinator.post("/periods", YESTERDAY)
    approved_rows = export_visit_rows(visit_scenario)
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(NO_SWEEPING_SCRIPT, VISIT_START)
    )
    visit_scenario.agency.run_jobs()

    assert visit_scenario.list_review_ids() == [visit]
    assert export_visit_rows(visit_scenario) == approved_rows

    visit_scenario.post_decision(visit, "feeding", "done")
    visit_scenario.post_decision(visit, "sweeping", "not_done")
    [row] = export_visit_rows(visit_scenario)
    assert visit_scenario.list_review_ids() == []
    assert (row["amended"], row["failed"]) == ("yes", "Sweeping the floor (not_done)")


def test_the_export_has_the_six_fields_and_runs_no_formula(visit_scenario):
    visit_scenario.agency.admin.patch(
        f"/residents/{visit_scenario.resident_id}", {"name": "=1+1"}
    )
    visit_scenario.attend_visit(BOTH_TASKS_SCRIPT)
    visit_scenario.coordinator.post(
        f"/visits/{visit_scenario.plan_visit(VISIT_START + from_minutes(60))}"
        "/cancellation",
        {"note": "Out"},
    )

    [row] = export_visit_rows(visit_scenario)
    assert list(row.values())[:7] == [
        "Feeding; Sweeping the floor",
        "'=1+1",
        "2026-03-10",
        "1 Elm Row",
        "Cara Giver",
        "2026-03-10T09:00:00+00:00",
        "2026-03-10T09:05:00+00:00",
    ]


def test_nobody_decides_on_their_own_visit(visit_scenario):
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)
    roles = {"roles": ["caregiver", "coordinator"]}
    visit_scenario.agency.admin.patch(
        f"/users/{visit_scenario.caregiver.user_id}", roles
    )
    visit_scenario.coordinator = visit_scenario.caregiver

    visit_scenario.post_decision(visit, "sweeping", "done", status=403)


def test_a_reports_outcomes_keep_their_order_whichever_task_came_first():
    counts = Counter([TaskOutcome.SELF_REPORTED, TaskOutcome.CONFIRMED])

    assert list(summarise_outcomes("", "", counts).outcomes) == [
        "confirmed",
        "self_reported",
    ]
