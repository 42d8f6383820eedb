"""Turning the old bot's jobs into paused automations."""

import re
from datetime import datetime
from itertools import count

from pydantic import ValidationError

from bot.importing import scripts
from bot.importing.old_bot import CHATS, OldJob
from bot.importing.settings import NewSettings
from core.chat import people
from core.chat.address import Address
from core.chat.ids import is_identity, parse_chat
from core.errors import UserError
from core.formats.masking import without_secrets
from core.gate import scope
from core.gate.policy import Rights
from core.records import Json
from core.runs.runs import RunSpec
from core.runtime import Runtime
from core.store.db import Tx
from core.text import clip, one_line
from core.times import parse_zone, show_duration, system_zone
from core.tools.registry import Registry
from core.toolsets.shell.tool import LONGEST
from jobs import stored, terms
from jobs.definition import MAX_NAME, MAX_PROMPT, Definition
from jobs.silence import SILENCE

_SILENCE = re.compile(r"\bNO_REPLY\b|\bHEARTBEAT_OK\b|\[SILENT\]")
# Sayso's tools, for the other bots' tools and sets of tools.
_TOOLS = {
    theirs: ours.split()
    for names, ours in {
        "web group:web": "@web",
        "web_search search": "web_search",
        "web_fetch web_extract browser": "web_fetch",
        "read": "@files:read",
        "write edit apply_patch file group:fs": "@files",
        "exec bash process terminal code_execution group:runtime": "bash",
        "memory memory_search memory_get group:memory": "search_memory @facts:read @wiki:read",
        "session_search sessions_list sessions_history": "@sessions:read",
        "skills": "@skills:read",
        "message messaging": "notify",
    }.items()
    for theirs in names.split()
}


def add(tx: Tx, rt: Runtime, job: OldJob, owner: str, new: NewSettings) -> tuple[int, list[str]]:
    """Store a job, paused, and give its id and a few lines about it. Raises UserError."""
    notes = [f"It was off in {new.old.title} too."] * (not job.enabled) + job.notes
    chat = _chat(job, notes)
    # A job that a member made, or that writes to one, gets no more than that member's rights.
    maker = job.maker or (chat.chat_key if chat and is_identity(chat.chat_key) else owner)
    person = people.find(tx, rt.settings, maker)
    if not person.role:
        raise UserError(f"It is for {maker}, who has no access. Admit them, and import again.")
    given: Json = {"name": _free_name(tx, job.name, maker), "deliver_to": str(chat or "")}
    command = scripts.command(rt, new.old, job.script) if job.script else job.command
    given |= _timing(job, new, tx.now) | _work(job, command, new, notes)
    if job.prompt:
        given["tool_scope"] = _scope(rt, job, Rights(person.role, person.widened), notes)
    try:
        definition = Definition.model_validate(given)
    except ValidationError as error:
        raise UserError(terms.problems(error)) from None
    plan = terms.build(tx, rt, definition, RunSpec(person=maker, address=Address.parse(maker)))
    made = stored.add(tx, plan)
    stored.pause(tx, made, f"by the import from {new.old.title}", people.LOCAL)
    schedule = plan.schedule
    when = schedule.words if schedule.repeats else schedule.describe(tx.now)
    lines = [f"“{plan.name}”: {when} ({schedule.timezone}), to {plan.spec.address}"]
    if command:
        lines.append(f"Runs without asking: {command if job.script else without_secrets(command)}")
    if job.prompt:
        tools = ", ".join(plan.definition.tool_scope) or "those that only read"
        lines.append(f"Tools: {tools}")
    return made.id, lines + [f"It has the rights of {maker}."] * (not person.is_owner) + notes


def _free_name(tx: Tx, written: str, person: str) -> str:
    """Number a name that is taken, since the other bots tell jobs apart by an id."""
    name = one_line(written, MAX_NAME)
    name = f"Job {name}".strip() if not name or name.lstrip("#").isdecimal() else name
    numbered = (f"{clip(name, MAX_NAME - 5)} {n}" if n > 1 else name for n in count(1))
    return next(each for each in numbered if not stored.find_automation(tx, each, person))


def _chat(job: OldJob, notes: list[str]) -> Address | None:
    """Choose the first chat that Sayso can write to, and note the others."""
    chosen = None
    for platform, chat in dict.fromkeys(job.chats):
        is_id = re.fullmatch(r"-?\d+(/\d+)?|[CDGUW](?=\w*\d)[A-Z0-9]+(/[\d.]+)?", chat.upper())
        if chosen or platform not in CHATS or not is_id:
            notes.append(f"It no longer reports to {platform}:{chat}.")
        else:
            chosen = parse_chat(f"{platform}:{chat}")
    return chosen


def _timing(job: OldJob, new: NewSettings, now: float) -> Json:
    if not (job.cron or job.every > 0 or job.at):
        raise UserError("Its schedule gives no time.")
    if job.cron and not job.timezone and new.old.timezone is None:
        raise UserError("Its time zone is in the config, which could not be read.")
    zone = parse_zone(job.timezone or new.old.timezone or system_zone())
    timing = {"timezone": zone.key, "cron": job.cron}
    if job.every:
        timing["every"] = show_duration(job.every)
    if job.at:
        moment = datetime.fromisoformat(job.at).replace(microsecond=0)
        moment = moment.replace(tzinfo=moment.tzinfo or zone).astimezone(zone)
        if not job.every and moment.timestamp() <= now:
            raise UserError(f"Its time has passed: {moment:%Y-%m-%d %H:%M}.")
        timing["at"] = moment.isoformat()
    return timing


def _work(job: OldJob, command: str, new: NewSettings, notes: list[str]) -> Json:
    work: Json = {"prompt": _SILENCE.sub(SILENCE, job.prompt)}
    if not (job.prompt or command):
        raise UserError("It has nothing to do.")
    if len(work["prompt"]) > MAX_PROMPT:
        raise UserError(f"Its prompt is over {MAX_PROMPT:,} characters. Move part into a skill.")
    if command:
        limit = {"timeout": max(1, int(min(job.seconds, LONGEST)))} if job.seconds else {}
        call = {"tool": "bash", "args": {"command": command} | limit}
        work["check" if job.prompt else "call"] = call
        notes.append("The command runs in the sandbox, without the network or your other files.")
        notes += ["The prompt runs only when the command's output has changed."] * bool(job.prompt)
    elif job.seconds >= 1:
        work["max_time"] = show_duration(int(job.seconds))
    if job.model:
        try:
            work["model"] = new.model(*job.model)
        except UserError as error:
            notes.append(f"It uses the default model in place of {job.model[1]}. {error}")
    return work


def _scope(rt: Runtime, job: OldJob, rights: Rights, notes: list[str]) -> list[str]:
    """Propose the tools that match the job's old ones. With none, it gets those that read."""
    proposed: list[str] = []
    lost = []
    for theirs in job.tools or ():
        usable = [
            pattern
            for pattern in _TOOLS.get(theirs.lower(), ())
            if not all(map(rights.bar, scope.select(rt.shared(Registry), [pattern])))
        ]
        proposed += usable
        lost += [theirs] * (not usable)
    if named := [theirs for theirs in lost if theirs != "*"]:  # OpenClaw writes `*` by default.
        notes.append(f"It has no tool in place of {', '.join(named)}.")
    # A job that was limited to some tools is not given all that read.
    return list(dict.fromkeys(proposed)) or (
        [] if job.tools is None or "*" in lost else ["current_time"]
    )
