"""Google Docs and Sheets."""

from core.runtime import Runtime
from core.tools.registry import Registry
from core.toolsets.drive import docs, search, sheets


def install(rt: Runtime) -> None:
    tools = [search.search_google_drive, *docs.TOOLS, *sheets.TOOLS]
    rt.shared(Registry).add("google_drive", "Google Docs and Sheets", tools)
