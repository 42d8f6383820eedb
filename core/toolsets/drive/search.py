"""Finding files in Drive."""

from pydantic import Field

from core.records import Json
from core.text import count, one_line
from core.tools.context import Context
from core.tools.tool import tool
from core.toolsets.drive import files
from core.types.input import Input
from core.types.results import Result


class Search(Input):
    query: files.Name = Field("", description="Words in the name or text. Default: recent files")
    kind: files.Kind | None = None
    account: files.Name = ""
    limit: int = Field(20, ge=1, le=100)
    cursor: str = Field("", max_length=4000)


@tool(files.READ.but(searches=True))
async def search_google_drive(args: Search, ctx: Context) -> Result:
    """Find Google Docs, Sheets, PDFs and other files in Drive."""
    google = files.client(ctx, args.account)
    kind = f"= '{files.TYPES[args.kind]}'" if args.kind else f"!= '{files.FOLDER}'"
    words = [f"fullText contains {files.quoted(word)}" for word in args.query.split()]
    # Drive sorts a search for words by relevance, and refuses any other order.
    params = {} if words else {"orderBy": "modifiedTime desc"}
    params |= {"pageToken": args.cursor} if args.cursor else {}
    page = await files.matching(google, f"mimeType {kind}", *words, pageSize=args.limit, **params)
    found = {f"{google.account.name}:{file['id']}": file for file in page.get("files", [])}
    lines = [f"{_line(file)}\n  ref: {ref}" for ref, file in found.items()] or ["No files match."]
    if cursor := page.get("nextPageToken"):
        lines.append(f"There are more: repeat with cursor {cursor}")
    if page.get("incompleteSearch"):
        lines.append("Google did not search every drive.")
    return Result(content="\n".join(lines), summary=count(len(found), "file"), refs=tuple(found))


def _line(file: Json) -> str:
    kinds = {media_type: kind.title() for kind, media_type in files.TYPES.items()}
    parts = [
        f"“{one_line(file['name'])}”",
        kinds.get(file["mimeType"]) or files.kind_in_words(file["mimeType"]),
        f"changed {file.get('modifiedTime', '')[:10]}",
        *(owner.get("emailAddress", "") for owner in file.get("owners", [])),
    ]
    return " · ".join(filter(None, parts))
