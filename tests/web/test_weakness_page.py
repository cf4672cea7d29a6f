import re

from playwright.sync_api import expect
from sqlalchemy import update

from carelens_services.health.days.models import StoredResult
from harness.motion import (
    VERY_WEAK_EFFECTS,
    WeaknessScenario,
    get_day,
    set_constant_channels,
    simulate_motion_log,
)
from tests.support.browser import PHONE_OPTIONS


def test_a_clinician_finds_the_reasons_marks_a_day_and_restarts(
    site, open_page, time_machine
):
    ada = WeaknessScenario(site, time_machine, "<b>Ann</b>")
    ada.move_to_day(20).send_samples(
        simulate_motion_log(range(20), dict.fromkeys([18, 19], VERY_WEAK_EFFECTS))
    )
    page = open_page(site.clinician, "/residents", **PHONE_OPTIONS)

    page.get_by_role("row", name="<b>Ann</b>").get_by_role("link", name="Alert").click()

    expect(page.locator(".answer")).to_contain_text(re.compile(r"\d+% below usual"))
    expect(page.locator(".answer")).to_contain_text("2 days in a row")
    expect(page.locator(".chart .main-svg .legend")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    yesterday_group = page.get_by_role("group", name="Mark Sat 24 Jan")
    yesterday_group.get_by_role("button", name="Unwell").click()
    expect(yesterday_group).to_contain_text("Marked unwell")
    yesterday_group.get_by_role("button", name="Undo").click()
    expect(yesterday_group.get_by_role("button", name="Fine")).to_be_visible()
    site.run_jobs()
    page.reload()
    page.get_by_text("Learn what is usual anew").click()
    page.get_by_label("Why").fill("Camera <i>moved</i>")
    page.get_by_role("button", name="Restart the baseline").click()
    expect(page.get_by_text("Camera <i>moved</i>")).to_be_visible()


def test_the_page_says_what_is_missing(agency, time_machine):
    ada, clinician = WeaknessScenario(agency, time_machine), agency.clinician
    resident_without_camera = agency.add_resident("Ben")
    assert "No camera" in clinician.get_page(
        f"/residents/{resident_without_camera}/weakness"
    )
    assert "No day has been scored" in clinician.get_page(f"{ada.path}/weakness")

    ada.move_to_day(16).send_samples(
        set_constant_channels(simulate_motion_log(range(16)), motion=0)
    )
    page = clinician.get_page(f"{ada.path}/weakness")
    assert "has not yet seen the resident move" in page
    assert not re.search(r"\bnan\b", page, re.IGNORECASE)

    ada.move_to_day(400)
    agency.record_heartbeats()
    assert "No score from their camera yesterday" in clinician.get_page("/residents")
    page = clinician.get_page(f"{ada.path}/weakness")
    assert "Tue 20 Jan 2026: no score" in page
    assert "No later day has any data" in page


def test_queries_do_not_grow_with_days_or_residents(agency, time_machine):
    def count_queries():
        with agency.capture_queries() as queries:
            clinician.get_page("/residents")
            clinician.get_page(f"{ada.path}/weakness")
        return len(queries)

    ada, clinician = WeaknessScenario(agency, time_machine), agency.clinician
    ada.move_to_day(15).send_samples(simulate_motion_log(range(15)))
    baseline_count = count_queries()
    WeaknessScenario(agency, time_machine, "Ben").move_to_day(60).send_samples(
        simulate_motion_log([59])
    )
    ada.send_samples(simulate_motion_log(range(15, 60)))

    assert count_queries() == baseline_count
    assert "?until=2026-01-08" in clinician.get_page(f"{ada.path}/weakness")


def test_an_alert_day_is_never_drawn_inside_the_usual_band(
    site, open_page, time_machine
):
    ada = WeaknessScenario(site, time_machine)
    ada.move_to_day(16).send_samples(simulate_motion_log(range(16)))
    with site.open_scope() as scope:
        gradual_decline = update(StoredResult).values(level="alert", score=0.5)
        scope.session.execute(gradual_decline.filter_by(day=get_day(15)))

    page = open_page(site.clinician, f"{ada.path}/weakness")

    chart = page.locator(".js-plotly-plot").first
    heights = chart.evaluate("chart => chart.data.find(t => t.name == 'Alert').y")
    assert heights == [chart.evaluate("chart => chart.layout.shapes[1].y0")]
