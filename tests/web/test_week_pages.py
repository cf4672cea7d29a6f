"""Double submissions, plan previews, the week board and the phone, in Chromium."""

from datetime import timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from carelens.core.clock import get_utc_now
from harness.visits import NOW, VISIT_START, from_minutes
from tests.support.browser import PHONE_OPTIONS, find_a11y_violations
from tests.support.visits import LiveScenario


@pytest.fixture
def scenario(clock, site):
    return LiveScenario(site, clock)


def test_a_plan_is_added_once_although_its_response_is_lost(scenario, open_page):
    page = open_page(scenario.coordinator, f"/residents/{scenario.resident_id}/plans")

    def drop_response(route):
        route.fetch()
        route.abort()

    page.route("**/api/v1/plans", drop_response, times=1)
    page.get_by_role("button", name="Add plan").dblclick()
    expect(page.locator(".error")).to_contain_text("safe to try again")
    page.get_by_role("button", name="Add plan").click()

    expect(page.locator(".error")).to_contain_text("saved already")
    assert len(scenario.coordinator.get("/plans")) == 1


def test_a_plan_changes_only_once_its_preview_is_confirmed(scenario, open_page):
    scenario.add_daily_plan(last_day="2026-03-20")
    page = open_page(scenario.coordinator, f"/residents/{scenario.resident_id}/plans")
    page.get_by_text("Change or end this plan").click()
    page.get_by_label("First day").first.fill("2026-03-18")
    page.get_by_label("Starts at").first.fill("19:00")

    page.get_by_role("button", name="Save plan").click()
    expect(page.get_by_role("dialog")).to_contain_text("Coming visits: 3 changed.")
    page.get_by_role("button", name="Go back").click()
    assert len(scenario.coordinator.get("/plans")) == 1
    page.get_by_role("button", name="Save plan").click()
    page.get_by_role("button", name="Confirm").click()

    expect(page.get_by_text("Until Tue 17 Mar")).to_be_visible()


def test_a_sick_day_is_covered_from_the_board_and_the_export_uses_typed_days(
    scenario, open_page
):
    scenario.add_daily_plan()
    scenario.plan_visit(VISIT_START - timedelta(days=30))
    scenario.agency.add_caregiver("Sam Second")
    page = open_page(scenario.coordinator, "/week")
    page.get_by_text("A caregiver is off").click()
    page.locator("[name=caregiver_id]").select_option(label="Cara Giver")
    page.get_by_label("Give their visits to").select_option(label="Sam Second")
    page.get_by_role("button", name="Move their visits").click()
    expect(page.get_by_role("row", name="Sam Second")).to_contain_text("Ada Resident")

    page.goto("/reports")
    page.get_by_label("From").fill("2026-02-01")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export visits").click()

    assert "2026-02-08" in Path(download.value.path()).read_text()


def test_a_caregiver_scans_double_taps_and_sees_changes_without_reloading(
    scenario, open_page
):
    scenario.caregiver.put("/me/location-consent", {"shares_location": False})
    code = scenario.coordinator.post(f"{scenario.access_path}/door-code")["door_code"]
    visit = scenario.plan_visit(NOW, ["medication", "bathing"])
    page = open_page(None, "/sign-in", **PHONE_OPTIONS)
    page.clock.install(time=NOW)
    signed_in_page = open_page(scenario.caregiver, "/my/month")
    page.context.add_cookies(signed_in_page.context.cookies())
    page.goto(f"/my/visits#resident={scenario.resident_id}&door={code}")
    expect(page.get_by_text("Door code scanned")).to_be_visible()

    with page.expect_response("**/check-in"):
        page.get_by_role("button", name="Check in").dblclick(delay=60)
    page.get_by_role("button", name="Check out").click(trial=True)
    assert scenario.get_task_values(visit, "mark") == [None, None]
    assert scenario.get_source_results(visit) == {"door_code": "supports"}

    page.get_by_role("button", name="Check out").click()
    expect(page.get_by_role("link", name="See the result")).to_be_visible()
    scenario.plan_visit(
        get_utc_now() + from_minutes(120),
        resident_id=scenario.agency.add_resident("Bea New"),
    )
    page.clock.fast_forward("01:01")
    expect(page.get_by_role("heading", name="Bea New")).to_be_visible()

    manifest = page.context.new_cdp_session(page).send("Page.getAppManifest")
    assert (manifest["errors"], manifest["manifest"]["startUrl"]) == (
        [],
        f"{scenario.agency.url}/my/visits",
    )
    scenario.agency.run_jobs()
    for path in ("/my/visits", "/my/month", f"/visits/{visit}"):
        page.goto(path)
        assert find_a11y_violations(page) == []
        scrollers = page.locator("nav, .scroll")
        assert not scrollers.evaluate_all(
            "all => all.some(e => e.scrollWidth > e.clientWidth)"
        )
