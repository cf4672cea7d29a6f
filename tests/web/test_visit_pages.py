"""Coordinator and caregiver workflows in Chromium."""

from datetime import timedelta
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from carelens.core.clock import get_utc_now
from carelens_services.schema import open_database
from harness.agency import DeviceApiClient
from harness.programs import find_free_port, wait_until
from harness.visits import (
    BOTH_TASKS_SCRIPT,
    NO_SWEEPING_SCRIPT,
    VisitScenario,
    from_minutes,
    simulate_imu_samples,
)
from tests.support.browser import PHONE_OPTIONS


@pytest.fixture
def visit_scenario(site):
    scenario = VisitScenario(site)
    scenario.add_pool_model()
    return scenario


def click_button(page, name):
    """Click the button `name` and wait for the navigation that follows."""
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def test_a_new_agency_gets_to_its_first_audited_visit_through_pages(
    site, open_page, time_machine
):
    time_machine.move_to(get_utc_now().replace(hour=9))
    office_page = open_page(None, urlsplit(site.admin.password_link).path)
    office_page.get_by_label("Password").first.fill("a long enough password")
    with office_page.expect_navigation():
        office_page.get_by_role("button").click()
    office_page.get_by_role("link", name="Add a resident").first.click()
    office_page.get_by_label("Name").fill("Ada Resident")
    click_button(office_page, "Add resident")
    plans_url = f"{office_page.url}/plans"
    office_page.get_by_role("link", name="Caregivers").click()
    office_page.get_by_label("Name").fill("Cara Giver")
    click_button(office_page, "Add caregiver")
    office_page.get_by_label("Email address").fill("cara@elm.example")
    office_page.get_by_role("button", name="Invite").click()
    expect(office_page.locator("#invitation")).to_be_visible()
    invitation = office_page.locator("#invitation pre").inner_text()

    office_page.get_by_role("link", name="Devices", exact=True).click()
    office_page.get_by_text("Add a wearable").click()
    form = office_page.locator("details[open]")
    form.get_by_role("textbox", name="Name").fill("Kit")
    form.get_by_label("Worn by").select_option(label="Cara Giver")
    form.get_by_label("Worn on").select_option("")
    form.get_by_role("button").click()
    expect(form.get_by_text("Copy the key now")).to_be_visible()
    wearable = DeviceApiClient(
        site.http, "imu", None, form.locator("[data-field=key]").first.inner_text()
    )
    expect(form.get_by_text("works only on the computer that runs")).to_be_visible()
    wearable.send_samples({})
    expect(form.get_by_text("Receiving")).to_be_visible()

    office_page.goto(plans_url)
    start_time = get_utc_now().astimezone(ZoneInfo("Europe/London")) + from_minutes(10)
    office_page.get_by_label("Starts at").fill(f"{start_time:%H:%M}")
    for task in ("Feeding", "Sweeping the floor"):
        office_page.get_by_label(task, exact=True).check()
        office_page.get_by_label(f"Least minutes for {task}").fill("1")
    click_button(office_page, "Add plan")

    phone_page = open_page(None, invitation, **PHONE_OPTIONS)
    phone_page.get_by_label("Password").first.fill("another long password")
    with phone_page.expect_navigation():
        phone_page.get_by_role("button").click()
    phone_page.get_by_role("link", name="Enrolment").click()
    tasks = {
        "Feeding": "feeding",
        "Sweeping the floor": "sweeping",
        "Other movement": "other",
    }
    for name, task in [*tasks.items()] * 2:
        phone_page.locator("summary", has_text=name).click()
        start = get_utc_now()
        click_button(phone_page, "Start recording")
        time_machine.shift(timedelta(seconds=65))
        wearable.send_samples(
            simulate_imu_samples(
                [(task, (get_utc_now() - start).total_seconds())], start
            )
        )
        click_button(phone_page, "Stop and keep")
    expect(phone_page.get_by_text("Enough", exact=True)).to_have_count(3)
    expect(phone_page.get_by_text("Sending", exact=True)).to_be_visible()
    site.run_jobs()

    phone_page.get_by_role("link", name="My visits").click()
    visit_card = phone_page.locator("[data-visit]").first
    start = get_utc_now()
    with phone_page.expect_response("**/check-in"):
        visit_card.get_by_role("button", name="Check in").click()
    time_machine.shift(from_minutes(5))
    wearable.send_samples(simulate_imu_samples(BOTH_TASKS_SCRIPT, start))
    visit_card.get_by_role("checkbox").first.check()
    with phone_page.expect_response("**/check-out"):
        visit_card.get_by_role("button", name="Check out").click()
    site.run_jobs()

    assert all(step["is_done"] for step in site.admin.get("/checklist")["visits"])
    office_page.get_by_role("link", name="Visits").click()
    office_page.locator("tbody a").click()
    expect(office_page.get_by_text("Sensors confirmed 2 of 2 tasks")).to_be_visible()
    expect(office_page.locator(".chart .bars .point").first).to_be_visible()


