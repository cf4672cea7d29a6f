import pytest

from carelens_services.notifications.delivery import mail
from harness.programs import find_free_port
from tests.services.test_delivery import add_webhook
from tests.support.messages import run_mail_server

OUTAGE_TEXT = "Alerts are not reaching anyone"


def test_staff_and_doctor_see_that_alerts_reach_nobody_until_one_does(
    alert_scenario, inbox, webhook_receiver, run_cli, monkeypatch
):
    settings, omar = alert_scenario.agency.settings, alert_scenario.omar
    add_webhook(alert_scenario, webhook_receiver.url)
    working_url = settings.smtp_url
    settings.smtp_url = f"smtp+plain://127.0.0.1:{find_free_port()}"
    webhook_receiver.status = 500
    assert OUTAGE_TEXT not in omar.get_page("/today")

    alert_scenario.report_finding()

    assert OUTAGE_TEXT in omar.get_page("/today")
    assert OUTAGE_TEXT in alert_scenario.admin.get_page("/jobs")
    assert "Failing now" in alert_scenario.admin.get_page("/settings")
    assert OUTAGE_TEXT not in alert_scenario.agency.outsider.get_page("/today")
    for name in ("home", "database_url", "smtp_url", "mail_from"):
        monkeypatch.setenv(f"CARELENS_{name.upper()}", str(getattr(settings, name)))
    assert "BROKEN  Alerts of Elm Care are not reaching" in run_cli("doctor").stdout

    webhook_receiver.status = 204
    alert_scenario.advance_clock(1)
    assert "No alert is being emailed" in omar.get_page("/today")

    webhook_receiver.status = 500
    alert_scenario.report_finding(kind="night_exit")
    settings.smtp_url = working_url
    alert_scenario.advance_clock(1)
    assert "not reaching" not in omar.get_page("/today")
    assert "not reaching the webhook “Pager”" in alert_scenario.admin.get_page("/today")


@pytest.mark.parametrize("severity", ["urgent", "low"])
def test_escalation_moves_on_from_an_address_that_refuses(
    alert_scenario, inbox, severity
):
    inbox.refused_addresses = ["nina@elm.example"]

    alert_scenario.report_finding(severity)

    assert inbox.pop_recipient_names() == ["omar"]
    assert "not reaching Nina" in alert_scenario.nina.get_page("/today")
    assert "not reaching" not in alert_scenario.omar.get_page("/today")
    alert_scenario.advance_clock(5)
    assert inbox.pop_messages() == []


def test_a_brief_failure_does_not_escalate(alert_scenario, inbox):
    inbox.rcpt_error = "451 Try later"
    alert_scenario.report_finding()
    inbox.rcpt_error = None
    alert_scenario.advance_clock(1)
    assert inbox.pop_recipient_names() == ["nina"]


def test_an_unconfirmed_email_is_repeated_once_with_its_message_id(
    alert_scenario, inbox, monkeypatch
):
    monkeypatch.setattr(mail, "CONFIRMATION_TIMEOUT_S", 0.5)
    inbox.confirmation_delay_s = 3600
    alert_scenario.admin.post("/email/test", {})
    for _ in range(4):
        alert_scenario.advance_clock(10)

    first, second = inbox.pop_messages()
    assert first["Message-ID"] == second["Message-ID"]
    assert "may have arrived" in alert_scenario.list_deliveries("q=admin")[0]["result"]


def test_a_554_after_the_data_is_not_retried(alert_scenario, inbox):
    inbox.data_error = "554 Rejected as spam"
    alert_scenario.admin.post("/email/test", {})
    for _ in range(2):
        alert_scenario.advance_clock(10)
    [delivery] = alert_scenario.list_deliveries("q=admin")
    assert (delivery["state"], delivery["attempts"]) == ("failed", 1)


@pytest.mark.parametrize(
    ("address", "has_smtputf8", "expected_recipients"),
    [
        ("night@bücher.example", False, ["night@xn--bcher-kva.example"]),
        ("zoë@elm.example", False, []),
        ("zoë@elm.example", True, ["zoë@elm.example"]),
    ],
)
def test_only_a_non_ascii_local_part_needs_smtputf8(
    alert_scenario, address, has_smtputf8, expected_recipients
):
    settings = alert_scenario.agency.settings
    alert_scenario.set_policy(contact_email=address)
    with run_mail_server(settings, enable_SMTPUTF8=has_smtputf8) as mailbox:
        settings.mail_from = "Pflege Süd <care@süd.example>"
        alert_scenario.admin.post("/email/test", {"to": "contact"})
        alert_scenario.advance_clock(0)

    assert [message["To"] for message in mailbox.messages] == expected_recipients
    assert alert_scenario.list_deliveries("q=example")[0]["state"] != "waiting"


@pytest.mark.parametrize("retry_after", ["600", "Wed, 11 Mar 2026 12:10:00 GMT"])
def test_retry_after_pauses_every_message_to_that_webhook(
    alert_scenario, webhook_receiver, retry_after
):
    add_webhook(alert_scenario, webhook_receiver.url)
    webhook_receiver.status, webhook_receiver.retry_after = 429, retry_after
    alert_scenario.report_finding()
    webhook_receiver.status = 204

    alert_scenario.report_finding(kind="night_exit")
    alert_scenario.advance_clock(9)
    assert len(webhook_receiver.posts) == 1
    alert_scenario.advance_clock(2)
    assert [row["state"] for row in alert_scenario.list_deliveries()] == ["sent"] * 2
