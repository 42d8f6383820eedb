"""Agent Skills: instructions that are read only when a task calls for them."""

import asyncio
import os
import shlex
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field

from core import temporary
from core.agent import prompt
from core.errors import Blocked
from core.extensions import skill_settings
from core.extensions.names import digest, slug
from core.extensions.skill_settings import Given
from core.extensions.skills import (
    MAX_DESCRIPTION,
    MAX_NAME,
    MAX_SETTINGS,
    VARIABLE,
    Skill,
    Skills,
    new_folder,
    skill_text,
    with_folder,
)
from core.formats import yamlfile
from core.runs import untrusted
from core.runs.hooks import Hooks
from core.runs.runs import Run
from core.runtime import Runtime
from core.store.db import Tx
from core.text import clip, clip_bytes, did_you_mean, show_call, similar
from core.tools.context import Context
from core.tools.registry import Registry
from core.tools.tool import Outcome, tool
from core.toolsets.files import diffs
from core.toolsets.shell.libraries import install_library
from core.toolsets.shell.skills import ALONE
from core.types.input import Input
from core.types.policy import PUBLIC_LOCAL_READ, Assessment, Policy, Preview
from core.types.results import Result, ToolError

MAX_INDEX_BYTES = 1000
MAX_FILES, MAX_FOUND = 100, 20
READS = PUBLIC_LOCAL_READ.but(needs=("skills",))
GIVES = Policy(outward=False, outside=False, widens=True, needs=("skills",))


class Named(Input):
    name: str = Field(min_length=1, max_length=200)


class FileOf(Named):
    path: str = Field(min_length=1, max_length=500)


class SettingsFor(Named):
    settings: list[Annotated[str, Field(pattern=f"^{VARIABLE}$")]] = Field(
        min_length=1, max_length=MAX_SETTINGS, description="Names from .env, never values"
    )


class NewSkill(Input):
    name: str = Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=MAX_NAME)
    description: str = Field(
        pattern=r"\S", max_length=MAX_DESCRIPTION, description="What it does and when to use it"
    )
    instructions: str = Field(pattern=r"\S", max_length=40_000, description="Markdown")


def _find(name: str, ctx: Context) -> Skill:
    skills = ctx.rt.shared(Skills).available_to(ctx.run)
    if skill := skills.get(slug(name)):
        return skill
    words = [word for word in slug(name).split("-") if len(word) > 2]
    near = [n for n, s in skills.items() if any(w in f"{n} {s.description}".lower() for w in words)]
    advice = f"Skills: {', '.join((near or list(skills))[:MAX_FOUND]) or 'none'}"
    message = f"There is no skill {name!r}.{did_you_mean(name, skills)}"
    raise ToolError("not_found", message, advice).meaning(name, similar(name, skills) or near)


@tool(READS, always=True)
async def use_skill(args: Named, ctx: Context) -> Result:
    """Read a skill's instructions, then follow them."""
    skill = _find(args.name, ctx)
    body = await asyncio.to_thread(ctx.rt.shared(Skills).instructions, skill)
    if files := await asyncio.to_thread(_files, skill):
        notes = await ctx.rt.store.run_light(_on_scripts, ctx, skill)
        body += "\n".join(["\n", *notes, f"Its files, for read_skill_file: {', '.join(files)}"])
    loads = ("read_skill_file",) if files else ()
    return Result(content=body, summary=f"Read {skill.name}", refs=(skill.ref,), loads=loads)


