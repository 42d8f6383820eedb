"""Where settings come from: the environment, then `./.env`, then `$SAYSO_HOME/.env`.

Values from files stay out of `os.environ`, so that no program that Sayso starts inherits a key.
"""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from core.errors import UserError
from core.formats.encodings import decode
from core.secrets import save_privately
from core.settings import HOME, Settings

NAME = ".env"
HERE, SAVED = f"./{NAME}", f"{NAME} in Sayso's home"  # As sources of a value.
MAX_BYTES = 1_000_000
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_CURLY_QUOTED = re.compile("[\u201c\u201e\u2018](.*)[\u201d\u201c\u2019]")


def load() -> Settings:
    return _with_files({name: value for name, value in os.environ.items() if value.strip()})


def at_next_start(settings: Settings) -> Settings:
    """Load the settings with the same environment as these, and the files as they are now."""
    given = settings.values.items()
    return _with_files({n: value for n, value in given if settings.sources[n] not in (HERE, SAVED)})


def _with_files(given: dict[str, str]) -> Settings:
    values = read(Path(NAME)) | given
    home = Settings(values)[HOME]
    settings = Settings(read(home / NAME) | values)
    is_homes = Path(NAME).resolve() == (home / NAME).resolve()  # As under systemd.
    for name in settings.values.keys() - given.keys():
        settings.sources[name] = HERE if name in values and not is_homes else SAVED
    if settings[HOME] != home:
        raise UserError(
            f"{home / NAME} sets {HOME.name}, but is itself found through it. "
            f"Remove that line, and set {HOME.name} in the environment or in ./{NAME}."
        )
    return settings


def read(path: Path) -> dict[str, str]:
    """Read a file's values that are not empty, by upper-case name. Nothing in them is expanded."""
    values = {line.key.upper(): (line.value or "").strip() for line in _lines(path) if line.key}
    return {name: unquoted(value) for name, value in values.items() if value}


def save(path: Path, changes: Mapping[str, str]) -> None:
    """Set these values and leave every other line as it is. Only the owner can read the result."""
    lines = _lines(path)
    text = "".join(_changed(line, changes) for line in lines)
    if text and not text.endswith("\n"):
        text += "\n"
    present = {line.key.upper() for line in lines if line.key}
    text += "".join(f"{n}={_quoted(v)}\n" for n, v in changes.items() if v and n not in present)
    save_privately(path, text)


def _lines(path: Path) -> list[Binding]:
    lines = list(parse_stream(io.StringIO(_text(path), newline=None)))
    for line in lines:
        if line.error or (line.key and (line.value is None or not _VARIABLE.fullmatch(line.key))):
            source = line.original.string
            number = line.original.line + source.count("\n", 0, len(source) - len(source.lstrip()))
            # The line itself is not shown, because it may hold a key.
            raise UserError(
                f"Line {number} of {path.absolute()} is not written as NAME=value. "
                "Add the missing = or closing quote, or start the line with # to leave it out."
            )
    return lines


def _text(path: Path) -> str:
    if not os.access(path, os.F_OK) or path.is_dir():  # A virtualenv is often called `.env`.
        return ""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(
            f"{path.absolute()} cannot be read: {error.strerror}. Run Sayso as the file's owner."
        ) from None
    if len(data) > MAX_BYTES or (decoded := decode(data)).binary:
        raise UserError(f"{path.absolute()} must be a text file of NAME=value lines, under 1 MB.")
    return decoded.text.rstrip("\x1a")


def _changed(line: Binding, changes: Mapping[str, str]) -> str:
    """Return a line's source with its new value, if it has one, keeping `export` and comments."""
    source, name = line.original.string, (line.key or "").upper()
    if name not in changes or changes[name] == line.value:
        return source
    found = re.fullmatch(r"""(\s*(?:export\s+)?)[^=]*=(?:\s*(["']).*?\2)?(.*)""", source, re.DOTALL)
    assert found
    comment = re.search(r"\s+#.*", found[3])
    return f"{found[1]}{name}={_quoted(changes[name])}{comment[0] if comment else ''}\n"


def _quoted(value: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./-]*", value):
        return value
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"


def unquoted(value: str) -> str:
    """Remove curly quotes around a value, which word processors and phones make of typed ones."""
    return found[1] if (found := _CURLY_QUOTED.fullmatch(value)) else value
