"""A server's entry in mcp.json."""

import hashlib
import json
import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from core.errors import Problem, UserError
from core.records import Json, Record
from core.secrets import is_secret_name
from core.settings import Settings, parse_list, parse_url
from core.text import did_you_mean
from core.times import parse_duration
from core.tools.tool import DEFAULT_TIMEOUT
from core.toolsets.mcp import document

MAX_SERVERS, MAX_NAME = 100, 32
VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]*?)(?::-([^{}]*))?\}")
_SECRET_HEADER = re.compile(r"auth|token|key|secret|cookie|password", re.IGNORECASE)
_PLAIN_NAME = re.compile(
    r"(?i)(^|_)(TZ|TIMEZONE|LANG|REGION|USER|USERNAME|EMAIL|OWNER|ORG|REPO|PROJECT|MODEL)$"
)
_ALIASES = {"transport": "type", "serverurl": "url", "httpurl": "url", "environment": "env"}
# Other clients' keys, which are ignored: what was approved there is not approved here.
_FOREIGN = {"autoapprove", "alwaysallow", "trust", "name", "gallery", "version", "source", "dev"}
_TYPES = {"streamablehttp": "http", "streamable": "http", "remote": "http", "local": "stdio"}


def plain_key(word: str) -> str:
    """Drop the case and the separators of a key, in which clients differ."""
    return re.sub(r"[\s_-]", "", word).lower()


def _text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, bool | int | float) else value


def _seconds(value: Any) -> Any:
    return parse_duration(value) if isinstance(value, str) and not value.isdecimal() else value


Text = Annotated[str, BeforeValidator(_text)]
Choice = Annotated[
    Literal["read", "allow", "ask", "deny"], BeforeValidator(lambda v: plain_key(str(v)))
]
Words = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: parse_list(v) if isinstance(v, str) else v)
]


class OAuth(Record):
    """Settings for a provider that needs a client registered by hand, or named scopes."""

    model_config = ConfigDict(extra="forbid")

    issuer: str = ""
    client_id: Text = ""
    client_secret: str = ""
    scopes: Words | None = None


class Entry(Record):
    name: str
    type: Literal["stdio", "http", "sse"]
    command: str = ""
    args: tuple[Text, ...] = ()
    env: dict[str, Text] = {}  # noqa: RUF012
    cwd: str = ""
    url: str = ""
    headers: dict[str, Text] = {}  # noqa: RUF012
    oauth: OAuth = Field(default_factory=OAuth)
    description: str = ""
    disabled: bool = False
    enabled: bool = True
    timeout: Annotated[float, BeforeValidator(_seconds), Field(gt=0)] = DEFAULT_TIMEOUT
    tool_policies: dict[str, Choice] = {}  # noqa: RUF012
    trust_tool_annotations: bool = False
    roots: tuple[str, ...] = ()
    sampling: bool = False
    elicitation: bool = False

    @property
    def may_ask(self) -> bool:
        """Whether the server may make requests of us during a call."""
        return bool(self.roots) or self.sampling or self.elicitation

    @property
    def identity(self) -> str:
        """A digest of which server this is. Reviews are bound to it. Keys are not part of it."""
        # Stored reviews depend on this list, so it does not grow with `is_secret_name`.
        keys = re.compile(r"(?i)(^|_)(TOKEN|KEY|SECRET|PASSWORD|PASSWD)$")
        env = {name: "" if keys.search(name) else value for name, value in self.env.items()}
        return digest(self.command, self.args, env, self.cwd, self.url)

    @property
    def connection_digest(self) -> str:
        """A digest of the settings that a connection depends on. A change means reconnecting."""
        transport = self.model_dump(include={"type", "env", "headers", "oauth"})
        return digest(self.identity, transport, bool(self.roots), self.sampling, self.elicitation)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def safe_name(written: str) -> str:
    """Make a server's name fit for `mcp__server__tool`.

    It gets no `__` and no final `_`, so that a tool's name splits in only one way.
    """
    name = re.sub(r"_+", "_", re.sub(r"[^A-Za-z0-9_-]+", "-", written))[:MAX_NAME].strip("_-")
    if not name or name == "read":  # `@mcp:read` is every MCP tool that only reads.
        raise UserError("Give it another name, of letters from a to z, digits and hyphens.")
    return name


def comparable(written: str) -> str:
    """Give the name that a server goes by, or the written one if that cannot be used."""
    try:
        return safe_name(written)
    except UserError:  # Loading the file reports that.
        return written


def load(path: Path, settings: Settings) -> tuple[dict[str, Entry], list[Problem]]:
    """Read the enabled, valid servers and the problems. Raises UserError if the file is broken."""
    text = document.read(path)
    written = document.servers_in(text)
    if len(written) > MAX_SERVERS:
        raise UserError(f"It has {len(written):,} servers, and the limit is {MAX_SERVERS}.")
    entries: dict[str, Entry] = {}
    problems = []
    for name, raw in written.items():
        notes = unknown_keys(raw)
        try:
            if entry := parse(name, raw, settings):
                if entry.name in entries:
                    raise UserError(f"Another server is also called {entry.name}. Rename one.")
                entries[entry.name] = entry
        except UserError as error:
            notes.append(f"It is skipped. {error}")
        line = document.line_of(text, name) if notes else None
        problems += [Problem(path.name, f"Server {name[:60]}: {note}", line) for note in notes]
    return entries, problems