def _on_scripts(tx: Tx, ctx: Context, skill: Skill) -> list[str]:
    """Tell a model that has `bash` where a skill's scripts are, and what they lack."""
    if not prompt.may_use(tx, ctx.rt, ctx.run, "bash"):
        return []
    notes = [
        f"Its folder is {shlex.quote(str(skill.folder))}, which bash can read but not change. Run "
        "its scripts there by their full paths. In place of pip install, uv pip or npm install, "
        "use install_library. What a script keeps under ~ lasts, in the workspace, only if the "
        "script is a command by itself and gets no settings."
    ]
    given = skill_settings.given(tx).get(skill.name)
    if given:
        notes.append(f"A script that is a command by itself gets {', '.join(given.names)}.")
    if lacking := [name for name in skill.settings if not given or name not in given.names]:
        call = show_call(give_skill_settings.name, name=skill.name, settings=lacking)
        notes.append(f"For the variables that its scripts need, call {call}.")
    elif not given:
        notes.append(f"If a script needs a key, call {give_skill_settings.name}.")
    return notes


def _files(skill: Skill) -> list[str]:
    folder, names = skill.path.parent, list[str]()
    for parent, folders, files in islice(os.walk(folder), MAX_FILES):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = [Path(parent, name) for name in sorted(files) if not name.startswith(".")]
        names += [str(path.relative_to(folder)) for path in paths if path != skill.path]
    return names[:MAX_FILES] + ["and more"] * (len(names) > MAX_FILES)


@tool(READS)
async def read_skill_file(args: FileOf, ctx: Context) -> Result:
    """Read a text file that comes with a skill."""
    skill = _find(args.name, ctx)

    def read() -> str:
        folder = skill.path.parent.resolve()
        typed = with_folder(args.path.replace("\\", "/").replace("\0", ""), skill)
        path = (folder / typed).resolve()
        inside = path.is_relative_to(folder) and "/." not in f"/{path.relative_to(folder)}"
        if not inside or not path.is_file():
            files, message = _files(skill), f"{skill.name} has no file {args.path}."
            error = ToolError("not_found", message, f"Its files: {', '.join(files) or 'none'}")
            same = [file for file in files if Path(file).name == path.name]
            raise error.meaning(args.path, same or similar(args.path, files))
        text = yamlfile.read_text(path, args.path)
        return with_folder(text, skill) if path.suffix.lower() == ".md" else text

    return Result(content=await asyncio.to_thread(read), refs=(skill.ref,))


def _destination(args: NewSkill, ctx: Context) -> tuple[Path, str]:
    """Return the path to save a skill at, and the text that is there now."""
    skills = ctx.rt.shared(Skills)
    old = skills.by_name.get(args.name)
    path = old.path if old else new_folder(skills.folder, args.name) / "SKILL.md"
    return path, yamlfile.read_text(path, f"The skill {args.name}") if path.exists() else ""


async def _preview(args: NewSkill, ctx: Context) -> Preview:
    old, new = (
        (await asyncio.to_thread(_destination, args, ctx))[1],
        skill_text(**args.model_dump()),
    )
    pin = {"was": digest(old.encode())}
    if not old:
        return Preview(title=f"Save the skill {args.name}", body=new, language="markdown", pin=pin)
    body = await asyncio.to_thread(diffs.between, old, new) or "(no change)"
    return Preview(title=f"Change the skill {args.name}", body=body, language="diff", pin=pin)


@tool(Policy(outward=False, outside=False, lasting=True), preview=_preview)
async def create_skill(args: NewSkill, ctx: Context) -> Result:
    """Save a way of doing a task as a skill for later conversations, or replace one."""
    ref, skills = f"skill:{args.name}", ctx.rt.shared(Skills)
    path, old = await asyncio.to_thread(_destination, args, ctx)
    if ctx.pin and ctx.pin["was"] != digest(old.encode()):
        raise ToolError("conflict", "The skill has changed since the card was made.", "Ask again.")
    # Mark it as outside content before writing, so that no crash leaves it trusted.
    if ctx.outside:
        await ctx.rt.store.run(untrusted.put, [ref], ctx.outside)

    def write() -> None:
        # Not `save_privately`, which follows a link. A SKILL.md may link to a file that other
        # programs share, and the card approves only a change to this skill, so the link itself is
        # replaced.
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.replacing(path) as file:
            file.write(skill_text(**args.model_dump()).encode())

    await asyncio.to_thread(write)
    await skills.reload()
    return Result(content=f"Saved the skill {args.name}.", refs=(ref,))


