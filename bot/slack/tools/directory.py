"""Finding channels, chats and people."""

import asyncio
import html
from collections.abc import Callable
from typing import Any

from pydantic import Field

from bot.slack.settings import BOT_TOKEN, USER_TOKEN
from bot.slack.tools.access import READING, READING_AS_USER, Name, Paged, listing, workspace
from core.records import Json
from core.settings import Setting
from core.text import one_line
from core.tools.context import Context
from core.tools.tool import tool
from core.types.input import Input

CHANNEL_TRAITS = {"is_private": "private", "is_ext_shared": "shared outside", "is_member": "joined"}
USER_TRAITS = {"is_bot": "app", "is_admin": "admin", "is_restricted": "guest", "deleted": "gone"}
PROFILE = {"title": "Title", "status_text": "Status", "email": "Email", "phone": "Phone"}
SCANNED_PAGES, SCANNED_AT_ONCE = 5, 200


class Find(Paged):
    query: str = Field("", max_length=100, description="Part of a name or description")


class Who(Input):
    person: Name = Field(description="Name or id")


@tool(READING)
async def slack_channels(args: Find, ctx: Context) -> str:
    """List Slack channels."""
    asked = {"types": "public_channel,private_channel", "exclude_archived": True}
    token = workspace(ctx).reader
    found = await _find(args, ctx, _channel, "conversations.list", "channels", token, **asked)
    return listing("Channels", *found)


@tool(READING_AS_USER)
async def slack_dms(args: Paged, ctx: Context) -> str:
    """List the person's own Slack direct and group messages."""
    slack = workspace(ctx)
    chats, cursor = await slack.page(
        "conversations.list", "channels", USER_TOKEN, args.cursor, types="im,mpim", limit=args.limit
    )
    titles = await asyncio.gather(*map(slack.title, chats))
    entries = [f"{title} ({chat['id']})" for title, chat in zip(titles, chats, strict=True)]
    return listing("Direct messages", entries, cursor)


@tool(READING)
async def slack_users(args: Find, ctx: Context) -> str:
    """List the people in Slack."""
    return listing("People", *await _find(args, ctx, _user, "users.list", "members", BOT_TOKEN))


@tool(READING)
async def slack_user(args: Who, ctx: Context) -> str:
    """Someone's Slack profile: title, status and time zone."""
    user = await workspace(ctx).user(args.person)
    facts = {label: user.get("profile", {}).get(key) for key, label in PROFILE.items()}
    facts["Time zone"] = user.get("tz")
    known = [f"{label}: {one_line(value, 300)}" for label, value in facts.items() if value]
    return "\n".join([_who(user), *known])


async def _find(
    args: Find,
    ctx: Context,
    show: Callable[[Json], str],
    method: str,
    key: str,
    token: Setting[str],
    **params: Any,
) -> tuple[list[str], str]:
    """Scan a list for entries that match the query, since Slack cannot filter these lists.

    A cursor is `skip:cursor`: how many entries of a page to skip, and Slack's cursor for that page.
    """
    skip, _, cursor = args.cursor.partition(":")
    start, wanted = int(skip) if skip.isdecimal() else 0, args.query.lstrip("#@").casefold()
    entries: list[str] = []
    for _page in range(SCANNED_PAGES):
        items, following = await workspace(ctx).page(
            method, key, token, cursor, limit=SCANNED_AT_ONCE, **params
        )
        for index, item in enumerate(items[start:], start):
            if not item.get("deleted") and wanted in (line := show(item)).casefold():
                if len(entries) == args.limit:
                    return entries, f"{index}:{cursor}"
                entries.append(line)
        if not following:
            return entries, ""
        start, cursor = 0, following
    return entries, f"0:{cursor}"


def _channel(channel: Json) -> str:
    traits = [word for key, word in CHANNEL_TRAITS.items() if channel.get(key)]
    about = [channel.get(key, {}).get("value") for key in ("purpose", "topic")]
    said = one_line(html.unescape(" · ".join(filter(None, about))), 200)
    return f"#{channel['name']} ({', '.join([channel['id'], *traits])}) {said}".strip()


def _who(user: Json) -> str:
    traits = [word for key, word in USER_TRAITS.items() if user.get(key)]
    handle = user.get("profile", {}).get("display_name") or user["name"]
    return one_line(
        f"{user.get('real_name', '')} @{handle} ({', '.join([user['id'], *traits])})", 300
    )


def _user(user: Json) -> str:
    return f"{_who(user)} {one_line(user.get('profile', {}).get('title') or '')}".strip()


TOOLS = (slack_channels, slack_dms, slack_users, slack_user)
