from datetime import timedelta
from uuid import UUID

from carelens.core.clock import get_utc_now
from carelens.core.levels import Level
from carelens.core.streams import Stream
from carelens_services.health.days.models import StoredResult
from carelens_services.organisation.alerts.kinds import AlertKind
from carelens_services.organisation.alerts.models import Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alert,
)


def add_monitored_resident(agency, name, **levels):
    """Add a resident with results at the given level for each stream in `levels`.

    A level of None adds a device with no result.
    """
    resident = agency.add_resident(name)
    for stream, level in levels.items():
        agency.add_device(stream, resident_id=resident)
        for age_days in (3, 1) if level else ():
            result = StoredResult(
                resident_id=UUID(resident),
                stream=Stream(stream),
                day=get_utc_now().date() - timedelta(days=age_days),
                level=Level(level),
                score=age_days,
                reasons=[f"{stream} is {level}"],
                details={},
            )
            with agency.open_scope() as scope:
                scope.add(result)
    return resident


def test_residents_are_ranked_by_priority_and_missing_data_is_never_normal(
    clock, agency
):
    add_monitored_resident(agency, "Usual", motion="normal", rooms="normal")
    add_monitored_resident(agency, "Half seen", motion="normal", rooms=None)
    add_monitored_resident(agency, "No device")
    add_monitored_resident(agency, "Watch", motion=None, rooms="watch")
    add_monitored_resident(agency, "One alert", motion="alert", rooms="normal")
    add_monitored_resident(agency, "Two flags", motion="watch", rooms="alert")
    away_resident = add_monitored_resident(agency, "Away", motion=None)
    agency.admin.post(
        f"/residents/{away_resident}/status", {"status": "away", "since": "2026-03-01"}
    )
    urgent_resident = add_monitored_resident(agency, "Urgent", rooms="normal")
    with agency.open_scope() as scope:
        times = {"started_at": get_utc_now(), "last_true_at": get_utc_now()}
        candidate = AlertCandidate(
            severity=Severity.URGENT, summary="Went out at night.", **times
        )
        reconcile_alert(scope, UUID(urgent_resident), AlertKind.NIGHT_EXIT, [candidate])
    agency.record_heartbeats()

    priorities = agency.clinician.get("/needs")

    assert [
        (priority["resident"]["name"], priority["level"]) for priority in priorities
    ] == [
        ("Urgent", "alert"),
        ("Two flags", "alert"),
        ("One alert", "alert"),
        ("Watch", "watch"),
        ("Half seen", "no_data"),
        ("Usual", "normal"),
        ("No device", "no_data"),
    ]
    assert [priority["sentence"] for priority in priorities[:2]] == [
        "Went out at night.",
        "Rooms is alert.",
    ]
    assert priorities[1]["trend"][-3:] == [3, None, 1]
    assert (priorities[1]["also"], priorities[3]["blind_spots"]) == (
        ["weakness"],
        ["weakness"],
    )

    [alert] = agency.clinician.get("/alerts")
    agency.clinician.post(f"/alerts/{alert['id']}/snooze", {"minutes": 60})
    levels = {
        priority["resident"]["name"]: priority["level"]
        for priority in agency.clinician.get("/needs")
    }
    assert levels["Urgent"] == "watch"


def test_a_coordinator_sees_no_clinical_result_or_note(clock, agency):
    resident = add_monitored_resident(agency, "Ada", motion="alert")
    agency.clinician.post(f"/residents/{resident}/notes", {"text": "Chest infection"})
    agency.coordinator.post(f"/residents/{resident}/notes", {"text": "New key safe"})

    def check_visibility(client):
        paths = [
            "/today",
            "/residents",
            f"/residents/{resident}",
            f"/api/v1/residents/{resident}/notes?format=csv",
        ]
        text = "".join(map(client.get_page, paths))
        return [
            phrase in text for phrase in ("is alert", "Chest infection", "New key safe")
        ]

    assert check_visibility(agency.clinician) == [True, True, True]
    assert check_visibility(agency.coordinator) == [False, False, True]
    agency.coordinator.get("/needs", status=403)


def test_the_handover_has_clinical_records_only_for_clinicians(clock, agency):
    path = f"/residents/{agency.add_resident()}"
    agency.clinician.post(f"{path}/weights", {"day": "2026-03-10", "weight_kg": 61.5})
    agency.coordinator.post(f"{path}/notes", {"text": "New key safe."})

    handover = agency.clinician.get(f"{path}/handover")
    coordinator_handover = agency.coordinator.get(f"{path}/handover")

    assert [event["text"] for event in handover["events"]] == [
        "61.5 kg",
        "New key safe.",
    ]
    assert [event["text"] for event in handover["recent_events"]] == ["61.5 kg"]
    assert [event["text"] for event in coordinator_handover["events"]] == [
        "New key safe."
    ]