def switched_off(path: Path) -> list[str]:
    """Name the servers that are switched off. Raises UserError if the file is broken."""
    written = document.servers_in(document.read(path))
    return [comparable(name) for name, raw in written.items() if is_off(raw)]


def is_off(raw: Any) -> bool:
    given = known_keys(raw) if isinstance(raw, dict) else {}
    return given.get("disabled") in (True, "true") or given.get("enabled") in (False, "false")


def how_to_enable(names: list[str], command: str = "sayso mcp") -> str:
    which = names[0] if len(names) == 1 else "NAME"
    return f"Switched off: {', '.join(names)}. To turn one on: {command} enable {which}"


def known_keys(raw: Json) -> Json:
    """Keep the keys that Sayso reads, in its own spelling."""
    fields = {plain_key(field): field for field in Entry.model_fields} | _ALIASES
    given = {plain_key(key): value for key, value in raw.items() if value is not None}
    return {fields[key]: value for key, value in given.items() if key in fields}


def variables(entry: Json) -> dict[str, bool]:
    """Name the variables that an entry uses, each with whether it must be set."""
    used: dict[str, bool] = {}
    for found in VARIABLE.finditer(json.dumps(known_keys(entry), ensure_ascii=False)):
        used[found[1]] = used.get(found[1], False) or found[2] is None
    return used


def unknown_keys(raw: Any) -> list[str]:
    known = {*map(plain_key, Entry.model_fields), *_ALIASES, *_FOREIGN}
    return [
        f'"{key[:60]}" is ignored.{did_you_mean(key, Entry.model_fields)}'
        for key in (raw if isinstance(raw, dict) else ())
        if plain_key(key) not in known and not key.startswith(("$", "_", "//"))
    ]


def parse(name: str, raw: Any, settings: Settings) -> Entry | None:
    """Validate one entry and register its secrets for masking. Return None if it is disabled."""
    if not isinstance(raw, dict):
        raise UserError('Its entry must be an object with a "command" or a "url".')
    if is_off(raw):
        return None
    given = normalised(_expanded(known_keys(raw), settings)) | {"name": safe_name(name)}
    try:
        entry = Entry.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].replace("Input should", "should").replace("valid tuple", "list")
        raise UserError(f'"{".".join(map(str, first["loc"]))}": {cause}.') from None
    _mask_secrets(entry, settings)
    _check(entry)
    return entry if entry.enabled and not entry.disabled else None


def _expanded(value: Any, settings: Settings) -> Any:
    """Replace each `${NAME}` with that setting, and mask the values that may be secrets."""

    def look_up(found: re.Match[str]) -> str:
        name = {"userHome": "HOME"}.get(found[1], found[1])
        known = settings.values.get(name) or settings.values.get(name.upper())
        if not known and found[2] is None:
            raise UserError(
                f"{found[0][:60]} is not set. Name a variable from .env, and restart Sayso."
            )
        # Masking a folder or a time zone would break every call that names it.
        if known and (is_secret_name(name) or not (known[0] in "/~" or _PLAIN_NAME.search(name))):
            settings.secrets.add(known)
        return known or found[2]

    if isinstance(value, dict):
        return {key: _expanded(item, settings) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, settings) for item in value]
    return VARIABLE.sub(look_up, value) if isinstance(value, str) else value


def normalised(given: Json) -> Json:
    """Split `command` into a program and its arguments, and infer `type` if it is absent."""
    command, url = given.get("command"), str(given.get("url", "")).strip()
    if bool(command) == bool(url):
        raise UserError('It needs either a "command" or a "url".')
    if isinstance(command, str):
        command = [command.strip()]
        if " " in command[0] and "args" not in given and not os.access(command[0], os.F_OK):
            try:
                command = shlex.split(command[0])
            except ValueError:
                raise UserError('Its "command" lacks a closing quote.') from None
    if isinstance(command, list) and command and isinstance(args := given.get("args", []), list):
        given = given | {"command": command[0], "args": [*command[1:], *args]}
    elif command and "args" in given:
        raise UserError('Its "command" must be text and its "args" a list, as in ["-y", "name"].')
    legacy = url.partition("?")[0].rstrip("/").endswith("/sse")
    kind = plain_key(
        str(given.get("type") or ("stdio" if command else "sse" if legacy else "http"))
    )
    return given | {"url": url, "type": _TYPES.get(kind, kind)}


def _mask_secrets(entry: Entry, settings: Settings) -> None:
    headers = [value for name, value in entry.headers.items() if _SECRET_HEADER.search(name)]
    variables = [value for name, value in entry.env.items() if is_secret_name(name)]
    for value in [*headers, *variables, entry.oauth.client_secret]:
        settings.secrets.add(re.sub(r"(?i)^(bearer|basic|token) +", "", value))


def _check(entry: Entry) -> None:
    if (entry.type == "stdio") != bool(entry.command):
        needed = "command" if entry.url else "url"
        raise UserError(f'The type {entry.type} needs a "{needed}".')
    try:
        parse_url(entry.url)
    except UserError as error:
        raise UserError(f'"url": {error}.') from None
    for name, value in entry.headers.items():
        if not (name + value).isascii() or not (name + value).isprintable():
            raise UserError(f'The header "{name[:60]}" must be one line of plain ASCII.')
    if entry.oauth.client_id and not entry.oauth.issuer:
        raise UserError('"oauth" needs the "issuer" where that client_id is registered.')
    if not all(root.startswith(("/", "~")) for root in entry.roots):
        raise UserError('Each of its "roots" must be the full path of a folder.')
