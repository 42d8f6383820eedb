"""Mail, through Gmail's API or through IMAP and SMTP."""

from core.runtime import Runtime
from core.tools.registry import Registry
from core.toolsets.email.reading import emails, read_email
from core.toolsets.email.sending import reply_email, send_email


def install(rt: Runtime) -> None:
    tools = [emails, read_email, send_email, reply_email]
    rt.shared(Registry).add("email", "search, read, send and answer mail", tools)
