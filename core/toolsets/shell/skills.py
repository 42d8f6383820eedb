"""What a command gets of the skills: their folders to read, and a script its settings."""

import asyncio
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from core.extensions import skill_settings
from core.extensions.skills import Skill, Skills
from core.files import paths
from core.records import Json
from core.runs import untrusted
from core.store.db import Tx
from core.text import show_call
from core.tools.context import Context
from core.toolsets.shell import uv
from core.toolsets.shell.lexer import Unclear, split
from core.toolsets.shell.sandbox import Job
from core.types.policy import Assessment
from core.types.results import ToolError

# What may stand before a script: nothing that loads other code, reads commands or traces values.
# Not npx and its like, which take settings from the workspace on where to fetch code.
_LAUNCHER = re.compile(
    rf"""(uv\ run(\ ({uv.FLAGS}|--with[\ =]\S+))*(\ python3?)?)
    | python(3(\.\d+)?)?(\ (-[uBOqb]+|-W\ ?ignore|-X\ ?utf8))*
    | node(\ --(no-warnings|no-deprecation|enable-source-maps))*
    | (ba)?sh(\ -[eu]+)* | (ruby|perl)(\ -w)?""",
    re.VERBOSE,
)
_MAX_LAUNCHER = 20  # In words.
ALONE = (
    "in a command that is just one of its scripts with arguments, as in `python3 SCRIPT ARGS`: "
    "no pipe, >, $, env or unusual flag before the script"
)


@dataclass(frozen=True)
class Access:
    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    outside: str | None = None  # The marks of the skills that the command names.
    env: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict)
    hints: tuple[str, ...] = ()

    def added_to(self, job: Job) -> Job:
        return replace(
            job,
            readable=(*job.readable, *self.readable),
            hidden=self.hidden,
            env={**self.env, **job.env},
            secrets=self.secrets,
        )


def holding(ctx: Context, path: Path) -> Skill | None:
    """Find the skill whose folder holds a path, without following any link in the path."""
    skills = ctx.rt.shared(Skills).available_to(ctx.run).values() if ".." not in path.parts else ()
    folders = {path, *path.parents}
    return next((skill for skill in skills if skill.folder in folders), None)


async def assessed(assessment: Assessment, ctx: Context, command: str, cwd: Path) -> Assessment:
    """If a command is a skill's script, say so, and pin the settings that it would be given."""
    script = _script(command, cwd)
    skill = holding(ctx, script) if script else None
    if not script or not skill or not await asyncio.to_thread(os.path.isfile, script):
        return assessment
    assessment = assessment.but(reason=f"it runs a script of the skill {skill.name}")
    given = (await ctx.rt.store.run_light(skill_settings.given)).get(skill.name)
    if not given or not ctx.person.is_owner:
        return assessment
    pin = {"skill": skill.name, "script": str(script), "settings": list(given.names)}
    await _values(ctx, pin)
    return assessment.but(pin=pin)


def _script(line: str, cwd: Path) -> Path | None:
    """Give the file that a line runs, if it does nothing else but `cd` to an absolute path first.

    Any other program of the same line could read the script's variables.
    """
    try:
        *before, last = split(line)
    except Unclear:
        return None
    if before:
        cd, *place = before[0].words
        if len(before) > 1 or cd.text != "cd" or len(place) != 1 or place[0].glob:
            return None
        if not re.match(r"\s*cd [^;|&\n]+&&", line) or not place[0].text.startswith("/"):
            return None
        cwd = Path(place[0].text)
    # Spaces are replaced, so that one word cannot pass for several.
    program, texts = last.words[0], [word.text.replace(" ", "_") for word in last.words]
    ends = range(1, min(len(texts), _MAX_LAUNCHER))
    at = max((n for n in ends if _LAUNCHER.fullmatch(" ".join(texts[:n]))), default=0)
    script = last.words[at]
    # A shell looks for a bare name on the PATH, and reads `NAME=a/b` as a variable.
    form = r"[\w.-]*/" if script is program else r"[\w./]"
    if any(word.glob for word in last.words[: at + 1]) or not re.match(form, script.text):
        return None
    if program.text == "uv" and not re.search(r"/|\.py$", script.text):
        return None
    return cwd / script.text


