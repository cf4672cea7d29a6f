"""Fixtures that serve the app on a real port and open its pages in Chromium."""

import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from carelens_services.organisation.accounts import credentials
from carelens_services.organisation.accounts.models import CredentialType
from carelens_services.organisation.http.access import SESSION_COOKIE
from harness.agency import open_agency
from harness.programs import find_program

PHONE_OPTIONS = {"viewport": {"width": 390, "height": 844}, "has_touch": True}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def chromium():
    executable_path = find_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)


@contextmanager
def serve_app(app):
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", loop="asyncio"))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def site(tmp_path, sqlite_url):
    """An Agency that is also served at `site.url`."""
    with open_agency(tmp_path, sqlite_url) as agency, serve_app(agency.app) as url:
        agency.url = agency.settings.public_url = url
        yield agency


@contextmanager
def open_page_factory(chromium, url):
    """Yield a function that creates pages.

    On exit, assert that no page had a script error or made a request to another host.
    """
    contexts, errors = [], []

    def record_console_error(message):
        # The form displays an API error response, and Chromium also logs its status.
        is_expected_error = (
            "/api/v1/" in message.location["url"] or "ERR_INTERNET" in message.text
        )
        if message.type == "error" and not is_expected_error:
            errors.append(f"{message.location['url']}: {message.text}")

    def record_external_request(request):
        if not request.url.startswith((url, "data:", "blob:")):
            errors.append(request.url)

    def create_page(**options):
        contexts.append(chromium.new_context(base_url=url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", record_console_error)
        page.on("request", record_external_request)
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    yield create_page
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def open_page(chromium, site):
    """`open_page(site.clinician, "/residents")` returns a signed-in page."""

    def open_user_page(client, path, **options):
        page = create_page(**options)
        if client:
            with site.database.open_session(write=False) as session:
                user = credentials.find_user_by_secret(
                    session, client.token, CredentialType.API
                )
            secret = credentials.start_browser_session(site.database, user)
            page.context.add_cookies(
                [{"name": SESSION_COOKIE, "value": secret, "url": site.url}]
            )
        page.goto(path)
        return page

    with open_page_factory(chromium, site.url) as create_page:
        yield open_user_page


def find_a11y_violations(page):
    """Return the WCAG 2.1 AA violations from axe-core, and any horizontal overflow.

    Every `details` element is opened first.
    """
    page.wait_for_function("() => !document.querySelector('[data-figure]:empty')")
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    rules = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"]}
    results = Axe().run(page, options=rules | {"resultTypes": ["violations"]})
    violations = [
        f"{violation['id']}: {violation['nodes'][0]['html'][:150]}"
        for violation in results.response["violations"]
    ]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        violations.append("wider than the screen")
    return violations
