"""`carelens demo`, started once, with a typical workflow for each role."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from carelens_web.routers import PAGE_ROUTERS
from harness.programs import find_free_port, run_process
from tests.support.browser import PHONE_OPTIONS, find_a11y_violations, open_page_factory

ID_PATTERN = re.compile(r"[0-9a-f]{8}-[-0-9a-f]{27}|{\w+}")
UNLINKED_PATHS = (
    "/sign-in",
    "/password",
    "/demo/",
    "/connect",
    "/offline.js",
    "/start",
)


@contextmanager
def run_demo(home):
    """Run the demo in `home`. Yield its URL and the sign-in link of each role."""
    port = find_free_port()
    command = [sys.executable, "-m", "carelens_cli", "demo", "--port", str(port)]
    data_environment = {
        "CARELENS_HOME": str(home),
        "CARELENS_DATABASE_URL": f"sqlite:///{home}/own.sqlite",
    }
    with run_process(
        command, env=os.environ | data_environment, stdout=subprocess.PIPE, text=True
    ) as process:
        output = "".join(iter(lambda: _read_banner_line(process), ""))
        links = dict(re.findall(r"(\w+) +(http://\S+)", output))
        assert len(links) == 4, output
        yield f"http://127.0.0.1:{port}", links


def _read_banner_line(process):
    line = process.stdout.readline()
    return "" if "Ctrl-C" in line else line


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A demo that was stopped and restarted, so the tests see its persisted state."""
    home = tmp_path_factory.mktemp("demo")
    with run_demo(home):
        pass
    with run_demo(home) as url_and_links:
        yield url_and_links
    assert [path.name for path in home.iterdir()] == ["demo"]


@pytest.fixture
def sign_in(chromium, demo):
    url, links = demo

    def sign_in_as(role, **options):
        page = create_page(**options)
        page.goto(links[role])
        return page

    with open_page_factory(chromium, url) as create_page:
        yield sign_in_as


def find_row(page, text):
    return page.locator("tr, .needs li").filter(has_text=text)


def test_every_page_is_marked_simulated_and_accessible_on_a_phone(sign_in):
    violations_by_path, visited_patterns = {}, set()
    for role in ("admin", "caregiver"):
        page = sign_in(role, **PHONE_OPTIONS)
        pending_paths = [re.sub(r"^http://[^/]+", "", page.url)]
        while pending_paths:
            path = pending_paths.pop(0)
            if (path_pattern := ID_PATTERN.sub("*", path)) in visited_patterns:
                continue
            visited_patterns.add(path_pattern)
            assert page.goto(path).ok, path
            expect(page.get_by_label("Demo")).to_contain_text("simulated")
            links = page.locator("a[href^='/']:not([href^='/api/'], [href^='/docs'])")
            pending_paths += links.evaluate_all("all => all.map(link => link.pathname)")
            violations_by_path[path] = find_a11y_violations(page)

    assert {
        path: violations
        for path, violations in violations_by_path.items()
        if violations
    } == {}
    pages = {
        ID_PATTERN.sub("*", route.path)
        for router in PAGE_ROUTERS
        for route in router.routes
    }
    assert {
        path for path in pages - visited_patterns if not path.startswith(UNLINKED_PATHS)
    } == set()


def test_a_clinician_finds_who_needs_them_and_hands_over(sign_in):
    page = sign_in("clinician")
    for name, source in [
        ("Agnes Holloway", "Weakness"),
        ("Clara Lindqvist", "Home"),
        ("Frank Delaney", "Gait speed"),
    ]:
        expect(
            find_row(page, name).get_by_role("link", name=source).first
        ).to_be_visible()
        expect(find_row(page, name).locator(".sparkline")).to_be_visible()
    expect(find_row(page, "Agnes Holloway")).to_contain_text("phone motion sensors")
    expect(page.locator("summary", has_text="As usual")).to_be_visible()

    page.get_by_role("link", name="Agnes Holloway").press("Enter")
    page.wait_for_url("**/residents/*")
    page.get_by_label("New note").fill("Rang her daughter.")
    page.keyboard.press("Tab")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.emulate_media(media="print")

    for expected_text in ("Handover report", "Rang her daughter.", "Rated ECOG"):
        expect(page.get_by_text(expected_text).first).to_be_visible()
    expect(page.get_by_role("navigation")).to_have_count(0)


def test_a_coordinator_finds_the_skipped_task_and_the_flat_battery(sign_in):
    page = sign_in("coordinator")
    expect(
        find_row(page, "Edith Brannigan").filter(has_text="Needs review")
    ).to_contain_text("Not seen")
    page.get_by_role("link", name="to accept").click()
    expect(find_row(page, "Joseph Tanaka")).to_contain_text("no data")
    expect(page.get_by_role("link", name="To decide (3)")).to_be_visible()

    page.goto("/visits?first_day=2020-01-01&last_day=2120-01-01&limit=10")
    page.get_by_label("Resident or caregiver").fill("elif")
    page.keyboard.press("Enter")
    page.wait_for_url("**q=elif**")
    page.get_by_role("link", name="Resident", exact=True).click()
    page.wait_for_url("**q=elif**sort=resident")
    assert set(page.locator("tbody td:nth-child(3)").all_inner_texts()) == {"Elif Kaya"}


def test_a_coordinator_finds_a_short_visit_a_contradicted_one_and_cover(sign_in):
    page = sign_in("coordinator")
    page.goto("/review")
    expect(find_row(page, "Bernard Osei")).to_contain_text("shorter than planned")
    expect(find_row(page, "Dev Malhotra")).to_contain_text("Evidence contradicts")

    page.get_by_role("link", name="Week").click()

    expect(page.get_by_text("Chen Yu is off")).to_contain_text("covered by Dana")


def test_a_caregiver_sees_only_their_own_results(sign_in):
    page = sign_in("caregiver", **PHONE_OPTIONS)
    page.locator(".earlier a").first.click()

    expect(page.get_by_text("Sensors confirmed 3 of 3 tasks")).to_be_visible()
    assert page.request.get("/review").status == 403


def test_an_admin_finds_no_failed_job_and_rolls_a_model_back(sign_in):
    page = sign_in("admin")
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_text("No job has failed")).to_be_visible()
    page.goto("/models?q=physician&published=true&sort=-time")
    page.locator("details").get_by_role("link", name="Physician ECOG").first.click()

    with page.expect_navigation():
        page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_text("Rolled back").first).to_be_visible()
