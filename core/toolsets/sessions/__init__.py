"""Other conversations: finding, reading, organising and writing to them."""

from core.runtime import Runtime
from core.tools.registry import Registry
from core.toolsets.sessions import managing, messaging, reading


def install(rt: Runtime) -> None:
    tools = [
        reading.list_recent_sessions,
        reading.read_session,
        reading.search_transcripts,
        reading.open_in_app,
        managing.create_session,
        managing.rename_session,
        managing.archive_session,
        messaging.send_message,
    ]
    rt.shared(Registry).add("sessions", "earlier and other conversations", tools)
