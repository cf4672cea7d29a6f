import re

import pytest
from playwright.sync_api import expect

from carelens.engines.mobility.simulation import simulate_recording
from carelens.engines.mobility.tasks import MobilityTask
from carelens.formats.samples_csv import encode_samples_csv
from harness.mobility import AssessmentScenario
from tests.support.browser import PHONE_OPTIONS


@pytest.fixture
def assessment_scenario(site):
    return AssessmentScenario(site)


def test_a_clinician_uploads_a_recording_and_replays_it(
    site, assessment_scenario, open_page, tmp_path
):
    ada, file = site.add_resident("<b>Ann</b>"), tmp_path / "tug.csv"
    assessment_scenario.add_assessment(ada, 0.1, age_days=30)
    recording = simulate_recording(MobilityTask.TUG, frailty=0.7, seed=0)
    file.write_bytes(encode_samples_csv(recording.samples))
    page = open_page(site.clinician, f"/residents/{ada}/mobility")
    page.get_by_text("Upload a recording").click()
    page.get_by_label("Kinect file").set_input_files(file)
    page.locator("#upload [name=task]").select_option("tug")
    page.get_by_role("button", name="Upload and measure").click()
    expect(page.get_by_role("status")).to_contain_text("Measuring")
    site.run_jobs()
    expect(page.locator(".answer")).to_contain_text("slower than the usual")
    expect(page.locator("h1")).to_have_text("Timed up and go: <b>Ann</b>")
    expect(page.get_by_role("row", name="Total time")).to_contain_text("Worse")
    expect(page.get_by_role("row", name="Rise height")).to_contain_text("Within noise")
    expect(page.locator("#estimate")).to_contain_text("No grade yet: 0 rated visits")
    page.get_by_role("button", name="Turn", exact=True).click()
    expect(page.locator("output")).to_contain_text("Turn")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("output")).to_contain_text("Return")


def test_an_operator_assigns_a_waiting_recording_on_a_phone(
    site, assessment_scenario, open_page
):
    site.add_resident("Ada")
    id = assessment_scenario.add_assessment(None, 0.1, declared_task="")
    page = open_page(site.clinician, "/assessments", **PHONE_OPTIONS)
    waiting_section = page.locator("#waiting")
    waiting_section.get_by_label("Resident").select_option(label="Ada")
    waiting_section.get_by_label("Task").select_option("tug")
    waiting_section.get_by_role("button", name="Assign").click()
    expect(waiting_section).to_have_count(0)
    assert assessment_scenario.get_assessment(id)["state"] == "done"
    page.goto(f"/assessments/{id}")
    page.get_by_role("button", name="Discard").click()
    expect(page.locator(".answer")).to_contain_text("Discarded")


def test_estimates_show_everywhere_but_on_the_rating_form(
    site, assessment_scenario, open_page
):
    ada = assessment_scenario.add_rated_residents()[0]
    assert "Estimate: ECOG 1 or worse" in site.clinician.get_page("/residents")
    assert "ECOG" not in site.coordinator.get_page("/residents")
    page = open_page(site.clinician, f"/residents/{ada}/mobility")
    expect(page.locator("#estimate .figure")).to_have_text("ECOG 1 or worse")
    expect(page.locator("#estimate")).to_contain_text(re.compile(r"of\s+8 residents"))
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    page.get_by_role("link", name="Ratings, weight and therapy").click()
    expect(page.locator("h2").first).to_have_text("ECOG rating")
    assert not re.search("or worse|[Ee]stimate", page.content())
    page.get_by_label("Limited self-care").check()
    page.get_by_role("button", name="Save rating").click()
    expect(page.locator("#ratings li").first).to_contain_text(
        "ECOG 3, by the physician"
    )
    page.get_by_label("Reason").fill("<i>Fall</i>")
    page.get_by_role("button", name="Save hospital visit").click()
    expect(page.locator("#hospital-visits li")).to_contain_text(
        "Unplanned: <i>Fall</i>"
    )
    untrained_task_id = assessment_scenario.get_assessment(
        assessment_scenario.add_assessment(ada, 0.6, task="tug")
    )["id"]
    assert "No estimate for this" in site.clinician.get_page(
        f"/assessments/{untrained_task_id}"
    )
    page.goto("/assessments/cohort")
    expect(page.locator(".answer")).to_contain_text("8 residents fall into")
    expect(page.locator(".js-plotly-plot")).to_have_count(3)


def test_every_state_has_a_page_and_queries_do_not_grow(site, assessment_scenario):
    ada = site.add_resident()
    list_paths = ["/assessments", "/assessments/cohort", f"/residents/{ada}/mobility"]
    assert "No assessments yet" in site.clinician.get_page(list_paths[0])
    assert "No groups yet" in site.clinician.get_page(list_paths[1])
    assert "No result yet" in site.clinician.get_page(list_paths[2])
    first_id = assessment_scenario.add_assessment(ada, 0.1, age_days=9)

    def count_queries():
        site.run_jobs()
        with site.capture_queries() as queries:
            for path in (*list_paths, "/residents", f"/assessments/{first_id}"):
                site.clinician.get_page(path)
        return len(queries)

    assessment_scenario.add_assessment(ada, 0.1, age_days=5)
    baseline_count = count_queries()
    unable_body = {"resident_id": ada, "task": "tug", "completion": "unable"}
    expected_texts = {
        assessment_scenario.add_assessment(
            ada, 0.1, declared_task="walk"
        ): "cannot be measured",
        assessment_scenario.add_assessment(
            ada, 0.1, completion="stopped_early"
        ): "Stopped the timed up",
        assessment_scenario.add_assessment(
            ada, 0.1, task="chair_to_table", help="hands_on"
        ): "Needed help",
        assessment_scenario.add_assessment(
            None, 0, is_reference=True
        ): "Healthy reference",
        site.clinician.post("/assessments", unable_body)["id"]: "Unable to do",
    }
    assessment_scenario.add_rating(site.add_resident("Bo"), 1)
    assert count_queries() == baseline_count
    for id, expected_text in expected_texts.items():
        assert expected_text in site.clinician.get_page(f"/assessments/{id}")
