"""Identifiers, actual times and large files from a rostering system."""

import csv
import json
from datetime import timedelta

import pytest

from carelens.core.clock import get_utc_now
from carelens_services.care.imports import visit_sync
from carelens_services.platform.jobs.kinds import JobKind
from harness.agency import ApiClient
from harness.visits import (
    NO_SWEEPING_SCRIPT,
    VISIT_START,
    YESTERDAY,
    simulate_imu_samples,
)

DAY = VISIT_START.date()
START = VISIT_START.replace(tzinfo=None)
END = START + timedelta(minutes=25)
VISIT_ROW = {
    "visit_id": "V1",
    "resident_id": "R1",
    "caregiver_id": "C1",
    "date": str(DAY),
    "start": f"{START:%H:%M}",
    "minutes": 30,
    "tasks": "Feeding 1; Sweeping 1",
}
ATTENDANCE = {"visit": "V1", "checked_in_at": str(START), "checked_out_at": str(END)}


@pytest.fixture
def roster(visit_scenario, agency):
    """A client with a roster token, after it has sent two people and one visit."""
    token = agency.coordinator.post("/tokens", {"name": "Rota", "is_roster_only": True})
    client = ApiClient(agency.http, token["token"])
    people = [
        {
            "id": "R1",
            "name": "Ada Resident",
            "role": "client",
            "DOB": "03/04/1941",
            "Medicaid ID": "007",
        },
        {"id": "C1", "name": "Cara Giver", "role": "carer"},
    ]
    assert send_rows(client, "people", *people) == ["changed", "exists"]
    assert send_rows(client, "schedule", VISIT_ROW) == ["added"]
    return client


def send_rows(client, kind, *rows, **options):
    report = client.post(f"/imports/{kind}?apply=true", {"rows": rows}, **options)
    return [row["effect"] for row in report.get("rows", [])]


def get_visit(agency):
    agency.run_jobs(JobKind.WATCH_VISITS)
    [visit] = agency.coordinator.get("/visits")
    return visit


def test_actual_times_and_ticks_are_audited_and_exported_with_their_source(
    roster, visit_scenario, agency
):
    assert get_visit(agency)["review"] == "queue"
    visit_scenario.wearable.send_samples(
        simulate_imu_samples(NO_SWEEPING_SCRIPT, VISIT_START)
    )
    body = ATTENDANCE | {"tasks": {"Feeding": "done", "sweeping": "not_needed"}}

    assert roster.put("/imports/attendance", body) == "changed"
    assert roster.put("/imports/attendance", body) == "exists"

    visit = get_visit(agency)
    assert (visit["external_id"], visit["review"]) == ("V1", "none")
    assert [(task["outcome"], task["is_from_roster"]) for task in visit["tasks"]] == [
        ("confirmed", True),
        ("not_needed", True),
    ]
    assert "times from the rostering system" in agency.coordinator.get_page(
        f"/visits/{visit['id']}"
    )
    export = agency.coordinator.get("/reports/visits.csv", params=YESTERDAY)
    [row] = csv.DictReader(export.lstrip("\ufeff").splitlines())
    assert (
        row
        | {
            "times_from": "rostering_system",
            "visit_external_id": "V1",
            "recipient_external_id": "R1",
            "provider_external_id": "C1",
            "recipient_date_of_birth": "1941-04-03",
            "recipient_member_id": "007",
        }
        == row
    )
    bundle = json.dumps(agency.coordinator.get("/fhir/visits", params=YESTERDAY))
    assert all(
        f'"{value}"' in bundle for value in ("V1", "R1", "C1", "007", "1941-04-03")
    )


def test_a_file_corrects_its_own_times_but_not_a_persons(roster, agency):
    row = VISIT_ROW | {
        "Clock In": f"{START:%H:%M}",
        "Clock Out": f"{END:%H:%M}",
        "tasks_done": "Feeding",
    }
    later_row = row | {"Clock Out": f"{END + timedelta(minutes=3):%d/%m/%Y %H:%M}"}

    assert [
        send_rows(roster, "schedule", sent)[0] for sent in (row, row, later_row)
    ] == ["changed", "exists", "changed"]
    [attendance] = (visit := get_visit(agency))["attendances"]
    assert attendance["checked_out_at"].startswith(
        (END + timedelta(minutes=3)).isoformat()
    )

    decision = {
        "ruling": "attended",
        "reason": "no_phone",
        "checked_out_at": str(END + timedelta(minutes=5)),
    }
    agency.coordinator.post(
        f"/visits/{visit['id']}/caregivers/{agency.caregiver.id}/decisions", decision
    )
    assert send_rows(roster, "schedule", row) == ["conflict"]
    roster.put("/imports/attendance", ATTENDANCE, status=409)


