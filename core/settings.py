"""Settings. Each feature declares its own as `Setting`s, next to the code that uses them."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from core.errors import UserError
from core.secrets import Secrets, is_secret_name
from core.text import did_you_mean
from core.times import parse_zone

T = TypeVar("T")
ENVIRONMENT = "the environment"


@dataclass(frozen=True, eq=False)
class Setting(Generic[T]):
    """One setting's name, parser and documentation.

    `parse` is given the default too, and raises UserError or ValueError with the reason.
    """

    name: str
    parse: Callable[[str], T]
    default: str
    example: str
    about: str


class Settings:
    """The values, parsed on first use: `settings[TIMEZONE]`. An empty value counts as unset."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = {name: value.strip() for name, value in values.items() if value.strip()}
        self.sources = dict.fromkeys(self.values, ENVIRONMENT)  # Where each comes from, in words.
        self.declared: dict[str, Setting[Any]] = {}
        self.advice: list[str] = []  # About settings that work, but perhaps not as meant.
        self.secrets = Secrets()
        self._parsed: dict[Setting[Any], Any] = {}
        for name, value in self.values.items():
            if is_secret_name(name):
                self.secrets.add(value)

    def __getitem__(self, setting: Setting[T]) -> T:
        known = self._parsed  # Another thread may replace it meanwhile.
        if setting not in known:
            try:
                value = setting.parse(self.values.get(setting.name, setting.default))
            except (UserError, ValueError, RuntimeError) as error:  # `~nobody/path` gives the last.
                reason = self.secrets.mask(str(error)).rstrip(".")
                end = "" if reason.endswith("?") else "."
                raise UserError(
                    f"{setting.name} is wrong: {reason}{end} "
                    f"Example: {setting.name}={setting.example}"
                ) from None
            known[setting] = value
        parsed: T = known[setting]
        return parsed

    def change(self, values: Mapping[str, str], source: str) -> None:
        """Put new values in force in this process. An empty one is unset."""
        self.sources = self.sources | dict.fromkeys(values, source)
        self.values = {name: value for name, value in {**self.values, **values}.items() if value}
        self._parsed = {}

    def declare(self, *settings: Setting[Any]) -> None:
        """Make settings known, so that they are checked at start and listed in the docs."""
        self.declared |= {setting.name: setting for setting in settings}

    def problems(self) -> list[str]:
        """List what is wrong with the declared settings."""
        found = []
        for setting in self.declared.values():
            try:
                self[setting]
            except UserError as error:
                found.append(str(error))
        return found

    def warnings(self) -> list[str]:
        """List the `SAYSO_` variables that are not settings, each with a suggestion, and advice."""
        return self.advice + [
            f"{name} is not a setting and is ignored.{did_you_mean(name, self.declared)}"
            for name in sorted(self.values)
            if name.startswith("SAYSO_") and name not in self.declared
            if not ("HOOK_SECRET" in name or "HOOK_TOKEN" in name)  # A webhook's own.
        ]


def parse_bool(text: str) -> bool:
    if text.lower() in ("true", "yes", "on", "1"):
        return True
    if text.lower() in ("false", "no", "off", "0"):
        return False
    raise UserError(f"{text!r} is neither true nor false")


def parse_list(text: str) -> tuple[str, ...]:
    """Split words that are separated by commas, semicolons or spaces."""
    return tuple(text.replace(",", " ").replace(";", " ").split())


def parse_amount(text: str) -> float:
    """Parse a finite number that is not negative."""
    try:
        amount = float(text)
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise UserError(f"{text!r} is not a number of zero or more")
    return amount


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise UserError(f"{text!r} is not a whole number of one or more")
    return int(text)


def parse_listen(text: str) -> tuple[str, int] | None:
    """Parse the address and port of a listener. A port alone means loopback, and empty is off."""
    if not text:
        return None
    host, _, port = text.rpartition(":")
    if not (port.isdecimal() and 0 < int(port) < 2**16 and re.fullmatch(r"[\w.-]*|\[.+]", host)):
        raise UserError("it must be an address and a port, from 1 to 65535")
    return host.strip("[]") or "127.0.0.1", int(port)


def parse_url(text: str) -> str:
    """Check an HTTP address, and remove its closing slash. Empty stays empty."""
    scheme, _, rest = text.partition("://")
    if text and (scheme.lower() not in ("http", "https") or not rest or " " in rest):
        raise UserError("it must be an address that starts with http:// or https://")
    return text.rstrip("/")


HOME = Setting(
    "SAYSO_HOME",
    lambda text: Path(text).expanduser().resolve(),
    "~/.sayso",
    "/var/lib/sayso",
    "The folder for the database, the workspace and your own tools",
)
TIMEZONE = Setting(
    "SAYSO_TIMEZONE",
    parse_zone,
    "UTC",
    "Europe/Berlin",
    "The default for schedules and shown times",
)
HOST_TOOLS = Setting(
    "SAYSO_HOST_TOOLS", parse_bool, "false", "true", "Lets tools act on the host itself"
)
