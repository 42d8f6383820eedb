"""`load_tools`, and the list of groups that it can load."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Annotated

from pydantic import Field

from core.agent import prompt
from core.runs.hooks import Hooks
from core.runs.runs import Run
from core.runtime import Runtime
from core.store.db import Tx
from core.text import clip, clip_bytes, did_you_mean
from core.tools.context import Context
from core.tools.registry import Registry
from core.tools.tool import Tool, tool
from core.types.input import Input
from core.types.policy import PLUMBING
from core.types.results import Result, ToolError

MAX_AT_ONCE, MAX_FOUND = 30, 8
MAX_INDEX = 1400


class LoadTools(Input):
    group: str = Field("", max_length=100)
    names: list[Annotated[str, Field(max_length=100)]] = Field([], max_length=MAX_AT_ONCE)
    query: str = Field("", max_length=300)


@tool(PLUMBING, always=True)
async def load_tools(args: LoadTools, ctx: Context) -> Result:
    """Load more tools: a group, exact names, or the best matches for a query."""
    usable = await ctx.rt.store.run(prompt.usable, ctx.rt, ctx.run)
    group = args.group.removeprefix("@")
    found = [tool for tool in usable if tool.group == group or tool.name in args.names]
    found += [tool for tool in _search(usable, args.query) if tool not in found]
    if not found:
        wanted = [
            t
            for t in ctx.rt.shared(Registry).by_name.values()
            if t.group == group or t.name in args.names
        ]
        if lack := next(filter(None, map(ctx.rt.shared(Registry).missing, wanted)), None):
            raise ToolError("unavailable", lack, "Tell the person what is needed.")
        groups = sorted({tool.group for tool in usable})
        hint = did_you_mean(group or " ".join(args.names), [*groups, *(t.name for t in usable)])
        raise ToolError(
            "not_found", f"No usable tool matches.{hint}", f"Groups: {', '.join(groups)}"
        )
    names = tuple(tool.name for tool in found[:MAX_AT_ONCE])
    rest = ", ".join(tool.name for tool in found[MAX_AT_ONCE:])
    more = f"\nAlso there, to load by name: {clip(rest, 8000)}" if rest else ""
    return Result(content=f"Loaded: {', '.join(names)}{more}", loads=names)


def _search(tools: Sequence[Tool], query: str) -> list[Tool]:
    stems = {word[:5] for word in re.findall(r"[^\W_]{3,}", query.lower())}

    def score(tool: Tool) -> int:
        name, about = f"{tool.group} {tool.name}".lower(), tool.description.lower()
        return sum(3 * (stem in name) + (stem in about) for stem in stems)

    return sorted(filter(score, tools), key=score, reverse=True)[:MAX_FOUND]


def _index(rt: Runtime, tx: Tx, run: Run) -> str:
    """Write the prompt's list of loadable groups, shortening their descriptions until it fits."""
    usable = prompt.usable(tx, rt, run)
    if prompt.is_offered_whole(run, usable):
        return ""
    groups = dict.fromkeys(tool.group for tool in usable if not tool.always)
    for room in (100, 48, 32, 20):
        index = "; ".join(
            f"{group} ({clip(rt.shared(Registry).groups[group], room)})" for group in groups
        )
        if len(index.encode()) <= MAX_INDEX:
            break
    else:
        index = clip_bytes(", ".join(groups), MAX_INDEX)
    return f"More tools, by group, through load_tools: {index}" if groups else ""


def install(rt: Runtime) -> None:
    rt.shared(Registry).add("core", "", [load_tools])
    rt.shared(Hooks).sections["tool groups"] = partial(_index, rt)
