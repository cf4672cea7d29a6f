import ssl
from ipaddress import ip_address

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from pydantic import ValidationError
from standardwebhooks import Webhook

from carelens_services.notifications.delivery import http_client, sending, ssrf_guard
from carelens_services.organisation.accounts.service import get_organisation
from carelens_services.platform.jobs.kinds import JobKind, Queue
from carelens_services.platform.settings import Settings
from carelens_workers.job_table import QUEUE_BY_KIND
from tests.support.messages import SUMMARY, WebhookReceiver, run_mail_server


def add_webhook(alert_scenario, url, **extra_fields):
    alert_scenario.agency.settings.webhook_networks = "127.0.0.1"
    return alert_scenario.admin.post(
        "/webhooks", {"name": "Pager", "url": url, **extra_fields}
    )


@pytest.fixture
def create_tls_context(tmp_path, monkeypatch):
    """A function that returns a server TLS context for a name, from a trusted CA."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))

    def create_context(name):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(name).configure_cert(context)
        return context

    return create_context


def test_a_webhook_gets_each_event_once_signed_and_without_detail(
    alert_scenario, webhook_receiver
):
    secret = add_webhook(alert_scenario, webhook_receiver.url)["secret"]
    for _ in range(5):
        alert_scenario.report_finding()
    alert_scenario.nina.post(f"{alert_scenario.path}/close", {"outcome": "confirmed"})
    alert_scenario.advance_clock(0)

    opened_event, closed_event = (
        Webhook(secret).verify(b, h) for h, b in webhook_receiver.posts
    )
    assert (opened_event["type"], closed_event["type"]) == (
        "alert.opened",
        "alert.closed",
    )
    assert opened_event["data"]["url"].endswith(alert_scenario.path)
    assert set(closed_event["data"]) == {
        *("organisation_id", "id", "severity", "audience", "state", "url")
    }
    assert secret not in alert_scenario.admin.get_page("/settings") + str(
        alert_scenario.admin.get("/webhooks")
    )


def test_a_webhook_gets_details_if_it_was_set_up_so(alert_scenario, webhook_receiver):
    add_webhook(alert_scenario, webhook_receiver.url, with_details=True)
    alert_scenario.report_finding()

    data = webhook_receiver.list_payloads()[0]["data"]
    assert (data["subject"], data["summary"]) == ("Ada Lovelace", SUMMARY)


def test_a_redirect_is_a_failure_that_is_tried_again_for_days(
    alert_scenario, webhook_receiver
):
    add_webhook(alert_scenario, webhook_receiver.url)
    webhook_receiver.status = 307
    alert_scenario.report_finding("low")
    alert_scenario.advance_clock(0)
    assert len(webhook_receiver.posts) == 1
    for delay_min in sending.RETRY_DELAYS_MIN:
        alert_scenario.advance_clock(delay_min)
    [failed_delivery] = alert_scenario.list_deliveries()
    assert (failed_delivery["state"], failed_delivery["attempts"]) == (
        "failed",
        len(webhook_receiver.posts),
    )
    assert "2026-03-14" < failed_delivery["tried_at"] < "2026-03-15"

    webhook_receiver.status = 200
    alert_scenario.admin.post(f"/deliveries/{failed_delivery['id']}/retry")
    alert_scenario.advance_clock(0)

    assert alert_scenario.list_deliveries()[0]["state"] == "sent"
    assert len({headers["webhook-id"] for headers, _ in webhook_receiver.posts}) == 1


def test_410_switches_the_webhook_off(alert_scenario, webhook_receiver):
    add_webhook(alert_scenario, webhook_receiver.url)
    webhook_receiver.status = 410
    for kind in ("stillness", "night_exit"):
        alert_scenario.report_finding(kind=kind)

    assert len(webhook_receiver.posts) == 1
    assert alert_scenario.admin.get("/webhooks")[0]["disabled"]


def test_a_removed_webhook_gets_nothing_more_and_only_its_admin_removes_it(
    alert_scenario, webhook_receiver
):
    path = f"/webhooks/{add_webhook(alert_scenario, webhook_receiver.url)['id']}"
    alert_scenario.report_finding(run_jobs=False)
    alert_scenario.agency.outsider.delete(path, status=404)
    alert_scenario.nina.delete(path, status=403)
    alert_scenario.admin.delete(path)
    alert_scenario.advance_clock(1)

    assert (webhook_receiver.posts, alert_scenario.list_deliveries()[0]["state"]) == (
        [],
        "skipped",
    )


def test_a_stalling_receiver_is_tried_once_and_blocks_no_other_delivery(
    alert_scenario, inbox, webhook_receiver, monkeypatch
):
    monkeypatch.setattr(http_client, "REQUEST_TIMEOUT_S", 1.5)
    add_webhook(alert_scenario, webhook_receiver.url)
    with WebhookReceiver() as slow_receiver:
        slow_receiver.status = None
        add_webhook(alert_scenario, slow_receiver.url, name="Slow")
        for kind in ("stillness", "night_exit", "long_absence"):
            alert_scenario.report_finding(kind=kind, run_jobs=False)
        alert_scenario.agency.run_jobs()

    assert (
        len(slow_receiver.posts),
        len(webhook_receiver.posts),
        len(inbox.pop_messages()),
    ) == (1, 3, 1)
    assert {
        (delivery["state"], delivery["result"])
        for delivery in alert_scenario.list_deliveries("q=slow")
    } == {("waiting", "No answer within 1.5 s.")}
    assert QUEUE_BY_KIND[JobKind.DELIVER_MESSAGES] is Queue.DELIVERY


def test_a_name_that_resolves_to_loopback_is_refused_when_it_is_used(
    alert_scenario, webhook_receiver, create_tls_context
):
    with WebhookReceiver(create_tls_context("pager.example")) as tls_receiver:
        alert_scenario.admin.post(
            "/webhooks", {"name": "Pager", "url": tls_receiver.url}
        )
        alert_scenario.report_finding()

    [blocked_delivery] = alert_scenario.list_deliveries()
    assert (blocked_delivery["state"], tls_receiver.posts) == ("failed", [])
    assert "loopback" in blocked_delivery["result"]


def test_the_checked_address_is_dialled_and_the_name_is_verified(
    alert_scenario, create_tls_context, monkeypatch
):
    resolved_hosts = []
    monkeypatch.setattr(
        ssrf_guard, "resolve_host", lambda h: resolved_hosts.append(h) or ["127.0.0.1"]
    )
    with (
        WebhookReceiver(create_tls_context("pager.example")) as valid_receiver,
        WebhookReceiver(create_tls_context("other.example")) as wrong_name_receiver,
    ):
        monkeypatch.setenv(
            "ALL_PROXY", f"http://127.0.0.1:{wrong_name_receiver.server_port}"
        )
        add_webhook(alert_scenario, valid_receiver.url)
        add_webhook(alert_scenario, wrong_name_receiver.url, name="Impostor")
        alert_scenario.report_finding()

    assert resolved_hosts == ["pager.example"] * 2
    assert (
        valid_receiver.posts[0][0]["Host"]
        == f"pager.example:{valid_receiver.server_port}"
    )
    assert wrong_name_receiver.posts == []
    assert "certificate" in alert_scenario.list_deliveries("q=impostor")[0]["result"]


def test_a_plainly_local_or_unencrypted_url_is_refused_at_once(
    agency, webhook_receiver
):
    hosts = ("127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]")
    for url in [
        *(f"https://{h}:{webhook_receiver.server_port}" for h in hosts),
        webhook_receiver.url,
    ]:
        problem = agency.admin.post("/webhooks", {"name": "A", "url": url}, status=422)
        assert problem["errors"][0]["field"] == "url"


def test_which_addresses_count_as_public():
    """The addresses are only classified; no connection is opened."""
    private_addresses = """10.1.2.3 172.16.0.9 192.168.1.9 127.0.0.2 169.254.1.9
        100.64.0.9 0.0.0.0
        224.0.0.9 255.255.255.255 :: ::1 fe80::9 fec0::9 fd12::9 ff0e::9 ::ffff:10.1.2.3
        ::10.1.2.3 64:ff9b::a01:203 2002:a01:203::9 2001::9"""

    assert [
        address
        for address in private_addresses.split()
        if ssrf_guard.is_public(ip_address(address))
    ] == []
    assert all(
        ssrf_guard.is_public(ip_address(address)) for address in ("11.0.0.9", "2a00::9")
    )


@pytest.mark.parametrize("flag_owner", ["settings", "organisation"])
def test_the_demo_sends_nothing(alert_scenario, inbox, webhook_receiver, flag_owner):
    add_webhook(alert_scenario, webhook_receiver.url)
    with alert_scenario.agency.open_scope() as scope:
        target = (
            alert_scenario.agency.settings
            if flag_owner == "settings"
            else get_organisation(scope)
        )
        target.simulated = True
    alert_scenario.report_finding()
    alert_scenario.admin.post("/email/test", {})
    alert_scenario.advance_clock(0)

    assert inbox.pop_messages() == webhook_receiver.posts == []
    assert len(alert_scenario.list_deliveries("state=skipped&q=demo")) == 3


def test_mail_is_retried_unless_the_error_is_permanent(alert_scenario, inbox):
    states = []
    for rcpt_error in ("451 Busy", None, "550 No such user"):
        inbox.rcpt_error = rcpt_error
        if rcpt_error:
            alert_scenario.admin.post("/email/test", {"to": "contact"})
        alert_scenario.advance_clock(1)
        states.append(alert_scenario.list_deliveries("q=night")[0]["state"])

    assert states == ["waiting", "sent", "failed"]
    assert inbox.pop_recipient_names() == ["night"]


def test_mail_signs_in_and_only_over_tls(alert_scenario, create_tls_context):
    logins = []

    def record_login(_server, _session, _envelope, _mechanism, auth_data):
        logins.append((auth_data.login, auth_data.password))
        return AuthResult(success=True)

    options = {"authenticator": record_login, "auth_require_tls": False}
    alert_scenario.admin.post("/email/test", {})
    for tls_context, count in [(None, 0), (create_tls_context("127.0.0.1"), 1)]:
        url_prefix = "smtp://me%40elm:p%2Fw@"
        with run_mail_server(
            alert_scenario.agency.settings,
            url_prefix,
            tls_context=tls_context,
            **options,
        ) as mailbox:
            alert_scenario.advance_clock(1)
        assert len(mailbox.pop_messages()) == count
        assert logins == [(b"me@elm", b"p/w")] * count


@pytest.mark.parametrize(
    ("overrides", "field"),
    [
        ({"smtp_url": "mail.example"}, "smtp_url"),
        ({"smtp_url": "smtp://me:hunter2/x@mail.example"}, "smtp_url"),
        ({"smtp_url": "smtp://me:hunter2@mail.example"}, "mail_from"),
        ({"webhook_networks": "the office"}, "webhook_networks"),
    ],
)
def test_a_bad_setting_is_named_and_no_password_is_shown(tmp_path, overrides, field):
    with pytest.raises(ValidationError, match=field) as raised:
        Settings(home=tmp_path, **overrides)

    assert "hunter2" not in str(raised.value)
