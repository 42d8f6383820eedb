"""`sayso connect`. Connecting under a name that exists keeps whatever is not given anew."""

import asyncio
import re
import ssl
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args
from urllib.parse import urlsplit

import typer

from bot.cli.shared import Json, print_listing, with_app
from core.accounts import logins, oauth
from core.accounts.logins import Account, CaldavAccount, GoogleAccount, ImapAccount, Server, Service
from core.errors import UserError
from core.files import envfile
from core.runtime import Runtime
from core.settings import HOME, parse_list, parse_url
from core.text import count, did_you_mean
from core.toolsets.email import servers
from core.toolsets.email.drafts import parse_address
from core.types.results import ToolError

A = TypeVar("A", bound=Account)
command = typer.Typer(help="Connect mail, calendars and Google Drive.", no_args_is_help=True)

Name = Annotated[str, typer.Option(help="Your name for the account, such as work.")]
User = Annotated[str, typer.Option(help="The user name to sign in with.")]
ReadOnly = Annotated[
    bool | None, typer.Option("--read-only/--read-write", help="Never send or change anything.")
]
SERVER_HELP = "HOST or HOST:PORT. Put tls://, starttls:// or none:// before it to choose."
STARTTLS_PORTS = (25, 143, 587, 2525)
NO_CLIENT = """For Gmail alone, an app password is quicker: make one at
https://myaccount.google.com/apppasswords, and run sayso connect imap.

Otherwise Google needs an OAuth client of your own. At https://console.cloud.google.com:
1. Create a project, and enable the APIs you want: Gmail, Calendar, or Drive, Docs and Sheets.
2. Under Google Auth Platform, publish the app. Google first wants a homepage, a privacy policy and
   their domain, under Branding. In testing mode it wants none, but a login ends after seven days.
3. Create a client of the type Desktop app."""


@command.command()
def google(
    name: Name = "google",
    services: Annotated[
        str, typer.Option("--for", help="Any of mail, calendar, drive. Default: mail,calendar.")
    ] = "",
    client: Annotated[Path | None, typer.Option(help="The OAuth client's JSON file.")] = None,
    read_only: ReadOnly = None,
) -> None:
    """Gmail, Google Calendar and Drive. No browser is needed on this machine."""
    fields: dict[str, Any] = {"services": ("mail", "calendar"), "refresh_token": ""}
    fields |= _stored(GoogleAccount, name, read_only)
    fields |= {"services": _services(services)} if services else {}
    account = GoogleAccount.model_validate(fields | _client(client, fields))
    asking = oauth.Consent(account)
    print(f"\nOpen this link in a browser on any device, and allow access:\n\n{asking.link}\n")
    print("The browser then fails to load a page at 127.0.0.1. That is as it should be.")
    code = typer.prompt("Paste that page's address", value_proc=_retrying(asking.code_in))
    _save(account, lambda rt: asking.finish(rt, code))


@command.command()
def imap(
    name: Name = "imap",
    address: Annotated[str, typer.Option(help="Your email address.")] = "",
    imap_server: Annotated[str, typer.Option("--imap", help=SERVER_HELP)] = "",
    smtp_server: Annotated[str, typer.Option("--smtp", help=SERVER_HELP)] = "",
    user: User = "",
    certificate: Annotated[
        Path | None, typer.Option(help="A PEM certificate to trust, for a server of your own.")
    ] = None,
    read_only: ReadOnly = None,
) -> None:
    """Any other mail, by IMAP and SMTP. The password is asked for, or read from a pipe."""
    fields = _stored(ImapAccount, name, read_only)
    address = parse_address(address or fields.get("address") or typer.prompt("Email address"))
    if fields.get("address", address) != address:
        fields = {key: fields[key] for key in ("name", "connected_at", "read_only")}
    for key, given, port in (("imap", imap_server, 993), ("smtp", smtp_server, 587)):
        if given or not (fields.get(key) or (key == "smtp" and fields.get("read_only"))):
            usual = f"{key}.{address.partition('@')[2]}:{port}"
            fields[key] = parse_server(given or typer.prompt(f"{key.upper()} server", usual), port)
    fields |= {"certificate": _certificate(certificate)} if certificate else {}
    fields |= {"address": address, "user": user or fields.get("user", address)}
    account = ImapAccount.model_validate(fields | {"password": _password()})
    _save(account, lambda rt: asyncio.to_thread(_try_servers, account))


@command.command()
def caldav(
    name: Name = "caldav",
    url: Annotated[str, typer.Option(help="The server's address, or one calendar's.")] = "",
    user: User = "",
    address: Annotated[str, typer.Option(help="Your email address, for invitations.")] = "",
    read_only: ReadOnly = None,
) -> None:
    """Any other calendar. The password is asked for, or read from a pipe."""
    from core.accounts.discovery import discover

    fields = _stored(CaldavAccount, name, read_only)
    fields["url"] = _url(url or fields.get("url") or typer.prompt("CalDAV address"))
    fields["user"] = user = user or fields.get("user") or typer.prompt("User name")
    if address := address or fields.get("address") or (user if "@" in user else ""):
        fields["address"] = parse_address(address)
    account = CaldavAccount.model_validate(fields | {"password": _password()})

    async def check(rt: Runtime) -> CaldavAccount:
        found, calendars = await discover(rt, account)
        print(f"Found {count(calendars, 'calendar')} at {found.url}")
        return found

    _save(account, check)


@command.command("list")
def list_accounts(as_json: Json = False) -> None:
    """Show the connected accounts."""
    shown = ("name", "kind", "address", "services", "read_only")
    rows = [{key: getattr(account, key) for key in shown} for account in logins.load(_home())]
    rows = rows if as_json else [row | {"services": ", ".join(row["services"])} for row in rows]
    print_listing(rows, as_json, empty="No account is connected. See: sayso connect --help")


