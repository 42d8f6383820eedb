"""Real mail servers on loopback: Dovecot for IMAP and aiosmtpd for SMTP, both with TLS."""

import asyncio
import contextlib
import email
import email.policy
import getpass
import grp
import imaplib
import os
import pwd
import secrets
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from email.message import EmailMessage
from pathlib import Path

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult

from core.accounts import logins

PASSWORD = 'pa"ss wörd\\1'
ASCII_PASSWORD = 'pa"ss {word}\\1'
CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/run
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
default_login_user = {login}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
ssl_cert = <{folder}/cert.pem
ssl_key = <{folder}/cert.pem
auth_failure_delay = 0
mail_fsync = never
mail_location = maildir:{folder}/mail/%u
passdb {{
  driver = passwd-file
  args = {folder}/users
  default_fields = nodelay=y
}}
userdb {{
  driver = static
  args = uid={user} gid={group}
}}
namespace inbox {{
  inbox = yes
  mailbox "Gesendete Objekte" {{
    special_use = \\Sent
    auto = create
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


def free_port():
    """Below the ports that the system hands out, so that none is taken before its server starts."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_for_port(port, process, log):
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.02)
    raise RuntimeError(f"{process.args[0]} did not start: {log.exists() and log.read_text()}")


def raw_email(subject="Lunch?", body="Are you free at noon?", **headers):
    """A message's bytes. Write `Reply_To` for Reply-To."""
    message = EmailMessage(email.policy.SMTP)
    usual = {"From": "Bob <bob@example.org>", "To": "ada@example.com", "Subject": subject}
    usual["Message_ID"] = f"<{secrets.token_hex(6)}@example.org>"
    for name, value in (usual | headers).items():
        message[name.replace("_", "-")] = value
    message.set_content(body)
    return message.as_bytes()


def parsed(data):
    return email.message_from_bytes(data, policy=email.policy.default)


class Dovecot:
    """One server for many tests, each with a user of its own."""

    def __enter__(self):
        program = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
        if not program:
            pytest.skip("Dovecot is not installed (apt install dovecot-imapd)")
        # Not under pytest's folder, which the users that Dovecot turns into cannot enter.
        self.folder = folder = Path(tempfile.mkdtemp(prefix="dovecot"))
        user, login = ("dovecot", "dovenull") if os.geteuid() == 0 else [getpass.getuser()] * 2
        self.port, self.tls_port, self.authority = free_port(), free_port(), trustme.CA()
        self.certificate = self.authority.issue_cert("127.0.0.1")
        self.certificate.private_key_and_cert_chain_pem.write_to_path(folder / "cert.pem")
        group = grp.getgrgid(pwd.getpwnam(user).pw_gid).gr_name
        values = {"user": user, "login": login, "group": group, "folder": folder}
        (folder / "conf").write_text(
            CONFIG.format(port=self.port, tls_port=self.tls_port, **values)
        )
        self.users = [f"user{number}" for number in range(200)]
        passwords = dict.fromkeys(self.users, PASSWORD) | {"ascii": ASCII_PASSWORD}
        lines = [f"{user}:{{PLAIN}}{password}\n" for user, password in passwords.items()]
        (folder / "users").write_text("".join(lines))
        (folder / "mail").mkdir()
        for path in (folder, folder / "mail", folder / "users"):
            shutil.chown(path, user)
        self._process = subprocess.Popen([program, "-F", "-c", folder / "conf"])
        wait_for_port(self.port, self._process, folder / "log")
        return self

    def __exit__(self, *exc_info):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


class Mail:
    """One person's mailbox in Dovecot, and an SMTP server that keeps what it is sent."""

    def __init__(self, dovecot):
        self.dovecot, self.user = dovecot, dovecot.users.pop()
        self.envelopes = []
        self.password = PASSWORD  # For SMTP.
        self.files_sent = False  # As some providers do.
        self.trouble = None  # For the next message: `cut`, `lose`, `hang` or `refuse`.
        self.arrived = asyncio.Event()

    async def __aenter__(self):
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.dovecot.certificate.configure_cert(tls)
        options = {"hostname": "localhost", "auth_required": True, "authenticator": self._admit}
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(
            lambda: SMTP(self, tls_context=tls, require_starttls=True, **options), "127.0.0.1", 0
        )
        # As on port 465, and with the only mechanism that some providers have.
        implicit = options | {"auth_require_tls": False, "auth_exclude_mechanism": ["PLAIN"]}
        self._tls_server = await loop.create_server(
            lambda: SMTP(self, **implicit), "127.0.0.1", 0, ssl=tls
        )
        self.smtp_port = self._server.sockets[0].getsockname()[1]
        self.smtp_tls_port = self._tls_server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *exc_info):
        self._server.close()
        self._tls_server.close()

    def connect(self, world, name="home", **more):
        account = logins.ImapAccount(
            name=name,
            address="ada@example.com",
            user=self.user,
            password=PASSWORD,
            imap=logins.Server(host="127.0.0.1", port=self.dovecot.tls_port),
            smtp=logins.Server(host="127.0.0.1", port=self.smtp_port, security="starttls"),
            certificate=self.dovecot.authority.cert_pem.bytes().decode(),
            connected_at=time.time(),
        ).but(**more)
        logins.put(world.home, account)

    @property
    def sent(self):
        return [parsed(envelope.content) for envelope in self.envelopes]

    @contextlib.contextmanager
    def session(self):
        with imaplib.IMAP4("127.0.0.1", self.dovecot.port) as imap:
            imap.authenticate("PLAIN", lambda _: f"\0{self.user}\0{PASSWORD}".encode())
            yield imap

    def receive(self, *messages, unread=True, at=None, folder="INBOX"):
        with self.session() as imap:
            imap.create(f'"{folder}"')
            for data in messages:
                flags = None if unread else r"\Seen"
                assert imap.append(f'"{folder}"', flags, at or time.time(), data)[0] == "OK"

    def _admit(self, server, session, envelope, mechanism, given):
        right = (given.login.decode(), given.password.decode()) == (self.user, self.password)
        return AuthResult(success=right, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        trouble, self.trouble = self.trouble, None
        if trouble == "refuse":
            return "554 Looks like spam"
        if trouble != "lose":
            self.envelopes.append(envelope)
            if self.files_sent:
                self.receive(envelope.content, unread=False, folder="Gesendete Objekte")
        self.arrived.set()
        if trouble == "hang":
            await asyncio.Event().wait()
        if trouble:
            server.transport.abort()
        return "250 OK"
