import zipfile

from playwright.sync_api import expect

from tests.support.browser import PHONE_OPTIONS, find_a11y_violations


def test_an_admin_records_consent_downloads_and_erases(site, open_page):
    page = open_page(site.admin, f"/residents/{site.add_resident()}", **PHONE_OPTIONS)
    expect(page.get_by_text("No consent recorded")).to_be_visible()
    page.get_by_role("link", name="Consent and personal data").click()
    page.get_by_label("How they said so").first.select_option("written")
    page.get_by_role("button", name="Record consent").click()
    expect(page.get_by_text("They consent to sensors, since")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all their data").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert b'"basis":"written"' in archive.read("records/consents.jsonl")
    assert find_a11y_violations(page) == []

    for typed_name in ("Ada", "Ada Resident"):
        page.get_by_label("Their name").fill(typed_name)
        page.get_by_role("button", name="Erase for good").click()
        expect(
            page.get_by_text(
                "nothing was erased" if typed_name == "Ada" else "Erasing a person"
            )
        ).to_be_visible()
    site.run_jobs()
    page.reload()
    expect(page.get_by_text("Erased", exact=True)).to_be_visible()
    page.get_by_label("Days to keep raw samples").fill("90")
    page.get_by_role("button", name="Save retention").click()
    expect(page.get_by_text("deleted after 90 days")).to_be_visible()
    assert find_a11y_violations(page) == []


def test_a_caregiver_withdraws_and_the_office_cannot_undo_it(site, open_page):
    caregiver_page = open_page(site.caregiver, "/my/visits", **PHONE_OPTIONS)
    caregiver_page.get_by_role("link", name="Privacy").click()
    caregiver_page.get_by_role("button", name="Withdraw my consent").click()
    expect(caregiver_page.get_by_text("Your consent is withdrawn")).to_be_visible()
    assert find_a11y_violations(caregiver_page) == []

    office_page = open_page(
        site.coordinator, f"/caregivers/{site.caregiver.id}", **PHONE_OPTIONS
    )
    office_page.get_by_role("link", name="Consent and personal data").click()
    expect(office_page.get_by_text("only they can give it again")).to_be_visible()
    expect(office_page.locator("main form")).to_have_count(0)
    assert find_a11y_violations(office_page) == []
