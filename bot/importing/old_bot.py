"""What another bot's home holds, in one form for all of them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from core.chat.ids import parse_identity
from core.errors import UserError
from core.records import Json
from core.secrets import Secrets, is_secret_name
from core.text import comparable

VARIABLE = re.compile(r"(\$?)\$\{(?:env:)?([A-Za-z_]\w*)\}")
CHATS = ("telegram", "slack")


class Differs(UserError):
    """Sayso has the thing in another form. The message says how to take the old bot's."""


@dataclass
class OldProvider:
    key: str = ""
    url: str = ""
    api: str = ""  # The format that a server of the user's own speaks, in the old bot's word.


@dataclass
class OldServer:
    """An MCP server. Its `entry` has the keys of mcp.json, and its variables are not filled in."""

    entry: Json
    enabled: bool = True
    only: list[str] | None = None  # The tools that it was limited to, as names or globs.
    never: list[str] = field(default_factory=list)


@dataclass
class OldJob:
    key: str  # Its id in the old bot.
    name: str
    prompt: str = ""
    command: str = ""  # For a shell. With a prompt, its output goes to the model.
    script: Path | None = None  # In place of a command: a file in the old bot's `scripts`.
    cron: str = ""
    every: float = 0  # In seconds.
    at: str = ""  # In ISO form: the only time, or with `every` one of its times.
    timezone: str = ""
    seconds: float = 0  # The longest that a run may take.
    chats: list[tuple[str, str]] = field(default_factory=list)  # Each a platform and an id.
    maker: str = ""
    model: tuple[str, str] | None = None
    tools: list[str] | None = None  # In the old bot's words. None is all of them.
    enabled: bool = True
    notes: list[str] = field(default_factory=list)  # How it will differ.

    @property
    def terms(self) -> str:
        """What a person chose, without what changes as it runs or is turned off for the move."""
        return repr(replace(self, at="" if self.every else self.at, enabled=True, notes=[]))

    def set_cron(self, written: Any, seconds_at: int) -> None:
        """Take a cron expression. If it has six fields, the one at `seconds_at` is dropped."""
        fields = text(written).split()
        if len(fields) == 6 and not fields.pop(seconds_at).isdecimal():
            raise UserError("It runs several times a minute, which Sayso's jobs do not.")
        self.cron = " ".join(fields).replace("?", "*")


