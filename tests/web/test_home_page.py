import re

from playwright.sync_api import expect

from carelens.core.clock import get_utc_now, to_us
from tests.support.browser import PHONE_OPTIONS
from tests.support.home import (
    HomeScenario,
    build_events,
    merge_samples,
    simulate_room_log,
    to_time_us,
)

MARKUP_ROOM = "<b>den</b> %{x}"


def test_a_clinician_reads_the_home_and_edits_its_plan(site, open_page, time_machine):
    ada = HomeScenario(site, time_machine)
    log = simulate_room_log(range(18), {16: {"restless": 1}})
    den_events = build_events(MARKUP_ROOM, [to_time_us(n, "10:00") for n in (16, 17)])
    ada.send_samples(merge_samples(log, den_events), to_time_us(17, "11:00"))
    page = open_page(site.clinician, "/residents", **PHONE_OPTIONS)

    page.get_by_role("link", name="Alert", exact=True).click()

    expect(page.locator(".answer")).to_contain_text("restless")
    expect(page.locator(".plan .annotation", has_text=MARKUP_ROOM)).to_be_visible()
    expect(page.locator(".legendtext", has_text=MARKUP_ROOM)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    def edit_and_save(button_name, edit):
        page.get_by_role("link", name="Edit doors").click()
        edit()
        page.get_by_role("button", name=button_name).click()
        page.wait_for_url("**/home")
        site.run_jobs()
        page.reload()

    ada.correct_sensor(MARKUP_ROOM, room="Lounge")
    page.reload()
    expect(page.get_by_role("img", name="Time of rising, week by week")).to_be_visible()
    expect(page.locator(".plan tbody tr")).to_have_count(5)
    edit_and_save("Save doors", page.get_by_label("Kitchen and lounge").check)
    assert len(ada.get_home_status()["doors"]) == 5
    edit_and_save("Save household", page.get_by_label("A pet").check)
    expect(page.get_by_text("A pet lives here too")).to_be_visible()
    expect(page.get_by_text("as staff gave them")).to_be_visible()
    page.get_by_role("link", name="Edit doors").click()
    for checkbox in page.locator("[data-row=doors] [data-include]").all():
        checkbox.uncheck()
    page.get_by_role("button", name="Save doors").click()
    expect(page.locator(".error")).to_contain_text("Tick at least one door")
    page.get_by_role("button", name="Learn the doors again").click()
    expect(page.get_by_text("These were learned")).to_be_visible()


def test_an_installer_walks_the_home_until_it_is_ready(site, open_page, time_machine):
    ada = HomeScenario(site, time_machine)
    kinds = dict.fromkeys(("bedroom", "wc", "kitchen"), "motion") | {"k2": "contact"}
    ada.report_sensors(*({"name": name, "kind": kind} for name, kind in kinds.items()))
    page = open_page(site.coordinator, f"{ada.path}/sensors", **PHONE_OPTIONS)
    expect(page.get_by_text("Missing: an outside door.")).to_be_visible()

    with page.expect_navigation():
        page.get_by_role("button", name="Start the walk test").click()
    page.get_by_role("group", name="K2").get_by_label("It senses").select_option("exit")
    for name, kind in (kinds | {MARKUP_ROOM: "unknown"}).items():
        ada.hub.send_samples(build_events(name, [to_us(get_utc_now())], kind))
    expect(page.locator("#walk").get_by_text("Fired")).to_have_count(5, timeout=20_000)
    page.get_by_role("group", name=MARKUP_ROOM).get_by_label("Ignore its").check()
    page.get_by_role("button", name="Confirm these sensors").click()

    expect(page.locator(".answer")).to_have_text("This home is ready.")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_clinician_sets_and_switches_off_limits(site, open_page, time_machine):
    ada = HomeScenario(site, time_machine)
    page = open_page(site.clinician, f"{ada.path}/home/limits", **PHONE_OPTIONS)
    page.on("dialog", lambda dialog: dialog.accept())
    rising, night_exit = (
        page.get_by_role("region", name=name)
        for name in ("Not getting up", "Going out at night")
    )

    rising.get_by_label("Up by").fill("09:45")
    rising.get_by_role("button", name="Set limit").click()
    expect(rising.locator("strong")).to_have_text("Not up by 09:45.")
    with page.expect_navigation():
        night_exit.get_by_role("button", name="Switch off").click()
    page.get_by_role("link", name="Back to the home page").click()

    expect(page.get_by_text("Switched off: going out at night.")).to_be_visible()


def test_the_page_says_what_is_missing(agency, time_machine):
    ada, clinician = HomeScenario(agency, time_machine), agency.clinician
    assert "No hub" in clinician.get_page(
        f"/residents/{agency.add_resident('Ben')}/home"
    )
    assert "No day has been scored" in clinician.get_page(f"{ada.path}/home")
    assert "after its first event" in clinician.get_page(f"{ada.path}/sensors")

    ada.send_samples(
        build_events("back door", [to_time_us(0, "09:00")], "exit"),
        to_time_us(0, "09:30"),
    )
    assert "Out since Mon 5 Jan at 09:00" in clinician.get_page(f"{ada.path}/home")

    ada.send_samples(simulate_room_log([0, 1]), to_time_us(1, "12:00"))
    page = clinician.get_page(f"{ada.path}/home")
    assert "still learning their routine" in page
    assert not re.search(r"\bnan\b", page, re.IGNORECASE)

    time_machine.shift(3600)
    assert "urgent alerts may be late" in clinician.get_page(f"{ada.path}/home")


def test_queries_do_not_grow_with_days_or_residents(agency, time_machine):
    def count_queries():
        with agency.capture_queries() as queries:
            clinician.get_page("/residents")
            clinician.get_page(f"{ada.path}/home")
        return len(queries)

    ada, clinician = HomeScenario(agency, time_machine), agency.clinician
    ada.send_samples(simulate_room_log(range(3)), to_time_us(3, "00:10"))
    baseline_count = count_queries()
    HomeScenario(agency, time_machine, "Ben").send_samples(
        simulate_room_log([29]), to_time_us(30, "00:10")
    )
    ada.send_samples(simulate_room_log(range(3, 30)), to_time_us(30, "00:10"))

    assert count_queries() == baseline_count
