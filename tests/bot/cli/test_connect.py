import asyncio
import base64
import hashlib
import json
import re
import stat
from urllib.parse import parse_qsl, urlsplit

import pytest

from bot.cli.commands.connect import parse_server
from core.accounts import logins
from core.errors import UserError
from tests.standins import calendar
from tests.standins.gmail import Gmail
from tests.standins.google import ADDRESS, CLIENT_ID, CLIENT_SECRET, REFRESH_TOKEN
from tests.standins.mail import PASSWORD, Dovecot, Mail
from tests.standins.server import ApiError
from tests.world import OWNER, PATIENCE


class Consenting(Gmail):
    """Gives tokens for the code `4/good`, if the verifier fits the link that was opened."""

    link = None
    unticked = ()

    def grant(self, form):
        if form["grant_type"] != "authorization_code":
            return super().grant(form)
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        expected = "4/good", self.link["code_challenge"], self.link["redirect_uri"]
        if (form["code"], challenge, form["redirect_uri"]) != expected:
            return None
        self.scopes = [s for s in self.link["scope"].split() if not s.endswith(self.unticked)]
        return {"refresh_token": REFRESH_TOKEN, "scope": " ".join(self.scopes)}

    def calendar_calendarList_get(self, call):
        return {"id": ADDRESS}

    def drive_about_get(self, call):
        return {"user": {"emailAddress": ADDRESS}}

    def docs_documents_get(self, call):
        raise ApiError("Requested entity was not found.", 404)

    sheets_spreadsheets_get = docs_documents_get


async def sign_in(shell, google, *arguments):
    process = await shell.spawn("connect", "google", *arguments, GOOGLE_API_URL=google.url)
    shown = await asyncio.wait_for(process.stdout.readuntil(b"page's address"), 2 * PATIENCE)
    link = re.search(r"https://accounts\S+", shown.decode())[0]
    google.link = asked = dict(parse_qsl(urlsplit(link).query))
    back = f"{asked['redirect_uri']}/?code=4%2Fgood&state="
    out, err = await process.communicate(f"4/good\n{back}old\n {back}{asked['state']}\r\n".encode())
    return (out + err).decode()


async def test_google_is_connected_by_pasting_and_asks_for_no_more_than_is_needed(shell):
    async with Consenting() as google:
        client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
        client["token_uri"] = f"{google.url}/token"
        file = shell.home.parent / "client secret.json"
        file.write_text(json.dumps({"installed": client}), encoding="utf-8-sig")

        said = await sign_in(shell, google, "--client", file, "--for", "Mail", "--read-only")
        assert "Paste the whole address" in said and "from another try" in said
        assert f"✓ Connected google ({ADDRESS}) for mail, to read only" in said
        assert google.scopes == ["https://www.googleapis.com/auth/gmail.readonly"]
        assert stat.S_IMODE((shell.home / "accounts.json").stat().st_mode) == 0o600

        everything = ("--name", "work", "--for", "drive,calendar,mail")
        google.unticked = ("gmail.send",)
        assert "did not grant gmail.send" in await sign_in(shell, google, *everything)
        assert len(logins.load(shell.home)) == 1
        google.unticked = ()
        assert "✓ Connected work" in await sign_in(shell, google, *everything)
    assert not google.refusals

    listed = await shell.sayso("connect", "list", "--json")
    assert [(row["name"], row["services"]) for row in json.loads(listed.out)] == [
        ("google", ["mail"]),
        ("work", ["mail", "calendar", "drive"]),
    ]
    assert REFRESH_TOKEN not in listed.out
    assert "Removed google" in (await shell.sayso("connect", "remove", "Google")).out
    assert [account.name for account in logins.load(shell.home)] == ["work"]


async def test_the_command_in_the_notice_mends_a_login_while_the_bot_runs(shell):
    async with Consenting() as google:
        shell.env["GOOGLE_API_URL"] = google.url
        google.connect(shell, name="work", services=("mail",))
        google.revoked = True
        await shell.start()
        await shell.telegram.user_says("/run emails {}")
        notice = await shell.telegram.bot_says(OWNER, "🔑", PATIENCE)
        google.revoked = False
        arguments = notice.text.partition("sayso connect google ")[2].split()
        assert "✓ Connected work" in await sign_in(shell, google, *arguments)
        await shell.telegram.user_says("/run emails {}")
        await shell.telegram.bot_says(OWNER, "inbox: 0 messages", PATIENCE)


async def test_caldav_finds_the_calendars_from_the_servers_address(shell, tmp_path):
    with calendar.radicale_process(tmp_path) as url:
        async with calendar.Radicale(url):
            command = ("connect", "caldav", "--url", url, "--user", "ada")
            assert "refused the login" in (await shell.sayso(*command, typed="wrong\n")).err
            ran = await shell.sayso(*command, typed=f"{calendar.PASSWORD}\n")
    assert f"Found 1 calendar at {url}/ada/" in ran.out, ran.err
    assert logins.load(shell.home)[0].url == f"{url}/ada/"


async def test_imap_is_saved_only_once_both_servers_accept_it(shell):
    with Dovecot() as dovecot:
        async with Mail(dovecot) as mail:
            dovecot.authority.cert_pem.write_to_path(pem := shell.home.parent / "ca.pem")
            command = ("connect", "imap", "--user", mail.user, "--certificate", pem)
            servers = f"127.0.0.1:{dovecot.tls_port}\nstarttls://127.0.0.1:{mail.smtp_port}"
            ran = await shell.sayso(*command, typed=f"{ADDRESS}\n{servers}\n{PASSWORD}\r\n")
            assert f"✓ Connected imap ({ADDRESS}) for mail" in ran.out, ran.err
            saved = logins.load(shell.home)

            mended = await shell.sayso(*saved[0].mend.split()[1:], typed="not the password\n")
            assert mended.status == 1 and "refused the login" in mended.err
            assert "app password" in mended.err and logins.load(shell.home) == saved


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Mail.Example.com", ("mail.example.com", 587, "starttls")),
        (' "mail.example.com:465" ', ("mail.example.com", 465, "tls")),
        ("none://[::1]:1025", ("::1", 1025, "none")),
    ],
)
def test_a_servers_port_says_how_it_is_encrypted(typed, meant):
    assert tuple(parse_server(typed, 587).model_dump().values()) == meant
    with pytest.raises(UserError, match=r"Write it as mail\.example\.com:587"):
        parse_server(f"{typed}:99999", 587)
