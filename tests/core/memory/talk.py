"""Changing facts the way a model does."""

import re

from tests.standins.model import ToolCall
from tests.standins.telegram import BOT_USERNAME
from tests.world import OWNER

GROUP = -100500


async def change(world, said, *changes, user=OWNER, chat=None, first=None, answer="Noted."):
    """The person says something, and the model plans these changes and commits them."""

    def commit(request):
        plan = re.search(r"plan_id (p\d+)", request.tool_results[-1])
        return ToolCall("commit_fact_changes", {"plan_id": plan[1]}) if plan else answer

    plan = ToolCall("plan_fact_changes", {"changes": list(changes)})
    world.script(*[ToolCall(first)] * bool(first), plan, commit, answer)
    return await world.say(mention(said, chat), user, chat)


async def remember(world, text, **where):
    return await change(world, f"Remember that {text}", {"action": "create", "text": text}, **where)


async def recalled(world, said, user=OWNER, chat=None):
    """Everything that the model is sent for this message in a new conversation."""
    await world.say("/new", user, chat)
    world.script("Hm.")
    before = len(world.model.requests)
    await world.say(mention(said, chat), user, chat)
    return world.model.requests[before].text


def mention(text, chat):
    return f"@{BOT_USERNAME} {text}" if chat else text
