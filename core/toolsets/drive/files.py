"""What Docs and Sheets have in common: refs, accounts, and who else sees a file."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from core.accounts.connected import Accounts
from core.accounts.google import DRIVE, Google
from core.accounts.logins import GoogleAccount
from core.records import Json
from core.text import clip, one_line, show_call
from core.tools.context import Context
from core.types.policy import Assessment, Policy, Target
from core.types.results import Result, ToolError

READ = Policy(writes=False, asks=False, outward=False, outside=True, needs=("drive",))
CREATE = Policy(outward=False, outside=False, needs=("drive",))  # A new file is private.
WHY_CREATE_ASKS = "it adds a file to your Google Drive"
CHANGE = Policy(outward=True, outside=False, needs=("drive",))  # An old one may be shared.

MIN_ID = 25  # Characters. Anything shorter is more likely a title.

Kind = Literal["doc", "sheet"]
TYPES: dict[Kind, str] = {
    "doc": "application/vnd.google-apps.document",
    "sheet": "application/vnd.google-apps.spreadsheet",
}
NATIVE = "application/vnd.google-apps."
SLIDES, FOLDER = f"{NATIVE}presentation", f"{NATIVE}folder"
_PAGES: dict[Kind, str] = {"doc": "document", "sheet": "spreadsheets"}
_OTHERS = {  # By a part of the media type.
    "pdf": "a PDF",
    "word": "a Word document",
    "spreadsheetml": "an Excel workbook",
    "excel": "an Excel workbook",
    "presentation": "a presentation",
    "csv": "a CSV file",
    "image/": "a picture",
    "folder": "a folder",
}
_REF = re.compile(
    r"(?:([\w.@+-]+):)??"
    r"(?:https://(?:docs|drive)\.google\.com/(?:[\w./-]*/d/|open\?id=)([\w-]+)(?:[/?#&].*)?|([\w-]+))",
    re.ASCII,
)

Ref = Annotated[str, Field(max_length=1000, description="From a search, or a link. Not a name")]
Name = Annotated[str, Field(max_length=200)]


class OtherKind(ToolError):
    """The file is not of the kind that was asked for, but `read_google_doc` may read a copy."""

    about: Json


def kind_in_words(media_type: str) -> str:
    return next((words for part, words in _OTHERS.items() if part in media_type), "of another kind")


@dataclass(frozen=True)
class File:
    google: Google
    id: str
    kind: Kind

    @property
    def ref(self) -> str:
        return f"{self.google.account.name}:{self.id}"

    @property
    def link(self) -> str:
        return f"https://docs.google.com/{_PAGES[self.kind]}/d/{self.id}/edit"

    @property
    def assessment(self) -> Assessment:
        """The assessment of a change to this file. A grant for it covers no other file."""
        targets = (Target(kind="recipient", value=self.ref),)
        return Assessment(
            policy=CHANGE, reason="it changes a file in Google Drive", targets=targets
        )

    def receipt(self, done: str) -> Result:
        content = f"{done}.\nRef: {self.ref}\nLink: {self.link}"
        return Result(content=content, summary=done, refs=(self.ref,))

    async def get(self, url: str, params: Json) -> Json:
        """Fetch the file. A title of one word looks like an id, so a miss suggests a search."""
        try:
            return await self.google.call("GET", url, params=params)
        except ToolError as error:
            if error.code in ("not_found", "rejected") and not url.startswith(DRIVE):
                await self._check_kind()
            if error.code == "not_found":
                title = self.id if len(self.id) < MIN_ID else None
                error.suggesting(
                    "search_google_drive", query=title, account=self.google.account.name
                )
            raise

    async def _check_kind(self) -> None:
        """Raise if the file is there, but of another kind. Google's own error does not say so."""
        params = {"fields": "name,mimeType,size", "supportsAllDrives": "true"}
        try:
            about = await self.google.call("GET", f"{DRIVE}/files/{self.id}", params=params)
        except ToolError:
            return  # The caller raises the first failure, which says more.
        found = about.get("mimeType", "")
        for kind, media_type in TYPES.items():
            if found == media_type and kind == self.kind:
                return
            if found == media_type:
                other = OtherKind("unsupported", f"That file is a Google {kind.title()}.")
                other.about = about
                raise other.suggesting(f"read_google_{kind}", ref=self.ref)
        cause = f"That file is {kind_in_words(found)}, not a Google Doc or Sheet."
        if found.startswith(NATIVE) and found != SLIDES:
            raise ToolError("unsupported", cause, "It cannot be opened here.")
        other = OtherKind("unsupported", cause, "It can be read, but not changed.")
        other.about = about
        raise other.suggesting("read_google_doc", ref=self.ref)

    async def sharing_line(self) -> str:
        """Say, for a card, which account has the file and who else can see it."""
        params = {"fields": "shared,ownedByMe,owners(emailAddress)", "supportsAllDrives": "true"}
        about = await self.get(f"{DRIVE}/files/{self.id}", params)
        owners = ", ".join(owner.get("emailAddress", "") for owner in about.get("owners", []))
        if not about.get("ownedByMe"):
            seen = f"⚠️ it belongs to {one_line(owners) or 'a shared drive'}"
        else:
            seen = "⚠️ it is shared with others" if about.get("shared") else "only you can see it"
        return f"In {self.google.account.label}; {seen}"


def client(ctx: Context, account: str, *, to_change: bool = False) -> Google:
    found = ctx.rt.shared(Accounts).pick("drive", account, to_change=to_change)
    assert isinstance(found, GoogleAccount)
    return Google(ctx.rt, found)


def named(ctx: Context, ref: str, kind: Kind, *, to_change: bool = False) -> File:
    """Find the file for `account:id`. The id may be a link, and a sole account may be left out."""
    if not (found := _REF.fullmatch(ref.strip())):
        advice = f"Call {show_call('search_google_drive', query=clip(ref, 80))}, and copy a ref."
        raise ToolError("bad_ref", f"{clip(ref, 80)!r} is not a ref or a link to a file.", advice)
    return File(client(ctx, found[1] or "", to_change=to_change), found[2] or found[3], kind)


async def matching(google: Google, *conditions: str, **params: str | int) -> Json:
    """List one page of the files that meet all these conditions, in Drive's query language."""
    params["q"] = " and ".join(["trashed = false", *conditions])
    params["fields"] = (
        "nextPageToken,incompleteSearch,files(id,name,mimeType,modifiedTime,owners(emailAddress))"
    )
    params |= {"supportsAllDrives": "true", "includeItemsFromAllDrives": "true"}
    return await google.call("GET", f"{DRIVE}/files", params=params)


def quoted(text: str) -> str:
    """Quote text as a string in Drive's query language."""
    return "'{}'".format(re.sub(r"['\\]", r"\\\g<0>", text))


def changed_meanwhile(kind: Kind, **where: object) -> ToolError:
    advice = "Read it again, and ask again if the change still makes sense."
    error = ToolError("conflict", "Nothing was done: the file was changed meanwhile.", advice)
    return error.suggesting(f"read_google_{kind}", ref=..., **where)
