"""Google and CalDAV calendars behind the same tools."""

from core.runtime import Runtime
from core.tools.registry import Registry
from core.toolsets.calendar import changes, search


def install(rt: Runtime) -> None:
    rt.shared(Registry).add("calendar", "events and invitations", [search.calendar, *changes.TOOLS])
