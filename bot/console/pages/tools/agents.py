"""The agents, and the editor of an agent's file with its tool builder."""

import keyword
import re
import textwrap
from dataclasses import replace

from aiohttp import web

from bot.console.visit import FieldError, Outcome, Routes, Visit, blaming
from core.chat.posts import say
from core.extensions import drafts, scripts
from core.extensions.agents import Agents
from core.extensions.names import check_tool_name
from core.operations import agent_files, extensions
from core.records import Json
from core.settings import HOST_TOOLS

routes = Routes()

MAX_PARAMETERS = 8
TYPES = {"string": "Text", "integer": "Whole number", "number": "Number", "boolean": "Yes or no"}
START = """\
description: What this agent is for
prompt: |
  Write its instructions here.
# To limit it to some tools:
# builtins: ["@web", "@files:read"]
"""


@routes.page("/tools/agents")
async def list_agents(visit: Visit) -> web.Response:
    found, broken = await visit.read(extensions.list_agents), visit.rt.shared(Agents).broken
    return await visit.render("tools/agents.html", agents=found, broken=broken)


@routes.action("/tools/agents/new")
async def new(visit: Visit) -> web.Response:
    with blaming("name"):
        stored = await visit.read(agent_files.read, visit["name"].strip())
    if stored.text is not None:
        raise FieldError("name", f"There is already an agent {stored.name}. Choose another name.")
    return web.Response(status=303, headers={"Location": f"/tools/agents/edit?name={stored.name}"})


@routes.page("/tools/agents/edit")
async def edit(visit: Visit) -> web.Response:
    stored = await visit.read(agent_files.read, visit["name"])
    text = START if stored.text is None else stored.text
    typed = visit.outcome.typed if visit.outcome else {}
    version = typed.get("version", stored.version)
    is_stale = stored.version not in version.split()
    was_refused = visit.outcome and visit.outcome.field_name == "text"  # The next save replaces it.
    checked = await visit.read(agent_files.check, stored.name, typed.get("text", text))
    return await visit.render(
        "tools/agent.html",
        stored=stored,
        text=text,
        checked=checked,
        is_stale=is_stale,
        version=stored.version if is_stale and was_refused else version,
        may_run=visit.rt.settings[HOST_TOOLS],
        types=TYPES,
        parameters=range(MAX_PARAMETERS),
    )


@routes.action("/tools/agents/check")
async def check(visit: Visit) -> web.Response:
    checked = await visit.read(agent_files.check, visit["name"], visit["text"])
    return await visit.render("tools/checked.html", checked=checked)


@routes.action("/tools/agents/save")
async def save(visit: Visit) -> Outcome:
    if visit["tool"].strip() or visit["code"].strip():
        raise FieldError("tool", "This tool is not in the file yet. Add it, or clear its fields.")
    stored = await visit.read(agent_files.read, visit["name"])
    text = visit["text"].rstrip("\n") + "\n"
    with blaming("text"):
        values = {"version": visit["version"], "text": text}
        outcome = await visit.command(f"agent_file {stored.name}", values)
    # The editing goes on from this text, whether it is then confirmed or not.
    either = f"{stored.version} {replace(stored, text=text).version}"
    return replace(outcome, typed={**visit.form, "version": either})


@routes.action("/tools/agents/remove")
async def remove(visit: Visit) -> Outcome:
    outcome = await visit.command(f"agent_file {visit['name']}", {"version": visit["version"]})
    return replace(outcome, then="/tools/agents")


@routes.action("/tools/agents/build")
async def build(visit: Visit) -> Outcome:
    """Put the builder's tool into the editor's text. That saves nothing."""
    script = _script(visit)
    with blaming("text"):
        text = drafts.with_script(visit["text"], script)
    typed = {"form": visit["form"], "version": visit["version"], "text": text}
    return Outcome(say(f"{script['name']} is in the text now. Save it to use it."), typed=typed)


def _script(visit: Visit) -> Json:
    with blaming("tool"):
        script: Json = {"name": check_tool_name(visit["tool"].strip())}
    if not (about := visit["about"].strip()):
        raise FieldError("about", "Say what it does, so that the model knows when to use it.")
    if not (code := textwrap.dedent(visit["code"]).strip()):
        raise FieldError("code", "Write a function called run, which takes the parameters.")
    properties: Json = {}
    required = []
    for n in range(MAX_PARAMETERS):
        name, meaning = visit[f"name{n}"].strip(), visit[f"about{n}"].strip()
        if not (name or meaning):
            continue
        if not re.fullmatch(r"[A-Za-z_]\w*", name) or keyword.iskeyword(name) or name in properties:
            raise FieldError(f"name{n}", "Give it a name of its own that Python takes, like city.")
        properties[name] = {"type": visit[f"type{n}"]}
        properties[name] |= {"description": meaning} if meaning else {}
        required += [] if visit[f"optional{n}"] else [name]
    parameters = {"properties": properties, "required": required}
    if why := scripts.mismatch(script["name"], parameters, code):
        raise FieldError("code", why)
    script["description"] = about
    script |= {"policy": "read"} if visit["reads"] else {}
    script |= {"parameters": parameters} if properties else {}
    return script | {"inline": code + "\n"}