def test_offline_events_survive_a_reload_and_keep_their_times(
    visit_scenario, open_page
):
    visit = visit_scenario.plan_visit(get_utc_now())
    visit_scenario.caregiver.put("/me/location-consent", {"shares_location": True})
    location_options = {"geolocation": {"latitude": 51.5, "longitude": -0.1}}
    phone_page = open_page(
        visit_scenario.caregiver,
        "/my/visits",
        permissions=["geolocation"],
        **location_options,
        **PHONE_OPTIONS,
    )
    wait_until(
        lambda: phone_page.evaluate("Boolean(navigator.serviceWorker.controller)")
    )
    phone_page.context.set_offline(True)
    # Chromium's offline emulation pauses briefly during a reload, so make the server
    # fail too.
    app_state = visit_scenario.agency.app.state
    app_state.database = open_database(
        f"postgresql://none@127.0.0.1:{find_free_port()}/none"
    )

    start_time = get_utc_now()
    phone_page.get_by_role("button", name="Check in").click()
    phone_page.get_by_role("checkbox", name="Feeding").check()
    phone_page.get_by_label("Why Sweeping the floor").select_option("declined")
    expect(phone_page.get_by_text("3 waiting")).to_be_visible()
    end_time = get_utc_now()
    phone_page.reload()
    expect(phone_page.get_by_role("checkbox", name="Feeding")).to_be_checked()
    phone_page.get_by_role("button", name="Check out").click()
    expect(phone_page.get_by_text("4 waiting")).to_be_visible()

    app_state.database = visit_scenario.agency.database
    phone_page.context.set_offline(False)
    expect(phone_page.get_by_text("waiting")).to_be_hidden()
    [attendance] = visit_scenario.get_visit(visit)["attendances"]
    # The correction for the phone's clock adds the time that the request took.
    assert (
        f"{start_time:%FT%T}"
        <= attendance["checked_in_at"]
        <= f"{end_time + from_minutes(0.5):%FT%T}"
    )
    assert attendance["check_in_place"]["latitude"] == 51.5
    assert visit_scenario.get_task_values(visit, "mark") == ["done", "declined"]


def test_a_coordinator_clears_the_queue_by_keyboard_and_approves_the_days(
    visit_scenario, open_page
):
    visit_start = (get_utc_now() - timedelta(days=2)).replace(hour=9, minute=0)
    skipped_task_visit, missed_visit = (
        visit_scenario.attend_visit(NO_SWEEPING_SCRIPT, visit_start),
        visit_scenario.plan_visit(visit_start + from_minutes(60)),
    )
    no_data_visit = visit_scenario.attend_visit(None, visit_start + from_minutes(120))
    page = open_page(visit_scenario.coordinator, "/review")

    for keys in (["n"], ["3", *"No e", "Enter"], ["n"], ["3", *"Em", "Enter"]):
        with page.expect_navigation():
            for key in keys:
                page.keyboard.press(key)
    page.goto("/review")
    expect(page.get_by_text("No visit needs a decision")).to_be_visible()
    page.get_by_role("link", name="To accept (1)").click()
    click_button(page, "Accept the ticked visits")
    page.get_by_role("link", name="Reports").click()
    with page.expect_navigation():
        page.get_by_role("button", name="Approve").click()

    expect(page.get_by_text("3 tasks completed and 1 not done in full")).to_be_visible()
    assert (
        visit_scenario.get_visit(skipped_task_visit)["statements"][0]["reason"]
        == "no_explanation"
    )
    assert visit_scenario.get_task_values(missed_visit, "outcome") == ["excused"] * 2
    assert visit_scenario.get_visit(no_data_visit)["period_id"]


def test_a_dispute_is_answered_by_marking_an_interval_on_the_timeline(
    visit_scenario, open_page
):
    visit = visit_scenario.attend_visit(
        NO_SWEEPING_SCRIPT, get_utc_now() - from_minutes(60)
    )
    phone_page = open_page(
        visit_scenario.caregiver, f"/visits/{visit}", **PHONE_OPTIONS
    )
    phone_page.get_by_text("Dispute a result").click()
    phone_page.get_by_label("What happened").fill("I swept with a dustpan.")
    click_button(phone_page, "Send to the coordinator")

    page = open_page(visit_scenario.coordinator, f"/visits/{visit}")
    decision_form = page.locator(".deciding")
    expect(decision_form).to_contain_text("I swept with a dustpan.")
    decision_form.get_by_text("Mark a stretch").click()
    plot = page.locator(".chart .nsewdrag")
    width = plot.bounding_box()["width"]
    plot.drag_to(
        plot,
        source_position={"x": 0.5 * width, "y": 20},
        target_position={"x": 0.75 * width, "y": 22},
        steps=5,
        force=True,
    )
    expect(decision_form.get_by_label("From")).not_to_have_value("")
    decision_form.get_by_role("radio", name="Done", exact=True).check()
    decision_form.get_by_label("Reason").select_option("caregiver_confirmed")
    click_button(page, "Record decision")

    enrolment = visit_scenario.caregiver.get(
        f"/caregivers/{visit_scenario.caregiver.id}/enrolment"
    )
    [label] = enrolment["latest_labels"]
    assert (label["task"], label["seconds"]) == ("sweeping", pytest.approx(75, abs=3))


def test_an_import_is_previewed_before_it_changes_anything(site, open_page, tmp_path):
    file = tmp_path / "people.csv"
    file.write_text("name,role\n<i>Ann</i>,caregiver\n")
    form = open_page(site.coordinator, "/import").get_by_role("form", name="1. People")
    form.get_by_label("CSV file").set_input_files(file)
    form.get_by_role("button", name="Preview").click()
    expect(form.get_by_text("Caregiver <i>Ann</i>")).to_be_visible()
    assert site.admin.get("/caregivers") == []

    form.get_by_role("button", name="Import").click()
    expect(form.get_by_text("Imported 1 of 1 rows")).to_be_visible()
    assert len(site.admin.get("/caregivers")) == 1