@command.command()
def remove(name: str) -> None:
    """Forget an account's login."""
    accounts = {account.name: account for account in logins.load(_home())}
    if not (gone := accounts.pop(name.strip().lower(), None)):
        hint = did_you_mean(name, accounts) or " See: sayso connect list"
        raise UserError(f"There is no account {name!r}.{hint}")
    logins.save(_home(), accounts.values())
    where = "https://myaccount.google.com/connections" if gone.kind == "google" else "its provider"
    print(f"Removed {gone.label}. To end the login itself, go to {where}")


def parse_server(text: str, usual_port: int) -> Server:
    form = r"(?:(tls|starttls|none)://)?(?:([\w.-]+)|\[([\w:]+)\])(?::([0-9]{1,5}))?/?"
    found = re.fullmatch(form, text.strip().strip("\"'").lower())
    if not found or not 0 < (port := int(found[4] or usual_port)) < 65536:
        raise UserError(f"{text!r} is not a server. Write it as mail.example.com:{usual_port}.")
    security = found[1] or ("starttls" if port in STARTTLS_PORTS else "tls")
    return Server.model_validate({"host": found[2] or found[3], "port": port, "security": security})


def _home() -> Path:
    return envfile.load()[HOME]


def _stored(kind: type[Account], name: str, read_only: bool | None) -> dict[str, Any]:
    """Get the fields to start from: those of the account with this name, if there is one."""
    name = logins.parse_name(name)
    old = next((account for account in logins.load(_home()) if account.name == name), None)
    if old and not isinstance(old, kind):
        raise UserError(f"{old.label} is a {old.kind} account. Choose another --name.")
    if old:
        print(f"Connecting {old.label} again. To add another account, give it a --name.")
    fields = (old.model_dump() if old else {}) | {"name": name, "connected_at": time.time()}
    return fields | ({} if read_only is None else {"read_only": read_only})


def _save(account: A, check: Callable[[Runtime], Awaitable[A]]) -> None:
    """Try the login with `check`, and save the account only if it works."""

    async def checked(rt: Runtime) -> Account:
        for secret in account.secrets:
            rt.settings.secrets.add(secret)
        try:
            working = await check(rt)
        except ToolError as error:
            said = f"{error.message} {error.recovery_action}".strip()
            raise UserError(rt.settings.secrets.mask(f"{said} Nothing was saved.")) from None
        logins.put(rt.home, working)
        return working

    saved = with_app(lambda app: checked(app.rt))
    uses = " and ".join(saved.services) + (", to read only" if saved.read_only else "")
    print(f"✓ Connected {saved.label} for {uses}. A running bot needs no restart.")


def _services(text: str) -> tuple[Service, ...]:
    named, known = parse_list(text.lower()), get_args(Service)
    if not named or set(named) - set(known):
        raise UserError(f"--for takes any of {', '.join(known)}, as in --for mail,drive.")
    return tuple(cast(Service, service) for service in known if service in named)


def _client(path: Path | None, stored: dict[str, Any]) -> dict[str, Any]:
    """Read the OAuth client from `path`, reuse another account's, or ask for one."""
    if path:
        return oauth.read_client(path)
    others = [account.model_dump() for account in logins.load(_home())]
    if known := next((each for each in [stored, *others] if "client_id" in each), None):
        return {key: known[key] for key in ("client_id", "client_secret", "auth_url", "token_url")}
    print(NO_CLIENT)
    client_id = typer.prompt("Client ID").strip()
    return {"client_id": client_id, "client_secret": _password("Client secret").strip()}


def _retrying(parse: Callable[[str], str]) -> Callable[[str], str]:
    """Wrap a parser so that Typer asks again when it refuses an answer."""

    def attempt(text: str) -> str:
        try:
            return parse(text)
        except UserError as error:
            raise typer.BadParameter(str(error)) from None

    return attempt


def _password(question: str = "Password or app password") -> str:
    typed: str = typer.prompt(question, hide_input=sys.stdin.isatty())
    return typed.rstrip("\r")


def _certificate(path: Path) -> str:
    with path.expanduser().open(encoding="ascii", errors="ignore") as file:
        found = re.findall(r"-+BEGIN CERTIFICATE-+[^-]+-+END CERTIFICATE-+", file.read(2**20))
    try:
        ssl.create_default_context(cadata="\n".join(found) or "none")
    except ssl.SSLError:
        raise UserError(f"{path} holds no certificate in the PEM format.") from None
    return "\n".join(found)


def _url(text: str) -> str:
    url = text.strip().strip("\"'")
    url = url if "://" in url else f"https://{url}"
    try:
        if urlsplit(parse_url(url)).username is None:
            return url
    except (UserError, ValueError):
        raise UserError("Write the address as https://dav.example.com/.") from None
    raise UserError("Leave the user name and password out of the address. They are asked for.")


def _try_servers(account: ImapAccount) -> ImapAccount:
    from core.toolsets.email.imap_messages import OpenFolder
    from core.toolsets.email.imap_session import signed_in

    try:
        with signed_in(account) as session:
            OpenFolder(session, "INBOX")
            print(f"Signed in to {account.imap}")
        if not account.read_only:
            with servers.smtp_session(account):
                print(f"Signed in to {account.smtp}")
    except servers.LoginRefused as refusal:
        advice = "Many providers want an app password, and some a --user that is not the address."
        raise ToolError("signed_out", f"{refusal}.", advice) from None
    return account
