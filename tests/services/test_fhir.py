import html
import json
import re
from collections import Counter
from datetime import timedelta
from operator import itemgetter

import httpx
import pytest
from fhirclient.models.bundle import Bundle

from carelens_services.organisation.accounts.service import get_organisation
from carelens_services.reporting.fhir import service
from harness.agency import open_agency
from harness.mobility import AssessmentScenario
from harness.motion import (
    VERY_WEAK_EFFECTS,
    WeaknessScenario,
    get_day,
    simulate_motion_log,
)
from harness.visits import NO_SWEEPING_SCRIPT, NOW, VISIT_START


def export_resources(client, name, **query):
    """Return a bundle's resources after validating it against FHIR R4 4.0.1.

    Also check what the library does not: unique URLs, references and empty values.
    """
    bundle = client.get(f"/fhir/{name}", params=query)
    Bundle(bundle, strict=True)
    text, entries = json.dumps(bundle), bundle.get("entry", [])
    urls = [entry["fullUrl"] for entry in entries]
    assert len(set(urls)) == len(urls)
    assert set(re.findall(r'"reference": "([^"]*)"', text)) <= set(urls)
    assert not re.search(r': (null|""|\[\]|{})', text)
    return [entry["resource"] for entry in entries]


def filter_resources(resource_type, resources):
    return [
        resource for resource in resources if resource["resourceType"] == resource_type
    ]


def get_code(concept):
    return concept["coding"][0]["code"]


def test_visits_become_encounters_and_no_task_fails_until_decided(visit_scenario):
    visit = visit_scenario.attend_visit(NO_SWEEPING_SCRIPT)
    visit_scenario.plan_visit(VISIT_START + timedelta(hours=3), tasks=[])
    visit_scenario.plan_visit(NOW + timedelta(hours=3), tasks=[])
    resources_before = export_resources(visit_scenario.coordinator, "visits")
    visit_scenario.post_decision(visit, "sweeping", "not_done")
    resources_after = export_resources(visit_scenario.coordinator, "visits")

    kinds = Counter(resource["resourceType"] for resource in resources_before)
    assert kinds == {"Patient": 1, "Practitioner": 1, "Encounter": 3, "Task": 2}
    attended_encounter, *_ = encounters = filter_resources(
        "Encounter", resources_before
    )
    assert [resource["status"] for resource in encounters] == [
        "finished",
        "unknown",
        "planned",
    ]
    assert attended_encounter["class"]["code"] == "HH"
    assert attended_encounter["period"]["end"] == "2026-03-10T09:05:00Z"
    assert [
        resource["status"] for resource in filter_resources("Task", resources_before)
    ] == ["completed", "on-hold"]
    assert [
        resource["status"] for resource in filter_resources("Task", resources_after)
    ] == ["completed", "failed"]
    assert [resource["id"] for resource in resources_before] == [
        resource["id"] for resource in resources_after
    ]
    assert (
        export_resources(visit_scenario.coordinator, "visits", last_day="2026-03-09")
        == []
    )
    assert export_resources(visit_scenario.agency.outsider, "visits") == []


def test_ratings_and_tests_are_observations_with_standard_codes(agency):
    assessment_scenario = AssessmentScenario(agency)
    ada = agency.add_resident(clinician_id=agency.clinician.user_id)
    assessment_scenario.add_rating(agency.add_resident("Someone Else"), 0)
    assessment_scenario.add_rating(ada, 2, rater="patient")
    assessment_scenario.add_rating(ada, 4, age_days=40)
    assessment_scenario.add_record(ada, "weights", weight_kg=61.5)
    measures = assessment_scenario.get_assessment(
        assessment_scenario.add_assessment(ada, 0.3, age_days=1)
    )["measured"]["measures"]
    assessment_scenario.get_assessment(
        assessment_scenario.add_assessment(
            ada, 0.3, task="walk", completion="stopped_early"
        )
    )

    resources = export_resources(agency.clinician, "health", resident_id=ada)

    rating, weight, timed_test, stopped_test = filter_resources(
        "Observation", resources
    )
    codes = [get_code(resource["code"]) for resource in (rating, weight, timed_test)]
    assert codes == ["89247-1", "29463-7", "89423-8"]
    assert get_code(rating["valueCodeableConcept"]) == "LA9624-3"
    assert rating["performer"] == [rating["subject"]]
    assert weight["valueQuantity"]["value"] == 61.5
    assert timed_test["valueQuantity"]["value"] == round(measures["duration_s"], 2)
    assert "valueQuantity" not in stopped_test
    assert (
        len(filter_resources("Patient", resources))
        == len(filter_resources("Practitioner", resources))
        == 1
    )
    assert "meta" not in rating


