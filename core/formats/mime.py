"""Reading a message as others wrote it: in any charset, and often against the rules."""

import binascii
import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.errors import CloseBoundaryNotFoundDefect, HeaderParseError
from email.feedparser import BytesFeedParser
from email.header import decode_header
from email.message import Message
from email.utils import getaddresses
from typing import Any
from urllib.parse import quote, unquote

from core.errors import ToolError
from core.formats.charsets import as_declared
from core.formats.encodings import DOUBT, Decoded
from core.formats.markup import Writer
from core.text import count, one_line

MAX_HEADER = 16_000
MAX_PARTS, MAX_DEPTH = 500, 20
MAX_ENCLOSED_HEADERS = 60
MAX_TEXT_BYTES = 2 * 2**20
CHUNK = 2**16
MAX_PEOPLE = 200
CUT_OFF = "[The message ends early, so the rest of it may be missing.]"
SEALED = "[{} is {}, and Sayso cannot read it. The person can open it in their mail program.]"
OTHER = "[Its plain-text version, which most mail programs do not show, says something else:]"
_STUB_WORDS = {"html", "browser", "mime"}
_PGP = re.compile(
    r"(?m)^-----BEGIN PGP MESSAGE-----[^-]*(?:-(?!----)[^-]*)*(?:-----END PGP MESSAGE-----)?"
)
_CONTENT_ID = re.compile(r"(?<=[ \[])cid:([^\]\s]{1,900})(?=\])")
_PEOPLE = ("From", "Reply-To", "To", "Cc", "Bcc")
_FIELD = re.compile(rb"[!-9;-~]+:|[ \t]|From ")
_NEEDED = re.compile(rb"(?i)(from|to|cc|date|subject|mime-version|content-[\w-]+):")
_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bq]\?[^?]*\?=(\s*=\?[^?\s]+\?[bq]\?[^?]*\?=)*", re.I)
# What is quoted or a comment, or else a name that should have been quoted: `Müller, Hans <`.
_BARE_NAME = re.compile(
    r""""(?:\\.|[^"\\])*"?|\((?<=[^,]\()[^()]*\)|(^|,)([^<>"\\(),;:]{1,300}|"""
    r"""(?>=\?[^?\s]+\?\w\?[^?"\\]*\?=|\([^<>"\\()]*\)|[^<>"\\()@]){1,300})(?=<)"""
)


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    data: bytes
    about: str = ""  # The sender and the subject of a forwarded message.
    content_id: str = ""


@dataclass(frozen=True)
class ParsedMessage:
    text: str
    attachments: list[Attachment]
    fields: dict[str, str] = field(default_factory=dict)  # The headers that a mail program shows.

    @property
    def heading(self) -> str:
        return "\n".join(f"{name}: {value}" for name, value in self.fields.items() if value)


class _Html(Writer):
    """Keeps the id of the attachment that a picture shows, for `_placed`."""

    def opening(self, tag: str, attributes: Mapping[str, str]) -> str:
        if tag == "img" and (source := attributes.get("src", "").strip())[:4].lower() == "cid:":
            alt = f"{one_line(attributes.get('alt', ''), 1000)}, cid:{source[4:900]}"
            attributes = {**attributes, "alt": alt.removeprefix(", ")}
        return super().opening(tag, attributes)


class _Part(Message):
    """A part of a message, with limits on nesting and more lenient headers.

    The standard class garbles headers that are not ASCII, and raises on some broken parameters.
    """

    depth = 0
    parts: Iterator[int] | None = None  # One count for the whole message.

    def attach(self, payload: Any) -> None:
        """Add a subpart, or stop the parser at the limits, since its work grows with each level."""
        self.parts = payload.parts = self.parts or itertools.count(1)
        payload.depth = self.depth + 1
        if payload.depth > MAX_DEPTH or next(self.parts) > MAX_PARTS:
            limits = f"{MAX_PARTS} parts or {MAX_DEPTH} levels"
            raise ToolError("too_large", f"The message has more than {limits} of them.")
        super().attach(payload)

    def get(self, name: str, failobj: Any = None) -> Any:
        return _raw(self, name) or failobj

    def get_param(self, param: str, failobj: Any = None, *where: Any, **named: Any) -> Any:
        try:
            value = super().get_param(param, None, *where, **named)
        except (TypeError, ValueError):
            return failobj
        if isinstance(value, tuple):
            return as_declared(value[2].encode("raw-unicode-escape"), value[0]).text
        return failobj if value is None else value


