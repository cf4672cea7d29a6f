"""Sends one email through the operator's SMTP server."""

from contextlib import suppress
from dataclasses import dataclass
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, parseaddr
from urllib.parse import unquote, urlsplit

import aiosmtplib
import idna

from carelens.core.clock import get_utc_now
from carelens_services.notifications.delivery.results import SendResult, SendStatus
from carelens_services.platform.settings import SMTP_PORTS, Settings

COMMAND_TIMEOUT_S = 15.0
# A server may scan a message before it confirms it, and a retry would be a duplicate.
CONFIRMATION_TIMEOUT_S = 45.0
UNCONFIRMED_MESSAGE = "The mail server did not confirm it. It may have arrived."
# A fault of the settings and not of the message, so the message is kept for a retry.
_AUTHENTICATION_REQUIRED = 530


@dataclass(frozen=True)
class EmailContent:
    subject: str
    text: str


async def send_email(
    settings: Settings, recipient: str, message_id: str, content: EmailContent
) -> SendResult:
    server = urlsplit(settings.smtp_url)
    sender_name, sender = parseaddr(settings.mail_from)
    try:
        sender, recipient = _encode_domain(sender), _encode_domain(recipient)
    except idna.IDNAError as error:
        return SendResult(SendStatus.REFUSED, f"The domain is not valid: {error}.")
    local_part, _, domain = sender.rpartition("@")
    needs_utf8 = not (sender + recipient).isascii()
    message = EmailMessage(SMTP.clone(utf8=needs_utf8, cte_type="7bit"))
    message["From"] = Address(sender_name, local_part, domain)
    message["To"] = recipient
    message["Subject"] = " ".join(content.subject.split())
    message["Date"] = format_datetime(get_utc_now())
    message["Message-ID"] = f"<{message_id}@{domain}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(content.text)
    client = aiosmtplib.SMTP(
        hostname=server.hostname,
        port=server.port or SMTP_PORTS[server.scheme],
        username=server.username and unquote(server.username),
        password=server.password and unquote(server.password),
        use_tls=server.scheme == "smtps",
        start_tls=server.scheme == "smtp",
        local_hostname=domain,
        timeout=COMMAND_TIMEOUT_S,
    )
    try:
        await client.connect()
        return await _transfer_message(client, sender, recipient, message, needs_utf8)
    except aiosmtplib.SMTPException as error:
        text = f"The mail server failed: {error.message}"
        return SendResult(SendStatus.UNREACHABLE, text)
    finally:
        with suppress(aiosmtplib.SMTPException, OSError):
            await client.quit(timeout=1)
        client.close()


async def _transfer_message(
    client: aiosmtplib.SMTP,
    sender: str,
    recipient: str,
    message: EmailMessage,
    needs_utf8: bool,
) -> SendResult:
    if needs_utf8:
        await client.ehlo()
        if not client.supports_extension("smtputf8"):
            text = "The mail server takes only ASCII before the @ (it lacks SMTPUTF8)."
            return SendResult(SendStatus.REFUSED, text)
    options = ["SMTPUTF8"] if needs_utf8 else []
    try:
        await client.mail(sender, options=options, encoding="utf-8")
        await client.rcpt(recipient, encoding="utf-8")
        try:
            await client.data(message.as_bytes(), timeout=CONFIRMATION_TIMEOUT_S)
        except aiosmtplib.SMTPTimeoutError, aiosmtplib.SMTPServerDisconnected:
            return SendResult(SendStatus.UNCONFIRMED, UNCONFIRMED_MESSAGE)
    except aiosmtplib.SMTPResponseException as error:
        text = f"The mail server said {error.code} {error.message}"
        if error.code == _AUTHENTICATION_REQUIRED:
            return SendResult(SendStatus.UNREACHABLE, text)
        status = SendStatus.REFUSED if error.code >= 500 else SendStatus.RETRY
        return SendResult(status, text)
    return SendResult(SendStatus.SENT, "The mail server took it.")


def _encode_domain(address: str) -> str:
    """Return `address` with its domain in ASCII, which needs no SMTPUTF8."""
    local_part, _, domain = address.rpartition("@")
    if domain.isascii():
        return address
    return f"{local_part}@{idna.encode(domain, uts46=True).decode()}"