def test_cover_is_assigned_and_bad_reports_change_nothing(roster, agency):
    send_rows(roster, "people", {"id": "C2", "name": "Dee Cover", "role": "carer"})
    for change, status in (
        ({"visit": "V9"}, 404),
        ({"caregiver": "C9"}, 404),
        ({"caregiver": "C2", "tasks": {"medication": "done"}}, 422),
        ({"checked_out_at": str(START - timedelta(hours=1))}, 422),
    ):
        roster.put("/imports/attendance", ATTENDANCE | change, status=status)
    assert [
        (a["caregiver"]["name"], a["checked_in_at"])
        for a in get_visit(agency)["attendances"]
    ] == [("Cara Giver", None)]

    roster.put("/imports/attendance", ATTENDANCE | {"caregiver": "C2"})

    assert [a["caregiver"]["name"] for a in get_visit(agency)["attendances"]] == [
        "Dee Cover"
    ]


def test_a_roster_token_can_do_nothing_else(roster, agency):
    for path in ("/visits", "/residents", "/reports/visits.csv", "/tokens"):
        roster.get(path, status=401)
    roster.post("/tokens", {"name": "Wider"}, status=401)
    token = agency.caregiver.post("/tokens", {"name": "Mine", "is_roster_only": True})[
        "token"
    ]

    ApiClient(agency.http, token).put("/imports/attendance", ATTENDANCE, status=403)


def test_no_check_in_raises_no_alert_if_times_come_afterwards(
    visit_scenario, agency, clock
):
    visit_scenario.plan_visit(get_utc_now() - timedelta(minutes=20))
    for is_expected, alert_count in ((True, 1), (False, 0)):
        agency.coordinator.patch(
            "/visit-policy", {"expects_live_check_ins": is_expected}
        )
        agency.run_jobs(JobKind.WATCH_VISITS)
        assert len(agency.coordinator.get("/alerts")) == alert_count


def test_an_external_id_is_unique_and_can_be_cleared(agency):
    for path, body in (
        ("/residents", {}),
        ("/caregivers", {}),
        ("/devices", {"stream": "imu"}),
    ):
        body |= {"name": "First", "external_id": "X1"}
        id = agency.admin.post(path, body)["id"]
        assert "First" in agency.admin.post(path, body, status=422)["detail"]
        assert (
            agency.admin.patch(f"{path}/{id}", {"name": "Renamed"})["external_id"]
            == "X1"
        )
        assert (
            agency.admin.patch(f"{path}/{id}", {"external_id": ""})["external_id"]
            is None
        )


def test_a_large_file_reports_progress_and_is_whole_or_nothing(
    roster, agency, clock, monkeypatch
):
    monkeypatch.setattr(visit_sync, "_BATCH_ROW_COUNT", 10)
    send_rows(roster, "people", {"id": "R2", "name": "Bo", "role": "client"})
    lines = ["visit_id,resident_id,caregiver_id,date,start,minutes,tasks"] + [
        f"N{n},R{1 + n % 2},C1,{DAY + timedelta(days=5 + n)},09:00,30,Feeding 5"
        for n in range(30)
    ]

    def upload(*file_lines):
        text = roster.post(
            "/imports/schedule/upload?apply=true&progress=true",
            content="\n".join(file_lines),
        )
        return list(map(json.loads, text.splitlines()))

    assert "line 32" in upload(*lines, "N99,R9,C1,2026-06-01,09:00,30,")[-1]["detail"]
    assert len(agency.coordinator.get("/visits")) == 1

    *steps, _ = upload(*lines)
    assert [step["progress"] for step in steps] == [0, 0.75, 1]
    lines[1] = lines[1].replace("09:00", "14:00")
    effects = [row["effect"] for row in upload(*lines)[-1]["report"]["rows"]]
    assert effects == ["changed"] + ["exists"] * 29

    clock.shift(timedelta(days=6))
    agency.run_jobs(JobKind.WATCH_VISITS)
    stages = {
        visit["external_id"]: (visit["stage"], visit["review"])
        for visit in agency.coordinator.get("/visits")
    }
    assert (stages["N1"], stages["N9"]) == (("over", "queue"), ("planned", "none"))
