import re

import pytest

from tests.support.privacy import find_rows_containing
from tests.support.push import PushClient, verify_vapid_header


@pytest.fixture
def phone(alert_scenario, webhook_receiver):
    """Nina's phone, whose push service is `webhook_receiver`."""
    alert_scenario.agency.settings.webhook_networks = "127.0.0.1"
    client = PushClient(webhook_receiver.url)
    for _ in range(2):  # A double tap adds one subscription.
        client.id = alert_scenario.nina.post(
            "/push-subscriptions", client.subscription
        )["id"]
    return client


def test_an_urgent_alert_at_night_is_pushed_encrypted_and_without_names(
    alert_scenario, webhook_receiver, phone
):
    alert_scenario.set_policy(email_details=True)
    alert_scenario.clock.shift(14 * 3600)
    alert_scenario.report_finding("high", kind="night_exit")
    assert webhook_receiver.posts == []

    alert_scenario.report_finding()

    [(headers, body)] = webhook_receiver.posts
    [urgent] = [
        row
        for row in alert_scenario.admin.get("/alerts")
        if row["severity"] == "urgent"
    ]
    assert phone.decrypt_message(body) == {
        "title": "Urgent alert",
        "body": "Elm Care: open Carelens to answer it.",
        "path": f"/alerts/{urgent['id']}",
        "is_urgent": True,
    }
    assert (headers["Urgency"], headers["Content-Encoding"]) == ("high", "aes128gcm")
    page = alert_scenario.nina.get_page("/account")
    server_key = re.search('data-push-key="([^"]+)"', page)[1]
    claims = verify_vapid_header(headers["Authorization"], server_key)
    assert claims["aud"] == webhook_receiver.url.removesuffix("/hook")
    auth_secret = phone.subscription["keys"]["auth"]
    assert find_rows_containing(alert_scenario.agency, auth_secret) == {}


def test_a_push_that_arrives_keeps_a_refused_email_from_escalating(
    alert_scenario, inbox, webhook_receiver, phone
):
    inbox.refused_addresses = ["nina@elm.example"]
    alert_scenario.report_finding()
    assert (len(webhook_receiver.posts), inbox.messages) == (1, [])


def test_an_expired_subscription_is_shown_to_its_user(
    alert_scenario, webhook_receiver, phone
):
    webhook_receiver.status = 410
    alert_scenario.nina.post(f"/push-subscriptions/{phone.id}/test")
    alert_scenario.advance_clock(0)
    assert "Failing" in alert_scenario.nina.get_page("/account")

    alert_scenario.omar.delete(f"/push-subscriptions/{phone.id}", status=404)
    alert_scenario.nina.delete(f"/push-subscriptions/{phone.id}")
    assert "not reaching" not in alert_scenario.nina.get_page("/account")


def test_a_leaver_gets_no_push(alert_scenario, webhook_receiver, phone):
    alert_scenario.nina.post(f"/push-subscriptions/{phone.id}/test")
    alert_scenario.admin.post(f"/users/{alert_scenario.nina.user_id}/leaving", {})
    alert_scenario.report_finding()
    assert webhook_receiver.posts == []


def test_push_endpoints_get_the_address_checks_of_webhooks(
    alert_scenario, webhook_receiver, phone
):
    alert_scenario.agency.settings.webhook_networks = ""
    literal = {"endpoint": f"https://127.0.0.1:{webhook_receiver.server_port}/"}
    bad_key = {"keys": phone.subscription["keys"] | {"p256dh": "AAAA"}}
    for change in (literal, bad_key):
        alert_scenario.omar.post(
            "/push-subscriptions", phone.subscription | change, status=422
        )

    alert_scenario.report_finding()

    assert webhook_receiver.posts == []
    assert "loopback" in alert_scenario.list_deliveries("channel=push")[0]["result"]
