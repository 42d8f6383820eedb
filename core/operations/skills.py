"""Listing skills, adding published ones, and taking their settings back."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from core import temporary
from core.chat.people import Person
from core.errors import UserError
from core.extensions import skill_settings, skill_sources, skills
from core.extensions.names import file_in, slug
from core.extensions.skill_sources import Fetched, Room
from core.extensions.skills import Skill, Skills
from core.operations import rights
from core.runtime import Runtime
from core.store.db import Tx
from core.text import did_you_mean

NOT_COPIED = (".git", "__pycache__", ".DS_Store", "__MACOSX")
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_MAX_DEPTH = 50


@dataclass(frozen=True)
class Listed:
    """The fields are public: `sayso skill list --json` prints them."""

    name: str
    description: str
    needs: tuple[str, ...]  # The settings that it asks for.
    given: tuple[str, ...]  # Only owners see these.

    def matches(self, words: Sequence[str]) -> bool:
        return all(word in f"{self.name} {self.description}".lower() for word in words)


@dataclass(frozen=True)
class Offered:
    """A skill that is ready to be moved into place."""

    skill: Skill
    copy: Path
    target: Path
    replaces: bool
    files: dict[str, int]  # Their sizes.
    scripts: tuple[str, ...]


@dataclass(frozen=True)
class Offer:
    skills: list[Offered] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What is left out, and why.


def list_skills(tx: Tx, rt: Runtime, person: Person) -> list[Listed]:
    rights.require_member(person)
    given = {n: one.names for n, one in skill_settings.given(tx).items() if person.is_owner}
    found = sorted(rt.shared(Skills).by_name.items())
    return [Listed(n, skill.description, skill.settings, given.get(n, ())) for n, skill in found]


def revoke_settings(tx: Tx, rt: Runtime, person: Person, name: str) -> tuple[str, ...]:
    """Take back the settings that a skill was given, and name them."""
    rights.require_owner(person)
    given = skill_settings.given(tx)
    if slug(name) not in given:
        raise UserError(f"No skill {name[:80]!r} has settings.{did_you_mean(name, given)}")
    skill_settings.put(tx, slug(name), None)
    return given[slug(name)].names


async def add(
    rt: Runtime,
    person: Person,
    source: str,
    only: Sequence[str],
    replace: bool,
    agree: Callable[[Offer], Awaitable[bool]],
) -> list[Offered]:
    """Copy the skills of a source aside, show them to `agree`, and then install those copies."""
    rights.require_local(person)
    top = rt.shared(Skills).folder
    try:
        await asyncio.to_thread(top.mkdir, exist_ok=True)
        async with temporary.folder(top, rt.home) as made:
            scratch = await asyncio.to_thread(made.resolve)
            fetched = await skill_sources.fetch(rt, source, scratch)
            offer = await asyncio.to_thread(_offer, rt, fetched, scratch, only, replace)
            if not await agree(offer):
                return []
            for one in offer.skills:
                await asyncio.to_thread(_install, one)
            return offer.skills
    except OSError as error:
        place = error.filename or "A file"
        raise UserError(f"{place} cannot be read or written: {error.strerror or error}.") from None


def _offer(
    rt: Runtime, fetched: Fetched, scratch: Path, only: Sequence[str], replace: bool
) -> Offer:
    found, notes = _find(fetched.folder)
    if unknown := [name for name in only if slug(name) not in found]:
        raise UserError(f"It has no skill {unknown[0]!r}.{did_you_mean(unknown[0], found)}")
    installed, room = rt.shared(Skills), Room()
    offer = Offer(notes=[*fetched.left_out, *([] if only else notes)])
    for name in dict.fromkeys(map(slug, only)) or found:
        old, skill = installed.by_name.get(name), found[name]
        target = old.path.parent if old else skills.new_folder(installed.folder, name)
        if not skill.path.resolve().is_relative_to(fetched.top):
            offer.notes.append(f"{name} is left out, because it is a link to somewhere else.")
        elif old and not replace:
            offer.notes.append(f"{name} is installed already. --replace replaces it.")
        elif not old and os.path.lexists(target):
            offer.notes.append(f"{name} is left out, because {target} is in its way. Move that.")
        else:
            copy = scratch / "ready" / name
            left_out = _copy(skill.folder, copy, fetched.top, room, (scratch,))
            offer.notes.extend(
                f"{name}/{path} is left out, because {why}." for path, why in left_out
            )
            files = {str(p.relative_to(copy)): p.stat() for p in copy.rglob("*") if p.is_file()}
            sizes = {path: files[path].st_size for path in sorted(files)}
            scripts = tuple(p for p in sizes if files[p].st_mode & 0o100 or p.endswith(_SCRIPTS))
            offer.skills.append(Offered(skill, copy, target, bool(old), sizes, scripts))
    return offer


def _find(folder: Path) -> tuple[dict[str, Skill], list[str]]:
    if path := file_in(folder, "skill.md"):
        skill = skills.read(path, folder)[0]
        return {skill.name: skill}, []
    found, problems = skills.read_all(folder, folder, hidden=True)
    notes = [str(problem) for problem in problems if problem.why != skills.NO_FILE]
    if not found:
        raise UserError("\n".join([*notes, "It holds no skill: a folder with a SKILL.md in it."]))
    return found, notes


def _copy(
    folder: Path, copy: Path, top: Path, room: Room, above: Collection[Path]
) -> list[tuple[Path, str]]:
    """Copy a folder, following only links that stay in `top`. Return what is left out, and why."""
    left_out = []
    for path in sorted(one for one in folder.iterdir() if one.name not in NOT_COPIED):
        real, name = Path(os.path.realpath(path)), Path(path.name)
        if not real.is_relative_to(top):
            left_out.append((name, "it is a link to somewhere else"))
        elif real.is_file():
            with real.open("rb") as file:
                room.copy(file, copy / name, real.stat().st_mode)
        elif real.is_dir() and real not in (*above, folder) and len(above) < _MAX_DEPTH:
            room.take(1, 0)
            inner = _copy(real, copy / name, top, room, (*above, folder))
            left_out += [(name / below, why) for below, why in inner]
        else:
            left_out.append((name, "it leads to no ordinary file"))
    return left_out


def _install(one: Offered) -> None:
    """Move a copy into place. What it replaces goes with the scratch folder, or is put back."""
    old = one.copy.with_name(f"{one.copy.name}.old")
    if one.replaces:
        one.target.rename(old)
    try:
        one.copy.rename(one.target)
    except OSError:
        if one.replaces:
            old.rename(one.target)
        raise
