"""Pages that shorten themselves for a large agency, in Chromium."""

from playwright.sync_api import expect

from carelens.core.clock import get_utc_now
from carelens.core.streams import Handedness
from carelens_services.organisation.alerts.kinds import AlertKind
from carelens_services.organisation.alerts.models import Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alert,
)
from carelens_services.organisation.people.models import Resident


def add_residents(site, count):
    with site.open_scope() as scope:
        return [
            scope.add(
                Resident(
                    name=f"Resident {index:03}",
                    timezone="Europe/London",
                    handedness=Handedness.RIGHT,
                )
            ).id
            for index in range(count)
        ]


def test_one_of_many_residents_is_found_by_name(site, open_page):
    resident_ids = add_residents(site, 120)
    page = open_page(site.coordinator, "/devices")
    assert "Resident 077" not in page.content()

    page.get_by_text("Add a room sensor hub").click()
    form = page.locator("form:has([name=stream][value=rooms][type=hidden])")
    form.locator("[name=name]").fill("Hub")
    form.get_by_role("searchbox").fill("077")
    expect(form.get_by_text("1 found")).to_be_visible()
    form.locator("[name=resident_id]").select_option(label="Resident 077")
    form.get_by_role("searchbox").fill("resident")
    expect(form.get_by_text("Over 50 found")).to_be_visible()
    form.get_by_role("button", name="Add device").click()
    expect(page.locator("#key-rooms")).to_be_visible()

    [device] = site.admin.get("/devices")
    assert device["assignments"][0]["resident_id"] == str(resident_ids[77])
    assert "selected>Resident 077" in site.admin.get_page(f"/devices/{device['id']}")


def test_today_names_everyone_who_needs_attention(site, open_page):
    times = dict.fromkeys(("started_at", "last_true_at"), get_utc_now())
    finding = AlertCandidate(severity=Severity.HIGH, summary="Weaker.", **times)
    resident_ids = add_residents(site, 23)
    with site.open_scope() as scope:
        for resident_id in resident_ids:
            reconcile_alert(scope, resident_id, AlertKind.WEAKNESS, [finding])
    page = open_page(site.clinician, "/today")

    expect(page.locator(".needs > li")).to_have_count(20)
    expect(page.get_by_role("link", name="Resident 0")).to_have_count(23)
    page.get_by_role("link", name="Show all 23 in full").click()
    expect(page.locator(".needs > li")).to_have_count(23)