@dataclass
class OldBot:
    title: str
    folder: Path
    variables: dict[str, str] = field(default_factory=dict)  # From its .env files.
    used: set[str] = field(default_factory=set)  # The variables that were looked up.
    settings: dict[str, str] = field(default_factory=dict)  # By Sayso's names.
    timezone: str | None = None  # Empty is the host's, and None is unknown.
    providers: dict[str, OldProvider] = field(default_factory=dict)
    models: list[tuple[str, str]] = field(default_factory=list)  # The main one, then fallbacks.
    owners: list[str] = field(default_factory=list)
    members: list[str] = field(default_factory=list)
    servers: dict[str, OldServer] = field(default_factory=dict)
    skills: list[Path] = field(default_factory=list)  # Of two with one name, the first counts.
    skills_off: set[str] = field(default_factory=set)
    persona: dict[str, str] = field(default_factory=dict)  # By the name of the file.
    facts: list[str] = field(default_factory=list)
    pages: dict[str, str] = field(default_factory=dict)  # Longer notes, by a path for the wiki.
    jobs: list[OldJob] = field(default_factory=list)
    left: list[str] = field(default_factory=list)  # What is not carried, and why.
    changed: list[str] = field(default_factory=list)  # What Sayso has in another form.
    again: set[str] = field(default_factory=set)  # The names of what to import once more.
    names: set[str] = field(default_factory=set)  # Those that `again` could have.
    takes_over: bool = False  # Whether the owner gets what was given to someone without access.
    secrets: Secrets = field(default_factory=Secrets)

    def is_again(self, name: str) -> bool:
        """Tell whether to import a thing once more, and note that there is one of this name."""
        self.names.add(name)
        return bool(name) and comparable(name) in map(comparable, self.again)

    def leave(self, what: str, why: str) -> None:
        if (line := f"{what}: {why}") not in self.left:
            self.left.append(line)

    def differs(self, what: str, how: str) -> None:
        if (line := f"{what}: {how}") not in self.changed:
            self.changed.append(line)

    @contextmanager
    def part(self, what: str) -> Iterator[None]:
        """Let a fault in the block cost only this part, and note it as not carried."""
        try:
            yield
        except UserError as error:
            (self.differs if isinstance(error, Differs) else self.leave)(what, str(error))
        except OSError as error:
            self.leave(what, f"{error.filename or 'It'} cannot be used: {error.strerror}.")
        except (ValueError, OverflowError, RecursionError):  # Their texts may quote a secret.
            self.leave(what, f"It has a value that {self.title} does not write. Correct it there.")

    def secret(self, value: str) -> str:
        """Keep a value out of everything that is printed, and return it."""
        self.secrets.add(value)
        return value

    def add_variables(self, values: dict[str, str]) -> None:
        """Add variables. Those that were added earlier come first."""
        self.variables = values | self.variables
        for name in filter(is_secret_name, values):
            self.secret(values[name])

    def variable(self, name: str) -> str:
        """Look in the old bot's files first, since this process is not the one that ran it."""
        self.used.add(name)
        return self.variables.get(name) or os.environ.get(name, "")

    def expand(self, value: Any) -> str:
        """Give a value as text, with each `${NAME}` filled in. Raises UserError if one is unset."""

        def fill(found: re.Match[str]) -> str:
            if found[1]:
                return found[0][1:]
            if not (known := self.variable(found[2])):
                raise UserError(f"It needs {found[2]}. Export that variable, and import again.")
            return known

        return VARIABLE.sub(fill, text(value))

    def path(self, written: Any) -> Path:
        """Find a path from the config, also if the home is another user's or has been copied."""
        given = Path(self.expand(written))
        dotted = (p for p in (self.folder, *self.folder.parents) if p.name.startswith("."))
        user = next((place.parent for place in dotted), self.folder.parent)
        found = (
            user.joinpath(*given.parts[1:]) if given.parts[:1] == ("~",) else self.folder / given
        )
        own = [n for n, part in enumerate(given.parts) if part.startswith(f".{self.title.lower()}")]
        if own and not os.access(found, os.F_OK):
            return self.folder.joinpath(*given.parts[own[0] + 1 :])
        return found

    def admit(self, platform: str, entries: Any) -> None:
        """Make members of the ids in an allowlist. A name or `*` makes nobody a member."""
        for entry in words(entries):
            if identity := self.identity(platform, entry):
                self.members += [identity] * (identity not in self.members)

    def identity(self, platform: str, entry: str) -> str | None:
        """Read one entry of an allowlist, or note why it names nobody."""
        bare = re.sub(rf"(?i)^({platform}|tg|user):|^<@|>$|\|.*", "", entry)
        if platform not in CHATS:
            self.leave(f"People on {platform}", "Sayso works in Telegram and Slack.")
        elif bare == "*":
            self.leave(f"Access for anyone on {platform.title()}", "Sayso admits people by id.")
        # A name such as `walter` would pass for a Slack id, if it were put in capitals.
        elif re.fullmatch(r"[1-9][0-9]*" if platform == "telegram" else r"[UWuw]\w*\d\w*", bare):
            with self.part(f"{entry} on {platform.title()}"):
                return parse_identity(f"{platform}:{bare}")
        else:
            why = "It is not a person's id. Admit them with /people once they have written."
            self.leave(f"{entry} on {platform.title()}", why)
        return None

    def leave_groups(self, platform: str, groups: Any) -> None:
        if listed := ", ".join(words(groups)):
            why = "Members can use Sayso there. /group admit on lets everyone in a group do so."
            self.leave(f"The rules for groups on {platform.title()} ({listed})", why)

    def provider(self, name: str) -> OldProvider:
        return self.providers.setdefault(name.lower(), OldProvider())

    def add_key(self, provider: str, key: str) -> None:
        """Note a provider's key, unless it has one from a place that comes first."""
        if self.secret(key) and not self.provider(provider).key:
            self.provider(provider).key = key

    def leave_sign_in(self, provider: str) -> None:
        why = "A subscription's login cannot be carried. Give `sayso setup` an API key."
        self.leave(f"The sign-in to {provider}", why)


def dig(data: Any, path: str) -> Any:
    """Follow keys such as `dm.allowFrom`, in camelCase or snake_case. None if one is missing."""
    for key in path.split("."):
        snake = re.sub(r"[A-Z]", lambda capital: f"_{capital[0].lower()}", key)
        data = data.get(key, data.get(snake)) if isinstance(data, dict) else None
    return data


def table(value: Any) -> Json:
    return {str(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    """Give a list as it is, and a single value as a list of one."""
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def text(value: Any) -> str:
    return "" if value is None or isinstance(value, dict | list) else str(value).strip()


def words(value: Any) -> list[str]:
    """Read a list, the keys of a table, or a text with commas."""
    items = list(value) if isinstance(value, dict) else listed(value)
    parts = (part.strip(" []\"'") for item in items for part in re.split("[,;\n]", text(item)))
    return [part for part in parts if part]


def number(value: Any) -> float:
    return float(text(value) or 0)


def iso(milliseconds: Any) -> str:
    """Write a Unix time in ISO form, to the second. No time gives ""."""
    seconds = number(milliseconds) // 1000
    return datetime.fromtimestamp(seconds, UTC).isoformat() if seconds else ""


def is_off(value: Any) -> bool:
    return text(value).lower() in ("false", "no", "off", "0")
