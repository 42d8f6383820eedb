"""The tools that read, create and edit Docs."""

import json
import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from core.accounts.google import DOCS, DRIVE
from core.errors import UserError
from core.gate import reasons
from core.records import Json
from core.text import count, one_line, utf16_length
from core.tools import idempotency
from core.tools.context import Context
from core.tools.tool import tool
from core.toolsets.drive import downloads, files
from core.toolsets.drive.document import Document, Match, Tab
from core.toolsets.drive.files import File
from core.types.input import Input
from core.types.policy import Assessment, Preview
from core.types.results import Result, ToolError, failure

UNSHOWN = "[Not shown in this text: any comments, and styling that has no mark]"
PAGE = 12_000  # Characters. In any script, that stays under the limit on a tool's output.
MAX_REPLACED = 100
CONTEXT = 60
UPLOADS = DRIVE.replace("/drive/", "/upload/drive/")


def _storable(text: str) -> str:
    """Remove the characters that Google drops, since they would shift every later position."""
    return re.sub(r"[\x00-\x08\x0e-\x1f\ue000-\uf8ff]", "", re.sub(r"\r\n?|[\v\f]", "\n", text))


Text = Annotated[str, Field(max_length=100_000), AfterValidator(_storable)]


class Read(Input):
    ref: files.Ref
    tab: files.Name = ""
    offset: int = Field(0, ge=0, le=10**8)


class Create(idempotency.Keyed):
    title: files.Name = Field(min_length=1)
    text: Text = Field("", description="Plain text")
    account: files.Name = ""


class Edit(idempotency.Keyed):
    ref: files.Ref
    text: Text = Field(description="Plain text. Without `find`, it is appended")
    find: Text = Field("", description="Exact text to replace, without Markdown marks")
    replace_all: bool = False
    tab: files.Name = ""


async def _fetch(file: File) -> Document:
    params = {"includeTabsContent": "true"}
    answer = await file.get(f"{DOCS}/documents/{file.id}", params)
    return Document.of(answer)


@tool(files.READ)
async def read_google_doc(args: Read, ctx: Context) -> Result:
    """Read a Google Doc, or a PDF, Slides, an Office file or a picture in Drive."""
    file = files.named(ctx, args.ref, "doc")
    try:
        document = await _fetch(file)
    except files.OtherKind as other:
        if args.offset or args.tab:
            raise UserError("That file is read whole.").retry_with(offset=None, tab=None) from None
        try:
            found = await downloads.read(ctx, file, other.about)
        except ToolError as error:  # It can quote the file's name or content, which others wrote.
            found = failure(error.code, error.message, error.recovery_action)
        return found.but(outside="read_google_doc")
    tab, end = document.tab(args.tab), args.offset + PAGE
    text, lines = tab.text, [f"“{document.title}”, ref {file.ref}"]
    if args.offset and args.offset >= len(text):
        raise UserError(f"The text ends at offset {len(text)}.").retry_with(offset=None)
    if len(document.tabs) > 1:
        titles = ", ".join(one_line(other.title, 60) for other in document.tabs)
        lines.append(f"Tab: {one_line(tab.title, 60)} (of {titles})")
    lines += [UNSHOWN, "", text[args.offset : end] or "(empty)"]
    if text[end:]:
        lines.append(f"[There are {len(text) - end:,} more characters: repeat with offset {end}.]")
    result = Result(content="\n".join(lines), summary=f"“{document.title}”", refs=(file.ref,))
    return result.but(whole=ctx.whole(text[args.offset :]))


async def _show_create(args: Create, ctx: Context) -> Preview:
    account = files.client(ctx, args.account, to_change=True).account
    body = f"In {account.label}; only you can see it\n\n{args.text}"
    return Preview(title=f"Create the Google Doc “{args.title}”", body=body)


async def _was_created(args: Create, ctx: Context, attempt: idempotency.Attempt) -> Result | None:
    google = files.client(ctx, args.account)
    marker = f"appProperties has {{ key='sayso' and value='{attempt.token}' }}"
    found = (await files.matching(google, marker)).get("files")
    return _created(File(google, found[0]["id"], "doc"), args) if found else None


def _created(file: File, args: Create) -> Result:
    return file.receipt(f"Created the Doc “{args.title}”")


@idempotency.tool(
    files.CREATE,
    assess=reasons.always(files.CREATE, files.WHY_CREATE_ASKS),
    preview=_show_create,
    check=_was_created,
)
async def create_google_doc(args: Create, ctx: Context, attempt: idempotency.Attempt) -> Result:
    """Create a Google Doc."""
    # An upload makes the Doc and its text in one request, so that no half of it can be left.
    google, token = files.client(ctx, args.account, to_change=True), attempt.token
    about = {"name": args.title, "mimeType": files.TYPES["doc"], "appProperties": {"sayso": token}}
    parts = {"application/json": json.dumps(about), "text/plain": args.text or "\n"}
    body = "".join(
        f"--{token}\r\nContent-Type: {kind}; charset=UTF-8\r\n\r\n{part}\r\n"
        for kind, part in parts.items()
    )
    made = await google.call(
        "POST",
        f"{UPLOADS}/files",
        params={"uploadType": "multipart", "fields": "id"},
        headers={"Content-Type": f"multipart/related; boundary={token}"},
        content=f"{body}--{token}--".encode(),
    )
    return _created(File(google, made["id"], "doc"), args)