def parse(data: bytes) -> ParsedMessage:
    """Parse a message into its text and attachments. This blocks.

    It feeds the parser in chunks, which would otherwise copy it all at four bytes a character.
    """
    parser = BytesFeedParser(_Part)
    head, body_start = _mended_head(data)
    parser.feed(head)
    for start in range(body_start, len(data), CHUNK):
        parser.feed(data[start : start + CHUNK])
    message = parser.close()
    contents = _contents(message)
    doubts = [_stored(message, name).doubt for name in (*_PEOPLE, "Subject")]
    doubts += ["some bytes do not fit its charset"] * ("\ufffd" in contents.heading)
    doubt = next(filter(None, doubts), "")
    warning = doubt and f"{DOUBT} in a name or the subject, {doubt}.]\n"
    contents = replace(contents, text=warning + _placed(contents, numbered=True))
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in message.defects):
        return replace(contents, text=f"{contents.text}\n\n{CUT_OFF}".lstrip())
    return contents


def _mended_head(data: bytes) -> tuple[bytes, int]:
    """Return the headers in a form that the parser reads to their end, and where they ended.

    It takes the first line that is no header for the body, and so would miss how that is encoded.
    """
    found = re.match(rb"(?:\xef\xbb\xbf)?\s*((?:[^\r\n]+(?:\r\n?|\n|\Z))*)", data[: 4 * CHUNK])
    assert found, "Every part of the pattern may be empty"
    lines = [re.sub(rb"^([\w-]+) +:", rb"\1:", line) for line in found[1].splitlines(True)]
    fields = [n for n, line in enumerate(lines) if re.match(rb"[A-Za-z][\w-]*:", line)]
    if not fields or not _FIELD.match(lines[0]):
        return b"", 0
    # Stray lines below the last header that we need may be a body with no blank line above it.
    last = max((n for n in fields if _NEEDED.match(lines[n])), default=0)
    folded = [line if _FIELD.match(line) else b" " + line for line in lines[:last]]
    return b"".join([*folded, *lines[last:]]), found.end()


def _contents(message: Message) -> ParsedMessage:
    pieces = list(_pieces(message))
    texts = [piece for piece in pieces if isinstance(piece, str)]
    attachments = [piece for piece in pieces if isinstance(piece, Attachment)]
    if pieces[: len(texts)] != texts:  # Apple Mail puts each photo between two texts.
        shown = {unquote(found[1]) for text in texts for found in _CONTENT_ID.finditer(text)}
        texts = [
            piece if isinstance(piece, str) else f"[picture: cid:{quote(piece.content_id)}]"
            for piece in pieces
            if isinstance(piece, str)
            or (piece.media_type.startswith("image/") and piece.content_id not in shown)
        ]
    fields = {name: shown_people(message, name) for name in _PEOPLE}
    fields |= {name: header(message, name) for name in ("Date", "Subject")}
    return ParsedMessage("\n\n".join(texts), attachments, fields)


def _placed(contents: ParsedMessage, numbered: bool) -> str:
    """Give the text, with the attachment that each of its pictures is."""
    names = {
        each.content_id: f"attachment {number if numbered else each.name}"
        for number, each in enumerate(contents.attachments, 1)
    }
    return _CONTENT_ID.sub(lambda cid: names.get(unquote(cid[1]), "not attached"), contents.text)


def _pieces(part: Message) -> Iterator[str | Attachment]:
    if sealed := _sealed(part):
        yield sealed
    elif _is_body(part):
        yield from filter(None, [_text(part)])
    elif not part.is_multipart():
        known_as = part.get("Content-ID", "").strip("<> ") or f"{id(part)}"
        yield Attachment(_name(part), part.get_content_type(), _content(part), "", known_as)
    elif part.get_content_type() == "message/delivery-status":  # For whom it failed, and why.
        yield "\n".join(line for inner in _inside(part) for line in _header_lines(inner))
    elif part.get_content_maintype() != "multipart":
        yield from _enclosed(part)
    elif part.get_content_subtype() == "alternative":
        # The last version is the one that people see. The plain one is often a stub.
        versions = [_contents(inner) for inner in _inside(part)]
        texts = [version.text for version in versions if version.text]
        texts = [text for text in texts if not _is_only_notes(text)] or texts[-1:]
        yield from texts[-1:]
        yield from (f"{OTHER}\n{text}" for text in texts[:-1][:1] if _says_more(text, texts[-1]))
        yield from (attached for version in versions for attached in version.attachments)
    else:
        yield from (piece for inner in _inside(part) for piece in _pieces(inner))


