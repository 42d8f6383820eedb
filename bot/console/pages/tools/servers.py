"""The MCP servers: their state, their changed tools, and adding one."""

import json
import re
import shlex

from aiohttp import web

from bot.console.visit import FieldError, Outcome, Routes, Visit, blaming
from core.errors import UserError
from core.operations import mcp
from core.settings import HOST_TOOLS
from core.text import count
from core.toolsets.mcp import entries

routes = Routes()


@routes.page("/tools/servers")
async def servers(visit: Visit) -> web.Response:
    found, problems = await visit.read(mcp.list_servers)
    return await visit.render(
        "tools/servers.html",
        servers=found,
        signed_out={s.name: s.name for s in found if "needs a sign-in" in (s.problem or "")},
        problems=problems,
        off=await visit.read(mcp.switched_off),
        may_run=visit.rt.settings[HOST_TOOLS],
    )


@routes.page("/tools/servers/review")
async def review(visit: Visit) -> web.Response:
    found = await visit.read(mcp.review, visit["name"])
    schemas = [json.dumps(tool.parameters, indent=2, ensure_ascii=False) for tool in found.changed]
    return await visit.render("tools/review.html", review=found, parameters=schemas)


@routes.action("/tools/servers/test")
async def try_out(visit: Visit) -> str:
    return await _tried(visit)


async def _tried(visit: Visit) -> str:
    status = (await mcp.check(visit.rt, visit.person, visit["name"])).status
    if status.problem:
        raise UserError(f"{status.name} is not available. {status.problem}")
    return f"{status.name} works, with {count(status.tools, 'tool')}."


@routes.action("/tools/servers/signed-in")
async def finish_sign_in(visit: Visit) -> str:
    with blaming("secret"):
        await mcp.finish_sign_in(visit.rt, visit.person, visit["name"], visit["secret"])
    return await _tried(visit)


@routes.action("/tools/servers/off")
async def turn_off(visit: Visit) -> str:
    await mcp.disable(visit.rt, visit.person, visit["name"])
    return f"{visit['name']} is off."


@routes.action("/tools/servers/add")
async def add(visit: Visit) -> Outcome:
    """Put the form into the words of `/mcp add`."""
    with blaming("name"):
        words = [entries.safe_name(visit["name"])]
    is_remote = re.match(r"(?i)https?://", target := visit["target"].strip())
    for line in filter(None, map(str.strip, visit["extras"].split("\n"))):
        if not re.match(r"[\w-]+ *:" if is_remote else r"\w+ *=", line):
            form = "Name: value" if is_remote else "NAME=value"
            raise FieldError("extras", f"For this kind of server, write each line as {form}.")
        words += ["--header" if is_remote else "--env", line]
    with blaming("target"):
        return await visit.command(f"mcp add {shlex.join(words)} {target}")
