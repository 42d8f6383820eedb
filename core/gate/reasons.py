"""Why a call asks, in words for someone who has not read the manual."""

import re
from collections.abc import Awaitable, Callable

from core.types.policy import Assessment, Policy

# A mark's source is often the name of the tool that read it. The first that matches counts.
_SOURCES = {
    r"mcp__(.+?)__.*": r"an answer from \1",
    r"the MCP server (.+)": r"an answer from \1",
    "web_fetch": "a web page",
    "web_search": "search results",
    r"wikipedia_\w+": "Wikipedia",
    "weather": "a weather report",
    "emails|read_email": "an email",
    r"calendar|\w+_calendar_event": "calendar events",
    r"\w+_google_(?:drive|doc|sheet)\w*": "a file in Google Drive",
    r"slack_\w+": "text in Slack",
    "bash": "a command's output",
    r"\w+": r"an answer from \g<0>",
}


def usual(policy: Policy) -> str:
    """Give the reason for a tool that asks by default, and that has no words of its own."""
    if policy.lasting:
        return "later conversations will follow it"
    if policy.outward:
        return "it can act outside this chat" if policy.writes else "it sends data elsewhere"
    return "it changes something" if policy.writes else "this tool always asks first"


def always(policy: Policy, reason: str) -> Callable[..., Awaitable[Assessment]]:
    """Make the `assess` of a tool that asks for the same reason whatever its arguments."""

    async def assess(*_: object) -> Assessment:
        return Assessment(policy=policy, reason=reason)

    return assess


def has_read(source: str) -> str:
    """Say what outside content was read."""
    return f"outside content ({in_words(source)})"


def in_words(source: str) -> str:
    """Name a source of outside content, as in "a web page"."""
    for pattern, words in _SOURCES.items():
        if found := re.fullmatch(pattern, source):
            return found.expand(words)
    return source


def misled(source: str, assessment: Assessment) -> str:
    """Say what outside content could have made of a call that would otherwise not ask."""
    policy = assessment.policy
    if assessment.risk:
        risk = assessment.risk
    elif policy.destroys:
        risk = "deleting this for good"
    elif policy.lasting:
        risk = "saving this for later"
    else:
        risk = "doing this" if policy.writes else "sending your data out this way"
    return f"Sayso has read {has_read(source)}, whose author could have tricked it into {risk}"


def with_caution(reason: str, source: str) -> str:
    """Add outside content to the reason of a call that asks anyway."""
    return f"{reason}. Check it well: Sayso has read {has_read(source)}, which could be behind it"
