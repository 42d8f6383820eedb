"""The URLs in a text, and which of them were supplied to a conversation or composed by a model.

Fetching a supplied URL carries no data out, because the model did not choose its letters.
`untrusted.admit` decides which URLs are recorded as supplied.
"""

import hashlib
import html
import re
from collections.abc import Iterable
from urllib.parse import unquote

from sqlalchemy import ColumnElement, literal, select

from core.runs import conversations
from core.store.db import Tx
from core.store.tables.agent import conversations as rows
from core.store.tables.gate import links, marks

MAX_LINKS = 500
RECENT_CONVERSATIONS = 100
_URL = re.compile(r"https?://[^\s<>\"`|\\]{1,2000}", re.IGNORECASE)
_TARGET = re.compile(r"\]\(((?:[^\s()]|\([^\s()]{0,200}\)){1,2000})\)")  # Of a Markdown link.
# A word that holds an address, with or without a scheme. `notes.txt` and `ann@a.co.uk` hold none.
_ADDRESS = re.compile(
    r"://|\w:\d{2,5}[/?][^\W\d]|\d\.\d{1,3}\.\d{1,3}\.\d|\w\.[^\W\d][\w-]{1,62}[/?#]\S"
    r"|(?<![\w@.-])(?:[\w-]{1,63}\.){2,30}[^\W\d]{2}"
)
_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63}){1,8}(:\d{1,5})?([/?]\S*)?")
_AROUND = "\"'`“”‘’«»()[]<>*.,;:!?"  # noqa: RUF001
_MARKUP = re.compile(r"<[^<>]{0,200}>|[\\*_~`\u00ad\u200b-\u200f\u2060\ufeff]")


def find(text: str) -> list[str]:
    """List the first `MAX_LINKS` distinct URLs in a text."""
    return _every(text)[:MAX_LINKS]


def addresses(text: str) -> list[str]:
    """List the words that a reader would take for a web address, however it is spelled."""
    return [
        word.strip(_AROUND) for word in text.split() if _ADDRESS.search(f"{word} {_decoded(word)}")
    ]


def typed_in(text: str) -> list[str]:
    """List the URLs that a person means, who often leaves out the scheme."""
    bare = [word for one in text.split() if _HOST.fullmatch(word := one.strip(_AROUND))]
    return find(" ".join([text, *(f"http{s}://{word}" for word in bare for s in ("s", ""))]))


def supply(tx: Tx, conversation_id: int, urls: Iterable[str]) -> None:
    if digests := _digests(urls):
        known = [{"conversation_id": conversation_id, "digest": digest} for digest in digests]
        tx.connection.execute(links.insert(), known)


def carry_over(tx: Tx, conversation_id: int, urls: Iterable[str]) -> None:
    """Supply those of these URLs that were supplied lately to any conversation of the same chat.

    The conversations of the chat's subagents and jobs count too.
    """
    if digests := _digests(urls):
        chat = select(rows.c.id).where(rows.c.chat == conversations.get(tx, conversation_id).chat)
        recent = chat.order_by(rows.c.id.desc()).limit(RECENT_CONVERSATIONS)
        others = links.c.conversation_id.in_(recent.where(rows.c.id != conversation_id))
        _copy(tx, others & links.c.digest.in_(digests), conversation_id)


def pass_on(tx: Tx, giver: int, taker: int) -> None:
    """Supply one conversation's URLs to another, which carries on its work."""
    _copy(tx, links.c.conversation_id == giver, taker)


def is_supplied(tx: Tx, conversation_id: int, url: str) -> bool:
    """Tell whether a URL was given verbatim in this conversation or one above it."""
    return _digest(url) in _supplied(tx, conversation_id, [url])


def written_in(text: str) -> list[str]:
    """List the URLs in a model's text, with those that show once it is decoded or drawn."""
    decoded, plain = _decoded(text), _every(text)
    same = set(map(letters, plain))
    return [*plain, *(url for url in _every(decoded) if letters(url) not in same)][: 4 * MAX_LINKS]


def note_composed(tx: Tx, conversation_id: int, urls: list[str], source: str) -> None:
    """Remember, for every conversation, which of these URLs the model made up itself."""
    known = _supplied(tx, conversation_id, [form for url in urls for form in _readings(url)])
    for url in urls:
        if known.isdisjoint(_digests([url])):
            tx.upsert(marks, _composed_ref(url), source=source)


def not_composed(tx: Tx, urls: list[str]) -> list[str]:
    """Leave out the URLs that a model has composed, in any conversation."""
    refs = {url: _composed_ref(url) for url in urls}
    composed = set(tx.scalars(select(marks.c.ref).where(marks.c.ref.in_(refs.values()))))
    return [url for url, ref in refs.items() if ref not in composed]


def letters(text: str) -> str:
    """Reduce a text to its letters and digits, which survive a service's escaping."""
    return re.sub(r"[\W_]", "", html.unescape(unquote(text))).casefold()


def _decoded(text: str) -> str:
    return html.unescape(unquote(_MARKUP.sub("", text)))


def _every(text: str) -> list[str]:
    """List a text's distinct URLs. In `[URL](URL)`, both count."""
    return list(dict.fromkeys(_URL.findall(_TARGET.sub(r" \1 ", text).replace("](", " "))))


def _copy(tx: Tx, which: ColumnElement[bool], taker: int) -> None:
    known = select(literal(taker), links.c.digest).where(which).distinct()
    tx.connection.execute(links.insert().from_select(["conversation_id", "digest"], known))


def _supplied(tx: Tx, conversation_id: int, urls: list[str]) -> set[str]:
    line = [c.id for c in conversations.lineage(tx, conversations.get(tx, conversation_id))]
    wanted = links.c.conversation_id.in_(line) & links.c.digest.in_(set(map(_digest, urls)))
    return set(tx.scalars(select(links.c.digest).where(wanted)))


def _readings(url: str) -> set[str]:
    """List the URLs that a match could mean.

    Punctuation at its end may belong to the URL, or to the sentence or Markdown around it.
    """
    bare = url.rstrip(".,;:!?'*_)]}")
    return {url[:end] for end in range(len(bare), min(len(url), len(bare) + 3) + 1)}


def _composed_ref(url: str) -> str:
    return f"link:{_digest(letters(url))}"


def _digests(urls: Iterable[str]) -> set[str]:
    return {_digest(form) for url in urls for form in _readings(url)}


def _digest(url: str) -> str:
    return hashlib.sha256(url.rstrip("/").encode(errors="replace")).hexdigest()[:24]
