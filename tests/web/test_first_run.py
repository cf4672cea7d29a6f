from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.browser import PHONE_OPTIONS, find_a11y_violations


def test_empty_and_signed_out_pages_are_accessible_on_a_phone(site, open_page):
    anonymous_page, admin_page = (
        open_page(None, "/sign-in", **PHONE_OPTIONS),
        open_page(site.admin, "/", **PHONE_OPTIONS),
    )
    assert (
        find_a11y_violations(anonymous_page) == find_a11y_violations(admin_page) == []
    )

    for path in (
        urlsplit(site.admin.password_link).path,
        "/password/used",
        "/connect#key=k",
    ):
        anonymous_page.goto(path)
        assert find_a11y_violations(anonymous_page) == [], path
    admin_page.goto("/start")
    assert find_a11y_violations(admin_page) == []


def test_a_form_keeps_what_was_typed_and_puts_the_error_beside_its_field(
    site, open_page
):
    page = open_page(site.coordinator, "/residents")
    page.get_by_label("Name").fill("Ada Resident")
    page.get_by_label("Time zone").fill("Mars/Olympus")
    page.keyboard.press("Enter")

    expect(page.locator("label", has_text="Time zone")).to_contain_text(
        "not a time zone"
    )
    expect(page.get_by_label("Time zone")).to_be_focused()
    expect(page.get_by_label("Name")).to_have_value("Ada Resident")


def test_a_list_pages_both_ways_and_keeps_its_sort(site, open_page):
    for name in "ABCDE":
        site.add_resident(name)
    page = open_page(site.coordinator, "/residents?limit=2&sort=-name")

    for link, expected_names in [
        ("Next", "CB"),
        ("Next", "A"),
        ("Previous", "CB"),
        ("Previous", "ED"),
    ]:
        page.get_by_role("link", name=link).click()
        expect(page.locator("tbody th")).to_have_text(list(expected_names))
    expect(page.get_by_role("link", name="Previous")).to_have_count(0)


def test_a_new_key_comes_with_a_qr_code_whose_page_gives_a_phone_the_details(
    site, open_page
):
    watch = site.add_device("imu")
    page = open_page(site.coordinator, f"/devices/{watch.id}", **PHONE_OPTIONS)
    page.get_by_role("button", name="Replace the key").click()
    expect(page.get_by_role("img", name="QR code")).to_have_js_property(
        "complete", True
    )
    assert find_a11y_violations(page) == []

    phone_page = open_page(None, "/connect#stream=imu&key=cld_abc", **PHONE_OPTIONS)
    expect(phone_page.locator("pre")).to_have_text(
        [f"{site.url}/api/v1/ingest/imu", "Bearer cld_abc"]
    )
    assert "cld_abc" not in phone_page.url
