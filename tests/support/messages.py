"""A mail server and a webhook receiver on loopback, and alerts to send to them."""

import asyncio
import email
import email.policy
import json
import re
import socket
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import UUID

import pytest
from aiosmtpd.controller import Controller

from carelens.core.clock import get_utc_now
from carelens_services.notifications.delivery import ssrf_guard
from carelens_services.organisation.alerts.kinds import AlertKind
from carelens_services.organisation.alerts.models import Severity
from carelens_services.organisation.alerts.reconciliation import (
    AlertCandidate,
    reconcile_alert,
)
from carelens_services.platform.jobs.kinds import JobKind

WEDNESDAY_NOON = datetime(2026, 3, 11, 12, tzinfo=UTC)
SUMMARY = "No movement since 08:00, last in the bathroom."


class Inbox:
    rcpt_error = data_error = None
    refused_addresses = ()
    confirmation_delay_s = 0

    def __init__(self):
        self.messages = []

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        envelope.rcpt_tos.append(address)
        if address in self.refused_addresses:
            return "550 No such user"
        return self.rcpt_error or "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        message = email.message_from_string(
            envelope.content.decode(), policy=email.policy.default
        )
        assert envelope.rcpt_tos == [message["To"]]
        self.messages.append(message)
        await asyncio.sleep(self.confirmation_delay_s)
        return self.data_error or "250 OK"

    def pop_messages(self):
        messages, self.messages = self.messages, []
        return messages

    def pop_recipient_names(self):
        """Pop the messages and return the sorted local parts of their recipients."""
        return sorted(
            message["To"].partition("@")[0] for message in self.pop_messages()
        )


def extract_link(message):
    return re.search(r"http\S+", message.get_content())[0]


@contextmanager
def run_mail_server(settings, url_prefix="smtp+plain://", **options):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    inbox = Inbox()
    server = Controller(inbox, "127.0.0.1", port, server_hostname="mail", **options)
    server.start()
    settings.smtp_url = f"{url_prefix}127.0.0.1:{port}"
    settings.mail_from = "Carelens <carelens@elm.example>"
    try:
        yield inbox
    finally:
        server.stop()


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((dict(self.headers), body))
        if self.server.status is None:
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                while not self.server.closing.wait(0.05):
                    self.wfile.write(b".")
            return
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()

    def log_message(self, *_):
        pass


class WebhookReceiver(ThreadingHTTPServer):
    """A webhook server. If `status` is None, it sends an endless, slow response."""

    status = 204
    retry_after = None

    def __init__(self, tls_context=None):
        super().__init__(("127.0.0.1", 0), _WebhookHandler)
        self.posts, self.closing = [], threading.Event()
        if tls_context:
            self.socket = tls_context.wrap_socket(self.socket, server_side=True)
        self.url = (
            f"http{'s' * bool(tls_context)}://pager.example:{self.server_port}/hook"
        )
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def list_payloads(self):
        return [json.loads(body) for _, body in self.posts]


@pytest.fixture
def webhook_receiver(monkeypatch):
    """A webhook server. Every host name resolves to 127.0.0.1 with no DNS lookup."""
    monkeypatch.setattr(ssrf_guard, "resolve_host", lambda _: ["127.0.0.1"])
    with WebhookReceiver() as server:
        yield server


class AlertScenario:
    """An alert scenario with one resident, Ada.

    Nina is her clinician, Omar is another clinician, and Night is the on-call contact.
    """

    def __init__(self, agency, time_machine):
        time_machine.move_to(WEDNESDAY_NOON)
        self.agency, self.admin, self.clock = agency, agency.admin, time_machine
        self.nina = agency.add_user("clinician", "Nina")
        self.omar = agency.add_user("clinician", "Omar")
        self.ada = agency.add_resident("Ada Lovelace", clinician_id=self.nina.user_id)
        self.set_policy()
        agency.run_jobs()

    def set_policy(self, **changes):
        contact = {"contact_name": "Night", "contact_email": "night@elm.example"}
        self.admin.put("/alert-policy", contact | changes)

    def report_finding(
        self,
        severity="urgent",
        *,
        run_jobs=True,
        subject_id=None,
        kind="stillness",
        **changes,
    ):
        """Report a finding. By default, repeated calls belong to one episode."""
        last_true_at = changes.get("last_true_at", get_utc_now())
        values = {
            "severity": Severity(severity),
            "summary": SUMMARY,
            "started_at": min(WEDNESDAY_NOON, last_true_at),
            "last_true_at": last_true_at,
            "is_ongoing": False,
        }
        with self.agency.open_scope() as scope:
            reconcile_alert(
                scope,
                subject_id or UUID(self.ada),
                AlertKind(kind),
                [AlertCandidate(**values | changes)],
            )
        if run_jobs:
            self.agency.run_jobs()

    @property
    def path(self):
        """The URL path of the newest alert."""
        return f"/alerts/{self.admin.get('/alerts?state=all')[0]['id']}"

    def advance_clock(self, minutes):
        self.clock.shift(60 * minutes + 1)
        self.agency.run_jobs(JobKind.DELIVER_ALERTS, JobKind.DELIVER_MESSAGES)

    def list_deliveries(self, query="channel=webhook"):
        return self.admin.get(f"/deliveries?{query}")


@pytest.fixture
def alert_scenario(agency, time_machine):
    return AlertScenario(agency, time_machine)


@pytest.fixture
def inbox(alert_scenario):
    with run_mail_server(alert_scenario.agency.settings) as server_inbox:
        yield server_inbox
