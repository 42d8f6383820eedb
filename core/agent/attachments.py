"""Turning what a person attached into something that the model can read."""

from core.agent import inbox
from core.agent.inbox import Queued
from core.runtime import Runtime


async def unpack(rt: Runtime, item: Queued) -> None:
    names = ", ".join(attachment.name or attachment.kind for attachment in item.entry.attachments)
    context = f"{item.entry.context}\n[Attached, but not readable: {names}]".strip()
    await rt.store.run(inbox.replace, item.id, item.entry.but(attachments=(), context=context))
