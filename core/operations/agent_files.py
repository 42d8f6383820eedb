"""Reading, checking, saving and removing an agent's file from afar."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core import temporary
from core.chat.people import Person
from core.errors import BadFile, Problem, UserError
from core.extensions import agents, drafts
from core.extensions.agent_file import AgentFile
from core.extensions.agents import Agent, Agents
from core.extensions.names import digest
from core.formats import yamlfile
from core.operations import extensions, rights
from core.runtime import Runtime
from core.secrets import MASK, MASK_IS_LEFT
from core.store.db import Tx
from core.text import count
from core.toolsets.files import diffs


@dataclass(frozen=True)
class Stored:
    name: str
    path: Path
    source: str  # The path as it is shown.
    text: str | None  # None if there is no such file yet.

    @property
    def version(self) -> str:
        return digest(repr((self.source, self.text)).encode())


@dataclass(frozen=True)
class Checked:
    faults: list[Problem]  # It cannot be saved with these.
    warnings: list[Problem]
    new_scripts: list[str]  # Or changed ones.


def read(tx: Tx, rt: Runtime, person: Person, name: str) -> Stored:
    rights.require_owner(person)
    return _read(rt, name)


def check(tx: Tx, rt: Runtime, person: Person, name: str, text: str) -> Checked:
    """Check a new text for an agent, and change nothing."""
    stored = read(tx, rt, person, name)
    faults = [] if text.strip() else [Problem(stored.source, "It is empty. Give it a `prompt`.")]
    if rt.settings.secrets.would_be_lost(stored.text or "", text):
        line = text.count("\n", 0, text.index(MASK)) + 1
        faults.append(Problem(stored.source, MASK_IS_LEFT, line))
    try:
        agent = agents.parse(rt, stored.name, yamlfile.parse(text, stored.source), faults)
    except BadFile as error:
        return Checked(error.problems, [], [])
    old = _in_force(rt, stored)
    running = old.tools if old.enabled or not agent.file.enabled else ()
    new = {index: one.name for index, one in enumerate(agent.file.tools) if one not in running}
    try:
        if new:
            rights.require_may_add_code(tx, rt, person, "A new or changed script tool")
    except rights.NotAllowed as error:
        faults.append(agent.document.problem(str(error), "tools", min(new)))
    refused = list(drafts.overreach(old, agent))
    faults += refused or drafts.faults(rt, agent, stored.path)
    loaded = rt.shared(Agents)
    known = [stored.name, *loaded.by_id, *loaded.off, *loaded.broken]
    faults.sort(key=lambda problem: problem.line or 0)
    return Checked(faults, list(agents.warnings_of(rt, agent, known)), [*new.values()])


def to_change(
    tx: Tx, rt: Runtime, person: Person, name: str, version: str, text: str | None
) -> Stored:
    """Check a new text for `write`, or with None, the removal.

    `version` is that of the file that was edited, or several with spaces between them.
    """
    stored = read(tx, rt, person, name)
    _require_fresh(stored, version)
    if text == stored.text:
        raise UserError(f"There is no agent {stored.name}." if text is None else "Nothing changed.")
    if text is None:
        what = f"Remove the agent {stored.name}"
        without = Agent(stored.name, AgentFile(), yamlfile.parse("", stored.source))
        if stored.name == agents.DEFAULT and any(drafts.overreach(_in_force(rt, stored), without)):
            raise UserError(f"That would turn on host tools, which {drafts.ON_SERVER}.")
    else:
        if (checked := check(tx, rt, person, name, text)).faults:
            raise UserError(f"It has {count(len(checked.faults), 'problem')} to fix first.")
        what = f"{'Add' if stored.text is None else 'Change'} the agent {stored.name}"
        if checked.new_scripts:
            what += f", with code that runs outside the sandbox: {', '.join(checked.new_scripts)}"
    before = rt.settings.secrets.mask(stored.text or "")
    rights.require_chat(person, what, diffs.between(before, text or ""), "diff")
    return stored


async def write(rt: Runtime, person: Person, stored: Stored, text: str | None) -> list[Problem]:
    """Make the change that `to_change` allowed, and reload. Returns the problems that are left."""
    rights.require_owner(person)
    async with rt.shared(Agents).editing:
        await asyncio.to_thread(_write, rt, stored, text)
    return (await extensions.reload(rt, person)).problems


def _read(rt: Runtime, name: str) -> Stored:
    key, path = drafts.locate(rt, name)
    source = str(path.relative_to(rt.home))
    return Stored(key, path, source, yamlfile.read_text(path, source) if path.exists() else None)


def _in_force(rt: Runtime, stored: Stored) -> AgentFile:
    """Read what the present file allows. What cannot be read allows nothing."""
    with suppress(BadFile):
        document = yamlfile.parse(stored.text or "", stored.source)
        return agents.parse(rt, stored.name, document, []).file
    return AgentFile(system_tools=False)


def _require_fresh(stored: Stored, version: str) -> None:
    if stored.version not in version.split():
        raise UserError(
            f"{stored.source} was changed elsewhere after you opened it, so it stays as it is. "
            "Compare your text with the present one, and try again."
        )


def _write(rt: Runtime, stored: Stored, text: str | None) -> None:
    _require_fresh(_read(rt, stored.name), stored.version)
    try:
        if text is None:
            return stored.path.unlink()
        stored.path.parent.mkdir(exist_ok=True)
        path = stored.path.resolve()
        mode = path.stat().st_mode & 0o777 if path.exists() else 0o666
        with temporary.replacing(path, mode, rt.home) as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise UserError(f"{stored.source} cannot be changed: {error.strerror}.") from None