async def _assess_giving(args: SettingsFor, ctx: Context) -> Assessment:
    if not ctx.person.is_owner:
        raise Blocked("Only an owner can give settings to a skill.")
    reason = "the skill's scripts could send these values anywhere once they have network"
    return Assessment(policy=GIVES, reason=reason, grantable="never")


async def _preview_giving(args: SettingsFor, ctx: Context) -> Preview:
    skill = _find(args.name, ctx)
    before = (await ctx.rt.store.run_light(skill_settings.given)).get(skill.name)
    version = await asyncio.to_thread(skill_settings.version, skill, ctx.workspace)
    kept = before.names if before and before.version == version else ()
    sources = {n: skill_settings.source_of(ctx.rt.settings, n) for n in (*kept, *args.settings)}
    changed = "It has changed since it was last given settings.\n" * bool(before and not kept)
    lines = [
        name if name == source else f"{name}, from {source}" for name, source in sources.items()
    ]
    return Preview(
        title=f"Give settings to the scripts of the skill {skill.name}",
        body=changed + "\n".join(lines),
        unfolded=len(lines) + 1,
        details=f"This ends when a file in {skill.folder} changes.",
        pin=Given(names=tuple(sources), version=version).model_dump(mode="json"),
    )


@tool(GIVES, assess=_assess_giving, preview=_preview_giving)
async def give_skill_settings(args: SettingsFor, ctx: Context) -> Outcome:
    """Let one skill's own scripts have settings, such as an API key, as environment variables."""
    skill, shown = _find(args.name, ctx), Given.model_validate(ctx.pin)
    if shown.version != await asyncio.to_thread(skill_settings.version, skill, ctx.workspace):
        raise ToolError("conflict", "The skill has changed since the card was made.", "Ask again.")

    def give(tx: Tx) -> str:
        skill_settings.put(tx, skill.name, shown)
        return f"{skill.name} now gets {', '.join(shown.names)}, {ALONE}."

    return await ctx.commit(give)


def index(rt: Runtime, tx: Tx, run: Run) -> str:
    """Write the prompt's list of skills, shortening their descriptions until it fits.

    A skill that is marked as outside content is listed by its name alone.
    """
    skills = rt.shared(Skills).available_to(run).values()
    if not skills or not prompt.may_use(tx, rt, run, use_skill.name):
        return ""
    any_marked = untrusted.source_of(tx, ["skill:*"])
    marked = {s.name for s in skills if any_marked and untrusted.source_of(tx, [s.ref])}
    intro = "Skills. When one fits the task, read it with use_skill first:"
    for room in (MAX_DESCRIPTION, 240, 120, 60):
        lines = [
            s.name if s.name in marked else f"{s.name}: {clip(s.description, room)}" for s in skills
        ]
        if len((listed := "\n- ".join([intro, *lines])).encode()) <= MAX_INDEX_BYTES:
            return listed
    names = f"{intro} {', '.join(skill.name for skill in skills)},"
    shown = clip_bytes(names, MAX_INDEX_BYTES - 60)
    more = "" if shown == names else ", and more: use_skill with keywords finds them"
    return f"{shown.rpartition(',')[0]}{more}."


def install(rt: Runtime) -> None:
    skills = rt.shared(Skills)
    rt.shared(Registry).need(
        "skills",
        lambda: None if skills.by_name else "Add one with `sayso skill add` or `sayso new skill`.",
    )
    rt.shared(Registry).add(
        "skills",
        "save a how-to for later",
        [use_skill, read_skill_file, create_skill, give_skill_settings, install_library],
    )
    rt.shared(Hooks).reloaders.append(skills.reload)
    rt.shared(Hooks).sections["skills"] = partial(index, rt)