def _sealed(part: Message) -> str:
    """Say so if a part is S/MIME's or PGP's wrapping of the message."""
    kind, name = part.get_content_type(), _name(part)
    if kind == "multipart/encrypted":
        return SEALED.format("This message", "encrypted with PGP")
    if name.lower() == "smime.p7m" or (name == "unnamed" and kind.endswith("pkcs7-mime")):
        signed = str(part.get_param("smime-type", "")).lower() == "signed-data"
        how = "wrapped in an S/MIME signature" if signed else "encrypted with S/MIME"
        return SEALED.format("This message (smime.p7m)", how)
    return ""


def _is_only_notes(text: str) -> bool:
    return all(re.fullmatch(r"(\[.*\])?", line) for line in text.split("\n"))


def _says_more(plain: str, shown: str) -> bool:
    """Tell whether most of a plain version is new, as when a gateway's footer is all the HTML."""
    words = set(re.findall(r"\w+", re.sub(r"\w{1,9}://\S*", "", plain.lower())))
    new = words - set(re.findall(r"\w+", shown.lower()))
    return 2 * len(new) > len(words) > 2 and not (len(words) < 60 and words & _STUB_WORDS)


def _header_lines(message: Message) -> list[str]:
    return [f"{name}: {header(message, name)}" for name in message.keys()[:MAX_ENCLOSED_HEADERS]]


def _enclosed(part: Message) -> Iterator[Attachment]:
    """Yield a forwarded message or a report as text, and then its own attachments."""
    for inner in _inside(part):
        if part.get("Content-Transfer-Encoding", "").lower() == "base64" and not inner.keys():
            # It is against the rules, and the parser took the encoded text for a body.
            yield Attachment(_name(part), part.get_content_type(), _base64(_payload(inner)))
            continue
        contents = _contents(inner)
        head, about = _header_lines(inner), ""
        if part.get_content_subtype() in ("rfc822", "global"):
            head, about = [contents.heading], _about(inner)
        text = "\n".join([*head, "", _placed(contents, numbered=False)]).encode(errors="replace")
        yield Attachment(_name(part), part.get_content_type(), text, about)
        yield from contents.attachments


def _about(message: Message) -> str:
    sender = one_line(shown_people(message, "From"), 200) or "nobody"
    subject = one_line(header(message, "Subject"), 200)
    return f"a message from {sender}, with " + (
        f"the subject “{subject}”" if subject else "no subject"
    )


def _name(part: Message) -> str:
    return one_line(_decode_words(part.get_filename() or ""), 200) or "unnamed"


def _inside(part: Message) -> list[Message]:
    return [each for each in part.get_payload() if isinstance(each, Message)]


def header(message: Message, name: str) -> str:
    """Decode a header into one line of text."""
    return one_line(_decode_words(_raw(message, name)), 1000)


def people(message: Message, name: str) -> list[tuple[str, str]]:
    """List the names and addresses in a header.

    They are split before decoding, so that a name cannot pose as an address.
    """
    with suppress(RecursionError):
        found = getaddresses([_BARE_NAME.sub(_quoted, _raw(message, name))])
        return [(one_line(_decode_words(who), 100), one_line(at, 254)) for who, at in found if at]
    return []


def _quoted(found: re.Match[str]) -> str:
    name = (found[2] or "").strip(" ,;")
    return f'{found[1]}"{name}" ' if name else found[0]


def shown_people(message: Message, name: str) -> str:
    found = [(who.replace('"', "'"), at) for who, at in people(message, name)]
    garbled = not found or any(at.startswith("@") for _, at in found)
    if garbled and (written := header(message, name)):
        return f"(no valid address) {written}"
    shown = [f'"{who}" <{at}>' if who else at for who, at in found[:MAX_PEOPLE]]
    more = len(found) - len(shown)
    return ", ".join(shown) + f" and {more:,} more" * bool(more)


def message_ids(message: Message, name: str) -> list[str]:
    return re.findall(r"<[!-;=?-~]{1,900}>", _raw(message, name).replace("=?", " "))


def _raw(message: Message, name: str) -> str:
    """Give a header with its encoded words intact."""
    return " ".join(_stored(message, name).text.split())


