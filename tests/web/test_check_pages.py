from datetime import timedelta

import pytest
from playwright.sync_api import expect

from carelens.core.clock import get_utc_now
from harness.mobility import simulate_motion_rows
from harness.visits import VisitScenario
from tests.support.browser import PHONE_OPTIONS, find_a11y_violations

# The rows follow ten seconds of rest, with Safari's sign of acceleration.
REPLAY_MOTION = """(rows) => {
  const hold = (row, startS, count) =>
    Array.from({ length: count }, (_, index) => [startS + index / 50, ...row.slice(1)]);
  const end = rows.at(-1);
  for (const [timeS, x, y, z, ...gyro] of [
    ...hold(rows[0], -9, 450), ...rows, ...hold(end, end[0] + 0.02, 150),
  ]) {
    const [alpha, beta, gamma] = gyro.map((radians) => (radians * 180) / Math.PI);
    const event = new DeviceMotionEvent("devicemotion", {
      accelerationIncludingGravity: { x: -x, y: -y, z: -z },
      rotationRate: { alpha, beta, gamma },
    });
    dispatchEvent(Object.defineProperty(event, "timeStamp", { value: 1000 * timeS }));
  }
}"""
# Reports when the page listens for motion, and asks for permission as Safari does.
WATCH_LISTENERS = """
  const add = window.addEventListener;
  window.addEventListener = (type, ...rest) => {
    add(type, ...rest);
    if (type === "devicemotion") window.onMotionListener?.();
  };
  DeviceMotionEvent.requestPermission = async () => window.motionPermission;
"""


@pytest.fixture
def visits(site):
    scenario = VisitScenario(site)
    scenario.plan_visit(get_utc_now() + timedelta(minutes=5))
    site.record_heartbeats()
    return scenario


def test_a_fall_reported_with_no_signal_is_sent_when_it_returns(
    site, visits, open_page
):
    page = open_page(site.caregiver, "/my/visits", **PHONE_OPTIONS)
    page.context.set_offline(True)
    page.get_by_role("button", name="Not themselves").click()
    expect(page.get_by_text("phone the emergency services now")).to_be_visible()
    assert find_a11y_violations(page) == []
    page.get_by_role("button", name="Send to the clinician").click()
    expect(page.get_by_role("alert")).to_contain_text("Tick a box")
    page.get_by_label("None of these").check()
    page.get_by_label("They have fallen").check()
    page.get_by_label("What have you noticed").fill("<b>Slipped</b>")
    page.get_by_role("button", name="Send to the clinician").dblclick()

    notices = page.locator("[data-outbox]")
    expect(notices).to_contain_text("Not sent yet")
    assert site.clinician.get("/alerts") == []
    page.context.set_offline(False)
    expect(notices).to_contain_text(": sent.")

    today = open_page(site.clinician, "/today")
    expect(today.locator(".case li")).to_have_count(1)
    expect(today.locator(".case li")).to_contain_text("a fall. “<b>Slipped</b>”")


def test_a_requested_test_is_done_with_the_phone_in_a_pocket(site, visits, open_page):
    overview = open_page(site.clinician, f"/residents/{visits.resident_id}")
    overview.get_by_text("Ask at the next visit").click()
    with overview.expect_navigation():
        overview.get_by_role("button", name="Timed up and go").click()
    page = open_page(site.caregiver, "/my/visits", **PHONE_OPTIONS)
    page.evaluate(f"() => {{ {WATCH_LISTENERS} }}")
    page.get_by_role("button", name="Start the test").click()
    start_button = page.get_by_role("button", name="Phone in their pocket")
    start_button.click()
    expect(page.get_by_role("alert")).to_contain_text("safety check")
    assert find_a11y_violations(page) == []
    page.get_by_label("They agree").check()
    page.evaluate("window.motionPermission = 'denied'")
    start_button.click()
    expect(page.get_by_role("alert")).to_contain_text("Motion access was refused")

    page.evaluate(
        f"""(rows) => {{
          window.motionPermission = "granted";
          window.onMotionListener = () => queueMicrotask(() => ({REPLAY_MOTION})(rows));
        }}""",
        simulate_motion_rows(14),
    )
    start_button.click()

    expect(page.locator("[data-result]")).to_contain_text("turn")
    site.run_jobs()
    overview.reload()
    overview.locator(".request a").click()
    expect(overview.locator("#phases li")).to_have_count(5)
    [assessment] = site.clinician.get("/assessments")
    assert assessment["measured"]["measures"]["duration_s"] == pytest.approx(
        14, abs=0.7
    )


def test_a_clinician_uses_the_stopwatch_and_types_a_time(site, open_page):
    path = f"/residents/{site.add_resident()}/mobility/test"
    page = open_page(site.clinician, path, **PHONE_OPTIONS)
    page.clock.install()
    page.get_by_label("Test").select_option("chair_rises")
    page.get_by_label("They agree").check()
    page.get_by_role("button", name="Stopwatch").click()
    page.get_by_role("button", name="Start", exact=True).dblclick()
    page.clock.fast_forward(16_000)
    page.get_by_role("button", name="Stop", exact=True).click()
    page.get_by_role("button", name="Save this time").dblclick()
    expect(page.get_by_role("link", name="See the result")).to_be_visible()

    page.get_by_role("button", name="Another test").click()
    page.get_by_label("Test").select_option("walk_4m")
    page.get_by_text("Type a time").click()
    page.get_by_label("Time in seconds").fill("5")
    page.get_by_role("button", name="Save the time").click()
    expect(page.get_by_role("link", name="See the result")).to_have_count(2)

    results = {
        row["method"]: row["measured"]["measures"]
        for row in site.clinician.get("/assessments")
    }
    assert results["stopwatch"]["duration_s"] >= 16
    assert results["typed"]["gait_speed_m_s"] == 0.8