def test_what_a_model_says_is_a_risk_assessment(tmp_path, sqlite_url, time_machine):
    with open_agency(tmp_path, sqlite_url) as agency:
        ada = WeaknessScenario(agency, time_machine)
        log = simulate_motion_log(
            [*range(15), 16, 17], dict.fromkeys([16, 17], VERY_WEAK_EFFECTS)
        )
        ada.move_to_day(18).send_samples(log)
        levels = {
            day_result["day"]: day_result["level"] for day_result in ada.list_days(18)
        }
        rated_resident = AssessmentScenario(agency).add_rated_residents()[1]
        daily_resources = export_resources(
            agency.clinician, "health", resident_id=ada.id
        )
        mobility_resources = export_resources(
            agency.clinician, "health", resident_id=rated_resident
        )

    assert {
        resource["occurrenceDateTime"]: get_code(
            resource["prediction"][0]["qualitativeRisk"]
        )
        for resource in filter_resources("RiskAssessment", daily_resources)
    } == {str(get_day(n)): levels[str(get_day(n))] for n in (14, 16, 17)}
    [estimate] = filter_resources("RiskAssessment", mobility_resources)
    probabilities = [
        prediction["probabilityDecimal"] for prediction in estimate["prediction"]
    ]
    assert sum(probabilities) == pytest.approx(100, abs=0.2)
    assert len(estimate["basis"]) == 1


def test_simulated_data_is_marked_on_every_resource(agency):
    agency.add_resident()
    with agency.open_scope() as scope:
        get_organisation(scope).simulated = True

    bundle = agency.admin.get("/fhir/health")

    for resource in (bundle, bundle["entry"][0]["resource"]):
        assert resource["meta"]["security"][0]["code"] == "HTEST"


def test_each_role_gets_only_its_own_bundle_within_limits(agency, monkeypatch):
    ada = agency.add_resident()
    AssessmentScenario(agency).add_rating(ada, 1)
    agency.coordinator.get("/fhir/health", status=403)
    agency.clinician.get("/fhir/visits", status=403)
    for name in ("health", "visits"):
        agency.caregiver.get(f"/fhir/{name}", status=403)
        agency.outsider.get(f"/fhir/{name}?resident_id={ada}", status=404)
    assert export_resources(agency.outsider, "health") == []
    agency.admin.get("/fhir/health?first_day=2199-01-01", status=422)
    monkeypatch.setattr(service, "MAX_ROWS", 0)
    agency.admin.get("/fhir/health", status=413)


def test_the_exports_page_links_every_list_that_the_role_may_read(agency):
    list_paths = [
        path
        for path, methods in agency.app.openapi()["paths"].items()
        if "{" not in path
        and "format"
        in [p["name"] for p in methods.get("get", {}).get("parameters", [])]
    ]
    for client in (agency.coordinator, agency.clinician, agency.admin):
        headers = {"Authorization": f"Bearer {client.token}"}
        links = re.findall(r'href="(/api/[^"]*)"', client.get_page("/exports"))
        readable_paths = {
            p for p in list_paths if agency.http.get(p, headers=headers).is_success
        }

        assert readable_paths <= {link.partition("?")[0] for link in links}
        for link in links:
            response = agency.http.get(html.unescape(link), headers=headers)
            assert response.headers["content-type"].startswith("text/csv"), link


def test_pages_hold_every_record_once_and_a_large_export_is_never_cut_short(
    visit_scenario, monkeypatch
):
    agency = visit_scenario.agency
    for hours in (0, 1, 2):
        visit_scenario.plan_visit(VISIT_START + timedelta(hours=hours))
        AssessmentScenario(agency).add_rating(agency.add_resident("Namesake"), hours)
    for name, resource_type in (("visits", "Encounter"), ("health", "Observation")):
        expected = filter_resources(resource_type, export_resources(agency.admin, name))
        with monkeypatch.context() as patch:
            patch.setattr(service, "MAX_ROWS", 2)
            assert "_count" in agency.admin.get(f"/fhir/{name}", status=413)["detail"]
            pages, query = [], {"_count": 2}
            while query:
                pages.append(export_resources(agency.admin, name, **query))
                links = agency.admin.get(f"/fhir/{name}", params=query).get("link")
                query = links and dict(httpx.URL(links[0]["url"]).params)
        paged = [row for page in pages for row in filter_resources(resource_type, page)]
        assert (len(pages), len(expected)) == (2, 3)
        assert sorted(paged, key=itemgetter("id")) == sorted(
            expected, key=itemgetter("id")
        )
