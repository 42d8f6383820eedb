"""The `slack` tools. They need only a token, so they also work where the adapter is not running."""

from functools import partial

from bot.slack.settings import BOT_TOKEN, USER_TOKEN, WHERE_TO_GET
from bot.slack.tools import directory, messages, posting
from core.runtime import Runtime
from core.settings import Setting
from core.tools.registry import Registry


def install(rt: Runtime) -> None:
    rt.settings.declare(USER_TOKEN)
    rt.shared(Registry).need("slack", partial(_lacking, rt, BOT_TOKEN))
    rt.shared(Registry).need("slack_user", partial(_lacking, rt, USER_TOKEN))
    tools = [*messages.TOOLS, *directory.TOOLS, *posting.TOOLS]
    rt.shared(Registry).add("slack", "read, search and post in Slack", tools)


def _lacking(rt: Runtime, token: Setting[str]) -> str | None:
    return None if rt.settings[token] else f"{token.name} is not set. {WHERE_TO_GET[token]}"
