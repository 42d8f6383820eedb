"""An agent file that is being edited: finding it, checking it unsaved, and adding a script."""

import copy
import json
import re
from collections.abc import Iterator
from pathlib import Path

from core.errors import BadFile, Problem, UserError
from core.extensions import agents
from core.extensions.agent_file import AgentFile, Script
from core.extensions.agents import DEFAULT, Agent, Agents
from core.extensions.allowlist import SCRIPTS
from core.extensions.names import entries, slug
from core.formats import yamlfile
from core.records import Json
from core.runtime import Runtime
from core.tools.registry import Registry

ON_SERVER = "can be changed only on Sayso's machine"
_TOOLS_KEY = re.compile(r"tools: *(\[ *\]|null|~)? *(#.*)?")


def locate(rt: Runtime, name: str) -> tuple[str, Path]:
    """Give an agent's id and its file, which need not exist yet but is in agents/. This blocks."""
    key, folder = slug(name), rt.home / "agents"
    if not (re.fullmatch(r"[\w -]+", name) and re.fullmatch(agents.NAME, key)):
        raise UserError("Give the agent a name of up to 40 of a-z, 0-9, - and _.")
    found = [path for other, path in agents.files(entries(folder)[0]) if other == key]
    path, *others = found or [folder / f"{key}.yaml"]
    if others:
        raise UserError(f"Two files are the agent {key}. Remove one on Sayso's machine.")
    if not path.resolve().is_relative_to(folder.resolve()):
        raise UserError(f"The file of {key} is a link out of agents/, so it {ON_SERVER}.")
    return key, path


def faults(rt: Runtime, agent: Agent, path: Path) -> list[Problem]:
    """Build an agent's scripts and check it as loading would, but put nothing in service."""
    found = agents.build_scripts(rt, agent, path)
    loaded, registry = rt.shared(Agents), copy.copy(rt.shared(Registry))
    others = [one for one in (loaded.by_id | loaded.off).values() if one.id != agent.id]
    scripts = {tool.name: tool for one in others for tool in one.scripts}
    registry.remove(tool.name for tool in registry.by_name.values() if tool.group == SCRIPTS)
    found += agents.clashes(registry, agent, scripts)
    registry.refill(SCRIPTS, "", scripts.values())
    return [*found, *agents.faults_of(rt, registry, agent)]


def overreach(old: AgentFile, agent: Agent) -> Iterator[Problem]:
    """Yield what a new version turns on that only the server may. It reads no script's file."""
    new, problem = agent.file, agent.document.problem
    if new.enabled and not old.enabled:
        old = AgentFile(system_tools=False)
    if agents.on_host(agent.id, new) and not agents.on_host(agent.id, old):
        keep = " Keep `system_tools: false`." if agent.id == DEFAULT else ""
        yield problem(f"This would turn on host tools, which {ON_SERVER}.{keep}", "system_tools")
    for index, script in enumerate(new.tools):
        same = [one for one in old.tools if _code(one) == _code(script)]
        if script.python_file and not same:
            why = f"`python_file` {ON_SERVER}. Put the code under `inline`."
            yield problem(why, "tools", index, "python_file")
        if script.env and not any({*script.env} <= {*one.env} for one in same):
            why = f"`env` hands settings to a script, so it and that script's code {ON_SERVER}."
            yield problem(why, "tools", index, "env")
    for index, schedule in enumerate(new.schedules):
        if schedule not in old.schedules:  # It would run as the first owner, and with no card.
            why = f"`schedules` {ON_SERVER}. Make an automation that uses this agent instead."
            yield problem(why, "schedules", index)


def _code(script: Script) -> tuple[str, str, str]:
    return script.name, script.python_file, script.inline  # The name picks the function.


def with_script(text: str, script: Json) -> str:
    """Put a script first under `tools`, and leave the rest of the text as it is."""
    before, lines = yamlfile.parse(text, "The file"), text.rstrip("\n").split("\n")
    present, item = before.data.get("tools") or [], "- " + _yaml(script).lstrip()
    indent = "  "
    if "tools" not in before.data:
        lines += ["tools:", _indented(item, indent)]
    elif key := _TOOLS_KEY.fullmatch(lines[(at := before.lines.get(("tools",), 1)) - 1]):
        first = next((line for line in lines[at:] if line.lstrip().startswith("-")), "")
        indent = first.partition("-")[0] if present else indent
        lines[at - 1 : at] = [f"tools:  {key[2] or ''}".rstrip(), _indented(item, indent)]
    after = "\n".join(lines).lstrip("\n") + "\n"
    try:
        data = yamlfile.parse(after, "The file").data
    except BadFile:
        data = {}
    if not isinstance(present, list) or data != before.data | {"tools": [script, *present]}:
        raise UserError("I cannot tell where it goes. Put `tools:` alone on a line, and try again.")
    return after


def _yaml(data: Json) -> str:
    lines = []
    for key, value in data.items():
        if isinstance(value, dict) and value:
            lines.append(f"{key}:\n{_yaml(value)}")
        elif key == "inline":
            lines.append(f"{key}: |\n{_indented(value)}".rstrip())
        else:
            lines.append(f"{key}: {json.dumps(value, ensure_ascii=False)}")
    return _indented("\n".join(lines))


def _indented(text: str, indent: str = "  ") -> str:
    return re.sub(r"(?m)^(?=.)", indent, text)
