"""Fitting a message to the console: which of its buttons work here, and where its files are."""

import hmac
import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import quote

from core.chat.people import Person
from core.chat.posts import Button, File, Post, text
from core.files.uploads import safe_name
from core.gate import cards
from core.operations import approvals
from core.runtime import Runtime
from core.store.db import Tx

_APPROVING = ("approve ", "mcp answer ")


class FileLinks:
    """Gives each file that is drawn for a person an id that works for them alone, until a restart.

    So a browser never names a path, and reaches no file that it was not shown. Get it with
    `rt.shared`.
    """

    def __init__(self, rt: Runtime) -> None:
        self._artifacts, self._key = rt.artifacts, secrets.token_bytes(32)

    def id_of(self, person: Person, artifact: str) -> str:
        signed = f"{person.id} {artifact}".encode(errors="replace")
        return f"{artifact}-{hmac.digest(self._key, signed, 'sha256')[:16].hex()}"

    def url(self, person: Person, file: File) -> str:
        return f"/files/{self.id_of(person, Path(file.path).name)}/{quote(safe_name(file.name))}"

    def find(self, person: Person, file_id: str) -> Path | None:
        """Find the file with this id. It blocks."""
        artifact = file_id.partition("-")[0]
        is_theirs = file_id.isascii() and hmac.compare_digest(self.id_of(person, artifact), file_id)
        return self._artifacts.find(artifact) if is_theirs else None


def refusals(tx: Tx, rt: Runtime, person: Person) -> dict[str, str]:
    """Say, by their ids, where to approve the open cards that the console cannot."""
    waiting = approvals.pending(tx, rt, person)
    return {w.code: why for w in waiting if (why := approvals.console_refusal(tx, rt, person, w))}


def fitted(post: Post, refused: Callable[[], Mapping[str, str]]) -> Post:
    """Take off the buttons that the console would refuse, and say where to approve instead."""
    post = cards.without_allowing(post)
    buttons = [button for line in post.buttons for button in line]
    barred = {b: why for b in buttons if (why := _refusal(b, refused))}
    if any(b.command.startswith(_APPROVING) and b not in barred for b in buttons):
        # Of a card's several calls, only some can be approved here.
        numbered = {b.label.rpartition(" ")[2]: why for b, why in barred.items()}
        lines = [f"{number}. {why}" for number, why in numbered.items() if number.isdecimal()]
    else:
        lines = list(dict.fromkeys(barred.values()))
    rows = [tuple(b for b in line if b not in barred) for line in post.buttons]
    if post.form:
        rows.append((Button(label="Type an answer", command=post.form),))
    return post.but(blocks=(*post.blocks, *map(text, lines)), buttons=tuple(filter(None, rows)))


def _refusal(button: Button, refused: Callable[[], Mapping[str, str]]) -> str | None:
    for start in _APPROVING:
        if button.command.startswith(start):
            codes = button.command.removeprefix(start).partition(" ")[0].split(",")
            return next(filter(None, map(refused().get, codes)), None)
    return None