@dataclass(frozen=True)
class _Plan:
    file: File
    document: Document
    tab: Tab
    matches: list[Match]


async def _plan(args: Edit, ctx: Context) -> _Plan:
    if args.find == args.text:
        raise UserError(
            "That would change nothing. Give `text`, and `find` to replace something."
        ).for_example(find=None, text="A new last line")
    file = files.named(ctx, args.ref, "doc", to_change=True)
    document = await _fetch(file)
    if not document.revision:
        raise ToolError("forbidden", f"{file.google.account.label} may only read this Doc.")
    tab = document.tab(args.tab)
    matches = tab.find(args.find, MAX_REPLACED + 1) if args.find else []
    if args.find and not matches:
        advice = "Read it again. Leave out the marks of headings, bullets, links and tables."
        raise ToolError("no_match", "That exact text is not in the Doc.", advice).suggesting(
            "read_google_doc", ref=..., tab=...
        )
    if len(matches) > MAX_REPLACED:
        raise ToolError(
            "ambiguous", f"That text occurs over {MAX_REPLACED} times. Give more of it."
        ).suggesting("read_google_doc", ref=..., tab=...)
    if len(matches) > 1 and not args.replace_all:
        advice = "Give more of the text around it, unless every one is meant. If it is:"
        raise ToolError("ambiguous", f"That text occurs {len(matches)} times.", advice).retry_with(
            replace_all=True
        )
    return _Plan(file, document, tab, matches)


async def _assess_edit(args: Edit, ctx: Context) -> Assessment:
    return files.named(ctx, args.ref, "doc", to_change=True).assessment


async def _show_edit(args: Edit, ctx: Context) -> Preview:
    plan = await _plan(args, ctx)
    tab = f", tab “{one_line(plan.tab.title, 40)}”" if len(plan.document.tabs) > 1 else ""
    what = f"Replace {count(len(plan.matches), 'passage')} in" if args.find else "Append to"
    changes = [_difference(match, args) for match in plan.matches] or [_prefixed("+", args.text)]
    return Preview(
        title=f"{what} the Doc “{plan.document.title}”{tab}",
        body="\n\n".join([await plan.file.sharing_line(), *changes]),
        language="diff",
        pin={"revision": plan.document.revision},
    )


def _difference(match: Match, args: Edit) -> str:
    before = "…" * (len(match.before) > CONTEXT) + match.before[-CONTEXT:]
    after = match.after[:CONTEXT] + "…" * (len(match.after) > CONTEXT)
    old, new = before + args.find + after, before + args.text + after
    return f"{_prefixed('-', old)}\n{_prefixed('+', new)}"


def _prefixed(sign: str, text: str) -> str:
    return "\n".join(f"{sign} {line}" for line in text.split("\n"))


async def _was_edited(args: Edit, ctx: Context, attempt: idempotency.Attempt) -> Result | None:
    file = files.named(ctx, args.ref, "doc")
    tab = (await _fetch(file)).tab(args.tab)
    done = _marker(attempt) in tab.named_ranges if args.text else not tab.find(args.find, 1)
    return file.receipt("Changed the Doc") if done else None


def _marker(attempt: idempotency.Attempt) -> str:
    return f"sayso-{attempt.token}"


@idempotency.tool(files.CHANGE, assess=_assess_edit, preview=_show_edit, check=_was_edited)
async def edit_google_doc(args: Edit, ctx: Context, attempt: idempotency.Attempt) -> Result:
    """Append text to a Google Doc, or replace exact text in it."""
    plan = await _plan(args, ctx)
    revision = plan.document.revision
    # An append overwrites nothing, so others may go on typing while its card waits.
    if args.find and ctx.pin.get("revision", revision) != revision:
        raise files.changed_meanwhile("doc", tab=...)
    requests = _requests(plan, args.text, _marker(attempt))
    body = {"requests": requests, "writeControl": {"requiredRevisionId": revision}}
    try:
        url = f"{DOCS}/documents/{plan.file.id}:batchUpdate"
        await plan.file.google.call("POST", url, json=body)
    except ToolError as error:
        stale = error.code == "rejected" and "revision" in error.message.lower()
        raise files.changed_meanwhile("doc", tab=...) if stale else error from None
    replaced = f"Replaced {count(len(plan.matches), 'passage')} in"
    return plan.file.receipt(f"{replaced if args.find else 'Appended to'} the Doc")


def _requests(plan: _Plan, text: str, marker: str) -> list[Json]:
    """Build an edit's requests, last match first, so that earlier positions stay valid.

    New text is inserted at the end of the old text, so that it takes that text's style.
    """
    tab, requests = plan.tab, list[Json]()
    if not plan.matches and not tab.ends_blank:
        text = f"\n{text}"
    spans = [(match.start, match.end) for match in plan.matches] or [(tab.end, tab.end)]

    def between(start: int, end: int) -> Json:
        return {"range": {"startIndex": start, "endIndex": end, "tabId": tab.id}}

    for start, end in reversed(spans):
        if text:
            location = {"index": end, "tabId": tab.id}
            requests.append({"insertText": {"location": location, "text": text}})
        if start < end:
            requests.append({"deleteContentRange": between(start, end)})
    if text:  # An invisible name on the new text proves later that the change arrived.
        first = spans[0][0]
        named = {"name": marker} | between(first, first + utf16_length(text))
        requests.append({"createNamedRange": named})
    return requests


TOOLS = [read_google_doc, create_google_doc, edit_google_doc]
