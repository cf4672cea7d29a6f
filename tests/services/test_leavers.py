from datetime import timedelta

import pytest

from carelens.core.clock import get_utc_now
from carelens_services.platform.jobs.kinds import JobKind
from tests.support.privacy import erase_person

PLAN = {"rrule": "FREQ=DAILY", "start_time": "18:00", "minutes": 30}


@pytest.mark.parametrize(
    ("method", "suffix", "body"),
    [("patch", "", {"disabled": True}), ("post", "/leaving", {})],
)
def test_a_leaver_gets_no_alert_even_as_the_contact(
    alert_scenario, inbox, method, suffix, body
):
    admin, nina = alert_scenario.admin, alert_scenario.nina
    alert_scenario.set_policy(contact_email="nina@elm.example", email_details=True)
    alert_scenario.report_finding()
    nina.post(f"{alert_scenario.path}/acknowledge")
    inbox.pop_messages()

    getattr(admin, method)(f"/users/{nina.user_id}{suffix}", body)

    nina.get("/residents", status=401)
    assert admin.get(f"/residents/{alert_scenario.ada}")["clinician_id"] is None
    assert admin.get("/alert-policy")["contact_email"] is None
    admin.put("/alert-policy", {"contact_email": "nina@elm.example"}, status=422)
    alert_scenario.advance_clock(0)
    assert inbox.pop_recipient_names() == ["omar"]
    for _ in range(2):
        alert_scenario.advance_clock(15)
    assert set(inbox.pop_recipient_names()) == {"admin", "omar"}


def test_residents_alerts_and_the_contact_duty_are_handed_over(alert_scenario, inbox):
    admin, nina, omar = alert_scenario.admin, alert_scenario.nina, alert_scenario.omar
    alert_scenario.set_policy(contact_email="nina@elm.example")
    alert_scenario.report_finding()
    nina.post(f"{alert_scenario.path}/acknowledge")
    path = f"/users/{nina.user_id}/leaving"

    admin.post(path, {"clinician_id": nina.user_id}, status=422)
    nina.get("/residents", status=200)
    result = admin.post(
        path, {"clinician_id": omar.user_id, "contact_id": omar.user_id}
    )

    previous = result["previous"]
    assert [row["name"] for row in previous["residents"]] == ["Ada Lovelace"]
    assert (len(previous["alert_ids"]), previous["is_contact"]) == (1, True)
    assert not any(result["remaining"].values())
    assert admin.get(alert_scenario.path)["owner"]["name"] == "Omar"
    assert admin.get("/alert-policy")["contact_email"] == "omar@elm.example"


def test_losing_the_clinician_role_releases_residents(alert_scenario):
    admin = alert_scenario.admin
    admin.patch(f"/users/{alert_scenario.nina.user_id}", {"roles": ["coordinator"]})
    assert admin.get(f"/residents/{alert_scenario.ada}")["clinician_id"] is None


def test_a_disabled_caregiver_has_left_everywhere(clock, agency):
    admin, cara, resident = agency.admin, agency.caregiver, agency.add_resident()
    phone = agency.add_device("imu", caregiver_id=cara.id)
    plan = PLAN | {"resident_id": resident, "caregiver_ids": [cara.id]}
    admin.post("/plans", plan)

    admin.patch(f"/users/{cara.user_id}", {"disabled": True})

    phone.send_samples({}, status=401)
    assert admin.get(f"/caregivers/{cara.id}")["left_at"]
    visits = admin.get("/visits")
    assert {(row["vacancy_count"], len(row["attendances"])) for row in visits} == {
        (1, 0)
    }
    assert f'value="{cara.id}"' not in admin.get_page("/devices")
    start = get_utc_now() + timedelta(days=1)
    visit = {"starts_at": str(start), "ends_at": str(start + timedelta(hours=1))}
    for path, body in (
        ("/plans", plan),
        ("/visits", plan | visit),
        (f"/devices/{phone.id}/assignments", {"caregiver_id": cara.id}),
    ):
        assert "Cara Giver has left" in admin.post(path, body, status=422)["detail"]
    agency.run_jobs(JobKind.SCHEDULE_VISITS)

    admin.patch(f"/users/{cara.user_id}", {"disabled": False})
    assert {row["vacancy_count"] for row in admin.get("/visits")} == {0}


def test_coordinators_are_told_of_an_erased_caregivers_visits(clock, site):
    plan = PLAN | {"resident_id": site.add_resident()}
    site.admin.post("/plans", plan | {"caregiver_ids": [site.caregiver.id]})

    erase_person(site, f"/caregivers/{site.caregiver.id}", "Cara Giver")

    assert "someone who has left" in site.coordinator.get_page("/today")
    assert "visits to cover" in site.coordinator.get_page("/caregivers")


def test_visits_plans_and_ticked_devices_go_to_the_successor(clock, agency):
    admin, cara, sam = (
        agency.admin,
        agency.caregiver,
        agency.add_caregiver("Sam Second"),
    )
    plan = PLAN | {"resident_id": agency.add_resident()}
    own_plan = admin.post("/plans", plan | {"caregiver_ids": [cara.id]})
    shared_plan = admin.post("/plans", plan | {"caregiver_ids": [cara.id, sam.id]})
    watch, phone = (
        agency.add_device("imu", caregiver_id=cara.id, placement="chest")
        for _ in range(2)
    )
    path = f"/caregivers/{cara.id}/leaving"
    successors = {"caregiver_id": sam.id, "device_ids": [watch.id]}

    agency.coordinator.post(path, successors, status=403)
    result = admin.post(path, successors)

    assert set(result["previous"]["plan_ids"]) == {own_plan["id"], shared_plan["id"]}
    assert result["remaining"]["plan_ids"] == [shared_plan["id"]]
    assert len(result["previous"]["visit_ids"]) > 50
    vacancy_counts = [row["vacancy_count"] for row in admin.get("/visits?limit=500")]
    assert vacancy_counts.count(0) == vacancy_counts.count(1) > 25
    phone.send_samples({}, status=401)
    watch.send_samples({}, status=200)
    assignments = admin.get(f"/devices/{watch.id}")["assignments"]
    assert [(row["caregiver_id"], row["placement"]) for row in assignments] == [
        (cara.id, "chest"),
        (sam.id, "chest"),
    ]
    third = agency.add_caregiver("Tess Third")
    result = agency.coordinator.post(path, {"caregiver_id": third.id})
    assert not any(result["remaining"].values())


def test_renewed_consent_does_not_return_a_retired_device(clock, agency):
    admin, resident = agency.admin, agency.add_resident()
    camera = agency.add_device("motion", resident_id=resident)
    consent_path = f"/residents/{resident}/consent"
    admin.post(consent_path, {"given": False, "basis": "spoken"})

    admin.patch(f"/devices/{camera.id}", {"retired": True, "name": "Old camera"})
    admin.post(consent_path, {"given": True, "basis": "spoken"})

    camera.send_samples({}, status=401)
    admin.post(f"/devices/{camera.id}/key", status=409)
    [device] = admin.get("/devices?retired=true")
    assert (admin.get("/devices"), device["name"]) == ([], "Old camera")
    assert device["assignments"][-1]["resident_id"] is None
