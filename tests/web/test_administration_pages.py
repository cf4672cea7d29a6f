import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE_OPTIONS, find_a11y_violations
from tests.support.push import PushClient


def test_an_admin_corrects_a_user_and_hands_over_their_duties(site, open_page):
    nina, omar = (site.add_user("clinician", name) for name in ("Nina", "Omar"))
    resident = site.add_resident(clinician_id=nina.user_id)
    page = open_page(site.admin, "/users", **PHONE_OPTIONS)

    page.get_by_role("link", name="Nina").click()
    page.get_by_label("Clinician", exact=True).uncheck()
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".error")).to_have_text("Choose at least one")
    page.get_by_label("Clinician", exact=True).check()
    page.get_by_label("Name").fill("Nina Park")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Nina Park")
    assert find_a11y_violations(page) == []
    page.get_by_role("link", name="They are leaving").click()
    page.get_by_label("Responsible clinician").select_option(label="Omar")
    assert find_a11y_violations(page) == []
    page.get_by_role("button", name="End access and hand over").click()

    expect(page.get_by_text("nothing is left to hand over")).to_be_visible()
    assert site.admin.get(f"/residents/{resident}")["clinician_id"] == omar.user_id

    page.goto(f"/residents/{resident}")
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    select = page.get_by_label("Responsible clinician")
    select.select_option("")
    with page.expect_response(f"**/api/v1/residents/{resident}"):
        page.locator("form", has=select).get_by_role("button").click()
    assert site.admin.get(f"/residents/{resident}")["clinician_id"] is None


def test_changing_only_the_wrist_keeps_the_wearer(site, open_page):
    cara = site.caregiver
    watch = site.add_device("imu", caregiver_id=cara.id, placement="right_wrist")
    page = open_page(site.coordinator, f"/devices/{watch.id}")

    page.get_by_label("Worn on").select_option("left_wrist")
    page.get_by_role("button", name="Assign").click()

    expect(page.get_by_role("rowheader", name="Cara Giver")).to_have_count(2)
    page.get_by_role("button", name="Retire it").click()
    expect(page.get_by_role("button", name="Put it back in use")).to_be_visible()
    watch.send_samples({}, status=401)


def test_a_form_keeps_its_input_when_the_session_has_ended(site, open_page):
    page = open_page(site.admin, "/users")
    page.get_by_label("Name", exact=True).fill("Ann")
    page.get_by_label("Email address").fill("ann@elm.example")
    page.get_by_label("Caregiver", exact=True).check()
    cookies = page.context.cookies()
    page.context.clear_cookies()

    page.get_by_role("button", name="Invite").click()
    expect(page.get_by_role("link", name="Sign in again")).to_be_visible()
    page.context.add_cookies(cookies)
    page.get_by_role("button", name="Invite").click()

    expect(page.locator("#link")).to_be_visible()
    assert [row["name"] for row in site.admin.get("/caregivers")] == ["Ann"]


@pytest.mark.parametrize(("days", "dialog_count"), [("40", 1), ("", 0)])
def test_only_a_retention_limit_warns_of_deletion(site, open_page, days, dialog_count):
    site.admin.put("/retention", {"sample_days": 60})
    page, dialogs = open_page(site.admin, "/settings/privacy"), []
    page.on("dialog", lambda dialog: dialogs.append(dialog.message))

    page.get_by_label("Days to keep").fill(days)
    page.get_by_role("button", name="Save retention").click()

    expect(page.locator(".answer")).to_contain_text(days or "for good")
    assert len(dialogs) == dialog_count


def test_a_clinician_turns_on_notifications(site, open_page):
    """The browser's push service is replaced, because it is on the internet."""
    page = open_page(site.clinician, "/account", permissions=["notifications"])
    page.evaluate(
        """(subscription) => {
            const result = { toJSON: () => subscription };
            PushManager.prototype.subscribe = async () => result;
        }""",
        PushClient("https://push.example/1").subscription,
    )

    page.get_by_role("button", name="Turn on for this device").dblclick()

    expect(page.get_by_role("button", name="Send a test")).to_have_count(1)
    assert find_a11y_violations(page) == []