async def _values(ctx: Context, pin: Json) -> dict[str, str]:
    """Give the pinned settings, if they are still given and the skill is still the same."""
    name, names = pin["skill"], pin["settings"]
    skill = holding(ctx, Path(pin["script"]))
    given = (await ctx.rt.store.run_light(skill_settings.given)).get(name)
    if not skill or skill.name != name or not given or not set(names) <= set(given.names):
        raise ToolError("conflict", f"Not run: {name} no longer has its settings.", "Ask again.")
    if given.version != await asyncio.to_thread(skill_settings.version, skill, ctx.workspace):
        again = show_call("give_skill_settings", name=name, settings=names)
        message = f"Not run: {name} has changed since it was given its settings."
        raise ToolError("conflict", message, f"Call {again}, and then run this again.")
    return skill_settings.values(ctx.rt.settings, names)


async def access(ctx: Context, command: str, cwd: Path) -> Access:
    """Work out what a confined command may read of the skills, and which settings it gets.

    A skill that is marked as outside content is there only for a command that names its folder.
    """
    skills, pin = ctx.rt.shared(Skills).available_to(ctx.run).values(), ctx.assessment.pin
    secrets, writes = await _values(ctx, pin) if pin else {}, ctx.assessment.policy.writes
    if not skills:
        return Access()

    def look_up(tx: Tx) -> tuple[dict[str, str], Collection[str]]:
        refs = [skill.ref for skill in skills] if untrusted.source_of(tx, ["skill:*"]) else []
        return untrusted.sources_of(tx, refs), skill_settings.given(tx)

    marks, given = await ctx.rt.store.run_light(look_up)
    named = [skill for skill in skills if _names(f"{command}\n{cwd}", str(skill.folder))]
    closed = [skill.folder for skill in skills if skill.ref in marks and skill not in named]
    readable, hidden = await asyncio.to_thread(_folders, ctx, skills, closed)
    # Without this, `python3 -c` in the script would import modules from the workspace.
    env = {"PYTHONSAFEPATH": "1", "PYTHONPATH": str(Path(pin["script"]).parent)} if pin else {}
    if writes and not pin and (named or holding(ctx, _script(command, cwd) or cwd)):
        # Scripts keep data under ~. One with secrets must not read a ~/.curlrc that a model wrote.
        env = {"HOME": str(ctx.workspace), "PYTHONNOUSERSITE": "1"}
    why = f"It gets them only {ALONE}." if ctx.person.is_owner else "Only an owner's request does."
    hints = [
        f"{skill.name} got none of its settings. {why}"
        for skill in named
        if skill.name in given and not pin and writes
    ]
    outside = untrusted.join(*(marks.get(skill.ref) for skill in named))
    return Access(readable, hidden, outside, env, secrets, tuple(hints))


def _names(text: str, folder: str) -> bool:
    return folder in text and bool(re.search(rf"{re.escape(folder)}(?![\w.-])", text))


def _folders(
    ctx: Context, skills: Collection[Skill], closed: list[Path]
) -> tuple[tuple[Path, ...], tuple[Path, ...]]:
    """List the folders to show, and what to hide in them.

    Each mount takes time, so `skills/` is shown whole unless the run has only some skills.
    """
    top, allowed = ctx.rt.shared(Skills).folder.resolve(), paths.allowed_paths(ctx.rt)
    whole = [top] if ctx.run.spec.skills is None and allowed.may_show(top) else []
    apart = [s.folder for s in skills if not (whole and s.folder.is_relative_to(top))]
    shown = (*whole, *(one for one in apart if one not in closed and allowed.may_show(one)))
    keys = [folder / ".env" for folder in (*whole, *(skill.folder for skill in skills))]
    hidden = [*closed, *(key for key in keys if key.parent not in closed and _is_plain_file(key))]
    return shown, tuple(path for path in hidden if any(map(path.is_relative_to, shown)))


def _is_plain_file(path: Path) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)  # noqa: PTH113, PTH114  Path's raise.
