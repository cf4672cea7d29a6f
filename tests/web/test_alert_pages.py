import json
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE_OPTIONS, find_a11y_violations
from tests.support.messages import AlertScenario, extract_link

MARKUP = "<b>Ann</b>"


@pytest.fixture
def alert_scenario(site, time_machine):
    return AlertScenario(site, time_machine)


def test_a_clinician_answers_an_alert_from_its_email_on_a_phone(
    alert_scenario, inbox, open_page
):
    alert_scenario.admin.patch(f"/residents/{alert_scenario.ada}", {"name": MARKUP})
    alert_scenario.report_finding()
    page = open_page(
        alert_scenario.nina, extract_link(inbox.pop_messages()[0]), **PHONE_OPTIONS
    )
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    assert find_a11y_violations(page) == []

    with page.expect_navigation():
        page.get_by_role("button", name="Acknowledge").press("Enter")
    expect(page.get_by_text("by Nina, just now")).to_be_visible()
    page.get_by_label("Assign to").select_option(label="Omar")
    with page.expect_navigation():
        page.get_by_role("button", name="Assign").press("Enter")
    expect(page.get_by_text("To Omar.")).to_be_visible()
    with page.expect_navigation():
        page.get_by_role("button", name="Snooze").press("Enter")
    expect(page.get_by_text("Until 11 Mar, 13:00 GMT.")).to_be_visible()
    page.get_by_label("A real problem").press("Space")
    page.get_by_label("Note").fill(MARKUP)
    with page.expect_navigation():
        page.get_by_role("button", name="Close the alert").press("Enter")
    expect(page.get_by_text(f"Marked 1 day unwell. {MARKUP}")).to_be_visible()

    page.goto("/alerts")
    page.get_by_label("State").select_option("closed")
    with page.expect_navigation():
        page.get_by_role("button", name="Apply").press("Enter")
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    assert find_a11y_violations(page) == []


def test_an_admin_sets_hours_adds_a_webhook_and_tests_both(
    alert_scenario, inbox, webhook_receiver, open_page
):
    alert_scenario.agency.settings.webhook_networks = "127.0.0.1"
    page = open_page(alert_scenario.admin, "/settings", **PHONE_OPTIONS)
    page.get_by_label("Office closes").fill("07:00")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Must be after the office opens")).to_be_visible()
    page.get_by_label("Office closes").fill("20:00")
    page.get_by_label("Sat").check()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    policy = alert_scenario.admin.get("/alert-policy")
    assert (policy["office_closes"], policy["office_days"][-1]) == ("20:00:00", "SA")

    page.get_by_label("What is it for?").fill(MARKUP)
    page.get_by_label("URL").fill(webhook_receiver.url)
    page.get_by_role("button", name="Add the webhook").click()
    expect(page.locator("#secret")).to_contain_text("whsec_")
    for button in ("Send a test", "Send the contact a test"):
        page.goto("/settings")
        page.get_by_role("button", name=button).click()
        expect(page.get_by_text("Sending…")).to_be_visible()
    alert_scenario.agency.run_jobs()

    expect(page.get_by_role("row", name=MARKUP)).to_contain_text("Answered 204")
    assert inbox.pop_recipient_names() == ["night"]
    assert find_a11y_violations(page) == []
    page.goto("/settings")
    assert find_a11y_violations(page) == []


def test_a_user_resets_their_password_and_exports_a_bundle(
    alert_scenario, inbox, open_page
):
    page = open_page(None, "/sign-in", **PHONE_OPTIONS)
    page.get_by_role("link", name="Forgotten").click()
    page.get_by_label("Email address").fill("nina@elm.example")
    page.get_by_role("button", name="Email me a link").click()
    expect(page.get_by_role("status")).to_contain_text("a link is on its way")
    assert find_a11y_violations(page) == []
    alert_scenario.agency.run_jobs()
    page.goto(urlsplit(extract_link(inbox.pop_messages()[0])).path)
    page.get_by_label("Password").fill("a long enough password")
    page.keyboard.press("Enter")

    page.get_by_role("link", name="Exports").click()
    page.wait_for_url("**/exports")
    page.get_by_label("To", exact=True).fill("2026-01-01")
    page.keyboard.press("Enter")
    expect(page.get_by_text("“To” is before the first day.")).to_be_visible()
    assert find_a11y_violations(page) == []
    page.get_by_label("To", exact=True).fill("2026-03-11")
    files = {}
    for button in ("Download health results", "Download notes"):
        with page.expect_download() as download:
            page.get_by_role("button", name=button).click()
        files[download.value.suggested_filename] = download.value.path()

    assert list(files) == ["health.fhir.json", "notes.csv"]
    assert len(json.loads(files["health.fhir.json"].read_text())["entry"]) == 2


def test_a_clinician_answers_a_whole_case_on_a_phone(alert_scenario, open_page):
    alert_scenario.report_finding("high", kind="weakness", summary=MARKUP)
    alert_scenario.report_finding(kind="night_exit", summary="Went out at 02:00.")
    page = open_page(alert_scenario.omar, "/today", **PHONE_OPTIONS)
    alerts = page.locator(".case li")
    expect(alerts).to_contain_text(["Went out at 02:00.", MARKUP])
    assert find_a11y_violations(page) == []

    with page.expect_navigation():
        page.get_by_role("button", name="Take all").dblclick()
    expect(alerts).to_contain_text(["With Omar · Acknowledged"] * 2)
    page.get_by_text("Close all…").click()
    page.get_by_label("What was it?").select_option("explained")
    page.get_by_label("Note").fill("At her sister's")
    with page.expect_navigation():
        page.get_by_role("button", name="Close all").click()

    assert alert_scenario.nina.get("/alerts") == []
    page.goto(f"/residents/{alert_scenario.ada}")
    page.emulate_media(media="print")
    expect(alerts).to_contain_text(["as explained. At her sister's"] * 2)
