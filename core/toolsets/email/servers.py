"""Signing in to IMAP and SMTP servers, and handing a message over. All of this blocks."""

import base64
import imaplib
import re
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from core.accounts.logins import ImapAccount, Server, is_loopback
from core.text import one_line
from core.toolsets.email.mailbox import Outgoing
from core.types.results import ToolError

TIMEOUT = 30
CONFIRM_TIMEOUT = 150  # Servers scan a message before they confirm it.


class LoginRefused(Exception):
    """A server refused the login. The text completes "I can't sign in: ..."."""


@contextmanager
def imap_session(account: ImapAccount) -> Iterator[imaplib.IMAP4]:
    server = account.imap
    with _as_tool_errors(server):
        tls = _tls(account, server)
        if server.security == "tls":
            imap: imaplib.IMAP4 = imaplib.IMAP4_SSL(
                server.host, server.port, ssl_context=tls, timeout=TIMEOUT
            )
        else:
            imap = imaplib.IMAP4(server.host, server.port, TIMEOUT)
        try:
            if server.security == "starttls":
                imap.starttls(tls)
            _imap_login(imap, account)
            yield imap
            with suppress(OSError, imaplib.IMAP4.error):  # The work is done.
                imap.logout()
        finally:
            with suppress(OSError):  # It may be closed already.
                imap.shutdown()


@contextmanager
def smtp_session(account: ImapAccount) -> Iterator[smtplib.SMTP]:
    server = account.smtp
    assert server
    with _as_tool_errors(server):
        tls, where = _tls(account, server), (server.host, server.port, "[127.0.0.1]")
        if server.security == "tls":
            smtp: smtplib.SMTP = smtplib.SMTP_SSL(*where, timeout=TIMEOUT, context=tls)
        else:
            smtp = smtplib.SMTP(*where, timeout=TIMEOUT)
        with closing(smtp):
            if server.security == "starttls":
                smtp.starttls(context=tls)
            smtp.ehlo_or_helo_if_needed()
            if smtp.has_extn("auth"):
                _smtp_login(smtp, account)
            yield smtp
            with suppress(OSError):  # The work is done.
                smtp.quit()


def submit(account: ImapAccount, message: Outgoing) -> None:
    """Send a message through SMTP, to every recipient or to none."""
    head, gap, body = message.data.partition(b"\r\n\r\n")
    without_bcc = re.sub(rb"\r\nBcc:[^\r]*(\r\n[ \t][^\r]*)*", b"", head) + gap + body
    with smtp_session(account) as smtp:
        _require(smtp.mail(account.address), f"the sender {account.address}")
        for recipient in message.recipients:
            _require(smtp.rcpt(recipient), f"the recipient {recipient}")
        assert smtp.sock
        smtp.sock.settimeout(CONFIRM_TIMEOUT)
        try:
            answer = smtp.data(without_bcc)
        except smtplib.SMTPDataError as error:
            answer = error.smtp_code, _said(error.smtp_error).encode()
        except OSError as error:
            cause = f"The connection to {account.smtp} broke before it confirmed the message."
            raise ToolError("uncertain", cause) from error
        if answer[0] < 0:
            raise ToolError("uncertain", f"{account.smtp} gave an answer that is not SMTP.")
        _require(answer, "the message")


def _require(answer: tuple[int, bytes], what: str) -> None:
    code, text = answer
    if code // 100 != 2:
        message = f"Nothing was sent. The mail server refused {what}: {code} {_said(text)}"
        raise ToolError("rejected", message, "Try again later." if code < 500 else "")


def _imap_login(imap: imaplib.IMAP4, account: ImapAccount) -> None:
    try:
        if "AUTH=PLAIN" in imap.capabilities or not (account.user + account.password).isascii():
            imap.authenticate("PLAIN", lambda _: _plain(account))
        else:
            imap.login(quoted(account.user), account.password)
    except imaplib.IMAP4.error as error:
        transient = re.search(r"\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG)\]", str(error))
        if transient or isinstance(error, imaplib.IMAP4.abort):
            raise
        raise LoginRefused(f"{account.imap} refused the login ({_said(error.args[0])})") from None


def _smtp_login(smtp: smtplib.SMTP, account: ImapAccount) -> None:
    try:
        if (account.user + account.password).isascii():
            smtp.login(account.user, account.password)
        else:  # smtplib can encode only an ASCII login.
            code, text = smtp.docmd("AUTH PLAIN", base64.b64encode(_plain(account)).decode())
            if code != 235:
                raise smtplib.SMTPAuthenticationError(code, text)
    except smtplib.SMTPAuthenticationError as error:
        if error.smtp_code < 500:
            raise
        raise LoginRefused(
            f"{account.smtp} refused the login ({_said(error.smtp_error)})"
        ) from None


def quoted(text: str) -> str:
    return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", text))


def _plain(account: ImapAccount) -> bytes:
    return f"\0{account.user}\0{account.password}".encode()


def _tls(account: ImapAccount, server: Server) -> ssl.SSLContext | None:
    if server.security != "none":
        return ssl.create_default_context(cadata=account.certificate or None)
    if not is_loopback(server.host):
        message = f"{server} is not on this machine, so the password must be encrypted."
        raise ToolError("insecure", message, "Connect it with TLS or STARTTLS.")
    return None


@contextmanager
def _as_tool_errors(server: Server) -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        message = f"The certificate of {server} is not trusted: {error.verify_message}."
        advice = "Check the host name. For a server of your own, connect with --certificate FILE."
        raise ToolError("insecure", message, advice) from None
    except (OSError, UnicodeError, imaplib.IMAP4.error) as error:
        cause = _said(getattr(error, "strerror", None) or str(error)) or type(error).__name__
        message = f"The mail server {server} cannot be used: {cause}."
        raise ToolError("unreachable", message, "Try again later.") from None


def _said(text: bytes | str) -> str:
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    return one_line(text, 300).rstrip(".")
