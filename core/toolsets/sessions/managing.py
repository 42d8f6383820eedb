"""Creating, renaming and archiving sessions."""

from pydantic import Field

from core.gate import cases, reasons
from core.memory import sessions
from core.runs import conversations, untrusted
from core.runs.conversations import Conversation
from core.store.db import Tx
from core.text import one_line
from core.tools.context import Context
from core.tools.tool import Outcome, tool
from core.toolsets.sessions.reading import OneSession, find_session
from core.types.input import Input
from core.types.policy import Assessment, Policy, Preview
from core.types.results import Result, ToolError

OWN_CHANGE = Policy(asks=False, private=False, personal=True, outward=False, outside=False)
ASKS = Policy(private=False, outward=False, outside=False)


class CreateSession(Input):
    title: str = Field(min_length=1, max_length=sessions.MAX_TITLE)


@tool(OWN_CHANGE)
async def create_session(args: CreateSession, ctx: Context) -> Outcome:
    """Make an empty session in this chat. send_message sets it to work."""

    def create(tx: Tx) -> Result:
        mode: conversations.Mode = "normal" if cases.mode(tx, ctx.run) == "normal" else "readonly"
        address, title = ctx.run.spec.address, one_line(args.title)
        new = conversations.create(
            tx, sessions.CHAT, address, ctx.person.id, title=title, mode=mode, outside=ctx.outside
        )
        said = f"Created session {new.id}. The person can switch to it with /resume {new.id}"
        return Result(content=said, effect=f"Started the conversation “{title}”")

    return await ctx.commit(create)


class RenameSession(OneSession, CreateSession):
    pass


async def _assess_rename(args: RenameSession, ctx: Context) -> Assessment:
    session = await ctx.rt.store.run(find_session, ctx, args.session)
    if session.person in ctx.person.ids:
        return Assessment(policy=OWN_CHANGE)
    return Assessment(policy=ASKS, reason="someone else started this conversation")


async def _preview_rename(args: RenameSession, ctx: Context) -> Preview:
    session = await ctx.rt.store.run(find_session, ctx, args.session)
    return Preview(title=f"Rename session {session.id}", body=args.title, subject=args.title)


@tool(OWN_CHANGE, assess=_assess_rename, preview=_preview_rename)
async def rename_session(args: RenameSession, ctx: Context) -> Outcome:
    """Give a session a title."""

    def rename(tx: Tx) -> str:
        session = find_session(tx, ctx, args.session)
        conversations.change(tx, session.id, title=one_line(args.title))
        # Lists show the title, which may now be an outsider's words.
        untrusted.mark(tx, session.id, ctx.outside)
        return f"Session {session.id} is now “{one_line(args.title)}”."

    return await ctx.commit(rename)


class ArchiveSession(OneSession):
    restore: bool = False


async def _preview_archive(args: ArchiveSession, ctx: Context) -> Preview:
    def show(tx: Tx) -> Preview:
        session = _to_archive(tx, ctx, args)
        verb = "Restore" if args.restore else "Archive"
        name = label(tx, ctx, session)
        return Preview(title=f"{verb} session {session.id}", body=name, subject=name)

    return await ctx.rt.store.run(show)


@tool(
    ASKS,
    assess=reasons.always(ASKS, "it changes which conversations are listed"),
    preview=_preview_archive,
)
async def archive_session(args: ArchiveSession, ctx: Context) -> Outcome:
    """Take a session out of the lists, or restore it. Nothing is deleted; searches find it."""

    def archive(tx: Tx) -> str:
        session = _to_archive(tx, ctx, args)
        conversations.change(tx, session.id, archived=not args.restore)
        return f"Session {session.id} is {'restored' if args.restore else 'archived'}."

    return await ctx.commit(archive)


def label(tx: Tx, ctx: Context, session: Conversation) -> str:
    """Describe a session for a card.

    A member's direct chat gets no details, since the card goes to an owner who may not read it.
    """
    if ctx.person.is_owner or sessions.is_group(session.chat):
        return sessions.describe(tx, session, ctx.zone)
    return f"One of {ctx.person.name}'s own sessions"


def _to_archive(tx: Tx, ctx: Context, args: ArchiveSession) -> Conversation:
    session = find_session(tx, ctx, args.session)
    if session.archived != args.restore:
        state = "already archived" if session.archived else "not archived"
        raise ToolError("no_change", f"Session {session.id} is {state}.")
    return session