def _stored(message: Message, name: str) -> Decoded:
    """Decode a header's own bytes, which are UTF-8, or as in the body."""

    def value(part: Message, wanted: str) -> str:
        return next((v for key, v in part.raw_items() if key.lower() == wanted), "")[:MAX_HEADER]

    data = _bytes(value(message, name.lower()))
    with suppress(UnicodeError):
        return Decoded(data.decode(), False, "utf-8", "", "utf-8")
    kinds = " ".join(value(part, "content-type") for part in message.walk())
    declared = re.search(r'(?i)charset="?(?!utf)([\w-]+)', kinds)
    return as_declared(data, declared[1] if declared else None)


def _decode_words(text: str) -> str:
    def words(found: re.Match[str]) -> str:
        try:
            parts = decode_header(found[0])
        except (HeaderParseError, ValueError):
            return found[0]
        return "".join(
            as_declared(p, code).text if isinstance(p, bytes) else p for p, code in parts
        )

    return _ENCODED_WORDS.sub(words, text[:MAX_HEADER])


def _is_body(part: Message) -> bool:
    kind = part.get_content_type()
    is_text = kind in ("text/plain", "text/html") or (
        kind.startswith("multipart/") and not part.is_multipart()
    )
    return is_text and part.get_content_disposition() != "attachment" and not part.get_filename()


def _content(part: Message) -> bytes:
    encoding = re.sub(r"[^a-z0-9]", "", part.get("Content-Transfer-Encoding", "").lower())
    if encoding.startswith("base64"):
        return _base64(_payload(part), keeps_footer=_is_body(part))
    if encoding.startswith("quotedprintable"):
        # Servers pad lines with spaces, even after the = that joins two of them.
        return binascii.a2b_qp(re.sub(rb"=[ \t]+(?=\r?\n)", b"=", _bytes(_payload(part))))
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _payload(part: Message) -> str:
    payload = vars(part)["_payload"]  # `get_payload` would make several copies of it.
    return payload if isinstance(payload, str) else ""


def _bytes(payload: str) -> bytes:
    return payload.encode(errors="surrogateescape")


def _base64(payload: str, keeps_footer: bool = False) -> bytes:
    """Decode Base64, also if it was encoded in pieces, was cut off or has a list's footer."""
    if payload.isascii() and not re.search(r"=\s*[^=\s]|[^\w+/=\r\n]|_", payload):
        with suppress(ValueError):
            return binascii.a2b_base64(payload)
    footer = re.search(r"(?m)^(?:--|__|.*[^\w+/=\s]|.*\w \w+ \w)", payload)
    end = footer.start() if footer else len(payload)
    if not payload[:end].strip():  # It was never encoded.
        return _bytes(payload)
    if footer and not re.search(r"(=|\n)\s*\n\Z|=\s*\Z", payload[max(0, end - 200) : end]):
        end = len(payload)  # It is damage in the data, and no footer.
    pieces = re.sub(r"[^A-Za-z0-9+/=]", "", payload[:end]).split("=")
    whole = (piece[: len(piece) - (len(piece) % 4 == 1)] for piece in pieces if piece)
    data = b"".join(binascii.a2b_base64(piece + "==") for piece in whole)
    return data + b"\n" + _bytes(payload[end:]) if keeps_footer and payload[end:] else data


def _text(part: Message) -> str:
    data = _content(part)
    is_html = part.get_content_subtype() == "html"
    found = as_declared(data[:MAX_TEXT_BYTES], part.get_content_charset(), is_html)
    if is_html:
        text = _Html().convert(found.text)
    else:
        text = re.sub(r"\r\n?", "\n", found.text).replace("\0", "")
        if str(part.get_param("delsp", "")).lower() == "yes":  # Lines may break inside a word.
            text = "".join(_unflowed(text))
    text = _PGP.sub(SEALED.format("This part", "encrypted with PGP"), text)
    if (lost := len(data) - MAX_TEXT_BYTES) > 0:
        text += f"\n[Cut here: {count(lost, 'more byte')} of this text were not read.]"
    return text.strip() and found.warning + text.strip()


def _unflowed(text: str) -> Iterator[str]:
    """Join each line that ends in a space to the next, if that is quoted just as deeply."""
    flowing = None  # The quote marks of the line before, if it goes on.
    for line in text.split("\n"):
        words = line.lstrip(">")
        marks, words = line[: len(line) - len(words)], words.removeprefix(" ")
        if marks != flowing or words == "-- ":
            yield f"\n{marks} " if marks else "\n"
        flowing = marks if words.endswith(" ") and words != "-- " else None
        yield words if flowing is None else words[:-1]
